#include "symbols/elf/symtab.h"

#include <ctype.h>

void symtab_add_perf_map(struct symtab *symtab, char *text)
{
    for (char *line; (line = strsep(&text, "\n"));) {
        char *size_text, *name;
        uint64_t start = strtoull(line, &size_text, 16), size = strtoull(size_text, &name, 16);
        if (size && name[0] == ' ' && name[1])
            symtab_add(symtab, (struct symtab_entry){ start, size, name + 1, .binding = STB_GLOBAL });
    }
}

/* A module's file may have '-' where the kernel has '_'. */
static bool is_module(const char *field, size_t length, const char *module)
{
    if (!module || strlen(module) != length)
        return !module && !length;
    for (size_t i = 0; i < length; i++)
        if (field[i] != module[i] && !(field[i] == '_' && module[i] == '-'))
            return false;
    return true;
}

static void add_kallsyms_line(struct symtab *symtab, const char *line, const char *end, const char *module)
{
    const char *tab = memchr(line, '\t', (size_t)(end - line));
    if (!isxdigit((unsigned char)*line) ||
        !is_module(tab ? tab + 1 : end, tab ? (size_t)(end - tab - 1) : 0, module))
        return;
    char *rest;
    uint64_t start = strtoull(line, &rest, 16);
    if (tab)
        end = tab;
    if (!start || end - rest < 4 || rest[0] != ' ' || !strchr("TtWwDdBb", rest[1]) || rest[3] == '$')
        return;
    char type = rest[1];
    uint8_t binding = type == 'W' ? STB_WEAK : isupper((unsigned char)type) ? STB_GLOBAL : STB_LOCAL;
    const char *name = arena_strndup(&symtab->arena, rest + 3, (size_t)(end - rest - 3));
    symtab_add(symtab,
               (struct symtab_entry){ start, 0, name, .binding = binding, .is_data = strchr("DdBb", type) });
}

void symtab_add_kallsyms(struct symtab *symtab, const char *text, const char *module)
{
    while (*text) {
        const char *end = strchrnul(text, '\n');
        add_kallsyms_line(symtab, text, end, module);
        text = *end ? end + 1 : end;
    }
}
