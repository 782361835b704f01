/* A Python program has no say in the layout of its objects, so an object is one unit, and the one that
 * threads write is the subject of its whole line. Subjects that one function uses make one finding. */
#include "symbols/ownership.h"
#include "target/scripts.h"
#include "units/provider.h"

enum {
    LINE_OBJECTS = 8,
    MUTEX = 10, /* in the header of a free-threaded build, like the next two */
    SHARED_COUNT = 16,
    HEADER_BYTES = 32,
    /* An update reads four or five words of the header first, and the first of them takes the stall. An
     * object whose header is written more seldom than this is mostly used without counting. */
    READS_PER_UPDATE = 32,
    LEAST_WAITS = 3,
    /* A function that has this part of a subject's samples ties it to its others; and waits that are this
     * part of them make it a lock. */
    TELLING_PART = 4,
};

struct python_subject {
    struct unit_subject subject;
    uint32_t node;
    uint64_t samples, waits;
    uint64_t writes[SUBJECT_DATA + 1]; /* by kind */
};

/* A subject or a function, in sets that are one finding for each kind. */
struct python_node {
    struct {
        const void *identity;
        uint64_t is_apart;
    } key;
    uint32_t parent; /* its index */
    struct python_subject *subject;
};

struct subject_use {
    struct {
        uint32_t subject, function;
    } key;
    uint64_t samples;
};

struct placed_function {
    uint64_t key;
    const char *name;
};

struct python_units {
    const struct trace *trace;
    struct table nodes, uses, functions;
    struct arena arena;
};

/* The users of one object on one line. */
struct line_object {
    const struct script_object *object;
    uint64_t writes, header_uses, header_writes;
    int32_t tid;
    bool is_shared;
};

static void *python_open(const struct trace *trace)
{
    if (!scripts_exist(trace->target))
        return NULL;
    struct python_units *state = xcalloc(1, sizeof *state);
    state->trace = trace;
    return state;
}

static void python_close(void *context)
{
    struct python_units *state = context;
    table_free(&state->nodes);
    table_free(&state->uses);
    table_free(&state->functions);
    arena_free(&state->arena);
    free(state);
}

static struct python_node *node_at(const struct python_units *state, uint32_t index)
{
    return TABLE_AT(&state->nodes, struct python_node, index);
}

static uint32_t node_of(struct python_units *state, const void *identity, bool is_apart)
{
    uint32_t count = (uint32_t)state->nodes.count;
    struct python_node wanted = { { identity, is_apart }, count };
    struct python_node *node = TABLE_GET(&state->nodes, struct python_node, &wanted.key);
    if (state->nodes.count > count)
        *node = wanted;
    return (uint32_t)TABLE_INDEX(&state->nodes, node);
}

static uint32_t root_of(const struct python_units *state, uint32_t index)
{
    while (node_at(state, index)->parent != index)
        index = node_at(state, index)->parent = node_at(state, node_at(state, index)->parent)->parent;
    return index;
}

static void unite(const struct python_units *state, uint32_t a, uint32_t b)
{
    a = root_of(state, a);
    b = root_of(state, b);
    node_at(state, MAX(a, b))->parent = MIN(a, b);
}

static struct python_subject *subject_of(struct python_units *state, const struct script_object *object,
                                         bool is_apart)
{
    uint32_t index = node_of(state, object, is_apart);
    struct python_node *node = node_at(state, index);
    if (!node->subject) {
        node->subject = ARENA_NEW(&state->arena, struct python_subject, 1);
        *node->subject =
            (struct python_subject){ { object, is_apart ? SUBJECT_NEIGHBOUR : SUBJECT_COUNT }, index };
    }
    return node->subject;
}

/* The innermost of the program's own, or else the innermost. */
static const char *function_at(struct python_units *state, struct place place)
{
    struct placed_function *known = TABLE_GET(&state->functions, struct placed_function, &place.offset);
    const struct frame *frames;
    for (size_t i = known->name ? 0 : symbols_frames(state->trace->symbols, place, &frames), own = 0;
         i-- > 0;) {
        bool is_own = !ownership_is_library_file(frames[i].file);
        known->name = is_own || !own ? frames[i].function : known->name;
        own |= is_own;
    }
    return known->name;
}

static void add_use(struct python_units *state, struct python_subject *subject, struct call_stack stack,
                    uint64_t samples)
{
    if (!stack.count || !place_is_script(stack.frames[stack.count - 1]))
        return;
    uint32_t function = node_of(state, function_at(state, stack.frames[stack.count - 1]), false);
    TABLE_GET(&state->uses, struct subject_use, ((uint32_t[]){ subject->node, function }))->samples +=
        samples;
    subject->samples += samples;
}

static const struct script_object *object_of(const struct python_units *state, const struct unit_query *query)
{
    return scripts_object(state->trace->target, query->pid, query->address, query->time);
}

static bool is_in_header(const struct script_object *object, const struct unit_query *query)
{
    return object && query->address - object->address < HEADER_BYTES;
}

static size_t find_objects(const struct python_units *state, const struct unit_query *queries, size_t count,
                           struct line_object *objects)
{
    size_t found = 0;
    for (const struct unit_query *query = queries; query < queries + count; query++) {
        const struct script_object *object = object_of(state, query);
        size_t i = 0;
        while (i < found && objects[i].object != object)
            i++;
        if (i == LINE_OBJECTS)
            continue;
        if (i == found)
            objects[found++] = (struct line_object){ object, .tid = query->tid };
        objects[i].writes += !!(query->op & ACCESS_WRITE);
        objects[i].header_uses += is_in_header(object, query);
        objects[i].header_writes += is_in_header(object, query) && query->op & ACCESS_WRITE;
        objects[i].is_shared |= objects[i].tid != query->tid;
    }
    return found;
}

