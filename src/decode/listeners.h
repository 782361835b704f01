/* Readers that need the records in the file's order ride along with a pass, which saves each a pass of its
 * own. While one hears a chunk, the pass decodes the next on other threads. */
#pragma once

#include "perfdata/recording.h"

#include <pthread.h>

/* Is shown every chunk, in order, on one thread at a time. One without `hear` is passed over. */
struct listener {
    void (*hear)(void *context, struct extent extent, struct cursor chunk);
    void *context;
};

enum {
    MOST_LISTENERS = 4
};

struct audience {
    const struct listener *listeners; /* MOST_LISTENERS of them, or NULL */
    size_t turns[MOST_LISTENERS];     /* the chunk that each hears next */
    pthread_mutex_t lock;
    pthread_cond_t has_heard;
};

#define AUDIENCE_OF(list) \
    ((struct audience){ (list), .lock = PTHREAD_MUTEX_INITIALIZER, .has_heard = PTHREAD_COND_INITIALIZER })

bool audience_listens(const struct audience *audience);

/* Waits until the chunks before this one have been told. So whoever takes a chunk must tell it, if need be
 * as an empty one. */
void audience_tell(struct audience *audience, const struct recording *recording, size_t index,
                   struct cursor chunk);

/* A pass for one listener alone. Fails only if the file cannot be read. */
bool listener_read(struct listener listener, const struct recording *recording, struct error *error);
