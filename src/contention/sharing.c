#include "contention/sharing.h"

#include "contention/buffers.h"

#include <math.h>

enum {
    LEAST_MISSES = 3, /* to believe that users keep to their own bytes */
    SURE_MISSES = 24, /* so many would hit even one field in eight 3 times */
    RIVAL_PART = 10,  /* writers that take turns meet only when the turn passes */
    MANY_USERS = 8,   /* with fewer, the timer's bias among fields outweighs that of its pace */
    BUFFER_LINES = 16,
    ANY = UINT32_MAX,
};

/* What the visits before and after some touches show. */
struct neighbours {
    double misses, hits;             /* the line had been another's since this user's last visit, or not */
    double other_weight, other_same; /* of the others' visits, and as far as they use the touch's bytes */
    double same_misses, rivals;      /* the latter counted plainly; and of those, writes against writes */
    double own, own_same;            /* the same for the user's own last visit */
    double other_squares;            /* of the weights */
    double own_gaps;                 /* the visits from each of those to the touch */
    double write_misses;             /* writes after another's write, of whichever bytes */
};

/* The touches of one instruction at one offset. Either can be ANY. */
struct usage {
    struct {
        uint32_t code, offset;
    } key;
    struct neighbours on_line, on_any_line;
    float false_part;
    bool rivalled;
    double reads, rides, ridden_part; /* see find_rides */
};

struct sharing sharing_new(const struct evidence *evidence)
{
    return (struct sharing){ evidence, xcalloc(evidence->cpu_count, sizeof(struct visit *)),
                             xcalloc(evidence->touch_count, sizeof(uint32_t)) };
}

void sharing_free(struct sharing *sharing)
{
    free(sharing->last_of_cpu);
    free(sharing->usage_of_touch);
}

static struct usage *usage_at(struct table *usages, uint32_t code, uint32_t offset)
{
    struct usage wanted = { { code, offset } };
    return TABLE_GET(usages, struct usage, &wanted.key);
}

static void find_usages(struct sharing *sharing, struct table *usages, const struct visit *visits,
                        size_t count)
{
    for (const struct visit *visit = visits; visit < visits + count; visit++) {
        EACH_TOUCH(touch, visit) {
            const struct usage *usage = usage_at(usages, touch_code(sharing->evidence, touch), touch->offset);
            sharing->usage_of_touch[touch - sharing->evidence->touches] =
                (uint32_t)TABLE_INDEX(usages, usage);
        }
    }
}

static struct usage *usage_of(const struct sharing *sharing, struct table *usages, const struct touch *touch)
{
    return TABLE_AT(usages, struct usage, sharing->usage_of_touch[touch - sharing->evidence->touches]);
}

/* Whether a visit uses some of the bytes of `touch`. Its touches follow each other too closely to count
 * apart. */
static bool overlap(const struct touch *touch, const struct visit *visit, bool only_writes)
{
    EACH_TOUCH(other, visit)
        if ((!only_writes || other->op & ACCESS_WRITE) &&
            other->offset < touch->offset + MAX(touch->size, 1) &&
            touch->offset < other->offset + MAX(other->size, 1))
            return true;
    return false;
}

static void count_neighbours(struct neighbours *counts, const struct visit *visit, const struct touch *touch,
                             const struct visit *own, const struct visit *other)
{
    if (own) {
        counts->own++;
        counts->own_gaps += fabs((double)(visit - own));
        counts->own_same += overlap(touch, own, false);
        counts->hits += !other;
    }
    if (!other)
        return;
    bool same = overlap(touch, other, other->writes);
    bool both_write = other->writes && touch->op & ACCESS_WRITE;
    double weight = visit_pressure(other);
    counts->misses++;
    counts->other_weight += weight;
    counts->other_squares += weight * weight;
    counts->other_same += weight * same;
    counts->same_misses += same;
    counts->rivals += same && both_write;
    counts->write_misses += both_write;
}

