/* What a window must be told of the time before it: the processes, with their threads and mappings; and which
 * threads were running, or asleep on what. It holds only what is alive. */
#pragma once

#include "record/intake.h"

/* Set the first three members, and zero the rest. */
struct roster {
    struct intake *intake;
    uint64_t event_id;  /* see struct synthesis */
    bool whole_machine; /* then a process that sleeps through a window is of no interest */
    struct table processes, threads;
    uint64_t now; /* of the latest record */
};

void roster_free(struct roster *roster);

/* Writes what comes before a window's records, with the mappings of the processes that need them. */
void roster_introduce(struct roster *roster, const struct text *records, struct writer *window);
/* Moves on to the end of those records. The processes that changed in them are read from /proc. */
void roster_advance(struct roster *roster, const struct text *records);
/* Has the next roster_advance read them all. */
void roster_doubt(struct roster *roster);

/* Adds a task for each process. */
void roster_list(const struct roster *roster, struct tasks *processes);
/* Shows all to the parts of the intake that have just forgotten what they knew. */
void roster_remind(struct roster *roster);
