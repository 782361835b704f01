#include "contention/moving.h"

#include "decode/pauses.h"

enum {
    RECENT_OBJECTS = 8, /* as many as fit on a line */
    MOST_STRAYS = 50,   /* one touch in so many may be of another object, or far from the rest */
};

struct recent_object {
    struct java_place place; /* its offset is that of the line, and may be negative */
    uint32_t epoch;
};

struct field_use {
    struct {
        const char *owner, *field, *function;
        uint64_t op;
    } key;
    uint32_t code;
};

static struct java_access access_of(const struct evidence *evidence, const struct jvm *jvm,
                                    const struct touch *touch)
{
    return (struct java_access){ jvm, evidence->sites.items[touch->site].place,
                                 evidence->lines.items[touch->line].address + touch->offset, touch->time };
}

static struct java_place *place_of(const struct evidence *evidence, const struct touch *touch)
{
    return &evidence->java_places[touch - evidence->touches];
}

static void remember(struct recent_object *recent, size_t *count, struct recent_object object)
{
    for (size_t i = 0; i < MIN(*count, (size_t)RECENT_OBJECTS); i++) {
        if (recent[i].place.offset == object.place.offset) {
            recent[i] = object;
            return;
        }
    }
    recent[(*count)++ % RECENT_OBJECTS] = object;
}

/* A touch of unknown place lies in an object that another showed in the same epoch. In another epoch the
 * object may have gone, so the touch must be known to use that class. */
static void share_places(const struct evidence *evidence, const struct line *line, bool backwards)
{
    struct recent_object recent[RECENT_OBJECTS];
    size_t count = 0;
    for (size_t i = 0; i < line->visit_count; i++) {
        const struct visit *visit = &line->visits[backwards ? line->visit_count - 1 - i : i];
        EACH_TOUCH(touch, visit) {
            struct java_place *place = place_of(evidence, touch);
            if (place->size)
                remember(recent, &count,
                         (struct recent_object){ { place->class, place->offset - touch->offset, place->size },
                                                 visit->epoch });
            for (size_t j = 0; !place->size && j < MIN(count, (size_t)RECENT_OBJECTS); j++) {
                struct java_place known = recent[j].place;
                known.offset += touch->offset;
                bool is_same_epoch = recent[j].epoch == visit->epoch && visit->epoch != EPOCH_OF_PAUSE;
                if (known.offset < known.size && (place->class ? place->class == known.class : is_same_epoch))
                    *place = known;
            }
        }
    }
}

static void locate_line(const struct evidence *evidence, const struct pauses *pauses, const struct jvm *jvm,
                        const struct line *line)
{
    if (jvm_heap_holds(&jvm->facts, line->address))
        EACH_VISIT(visit, line)
            visit->epoch = pauses_epoch(pauses, line->pid, visit->time);
    EACH_TOUCH(touch, line) {
        struct java_access access = access_of(evidence, jvm, touch);
        *place_of(evidence, touch) = java_names_find(evidence->java, &access);
    }
    share_places(evidence, line, false);
    share_places(evidence, line, true);
}

/* The innermost method that is not the JDK's, or NULL. */
static const char *own_method(struct symbols *symbols, const struct site *site)
{
    for (size_t i = 0; i <= site->caller_count; i++) {
        struct place place = i ? site->callers[i - 1] : site->place;
        place.offset -= i > 0; /* into the call */
        const struct frame *frames;
        for (size_t j = 0, count = symbols_frames(symbols, place, &frames); j < count; j++)
            if (!java_is_library(frames[j].function))
                return frames[j].function;
    }
    return NULL;
}

/* All AtomicLongs have one field, and all arrays of long one class: there the user's method tells problems
 * apart.
 */
static void unite_codes(struct evidence *evidence)
{
    CLEANUP(table_free) struct table uses = { 0 };
    AUTO_FREE uint8_t *ops = xcalloc(evidence->sites.count, sizeof *ops);
    EACH_TOUCH(touch, evidence)
        ops[touch->site] |= touch->op;
    VEC_EACH(site, &evidence->sites) {
        uint32_t index = (uint32_t)(site - evidence->sites.items);
        struct java_place place = java_names_of_code(evidence->java, site->place);
        const struct java_field *field = java_field_at(place);
        if (!field)
            continue;
        bool is_general = place.class->kind == JIT_CLASS_ARRAY || java_is_library(field->owner);
        struct field_use wanted = { { field->owner, field->name,
                                      is_general ? own_method(evidence->trace->symbols, site) : NULL,
                                      ops[index] } };
        size_t known = uses.count;
        struct field_use *use = TABLE_GET(&uses, struct field_use, &wanted.key);
        use->code = uses.count > known ? index : use->code;
        site->code = use->code;
    }
}