/* Forwards and backwards over the visits of a line; or if `folded`, of all lines as if they were one. */
static void sweep_visits(struct sharing *sharing, struct table *usages, const struct visit *visits,
                         size_t count, bool folded)
{
    for (int backwards = 0; backwards < 2 && count > 1; backwards++) {
        struct sweep sweep = { 0 };
        for (size_t i = 0; i < count; i++) {
            const struct visit *visit = &visits[backwards ? count - 1 - i : i];
            const struct visit *own = sharing->last_of_cpu[visit->cpu];
            bool any =
                visit->readers_disturb || (folded && visit->writes && !sweep_other(&sweep, visit, true));
            const struct visit *other = sweep_other(&sweep, visit, !any);
            if (other && own && (backwards ? other > own : other < own))
                other = NULL;
            EACH_TOUCH(touch, visit) {
                struct usage *usage = usage_of(sharing, usages, touch);
                count_neighbours(folded ? &usage->on_any_line : &usage->on_line, visit, touch, own, other);
            }
            sharing->last_of_cpu[visit->cpu] = visit;
            sweep_pass(&sweep, visit);
        }
        for (size_t i = 0; i < count; i++)
            sharing->last_of_cpu[visits[i].cpu] = NULL;
    }
}

static void add_neighbours(struct neighbours *sum, const struct neighbours *part)
{
    *sum = (struct neighbours){
        sum->misses + part->misses,
        sum->hits + part->hits,
        sum->other_weight + part->other_weight,
        sum->other_same + part->other_same,
        sum->same_misses + part->same_misses,
        sum->rivals + part->rivals,
        sum->own + part->own,
        sum->own_same + part->own_same,
        sum->other_squares + part->other_squares,
        sum->own_gaps + part->own_gaps,
        sum->write_misses + part->write_misses,
    };
}

static double others_part(const struct neighbours *counts)
{
    return counts->other_weight > 0 ? counts->other_same / counts->other_weight : 0;
}

/* How many misses of equal weight would make that part as certain. */
static double effective_misses(const struct neighbours *counts)
{
    return counts->other_squares > 0 ? counts->other_weight * counts->other_weight / counts->other_squares
                                     : 0;
}

static double own_part(const struct neighbours *counts)
{
    return (counts->own_same + 1) / (counts->own + 1);
}

/* Each pair of visits is counted from both ends. */
static double deviation(double part, double count)
{
    return sqrt(part * (1 - part) / MAX(count / 2, 1));
}

static float false_part_of(const struct neighbours *counts)
{
    if (counts->misses < LEAST_MISSES)
        return FALSE_PART_UNKNOWN;
    double x = others_part(counts), y = own_part(counts);
    /* Users who spread over the same fields have x = y, and few samples can make x seem less. */
    bool shared = counts->same_misses >= 2;
    if (x >= y - (shared ? 3 : 2) * hypot(deviation(y, effective_misses(counts)), deviation(y, counts->own)))
        return shared ? 0 : FALSE_PART_UNKNOWN;
    double m = counts->misses / (counts->misses + counts->hits + 1);
    /* Samples come at an even pace, so among many users none has two in a row, as its accesses do. */
    if (counts->own_gaps > MANY_USERS * counts->own)
        m = MIN(m, 1 - counts->own / counts->own_gaps);
    return (float)(1 - x / (x * m + y * (1 - m)));
}

/* Lines laid over each other show false sharing that is there. They show true sharing only where each
 * instruction keeps to one offset, and so to one field. */
static float folded_false_part(const struct neighbours *counts)
{
    return !counts->same_misses || counts->own_same == counts->own ? false_part_of(counts)
                                                                   : FALSE_PART_UNKNOWN;
}

/* From the most particular counts that can tell. */
static void decide(struct usage *usage, const struct usage *of_code, const struct usage *of_offset)
{
    double usual = others_part(&of_code->on_line);
    bool unusual =
        fabs(others_part(&usage->on_line) - usual) > 3 * deviation(usual, effective_misses(&usage->on_line));
    const struct neighbours *choices[] = { unusual ? &usage->on_line : &of_code->on_line, &of_code->on_line,
                                           &of_offset->on_line, &of_code->on_any_line };
    for (size_t i = 0; i < ARRAY_SIZE(choices); i++) {
        const struct neighbours *counts = choices[i];
        usage->false_part =
            counts == &of_code->on_any_line ? folded_false_part(counts) : false_part_of(counts);
        /* Where others write this offset on other lines, a few misses can pass it by. */
        double by_chance = of_code->on_any_line.same_misses > 1
                               ? others_part(&of_code->on_any_line) * counts->misses
                               : INFINITY;
        if (!counts->same_misses && counts->misses < SURE_MISSES && by_chance < LEAST_MISSES)
            usage->false_part = FALSE_PART_UNKNOWN;
        usage->rivalled = counts->rivals * RIVAL_PART > counts->same_misses;
        if (usage->false_part >= 0)
            return;
    }
}

