/* Whether the contended touches of a line are of the same bytes or of different ones. */
#include "base/bounds.h"
#include "contention/evidence.h"
#include "contention/overlap.h"

enum {
    MIN_PRIVATE_TOUCHES = 3, /* to believe that no other thread uses a field */
    MIN_TESTED_TOUCHES = 24,
    MASK_BITS = 128,
    /* A thread with all but this part of a field's touches owns it, and the others are visitors. */
    VISITOR_PART = 10,
    OUTWEIGHS = 4,
};

/* The contended touches that cover one byte at which an access begins. */
struct field {
    VEC(struct touch *) touches;
    size_t writes;
    int32_t writer;  /* if writers is 1 */
    uint8_t writers; /* 0, 1, or 2 for more */
    bool shared;     /* by threads on different CPUs */
};

struct fields {
    struct field whole;
    struct field *list;
    size_t count;
    uint16_t at[2 * MAX_LINE_SIZE]; /* an index in `list`, plus one */
};

static int32_t actor_at(const struct touch *touch)
{
    return actor_of(touch->tid, touch->cpu);
}

static void add_to_field(struct field *field, struct touch *touch)
{
    if (touch->op & ACCESS_WRITE) {
        field->writes++;
        if (!field->writers || field->writer != actor_at(touch))
            field->writers = MIN(field->writers + 1, 2);
        field->writer = actor_at(touch);
    }
    if (field->touches.count)
        field->shared |= touch_moves(field->touches.items[field->touches.count - 1], touch);
    VEC_PUSH(&field->touches, touch);
}

/* For one field and one CPU: how many of the CPU's samples use it, and how many stand next to another CPU's
 * sample that does. */
struct chance {
    uint32_t uses, trials;
};

struct sample_mask {
    unsigned __int128 fields;
    const struct touch *touch;
    size_t cpu; /* dense */
};

static size_t mask_samples(const struct fields *fields, struct sample_mask *samples, struct table *cpus)
{
    size_t count = 0;
    VEC_EACH(entry, &fields->whole.touches) {
        const struct touch *touch = *entry;
        const struct touch *last = count ? samples[count - 1].touch : NULL;
        if (!last || last->time != touch->time || last->tid != touch->tid) {
            uint64_t key = (uint32_t)(touch->cpu >= 0 ? touch->cpu : ~actor_at(touch));
            samples[count++] = (struct sample_mask){ 0, touch, table_add_word(cpus, key) };
        }
        for (unsigned byte = touch->offset; byte < touch->offset + MAX(touch->size, 1U); byte++)
            if (fields->at[byte])
                samples[count - 1].fields |= (unsigned __int128)1 << (fields->at[byte] - 1) % MASK_BITS;
    }
    return count;
}

static unsigned lowest_bit(unsigned __int128 mask)
{
    return (uint64_t)mask ? (unsigned)__builtin_ctzll((uint64_t)mask)
                          : 64 + (unsigned)__builtin_ctzll((uint64_t)(mask >> 64));
}

/* A field can pass from thread to thread, as a goroutine's does, without two ever using it at once. Then a
 * use of it is far less often next to another CPU's use of it than chance would have it. */
static void clear_handed_on(struct fields *fields)
{
    CLEANUP(table_free) struct table cpus = { 0 };
    AUTO_FREE struct sample_mask *samples = xreallocarray(NULL, fields->whole.touches.count, sizeof *samples);
    size_t count = mask_samples(fields, samples, &cpus);
    size_t width = MIN(fields->count, MASK_BITS);
    AUTO_FREE struct chance *chances = xcalloc(cpus.count * width, sizeof *chances);
    AUTO_FREE size_t *totals = xcalloc(cpus.count, sizeof *totals);
    size_t together[MASK_BITS] = { 0 };
    for (size_t i = 0; i < count; i++) {
        totals[samples[i].cpu]++;
        for (unsigned __int128 rest = samples[i].fields; rest; rest &= rest - 1) {
            unsigned bit = lowest_bit(rest);
            chances[samples[i].cpu * width + bit].uses++;
            for (size_t other = i ? i - 1 : 1; other <= i + 1 && other < count; other += 2) {
                if (!touch_moves(samples[i].touch, samples[other].touch))
                    continue;
                chances[samples[other].cpu * width + bit].trials++;
                together[bit] += samples[other].fields >> bit & 1;
            }
        }
    }
    for (size_t i = 0; i < fields->count; i++) {
        double expected = 0;
        for (size_t cpu = 0; cpu < cpus.count; cpu++) {
            const struct chance *chance = &chances[cpu * width + i % MASK_BITS];
            expected += (double)chance->trials * chance->uses / (double)totals[cpu];
        }
        /* Each pair is counted from both sides. */
        if (overlap_far_below((double)together[i % MASK_BITS] / 2, expected / 2))
            fields->list[i].shared = false;
    }
}