bool moving_prepare(struct evidence *evidence, struct error *error)
{
    const struct target *target = evidence->trace->target;
    CLEANUP(pauses_free) struct pauses pauses = { 0 };
    if (!jit_has_jvm(target))
        return true;
    if (!pauses_read(&pauses, evidence->trace, error))
        return false;
    evidence->java = java_names_new();
    evidence->java_places = xcalloc(evidence->touch_count, sizeof *evidence->java_places);
    VEC_EACH(line, &evidence->lines) {
        const struct jvm *jvm = jit_jvm(target, line->pid, line->time);
        for (size_t i = 0; jvm && i < line->touch_count; i++) {
            struct java_access access = access_of(evidence, jvm, &line->touches[i]);
            java_names_learn(evidence->java, &access);
        }
    }
    VEC_EACH(line, &evidence->lines) {
        const struct jvm *jvm = jit_jvm(target, line->pid, line->time);
        if (jvm)
            locate_line(evidence, &pauses, jvm, line);
    }
    unite_codes(evidence);
    return true;
}

/* The offset in the object that is to be the line's first byte, by the best known line. */
static uint64_t choose_origin(const struct evidence *evidence, const struct line *line)
{
    uint64_t origin = 0, end = 0;
    EACH_TOUCH(touch, line) {
        const struct java_place *place = place_of(evidence, touch);
        if (touch->share > 0 && place->size) {
            origin = place->offset - touch->offset;
            end = MAX(end, place->offset + touch->size);
        }
    }
    return end <= evidence->line_size ? 0 : origin;
}

/* Whether nearly all touches are near the origin, and in the same object as the touch before. */
static bool is_of_one_object(const struct evidence *evidence, const struct group *group, uint64_t origin)
{
    size_t touches = 0, strays = 0;
    VEC_EACH(line, &group->lines) {
        const struct visit *last_visit = NULL;
        uint64_t last_start = 0;
        EACH_VISIT(visit, *line) {
            EACH_TOUCH(touch, visit) {
                const struct java_place *place = place_of(evidence, touch);
                if (touch->share <= 0 || !place->size)
                    continue;
                uint64_t start = touch->offset - place->offset;
                touches++;
                strays += place->offset - origin >= evidence->line_size ||
                          (last_visit && last_visit->epoch == visit->epoch && start != last_start);
                last_visit = visit;
                last_start = start;
            }
        }
    }
    return touches && strays * MOST_STRAYS <= touches;
}

void moving_align(const struct evidence *evidence, const struct group *group)
{
    if (!evidence->java || evidence->line_size != evidence->trace->line_size)
        return;
    uint64_t origin = choose_origin(evidence, group->lines.items[0]);
    if (!is_of_one_object(evidence, group, origin))
        return;
    VEC_EACH(line, &group->lines) {
        (*line)->is_aligned = true;
        EACH_TOUCH(touch, *line) {
            const struct java_place *place = place_of(evidence, touch);
            if (place->size && place->offset - origin <= evidence->line_size - MAX(touch->size, 1U))
                touch->offset = (uint16_t)(place->offset - origin);
        }
    }
}

bool moving_is_warm_up(const struct evidence *evidence, const struct group *group)
{
    size_t touches = 0, others = 0;
    for (size_t i = 0; evidence->java && i < group->lines.count; i++) {
        const struct line *line = group->lines.items[i];
        EACH_TOUCH(touch, line) {
            if (touch->share <= 0)
                continue;
            const struct image *image = evidence->sites.items[touch->site].place.image;
            const struct code_copy *copy = image ? image->copy : NULL;
            touches++;
            others += !copy || !copy->jvm || !(copy->head->flags & JIT_CODE_PROFILES) ||
                      jvm_heap_holds(&copy->jvm->facts, line->address) ||
                      jvm_cards_hold(&copy->jvm->facts, line->address + touch->offset) ||
                      place_of(evidence, touch)->class;
        }
    }
    return 2 * others < touches;
}

struct java_place moving_place(const struct evidence *evidence, const struct touch *touch)
{
    const struct line *line = &evidence->lines.items[touch->line];
    const struct jvm *jvm = evidence->java ? jit_jvm(evidence->trace->target, line->pid, line->time) : NULL;
    if (!jvm)
        return (struct java_place){ 0 };
    if ((uintptr_t)touch - (uintptr_t)evidence->touches < evidence->touch_count * sizeof *touch)
        return *place_of(evidence, touch);
    struct java_access access = access_of(evidence, jvm, touch);
    return java_names_find(evidence->java, &access);
}
