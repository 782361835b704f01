/* What a function's instructions show about a lock, whatever its names. Each search is a short one. */
#pragma once

#include "code/program.h"

/* The nearest atomic update that can have run before an instruction. */
bool shape_atomic_before(struct function *function, uint32_t index, uint32_t *atomic);

/* Whether an instruction takes a lock: it swaps in a value, and a loop tries the same again until that works.
 *
 *     again:  mov  $1, %eax
 *             xchg %eax, (%rdi)
 *             test %eax, %eax
 *             jne  again
 *
 * A loop that works out its next try from what it found, as a lock-free counter does, takes none. */
bool shape_takes_lock(struct function *function, uint32_t index);

/* Whether a call, of a function or of the kernel, stands between two such tries. A join, a condition variable
 * and a barrier only read their word again. */
bool shape_waits_for_lock(struct program *program, struct function *function, uint32_t call);

/* The swap that follows a call with no other call between, if it leads back there when it fails, and has its
 * address in a register that the call preserves. It may be a lock's, or a lock-free update that backs off. */
bool shape_swap_around(struct function *function, uint32_t call, uint32_t *swap);

enum call_effect {
    CALL_OTHER,
    CALL_ACQUIRES,
    CALL_RELEASES,
};

typedef enum call_effect call_judge(void *context, struct place callee);

/* Whether a way leads to an instruction from a call that takes a lock, without its release. That may be
 * inlined, as an atomic that branches to such a call. */
bool shape_holds_lock(struct function *function, uint32_t index, call_judge *judge, void *context);

/* By how much the function has lowered the stack pointer before an instruction: since its entry, or with
 * `since_frame_pointer` since it set that. False if that is no constant. */
bool shape_stack_growth(struct function *function, uint32_t index, bool since_frame_pointer, int64_t *growth);
