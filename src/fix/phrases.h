/* The fix for a finding, as it is put together, and the phrases that all advice uses. */
#pragma once

#include "base/text.h"
#include "fix/edits.h"
#include "fix/parties.h"

struct advice {
    const struct naming *naming;
    struct sources *sources;
    struct attempt attempt;
    struct parties parties;
    struct text text, more; /* sentences, each with a space after it */
    VEC(struct finding_edit) edits;
    const char *left_out;
    const char *doubt; /* why the edits are not proven, if the attempt takes such */
};

/* An editor for a remedy. Pass it to advice_take_edits when its text is written. */
struct editor advice_editor(const struct advice *advice, const struct memory_ref *ref);
/* Keeps the editor's edits, or else its fault, and frees it. */
void advice_take_edits(struct advice *advice, struct editor *editor);

/* A reference as a sentence has it: "`head`", "`Queue::lock`", "the data at byte 8". */
const char *phrase_name(const struct advice *advice, const struct memory_ref *ref);
/* A type as the user would write it. The paths of Rust's library types are private. */
const char *phrase_type(const struct advice *advice, const struct type *type);
/* " at queue.h:9"; or nothing, if that is unknown or not the user's to change. */
const char *phrase_place(const struct advice *advice, struct source_position position);
/* " at a.c:1 and a.c:2" for an editor's edits of one kind, or nothing. */
const char *phrase_edit_places(const struct advice *advice, const struct editor *editor, const char *kind);
/* " in push at queue.c:20", or nothing for NULL. */
const char *phrase_code(const struct advice *advice, const struct location *code);
/* "one thread writes `x` while others read it", or whatever else the accesses show of bytes that no two write
 * at once. `user` is the word for a thread. */
const char *phrase_one_writer(const struct advice *advice, const char *user, const char *name);
/* What comes before an item of "a, b and c". */
const char *phrase_joint(size_t index, size_t count);
/* "128 bytes", "1.5 MiB". */
const char *phrase_bytes(const struct advice *advice, uint64_t bytes);
