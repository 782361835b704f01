/* `c2c run --gain`: its option, and running the command again. */
#pragma once

#include "cli/input.h"
#include "cli/record.h"
#include "findings/findings.h"
#include "record/command/standard_input.h"

struct gain_request {
    unsigned pairs; /* 0 without --gain */
    bool pairs_left_out;
    /* What the repeats take after. */
    const struct record_request *record;
    const struct input *input;
    struct standard_input standard_input;
    struct record_outcome first;
};

struct option_group gain_options(struct gain_request *request);
/* Whether the other options allow it: STATUS_CONTINUE, or the status to exit with. */
int gain_check(const struct gain_request *request);

/* Repeats the command, and gives the findings of its first run their gain, or else the reason for none.
 * Returns the status to exit with if that was interrupted, and else STATUS_DONE. */
int gain_measure(const struct gain_request *request, struct explanation *explanation);
