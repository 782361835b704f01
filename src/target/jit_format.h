/* The code log: what the recorder copies out of processes that generate code. See docs/formats/recording.md.
 *
 * After the header come records, each a `struct jit_record` and a body that is padded to 8 bytes. Names and
 * classes are numbered from 1 in the order of their records, and 0 stands for none. A record refers only to
 * earlier ones. Times are on the samples' clock. */
#pragma once

#include <stdint.h>

#define JIT_MAGIC UINT64_C(0x0a45444f43433243) /* "C2CCODE\n", in the writer's byte order */
#define JIT_SUFFIX ".jit"
/* The name under which a recording lists its log's token among its build ids. */
#define JIT_TOKEN_NAME "[c2c-jit]"

enum {
    JIT_VERSION = 1,
    JIT_MAX_LOG_BYTES = 1 << 30,
    JIT_MAX_CODE_BYTES = 1 << 20, /* of one copy */
    JIT_MAX_INLINING = 64,
    JIT_MAX_FIELDS = 4096, /* of one class */
};

struct jit_header {
    uint64_t magic, version, token;
};

enum jit_record_type {
    JIT_NAME = 1, /* text, and at least one NUL */
    JIT_CODE,
    JIT_JVM,
    JIT_CLASS,
    JIT_OBJECTS,
    JIT_END,          /* the recorder finished */
    JIT_SCRIPT_FRAME, /* a struct jit_scope, whose parent is its caller. These are numbered from 1 */
    JIT_SCRIPT_SIGHT,
    JIT_SCRIPT_THREAD,
    JIT_SCRIPT_OBJECT,
};

struct jit_record {
    uint32_t type, size; /* of the body, with its padding */
};

enum jit_code_flag {
    JIT_CODE_FUNCTION = 1, /* the bytes are exactly one function */
    JIT_CODE_FIRST = 2,    /* no other code was seen there before, so it stands for earlier times too */
    JIT_CODE_JITDUMP = 4,  /* the runtime's own account, which goes before copies */
    JIT_CODE_PROFILES = 8, /* it counts its calls and branches, until the JVM has compiled it for good */
    /* It stands for an interpreted frame's place in its method, and is not found by its address, which is in
     * the interpreter. These are numbered from 1. */
    JIT_CODE_BYTECODE = 16,
};

/* Followed by the scopes, the positions and the bytes. It holds from `time` until another covers it. */
struct jit_code {
    int32_t pid;
    uint32_t flags;
    uint64_t time;
    uint64_t address; /* of the first byte */
    uint32_t size;
    uint32_t margin_before, margin_after; /* bytes that only give context to the others */
    uint32_t name, file;
    /* From this offset on, the caller's stack pointer is `frame_size` bytes above; unless that is 0. */
    uint32_t frame_from, frame_size;
    uint32_t scope_count, position_count;
    uint32_t entry; /* the offset at which callers come in that need no check of the receiver's class */
};

/* A line of source, in a function that may be inlined into an earlier scope. Scopes count from 1. */
struct jit_scope {
    uint32_t parent, function, file, line;
};

/* The scope of the bytes from the position before up to the offset `end`. */
struct jit_position {
    uint32_t end, scope;
};

enum jit_jvm_flag {
    JIT_JVM_COMPRESSED = 1,  /* references have 32 bits */
    JIT_JVM_EXACT_LINES = 2, /* it keeps a position for every instruction, and not only for safepoints */
};

/* A HotSpot JVM, which the later records of its process belong to. */
struct jit_jvm {
    int32_t pid;
    uint32_t flags;
    uint64_t time;
    uint64_t heap_start, heap_end;
    uint64_t reference_base; /* a compressed reference stands for base + (reference << shift) */
    uint32_t reference_shift;
    uint32_t version; /* 17 */
    uint64_t cards_start, cards_end;
};

enum jit_class_kind {
    JIT_CLASS_INSTANCE,
    JIT_CLASS_STATICS, /* the java.lang.Class object that holds a class's static fields */
    JIT_CLASS_ARRAY,   /* its last field is the first element */
    JIT_CLASS_MONITOR, /* the lock that the JVM made for an instance, outside the heap */
    JIT_CLASS_KIND_COUNT,
};

/* Followed by the fields. */
struct jit_class {
    uint32_t kind, name, file;
    uint32_t size; /* of an array, without its elements */
    uint32_t field_count, reserved;
};

enum jit_field_flag {
    JIT_FIELD_VOLATILE = 1,
    JIT_FIELD_HEADER = 2, /* the JVM's own: the lock word, the class, an array's length */
    JIT_FIELD_FINAL = 4,
};

struct jit_field {
    uint32_t name, type;
    uint32_t owner; /* the name of the class that declares it */
    uint32_t offset;
    uint32_t size, flags;
};

/* Followed by objects, to the record's end. No collection began from `from` until `until`, nor between two
 * records with the same count of collections. */
struct jit_objects {
    int32_t pid;
    uint32_t collections;
    uint64_t from, until;
};

struct jit_object {
    uint64_t address;
    uint32_t class;
    uint32_t length; /* of an array */
};

/* Where an interpreter's thread was at the time of one of its samples or sleeps. */
struct jit_script_sight {
    uint64_t time;
    int32_t tid;
    uint32_t frame : 30;
    uint32_t is_inferred : 1; /* from a word on the sample's stack, which an earlier call may have left */
    uint32_t is_polled : 1;   /* it was there a moment later */
};

struct jit_script_thread {
    uint64_t time;
    int32_t tid;
    uint32_t name;
};

enum jit_script_flag {
    JIT_SCRIPT_LOCK = 1, /* it is one, and does not just have one */
    JIT_SCRIPT_CLASS = 2,
    JIT_SCRIPT_GIL = 4,
    JIT_SCRIPT_LOCAL = 8, /* its path begins at a local variable */
    JIT_SCRIPT_FREE_THREADED = 16,
    JIT_SCRIPT_IMPORTED = 32, /* its path leads through a module */
};

/* See struct script_object. A later record with the same address and time replaces it. */
struct jit_script_object {
    uint64_t time, address;
    int32_t pid;
    uint32_t version, size, flags;
    uint32_t type, name, path, owner;
};
