/* A trial of a hardware sampler on the recorder's own loads. Some open and then give no data addresses: PEBS
 * in a KVM guest, whose records lack the memory part, and IBS before Linux 6.1. */
#pragma once

#include "record/events/plan.h"

/* For a plan whose events have opened. False if its sampler gives no address within some milliseconds of CPU
 * time. True without a trial for the timer, for SPE and for events that the user named, and where the trial
 * itself cannot be set up. */
bool probe_addresses(const struct plan *plan, struct error *error);
