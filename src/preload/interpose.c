/* The functions that the tracker puts before the program's allocator. Each passes its call on unchanged. */
#include "preload/log.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdatomic.h>

#define EXPORT __attribute__((visibility("default")))

/* Declared here, since <stdlib.h> has them with attributes that the definitions would have to repeat. */
EXPORT void *malloc(size_t size);
EXPORT void *calloc(size_t count, size_t size);
EXPORT void *realloc(void *block, size_t size);
EXPORT void *reallocarray(void *block, size_t count, size_t size);
EXPORT void *aligned_alloc(size_t alignment, size_t size);
EXPORT void *memalign(size_t alignment, size_t size);
EXPORT int posix_memalign(void **block, size_t alignment, size_t size);
EXPORT void *valloc(size_t size);
EXPORT void *pvalloc(size_t size);
EXPORT void free(void *block);
EXPORT void free_sized(void *block, size_t size);
EXPORT void free_aligned_sized(void *block, size_t alignment, size_t size);

/* Every function here takes at most three words, and ignores those that it does not need. */
typedef void *(*function)(uintptr_t, uintptr_t, uintptr_t);

struct next {
    const char *name;
    _Atomic(function) function;
};

/* Declares `next`, the definition that the program would have used without the tracker. */
#define NEXT(symbol) static struct next next = { #symbol }

static _Alignas(128) struct {
    bool started;
    atomic_bool lacks_operators;
} state;

extern char **environ;

static function resolve(struct next *next)
{
    function found = atomic_load_explicit(&next->function, memory_order_relaxed);
    if (!found) {
        int saved = errno;
        found = (function)dlsym(RTLD_NEXT, next->name);
        if (found)
            atomic_store_explicit(&next->function, found, memory_order_relaxed);
        errno = saved;
    }
    return found;
}

/* Other libraries' constructors may allocate before this one's runs. */
__attribute__((constructor)) static void start(void)
{
    if (state.started || !environ)
        return;
    state.started = true;
    log_start();
}

/* NULL if the call is not to be logged. */
static struct thread_log *enter(void)
{
    start();
    struct thread_log *log = log_of_thread();
    if (!log || log->busy)
        return NULL;
    log->busy = true;
    return log;
}

static void *leave(struct thread_log *log, void *block, size_t size, const struct call_site *site)
{
    if (log && block)
        log_allocation(log, block, size, site);
    if (log)
        log->busy = false;
    return block;
}

static void *allocate(struct next *next, uintptr_t first, uintptr_t second, size_t size,
                      const struct call_site *site)
{
    struct thread_log *log = enter();
    return leave(log, resolve(next)(first, second, 0), size, site);
}

static void *resize(struct next *next, void *block, size_t first, size_t second, const struct call_site *site)
{
    struct thread_log *log = enter();
    uint64_t before = log && block ? log_time(log) : 0;
    void *moved = resolve(next)((uintptr_t)block, first, second);
    if (log && block && (moved || !first || !second))
        log_free(log, block, before);
    return leave(log, moved, first * second, site);
}

static void release(function next, void *block, uintptr_t second, uintptr_t third)
{
    struct thread_log *log = block ? enter() : NULL;
    if (log)
        log_free(log, block, log_time(log));
    next((uintptr_t)block, second, third);
    leave(log, NULL, 0, NULL);
}

void *malloc(size_t size)
{
    NEXT(malloc);
    return allocate(&next, size, 0, size, CALL_SITE);
}

void *calloc(size_t count, size_t size)
{
    NEXT(calloc);
    static bool resolving; /* before glibc 2.34, dlsym calls calloc, and copes if that fails */
    if (!atomic_load_explicit(&next.function, memory_order_relaxed)) {
        if (resolving)
            return NULL;
        resolving = true;
        resolve(&next);
    }
    return allocate(&next, count, size, count * size, CALL_SITE);
}

void *realloc(void *block, size_t size)
{
    NEXT(realloc);
    return resize(&next, block, size, 1, CALL_SITE);
}

void *reallocarray(void *block, size_t count, size_t size)
{
    NEXT(reallocarray);
    return resize(&next, block, count, size, CALL_SITE);
}

void *aligned_alloc(size_t alignment, size_t size)
{
    NEXT(aligned_alloc);
    return allocate(&next, alignment, size, size, CALL_SITE);
}

void *memalign(size_t alignment, size_t size)
{
    NEXT(memalign);
    return allocate(&next, alignment, size, size, CALL_SITE);
}

int posix_memalign(void **block, size_t alignment, size_t size)
{
    NEXT(posix_memalign);
    struct thread_log *log = enter();
    int failure = (int)(intptr_t)resolve(&next)((uintptr_t)block, alignment, size);
    leave(log, failure ? NULL : *block, size, CALL_SITE);
    return failure;
}

