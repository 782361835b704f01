/* The terminal, through curses. For the browser and `c2c top`. */
#pragma once

#include "base/error.h"

enum ink {
    INK_PLAIN,
    INK_STRONG,
    INK_FAINT,
    INK_BAR, /* the selection, and the tab in front */
    INK_SORTED,
    INK_WARM,
    INK_HOT,
};

/* Keys that are no characters. */
enum {
    PRESS_ENTER = '\n',
    PRESS_ESCAPE = 27,
    PRESS_UP = 0x110000,
    PRESS_DOWN,
    PRESS_LEFT,
    PRESS_RIGHT,
    PRESS_PAGE_UP,
    PRESS_PAGE_DOWN,
    PRESS_HOME,
    PRESS_END,
    PRESS_BACKSPACE,
    PRESS_BACK_TAB,
    PRESS_NOTHING, /* a resize, or a key without a meaning */
    PRESS_HANGUP,
    PRESS_TIMEOUT,
};

struct screen {
    struct screen_state *state;
    size_t width, height; /* as of screen_begin */
};

bool screen_is_possible(void);

/* From here until screen_close, whatever ends the program restores the terminal first. */
bool screen_open(struct screen *screen, bool colour, struct error *error);
void screen_close(struct screen *screen);

/* A frame is drawn between these two. */
void screen_begin(struct screen *screen);
void screen_show(struct screen *screen);

/* Draws what fits of a printable text, less its first `skipped` columns. A > says that there is more. */
void screen_put(const struct screen *screen, size_t y, size_t x, const char *text, size_t skipped,
                enum ink ink);
void screen_paint(const struct screen *screen, size_t y, size_t x, size_t width, enum ink ink);

/* Waits for a character or a PRESS_ value. */
int screen_key(struct screen *screen);
/* The same, for at most so long. */
int screen_key_within(struct screen *screen, int timeout_ms);
