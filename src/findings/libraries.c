#include "findings/libraries.h"

#include "base/pattern.h"
#include "base/text.h"
#include "decode/locks/functions.h"

#include <ctype.h>
#include <stdio.h>

enum {
    USE_ALLOCATOR,
    USE_SHARED_COUNT,
};

static const struct library_use uses[] = {
    [USE_ALLOCATOR] = { "*(_)?(GI_*(_))?(libc_|int_)@(malloc|calloc|realloc|?(c)free|memalign|malloc_"
                        "consolidate|"
                        "tcache_@(get|put)|arena_get*|unlink_chunk*)",
                        .is_private = true, PATTERN_LIBRARY, "an arena of malloc",
                        "Free each block in the thread that allocated it, or reuse blocks within a thread. "
                        "If MALLOC_ARENA_MAX "
                        "is set, raise it; or link an allocator with larger caches for each thread, such as "
                        "jemalloc or "
                        "mimalloc." },
    [USE_SHARED_COUNT] = { "@(std::_Sp_counted_base<*|std::__?(1::__)shared_?(weak_)count*|?(<)alloc::sync::"
                           "Arc<*>::@(clone|drop))",
                           "@(std::_Sp_counted_*|std::*__shared_?(weak_)count|alloc::sync::ArcInner<*)", NULL,
                           false, PATTERN_COUNTER, "the reference count of a shared pointer",
                           "Each copy and each drop writes it. Pass the pointer by reference, or let each "
                           "thread keep one copy for "
                           "as long as it works." },
    { "*(_)?(GI_*(_))@(rand|random|random_r|?(s)[dlm]rand48)", .is_private = true, PATTERN_LIBRARY,
      "the C library's random generator",
      "Give each thread a generator of its own: rand_r or erand48 with its own seed, or in C++ a "
      "thread_local "
      "std::mt19937." },
    { "*(_)@(localtime?(_r)|gmtime?(_r)|?(mk|c|strf)time_internal|mktime|ctime?(_r)|tz_convert|tzset*|tzfile_"
      "*)",
      .is_private = true, PATTERN_LIBRARY, "the C library's time zone",
      "localtime_r, gmtime_r and mktime all take its lock. Call localtime_r only when the second changes and "
      "keep the result in each thread, or take tm_gmtoff once and work out the time of day from that." },
    { "*(_)@(IO_*|?(v)?(f)printf?(_chk|_internal|_buffer*)|?(f)put[sc]|putchar|fwrite|fread|fget[sc]|getc|"
      "getline|fflush|f?(un)lockfile|new_do_write)",
      "@(FILE|struct _IO_FILE*|_IO_lock_t)", NULL, true, PATTERN_LIBRARY, "a stdio stream",
      "Each call locks the FILE. Format into a buffer of the thread's own with snprintf, and fwrite it when "
      "it "
      "is full; or give each thread its own FILE." },
    { "@(std::locale::*|std::ios_base::@(_M_init|ios_base|~ios_base)|_ZNSt6locale*)", "std::locale::*", NULL,
      true, PATTERN_LIBRARY, "the reference count of a std::locale",
      "Each stream that is made or destroyed writes it. Keep one stream for each thread and reuse it, or "
      "convert "
      "with std::to_chars or snprintf." },
    { "*(_)@(setlocale|?(d|dc|dci)gettext|strerror?(_l|_r)|newlocale|freelocale)", .is_private = true,
      PATTERN_LIBRARY, "the C library's locale",
      "Look up each message or locale once, and keep the result; uselocale sets one for a single thread." },
    { "@(GOMP_loop_*@(dynamic|guided|runtime)*|gomp_iter_*|__kmp?(c)_dispatch_next*)", .is_private = true,
      PATTERN_SCHEDULE, "OpenMP's counter of the loop's iterations",
      "Hand out more iterations at a time: a chunk of some thousands, schedule(guided), or schedule(static) "
      "if "
      "they all take equally long." },
    { "@(GOMP_@(barrier*|loop_end|parallel*)|gomp_*barrier*|__kmp*_barrier*)", .is_private = true,
      PATTERN_BARRIER, "an OpenMP barrier",
      "Do more work between barriers: make an outer loop the parallel one, join neighbouring parallel "
      "regions, "
      "or add nowait where the next loop does not need the results." },
    { "@(*pthread_barrier_wait|std::?(__tree_)barrier<*|*::Barrier*::wait|sync.[(][*]WaitGroup[)].*)",
      "@(pthread_barrier_t|std::barrier<*|*[Bb]arrier?(_t))", "*barrier*", false, PATTERN_BARRIER,
      "a barrier",
      "All threads must meet there, so do more work between two meetings, or let fewer threads meet." },
    { LOCK_READER_FUNCTIONS, NULL, NULL, false, PATTERN_LOCK, "a readers' lock",
      "Readers write the lock's count, though they only read the data, and padding cannot change that. Hold "
      "it "
      "over a batch of reads, let each thread keep a snapshot of the data, or split the lock into shards." },
    { "runtime.@(chansend?(1)|chanrecv?([12])|selectgo|selectnb@(send|recv)|closechan)",
      "@(runtime.hchan|hchan<*)", NULL, true, PATTERN_QUEUE, "a channel",
      "Each send and each receive takes its lock. Send a slice of values at a time, or give each worker a "
      "channel of its own." },
    { "math/rand.@([A-Z]*|[(][*]lockedSource[)].*)", "math/rand.lockedSource", NULL, true, PATTERN_LIBRARY,
      "the global generator of math/rand", "Give each goroutine its own: rand.New(rand.NewSource(seed))." },
    { "?(<)@(std::sync::mp[sm]c|crossbeam_channel|crossbeam_queue|boost::lockfree|moodycamel)::*", NULL,
      "?(m)*(_)@(?(*_)@(head|tail)?(_i?(n)d?(e)x|_pos)|@(read|write|put|take|get|push|pop|enq?(ueue)|"
      "deq?(ueue)|prod?(ucer)|cons?(umer))?(_)@(at|i?(n)d?(e)x|pos?(ition)|cursor))*(_)",
      false, PATTERN_QUEUE, "an end of a queue",
      "Move it once for a batch of items, and let the other side keep its last value and look again only "
      "when "
      "the queue seems full or empty. With many producers or consumers, give each a queue of its own." },
};

