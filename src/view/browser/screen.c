#include "view/browser/screen.h"

#include "base/text.h"

#define NCURSES_WIDECHAR 1
#include <curses.h>
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <term.h>
#include <unistd.h>

enum {
    ESCAPE_DELAY_MS = 50,
    PAIR_WARM = 1,
    PAIR_HOT = 2,
};

static const int fatal_signals[] = { SIGHUP,  SIGINT, SIGQUIT, SIGTERM, SIGABRT,
                                     SIGSEGV, SIGBUS, SIGFPE,  SIGILL };

struct screen_state {
    SCREEN *terminal;
    FILE *keyboard;
    bool colour;
    struct sigaction before[ARRAY_SIZE(fatal_signals)];
};

/* Standard input may be the recording. */
static FILE *open_keyboard(void)
{
    return isatty(STDIN_FILENO) ? fdopen(dup(STDIN_FILENO), "r") : fopen("/dev/tty", "re");
}

bool screen_is_possible(void)
{
    int status;
    if (!isatty(STDOUT_FILENO) || setupterm(NULL, STDOUT_FILENO, &status) != OK)
        return false;
    bool can_move = cursor_address != NULL;
    del_curterm(cur_term);
    FILE *keyboard = open_keyboard();
    if (keyboard)
        fclose(keyboard);
    return can_move && keyboard;
}

static void restore(void)
{
    if (stdscr && !isendwin())
        endwin();
}

static void restore_and_die(int number)
{
    restore();
    raise(number);
}

bool screen_open(struct screen *screen, bool colour, struct error *error)
{
    struct screen_state *state = screen->state = xcalloc(1, sizeof *state);
    struct sigaction action = { .sa_handler = restore_and_die, .sa_flags = SA_RESETHAND };
    sigfillset(&action.sa_mask);
    for (size_t i = 0; i < ARRAY_SIZE(fatal_signals); i++) {
        sigaction(fatal_signals[i], NULL, &state->before[i]);
        if (state->before[i].sa_handler != SIG_IGN)
            sigaction(fatal_signals[i], &action, NULL);
    }
    state->keyboard = open_keyboard();
    state->terminal = state->keyboard ? newterm(NULL, stdout, state->keyboard) : NULL;
    if (!state->terminal) {
        screen_close(screen);
        error_set(error, "cannot take over the terminal");
        return error_hint(error, "check TERM, or add --stdio");
    }
    atexit(restore); /* for running out of memory */
    cbreak();
    noecho();
    keypad(stdscr, TRUE);
    set_escdelay(ESCAPE_DELAY_MS);
    curs_set(0);
    state->colour = colour && has_colors() && start_color() == OK && use_default_colors() == OK;
    if (state->colour) {
        init_pair(PAIR_WARM, COLOR_GREEN, -1);
        init_pair(PAIR_HOT, COLOR_RED, -1);
    }
    return true;
}

void screen_close(struct screen *screen)
{
    struct screen_state *state = screen->state;
    restore();
    for (size_t i = 0; i < ARRAY_SIZE(fatal_signals); i++)
        sigaction(fatal_signals[i], &state->before[i], NULL);
    if (state->terminal)
        delscreen(state->terminal);
    if (state->keyboard)
        fclose(state->keyboard);
    free(state);
}

void screen_begin(struct screen *screen)
{
    screen->height = (size_t)getmaxy(stdscr);
    screen->width = (size_t)getmaxx(stdscr);
    erase();
}

void screen_show(struct screen *screen)
{
    refresh();
}

void screen_paint(const struct screen *screen, size_t y, size_t x, size_t width, enum ink ink)
{
    static const struct {
        attr_t attributes;
        short pair;
    } inks[] = {
        [INK_STRONG] = { A_BOLD },
        [INK_FAINT] = { A_DIM },
        [INK_BAR] = { A_REVERSE },
        [INK_SORTED] = { A_BOLD | A_UNDERLINE },
        [INK_WARM] = { A_NORMAL, PAIR_WARM },
        [INK_HOT] = { A_NORMAL, PAIR_HOT },
    };
    if (y < screen->height && x < screen->width && width)
        mvchgat((int)y, (int)x, (int)MIN(width, screen->width - x), inks[ink].attributes,
                screen->state->colour ? inks[ink].pair : 0, NULL);
}

void screen_put(const struct screen *screen, size_t y, size_t x, const char *text, size_t skipped,
                enum ink ink)
{
    if (y >= screen->height || x >= screen->width)
        return;
    text += text_fit(text, skipped);
    size_t length = text_fit(text, screen->width - x);
    mvaddnstr((int)y, (int)x, text, (int)length);
    if (text[length + strspn(text + length, " ")])
        mvaddch((int)y, (int)screen->width - 1, '>');
    screen_paint(screen, y, x, text_width(text), ink);
}

int screen_key(struct screen *screen)
{
    static const struct {
        wint_t code;
        int press;
    } keys[] = {
        { KEY_UP, PRESS_UP },         { KEY_DOWN, PRESS_DOWN },     { KEY_LEFT, PRESS_LEFT },
        { KEY_RIGHT, PRESS_RIGHT },   { KEY_PPAGE, PRESS_PAGE_UP }, { KEY_NPAGE, PRESS_PAGE_DOWN },
        { KEY_HOME, PRESS_HOME },     { KEY_END, PRESS_END },       { KEY_BACKSPACE, PRESS_BACKSPACE },
        { KEY_BTAB, PRESS_BACK_TAB }, { KEY_ENTER, PRESS_ENTER },
    };
    wint_t code;
    errno = 0;
    int kind = get_wch(&code);
    if (kind == ERR)
        return errno == EINTR || errno == EILSEQ ? PRESS_NOTHING : PRESS_HANGUP;
    if (kind == OK)
        return code == 0x7f || code == '\b' ? PRESS_BACKSPACE : code == '\r' ? PRESS_ENTER : (int)code;
    for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
        if (keys[i].code == code)
            return keys[i].press;
    return PRESS_NOTHING;
}

/* Curses reports a timeout as it does a hangup. */
int screen_key_within(struct screen *screen, int timeout_ms)
{
    timeout(timeout_ms);
    int key = screen_key(screen);
    struct pollfd keyboard = { fileno(screen->state->keyboard), 0, 0 };
    return key == PRESS_HANGUP && poll(&keyboard, 1, 0) <= 0 ? PRESS_TIMEOUT : key;
}
