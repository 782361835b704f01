#include "findings/describe.h"

#include "findings/frames.h"
#include "target/scripts.h"

enum {
    LEAST_LOOP_ROWS = 4 /* fewer may be fields, each with a name, that one helper function reaches */
};

/* A site's frames, and the one by which it is shown. */
struct site_frames {
    const struct site *key;
    struct location *frames;
    size_t count, caller;
    struct location shown;
    uint64_t source; /* a hash of the shown frame's function, file and line */
};

/* The charges of some bytes from one site. */
struct site_part {
    struct {
        const struct site *site;
        const struct unit_subject *subject;
        uint32_t offset;
        uint16_t size, by_writer;
    } key;
    size_t row;
    struct weight weight;
    const struct charge *typical;
};

/* The parts of one line of source: a finding_access in the making. */
struct access_row {
    struct {
        uint64_t source;
        uint32_t offset;
        uint16_t size, by_writer;
    } key;
    uint8_t op;
    bool rivalled, is_futex;
    struct weight weight;
    VEC(struct finding_thread) threads;
    VEC(const struct site_part *) parts;
};

/* A thread that writes some bytes at a line of source. Its reads there go with its writes; those of a thread
 * that only reads make a row of their own. */
struct writing_thread {
    struct {
        uint64_t source;
        uint32_t offset;
        int32_t tid;
    } key;
};

struct row_thread {
    struct {
        uint32_t row;
        int32_t tid;
    } key;
};

struct description {
    const struct evidence *evidence;
    struct explanation *explanation;
    struct table sites, writers, parts, rows, threads, processes;
};

static const struct site_frames *frames_of(struct description *description, const struct site *site)
{
    struct site_frames *entry = TABLE_GET(&description->sites, struct site_frames, &site);
    if (entry->frames)
        return entry;
    entry->count = frames_unfold(description->evidence->trace->symbols, &site->place, site->callers,
                                 site->caller_count, &description->explanation->arena, &entry->frames);
    size_t own = frames_first_own(entry->frames, entry->count);
    const char *binary = entry->frames[0].binary;
    if (own < entry->count && binary &&
        (entry->frames[own].in_kernel || (entry->frames[own].in_script && entry->frames->in_interpreter) ||
         strcmp(entry->frames[own].binary, binary) == 0)) {
        entry->shown = entry->frames[own]; /* perhaps around a header's code, compiled into the user's */
    } else {
        entry->caller = own < entry->count ? own : 0;
        entry->shown = frames_library_entry(description->evidence->trace->symbols, site->place, entry->frames,
                                            &description->explanation->arena);
    }
    if (entry->frames->in_kernel)
        entry->caller = frames_caller_of_kernel(entry->frames, entry->count);
    entry->source = frames_hash_source(0, &entry->shown);
    return entry;
}

static struct writing_thread writer_of(struct description *description, const struct charge *charge)
{
    return (struct writing_thread){ { frames_of(description, charge->site)->source, charge->offset,
                                      charge->tid } };
}

static void find_writers(struct description *description, const struct group *group)
{
    VEC_EACH(charge, &group->charges) {
        if (charge->op & ACCESS_WRITE) {
            struct writing_thread writer = writer_of(description, charge);
            TABLE_GET(&description->writers, struct writing_thread, &writer.key);
        }
    }
}

