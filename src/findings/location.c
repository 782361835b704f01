#include "findings/location.h"

#include "base/text.h"

#include <inttypes.h>

char *location_describe(const struct location *location)
{
    struct text words = { 0 };
    if (location->function)
        text_printf(&words, "%s%s", location->function, location->file ? ", " : "");
    if (location->file)
        text_printf(&words, "%s", text_basename(location->file));
    if (location->file && location->line)
        text_printf(&words, ":%u", location->line);
    if (!words.length && location->binary)
        text_printf(&words, "%s+0x%" PRIx64, location->binary, location->offset);
    return words.chars;
}
