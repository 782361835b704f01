/* Types from DWARF, and what names/ asks about their real layout. */
#pragma once

#include "symbols/dwarf/debug_info.h"
#include "symbols/elf/symtab.h"

/* Every type is the start of one of these. */
struct type_record {
    struct type type;
    const struct type *inside; /* a library's type as it is declared, or NULL */
    struct type_reader *reader;
    Dwarf_Die pointer; /* zeroed unless it is a pointer or a reference */
    const struct type *(*follow)(const struct type_record *pointer); /* in its place, without DWARF */
    bool is_anonymous, is_incomplete;
};

static inline const struct type_record *record_of(const struct type *type)
{
    return (const struct type_record *)type;
}

struct type_reader *type_reader_new(struct debug_info *info, const struct symtab *symtab);
void type_reader_free(struct type_reader *reader);

/* The type that a DIE describes. */
const struct type *type_read(struct type_reader *reader, Dwarf_Die *die, enum language language);
/* The type of a variable or a member, or the result of a function. NULL for void, and for what is damaged.
 * `language` is that of the code that uses it, for units that do not state theirs. */
const struct type *type_of_die(struct type_reader *reader, Dwarf_Die *die, enum language language);

/* type_layout.c */

/* What a pointer or a reference points to. NULL for any other type, and for void and incomplete ones. */
const struct type *type_pointee(const struct type *type);
/* What the pointer at `offset` in a type points to, also within a library's leaves; or NULL. */
const struct type *type_pointee_at(const struct type *type, uint64_t offset);
/* Whether `inner` is `outer`, or lies in it, at `offset`. */
bool type_contains(const struct type *outer, uint64_t offset, const struct type *inner);
/* A number or a pointer, and no more. */
bool type_is_scalar(const struct type *type);
