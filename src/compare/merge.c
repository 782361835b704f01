#include "compare/merge.h"

#include "base/table.h"
#include "base/text.h"
#include "compare/matching.h"
#include "findings/account/account.h"
#include "findings/blindness.h"
#include "findings/frames.h"
#include "findings/hot_code.h"

enum {
    LISTED_SOURCES = 3
};

struct merging {
    struct explanation *merged;
    const double *scales; /* each run's share of the whole */
    const struct explanation *runs;
};

struct merged_access {
    uint64_t key;
    struct finding_access access;
    const struct matched *latest; /* that added to it */
    bool threads_differ;
    VEC(struct finding_thread) threads;
    struct table stacks;
};

struct merged_stack {
    uint64_t key;
    struct finding_stack stack;
};

struct merged_pair {
    struct {
        int32_t cpus[2], nodes[2];
    } key;
    uint64_t count;
};

static bool texts_differ(const char *a, const char *b)
{
    return a && b && strcmp(a, b) != 0;
}

bool explanations_agree(const struct explanation *a, const struct explanation *b, struct error *error)
{
    if (texts_differ(a->sampler, b->sampler) || texts_differ(a->cost_unit, b->cost_unit)) {
        error_set(error, "%s and %s measure different things: %s (%s sampler) and %s (%s sampler)", a->source,
                  b->source, a->cost_words, a->sampler, b->cost_words, b->sampler);
        return error_hint(error, "record both with the same --sampler, or explain them one at a time");
    }
    if (a->line_size != b->line_size) {
        error_set(error, "%s has lines of %u bytes, and %s of %u", a->source, a->line_size, b->source,
                  b->line_size);
        return error_hint(error, "explain both with the same --line-size and --double-cl");
    }
    return true;
}

static void add_stack(struct table *stacks, const struct finding_stack *stack, double scale)
{
    uint64_t key = 0;
    for (size_t i = 0; i < stack->frame_count; i++)
        key = frames_hash_source(key, &stack->frames[i]);
    struct finding_stack *sum = &TABLE_GET(stacks, struct merged_stack, &key)->stack;
    if (!sum->frames)
        *sum = (struct finding_stack){ stack->frames, stack->frame_count, stack->caller };
    sum->samples += stack->samples;
    sum->cost += stack->cost;
    sum->cost_percent += scale * stack->cost_percent;
}

static void add_access(struct table *accesses, const struct matched *member,
                       const struct finding_access *access, double scale)
{
    uint64_t key = frames_hash_source(hash_mix(hash_mix(1, access->offset), access->size), &access->code);
    key = hash_mix(hash_text(key, access->field), access->writes);
    struct merged_access *entry = TABLE_GET(accesses, struct merged_access, &key);
    /* What one run keeps apart stays apart. */
    while (entry->latest == member) {
        key = hash_mix(key, 1);
        entry = TABLE_GET(accesses, struct merged_access, &key);
    }
    struct finding_access *sum = &entry->access;
    if (!entry->latest) {
        *sum = *access;
        sum->samples = sum->cost = 0;
        sum->cost_percent = 0;
    }
    entry->latest = member;
    sum->reads |= access->reads;
    sum->atomic |= access->atomic;
    sum->samples += access->samples;
    sum->cost += access->cost;
    sum->cost_percent += scale * access->cost_percent;
    entry->threads_differ |= texts_differ(sum->thread_summary, access->thread_summary);
    for (size_t i = 0; i < access->thread_count; i++)
        VEC_PUSH(&entry->threads, access->threads[i]);
    for (size_t i = 0; i < access->stack_count; i++)
        add_stack(&entry->stacks, &access->stacks[i], scale);
}

static int order_threads(const void *left, const void *right)
{
    const struct finding_thread *a = left;
    const struct finding_thread *b = right;
    return a->tid != b->tid ? COMPARE(a->tid, b->tid) : COMPARE(a->pid, b->pid);
}

static int order_stacks(const void *left, const void *right)
{
    return COMPARE(((const struct finding_stack *)right)->cost_percent,
                   ((const struct finding_stack *)left)->cost_percent);
}

static int order_accesses(const void *left, const void *right)
{
    const struct finding_access *a = left;
    const struct finding_access *b = right;
    return a->offset != b->offset ? COMPARE(a->offset, b->offset) : COMPARE(b->cost_percent, a->cost_percent);
}

