#include "fix/conflicts.h"

#include "base/table.h"

/* Of a finding's weight: a pair of fields with less between them is left as it is. */
#define LEAST_SHARE 0.02
/* Of an access: with less false sharing than this, parting it from its neighbours gains it nothing. */
#define LEAST_FALSE_SHARE 0.2

/* A reference, and who uses its field. Threads are bits. */
struct user {
    const struct memory_ref *ref;
    uint64_t field_offset; /* in the outermost type, with each index taken as 0 */
    uint64_t threads;
    uint64_t field_threads, field_writers;
    double field_share, field_false_share; /* of the finding; and the part of that which is false sharing */
    bool field_rivalled;
};

struct pairing {
    const struct naming *naming;
    struct user *users;
    bool has_allocator;
    bool is_spread; /* over several lines, so that two references may be into objects that never meet */
};

static uint64_t offset_below(const struct type_path *path, size_t depth)
{
    uint64_t offset = path->offset;
    for (size_t i = depth; i < path->count; i++)
        offset += path->steps[i].member ? path->steps[i].member->offset : 0;
    return offset;
}

bool conflicts_same_field(const struct naming *naming, const struct memory_ref *a, const struct memory_ref *b)
{
    if (!a->type || !b->type)
        return a->access->offset == b->access->offset || memory_ref_inseparable(a, b);
    if (naming->finding->line_count <= 1)
        return a->address == b->address || memory_ref_inseparable(a, b);
    return type_equal(a->type, b->type) &&
           offset_below(&a->path, 0) - a->path.offset == offset_below(&b->path, 0) - b->path.offset;
}

static struct user *find_users(const struct naming *naming)
{
    struct user *users = xcalloc(naming->all_count, sizeof *users), *end = users + naming->all_count;
    CLEANUP(table_free) struct table tids = { 0 };
    for (size_t i = 0; i < naming->all_count; i++) {
        const struct memory_ref *ref = users[i].ref = &naming->all_refs[i];
        users[i].field_offset = ref->type ? offset_below(&ref->path, 0) : 0;
        for (size_t j = 0; j < ref->access->thread_count; j++)
            users[i].threads |= UINT64_C(1)
                                << table_add_word(&tids, (uint32_t)ref->access->threads[j].tid) % 64;
    }
    for (struct user *user = users; user < end; user++) {
        for (const struct user *other = users; other < end; other++) {
            if (!conflicts_same_field(naming, user->ref, other->ref))
                continue;
            user->field_threads |= other->threads;
            user->field_writers |= other->ref->access->writes ? other->threads : 0;
            user->field_share += other->ref->share;
            user->field_false_share += other->ref->share * other->ref->false_share;
            user->field_rivalled |= other->ref->rivalled;
        }
    }
    return users;
}

static bool is_one_thread(uint64_t threads)
{
    return threads && !(threads & (threads - 1));
}

/* Whether the writes of one take the line from the other. */
static bool disturbs(const struct user *writer, const struct user *other)
{
    if (is_one_thread(writer->threads | other->threads))
        return false;
    /* A reader of what the same thread writes misses anyway, unless the model says that it would not, or that
     * the writer's own bytes would stay with it. */
    if (is_one_thread(writer->threads | other->field_writers) && other->field_writers)
        return other->ref->false_share > 0.5 ||
               (is_one_thread(writer->field_threads) && writer->ref->false_share > 0.5);
    return MAX(writer->ref->false_share, other->ref->false_share) >= LEAST_FALSE_SHARE;
}

static bool same_code(const struct user *a, const struct user *b, bool to_the_line)
{
    const struct location *first = memory_ref_own_code(a->ref), *second = memory_ref_own_code(b->ref);
    return first && second && first->function && second->function &&
           strcmp(first->function, second->function) == 0 && (!to_the_line || first->line == second->line);
}

/* Whether two fields of one object have different users. Equal sets of threads do not rule that out:
 * goroutines move between threads, and threads change roles. */
static bool have_own_users(const struct pairing *pairing, const struct user *a, const struct user *b)
{
    if (!(a->field_threads & b->field_threads) || !same_code(a, b, false) ||
        a->field_rivalled != b->field_rivalled)
        return true;
    if (pairing->is_spread)
        return false;
    return a->field_threads != b->field_threads || a->field_writers != b->field_writers ||
           memory_ref_is_lock(a->ref) != memory_ref_is_lock(b->ref) || same_code(a, b, true);
}

