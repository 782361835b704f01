#include "symbols/elf/symtab.h"

#include "base/bounds.h"
#include "base/file.h"
#include "base/text.h"

#include <ctype.h>
#include <errno.h>

#define BLANKS " \t"
#define LINE_ENDS "\r\n"

struct text_word {
    const char *chars;
    size_t length;
};

static const char *first_line(const char *text)
{
    return text_starts_with(text, UTF8_MARK) ? text + strlen(UTF8_MARK) : text;
}

static const char *next_line(const char *line)
{
    line += strcspn(line, LINE_ENDS);
    return line + strspn(line, LINE_ENDS);
}

/* Of length 0 at the end of the line. */
static struct text_word take_word(const char **rest)
{
    const char *start = *rest + strspn(*rest, BLANKS);
    *rest = start + strcspn(start, BLANKS LINE_ENDS);
    return (struct text_word){ start, (size_t)(*rest - start) };
}

static bool take_hex(const char **rest, uint64_t *number)
{
    struct text_word word = take_word(rest);
    if (!isxdigit((unsigned char)*word.chars))
        return false;
    char *end;
    *number = strtoull(word.chars, &end, 16);
    return end == *rest;
}

static const char *find_fault(const char *text, size_t size)
{
    if (text_is_utf16(text, size))
        return "it is in UTF-16: convert it with `iconv -f UTF-16 -t UTF-8`";
    if (size && !*text)
        return "it holds zero bytes in place of text";
    const char *fault = size ? "no line of it begins with an address" : NULL;
    for (const char *line = first_line(text); *line; line = next_line(line)) {
        uint64_t address;
        if (!take_hex(&line, &address))
            continue;
        if (address)
            return NULL;
        fault = "all its addresses are zero, as kernel.kptr_restrict makes them for all but root";
    }
    return fault;
}

char *symtab_read_list(const char *path, const char **fault)
{
    size_t size;
    char *text = file_read_all(path, MAX_SYMBOL_LIST_BYTES, &size);
    if (!text) {
        *fault = errno == EINVAL ? "not a regular file" : strerror(errno);
        return NULL;
    }
    *fault = find_fault(text, size);
    if (*fault) {
        free(text);
        return NULL;
    }
    for (char *zero = text; (zero = strchr(zero, '\0')) < text + size;)
        *zero = '\n';
    return text;
}

void symtab_add_perf_map(struct symtab *symtab, const char *text)
{
    for (const char *rest = first_line(text); *rest; rest = next_line(rest)) {
        uint64_t start, size;
        if (!take_hex(&rest, &start) || !take_hex(&rest, &size))
            continue;
        rest += strspn(rest, BLANKS);
        size_t length = strcspn(rest, LINE_ENDS);
        while (length && strchr(BLANKS, rest[length - 1]))
            length--;
        if (size && length)
            symtab_add(symtab,
                       (struct symtab_entry){ start, size, arena_strndup(&symtab->arena, rest, length),
                                              .binding = STB_GLOBAL });
    }
}

/* A module's file may have '-' where the kernel has '_'. */
static bool is_module(struct text_word field, const char *module)
{
    if (!module || strlen(module) != field.length)
        return !module && !field.length;
    for (size_t i = 0; i < field.length; i++)
        if (field.chars[i] != module[i] && !(field.chars[i] == '_' && module[i] == '-'))
            return false;
    return true;
}

static bool is_word(struct text_word word, const char *text)
{
    return word.length == strlen(text) && text_starts_with(word.chars, text);
}

void symtab_add_kallsyms(struct symtab *symtab, const char *text, const char *module)
{
    bool in_rodata = false;
    for (const char *rest = first_line(text); *rest; rest = next_line(rest)) {
        const char *address = take_word(&rest).chars;
        struct text_word kind = take_word(&rest);
        struct text_word name = take_word(&rest);
        char type = *kind.chars;
        uint64_t start;
        if (!is_module(take_word(&rest), module) || !take_hex(&address, &start) || !start ||
            kind.length != 1 || !name.length || *name.chars == '$')
            continue;
        /* Between these two, what is written only at boot has the type of ordinary data. */
        in_rodata = is_word(name, "__start_rodata") || (in_rodata && !is_word(name, "__end_rodata"));
        if ((in_rodata || tolower(type) == 'r') != symtab->constants.count % 2)
            VEC_PUSH(&symtab->constants, start);
        if (!strchr("TtWwDdBb", type))
            continue;
        uint8_t binding = type == 'W' ? STB_WEAK : isupper((unsigned char)type) ? STB_GLOBAL : STB_LOCAL;
        symtab_add(symtab,
                   (struct symtab_entry){ start, 0, arena_strndup(&symtab->arena, name.chars, name.length),
                                          .binding = binding, .is_data = strchr("DdBb", type) });
    }
}
