/* The functions of the locks that c2c knows, by name. Any other wait in a futex, such as that of a condition
 * variable, a join, a barrier or a semaphore, is not for a lock. */
#pragma once

#include <stdbool.h>

enum function_role {
    FUNCTION_OTHER,
    FUNCTION_RUNTIME,   /* Go's, which may be working for a lock */
    FUNCTION_LOCK,      /* it tries the lock itself */
    FUNCTION_SLOW_PATH, /* its caller has tried, and found the lock contended */
    /* The same two where the waiter is a goroutine. A futex beneath them is not the lock's word. */
    FUNCTION_PARKING_LOCK,
    FUNCTION_PARKING_SLOW_PATH,
};

enum function_role lock_function_role(const char *name);
/* Of one that has a lock's role: whether it releases the lock. */
bool lock_function_releases(const char *name);
bool lock_function_awaits_condition(const char *name);