static int order_pairs(const void *left, const void *right)
{
    const int32_t *a = ((const struct cpu_pair *)left)->cpus;
    const int32_t *b = ((const struct cpu_pair *)right)->cpus;
    return a[0] != b[0] ? COMPARE(a[0], b[0]) : COMPARE(a[1], b[1]);
}

/* Frees what the entry holds. */
static struct finding_access finish_access(struct merged_access *entry, struct arena *arena)
{
    struct finding_access access = entry->access;
    VEC_SORT(&entry->threads, order_threads);
    access.threads = ARENA_NEW(arena, struct finding_thread, entry->threads.count);
    access.thread_count = 0;
    VEC_EACH(thread, &entry->threads) {
        thread->distinct_name = false;
        if (!access.thread_count || order_threads(thread, &access.threads[access.thread_count - 1]) != 0)
            access.threads[access.thread_count++] = *thread;
    }
    if (entry->threads_differ)
        access.thread_summary = finding_threads_summary(access.threads, access.thread_count, arena);
    access.stacks = ARENA_NEW(arena, struct finding_stack, entry->stacks.count);
    access.stack_count = 0;
    TABLE_EACH(struct merged_stack, stack, &entry->stacks)
        access.stacks[access.stack_count++] = stack->stack;
    sort(access.stacks, access.stack_count, sizeof *access.stacks, order_stacks);
    VEC_FREE(&entry->threads);
    table_free(&entry->stacks);
    return access;
}

static void merge_accesses(const struct merging *merging, const struct match *match, struct finding *sum)
{
    CLEANUP(table_free) struct table accesses = { 0 };
    VEC_EACH(member, &match->members)
        for (size_t i = 0; i < member->finding->access_count; i++)
            add_access(&accesses, member, &member->finding->accesses[i], merging->scales[member->run]);
    sum->accesses = ARENA_NEW(&merging->merged->arena, struct finding_access, accesses.count);
    TABLE_EACH(struct merged_access, entry, &accesses)
        sum->accesses[sum->access_count++] = finish_access(entry, &merging->merged->arena);
    sort(sum->accesses, sum->access_count, sizeof *sum->accesses, order_accesses);
}

static void merge_pairs(const struct merging *merging, const struct match *match, struct finding *sum)
{
    CLEANUP(table_free) struct table pairs = { 0 };
    VEC_EACH(member, &match->members) {
        for (size_t i = 0; i < member->finding->cpu_pair_count; i++) {
            const struct cpu_pair *pair = &member->finding->cpu_pairs[i];
            struct merged_pair wanted = { { { pair->cpus[0], pair->cpus[1] },
                                            { pair->nodes[0], pair->nodes[1] } } };
            TABLE_GET(&pairs, struct merged_pair, &wanted.key)->count += pair->count;
        }
    }
    sum->cpu_pairs = ARENA_NEW(&merging->merged->arena, struct cpu_pair, pairs.count);
    TABLE_EACH(struct merged_pair, pair, &pairs)
        sum->cpu_pairs[sum->cpu_pair_count++] = (struct cpu_pair){ { pair->key.cpus[0], pair->key.cpus[1] },
                                                                   { pair->key.nodes[0], pair->key.nodes[1] },
                                                                   pair->count };
    sort(sum->cpu_pairs, sum->cpu_pair_count, sizeof *sum->cpu_pairs, order_pairs);
}

static double weight_of(const struct merging *merging, const struct matched *member)
{
    return merging->scales[member->run] * finding_larger_share(member->finding);
}

/* The one that lends its verdict, names and advice: the costliest of the known verdict that costs most. */
static const struct finding *choose_model(const struct merging *merging, const struct match *match)
{
    double by_verdict[VERDICT_COUNT] = { 0 };
    VEC_EACH(member, &match->members)
        by_verdict[member->finding->verdict] += weight_of(merging, member);
    by_verdict[VERDICT_UNKNOWN] = -1;
    const struct matched *best = match->members.items;
    VEC_EACH(member, &match->members) {
        int order = COMPARE(by_verdict[member->finding->verdict], by_verdict[best->finding->verdict]);
        if (order > 0 || (order == 0 && weight_of(merging, member) > weight_of(merging, best)))
            best = member;
    }
    return best->finding;
}

