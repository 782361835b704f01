/* Why a run could not have shown contention, for people. */
#pragma once

#include "base/text.h"
#include "findings/findings.h"

/* For a blind run. One that the filters emptied counts as too short, but a longer run would not help. Only
 * its note tells the two apart, in saved findings too. */
static inline const char *blindness_words(const struct explanation *run)
{
    for (size_t i = 0; !run->samples && i < run->note_count; i++)
        if (text_ends_with(run->notes[i], NOTE_ALL_FILTERED))
            return NOTE_ALL_FILTERED "; widen them, or leave them out";
    return blindness_labels[run->blindness].words;
}
