/* Chooses where the lines of a struct begin, by replaying a finding's accesses on each layout that is tried.
 */
#pragma once

#include "fix/conflicts.h"

struct cuts {
    VEC(const struct member *) members; /* each must begin a line; none if aligning the struct is enough */
    const struct member *stranger; /* one of those that is cut only because its line was not seen; or NULL */
    bool helps;                    /* false if no layout in this order of fields ends the main conflict */
    uint64_t size;                 /* afterwards */
    /* The size if the fields were also put in another order, with those of one user together. That can break
     * initialisers, so it is only advised. */
    uint64_t sorted_size;
};

/* For the struct of a conflict between fields. A fix that `pads` puts a whole line before each cut, and does
 * not know where the lines begin. */
struct cuts replay_choose(const struct naming *naming, const struct conflicts *conflicts,
                          const struct conflict *main, unsigned width, bool pads);
void cuts_free(struct cuts *cuts);

static inline uint64_t cuts_round_up(uint64_t size, uint64_t unit)
{
    return (size + unit - 1) / unit * unit;
}