static void part_fields(const struct pairing *pairing, const struct user *a, const struct user *b,
                        size_t depth, struct conflict *conflict)
{
    if (a->ref->path.steps[depth].member->offset > b->ref->path.steps[depth].member->offset) {
        part_fields(pairing, b, a, depth, conflict);
        return;
    }
    const struct user *lock = memory_ref_is_lock(a->ref) ? a : b;
    /* A thread that only reads a lock spins on it, even if the holder's writes were never sampled. */
    bool is_awaited = memory_ref_is_lock(a->ref) != memory_ref_is_lock(b->ref) &&
                      (!is_one_thread(lock->field_threads) || !lock->field_writers);
    *conflict = (struct conflict){
        is_awaited                               ? PATTERN_LOCK_AND_DATA
        : !a->field_writers != !b->field_writers ? PATTERN_READ_MOSTLY
                                                 : PATTERN_FIELDS,
        a->ref,
        b->ref,
        a->ref->path.steps[depth].from,
        { a->ref->path.steps[depth].member, b->ref->path.steps[depth].member },
        .start = b->ref->address - offset_below(&b->ref->path, depth),
    };
    for (const struct type_step *step = b->ref->path.steps + depth;
         step < b->ref->path.steps + b->ref->path.count; step++)
        conflict->start -= step->member || step->any_index ? 0 : step->index * step->from->element->size;
}

/* Whether the accesses through an array, on the line of `ref`, cover more bytes than one such array has. Then
 * it is the objects around the arrays that are neighbours. */
static bool spills(const struct pairing *pairing, const struct memory_ref *ref, size_t depth)
{
    const struct type *array = ref->path.steps[depth].from;
    uint64_t first = UINT64_MAX, last = 0;
    for (size_t i = 0; i < pairing->naming->all_count; i++) {
        const struct memory_ref *other = pairing->users[i].ref;
        if (other->line == ref->line && other->type && depth < other->path.count &&
            type_equal(other->path.steps[depth].from, array)) {
            first = MIN(first, other->address);
            last = MAX(last, other->address);
        }
    }
    return array->count > 1 && last - first >= array->size;
}

/* The innermost array of which two references can be different elements. `distance` is that of their objects.
 */
static const struct type *array_between(const struct pairing *pairing, const struct memory_ref *a,
                                        const struct memory_ref *b, uint64_t distance)
{
    size_t common = MIN(MIN(a->path.count, b->path.count), type_path_fork(&a->path, &b->path));
    bool is_exact = a->line == b->line && a->has_start && b->has_start;
    for (size_t i = 0; is_exact && a->start == b->start && i < common; i++)
        if (!a->path.steps[i].member && a->path.steps[i].index != b->path.steps[i].index)
            return a->path.steps[i].from;
    for (size_t i = common; !is_exact && i-- > 0;) {
        const struct type *array = a->path.steps[i].from;
        if (!a->path.steps[i].member && array->element->size && !spills(pairing, a, i) &&
            (a->line != b->line || distance % array->element->size == 0))
            return array;
    }
    return NULL;
}

/* Without the allocation log, objects that do not lie as an array's elements would are taken for blocks. */
static bool in_separate_blocks(const struct memory_ref *a, const struct memory_ref *b, uint64_t distance)
{
    if (a->block_size && b->block_size && a->line == b->line)
        return a->block_start != b->block_start;
    if (a->kind != OBJECT_HEAP)
        return false;
    if (!a->type || !type_equal(a->type, b->type))
        return true;
    return a->line == b->line && !a->is_element && !b->is_element && a->type->size &&
           (distance % a->type->size ||
            (distance > a->type->size && a->language != LANGUAGE_GO && a->language != LANGUAGE_RUST &&
             distance <= (a->type->size + 8 + 15) / 16 * 16 + 16));
}

static bool has_count_before(const struct memory_ref *count, const struct memory_ref *object)
{
    return count->type && object->type && count->line == object->line &&
           libraries_is_count_block(count->type->name) && object->has_start &&
           object->start - count->start <= 2 * sizeof(uint64_t) + sizeof(void *) && memory_ref_is_own(object);
}

