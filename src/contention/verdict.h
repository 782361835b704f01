/* What kind of contention some accesses show. */
#pragma once

enum verdict {
    VERDICT_FALSE_SHARING,
    VERDICT_TRUE_SHARING,
    VERDICT_MIXED,
    VERDICT_UNKNOWN,
    VERDICT_COUNT,
};
