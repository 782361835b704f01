#include "compare/fewer_runs.h"

#include "compare/merge.h"

enum {
    MOST_CHOSEN = 3 /* of more runs that show a change, so do those that agree best */
};

/* Each is merged from some runs of one side. */
struct choices {
    VEC(struct explanation) list;
};

static void choices_free(struct choices *choices)
{
    VEC_EACH(choice, &choices->list)
        explanation_free(choice);
    VEC_FREE(&choices->list);
}

/* Adds each way of going on from the first `count` of `chosen` to `size` runs, with those that are `left`. */
static void add_choices(struct choices *choices, const struct gate *gate, struct side_runs left,
                        struct explanation *chosen, size_t count, size_t size)
{
    for (size_t i = 0; count < size && i < left.count; i++) {
        chosen[count] = left.items[i];
        add_choices(choices, gate, (struct side_runs){ left.items + i + 1, left.count - i - 1 }, chosen,
                    count + 1, size);
    }
    if (count < size)
        return;
    struct explanation choice = chosen[0];
    choice.arena = (struct arena){ 0 };
    if (size > 1)
        merge_explanations(&choice, chosen, size, &(struct error){ 0 });
    gate_weigh_side(gate, &choice);
    VEC_PUSH(&choices->list, choice);
}

static bool is_beyond_drift(const struct change *change)
{
    return change->growth > DIFF_DRIFT * change->sides[AFTER].percent;
}

static bool passes(const struct gate *gate, const struct explanation runs[SIDE_COUNT], bool *may_have_grown,
                   struct error *error)
{
    CLEANUP(diff_free) struct diff diff = { 0 };
    if (!diff_make(&diff, runs, error))
        return false;
    VEC_EACH(change, &diff.changes) {
        struct change part = gate_part_of_change(gate, &diff, change);
        *may_have_grown |=
            part.sides[AFTER].percent > 0 && (is_beyond_drift(change) || is_beyond_drift(&part));
        if (!gate_stops_change(gate, &diff, change))
            continue;
        error_set(error, "--fail-over cannot judge runs that disagree: from %s to %s, this is %s: %s",
                  runs[BEFORE].source, runs[AFTER].source, change->kind == CHANGE_NEW ? "new" : "worse",
                  change_finding(change)->object.title);
        return error_hint(error,
                          "fix it, record for longer if runs of one build differ so much, or excuse it "
                          "with --ignore");
    }
    return gate_can_judge_diff(gate, &diff, error);
}

bool fewer_runs_pass(const struct gate *gate, const struct side_runs sides[SIDE_COUNT], struct error *error)
{
    CLEANUP(choices_free) struct choices before = { 0 };
    CLEANUP(choices_free) struct choices after = { 0 };
    bool may_have_grown = false;
    /* A mean lies between its runs, so it can have grown only if some pair of them has. */
    for (size_t size = 1; size <= MOST_CHOSEN && (size == 1 || may_have_grown); size++) {
        struct explanation chosen[MOST_CHOSEN];
        add_choices(&before, gate, sides[BEFORE], chosen, 0, size);
        add_choices(&after, gate, sides[AFTER], chosen, 0, size);
        VEC_EACH(earlier, &before.list)
            VEC_EACH(later, &after.list)
                if (MAX(diff_run_count(earlier), diff_run_count(later)) == size &&
                    !passes(gate, (struct explanation[]){ *earlier, *later }, &may_have_grown, error))
                    return false;
    }
    return true;
}
