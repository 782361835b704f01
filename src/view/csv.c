#include "view/csv.h"

#include <stdbool.h>
#include <string.h>

void csv_write_text(FILE *out, const char *printable)
{
    bool quoted = strpbrk(printable, ",\";");
    char first = printable[strspn(printable, " ")];
    if (quoted)
        putc('"', out);
    if (first && strchr("=+-@", first))
        putc('\'', out);
    for (const char *at = printable; *at; at++) {
        if (*at == '"')
            putc('"', out);
        putc(*at, out);
    }
    if (quoted)
        putc('"', out);
}
