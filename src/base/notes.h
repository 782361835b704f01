/* What the user should know about a result that is still worth having. Lower layers add; cli/ prints. */
#pragma once

#include "base/vec.h"

#include <pthread.h>

enum note_level {
    NOTE_WARNING, /* the result lacks something */
    NOTE_INFO,    /* how to read the result */
    NOTE_DETAIL,  /* shown only with -v */
};

struct note {
    enum note_level level;
    char *text; /* printable */
};

/* A zeroed one is empty. */
struct notes {
    VEC(struct note) list;
    size_t printed; /* how many of the list cli/ has shown */
    pthread_mutex_t lock;
};

/* Adds a note unless the same one is there. Any thread may call it. */
void notes_add(struct notes *notes, enum note_level level, const char *format, ...) PRINTF_LIKE(3, 4);
void notes_free(struct notes *notes);
