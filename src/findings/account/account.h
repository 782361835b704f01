/* The account: each second of each thread in one row. What follows from it, and how rows are put together.
 *
 *   accounting.h   makes it from a trace
 *   user_code.h    the rows of running in user code
 *   kernel.h       the places from which threads went into the kernel, to run or to sleep */
#pragma once

#include "base/table.h"
#include "findings/findings.h"

/* More than this, of a run, must not be unseen. */
#define MOST_UNSEEN_PERCENT 20.0

extern const struct label account_state_labels[ACCOUNT_STATE_COUNT];
extern const struct label account_kind_labels[ACCOUNT_KIND_COUNT];

double account_time(const struct account *account, enum account_kind kind);
/* Without c2c's own time. */
double account_total(const struct account *account, enum account_state state);
/* Of its state's total. */
double account_percent(const struct account *account, enum account_kind kind);
/* Of the running time: that in which contention would have shown. */
double account_examined_percent(const struct account *account);
/* Whether the threads were often ready to run, and had no CPU. */
bool account_lacked_cpus(const struct explanation *run);
/* Whether that left so few running at once that contention may be understated. */
bool account_may_understate(const struct explanation *run);
/* The share of a run's CPU time that may have been in the kernel, unexamined. */
double account_unexamined_kernel_percent(const struct explanation *run);

/* An account in the making. A zeroed one is empty. */
struct account_draft {
    double examined_kernel; /* a part of that row's time */
    double times[ACCOUNT_KIND_COUNT];
    struct table places[ACCOUNT_KIND_COUNT];
};

/* Adds to a place that is named alike. It leaves the row's time alone. */
void account_add_place(struct account_draft *draft, enum account_kind kind, struct account_place place);
/* Keeps the hottest places of each row, scaled down if they add up to more than it; and frees the draft. */
struct account account_finish(struct account_draft *draft, struct arena *arena);

/* The sum of some runs' accounts; none, unless each has one. */
struct account account_merge(const struct explanation *runs, size_t run_count, struct arena *arena);
