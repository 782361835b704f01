/* Every number that the judge goes by. docs/internals/judge.md says how they are used. */
#pragma once

enum {
    /* Counts. */
    LEAST_COUNT = 3,    /* a Poisson count with this mean is 0 once in twenty times */
    LEAST_MEETINGS = 6, /* one hand-over gives a meeting or two, and reused memory a few more */
    TELLING_COUNT = 24, /* so many hit even one field in eight LEAST_COUNT times */
    LEAST_SNOOPS = 16,  /* on any lines; a busy kernel leaves a few here and there */
    FAR = 4,            /* quantities that are known within a factor of two differ if they are so far apart */

    /* Lines. */
    HOT_SAMPLES = 16,         /* so many, and FAR for each CPU, let a line be judged alone */
    STRETCH_CPU_SAMPLES = 64, /* a hot line is judged in stretches of so many, to keep its phases apart */
    MANY_LINES = 16,          /* so many can be a buffer, and fewer are variables */
    CACHED_LINES = 1 << 15,   /* 2 MiB, the largest private cache of a core */
    LAG_STEP = 8,             /* from one scale of time that is looked at to the next */

    /* Costs. */
    MOVE_NS = 200, /* usual between two sockets, and twice what is usual within one */
    /* A plain store does not wait. It is sampled for the nanosecond or two that it takes, and costs each
     * other user a transfer of a hundred. */
    STALLS_A_STORE = 64,
    /* For each stall of a reader, a busy writer was measured to lose from 1.1 if the reader only glances, to
     * about this many: a CPU hides a part of its waiting behind other work. */
    STALLS_A_STALL = 2,
};

/* So much of something is nearly all of it; and the rest is too little for a word in a verdict. */
#define NEARLY_ALL 0.8
/* False sharing is cheap to mend, so it is worth a word also if it is this part of the run. */
#define PART_OF_RUN 0.05
/* Lines are contended alike if so much of their weight is in the same code. */
#define LIKENESS 0.7
