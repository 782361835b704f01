/* Any bytes as the memory of a CPython, of which two threads are sampled at every object. Whatever the
 * recorder makes of them must be a sound log. */
#include "process_image.h"

#include "record/python/process.h"

/* As in tests/support/fake_python.py. No task has such an id, so it is also the thread's own. */
enum {
    FIRST_TID = 0x7000000
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    CLEANUP(jit_log_free) struct jit_log log = { 0 };
    CLEANUP(table_free) struct table frames = { 0 };
    struct image_memory image = { { read_image }, data, size };
    struct python_process *process =
        python_process_open(&image.memory, BASE, &log, &frames, &(uint32_t){ 0 });
    for (uint64_t round = 1; process && round <= 2; round++) {
        for (uint64_t i = 0; i < size / 8; i++) {
            uint64_t stack = BASE + 8 * i;
            struct sample sample = { .tid = FIRST_TID + (int32_t)(i % 2),
                                     .time = round * size + i,
                                     .addr = BASE + i / 2 * 16,
                                     .user_stack = (const uint8_t *)&stack,
                                     .user_stack_size = sizeof stack };
            python_process_see_sample(process, &sample, 0);
        }
        python_process_end_round(process);
    }
    python_process_close(process);
    require_sound(&log);
    return 0;
}