static void add_finding(struct finding *sum, const struct finding *finding, double scale)
{
    sum->samples += finding->samples;
    sum->cost += finding->cost;
    sum->cost_percent += scale * finding->cost_percent;
    sum->inferred_percent += scale * finding->inferred_percent;
    sum->store_percent += scale * finding->store_percent;
    sum->snoops += finding->snoops;
    sum->remote_snoops += finding->remote_snoops;
    sum->line_count += finding->line_count;
    sum->watched |= finding->watched;
    if (finding->moves_per_second > sum->moves_per_second) {
        sum->moves_per_second = finding->moves_per_second;
        sum->moves_are_least = finding->moves_are_least;
    }
    sum->lines_estimated |= finding->lines_estimated;
    sum->process_count += finding->process_count;
    sum->stores_alone &= finding->stores_alone;
    sum->adjacent &= finding->adjacent;
    sum->one_core &= finding->one_core;
    for (size_t step = 0; step < TIMELINE_STEPS; step++)
        sum->timeline[step] += scale * finding->timeline[step];
}

/* The model's waiters and holders stand for all. */
static void merge_waiting(const struct merging *merging, const struct match *match, struct finding *sum)
{
    struct finding_lock lock = sum->lock;
    sum->lock = (struct finding_lock){ lock.cause, .kind = lock.kind, .waiter = lock.waiter,
                                       .waiters = lock.waiters, .holders = lock.holders };
    VEC_EACH(member, &match->members) {
        const struct finding *finding = member->finding;
        double scale =
            (double)merging->runs[member->run].active_time / (double)MAX(merging->merged->active_time, 1);
        sum->wait_percent += scale * finding->wait_percent;
        sum->lock.cause = sum->lock.cause ?: finding->lock.cause;
        sum->lock.wait += finding->lock.wait;
        sum->lock.waits += finding->lock.waits;
        for (size_t step = 0; step < TIMELINE_STEPS; step++)
            sum->lock.timeline[step] += scale * finding->lock.timeline[step];
        sum->lock.inferred_wait_percent += scale * finding->lock.inferred_wait_percent;
        sum->lock.slow_path_percent += merging->scales[member->run] * finding->lock.slow_path_percent;
        sum->lock.inferred_slow_path_percent +=
            merging->scales[member->run] * finding->lock.inferred_slow_path_percent;
    }
}

static void merge_match(const struct merging *merging, const struct match *match)
{
    if (!match->members.count)
        return;
    const struct finding *model = choose_model(merging, match);
    struct finding *sum = &merging->merged->findings[merging->merged->finding_count++];
    *sum = (struct finding){ model->verdict,
                             .false_share = model->false_share,
                             .stores_alone = true,
                             .address = model->address,
                             .adjacent = true,
                             .one_core = true,
                             .beside_program = model->beside_program,
                             .object = model->object,
                             .advice = model->advice,
                             .layout = model->layout,
                             .lock = model->lock };
    sum->in_runs = ARENA_NEW(&merging->merged->arena, const struct finding *, merging->merged->merged_runs);
    double known = 0, false_part = 0;
    VEC_EACH(member, &match->members) {
        add_finding(sum, member->finding, merging->scales[member->run]);
        sum->in_runs[member->run] = member->finding;
        double weight = member->finding->verdict == VERDICT_UNKNOWN ? 0 : weight_of(merging, member);
        known += weight;
        false_part += weight * finding_false_part(member->finding);
    }
    if (known > 0 && sum->verdict == VERDICT_MIXED)
        sum->false_share = false_part / known;
    merge_accesses(merging, match, sum);
    merge_pairs(merging, match, sum);
    merge_waiting(merging, match, sum);
}

/* False sharing in one run and true sharing in another need different fixes, so they stay apart. */
static void merge_by_verdict(const struct merging *merging, const struct match *match)
{
    bool any_false = false;
    VEC_EACH(member, &match->members)
        any_false |= member->finding->verdict == VERDICT_FALSE_SHARING;
    struct match parts[2] = { 0 };
    VEC_EACH(member, &match->members)
        VEC_PUSH(&parts[any_false && member->finding->verdict == VERDICT_TRUE_SHARING].members, *member);
    for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
        merge_match(merging, &parts[i]);
        VEC_FREE(&parts[i].members);
    }
}

