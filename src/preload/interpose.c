/* The functions that stand before the program's allocator. Each passes its call on unchanged. */
#include "preload/next.h"
#include "preload/series.h"

#define EXPORT __attribute__((visibility("default")))

/* Each operator for an object and for an array, by the end of its mangled name. */
#define NEW_PAIR(X, parameters) X(_Znw##parameters) X(_Zna##parameters)
#define DELETE_PAIR(X, parameters) X(_Zdl##parameters) X(_Zda##parameters)

/* clang-format off */
#define OPERATORS_NEW(X) \
    NEW_PAIR(X, m) NEW_PAIR(X, mRKSt9nothrow_t) \
    NEW_PAIR(X, mSt11align_val_t) NEW_PAIR(X, mSt11align_val_tRKSt9nothrow_t)

/* Like free, these take the block first, and return nothing. */
#define RELEASERS(X) \
    X(free_sized) X(free_aligned_sized) \
    DELETE_PAIR(X, Pv) DELETE_PAIR(X, Pvm) DELETE_PAIR(X, PvRKSt9nothrow_t) \
    DELETE_PAIR(X, PvSt11align_val_t) DELETE_PAIR(X, PvmSt11align_val_t) \
    DELETE_PAIR(X, PvSt11align_val_tRKSt9nothrow_t)

#define INTERPOSED(X) \
    X(malloc) X(calloc) X(realloc) X(reallocarray) X(aligned_alloc) X(memalign) X(posix_memalign) \
    X(valloc) X(pvalloc) X(dlclose) OPERATORS_NEW(X) X(free) RELEASERS(X)
/* clang-format on */

/* Every function here takes at most three words, and ignores those that it does not need. So they are
 * declared here alike, and not as <stdlib.h> has them. */
typedef void *function(uintptr_t first, uintptr_t second, uintptr_t third);

#define DECLARE(symbol) EXPORT function interposed_##symbol __asm__(#symbol);
#define DEFINE(symbol) void *interposed_##symbol(uintptr_t first, uintptr_t second, uintptr_t third)
#define AS_INDEX(symbol) INDEX_##symbol,
#define AS_NAME(symbol) #symbol,

INTERPOSED(DECLARE)

enum interposed {
    INTERPOSED(AS_INDEX) INTERPOSED_COUNT
};

static _Alignas(128) struct {
    bool bound, sanitized, started;
    function *next[INTERPOSED_COUNT];
} state;

static void *plain_aligned_new(uintptr_t size, uintptr_t alignment, uintptr_t unused)
{
    return interposed_memalign(alignment, size, 0);
}

/* For a function that only this library has: a weak reference may be bound to it before it is withdrawn. The
 * loader binds these names as for any caller, so an allocator in the executable gets the call. */
static function *stand_in_for(enum interposed index)
{
    if (index >= INDEX_free)
        return interposed_free;
    if (index >= INDEX__ZnwmSt11align_val_t)
        return plain_aligned_new;
    return index >= INDEX__Znwm ? interposed_malloc : NULL;
}

/* A function with no definition after ours is withdrawn. Else a C++ plugin of a C program would get our
 * operator new in place of its own, or of its C++ library's, and there would be nothing to pass the call to.
 * Under a sanitizer all are withdrawn: it wants to be called directly. */
static void bind(void)
{
    static const char *const names[] = { INTERPOSED(AS_NAME) };
    state.sanitized = next_is_defined("__sanitizer_get_allocated_size");
    for (enum interposed i = 0; i < INTERPOSED_COUNT; i++) {
        state.next[i] = (function *)next_definition(names[i]);
        bool is_like_free =
            i == INDEX_free_sized || i == INDEX_free_aligned_sized; /* by C23, so these stay */
        if (state.next[i] ? state.sanitized : !is_like_free)
            next_withdraw(names[i]);
        if (!state.next[i])
            state.next[i] = stand_in_for(i);
    }
    state.bound = true;
}

static OUT_OF_LINE void start(bool is_constructor)
{
    if (!state.bound)
        bind();
    /* A sanitizer allocates while it starts, when the libc functions that it intercepts do not work yet. */
    if (state.started || !environ || (state.sanitized && !is_constructor))
        return;
    state.started = true;
    log_start(state.sanitized ? HEAP_LOSS_SANITIZER : 0);
}

__attribute__((constructor)) static void construct(void)
{
    start(true);
}

/* AddressSanitizer calls this, whatever a script has made of ASAN_OPTIONS. */
EXPORT const char *asan_default_options(void) __asm__("__asan_default_options");
const char *asan_default_options(void)
{
    return HEAP_ASAN_OPTION;
}

/* Other libraries' constructors may allocate before this one's runs. */
static OUT_OF_LINE struct thread_log *start_and_find_log(void)
{
    if (!state.started)
        start(false);
    return log_of_thread();
}

