#include "record/python/code.h"

#include "base/cursor.h"
#include "base/pattern.h"
#include "symbols/ownership.h"

enum {
    MOST_LENGTH = 1 << 17,
    MOST_TABLE_BYTES = 1 << 20,
    MOST_UNITS = 1 << 22,
    MOST_COPIES = 1 << 14,
    MOST_THREADS = 256, /* whose copies of one code object are looked at */
};

/* The forms of an entry in a table of lines. Below the first, the line stays as it was. */
enum {
    LINE_STEP_0 = 10,
    LINE_STEP_2 = 12,
    LINE_WITHOUT_COLUMNS = 13,
    LINE_LONG = 14,
};

struct bytecode_copy {
    uint64_t start;
    uint32_t code; /* its index */
};

void python_codes_free(struct python_codes *codes)
{
    TABLE_EACH(struct python_code, code, &codes->known)
        free(code->lines);
    table_free(&codes->known);
    VEC_FREE(&codes->copies);
    codes->units = 0;
}

void python_codes_trim(struct python_codes *codes)
{
    if (codes->units > MOST_UNITS || MAX(codes->copies.count, codes->known.count) >= MOST_COPIES)
        python_codes_free(codes);
}

/* Six bits a byte, the lowest first, and the sign in the lowest of all. */
static uint32_t read_step(struct cursor bytes)
{
    uint32_t value = 0;
    for (unsigned shift = 0, byte = 0x40; byte & 0x40 && shift < 32; shift += 6) {
        byte = cursor_u8(&bytes);
        value |= (byte & 0x3f) << shift;
    }
    return value & 1 ? -(value >> 1) : value >> 1;
}

/* Only an entry's first byte has its highest bit set. It gives the form, and how many units are meant. */
static void decode_lines(struct python_code *code, struct cursor table, uint32_t line)
{
    uint32_t unit = 0;
    while (cursor_left(&table)) {
        unsigned head = cursor_u8(&table), form = head >> 3 & 15;
        if (!(head & 0x80))
            continue;
        if (form >= LINE_STEP_0 && form <= LINE_STEP_2)
            line += form - LINE_STEP_0;
        else if (form == LINE_WITHOUT_COLUMNS || form == LINE_LONG)
            line += read_step(table);
        for (unsigned i = 0; i <= (head & 7) && unit < code->length; i++)
            code->lines[unit++] = line;
    }
}

static enum python_role role_of(const char *name, const char *file)
{
    if (!ownership_is_library_file(file))
        return PY_OWN_CODE;
    if (strcmp(name, "Thread._bootstrap") == 0)
        return PY_STARTS_THREAD;
    return pattern_matches("@(Condition.wait|Condition._acquire_restore|Thread.join)", name)
               ? PY_AWAITS_WORK
               : PY_LIBRARY_CODE;
}

static void read_code(struct python_codes *codes, struct python_code *code)
{
    struct python_runtime *runtime = codes->runtime;
    char name[PY_TEXT_SIZE], file[PY_TEXT_SIZE];
    uint64_t table = code->identity[1], size = python_slot(runtime, table, 0);
    uint64_t length = python_slot(runtime, code->key, 0);
    if (strcmp(python_object_at(runtime, code->key).type.name, "code") != 0 || length > MOST_LENGTH ||
        codes->units > MOST_UNITS)
        return;
    AUTO_FREE uint8_t *bytes =
        memory_copy(runtime->memory, table + runtime->offsets[PY_BYTES_DATA], size, MOST_TABLE_BYTES);
    if (!bytes || !*python_string(runtime, code->identity[0], name) ||
        !*python_string(runtime, python_field(runtime, code->key, PY_CODE_FILE), file))
        return;
    code->name = jit_log_name(codes->log, name);
    code->file = jit_log_name(codes->log, file);
    code->role = role_of(name, file);
    code->length = (uint32_t)length;
    code->lines = xcalloc(length + 1, sizeof *code->lines);
    codes->units += length;
    decode_lines(code, cursor_over(bytes, size, false),
                 (uint32_t)python_field(runtime, code->key, PY_CODE_FIRST_LINE));
}

/* How many copies begin at or before an address. */
static size_t count_before(const struct python_codes *codes, uint64_t address)
{
    size_t low = 0;
    for (size_t high = codes->copies.count; low < high;) {
        size_t middle = (low + high) / 2;
        if (codes->copies.items[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* It replaces those that began in its bytes, which must have been freed. */
static void add_copy(struct python_codes *codes, const struct python_code *code, uint64_t start)
{
    if (!start || codes->copies.count >= MOST_COPIES || start > UINT64_MAX / 2)
        return;
    size_t first = count_before(codes, start - 1);
    size_t end = count_before(codes, start + 2 * (uint64_t)code->length - 1),
           rest = codes->copies.count - end;
    VEC_PUSH(&codes->copies, (struct bytecode_copy){ 0 });
    memmove(codes->copies.items + first + 1, codes->copies.items + end, rest * sizeof *codes->copies.items);
    codes->copies.items[first] = (struct bytecode_copy){ start, (uint32_t)TABLE_INDEX(&codes->known, code) };
    codes->copies.count = first + 1 + rest;
}

static void add_copies(struct python_codes *codes, const struct python_code *code)
{
    const struct python_runtime *runtime = codes->runtime;
    add_copy(codes, code, code->key + runtime->offsets[PY_CODE_BYTES]);
    uint64_t array = runtime->offsets[PY_CODE_COPIES] ? python_field(runtime, code->key, PY_CODE_COPIES) : 0;
    for (uint64_t i = 1, count = MIN(memory_word(runtime->memory, array), MOST_THREADS); i <= count; i++)
        add_copy(codes, code, memory_word(runtime->memory, array + 8 * i));
}

struct python_position python_codes_find(const struct python_codes *codes, uint64_t address)
{
    size_t count = count_before(codes, address);
    if (!count)
        return (struct python_position){ 0 };
    const struct bytecode_copy *copy = &codes->copies.items[count - 1];
    struct python_code *code = TABLE_AT(&codes->known, struct python_code, copy->code);
    uint64_t unit = (address - copy->start) / 2;
    return unit < code->length ? (struct python_position){ code, code->lines[unit] }
                               : (struct python_position){ 0 };
}

struct python_position python_codes_read(struct python_codes *codes, uint64_t address, uint64_t instruction)
{
    struct python_code found = { address,
                                 { python_field(codes->runtime, address, PY_CODE_NAME),
                                   python_field(codes->runtime, address, PY_CODE_LINES) } };
    struct python_code *code = TABLE_GET(&codes->known, struct python_code, &address);
    if (!code->length || memcmp(code->identity, found.identity, sizeof found.identity) != 0) {
        free(code->lines);
        *code = found;
        read_code(codes, code);
    }
    if (!code->length)
        return (struct python_position){ 0 };
    if (python_codes_find(codes, instruction).code != code)
        add_copies(codes, code);
    struct python_position position = python_codes_find(codes, instruction);
    return position.code == code ? position : (struct python_position){ code, *code->lines };
}
