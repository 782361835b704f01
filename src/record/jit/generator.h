/* One process that generates code, while it is recorded. */
#pragma once

#include "base/spans.h"
#include "perfdata/event.h"
#include "record/host/mapped_file.h"
#include "record/jit/copies.h"
#include "record/jit/hotspot/sightings.h"

struct generator {
    struct process_memory memory;
    struct spans code;             /* its executable memory without a file */
    struct spans writable, stacks; /* among that */
    bool has_executable_stack;     /* then that of any thread is executable too */
    VEC(struct sampled_pc) pending;
    struct copies copies;
    bool is_awake; /* it was sampled lately */
    unsigned idle_rounds;

    int libjvm; /* the file, or -1 */
    struct mmap2_body libjvm_mapping;
    struct hotspot *hotspot; /* or NULL */
    unsigned attempts;       /* to open it */
    struct sightings sightings;

    int jitdump;          /* the file, or -1 */
    struct spans sampled; /* for that file */
};

struct generator *generator_new(int32_t pid, struct jit_log *log);
void generator_free(struct generator *generator);
/* After an exec, or when another process has the pid. The mappings stay, since their records may have
 * overtaken that of the exec. */
void generator_restart(struct generator *generator);

/* Takes a mapping that holds generated code. */
void generator_see_mapping(struct generator *generator, const struct mmap2_body *mapping, const char *path);
void generator_inherit(struct generator *child, const struct generator *parent);

/* Takes a sample in the process's generated code, before its registers are redacted. */
void generator_see_sample(struct generator *generator, const struct sample *sample, uint64_t register_mask);
/* Takes a return address, wherever it leads. False if not into that code. */
bool generator_see_return(struct generator *generator, uint64_t pc, uint64_t time);

void generator_begin_round(struct generator *generator);
/* Logs the code and objects of the samples since the last. False if a collection hid the objects. */
bool generator_end_round(struct generator *generator, uint64_t round);
