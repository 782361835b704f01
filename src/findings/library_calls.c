#include "findings/library_calls.h"

#include "decode/locks/functions.h"
#include "symbols/ownership.h"

enum {
    LOCK_FRAMES = 6
};

static bool is_lock_function(const struct location *frame)
{
    return frame->function &&
           (lock_function_is_named(frame->function) || lock_function_sounds_like_one(frame->function));
}

struct library_call library_call_of(const struct location *frames, size_t count)
{
    size_t first = 0, end = 0;
    for (; end < count && frames[end].role == FRAME_LIBRARY; end++) {
        const char *binary = frames[end].binary;
        if (frames[end].in_interpreter || (end < LOCK_FRAMES && is_lock_function(&frames[end])) ||
            (first == end && (!binary || ownership_is_language_library(binary))))
            first = end + 1;
    }
    struct library_call call = { .own = end < count ? &frames[end] : NULL };
    if (first == end || !frames[first].binary || !strstr(frames[first].binary, ".so"))
        return call;
    call.library = frames[first].binary;
    call.image = frames[first].image;
    for (size_t i = first; !call.taker && i < end && frames[i].image == call.image; i++)
        call.taker = frames[i].function ? &frames[i] : NULL;
    return call;
}
