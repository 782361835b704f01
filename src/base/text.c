#include "base/text.h"

#include "base/vec.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <wchar.h>

void text_append(struct text *text, const char *chars, size_t length)
{
    text->chars = vec_reserve(text->chars, &text->capacity, text->length + length + 1, 1);
    memcpy(text->chars + text->length, chars, length);
    text->length += length;
    text->chars[text->length] = '\0';
}

void text_printf(struct text *text, const char *format, ...)
{
    for (size_t needed = 32;;) {
        text->chars = vec_reserve(text->chars, &text->capacity, text->length + needed + 1, 1);
        size_t room = text->capacity - text->length;
        va_list args;
        va_start(args, format);
        int length = vsnprintf(text->chars + text->length, room, format, args);
        va_end(args);
        needed = (size_t)MAX(length, 0);
        if (needed < room) {
            text->length += needed;
            text->chars[text->length] = '\0';
            return;
        }
    }
}

void text_pad(struct text *text, size_t spaces)
{
    text->chars = vec_reserve(text->chars, &text->capacity, text->length + spaces + 1, 1);
    memset(text->chars + text->length, ' ', spaces);
    text->length += spaces;
    text->chars[text->length] = '\0';
}

void text_cut(struct text *text, size_t length)
{
    text->length = MIN(text->length, length);
    if (text->chars)
        text->chars[text->length] = '\0';
}

const char *text_string(const struct text *text)
{
    return text->chars ? text->chars : "";
}

char *text_take(struct text *text)
{
    char *chars = text->chars ? text->chars : xstrdup("");
    *text = (struct text){ 0 };
    return chars;
}

void text_free(struct text *text)
{
    free(text->chars);
    *text = (struct text){ 0 };
}

/* The length of the UTF-8 character at `text`, or 0 if there is none. The output is UTF-8 in any locale,
 * so mbrtowc will not do. */
static size_t next_character(const char *text, uint32_t *code)
{
    static const uint32_t least[] = { 0, 0, 0x80, 0x800, 0x10000 };
    const unsigned char *bytes = (const unsigned char *)text;
    *code = bytes[0];
    if (*code < 0x80)
        return 1;
    size_t length = *code >= 0xf8 ? 0 : *code >= 0xf0 ? 4 : *code >= 0xe0 ? 3 : *code >= 0xc0 ? 2 : 0;
    *code &= 0x7fU >> length;
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        *code = *code << 6 | (bytes[i] & 0x3fU);
    }
    bool surrogate = *code >= 0xd800 && *code <= 0xdfff;
    return *code < least[length] || *code > 0x10ffff || surrogate ? 0 : length;
}

static bool steers(uint32_t code)
{
    return code < 0x20 || (code >= 0x7f && code < 0xa0) || (code >= 0x2028 && code <= 0x202e) ||
           (code >= 0x2066 && code <= 0x2069);
}

char *text_printable(const char *name)
{
    struct text out = { 0 };
    while (*name) {
        uint32_t code;
        size_t length = next_character(name, &code);
        if (length && !steers(code)) {
            text_append(&out, name, length);
            name += length;
        } else {
            text_printf(&out, "\\x%02x", (unsigned char)*name++);
        }
    }
    return text_take(&out);
}

static size_t measure(const char *printable, size_t limit, size_t *columns)
{
    size_t at = 0;
    while (at < limit && printable[at] && !(printable[at] & 0x80))
        at++;
    *columns = at;
    while (printable[at]) {
        uint32_t code;
        size_t length = next_character(printable + at, &code);
        int known = length > 1 ? wcwidth((wchar_t)code) : 1;
        size_t width = known < 0 ? 1 : (size_t)known;
        if (width > limit - *columns)
            break;
        *columns += width;
        at += MAX(length, 1);
    }
    return at;
}

size_t text_width(const char *printable)
{
    size_t columns;
    measure(printable, SIZE_MAX, &columns);
    return columns;
}

size_t text_fit(const char *printable, size_t columns)
{
    size_t used;
    return measure(printable, columns, &used);
}

bool text_to_u64(const char *text, uint64_t min, uint64_t max, uint64_t *value)
{
    if (!isdigit((unsigned char)*text))
        return false;
    char *end;
    errno = 0;
    *value = strtoull(text, &end, text_starts_with(text, "0x") ? 16 : 10);
    return !errno && !*end && *value >= min && *value <= max;
}

bool text_to_double(const char *text, double min, double max, double *value)
{
    char *end;
    *value = strtod(text, &end);
    return end != text && !*end && *value >= min && *value <= max;
}

char *text_printable_lines(const char *lines)
{
    struct text result = { 0 };
    while (*lines) {
        size_t length = strcspn(lines, "\t\r\n");
        AUTO_FREE char *piece = xasprintf("%.*s", (int)length, lines);
        AUTO_FREE char *printable = text_printable(piece);
        text_add(&result, printable);
        lines += length;
        if (*lines == '\r' && lines[1] != '\n')
            text_add(&result, "\\x0d");
        else if (*lines)
            text_append(&result, lines, 1);
        lines += *lines != '\0';
    }
    return text_take(&result);
}

/* Whether the bracket at `at` begins arguments: not a type in brackets, nor a part of an operator's name. */
static bool opens_arguments(const char *name, const char *at)
{
    static const char word[] = "operator";
    return at > name && (isalnum((unsigned char)at[-1]) || strchr("_>)}", at[-1])) &&
           !(at - name >= (ptrdiff_t)strlen(word) && text_starts_with(at - strlen(word), word));
}

/* Arguments of up to `longest` bytes stay. Of more, the first stays if it is a plain name of up to `first`.
 */
static char *shorten_arguments(const char *name, const char brackets[2], size_t longest, size_t first)
{
    struct text brief = { 0 };
    for (const char *at = name; *at; at++) {
        text_append(&brief, at, 1);
        if (*at != brackets[0] || !opens_arguments(name, at))
            continue;
        const char *end = at + 1;
        for (int depth = 1; *end && (depth += (*end == brackets[0]) - (*end == brackets[1]));)
            end++;
        if (!*end) {
            text_add(&brief, at + 1);
            break;
        }
        if ((size_t)(end - at - 1) > longest) {
            size_t plain = strcspn(at + 1, ",<>()[]");
            if (plain <= first && at[1 + plain] == ',')
                text_printf(&brief, "%.*s, ", (int)plain, at + 1);
            text_add(&brief, "...");
            at = end - 1;
        }
    }
    return text_take(&brief);
}

char *text_without_arguments(const char *name, const char brackets[2])
{
    return shorten_arguments(name, brackets, strlen(".."), 0);
}

enum {
    LONGEST_TYPE = 60, /* with the verdict and the cost, it fills a line */
    LONGEST_ARGUMENT = 20,
};

char *text_brief_type(const char *name)
{
    return strlen(name) <= LONGEST_TYPE ? xstrdup(name)
                                        : shorten_arguments(name, "<>", LONGEST_ARGUMENT, LONGEST_ARGUMENT);
}

char *text_with_brief_types(const char *prose)
{
    return shorten_arguments(prose, "<>", LONGEST_TYPE, LONGEST_ARGUMENT);
}
