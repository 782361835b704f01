/* Reads a file into the index, in time that is linear in its size. */
#pragma once

#include "syntax/c_index.h"

void c_parse(struct c_index *index, struct c_file *file);