static enum subject_kind kind_at(uint64_t offset)
{
    return offset == MUTEX ? SUBJECT_LOCK : offset < HEADER_BYTES ? SUBJECT_COUNT : SUBJECT_DATA;
}

/* A stall on a count is seen at the loads before it more often than at the store, which the hardware may not
 * sample at all. So an object that several use is the subject even if no write to the line was seen. */
static const struct line_object *choose_subject(const struct line_object *objects, size_t count)
{
    const struct line_object *best = objects;
    for (const struct line_object *next = objects; next < objects + count; next++)
        if ((COMPARE(next->is_shared && next->writes, best->is_shared && best->writes)
                 ?: COMPARE(next->writes, best->writes) ?: COMPARE(next->is_shared, best->is_shared)) > 0)
            best = next;
    return best;
}

static void learn_line(struct python_units *state, const struct unit_query *queries, size_t count,
                       struct memory_unit *found)
{
    struct line_object objects[LINE_OBJECTS];
    const struct line_object *chosen = choose_subject(objects, find_objects(state, queries, count, objects));
    for (size_t i = 0; !chosen->object && i < count; i++)
        found[i].is_fleeting = queries[i].code.image && ownership_is_interpreter(queries[i].code.image->path);
    if (!chosen->object)
        return;
    struct python_subject *first = subject_of(state, chosen->object, !chosen->is_shared);
    bool is_counted = chosen->header_writes * READS_PER_UPDATE >= chosen->header_uses;
    for (size_t i = 0; i < count; i++) {
        const struct unit_query *query = &queries[i];
        const struct script_object *object = object_of(state, query);
        struct python_subject *subject =
            object && !chosen->is_shared ? subject_of(state, object, true) : first;
        unite(state, subject->node, first->node);
        found[i].subject = &subject->subject;
        found[i].begins_update = is_counted && object == chosen->object && is_in_header(object, query);
        if (object && object == subject->subject.object && query->op & ACCESS_WRITE)
            subject->writes[kind_at(query->address - object->address)]++;
        if (!i || query->time != queries[i - 1].time)
            add_use(state, subject, (struct call_stack){ query->callers, query->caller_count }, 1);
    }
}

static void python_learn(void *context, const struct unit_query *queries, size_t count,
                         struct memory_unit *found)
{
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && queries[end].line == queries[first].line)
            end++;
        learn_line(context, queries + first, end - first, found + first);
    }
}

static void settle_kind(struct python_subject *found)
{
    struct unit_subject *subject = &found->subject;
    const uint64_t *writes = found->writes;
    if (subject->kind == SUBJECT_NEIGHBOUR)
        return;
    if (subject->object->flags & JIT_SCRIPT_GIL)
        subject->kind = SUBJECT_GIL;
    else if (subject->object->flags & JIT_SCRIPT_LOCK || writes[SUBJECT_LOCK] > writes[SUBJECT_COUNT] ||
             (found->waits >= LEAST_WAITS && TELLING_PART * found->waits >= found->samples))
        subject->kind = SUBJECT_LOCK;
    else if (writes[SUBJECT_DATA] > writes[SUBJECT_COUNT])
        subject->kind = SUBJECT_DATA;
    subject->offset = subject->kind == SUBJECT_COUNT  ? SHARED_COUNT
                      : subject->kind == SUBJECT_LOCK ? MUTEX
                                                      : 0;
    subject->size = subject->kind == SUBJECT_LOCK ? 1 : 8;
}

static void python_learn_locks(void *context, const struct lock_times *times)
{
    struct python_units *state = context;
    TABLE_EACH(const struct lock_use, use, &times->uses) {
        const struct script_object *object =
            use->stack.frames ? scripts_object(state->trace->target, use->pid, use->key.word, use->time)
                              : NULL;
        if (!object)
            continue;
        struct python_subject *subject = subject_of(state, object, false);
        subject->waits += use->samples + use->polled_sleeps;
        add_use(state, subject, use->stack, use->samples + use->polled_sleeps);
    }
    TABLE_EACH(struct subject_use, use, &state->uses) {
        const struct python_subject *subject = node_at(state, use->key.subject)->subject;
        bool is_written = subject->waits + subject->writes[0] + subject->writes[1] + subject->writes[2] > 0;
        if (is_written && TELLING_PART * use->samples >= subject->samples)
            unite(state, use->key.subject, use->key.function);
    }
    TABLE_EACH(struct python_node, node, &state->nodes) {
        if (!node->subject)
            continue;
        settle_kind(node->subject);
        node->subject->subject.finding = (uint64_t)root_of(state, node->subject->node) * SUBJECT_KIND_COUNT +
                                         node->subject->subject.kind + 1;
    }
}

static bool python_find(void *context, const struct unit_query *query, struct memory_unit *found)
{
    const struct python_units *state = context;
    struct python_node wanted = { { object_of(state, query) } };
    const struct python_node *node = TABLE_FIND(&state->nodes, struct python_node, &wanted.key);
    *found = (struct memory_unit){ .subject = node && node->subject ? &node->subject->subject : NULL };
    return found->subject;
}

const struct unit_provider cpython_units = { python_open, python_close, .learn = python_learn,
                                             .learn_locks = python_learn_locks, .find = python_find };
