/* Generated code and Java objects over time, from the code log that `c2c record` leaves beside a recording.
 *
 * Each copy of code becomes an image of its own, which the resolver finds at the addresses and times for
 * which the copy holds. So a `struct place` in generated code stands for one version of it, and needs no
 * time. Strings are printable, and everything is valid until the target is freed. */
#pragma once

#include "target/jit_format.h"
#include "target/target.h"

struct java_field {
    const char *name, *type;
    const char *owner; /* the class that declares it */
    uint32_t offset, size;
    bool is_volatile, is_final, is_header;
};

struct java_class {
    uint32_t index; /* dense, from 0 */
    enum jit_class_kind kind;
    const char *name;                /* "java.util.HashMap$Node", "long[]" */
    const char *file;                /* "java/util/HashMap.java", or NULL */
    uint32_t size;                   /* of an array, without its elements */
    const struct java_field *fields; /* by offset, inherited ones too; an array's last is its first element */
    size_t field_count;
};

struct java_object {
    uint64_t address, size;
    const struct java_class *class;
};

/* A stretch of time without a collection, and the objects that were seen in it. */
struct quiet_period {
    uint32_t collections; /* before it */
    uint64_t from, until;
    VEC(struct java_object) objects; /* by address */
};

struct jvm {
    struct jit_jvm facts;
    VEC(struct quiet_period) periods; /* by time */
    VEC(struct java_object) monitors; /* by address; they never move */
};

struct code_copy {
    const struct image *home; /* the process's generated code as a whole, which has the perf map */
    const struct jvm *jvm;    /* that made it, or NULL */
    const struct jit_code *head;
    const struct jit_scope *scopes;
    const struct jit_position *positions; /* by `end` */
    const uint8_t *bytes;
    const char *const *names; /* by the numbers in the above; NULL for 0 */
};

/* Reads the log of the recording at `path`, or the file `held` if that is not NULL. Notes it if the log is
 * missing, damaged or another recording's. Comes before any resolver is made. */
void jit_load(struct target *target, const char *path, const char *held, const struct recording *recording,
              struct notes *notes);
/* The same from the bytes after a log's header, which came from malloc and are taken over. False if they end
 * early or are damaged; what comes before is used. */
bool jit_load_records(struct target *target, void *bytes, size_t size);

/* The place of a JIT_CODE_BYTECODE, as a return address. Without an image if the log has no such number. */
struct place jit_bytecode_place(const struct target *target, uint64_t number);

size_t jit_class_count(const struct target *target);
bool jit_has_jvm(const struct target *target);
/* The JVM that a process was at `time`, or NULL. */
const struct jvm *jit_jvm(const struct target *target, int32_t pid, uint64_t time);

/* The object or monitor that is known to have held `addr` at `time`, or NULL. Most objects are never seen. */
const struct java_object *jvm_object_at(const struct jvm *jvm, uint64_t addr, uint64_t time);

static inline bool jvm_heap_holds(const struct jit_jvm *jvm, uint64_t addr)
{
    return addr >= jvm->heap_start && addr < jvm->heap_end;
}

static inline bool jvm_cards_hold(const struct jit_jvm *jvm, uint64_t addr)
{
    return addr >= jvm->cards_start && addr < jvm->cards_end;
}

/* The address that a number stands for if it is a compressed reference; 0 if it cannot be one. */
static inline uint64_t jvm_decompress(const struct jit_jvm *jvm, uint64_t value)
{
    uint64_t addr = jvm->reference_base + (value << (jvm->reference_shift & 63));
    return jvm->flags & JIT_JVM_COMPRESSED && value <= UINT32_MAX && jvm_heap_holds(jvm, addr) ? addr : 0;
}

/* Whether a constant in code may be the address of an object, which collections change. */
static inline bool jvm_may_move(const struct jit_jvm *jvm, uint64_t value)
{
    return jvm_heap_holds(jvm, value) || jvm_decompress(jvm, value);
}
