/* Whether a group's evidence rules out chance, and memory that was only handed over. */
#pragma once

#include "contention/sharing.h"

struct proof {
    struct rejection rejection; /* without a reason if the group stays */
    bool is_enough;             /* else there is too little to tell */
    double at_once; /* from 0 to 1: for how much of their time the users of its pool were there together */
    /* As in struct group. */
    uint64_t line_count;
    double moves_per_second;
    bool moves_are_least;
};

struct proof proof_find(struct judging *judging, const struct group *group, const struct sharing *sharing);

/* After proof_find for all groups. A pool's samples only show that its pages are used at once. If most of
 * them also fell on lines that were used in turns, the pool goes from user to user with those. */
bool proof_follows_turns(const struct judging *judging, const struct group *group);
