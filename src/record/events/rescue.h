/* Threads that empty the rings into memory while the recorder waits for a CPU.
 *
 * Without privilege, a thread gets no more CPU time than any other. Among thousands of busy ones that is too
 * little to keep up, but several threads that only copy have several such shares. */
#pragma once

#include "record/events/counters.h"

struct rescue;

/* The rings must stay mapped until rescue_stop, which takes NULL too. */
struct rescue *rescue_start(const struct counters *counters);
void rescue_stop(struct rescue *rescue);