/* The actor with more than half of the touches, if there is one. */
static int32_t likely_owner(const struct field *field)
{
    int32_t owner = 0;
    size_t lead = 0;
    VEC_EACH(touch, &field->touches) {
        owner = lead ? owner : actor_at(*touch);
        lead = actor_at(*touch) == owner ? lead + 1 : lead - 1;
    }
    return owner;
}

struct strangers {
    size_t touches, writes;
};

static struct strangers count_strangers(const struct field *field, int32_t owner)
{
    struct strangers strangers = { 0 };
    VEC_EACH(touch, &field->touches) {
        strangers.touches += actor_at(*touch) != owner;
        strangers.writes += actor_at(*touch) != owner && (*touch)->op & ACCESS_WRITE;
    }
    return strangers;
}

/* Marks the true sharing of a field. Its owner's touches are left out where others disturb them far more from
 * other bytes than by their rare visits. Returns whether all were marked. */
static bool judge_field(const struct fields *fields, const struct field *field)
{
    if (!field->shared || !field->writers)
        return false;
    int32_t owner = likely_owner(field);
    struct strangers here = count_strangers(field, owner);
    bool owned = here.touches * VISITOR_PART < field->touches.count;
    if (owned) {
        struct strangers all = count_strangers(&fields->whole, owner);
        bool owner_writes = field->writes > here.writes;
        size_t same = owner_writes ? here.touches : here.writes;
        owned = (owner_writes ? all.touches : all.writes) - same > OUTWEIGHS * same;
    }
    VEC_EACH(touch, &field->touches)
        if (!owned || actor_at(*touch) != owner)
            (*touch)->sharing = VERDICT_TRUE_SHARING;
    return !owned;
}

/* Like the head and tail of a queue: each field is truly shared, but has one writer, who also disturbs the
 * other field's readers. */
static void find_crossed_writers(struct fields *fields)
{
    const struct field *first = NULL;
    bool crossed = false;
    for (struct field *field = fields->list; field < fields->list + fields->count; field++) {
        field->shared &=
            field->writers == 1 && field->touches.count * VISITOR_PART >= fields->whole.touches.count;
        if (!field->shared)
            continue;
        first = first ? first : field;
        crossed |= field->writer != first->writer;
    }
    for (struct field *field = fields->list; crossed && field < fields->list + fields->count; field++)
        if (field->shared)
            VEC_EACH(touch, &field->touches)
                (*touch)->sharing = VERDICT_MIXED;
}

static void collect_fields(struct fields *fields, const struct suspect *suspect)
{
    size_t contended = 0;
    for (size_t i = 0; i < suspect->touch_count; i++)
        contended += (suspect->touches[i].flags & TOUCH_CONTENDED) != 0;
    /* A few touches can miss each other by chance. Then all that the line has must tell who uses what. */
    for (struct touch *touch = suspect->touches; touch < suspect->touches + suspect->touch_count; touch++) {
        if (!(touch->flags & TOUCH_CONTENDED) && contended >= MIN_TESTED_TOUCHES)
            continue;
        add_to_field(&fields->whole, touch);
        if (!fields->at[touch->offset])
            fields->at[touch->offset] = (uint16_t)++fields->count;
    }
    fields->list = xcalloc(fields->count, sizeof *fields->list);
    VEC_EACH(touch, &fields->whole.touches)
        for (unsigned byte = (*touch)->offset; byte < (*touch)->offset + MAX((*touch)->size, 1U); byte++)
            if (fields->at[byte])
                add_to_field(&fields->list[fields->at[byte] - 1], *touch);
}

void sharing_judge(const struct sampler *sampler, const struct suspect *suspect)
{
    struct fields fields = { 0 };
    collect_fields(&fields, suspect);
    bool apart = fields.count > 1 && fields.whole.shared && fields.whole.writers;
    VEC_EACH(touch, &fields.whole.touches) {
        bool known = fields.list[fields.at[(*touch)->offset] - 1].touches.count >= MIN_PRIVATE_TOUCHES;
        (*touch)->sharing = apart && known ? VERDICT_FALSE_SHARING : VERDICT_UNKNOWN;
    }
    bool any_shared = false;
    for (size_t i = 0; i < fields.count; i++)
        any_shared |= fields.list[i].shared && fields.list[i].writers;
    if (apart && any_shared && sampler->has_times && fields.whole.touches.count >= MIN_TESTED_TOUCHES)
        clear_handed_on(&fields);
    for (size_t i = 0; i < fields.count; i++)
        fields.list[i].shared = judge_field(&fields, &fields.list[i]);
    find_crossed_writers(&fields);

    for (size_t i = 0; i < fields.count; i++)
        VEC_FREE(&fields.list[i].touches);
    VEC_FREE(&fields.whole.touches);
    free(fields.list);
}