static bool is_entry(const struct library_use *use, const char *function)
{
    return pattern_matches_name(use->functions, function);
}

static size_t count_foreign_frames(const struct finding_stack *stack)
{
    size_t count = 0;
    while (count < stack->frame_count && stack->frames[count].role != FRAME_OWN)
        count++;
    return count;
}

bool libraries_is_allocator(const struct finding_stack *stack)
{
    for (size_t i = 0; i < stack->frame_count && stack->frames[i].role == FRAME_LIBRARY; i++)
        if (is_entry(&uses[USE_ALLOCATOR], stack->frames[i].function))
            return true;
    size_t foreign = count_foreign_frames(stack);
    return foreign < stack->frame_count && is_entry(&uses[USE_ALLOCATOR], stack->frames[foreign].calls);
}

bool libraries_is_count_block(const char *type)
{
    return pattern_matches_name(uses[USE_SHARED_COUNT].types, type);
}

const struct library_use *libraries_shared_count(void)
{
    return &uses[USE_SHARED_COUNT];
}

static const struct library_use *find_by_function(const char *function)
{
    for (const struct library_use *use = uses; function && use < uses + ARRAY_SIZE(uses); use++)
        if (is_entry(use, function))
            return use;
    return NULL;
}

const struct library_use *libraries_find_entry(const char *function)
{
    const struct library_use *use = find_by_function(function);
    return use == &uses[USE_ALLOCATOR] ? NULL : use;
}

/* The outermost function counts: a lock inside gettext is not the user's to split. */
const struct library_use *libraries_find(const struct finding_stack *stack, const char *type,
                                         const char *field)
{
    if (libraries_is_allocator(stack))
        return &uses[USE_ALLOCATOR];
    size_t foreign = count_foreign_frames(stack);
    for (size_t i = MIN(foreign + 1, stack->frame_count); i-- > 0;) {
        const struct location *frame = &stack->frames[i];
        const struct library_use *use = find_by_function(frame->calls);
        if (use || (i < foreign && (use = find_by_function(frame->function))))
            return use;
    }
    char lower[64];
    snprintf(lower, sizeof lower, "%s", field ? field : "");
    for (char *at = lower; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    for (const struct library_use *use = uses; use < uses + ARRAY_SIZE(uses); use++)
        if (pattern_matches_name(use->types, type) || pattern_matches_name(use->fields, lower))
            return use;
    return NULL;
}
