/* The tables in which HotSpot describes its own C++ structures, for debuggers: gHotSpotVMStructs and the
 * like.
 *
 * Entries come and go between releases, so each is asked for by name, as "Klass::_name". One that is missing
 * reads as 0, which ends the walk that needed it and no other. */
#pragma once

#include "base/table.h"
#include "record/jit/memory.h"

struct vm_tables {
    struct process_memory *memory;
    struct table fields, types, constants;
};

/* Gives the address in the process of one of libjvm's symbols, or 0. */
typedef uint64_t vm_symbol_finder(void *context, const char *name);

/* False if there are no such tables. Free them either way. */
bool vm_tables_read(struct vm_tables *tables, struct process_memory *memory, vm_symbol_finder *find,
                    void *context);
void vm_tables_free(struct vm_tables *tables);

/* Where releases differ, `names` has the alternatives with '|' between them. */

bool vm_has(const struct vm_tables *tables, const char *names);
uint64_t vm_offset(const struct vm_tables *tables, const char *names);
/* A field of the structure at `object`, at the width that its type has. 0 if `object` is. */
uint64_t vm_get(const struct vm_tables *tables, uint64_t object, const char *names);
/* The same from a copy of the structure's first `size` bytes. */
uint64_t vm_pick(const struct vm_tables *tables, const uint8_t *bytes, size_t size, const char *names);
uint64_t vm_static(const struct vm_tables *tables, const char *names);

uint64_t vm_size_of(const struct vm_tables *tables, const char *type);
uint64_t vm_constant(const struct vm_tables *tables, const char *name);
/* Whether a boolean option such as "UseCompressedOops" is on, for each of `count`. `values` keeps what it had
 * for one that does not exist. */
void vm_options(const struct vm_tables *tables, const char *const *names, bool *values, size_t count);
