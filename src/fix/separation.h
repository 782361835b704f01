/* The fix for false sharing: which remedy each conflict gets, and why. */
#pragma once

#include "findings/patterns.h"
#include "fix/phrases.h"

/* Adds how to part the bytes that are not shared. Returns the main pattern. */
enum pattern separation_advise(struct advice *advice);
