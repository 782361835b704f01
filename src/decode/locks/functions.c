#include "decode/locks/functions.h"

#include "base/alloc.h"
#include "base/pattern.h"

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
    { "*(_)?(GI_*(_))@(sched_yield|?(clock_)nanosleep)?(@*)", FUNCTION_YIELD },
    /* OpenMP's critical sections and locks */
    { "gomp_mutex_*lock_slow*", FUNCTION_SLOW_PATH },
    { "GOMP_critical_*", FUNCTION_LOCK },
    { "omp_*set_*lock*", FUNCTION_LOCK },
    /* Rust */
    { "*std::sys*::Mutex*::lock_contended*", FUNCTION_SLOW_PATH },
    { "*std::sys*::Mutex*::wake*", FUNCTION_SLOW_PATH },
    { "*std::sys*::RwLock*::*_contended*", FUNCTION_SLOW_PATH },
    { "*std::sys*::RwLock*::wake_*", FUNCTION_SLOW_PATH },
    { "*parking_lot::raw_*::Raw*::*lock*_slow*", FUNCTION_QUEUE },
    /* Abseil and PostgreSQL */
    { "absl::*Mutex::@(Lock|Unlock)Slow*", FUNCTION_QUEUE },
    { "@(LWLock@(Acquire|AcquireOrWait|Release)|s_lock)", FUNCTION_QUEUE },
    /* .NET's `lock` */
    { "Monitor_?(Try)@(Enter|Exit)_Slowpath*", FUNCTION_QUEUE },
    { "?(*Monitor_)@(TryEnter|Exit)_FastPath*", FUNCTION_LOCK },
    /* Go */
    { "*sync.([*]*Mutex).*Slow", FUNCTION_PARKING_SLOW_PATH },
    { "*sync.runtime_Semacquire*Mutex*", FUNCTION_PARKING_SLOW_PATH },
    { "*sync.([*]?(RW)Mutex).*", FUNCTION_PARKING_LOCK },
    { "*sync.runtime_*", FUNCTION_RUNTIME },
    { "runtime.*", FUNCTION_RUNTIME },
};

enum function_role lock_function_role(const char *name)
{
    for (size_t i = 0; i < ARRAY_SIZE(known_functions); i++)
        if (pattern_matches_name(known_functions[i].pattern, name))
            return known_functions[i].role;
    return FUNCTION_OTHER;
}

enum function_role lock_function_role_in(const struct image *image, const char *name)
{
    if (!image_is_kernels(image))
        return lock_function_role(name);
    if (pattern_matches_name(LOCK_KERNEL_SLOW_PATHS, name))
        return FUNCTION_SLOW_PATH;
    return pattern_matches_name("@(_raw_@(spin|read|write)_*lock*|@(down|up)_@(read|write)*|mutex_?(un|try)"
                                "lock*|downgrade_write|osq_unlock|__mutex_*|lockref_*|*queued_spin_unlock)",
                                name)
               ? FUNCTION_LOCK
               : FUNCTION_OTHER;
}

bool lock_function_releases(const char *name)
{
    return strcasestr(name, "unlock") || strstr(name, "wake") || strstr(name, "Release") ||
           strstr(name, "Exit_");
}

bool lock_function_awaits_condition(const char *name)
{
    return pattern_matches_name("@(*pthread_cond_*wait*|*Condvar*::wait*|sync.[(][*]Cond[)].Wait|"
                                "absl::*@(CondVar::Wait|Mutex::Await|Mutex::*LockWhen)*|"
                                "java.util.concurrent.locks.*ConditionObject.await*|java.lang.Object.wait*)",
                                name);
}

bool lock_function_sounds_like_one(const char *name)
{
    const char *bare = name + strlen(name);
    while (bare > name && bare[-1] != ':' && bare[-1] != '.')
        bare--;
    return !pattern_matches_name("*@(@(no|with|without)_lock|@(No|With|Without)Lock)", bare) &&
           pattern_matches_name(
               "@(?(*_)?(try|un|rd|wr|read|write|spin)lock?(_shared|_slow|_acquire|_release)|"
               "*@(Lock|Unlock)?(Shared|Slow|Acquire|Release|BufHdr))",
               bare);
}

bool lock_function_is_named(const char *name)
{
    return function_role_is_lock(lock_function_role(name)) ||
           pattern_matches_name(
               "*@([Mm]utex|spin_?(un)lock|spinlock|rwlock|RwLock|lll_?(un)lock|_?(un)set_lock|"
               "critical_@(start|end))*",
               name);
}

bool lock_function_may_wrap(const char *name)
{
    return pattern_matches_name(
        "?(~)@(?(*_)?(try|un|rd|wr|read|write|spin)lock?(_shared)|*Lock?(er|Guard|Shared)|"
        "*Unlock?(Shared)|?(Lock|Mutex|Spin)Guard|?(*_)lock_guard|atomic_*|Atomic[A-Z]*|NoBarrier_*)",
        name);
}

bool lock_binary_parks_threads(const char *name)
{
    return pattern_matches_name("@(libc.so|libc-|libpthread|ld-|libjvm|libjli|java)*", name);
}
