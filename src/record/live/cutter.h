/* Cuts what the recorder takes in into windows (window.h), and keeps its memory from growing. */
#pragma once

#include "record/host/charges.h"
#include "record/live/roster.h"
#include "record/live/window.h"

struct cutter {
    struct window_sink *sink;
    struct intake *intake;
    struct charges *charges;
    struct notes *notes;
    size_t lasting_notes; /* how many of them are about all windows; the caller sets it */
    struct roster roster;
    struct text opening; /* the records that each window begins with */
    int64_t began_ms, due_ms, renewed_ms;
    uint64_t samples_before;
};

/* What the intake's writer holds by now is taken for the opening. */
void cutter_begin(struct cutter *cutter, struct window_sink *sink, struct intake *intake,
                  struct charges *charges, struct notes *notes, uint64_t event_id);
void cutter_free(struct cutter *cutter);

/* How long until the window is over; 0 if it is. */
int64_t cutter_pause_ms(const struct cutter *cutter);
/* Hands the window to the sink. The rings must just have been emptied. */
bool cutter_cut(struct cutter *cutter, bool is_last, struct error *error);
