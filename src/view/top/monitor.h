/* The screen of `c2c top`, which a thread of its own keeps up. */
#pragma once

#include "view/top/history.h"

struct monitor_setup {
    const char *target; /* printable */
    bool colour;
    /* Both are called on that thread. The first returns a message for the user, which the caller frees. */
    char *(*save)(void *context, struct interval *interval, bool as_page);
    void (*quit)(void *context);
    void *context;
};

struct monitor;

/* Takes over the terminal. */
struct monitor *monitor_open(struct monitor_setup setup, struct error *error);
/* Any thread may call it, also after the terminal was given back. */
void monitor_add(struct monitor *monitor, struct interval *interval);
/* Gives the terminal back, unless that has been done. Both accept NULL. */
void monitor_stop(struct monitor *monitor);
void monitor_free(struct monitor *monitor);