static void decide_all(struct table *usages)
{
    size_t count = usages->count;
    for (int pass = 0; pass < 2; pass++) {
        for (size_t i = 0; i < count; i++) {
            struct usage usage = *TABLE_AT(usages, struct usage, i);
            usage_at(usages, ANY, usage.key.offset);
            struct usage *of_code = usage_at(usages, usage.key.code, ANY);
            struct usage *of_offset = usage_at(usages, ANY, usage.key.offset);
            if (pass) {
                decide(TABLE_AT(usages, struct usage, i), of_code, of_offset);
                continue;
            }
            add_neighbours(&of_code->on_line, &usage.on_line);
            add_neighbours(&of_code->on_any_line, &usage.on_any_line);
            add_neighbours(&of_offset->on_line, &usage.on_line);
        }
    }
}

/* A thread that has just pulled the line to write truly shared bytes, or is about to, would wait for it
 * wherever the bytes that it reads beside them lay:
 *
 *     lock cmpxchg %ecx,(%rdi)    takes a readers' lock
 *     movzbl 8(%rdi),%eax         reads a flag; if this did not miss, the unlock would
 */
static void find_rides(const struct sharing *sharing, struct table *usages, const struct visit *visit)
{
    float least = 1;
    EACH_TOUCH(write, visit)
        if (write->op & ACCESS_WRITE && write->false_part >= 0)
            least = MIN(least, write->false_part);
    EACH_TOUCH(read, visit) {
        if (read->op != ACCESS_READ || overlap(read, visit, true))
            continue;
        struct usage *usage = usage_of(sharing, usages, read);
        usage->reads++;
        usage->rides += least < read->false_part;
        usage->ridden_part += least < read->false_part ? least : 0;
        read->false_part = MIN(read->false_part, least);
    }
}

/* A sample cannot always see that far back. An instruction that is mostly seen beside such a write always is.
 */
static void extend_rides(const struct sharing *sharing, struct table *usages, const struct visit *visit)
{
    EACH_TOUCH(read, visit) {
        const struct usage *usage = usage_of(sharing, usages, read);
        if (read->op == ACCESS_READ && 2 * usage->rides > usage->reads)
            read->false_part = MIN(read->false_part, (float)(usage->ridden_part / usage->rides));
    }
}

static int compare_times(const void *left, const void *right)
{
    const struct visit *a = left, *b = right;
    return COMPARE(a->time, b->time) ?: COMPARE(a->touches, b->touches);
}

bool sharing_judge(struct sharing *sharing, const struct group *group)
{
    const struct evidence *evidence = sharing->evidence;
    CLEANUP(table_free) struct table usages = { 0 };
    size_t count;
    AUTO_FREE struct visit *visits = group_visits(group, &count);
    find_usages(sharing, &usages, visits, count);
    for (size_t first = 0, end = 1; first < count; first = end++) {
        while (end < count && visits[end].touches->line == visits[first].touches->line)
            end++;
        sweep_visits(sharing, &usages, visits + first, end - first, false);
    }
    bool many = group->lines.count >= BUFFER_LINES;
    bool apart = many && buffers_fields_are_apart(evidence, visits, count);
    if (group->lines.count > 1 && group->lines.items[group->lines.count - 1]->thin) {
        sort(visits, count, sizeof *visits, compare_times);
        sweep_visits(sharing, &usages, visits, count, true);
    }
    struct neighbours all = { 0 };
    TABLE_EACH(struct usage, usage, &usages)
        add_neighbours(&all, &usage->on_line);
    decide_all(&usages);
    bool buffer = many && !apart &&
                  buffers_match(evidence, visits, count,
                                (struct handovers){ all.misses, all.same_misses, all.write_misses });
    for (size_t i = 0; i < count; i++) {
        EACH_TOUCH(touch, &visits[i]) {
            const struct usage *usage = usage_of(sharing, &usages, touch);
            touch->false_part = buffer ? 0 : usage->false_part;
            if (apart && touch->false_part < 0 && (!visits[i].writes || !all.write_misses))
                touch->false_part = 1;
            touch->flags = usage->rivalled ? touch->flags | TOUCH_RIVALLED : touch->flags & ~TOUCH_RIVALLED;
        }
        find_rides(sharing, &usages, &visits[i]);
    }
    for (size_t i = 0; i < count; i++)
        extend_rides(sharing, &usages, &visits[i]);
    return buffer;
}
