/* Building strings, reading numbers, and making names from a recording safe to show. */
#pragma once

#include "base/alloc.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define UTF8_MARK "\xef\xbb\xbf" /* the byte order mark that Windows puts first */

/* A growing string. A zeroed one is empty. */
struct text {
    char *chars;
    size_t length, capacity;
};

void text_append(struct text *text, const char *chars, size_t length);
void text_printf(struct text *text, const char *format, ...) PRINTF_LIKE(2, 3);
void text_pad(struct text *text, size_t spaces);
/* Keeps the first `length` bytes. */
void text_cut(struct text *text, size_t length);
/* Never NULL. Valid until the text changes. */
const char *text_string(const struct text *text);
/* Hands the string to the caller, and leaves the text empty. */
char *text_take(struct text *text);
void text_free(struct text *text);

/* A copy of `name` that is valid UTF-8 and cannot steer a terminal: each byte of a control character, of a
 * bidirectional override or of an invalid sequence becomes \xNN. Doing it twice changes nothing. */
char *text_printable(const char *name);
/* The same, but it keeps tabs and line ends. */
char *text_printable_lines(const char *lines);
/* The terminal columns that a printable string takes. */
size_t text_width(const char *printable);
/* How many of its bytes fit in `columns`. */
size_t text_fit(const char *printable, size_t columns);

/* A name with "..." for what its outermost `brackets`, "<>" or "()", hold. */
char *text_without_arguments(const char *name, const char brackets[2]);
/* A type's name; if it is long, with "<...>" or "<first, ...>" for the long arguments of its templates. */
char *text_brief_type(const char *name);
/* The same for the types in some sentences, but only where the arguments alone are too long to read. */
char *text_with_brief_types(const char *prose);

/* A whole string as a decimal or 0x number in [min, max]. */
bool text_to_u64(const char *text, uint64_t min, uint64_t max, uint64_t *value);
bool text_to_double(const char *text, double min, double max, double *value);

/* Whether a file that should begin with ASCII begins as UTF-16 does, with a byte order mark or without. */
static inline bool text_is_utf16(const char *bytes, size_t size)
{
    return size >= 2 &&
           (memcmp(bytes, "\xff\xfe", 2) == 0 || memcmp(bytes, "\xfe\xff", 2) == 0 ||
            (size >= 4 && !bytes[0] != !bytes[1] && !bytes[0] == !bytes[2] && !bytes[1] == !bytes[3]));
}

static inline void text_add(struct text *text, const char *string)
{
    text_append(text, string, strlen(string));
}

static inline bool text_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static inline bool text_ends_with(const char *text, const char *suffix)
{
    return strlen(text) >= strlen(suffix) && strcmp(text + strlen(text) - strlen(suffix), suffix) == 0;
}

static inline const char *text_basename(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

static inline const char *text_plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}
