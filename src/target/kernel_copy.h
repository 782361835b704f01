/* What the recorder kept of the running kernel: the functions that were sampled, and the types that they use.
 *
 * It is a `struct kernel_copy_head`; the functions by address, each a `struct kernel_function_head`, its name
 * and its code; and the types as BTF. Each part is padded to 8 bytes, and in the recorder's byte order. */
#pragma once

#include "base/notes.h"
#include "perfdata/recording.h"
#include "target/mapping.h"

struct kernel_copy_head {
    uint64_t task_slot; /* the offset, in a CPU's own data, of the pointer to its task; or 0 */
    uint32_t task_type; /* the id of `struct task_struct`, or 0 */
    uint32_t function_count;
};

struct kernel_function_head {
    uint64_t address;
    uint32_t size;
    uint32_t prototype; /* an id among the types, or 0 */
    uint32_t name_size; /* with its NUL */
    uint32_t code_size; /* `size`; or 0 if it was only called, or could not be read */
};

struct kernel_function {
    uint64_t address, size;
    const char *name;    /* not safe to print */
    const uint8_t *code; /* may be NULL */
    uint32_t prototype;
};

/* It points into its recording. A zeroed one is empty. */
struct kernel_copy {
    struct kernel_copy_head head;
    VEC(struct kernel_function) functions;
    struct cursor types;
};

void kernel_copy_read(struct kernel_copy *copy, const struct recording *recording, struct notes *notes);

/* The function around an address of the recorded run, or NULL. */
const struct kernel_function *kernel_copy_find(const struct kernel_copy *copy, uint64_t address);

/* The address that a place in the kernel or a module had in the run; 0 for any other place. */
static inline uint64_t kernel_address_of(struct place place)
{
    if (!image_is_kernels(place.image))
        return 0;
    return place.offset + (place.image->kind == IMAGE_MODULE ? place.image->anchor_address : 0);
}