/* The user's struct in which `data` lies, if a library's type holds it, as RwLock<Table> does, and `holder`
 * is in that type's own bytes. */
static const struct type *held_type(const struct memory_ref *holder, const struct memory_ref *data)
{
    if (!holder->has_start || !data->has_start || holder->start != data->start ||
        holder->path.end != PATH_LEAF || type_path_fork(&holder->path, &data->path) != SIZE_MAX)
        return NULL;
    for (size_t i = holder->path.count; i < data->path.count; i++)
        if (memory_ref_owns(data, data->path.steps[i].from))
            return data->path.steps[i].from;
    return NULL;
}

/* False if the two are not in each other's way. */
static bool part_one_type(const struct pairing *pairing, const struct user *a, const struct user *b,
                          struct conflict *conflict)
{
    const struct memory_ref *low = a->ref, *high = b->ref;
    unsigned line_size = pairing->naming->line_size;
    uint64_t starts[] = { low->address - a->field_offset, high->address - b->field_offset };
    uint64_t distance = MAX(starts[0], starts[1]) - MIN(starts[0], starts[1]);
    size_t fork = type_path_fork(&low->path, &high->path);
    bool one_line = low->line == high->line;
    bool may_be_one_object = !distance || !one_line || pairing->naming->finding->lines_estimated;
    if (fork != SIZE_MAX && !may_be_one_object) { /* the indexes of arrays below the fork do not count */
        bool indexed = false;
        for (size_t i = 0; i < MAX(low->path.count, high->path.count); i++) {
            bool is_index = (i < low->path.count && !low->path.steps[i].member) ||
                            (i < high->path.count && !high->path.steps[i].member);
            if (is_index && i < fork &&
                (!low->has_start || low->path.steps[i].index != high->path.steps[i].index))
                break;
            indexed |= is_index && i > fork;
        }
        may_be_one_object =
            indexed && !memory_ref_apart(low, high) && distance < low->path.steps[fork].from->size;
    }
    if (fork != SIZE_MAX && may_be_one_object && have_own_users(pairing, a, b)) {
        part_fields(pairing, a, b, fork, conflict);
        return true;
    }
    if (one_line ? !distance || (fork != SIZE_MAX && may_be_one_object)
                 : a->field_rivalled || (!(distance % line_size) && a != b))
        return false;
    conflict->array = array_between(pairing, low, high, distance);
    conflict->type = conflict->array ? conflict->array->element : low->type;
    if (!conflict->array && low->is_variable)
        return false;
    /* Bytes may hold anything. If the allocator is at work between them, they are separate blocks. */
    if (!conflict->array && type_is_bytes(low->type) && pairing->has_allocator) {
        conflict->pattern = PATTERN_BLOCKS;
        return true;
    }
    conflict->pattern = !conflict->array && in_separate_blocks(low, high, distance)     ? PATTERN_BLOCKS
                        : conflict->type->size && conflict->type->size % line_size == 0 ? PATTERN_UNALIGNED
                                                                                        : PATTERN_ELEMENTS;
    return true;
}

static bool part(const struct pairing *pairing, const struct user *a, const struct user *b,
                 struct conflict *conflict)
{
    const struct memory_ref *low = a->ref, *high = b->ref;
    *conflict = (struct conflict){ PATTERN_UNNAMED, low, high };
    bool one_variable = low->is_variable && high->is_variable &&
                        low->variable.linked_address == high->variable.linked_address;
    if (a != b && low->line == high->line && memory_ref_inseparable(low, high))
        return false;
    for (int side = 0; side < 2 && low->type && type_equal(low->type, high->type); side++) {
        const struct memory_ref *holder = side ? high : low, *data = side ? low : high;
        if (held_type(holder, data)) {
            *conflict = (struct conflict){ PATTERN_LOCK_AND_DATA, holder, data, held_type(holder, data) };
            return true;
        }
    }
    if (low->type && type_equal(low->type, high->type) &&
        (one_variable || (!low->is_variable && !high->is_variable)))
        return part_one_type(pairing, a, b, conflict);
    if (low->access->offset == high->access->offset)
        return false;
    if (low->is_variable || high->is_variable) {
        conflict->pattern = one_variable ? PATTERN_UNNAMED : PATTERN_GLOBALS;
        return low->line == high->line && have_own_users(pairing, a, b);
    }
    if (has_count_before(low, high)) {
        *conflict = (struct conflict){ PATTERN_COUNT_AND_OBJECT, low, high, high->type };
        return true;
    }
    if (low->kind == OBJECT_STACK && high->kind == OBJECT_STACK && !low->is_thread_local &&
        !high->is_thread_local && memory_ref_apart(low, high)) {
        conflict->pattern = PATTERN_GLOBALS;
        return true;
    }
    /* Bytes without a type beside a typed object may be its own, reached in another way. */
    bool are_apart = memory_ref_apart(low, high) || low->by_allocator || high->by_allocator;
    if (are_apart && in_separate_blocks(low, high, 0)) {
        conflict->pattern = PATTERN_BLOCKS;
        conflict->type = memory_ref_is_own(high) ? high->type : memory_ref_is_own(low) ? low->type : NULL;
    }
    return true;
}