void *valloc(size_t size)
{
    NEXT(valloc);
    return allocate(&next, size, 0, size, CALL_SITE);
}

void *pvalloc(size_t size)
{
    NEXT(pvalloc);
    return allocate(&next, size, 0, size, CALL_SITE);
}

void free(void *block)
{
    NEXT(free);
    release(resolve(&next), block, 0, 0);
}

/* C23 lets free stand in for these two, and not every allocator has them. */

void free_sized(void *block, size_t size)
{
    free(block);
}

void free_aligned_sized(void *block, size_t alignment, size_t size)
{
    free(block);
}

EXPORT int dlclose(void *handle)
{
    NEXT(dlclose);
    int failure = (int)(intptr_t)resolve(&next)((uintptr_t)handle, 0, 0);
    unwind_forget();
    return failure;
}

/* NULL if C++ came in by dlopen alone, where RTLD_NEXT does not look. Then malloc and free stand in for good.
 */
static function resolve_operator(struct next *next)
{
    static struct next plain = { "_Znwm" };
    if (!atomic_load_explicit(&state.lacks_operators, memory_order_relaxed) && resolve(&plain))
        return resolve(next);
    if (!atomic_load_explicit(&state.lacks_operators, memory_order_relaxed)) {
        state.lacks_operators = true;
        dlerror();
    }
    return NULL;
}

/* When memory has run out, only the C++ library can call the handler and throw. */
static void *stand_in_for_new(const char *name, bool is_aligned, size_t size, uintptr_t second,
                              uintptr_t third)
{
    static const char *const libraries[] = { "libstdc++.so.6", "libc++.so.1" };
    void *block = is_aligned ? memalign(second, size ? size : 1) : malloc(size ? size : 1);
    for (size_t i = 0; !block && i < sizeof libraries / sizeof *libraries; i++) {
        void *library = dlopen(libraries[i], RTLD_LAZY | RTLD_NOLOAD);
        function original = library ? (function)dlsym(library, name) : NULL;
        if (original)
            return original(size, second, third);
    }
    return block;
}

/* new may throw, so nothing is held across it. Most go on to malloc, which logs the block. */
static void *create(struct next *next, bool is_aligned, size_t size, uintptr_t second, uintptr_t third,
                    const struct call_site *site)
{
    start();
    const struct thread_log *log = log_of_thread();
    uint64_t before = log ? log->allocations : 0;
    function original = resolve_operator(next);
    void *block = original ? original(size, second, third)
                           : stand_in_for_new(next->name, is_aligned, size, second, third);
    if (!log || (log->allocations != before && log->last_block == block))
        return block;
    return leave(enter(), block, size, site);
}

static void destroy(struct next *next, void *block, uintptr_t second, uintptr_t third)
{
    function original = resolve_operator(next);
    if (original)
        release(original, block, second, third);
    else
        free(block);
}

#define OPERATOR_NEW(symbol, is_aligned)                                  \
    EXPORT void *symbol(size_t size, uintptr_t second, uintptr_t third);  \
    void *symbol(size_t size, uintptr_t second, uintptr_t third)          \
    {                                                                     \
        NEXT(symbol);                                                     \
        return create(&next, is_aligned, size, second, third, CALL_SITE); \
    }

#define OPERATOR_DELETE(symbol)                                         \
    EXPORT void symbol(void *block, uintptr_t second, uintptr_t third); \
    void symbol(void *block, uintptr_t second, uintptr_t third)         \
    {                                                                   \
        NEXT(symbol);                                                   \
        destroy(&next, block, second, third);                           \
    }

/* Each for an object and for an array, by the end of its mangled name. */
#define NEW_PAIR(parameters, is_aligned) \
    OPERATOR_NEW(_Znw##parameters, is_aligned) OPERATOR_NEW(_Zna##parameters, is_aligned)
#define DELETE_PAIR(parameters) OPERATOR_DELETE(_Zdl##parameters) OPERATOR_DELETE(_Zda##parameters)

NEW_PAIR(m, false)
NEW_PAIR(mRKSt9nothrow_t, false)
NEW_PAIR(mSt11align_val_t, true)
NEW_PAIR(mSt11align_val_tRKSt9nothrow_t, true)
DELETE_PAIR(Pv)
DELETE_PAIR(Pvm)
DELETE_PAIR(PvRKSt9nothrow_t)
DELETE_PAIR(PvSt11align_val_t)
DELETE_PAIR(PvmSt11align_val_t)
DELETE_PAIR(PvSt11align_val_tRKSt9nothrow_t)
