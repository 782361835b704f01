/* Where each recorded process has had memory, kept up while it runs. This is what tells its pointers from its
 * data. */
#pragma once

#include "base/spans.h"
#include "base/table.h"
#include "base/text.h"
#include "perfdata/event.h"

/* Of one program in one process. Nothing leaves it, since the kernel does not report unmapping. */
struct process_map {
    struct spans spans; /* with some slack, for pointers that lead just outside an object */
    struct spans vast; /* a terabyte or more each, such as a sanitizer's shadow; they are not among `spans` */
    uint64_t largest;  /* the size of the largest mapping that is not vast */
};

/* A zeroed one is empty. */
struct process_maps {
    struct table processes;
    size_t sweep_at; /* the count from which on ended processes are looked for */
};

void process_maps_free(struct process_maps *maps);

/* Takes whole records, from all the rings at once: a mapping may be reported on another CPU than its use.
 * `event` tells how they are stamped. */
void process_maps_see(struct process_maps *maps, const struct event *event, const struct text *records,
                      size_t count);
/* Takes the body of one MMAP2 record. */
void process_maps_see_mapping(struct process_maps *maps, struct cursor body);
/* Asks /proc, unless that was done a moment ago. No record tells of mremap, nor of what a thread maps that is
 * not recorded. */
void process_maps_refresh(struct process_maps *maps, int32_t pid, int32_t tid);

/* Forgets the processes that had ended by the last sweep. It is also done unasked, once there are many. */
void process_maps_sweep(struct process_maps *maps);

/* Never NULL. Valid until the maps change. */
const struct process_map *process_maps_find(const struct process_maps *maps, int32_t pid, uint64_t time);

/* Whether mremap could have put memory at an address. */
bool process_map_is_near(const struct process_map *map, uint64_t address);
