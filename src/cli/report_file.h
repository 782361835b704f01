/* Telling what c2c wrote as a report from every other file, by content: names prove nothing, as package.json
 * and CMakeLists.txt show. */
#pragma once

#include "base/error.h"

/* True if the regular file at `path` is empty, or a report in any format. */
bool report_file_may_replace(const char *path, struct error *error);
