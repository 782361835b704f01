/* What the code log shows of an interpreter's program: where its threads were, and its objects.
 *
 * All the program's frames are one image. A place in it stands for a whole stack, of which the callers unfold
 * as inlined functions do. Strings are printable, and everything is valid until the target is freed. */
#pragma once

#include "base/cursor.h"
#include "target/jit_format.h"
#include "target/target.h"

struct scripts;

struct script_object {
    int32_t pid;
    uint32_t flags; /* enum jit_script_flag */
    uint64_t address, size, time;
    uint32_t version;
    const char *type;
    /* Each may be NULL. */
    const char *name;  /* of a class, a function or a module */
    const char *path;  /* by which the program reaches it, or reaches the object that has it inside */
    const char *owner; /* the type of that other object */
};

bool scripts_exist(const struct target *target);

/* Where a thread was at the time of a sample or a sleep, as a return address. If that itself does not show
 * it, by the nearest poll. Without an image if it is unknown. */
struct place scripts_place(const struct target *target, int32_t tid, uint64_t time);
/* The place of a frame by its number. */
struct place scripts_frame(const struct target *target, uint64_t number);

static inline bool place_is_script(struct place place)
{
    return place.image && place.image->is_script;
}

/* Whether its innermost frame is inferred, as from a poll. The callers always are. */
static inline bool script_place_is_inferred(struct place place)
{
    return place.offset & 2;
}

static inline struct place script_place_with(struct place place, bool is_inferred)
{
    return (struct place){ place.image, place.offset | (place.image && is_inferred ? 2 : 0) };
}

/* The object that was last seen to hold an address, or else first; or NULL. */
const struct script_object *scripts_object(const struct target *target, int32_t pid, uint64_t address,
                                           uint64_t time);

/* The program's own name for a thread, or NULL. */
const char *scripts_thread_name(const struct target *target, int32_t tid, uint64_t time);

/* For jit.c. The first takes one of the JIT_SCRIPT records, and is false if that is damaged. */
bool scripts_read(struct target *target, enum jit_record_type type, struct cursor body,
                  const char *const *names, size_t name_count);
void scripts_index(struct target *target, const char *const *names, uint32_t image_name);
void scripts_free(struct scripts *scripts);
