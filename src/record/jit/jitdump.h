/* The file jit-PID.dump, in which a runtime lists the code that it generates, with names and lines. Node
 * writes one under --perf-prof, and .NET under DOTNET_PerfMapEnabled=1. perf's jitdump-specification.txt has
 * the format.
 */
#pragma once

#include "base/spans.h"
#include "record/jit/log.h"

struct jitdump_source {
    int fd;
    int32_t pid;
    const struct spans *sampled; /* only the functions that overlap these are wanted */
    int64_t clock_lead;          /* of CLOCK_MONOTONIC over the samples' clock */
    bool pid_is_reused;
};

bool jitdump_is_name(const char *path);

/* False if the file is none, or damaged; what came before is logged. */
bool jitdump_convert(const struct jitdump_source *source, struct jit_log *log);