/* A subject has one row for each line of source, whichever of its bytes the interpreter uses for that. */
static void add_charge(struct description *description, const struct charge *charge)
{
    const struct unit_subject *subject = charge->unit ? charge->unit->subject : NULL;
    struct writing_thread writer = writer_of(description, charge);
    bool by_writer = subject || charge->op & ACCESS_WRITE ||
                     TABLE_FIND(&description->writers, struct writing_thread, &writer.key);
    struct site_part wanted = { { charge->site, subject, charge->offset, charge->size, by_writer } };
    if (subject) {
        wanted.key.offset = subject->offset;
        wanted.key.size = subject->size;
    }
    struct site_part *part = TABLE_GET(&description->parts, struct site_part, &wanted.key);
    if (!part->typical) {
        struct access_row key = { { subject ? hash_mix(writer.key.source, subject->object->address)
                                            : writer.key.source,
                                    wanted.key.offset, wanted.key.size, by_writer } };
        const struct access_row *row = TABLE_GET(&description->rows, struct access_row, &key.key);
        part->row = TABLE_INDEX(&description->rows, row);
        part->typical = charge;
    }
    weight_add_charge(&part->weight, charge);
    struct access_row *row = TABLE_AT(&description->rows, struct access_row, part->row);
    row->op |= charge->op | (subject && subject->kind <= SUBJECT_LOCK ? ACCESS_WRITE | ACCESS_ATOMIC : 0);
    row->is_futex |= !!(charge->flags & CHARGE_WAITS);
    weight_add_charge(&row->weight, charge);
    row->rivalled |= charge->flags & CHARGE_RIVALLED && charge->op & ACCESS_WRITE;

    struct row_thread thread = { { (uint32_t)part->row, charge->tid } };
    if (TABLE_FIND(&description->threads, struct row_thread, &thread.key))
        return;
    TABLE_GET(&description->threads, struct row_thread, &thread.key);
    int32_t pid = charge->site->pid;
    table_add_word(&description->processes, (uint32_t)pid);
    const char *name = target_thread_label(description->evidence->trace->target, charge->tid, charge->time);
    if (charge->tid >= 0)
        VEC_PUSH(&row->threads, (struct finding_thread){
                                    pid, charge->tid, arena_strdup(&description->explanation->arena, name) });
}

struct name_use {
    uint64_t key;
    int32_t tid;
    bool several;
};

/* A name stands for a thread only if no other thread of the finding has it. */
static void find_distinct_names(struct table *rows)
{
    CLEANUP(table_free) struct table names = { 0 };
    for (int pass = 0; pass < 2; pass++) {
        TABLE_EACH(struct access_row, row, rows) {
            VEC_EACH(thread, &row->threads) {
                uint64_t key = hash_text(0, thread->name);
                size_t known = names.count;
                struct name_use *use = TABLE_GET(&names, struct name_use, &key);
                use->several |= names.count == known && use->tid != thread->tid;
                use->tid = thread->tid;
                thread->distinct_name = thread->name && *thread->name && !use->several;
            }
        }
    }
}

static int compare_weights(struct weight a, struct weight b)
{
    return a.cost != b.cost ? COMPARE(b.cost, a.cost) : COMPARE(b.sightings, a.sightings);
}

static int compare_parts(const void *left, const void *right)
{
    const struct site_part *a = *(const struct site_part *const *)left;
    const struct site_part *b = *(const struct site_part *const *)right;
    int order = compare_weights(a->weight, b->weight);
    return order ? order : COMPARE(a->typical, b->typical);
}

static int compare_rows(const void *left, const void *right)
{
    const struct access_row *a = left;
    const struct access_row *b = right;
    int order = a->key.offset != b->key.offset ? COMPARE(a->key.offset, b->key.offset)
                                               : compare_weights(a->weight, b->weight);
    return order ? order : memcmp(&a->key, &b->key, sizeof a->key);
}

/* The latest run of the rows of one line of source. Bytes that it was never sampled at leave gaps. */
struct row_run {
    struct {
        uint64_t source, by_writer;
    } key;
    size_t first;
};

/* Where bytes have users of their own, each row says who. Neighbouring atomics are so many locks or counts.
 */
static bool may_merge(const struct access_row *a, const struct access_row *b)
{
    if ((a->op | b->op) & ACCESS_ATOMIC)
        return false;
    if (a->threads.count == 1 && b->threads.count == 1 && a->threads.items->tid == b->threads.items->tid)
        return true;
    return weight_verdict(a->weight, 0) == weight_verdict(b->weight, 0) &&
           (!a->key.by_writer || weight_verdict(a->weight, 0) == VERDICT_TRUE_SHARING);
}