/* Whether a field is handed from thread to thread along with one that is truly shared, as a slot's payload is
 * with its stamp: it has no user and no writer that the other lacks. In a pool, few of a field's uses are
 * seen. */
static bool rides_with(const struct pairing *pairing, const struct user *rider, const struct user *carrier)
{
    bool is_shared =
        !is_one_thread(rider->field_threads) && rider->field_false_share <= rider->field_share / 2;
    return rider->field_writers && !(rider->field_writers & ~carrier->field_writers) &&
           !(rider->field_threads & ~carrier->field_threads) && !is_one_thread(carrier->field_threads) &&
           carrier->field_false_share < (1 - LEAST_FALSE_SHARE) * carrier->field_share &&
           (is_shared || pairing->is_spread);
}

static bool travel_together(const struct pairing *pairing, const struct user *a, const struct user *b,
                            struct conflict *pair)
{
    size_t fork = a->ref->type && type_equal(a->ref->type, b->ref->type)
                      ? type_path_fork(&a->ref->path, &b->ref->path)
                      : SIZE_MAX;
    if (fork == SIZE_MAX || !(rides_with(pairing, a, b) || rides_with(pairing, b, a)))
        return false;
    part_fields(pairing, a, b, fork, pair);
    return true;
}

/* One that can be named is more use than a heavier one that cannot. */
static int compare_conflicts(const void *left, const void *right)
{
    const struct conflict *a = left, *b = right;
    return COMPARE(a->pattern == PATTERN_UNNAMED, b->pattern == PATTERN_UNNAMED) ?: COMPARE(b->weight, a->weight) ?:
           COMPARE(a->low, b->low) ?: COMPARE(a->high, b->high);
}

struct conflicts conflicts_find(const struct naming *naming)
{
    AUTO_FREE struct user *users = find_users(naming);
    const struct user *end = users + naming->all_count;
    struct pairing pairing = { naming, users, .is_spread = naming->finding->line_count > 1 };
    /* A line that is contended has a writer, sampled or not. */
    bool any_writes = false;
    for (const struct user *user = users; user < end; user++) {
        any_writes |= user->ref->access->writes;
        pairing.has_allocator |= user->ref->by_allocator;
    }
    struct conflicts conflicts = { 0 };
    for (const struct user *a = users; a < end; a++) {
        /* One row may stand for all the elements of a pool, and so conflict with itself. */
        for (const struct user *b = a + !(pairing.is_spread && a->ref->access->size > a->ref->size); b < end;
             b++) {
            bool meet = ((a->ref->access->writes || !any_writes) && disturbs(a, b)) ||
                        (b->ref->access->writes && disturbs(b, a));
            struct conflict conflict;
            bool are_companions = travel_together(&pairing, a, b, &conflict);
            if (!are_companions &&
                (!meet || a->field_share + b->field_share < LEAST_SHARE || !part(&pairing, a, b, &conflict)))
                continue;
            conflict.weight = MIN(a->field_share, b->field_share) + a->ref->share + b->ref->share;
            if (are_companions)
                VEC_PUSH(&conflicts.companions, conflict);
            else
                VEC_PUSH(&conflicts.list, conflict);
        }
    }
    VEC_SORT(&conflicts.list, compare_conflicts);
    return conflicts;
}

void conflicts_free(struct conflicts *conflicts)
{
    VEC_FREE(&conflicts->list);
    VEC_FREE(&conflicts->companions);
}
