/* --fail-over and its companions: the options of a gate, and its outcome as a message and an exit status. */
#pragma once

#include "cli/command.h"
#include "compare/fewer_runs.h"

struct option_group limit_finding_options(struct gate *gate);
struct option_group limit_change_options(struct gate *gate);

/* A share from 0 to 100, with or without its sign. */
bool limit_parse_percent(const char *text, double *percent, struct error *error);

/* Whether the options fit together: STATUS_CONTINUE, or the status to exit with. */
int limit_check(const struct gate *gate, const struct command *command);

/* Each names what is over the limit, and what would be if it counted, on stderr, and returns the status to
 * exit with. `runs` are those that `whole` was merged from, or itself. */
int limit_judge_findings(const struct gate *gate, const struct explanation *whole,
                         const struct explanation *runs, size_t run_count);
int limit_judge_changes(const struct gate *gate, const struct diff *diff,
                        const struct side_runs sides[SIDE_COUNT]);
