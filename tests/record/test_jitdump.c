#include "base/file.h"
#include "perfdata/pack.h"
#include "record/jit/jitdump.h"
#include "support/unit.h"

enum {
    CODE = 0x10000,
    CODE_BYTES = 96,
};

#define V8 0xdeadbeef
#define SCRIPT "/srv/app/lib/counters.js"
/* SCRIPT after glibc has freed it: a pointer and a key in its first 16 bytes. */
#define FREED "\xf0\xb3\x44\xfd\x07\0\0\0\xdf\x5a\x7b\x73\xc5\xd4\x4b\xd9nters.js"
#define ENTRY(offset, line, file) ((struct entry){ offset, line, file, sizeof(file) })

struct entry {
    uint64_t offset;
    uint32_t line;
    const char *file;
    size_t file_size;
};

static void add_record(struct text *dump, uint32_t type, struct text *body)
{
    pack_bytes(body, &(uint64_t){ 0 }, -body->length % 8);
    pack_u32(dump, type);
    pack_u32(dump, (uint32_t)body->length + 16);
    pack_u64(dump, 1);
    pack_bytes(dump, body->chars, body->length);
    text_free(body);
}

/* One function with three lines, as in perf's jitdump-specification.txt. */
static int write_dump(uint32_t padding, const struct entry entries[3])
{
    CLEANUP(text_free) struct text dump = { 0 }, body = { 0 };
    pack_bytes(&dump, (uint32_t[10]){ 0x4a695444, 1, 40, 62, padding }, 40);
    pack_bytes(&body, (uint64_t[]){ CODE, 3 }, 16);
    for (const struct entry *entry = entries; entry < entries + 3; entry++) {
        pack_bytes(&body, (uint64_t[]){ CODE + entry->offset, entry->line }, 16);
        pack_bytes(&body, entry->file, entry->file_size);
    }
    add_record(&dump, 2, &body);
    static const char name[] = "JS:*get total " SCRIPT ":3:15";
    pack_bytes(&body, (uint64_t[]){ 0, CODE, CODE, CODE_BYTES, 0 }, 40);
    pack_bytes(&body, name, sizeof name);
    pack_bytes(&body, (char[CODE_BYTES]){ 0 }, CODE_BYTES);
    add_record(&dump, 0, &body);
    int fd = file_temporary(&(struct error){ 0 });
    assert_true(file_write(fd, dump.chars, dump.length));
    return fd;
}

/* `expected` has "OFFSET FILE:LINE " for each line in the log. */
static void check(uint32_t padding, const struct entry entries[3], const char *expected)
{
    AUTO_CLOSE int fd = write_dump(padding, entries);
    CLEANUP(spans_free) struct spans sampled = { 0 };
    spans_add(&sampled, (struct span){ CODE, CODE });
    CLEANUP(jit_log_free) struct jit_log log = { 0 };
    assert_true(jitdump_convert(&(struct jitdump_source){ fd, 1, &sampled }, &log));

    const char *names[8] = { "?" };
    size_t name_count = 1;
    CLEANUP(text_free) struct text lines = { 0 };
    for (size_t at = 0; at < log.pending.length;) {
        const struct jit_record *record = (const void *)(log.pending.chars + at);
        at += sizeof *record + record->size;
        if (record->type == JIT_NAME) {
            names[name_count++] = (const char *)(record + 1);
            continue;
        }
        const struct jit_code *code = (const void *)(record + 1);
        const struct jit_scope *scopes = (const void *)(code + 1);
        const struct jit_position *positions = (const void *)(scopes + code->scope_count);
        for (uint32_t i = 0; i < code->scope_count; i++)
            text_printf(&lines, "%u %s:%u ", positions[i].end, names[scopes[i].file], scopes[i].line);
    }
    assert_string_equal(text_string(&lines), expected);
}

static void lines_by_the_specification_stay_where_they_are(void **state)
{
    check(0, (struct entry[]){ ENTRY(0, 3, "a.c"), ENTRY(70, 14, "\xff"), ENTRY(90, 16, "b.c") },
          "0 a.c:3 70 a.c:14 90 b.c:16 ");
}

static void the_lines_of_llvm_and_v8_are_64_bytes_too_high(void **state)
{
    const struct entry entries[] = { ENTRY(64, 3, "a.c"), ENTRY(64 + 70, 14, "a.c"),
                                     ENTRY(64 + 90, 16, "b.c") };
    check(0, entries, "0 a.c:3 70 a.c:14 90 b.c:16 ");
    check(V8, entries, "0 a.c:3 70 a.c:14 90 b.c:16 ");
}

static void a_file_name_that_v8_had_freed_comes_from_the_functions_name(void **state)
{
    check(V8, (struct entry[]){ ENTRY(64, 3, FREED), ENTRY(80, 14, FREED), ENTRY(96, 16, FREED) },
          "0 " SCRIPT ":3 16 " SCRIPT ":14 32 " SCRIPT ":16 ");
}

static void that_of_another_script_is_left_out(void **state)
{
    check(
        V8,
        (struct entry[]){ ENTRY(64, 3, FREED),
                          ENTRY(80, 7, "\xf0\xb3\x44\xfd\x07\0\0\0\xdf\x5a\x7b\x73\xc5\xd4\x4b\xd9other.js"),
                          ENTRY(96, 16, SCRIPT) },
        "0 " SCRIPT ":3 16 ?:0 32 " SCRIPT ":16 ");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lines_by_the_specification_stay_where_they_are),
        cmocka_unit_test(the_lines_of_llvm_and_v8_are_64_bytes_too_high),
        cmocka_unit_test(a_file_name_that_v8_had_freed_comes_from_the_functions_name),
        cmocka_unit_test(that_of_another_script_is_left_out),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
