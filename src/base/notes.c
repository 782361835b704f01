#include "base/notes.h"

#include "base/text.h"

enum {
    MAX_NOTES = 1000
};

static bool has_note(const struct notes *notes, const char *text)
{
    VEC_EACH(note, &notes->list)
        if (strcmp(note->text, text) == 0)
            return true;
    return false;
}

void notes_add(struct notes *notes, enum note_level level, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *raw = xvasprintf(format, args);
    va_end(args);
    AUTO_FREE char *text = text_printable(raw);

    pthread_mutex_lock(&notes->lock);
    if (notes->list.count < MAX_NOTES && !has_note(notes, text))
        VEC_PUSH(&notes->list, (struct note){ level, xstrdup(text) });
    if (notes->list.count == MAX_NOTES)
        VEC_PUSH(&notes->list, (struct note){ NOTE_WARNING, xstrdup("further notes are left out") });
    pthread_mutex_unlock(&notes->lock);
}

void notes_free(struct notes *notes)
{
    VEC_EACH(note, &notes->list)
        free(note->text);
    VEC_FREE(&notes->list);
    notes->printed = 0;
}
