/* The account's rows of running in user code, outside the findings. */
#pragma once

#include "decode/calls.h"
#include "evidence/coverage.h"
#include "findings/account/account.h"

/* Adds the time that spins or was not decoded, and lists the functions of those rows and of the examined one.
 * Also fills in the run's `undecoded`. */
void user_code_add(struct account_draft *draft, struct explanation *run, const struct coverage *coverage,
                   const struct calls *calls, const struct trace *trace);
