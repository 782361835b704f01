/* A CPython in another process: where its structures keep what, and its strings, types and objects.
 *
 * From 3.13 on, `_PyRuntime` begins with a table of offsets for readers like this one. All that is read is
 * untrusted: see record/jit/memory.h. */
#pragma once

#include "base/table.h"
#include "record/jit/memory.h"

enum python_offset {
    PY_INTERPRETERS,
    PY_INTERPRETER_NEXT,
    PY_INTERPRETER_THREADS,
    PY_INTERPRETER_GIL,
    PY_INTERPRETER_OWN_GIL,
    PY_INTERPRETER_GIL_HOLDER,
    PY_THREAD_SIZE,
    PY_THREAD_NEXT,
    PY_THREAD_INTERPRETER,
    PY_THREAD_FRAME,
    PY_THREAD_ID,
    PY_FRAME_PREVIOUS,
    PY_FRAME_CODE,
    PY_FRAME_INSTRUCTION,
    PY_FRAME_LOCALS,
    PY_FRAME_OWNER,
    PY_CODE_FILE,
    PY_CODE_NAME,
    PY_CODE_LINES,
    PY_CODE_FIRST_LINE,
    PY_CODE_LOCAL_NAMES,
    PY_CODE_BYTES,
    PY_CODE_COPIES, /* 0 unless each thread runs a copy of its own */
    PY_HEADER_SIZE,
    PY_OBJECT_TYPE,
    PY_TYPE_NAME,
    PY_TYPE_FLAGS,
    PY_TUPLE_ITEMS,
    PY_LIST_ITEMS,
    PY_DICT_KEYS,
    PY_DICT_VALUES,
    PY_BYTES_DATA,
    PY_STRING_STATE,
    PY_STRING_LENGTH,
    PY_STRING_ASCII,
    PY_OFFSET_COUNT,
};

/* What an object is, as far as that decides how it is read. */
enum python_form {
    PY_OTHER,
    PY_OPAQUE, /* it leads to nothing that a program shares: a number, a string, code */
    PY_CLASS,
    PY_MODULE,
    PY_FUNCTION,
    PY_BUILT_IN,
    PY_DESCRIPTOR,
    PY_TUPLE,
    PY_LIST,
    PY_DICT,
    PY_LOCK,
};

enum {
    PY_TEXT_SIZE = 512,
    PY_INLINE_VALUES = 1 << 2, /* of a type's flags, like the next */
    PY_MANAGED_DICT = 1 << 4,
    PY_HEAP_TYPE = 1 << 9,
};

struct python_type {
    uint64_t key; /* its address */
    uint64_t flags, size;
    enum python_form form;
    char name[MEMORY_STRING_SIZE]; /* empty if it is no type */
};

struct python_object {
    uint64_t address, size; /* 0 if there is none */
    struct python_type type;
};

/* Set `memory`, zero the rest, and call python_runtime_open. */
struct python_runtime {
    struct process_memory *memory;
    uint64_t address;
    uint32_t version; /* as sys.hexversion */
    bool is_free_threaded;
    uint32_t offsets[PY_OFFSET_COUNT];
    uint32_t shared_keys; /* where a class has the names of its instances' attributes */
    struct table types;
};

/* False unless the table at `address` is that of a release which is known. */
bool python_runtime_open(struct python_runtime *runtime, uint64_t address);
void python_runtime_free(struct python_runtime *runtime);
/* Comes before each look at the process. It allows so many reads, and forgets what may have changed. */
void python_runtime_refresh(struct python_runtime *runtime, uint64_t reads);

static inline uint64_t python_field(const struct python_runtime *runtime, uint64_t base,
                                    enum python_offset field)
{
    return memory_word(runtime->memory, base + runtime->offsets[field]);
}

/* The words that follow an object's header, from 0. The first is a sequence's length. */
static inline uint64_t python_slot(const struct python_runtime *runtime, uint64_t object, uint64_t index)
{
    return memory_word(runtime->memory, object + runtime->offsets[PY_HEADER_SIZE] + 8 * index);
}

/* A frame's reference without its tag; 0 for one that holds a number. */
static inline uint64_t python_untagged(uint64_t reference)
{
    return reference & 2 ? 0 : reference & ~UINT64_C(1);
}

/* A `str` as UTF-8, cut to fit; empty if it cannot be read. Returns `text`. */
char *python_string(struct python_runtime *runtime, uint64_t string, char text[PY_TEXT_SIZE]);
/* The same, but empty unless it is an interned identifier, as the names in a program's source are. */
char *python_identifier(struct python_runtime *runtime, uint64_t string, char text[PY_TEXT_SIZE]);

/* The object that a reference leads to. */
struct python_object python_object_at(struct python_runtime *runtime, uint64_t address);
/* The living object that holds any address, if it begins at most `reach` bytes before. */
struct python_object python_object_around(struct python_runtime *runtime, uint64_t address, unsigned reach);
