/* The files that a recording goes into: FILE, its side files, and FILE.old for what was there before.
 *
 * Only a file that is empty or of the same kind is ever replaced, and symbolic links are followed. The files
 * are written through descriptors, so the command, or another recorder, may move or remove them meanwhile. */
#pragma once

#include "base/error.h"
#include "base/notes.h"
#include "target/side_file.h"

struct output_file {
    bool is_open;
    int fd;
    char *draft; /* its name until it is published, then NULL */
};

/* A zeroed one has no files. */
struct destination {
    char *name;   /* as it was given; after destination_finish, where the recording is */
    char *target; /* absolute, and behind any links; NULL for a device or without a name */
    struct output_file recording, sides[SIDE_FILE_COUNT];
    uint64_t token; /* random; it ties the side files to the recording, and ends the drafts' names */
    bool is_nameless, started;
    bool holds_code_log; /* the recording does, so that side file is temporary; may be set before opening */
    bool is_scratch;     /* its owner deletes this name and knows of no other, so there is no FILE.old */
};

/* Each makes an empty draft of mode 0600, and fails if publishing it would destroy something. A side
 * file may be added while recording. */
bool destination_open(struct destination *destination, const char *name, struct error *error);
bool destination_add(struct destination *destination, enum side_file side, struct error *error);
/* Instead, temporary files. `name` is only for messages. */
bool destination_open_nameless(struct destination *destination, const char *name, struct error *error);
/* Gives the drafts their names. What goes wrong is mended or reported by destination_finish. */
void destination_publish(struct destination *destination);
/* Sees to it that the finished files have a name. Fails if a foreign file has taken theirs, or if there is
 * nowhere to put them; the descriptors can be read all the same. */
bool destination_finish(struct destination *destination, struct notes *notes, struct error *error);
/* Removes the drafts unless destination_publish was called. */
void destination_free(struct destination *destination);
