#include "record/python/runtime.h"

#include "base/pattern.h"
#include "base/text.h"
#include "isa/isa.h"

#include <ctype.h>

enum {
    TABLE_WORDS = 96,
    MOST_OFFSET = 1 << 20,
    ALIGNMENT = 16,
    MOST_TYPES = 1 << 12,
    RELEASE_CANDIDATE = 0xc, /* before it, the table may still change */
    IS_TYPE = 31,            /* the bit of a type's flags that says its instances are types */
};

/* Which word of the table has each offset, in 3.13, 3.14 and 3.15. */
static const uint8_t table_words[PY_OFFSET_COUNT][3] = {
    [PY_INTERPRETERS] = { 5, 5, 5 },           [PY_INTERPRETER_NEXT] = { 8, 8, 8 },
    [PY_INTERPRETER_THREADS] = { 9, 9, 9 },    [PY_INTERPRETER_GIL] = { 14, 15, 15 },
    [PY_INTERPRETER_OWN_GIL] = { 15, 16, 16 }, [PY_INTERPRETER_GIL_HOLDER] = { 18, 19, 19 },
    [PY_THREAD_SIZE] = { 19, 22, 22 },         [PY_THREAD_NEXT] = { 21, 24, 24 },
    [PY_THREAD_INTERPRETER] = { 22, 25, 25 },  [PY_THREAD_FRAME] = { 23, 26, 26 },
    [PY_THREAD_ID] = { 25, 28, 31 },           [PY_FRAME_PREVIOUS] = { 29, 32, 40 },
    [PY_FRAME_CODE] = { 30, 33, 41 },          [PY_FRAME_INSTRUCTION] = { 31, 34, 42 },
    [PY_FRAME_LOCALS] = { 32, 35, 43 },        [PY_FRAME_OWNER] = { 33, 36, 44 },
    [PY_CODE_FILE] = { 35, 40, 48 },           [PY_CODE_NAME] = { 37, 42, 50 },
    [PY_CODE_LINES] = { 38, 43, 51 },          [PY_CODE_FIRST_LINE] = { 39, 44, 52 },
    [PY_CODE_LOCAL_NAMES] = { 41, 46, 54 },    [PY_CODE_BYTES] = { 43, 48, 56 },
    [PY_CODE_COPIES] = { 0, 49, 57 },          [PY_HEADER_SIZE] = { 44, 50, 58 },
    [PY_OBJECT_TYPE] = { 45, 51, 59 },         [PY_TYPE_NAME] = { 47, 53, 61 },
    [PY_TYPE_FLAGS] = { 49, 55, 63 },          [PY_TUPLE_ITEMS] = { 51, 57, 69 },
    [PY_LIST_ITEMS] = { 54, 60, 72 },          [PY_DICT_KEYS] = { 57, 67, 79 },
    [PY_DICT_VALUES] = { 58, 68, 80 },         [PY_BYTES_DATA] = { 66, 76, 88 },
    [PY_STRING_STATE] = { 68, 78, 90 },        [PY_STRING_LENGTH] = { 69, 79, 91 },
    [PY_STRING_ASCII] = { 70, 80, 92 },
};

/* From a class's flags to its `ht_cached_keys`, which the older tables lack. */
static const uint16_t shared_keys_distances[] = { 712, 712, 720 };

bool python_runtime_open(struct python_runtime *runtime, uint64_t address)
{
    uint64_t table[TABLE_WORDS];
    if (!memory_read(runtime->memory, address, table, sizeof table) || memcmp(table, "xdebugpy", 8) != 0)
        return false;
    runtime->version = (uint32_t)table[1];
    uint64_t release = (table[1] >> 16) - 0x030d;
    if (release >= ARRAY_SIZE(shared_keys_distances) || (table[1] >> 4 & 0xf) < RELEASE_CANDIDATE)
        return false;
    for (size_t i = 0; i < PY_OFFSET_COUNT; i++) {
        uint64_t offset = table_words[i][release] ? table[table_words[i][release]] : 0;
        if (offset > MOST_OFFSET)
            return false;
        runtime->offsets[i] = (uint32_t)offset;
    }
    runtime->is_free_threaded = table[2];
    runtime->shared_keys = runtime->offsets[PY_TYPE_FLAGS] + shared_keys_distances[release];
    uint32_t header = runtime->is_free_threaded ? 32 : 16;
    if (runtime->offsets[PY_HEADER_SIZE] != header || runtime->offsets[PY_OBJECT_TYPE] != header - 8)
        return false;
    runtime->address = address;
    return true;
}

void python_runtime_free(struct python_runtime *runtime)
{
    table_free(&runtime->types);
}

void python_runtime_refresh(struct python_runtime *runtime, uint64_t reads)
{
    runtime->memory->allowance = reads;
    memory_refresh(runtime->memory);
    table_free(&runtime->types);
}

static size_t put_utf8(char *text, uint64_t point)
{
    size_t more = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
    text[0] = (char)(more ? 0xff80 >> more | point >> 6 * more : point);
    for (size_t i = 1; i <= more; i++)
        text[i] = (char)(0x80 | (point >> 6 * (more - i) & 0x3f));
    return more + 1;
}

/* After two bits or a byte that say whether it is interned, a string's state has the size of its characters,
 * whether they follow it, and whether they are ASCII. */
