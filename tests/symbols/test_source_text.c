#include "support/unit.h"

#include "base/file.h"
#include "symbols/source_text.h"

#include <unistd.h>

/* The path of a temporary file with those contents. */
static char *file_with(const char *contents, size_t size)
{
    char *path = xstrdup("/tmp/source-XXXXXX");
    AUTO_CLOSE int fd = mkstemp(path);
    assert_true(file_write(fd, contents, size));
    return path;
}

static void remove_file(char **path)
{
    unlink(*path);
    free(*path);
}

static void lines_are_counted_from_one_and_safe_to_print(void **state)
{
    static const char contents[] = "first\r\n\nab\tc\x1b[2J\nlast";
    CLEANUP(remove_file) char *path = file_with(contents, sizeof contents - 1);
    CLEANUP(source_texts_free) struct source_texts texts = { .access.allows_all = true };
    assert_null(source_text_line(&texts, path, 0));
    assert_string_equal(source_text_line(&texts, path, 1), "first");
    assert_string_equal(source_text_line(&texts, path, 2), "");
    assert_string_equal(source_text_line(&texts, path, 3), "ab      c\\x1b[2J");
    assert_string_equal(source_text_line(&texts, path, 4), "last");
    assert_null(source_text_line(&texts, path, 5));
}

static void what_is_not_a_text_file_has_no_lines(void **state)
{
    CLEANUP(remove_file) char *binary = file_with("a\0b\n", 4);
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    AUTO_FREE char *fifo = xasprintf("/proc/self/fd/%d", ends[0]);
    CLEANUP(source_texts_free) struct source_texts texts = { .access.allows_all = true };
    const char *const paths[] = { binary, fifo, "/", "/absent", NULL };
    for (size_t i = 0; i < ARRAY_SIZE(paths); i++)
        assert_null(source_text_line(&texts, paths[i], 1));
    close(ends[0]);
    close(ends[1]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lines_are_counted_from_one_and_safe_to_print),
        cmocka_unit_test(what_is_not_a_text_file_has_no_lines),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