static void absorb_row(struct access_row *row, struct access_row *next)
{
    row->key.size = (uint16_t)MAX(row->key.size, next->key.offset + next->key.size - row->key.offset);
    row->op |= next->op;
    row->rivalled |= next->rivalled;
    weight_add(&row->weight, next->weight);
    VEC_EACH(part, &next->parts)
        VEC_PUSH(&row->parts, *part);
    VEC_EACH(thread, &next->threads)
        VEC_PUSH(&row->threads, *thread);
    VEC_SORT(&row->threads, finding_thread_compare);
    size_t kept = 0;
    VEC_EACH(thread, &row->threads)
        if (!kept || thread->tid != row->threads.items[kept - 1].tid)
            row->threads.items[kept++] = *thread;
    row->threads.count = kept;
    VEC_FREE(&next->parts);
    VEC_FREE(&next->threads);
}

struct first_address {
    struct place key;
    uint64_t address;
};

/* The greatest number that divides the distances between each instruction's addresses; 0 if each has one. */
static uint64_t stride_of(const struct group *group)
{
    CLEANUP(table_free) struct table firsts = { 0 };
    uint64_t stride = 0;
    VEC_EACH(charge, &group->charges) {
        uint64_t address = charge->line->address + charge->offset;
        struct first_address *first = TABLE_GET(&firsts, struct first_address, &charge->site->place);
        first->address = first->address ?: address;
        for (uint64_t rest = MAX(address, first->address) - MIN(address, first->address), next; rest;
             stride = rest, rest = next)
            next = stride % rest;
    }
    return stride;
}

/* Makes one row of each loop over neighbouring bytes, and puts each row's typical part first. The rows are in
 * order. */
static void merge_loops(struct description *description, const struct group *group)
{
    /* Laid over each other, the lines of an array of odd elements have each field at neighbouring offsets. */
    uint64_t stride = stride_of(group);
    struct access_row *rows = TABLE_AT(&description->rows, struct access_row, 0);
    size_t count = description->rows.count, kept = 0;
    CLEANUP(table_free) struct table runs = { 0 };
    AUTO_FREE size_t *firsts = xcalloc(count, sizeof *firsts);
    AUTO_FREE size_t *lengths = xcalloc(count, sizeof *lengths);
    for (size_t i = 0; i < count; i++) {
        VEC_SORT(&rows[i].parts, compare_parts);
        struct row_run wanted = { { rows[i].key.source, rows[i].key.by_writer } };
        size_t known = runs.count;
        struct row_run *run = TABLE_GET(&runs, struct row_run, &wanted.key);
        if (runs.count > known || !stride || rows[i].key.size < stride ||
            !may_merge(&rows[run->first], &rows[i]))
            run->first = i;
        firsts[i] = run->first;
        lengths[run->first]++;
    }
    for (size_t i = 0; i < count; i++)
        if (firsts[i] != i && lengths[firsts[i]] >= LEAST_LOOP_ROWS)
            absorb_row(&rows[firsts[i]], &rows[i]);
    for (size_t i = 0; i < count; i++)
        if (rows[i].parts.count)
            rows[kept++] = rows[i];
    description->rows.count = kept;
}

static int compare_stacks(const void *left, const void *right)
{
    const struct finding_stack *a = left;
    const struct finding_stack *b = right;
    return a->cost != b->cost ? COMPARE(b->cost, a->cost) : COMPARE(b->samples, a->samples);
}

