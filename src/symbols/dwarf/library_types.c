#include "symbols/dwarf/library_types.h"

#include "base/alloc.h"
#include "base/pattern.h"

#include <string.h>

/* The first match counts. */
static const struct library_type library_types[] = {
    /* C, POSIX and OpenMP */
    { "atomic_*", CLASS_ATOMIC, .most_bytes = 8 },
    { "pthread_@(mutex|spinlock|rwlock|cond|barrier)_t", CLASS_LOCK },
    { "@(mtx|cnd|sem|omp_lock|omp_nest_lock)_t", CLASS_LOCK },

    /* Linux */
    { "@(atomic64|refcount|file_ref|rcuref|local|local64)_t", CLASS_ATOMIC, .most_bytes = 8 },
    { "?(raw_|arch_)@(spinlock|rwlock|seqlock)_t", CLASS_LOCK },
    { "struct "
      "@(mutex|rw_semaphore|semaphore|qspinlock|qrwlock|spinlock|raw_spinlock|lockref|optimistic_spin_queue)",
      CLASS_LOCK },

    /* C++ */
    { "std::?(__)atomic?(_base|_float)<*>", CLASS_ATOMIC },
    { "std::?(__)atomic_flag?(_base)", CLASS_ATOMIC },
    { "std::?(recursive_|shared_)?(timed_)mutex", CLASS_LOCK },
    { "std::@(__mutex_base|condition_variable|latch|barrier<*>|counting_semaphore<*>)", CLASS_LOCK },
    { "std::array<*>", .is_wrapper = true },
    { "std::?(__cxx11::)@(vector|deque|list|basic_string|basic_string_view|span|function|optional|variant)<*"
      ">" },
    { "std::?(unordered_)?(multi)@(map|set)<*>" },
    { "std::@(shared|unique|weak)_ptr<*>" },
    { "std::thread" },

    /* Rust */
    { "core::sync::atomic::Atomic*", CLASS_ATOMIC },
    { "std::sys*::?(Movable|Static)@(Mutex|RwLock|Condvar)", CLASS_LOCK },
    { "std::sync::*@(::Condvar|::Barrier)", CLASS_LOCK },
    { "parking_lot::*::Raw@(Mutex|RwLock)", CLASS_LOCK },
    { "core::cell::?(Unsafe|SyncUnsafe)Cell<*>", .is_wrapper = true },
    { "core::mem::*::@(ManuallyDrop|MaybeUninit)<*>", .is_wrapper = true },
    { "core::num::wrapping::Wrapping<*>", .is_wrapper = true },
    { "std::sync::poison::Flag", .is_wrapper = true },
    { "alloc::@(vec::Vec<*>|string::String|sync::Arc<*>|rc::Rc<*>|boxed::Box<*>)" },
    { "@(alloc|std)::collections::*>" },
    { "core::ptr::non_null::NonNull<*>" },
    { "&*" },

    /* Go */
    { "@(sync|runtime/internal|internal/runtime)/atomic.*", CLASS_ATOMIC },
    { "@(sync.@(Mutex|RWMutex|WaitGroup|Cond)|runtime.mutex)", CLASS_LOCK },
    { "\\[\\]*" },
    { "@(string|runtime.iface|runtime.eface)", .most_bytes = 16 },
};

const struct library_type *library_type_find(const char *name, uint64_t size)
{
    /* Only the outermost template counts, and the arguments can run to kilobytes. */
    size_t length = strlen(name), stem = strcspn(name, "<");
    const char *tail = stem == length ? "" : name[length - 1] == '>' ? "<>" : "<";
    AUTO_FREE char *outline = xasprintf("%.*s%s", (int)MIN(stem, 200), name, tail);
    for (const struct library_type *known = library_types; known < library_types + ARRAY_SIZE(library_types);
         known++)
        if ((!known->most_bytes || size <= known->most_bytes) && pattern_matches(known->pattern, outline))
            return known;
    return NULL;
}