static void add_run(struct explanation *merged, const struct explanation *run)
{
    merged->samples += run->samples;
    merged->cost += run->cost;
    merged->duration += run->duration;
    merged->active_time += run->active_time;
    merged->lock_wait += run->lock_wait;
    merged->user_only &= run->user_only;
    merged->thread_count += run->thread_count;
    merged->cpu_count = MAX(merged->cpu_count, run->cpu_count);
    for (size_t origin = 0; origin < ORIGIN_COUNT; origin++)
        merged->origins[origin] += run->origins[origin];
    merged->too_cheap += run->too_cheap + run->past_top;
    merged->too_few_samples += run->too_few_samples;
    merged->min_percent = MAX(merged->min_percent, explanation_hidden_share(run));
    if (run->blindness && !merged->blindness) {
        merged->blindness = run->blindness;
        merged->blindness_reason =
            arena_printf(&merged->arena, "in %s, %s", run->source, blindness_words(run));
    }
    if (!run->command || texts_differ(merged->command, run->command))
        merged->command = NULL;
    for (size_t i = 0; i < run->note_count; i++)
        merged->notes[merged->note_count++] = run->notes[i];
    if (run->blindness)
        merged->notes[merged->note_count++] = arena_printf(&merged->arena, "%s could not show contention: %s",
                                                           run->source, blindness_words(run));
}

static void merge_headings(struct explanation *merged, const struct explanation *runs, size_t run_count)
{
    *merged = (struct explanation){ .command = runs->command,
                                    .sampler = runs->sampler,
                                    .cost_unit = runs->cost_unit,
                                    .cost_words = runs->cost_words,
                                    .snoop_words = runs->snoop_words,
                                    .line_size = runs->line_size,
                                    .user_only = true,
                                    .merged_runs = run_count };
    size_t notes = run_count;
    size_t findings = 0;
    CLEANUP(text_free) struct text sources = { 0 };
    for (size_t i = 0; i < run_count; i++) {
        notes += runs[i].note_count;
        findings += runs[i].finding_count;
        if (i < LISTED_SOURCES)
            text_printf(&sources, "%s%s", i ? ", " : "", runs[i].source);
    }
    if (run_count > LISTED_SOURCES)
        text_printf(&sources, " and %zu more", run_count - LISTED_SOURCES);
    merged->source = arena_strdup(&merged->arena, text_string(&sources));
    merged->notes = ARENA_NEW(&merged->arena, const char *, notes);
    merged->findings = ARENA_NEW(&merged->arena, struct finding, findings);
    for (size_t i = 0; i < run_count; i++)
        add_run(merged, &runs[i]);
}

static uint64_t merge_effective_samples(const struct explanation *runs, const double *scales,
                                        size_t run_count)
{
    double variance = 0;
    for (size_t i = 0; i < run_count; i++)
        if (runs[i].effective_samples)
            variance += scales[i] * scales[i] / (double)runs[i].effective_samples;
    return variance > 0 ? (uint64_t)MIN(1 / variance + 0.5, (double)INT64_MAX) : 0;
}

bool merge_explanations(struct explanation *merged, const struct explanation *runs, size_t run_count,
                        struct error *error)
{
    bool by_cost = true;
    for (size_t i = 0; i < run_count; i++) {
        if (!explanations_agree(runs, &runs[i], error))
            return false;
        by_cost &= runs[i].cost || !runs[i].finding_count;
    }
    merge_headings(merged, runs, run_count);
    AUTO_FREE double *scales = xcalloc(run_count, sizeof *scales);
    for (size_t i = 0; i < run_count; i++)
        scales[i] = by_cost ? explanation_percent(merged, runs[i].cost) / 100
                            : (double)runs[i].samples / (double)MAX(merged->samples, 1);

    merged->effective_samples = merge_effective_samples(runs, scales, run_count);
    merged->account = account_merge(runs, run_count, &merged->arena);
    hot_code_merge_runs(merged, runs, scales, run_count);

    CLEANUP(matches_free) struct matches matches = { 0 };
    matches_make(&matches, runs, run_count, MATCH_ONE_EACH);
    VEC_EACH(match, &matches.list)
        merge_by_verdict(&(struct merging){ merged, scales, runs }, match);
    explanation_rank(merged);
    return true;
}
