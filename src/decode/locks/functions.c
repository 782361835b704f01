#include "decode/locks/functions.h"

#include "base/alloc.h"

#include <fnmatch.h>
#include <string.h>

/* The first match stands. */
static const struct {
    const char *pattern;
    enum function_role role;
} known_functions[] = {
    /* glibc, whose own locks are inlined; musl; and with them std::mutex and std::shared_mutex */
    { "__*lll_*lock_wa[ik]*", FUNCTION_SLOW_PATH },
    { "*pthread_mutex_*lock*", FUNCTION_LOCK },
    { "*pthread_rwlock_*lock*", FUNCTION_LOCK },
    /* OpenMP's critical sections and locks */
    { "gomp_mutex_*lock_slow*", FUNCTION_SLOW_PATH },
    { "GOMP_critical_*", FUNCTION_LOCK },
    { "omp_*set_*lock*", FUNCTION_LOCK },
    /* Rust */
    { "*std::sys*::Mutex*::lock_contended*", FUNCTION_SLOW_PATH },
    { "*std::sys*::Mutex*::wake*", FUNCTION_SLOW_PATH },
    { "*std::sys*::RwLock*::*_contended*", FUNCTION_SLOW_PATH },
    { "*std::sys*::RwLock*::wake_*", FUNCTION_SLOW_PATH },
    /* Go */
    { "*sync.(?*Mutex).*Slow", FUNCTION_PARKING_SLOW_PATH },
    { "*sync.runtime_Semacquire*Mutex*", FUNCTION_PARKING_SLOW_PATH },
    { "sync.(?RWMutex).*", FUNCTION_PARKING_LOCK },
    { "*sync.runtime_*", FUNCTION_RUNTIME },
    { "runtime.*", FUNCTION_RUNTIME },
};

enum function_role lock_function_role(const char *name)
{
    for (size_t i = 0; i < ARRAY_SIZE(known_functions); i++)
        if (fnmatch(known_functions[i].pattern, name, 0) == 0)
            return known_functions[i].role;
    return FUNCTION_OTHER;
}

bool lock_function_releases(const char *name)
{
    return strcasestr(name, "unlock") || strstr(name, "wake");
}

bool lock_function_awaits_condition(const char *name)
{
    return fnmatch("*pthread_cond_*wait*", name, 0) == 0 ||
           fnmatch("*std::sys*::Condvar*::wait*", name, 0) == 0;
}
