/* The kinds of contention that have a fix of their own. */
#pragma once

#include "findings/findings.h"

enum pattern {
    PATTERN_UNNAMED,
    PATTERN_FIELDS,
    PATTERN_READ_MOSTLY,
    PATTERN_LOCK_AND_DATA,
    PATTERN_ELEMENTS,
    PATTERN_INTERLEAVED,
    PATTERN_GLOBALS,
    PATTERN_BLOCKS,
    PATTERN_COUNT_AND_OBJECT,
    PATTERN_UNALIGNED,
    PATTERN_LOCK,
    PATTERN_COUNTER,
    PATTERN_FLAG,
    PATTERN_QUEUE,
    PATTERN_BARRIER,
    PATTERN_SCHEDULE,
    PATTERN_LIBRARY,
    PATTERN_CARD_TABLE,
    PATTERN_RUNTIME,
    PATTERN_UNKNOWN,
    PATTERN_COUNT,
};

extern const struct label pattern_labels[PATTERN_COUNT];
