/* The one place that knows locks' code by name. A wait in any other function, such as that of a condition
 * variable, a join, a barrier or a semaphore, is for a lock only if its code shows it (shapes.h). */
#pragma once

#include "target/mapping.h"

enum function_role {
    FUNCTION_OTHER,
    FUNCTION_YIELD,     /* it gives up the CPU, which a spin lock may do between two tries */
    FUNCTION_RUNTIME,   /* a scheduler's, which may be working for a lock */
    FUNCTION_LOCK,      /* it tries the lock itself */
    FUNCTION_SLOW_PATH, /* its caller has tried, and found the lock contended */
    FUNCTION_QUEUE,     /* it puts its thread to sleep on a word that need not be the lock's */
    /* Where the waiter is not a thread. A futex beneath these has nothing to do with the lock. */
    FUNCTION_PARKING_LOCK,
    FUNCTION_PARKING_SLOW_PATH,
};

static inline bool function_role_is_lock(enum function_role role)
{
    return role >= FUNCTION_LOCK;
}

enum function_role lock_function_role(const char *name);
/* The kernel has names of its own, which a program may use otherwise. `image` may be NULL. */
enum function_role lock_function_role_in(const struct image *image, const char *name);
/* Of one that has a lock's role: whether it releases the lock. */
bool lock_function_releases(const char *name);
bool lock_function_awaits_condition(const char *name);

/* Whether a name is of the kind that programs give to the functions of their own locks: `SpinLock::lock`. */
bool lock_function_sounds_like_one(const char *name);
/* Whether a library's function of that name works on a lock. */
bool lock_function_is_named(const char *name);
/* Whether a bare name, without class or arguments, suits a wrapper around a lock or an atomic. */
bool lock_function_may_wrap(const char *name);

/* Whether a binary is a virtual machine, which parks its idle threads on mutexes, or a library beneath one.
 */
bool lock_binary_parks_threads(const char *name);

/* For fnmatch: the functions that take or release a lock for reading. */
#define LOCK_READER_FUNCTIONS                                                             \
    "@(*pthread_rwlock_?(try)rdlock*|*::lock_shared|*RwLock*::read?(_unlock|_contended)|" \
    "sync.[(][*]RWMutex[)].R@(Lock|Unlock))"

/* For fnmatch: where the kernel spins for a lock of its own, sleeps on it, or wakes one who does. */
#define LOCK_KERNEL_SLOW_PATHS                                                                               \
    "@(*queued_@(spin|read|write)_lock_slowpath|rwsem_@(down_*_slowpath|optimistic_spin|spin_on_owner|wake)" \
    "|"                                                                                                      \
    "osq_lock|__mutex_@(lock|unlock_slowpath)*|mutex_@(optimistic_spin|spin_on_owner))?(.*)"
