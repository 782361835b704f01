#include "decode/listeners.h"

bool audience_listens(const struct audience *audience)
{
    for (size_t i = 0; audience->listeners && i < MOST_LISTENERS; i++)
        if (audience->listeners[i].hear)
            return true;
    return false;
}

void audience_tell(struct audience *audience, const struct recording *recording, size_t index,
                   struct cursor chunk)
{
    for (size_t i = 0; audience->listeners && i < MOST_LISTENERS; i++) {
        const struct listener *listener = &audience->listeners[i];
        if (!listener->hear)
            continue;
        pthread_mutex_lock(&audience->lock);
        while (audience->turns[i] != index)
            pthread_cond_wait(&audience->has_heard, &audience->lock);
        pthread_mutex_unlock(&audience->lock);
        listener->hear(listener->context, recording->chunks.items[index], chunk);
        pthread_mutex_lock(&audience->lock);
        audience->turns[i]++;
        pthread_cond_broadcast(&audience->has_heard);
        pthread_mutex_unlock(&audience->lock);
    }
}

bool listener_read(struct listener listener, const struct recording *recording, struct error *error)
{
    struct read_buffer buffer = { 0 };
    bool is_read = true;
    for (size_t i = 0; listener.hear && is_read && i < recording->chunks.count; i++) {
        struct cursor chunk;
        is_read = recording_read(recording, recording->chunks.items[i], &buffer, &chunk, error);
        if (is_read)
            listener.hear(listener.context, recording->chunks.items[i], chunk);
    }
    free(buffer.bytes);
    return is_read;
}
