/* The files that recorded processes map: their build ids go into the recording, and those with enough samples
 * into the build-id cache. Each is opened when its mapping is seen, since it may be gone by the end. */
#pragma once

#include "base/notes.h"
#include "perfdata/writer.h"

struct binaries;

/* Without `keep`, nothing goes into the cache. With `whole_machine`, most processes are of no interest. */
struct binaries *binaries_new(struct writer *writer, bool keep, bool whole_machine, struct notes *notes);
void binaries_free(struct binaries *binaries);

/* Takes an MMAP2 record before it is written. The header has one build id for each path, so a second file at
 * a path gets its id in the record, which is changed in place. The mapping was made at least `age` ns ago. */
void binaries_see_mapping(struct binaries *binaries, uint8_t *record, size_t size, int64_t age);
/* An address of code or data in a sample. */
void binaries_see_address(struct binaries *binaries, uint64_t address);
/* `pid` is -1 if the sample does not tell. */
void binaries_see_sample(struct binaries *binaries, int32_t pid);
void binaries_see_fork(struct binaries *binaries, int32_t pid, int32_t parent);

/* For a recording without an end, and without `keep`. True if it has forgotten the files, and taken their ids
 * from the writer: those that are still mapped must then be shown again. */
bool binaries_make_room(struct binaries *binaries);

/* Fills the cache, with the perf maps of generated code too. Comes before writer_finish. */
void binaries_save(struct binaries *binaries);
/* The kernel's symbols, if it was sampled. Only for a user who may see their addresses. */
void binaries_save_kernel(struct binaries *binaries);
