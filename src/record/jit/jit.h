/* The recorder's side of generated code: it copies what is sampled out of the running processes, into the
 * code log beside the recording. A recording without such samples gets no log. */
#pragma once

#include "base/notes.h"
#include "perfdata/recording.h"
#include "perfdata/writer.h"
#include "record/files/destination.h"

struct jit_recorder;

/* All three must outlive the result. Without a destination, the log stays in memory. */
struct jit_recorder *jit_recorder_new(struct destination *destination, struct writer *writer,
                                      struct notes *notes);
void jit_recorder_free(struct jit_recorder *recorder);

/* Takes any record of the kernel's but a sample. */
void jit_recorder_see_record(struct jit_recorder *recorder, struct record record);
/* Takes a sample before it is redacted. A pid of -1 stands for any process. `register_mask` is its event's.
 */
void jit_recorder_see_sample(struct jit_recorder *recorder, const struct sample *sample,
                             uint64_t register_mask);

/* The process as a generator of code, until jit_recorder_forget; or NULL. */
struct generator *jit_recorder_generator(const struct jit_recorder *recorder, int32_t pid);
/* Those that run Python, which are read in the same rounds. */
struct pythons *jit_recorder_pythons(struct jit_recorder *recorder);

/* These go around each emptying of the rings. The second returns how many ms may pass until the next: code
 * and objects do not stay as they were sampled. */
void jit_recorder_begin_round(struct jit_recorder *recorder);
int jit_recorder_end_round(struct jit_recorder *recorder);

/* Completes the log. Comes before writer_finish. */
void jit_recorder_finish(struct jit_recorder *recorder);

/* For a log in memory: puts all that it has so far into a recording. */
void jit_recorder_copy_log(struct jit_recorder *recorder, struct writer *writer);
size_t jit_recorder_log_size(const struct jit_recorder *recorder);
/* Empties such a log. The processes are unknown until their mappings are shown again. */
void jit_recorder_forget(struct jit_recorder *recorder);
