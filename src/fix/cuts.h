/* The smallest change to a struct that puts the fields of each conflict on different lines. */
#pragma once

#include "fix/conflicts.h"

struct cuts {
    VEC(const struct member *) members; /* each must begin a line; none if aligning the struct is enough */
    uint64_t size;                      /* afterwards */
    /* The size if the fields were also put in another order, with those of one user together. That can break
     * initialisers, so it is only advised. */
    uint64_t sorted_size;
};

/* Takes those of the conflicts that are between fields of `type`. Where a language `pads`, a whole line is
 * put before each cut, since it cannot align. */
struct cuts cuts_choose(const struct type *type, const struct conflicts *conflicts, unsigned line_size,
                        bool pads);
void cuts_free(struct cuts *cuts);

static inline uint64_t cuts_round_up(uint64_t size, uint64_t unit)
{
    return (size + unit - 1) / unit * unit;
}
