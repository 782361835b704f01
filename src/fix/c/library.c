#include "fix/c/library.h"

#include "base/pattern.h"

#include <stdio.h>

#define NONE NO_ARGUMENT

static const struct c_function functions[] = {
    { "@(free|munmap|assert|__builtin_prefetch|__builtin_expect|?(f|sn)printf)", ROLE_OPAQUE, 0, NONE, NONE,
      NONE },
    { "malloc", ROLE_ALLOCATES, 0, 0, NONE, NONE },
    { "calloc", ROLE_ALLOCATES, 0, 1, NONE, NONE, true },
    { "realloc", ROLE_ALLOCATES, 1, 1, NONE, NONE, true },
    { "reallocarray", ROLE_ALLOCATES, 1, 2, NONE, NONE, true },
    { "@(aligned_alloc|memalign)", ROLE_ALLOCATES, 0, 1, 0, NONE },
    { "posix_memalign", ROLE_ALLOCATES, 1, 2, 1, NONE },
    { "mmap", ROLE_ALLOCATES, 0, 1, NONE, NONE },
    { "?(__builtin_)memset", ROLE_SPANS, 1, 2, NONE, NONE },
    { "?(explicit_)bzero", ROLE_SPANS, 1, 1, NONE, NONE },
    { "?(__builtin_)mem@(cpy|move)", ROLE_SPANS, 3, 2, NONE, NONE },
    { "qsort", ROLE_SPANS, 1, 2, NONE, 3, true },
    { "pthread_create", ROLE_STARTS, 8, NONE, NONE, 2 },
    { "thrd_create", ROLE_STARTS, 4, NONE, NONE, 1 },
    { "@(?(__|__c11_)atomic_|__sync_)*", ROLE_ATOMIC, 1, NONE, NONE, NONE },
    { "@(pthread_@(mutex|spin|rwlock|cond|barrier)|mtx|cnd|sem|omp)_*", ROLE_LOCKS, 0, NONE, NONE, NONE },
    { "@(?(p|f)@(read|write)|send?(to)|recv?(from)|ioctl|?(l|f)seek|ftruncate|?(__builtin_)memcmp|static_"
      "assert|"
      "_Static_assert|bit_cast|as_?(writable_)bytes)",
      ROLE_SEES_BYTES, 0, NONE, NONE, NONE },
};

const struct c_function *c_library_function(const struct token *name)
{
    char word[64];
    if (!name || name->length >= sizeof word)
        return NULL;
    snprintf(word, sizeof word, "%.*s", (int)name->length, name->text);
    for (size_t i = 0; i < ARRAY_SIZE(functions); i++)
        if (pattern_matches(functions[i].names, word))
            return !token_is(name - 1, ". ->") || functions[i].role == ROLE_SEES_BYTES ? &functions[i] : NULL;
    return NULL;
}

enum c_holder c_library_holder(const struct token *name)
{
    if (token_is(name, "array optional pair tuple"))
        return HOLDER_INLINE;
    if (token_is(name, "vector deque list forward_list queue stack priority_queue map multimap set multiset "
                       "unordered_map unordered_set make_unique make_shared future promise"))
        return HOLDER_HEAP;
    return token_is(name,
                    "unique_ptr shared_ptr weak_ptr span reference_wrapper initializer_list function atomic "
                    "enable_shared_from_this")
               ? HOLDER_REFERS
               : HOLDER_NOT;
}

bool c_library_is_standard(const struct token *name)
{
    if (token_equals(name - 1, "::"))
        return token_is(name - 2, "std ranges");
    return name->in_cpp &&
           (c_library_holder(name) || token_is(name, "thread jthread async move forward ref cref swap"));
}
