/* Explains each window of a live recording, on a thread of its own, so that the recorder never waits. */
#pragma once

#include "cli/explain.h"
#include "record/live/window.h"
#include "view/top/history.h"

struct analyst_setup {
    const struct explain *explain;
    const char *command; /* for explanation.command: printable, or NULL */
    /* Called on that thread: with an interval, which it may hold; or with NULL and the failure. */
    void (*deliver)(void *context, struct interval *interval, const struct error *error);
    void *context;
};

struct analyst;

struct analyst *analyst_start(struct analyst_setup setup, struct error *error);
/* Takes the window over. It replaces one that still waits, and a note tells of that. */
void analyst_give(struct analyst *analyst, struct live_window *window);
/* Waits until the last window has been delivered, and frees the analyst. Accepts NULL. */
void analyst_finish(struct analyst *analyst);
