#include "view/findings/words.h"

#include "base/text.h"

#include <inttypes.h>

const char *findings_percent(struct arena *arena, double value)
{
    return arena_printf(arena,
                        value > 0 && value < 0.05   ? "<0.1%%"
                        : value > 0 && value < 9.95 ? "%.1f%%"
                                                    : "%.0f%%",
                        value);
}

const char *findings_code_text(struct arena *arena, const struct location *code)
{
    const char *binary = code->binary ? code->binary : "unknown code";
    if (code->function && code->file)
        return arena_printf(arena, "%s  %s:%u", code->function, text_basename(code->file), code->line);
    if (code->function)
        return arena_printf(arena, "%s  %s", code->function, binary);
    if (code->binary)
        return arena_printf(arena, "%s+0x%" PRIx64, binary, code->offset);
    return arena_printf(arena, "0x%" PRIx64, code->offset);
}