char *python_string(struct python_runtime *runtime, uint64_t string, char text[PY_TEXT_SIZE])
{
    bool has_byte = runtime->is_free_threaded && runtime->version >= 0x030e0000;
    uint64_t state = python_field(runtime, string, PY_STRING_STATE) >> (has_byte ? 8 : 2);
    size_t width = state & 7, used = 0;
    bool follows = state & 8 && (width == 1 || width == 2 || width == 4);
    size_t length = follows ? MIN(python_field(runtime, string, PY_STRING_LENGTH), PY_TEXT_SIZE) : 0;
    uint8_t characters[4 * PY_TEXT_SIZE];
    memory_read(runtime->memory, string + runtime->offsets[PY_STRING_ASCII] + (state & 16 ? 0 : 16),
                characters, length * width);
    for (size_t i = 0; i < length && used + 4 < PY_TEXT_SIZE; i++)
        used += put_utf8(text + used, isa_load(characters + i * width, (unsigned)width));
    text[used] = '\0';
    return text;
}

char *python_identifier(struct python_runtime *runtime, uint64_t string, char text[PY_TEXT_SIZE])
{
    bool is_name = python_field(runtime, string, PY_STRING_STATE) & 3 &&
                   !isdigit((unsigned char)*python_string(runtime, string, text));
    for (const char *at = text; is_name && *at; at++)
        is_name = *at & 0x80 || *at == '_' || isalnum((unsigned char)*at);
    if (!is_name)
        *text = '\0';
    return text;
}

static enum python_form form_of(const struct python_type *type)
{
    static const struct {
        uint8_t bit;
        enum python_form form;
    } by_flag[] = { { 24, PY_OPAQUE }, { 25, PY_LIST }, { 26, PY_TUPLE },     { 27, PY_OPAQUE },
                    { 28, PY_OPAQUE }, { 29, PY_DICT }, { IS_TYPE, PY_CLASS } };
    static const struct {
        const char *pattern;
        enum python_form form;
    } by_name[] = {
        { "_thread.@(lock|RLock)", PY_LOCK },
        { "module", PY_MODULE },
        { "function", PY_FUNCTION },
        { "builtin_@(function_or_method|method)", PY_BUILT_IN },
        { "@(method|classmethod|getset|member|wrapper)_descriptor", PY_DESCRIPTOR },
        { "@(float|complex|code|frame|NoneType)", PY_OPAQUE },
    };
    for (size_t i = 0; i < ARRAY_SIZE(by_flag); i++)
        if (type->flags >> by_flag[i].bit & 1)
            return by_flag[i].form;
    for (size_t i = 0; i < ARRAY_SIZE(by_name); i++)
        if (pattern_matches(by_name[i].pattern, type->name))
            return by_name[i].form;
    return PY_OTHER;
}

/* Any metaclass is an instance of one that is its own type, `type`. */
static bool is_type(const struct python_runtime *runtime, uint64_t address)
{
    uint64_t meta = python_field(runtime, address, PY_OBJECT_TYPE);
    bool makes_types = python_field(runtime, meta, PY_TYPE_FLAGS) >> IS_TYPE == 1;
    for (unsigned depth = 0; makes_types && depth < 4; depth++) {
        uint64_t above = python_field(runtime, meta, PY_OBJECT_TYPE);
        if (above == meta)
            return true;
        meta = above;
    }
    return false;
}

static struct python_type type_at(struct python_runtime *runtime, uint64_t address)
{
    const struct python_type *known = TABLE_FIND(&runtime->types, struct python_type, &address);
    if (known)
        return *known;
    struct python_type type = { address };
    if (address % 8 == 0 && is_type(runtime, address)) {
        type.flags = python_field(runtime, address, PY_TYPE_FLAGS);
        type.size = MIN(python_field(runtime, address + 8, PY_TYPE_NAME), MOST_OFFSET);
        memory_string(runtime->memory, python_field(runtime, address, PY_TYPE_NAME), type.name);
        type.form = form_of(&type);
    }
    if (runtime->types.count < MOST_TYPES)
        *TABLE_GET(&runtime->types, struct python_type, &address) = type;
    return type;
}

struct python_object python_object_at(struct python_runtime *runtime, uint64_t address)
{
    struct python_object object = { address };
    object.type = type_at(runtime, python_field(runtime, address, PY_OBJECT_TYPE));
    if (!*object.type.name)
        return (struct python_object){ 0 };
    object.size = MAX(object.type.size, runtime->offsets[PY_HEADER_SIZE]);
    if (object.type.flags & PY_INLINE_VALUES) /* they begin with a word whose first byte counts them */
        object.size += 8 + 8 * memory_number(runtime->memory, address + object.type.size, 1);
    else if (object.type.form == PY_TUPLE)
        object.size += 8 * MIN(python_slot(runtime, address, 0), MOST_OFFSET);
    return object;
}

/* A reference to a type is found in many places besides a header, but seldom after counts that can be. */
static bool has_counts(const struct python_runtime *runtime, uint64_t address)
{
    const uint64_t most = 1 << 28, above_addresses = UINT64_C(1) << 56;
    uint64_t first = memory_word(runtime->memory, address);
    if (!runtime->is_free_threaded)
        return first && first < most;
    uint64_t middle = memory_word(runtime->memory, address + 8), local = middle >> 32;
    uint64_t shared = memory_word(runtime->memory, address + 16), mutex = middle >> 16 & 0xff;
    return mutex <= 3 && (local < most || local == UINT32_MAX) &&
           (shared < most || shared > above_addresses) && (local || shared >> 2);
}

struct python_object python_object_around(struct python_runtime *runtime, uint64_t address, unsigned reach)
{
    for (uint64_t back = address % ALIGNMENT; back <= reach; back += ALIGNMENT) {
        struct python_object object = has_counts(runtime, address - back)
                                          ? python_object_at(runtime, address - back)
                                          : (struct python_object){ 0 };
        if (object.address)
            return back < object.size ? object : (struct python_object){ 0 };
    }
    return (struct python_object){ 0 };
}
