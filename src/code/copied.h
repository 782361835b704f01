/* What sets generated code apart from a file's: its bounds may be unknown, and its constants may be stale. */
#pragma once

#include "code/bytes.h"
#include "isa/isa.h"

/* Narrows `code` to a stretch around its place that can stand in for the function: one in which an
 * instruction begins at the place. False if there is none. */
bool copied_find_stretch(const struct isa *isa, struct code *code);

/* Takes out of an instruction what rests on the address of an object, which a collection may have changed
 * between the sample and the copy. */
void copied_forget_references(const struct image *image, struct instruction *instruction);

/* Whether a place is an entry of a JVM's compiled method. The instruction before is then a call or a jump,
 * which uses none of the program's data. */
bool copied_is_method_entry(struct place place);