/* Comes before any use of state.next. */
static INLINE struct thread_log *find_log(void)
{
    struct thread_log *log = log_at_hand();
    return __builtin_expect(log != NULL, true) ? log : start_and_find_log();
}

/* NULL if the call is not to be logged. */
static INLINE struct thread_log *enter(void)
{
    struct thread_log *log = find_log();
    if (!log || log->busy)
        return NULL;
    log->busy = true;
    return log;
}

static INLINE void *leave(struct thread_log *log, void *block, size_t size, const struct call_site *site)
{
    if (log && block)
        series_allocation(log, block, size, log_callers(log, site));
    if (log)
        log->busy = false;
    return block;
}

static INLINE void see_free(struct thread_log *log, uintptr_t block, uint64_t time)
{
    if (log)
        series_free(log, (void *)block, time);
    else
        log_missed_free((void *)block);
}

#define DEFINE_ALLOCATOR(symbol, size)                                                    \
    DEFINE(symbol)                                                                        \
    {                                                                                     \
        struct thread_log *log = enter();                                                 \
        return leave(log, state.next[INDEX_##symbol](first, second, 0), size, CALL_SITE); \
    }

DEFINE_ALLOCATOR(calloc, (first * second))
DEFINE_ALLOCATOR(aligned_alloc, second)
DEFINE_ALLOCATOR(memalign, second)
DEFINE_ALLOCATOR(valloc, first)
DEFINE_ALLOCATOR(pvalloc, first)

/* malloc and free read what they need before the allocator runs, and write after it. Where loads may not pass
 * stores (many VMs), a store with an address that takes long to find would hold the allocator up. Should
 * malloc call another function here, the block is logged twice, which does no harm. */
DEFINE(malloc)
{
    struct thread_log *log = find_log();
    if (!log || log->busy)
        return state.next[INDEX_malloc](first, 0, 0);
    uint64_t callers = log_callers(log, CALL_SITE);
    void *block = state.next[INDEX_malloc](first, 0, 0);
    if (block)
        series_allocation(log, block, first, callers);
    return block;
}

DEFINE(posix_memalign)
{
    struct thread_log *log = enter();
    void *status = state.next[INDEX_posix_memalign](first, second, third);
    leave(log, (int)(intptr_t)status ? NULL : *(void **)first, third, CALL_SITE);
    return status;
}

static void *resize(enum interposed index, uintptr_t block, size_t count, size_t size,
                    const struct call_site *site)
{
    struct thread_log *log = enter();
    uint64_t before = log && block ? log_time(log) : 0;
    void *moved = state.next[index](block, count, size);
    if (block && (moved || !count || !size))
        see_free(log, block, before);
    return leave(log, moved, count * size, site);
}

DEFINE(realloc)
{
    return resize(INDEX_realloc, first, second, 1, CALL_SITE);
}

DEFINE(reallocarray)
{
    return resize(INDEX_reallocarray, first, second, third, CALL_SITE);
}

/* delete goes on to free, which must not log the block again. */
static OUT_OF_LINE void *release(uintptr_t block, uintptr_t second, uintptr_t third, enum interposed index)
{
    struct thread_log *log = enter();
    if (block)
        see_free(log, block, 0);
    if (!log)
        return state.next[index](block, second, third);
    state.next[index](block, second, third);
    return leave(log, NULL, 0, NULL);
}

DEFINE(free)
{
    struct thread_log *log = log_at_hand();
    uint64_t *event = log && !log->busy ? series_of_young_block(log, (void *)first) : NULL;
    if (!event)
        return release(first, 0, 0, INDEX_free);
    uint64_t age = log->age;
    state.next[INDEX_free](first, 0, 0);
    if (log->age - age < OUT_OF_REACH) /* else the allocator's own calls have filled the chunk */
        series_end_block(log, event, (void *)first);
    return NULL;
}

#define DEFINE_RELEASER(symbol)                               \
    DEFINE(symbol)                                            \
    {                                                         \
        return release(first, second, third, INDEX_##symbol); \
    }

RELEASERS(DEFINE_RELEASER)

static OUT_OF_LINE void *log_created(void *block, size_t size, const struct call_site *site)
{
    return leave(enter(), block, size, site);
}

/* new may throw, so nothing is held across it. Most go on to malloc, which logs the block. */
static INLINE void *create(size_t size, uintptr_t second, uintptr_t third, enum interposed index,
                           const struct call_site *site)
{
    struct thread_log *log = find_log();
    if (log)
        log->last_block = NULL;
    void *block = state.next[index](size, second, third);
    if (!log || log->last_block == block)
        return block;
    return log_created(block, size, site);
}

#define DEFINE_NEW(symbol)                                              \
    DEFINE(symbol)                                                      \
    {                                                                   \
        return create(first, second, third, INDEX_##symbol, CALL_SITE); \
    }

OPERATORS_NEW(DEFINE_NEW)

DEFINE(dlclose)
{
    find_log();
    void *status = state.next[INDEX_dlclose](first, second, third);
    unwind_forget();
    return status;
}