/* Parts whose frames read the same make one stack. */
static void fill_stacks(struct description *description, const struct access_row *row,
                        struct finding_access *access)
{
    CLEANUP(table_free) struct table known = { 0 };
    access->stacks = ARENA_NEW(&description->explanation->arena, struct finding_stack, row->parts.count);
    VEC_EACH(part, &row->parts) {
        const struct site_frames *site = frames_of(description, (*part)->key.site);
        uint64_t key = 0;
        for (size_t i = 0; i < site->count; i++)
            key = frames_hash_source(key, &site->frames[i]);
        struct finding_stack *stack = &access->stacks[table_add_word(&known, key)];
        if (!stack->frames)
            *stack = (struct finding_stack){ site->frames, site->count, site->caller };
        stack->samples += (*part)->weight.samples;
        stack->cost += (*part)->weight.cost;
        stack->cost_percent = explanation_percent(description->explanation, stack->cost);
    }
    access->stack_count = known.count;
    sort(access->stacks, access->stack_count, sizeof *access->stacks, compare_stacks);
}

static void fill_access(struct description *description, struct access_row *row,
                        struct finding_access *access)
{
    struct arena *arena = &description->explanation->arena;
    VEC_SORT(&row->threads, finding_thread_compare);
    const struct site_frames *site = frames_of(description, row->parts.items[0]->key.site);
    *access = (struct finding_access){
        .offset = row->key.offset,
        .size = row->key.size,
        .reads = row->op & ACCESS_READ,
        .writes = row->op & ACCESS_WRITE,
        .atomic = row->op & ACCESS_ATOMIC,
        .sharing = weight_verdict(row->weight, 0),
        .threads = arena_copy(arena, row->threads.items, row->threads.count * sizeof *row->threads.items),
        .thread_count = row->threads.count,
        .thread_summary = finding_threads_summary(row->threads.items, row->threads.count, arena),
        .code = site->shown,
        .samples = row->weight.samples,
        .cost = row->weight.cost,
        .cost_percent = explanation_percent(description->explanation, row->weight.cost),
    };
    fill_stacks(description, row, access);
}

static void description_free(struct description *description)
{
    TABLE_EACH(struct access_row, row, &description->rows) {
        VEC_FREE(&row->threads);
        VEC_FREE(&row->parts);
    }
    struct table *tables[] = { &description->sites, &description->writers, &description->parts,
                               &description->rows,  &description->threads, &description->processes };
    for (size_t i = 0; i < ARRAY_SIZE(tables); i++)
        table_free(tables[i]);
}

struct access_support *describe_group(const struct evidence *evidence, const struct group *group,
                                      struct explanation *explanation, struct finding *finding)
{
    CLEANUP(description_free) struct description description = { evidence, explanation };
    find_writers(&description, group);
    bool has_script = false;
    VEC_EACH(charge, &group->charges)
        has_script |= frames_of(&description, charge->site)->shown.in_script;
    /* A hit shows the interpreter's instruction, but not which line of the program that ran for. */
    VEC_EACH(charge, &group->charges)
        if (!(has_script && charge->flags & CHARGE_HIT &&
              frames_of(&description, charge->site)->shown.role == FRAME_LIBRARY))
            add_charge(&description, charge);
    TABLE_EACH(struct site_part, part, &description.parts)
        VEC_PUSH(&TABLE_AT(&description.rows, struct access_row, part->row)->parts, part);
    find_distinct_names(&description.rows);
    sort(description.rows.entries, description.rows.count, sizeof(struct access_row), compare_rows);
    merge_loops(&description, group);

    struct access_support *supports = xcalloc(description.rows.count, sizeof *supports);
    finding->accesses = ARENA_NEW(&explanation->arena, struct finding_access, description.rows.count);
    TABLE_EACH(struct access_row, row, &description.rows) {
        fill_access(&description, row, &finding->accesses[finding->access_count]);
        supports[finding->access_count++] = (struct access_support){ row->parts.items[0]->typical,
                                                                     weight_share(row->weight, group->weight),
                                                                     row->weight,
                                                                     row->rivalled,
                                                                     row->is_futex,
                                                                     group->is_aligned };
    }
    finding->process_count = description.processes.count;
    return supports;
}
