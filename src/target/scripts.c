#include "target/scripts.h"

#include "target/jit.h"
#include "target/model.h"

enum {
    FRAME_BYTES = 4, /* two for a frame that is exact, and two for one that is inferred */
    FARTHEST_POLL_NS = 1000000000,
};

struct script_sight {
    uint64_t time;
    uint32_t frame;
    bool is_inferred;
};

struct script_thread {
    uint64_t key;
    VEC(struct script_sight) sights[2]; /* of one sample or sleep each, and polled */
    VEC(struct script_name) names;
};

struct script_name {
    uint64_t time;
    const char *name;
};

struct scripts {
    VEC(struct jit_scope) frames;
    VEC(const struct script_object *) objects;
    struct table threads;
    const struct image *image;
};

struct ordered_object {
    struct script_object object;
    size_t order;
};

void scripts_free(struct scripts *scripts)
{
    if (!scripts)
        return;
    TABLE_EACH(struct script_thread, thread, &scripts->threads) {
        VEC_FREE(&thread->sights[0]);
        VEC_FREE(&thread->sights[1]);
        VEC_FREE(&thread->names);
    }
    table_free(&scripts->threads);
    VEC_FREE(&scripts->frames);
    VEC_FREE(&scripts->objects);
    free(scripts);
}

static struct script_thread *thread_of(struct scripts *scripts, int32_t tid)
{
    return TABLE_GET(&scripts->threads, struct script_thread, &(uint64_t){ (uint32_t)tid });
}

static bool read_object(struct target *target, const struct jit_script_object *raw, const char *const *names,
                        size_t name_count)
{
    if (!raw || !raw->type || MAX(MAX(raw->type, raw->name), MAX(raw->path, raw->owner)) >= name_count)
        return false;
    struct ordered_object logged = { { raw->pid, raw->flags, raw->address, raw->size, raw->time, raw->version,
                                       names[raw->type], names[raw->name], names[raw->path],
                                       names[raw->owner] },
                                     target->scripts->objects.count };
    VEC_PUSH(&target->scripts->objects, arena_copy(&target->arena, &logged, sizeof logged));
    return true;
}

bool scripts_read(struct target *target, enum jit_record_type type, struct cursor body,
                  const char *const *names, size_t name_count)
{
    struct scripts *scripts = target->scripts = target->scripts ?: xcalloc(1, sizeof *scripts);
    if (type == JIT_SCRIPT_FRAME) {
        const struct jit_scope *frame = (const void *)cursor_take(&body, 1, sizeof *frame);
        if (!frame || frame->parent > scripts->frames.count ||
            MAX(frame->function, frame->file) >= name_count)
            return false;
        VEC_PUSH(&scripts->frames, *frame);
    } else if (type == JIT_SCRIPT_SIGHT) {
        const struct jit_script_sight *sight = (const void *)cursor_take(&body, 1, sizeof *sight);
        if (!sight || sight->frame > scripts->frames.count)
            return false;
        struct script_thread *thread = thread_of(scripts, sight->tid);
        VEC_PUSH(&thread->sights[sight->is_polled != 0],
                 (struct script_sight){ sight->time, sight->frame, sight->is_inferred || sight->is_polled });
    } else if (type == JIT_SCRIPT_THREAD) {
        const struct jit_script_thread *named = (const void *)cursor_take(&body, 1, sizeof *named);
        if (!named || named->name >= name_count)
            return false;
        struct script_thread *thread = thread_of(scripts, named->tid);
        VEC_PUSH(&thread->names, (struct script_name){ named->time, names[named->name] });
    } else {
        return read_object(target, (const void *)cursor_take(&body, 1, sizeof(struct jit_script_object)),
                           names, name_count);
    }
    return true;
}

static int compare_positions(const struct script_object *a, const struct script_object *b)
{
    return COMPARE(a->pid, b->pid) ?: COMPARE(a->address, b->address) ?: COMPARE(a->time, b->time);
}

static int compare_objects(const void *left, const void *right)
{
    const struct ordered_object *a = *(const struct ordered_object *const *)left,
                                *b = *(const struct ordered_object *const *)right;
    return compare_positions(&a->object, &b->object) ?: COMPARE(a->order, b->order);
}

static const struct image *make_image(struct target *target, const char *const *names, uint32_t name)
{
    struct arena *arena = &target->arena;
    uint32_t count = (uint32_t)target->scripts->frames.count;
    struct jit_code head = { .size = FRAME_BYTES * count, .name = name, .scope_count = count, count };
    struct jit_position *positions = ARENA_NEW(arena, struct jit_position, count);
    for (uint32_t i = 0; i < count; i++)
        positions[i] = (struct jit_position){ FRAME_BYTES * (i + 1), i + 1 };
    struct image *image = ARENA_NEW(arena, struct image, 1);
    struct code_copy copy = { image,
                              NULL,
                              arena_copy(arena, &head, sizeof head),
                              target->scripts->frames.items,
                              positions,
                              ARENA_NEW(arena, uint8_t, head.size),
                              names };
    *image = (struct image){ (uint32_t)target->images.count,
                             IMAGE_GENERATED,
                             names[name],
                             names[name],
                             .copy = arena_copy(arena, &copy, sizeof copy),
                             .is_script = true };
    VEC_PUSH(&target->images, image);
    return image;
}

void scripts_index(struct target *target, const char *const *names, uint32_t image_name)
{
    struct scripts *scripts = target->scripts;
    if (!scripts)
        return;
    TABLE_EACH(struct script_thread, thread, &scripts->threads) {
        VEC_SORT(&thread->sights[0], compare_words);
        VEC_SORT(&thread->sights[1], compare_words);
    }
    /* An object is logged again when its path has been found. */
    VEC_SORT(&scripts->objects, compare_objects);
    size_t kept = 0;
    VEC_EACH(object, &scripts->objects) {
        kept -= kept && !compare_positions(scripts->objects.items[kept - 1], *object);
        scripts->objects.items[kept++] = *object;
    }
    scripts->objects.count = kept;
    scripts->image = make_image(target, names, image_name);
}

bool scripts_exist(const struct target *target)
{
    return target->scripts;
}

struct place scripts_frame(const struct target *target, uint64_t number)
{
    const struct scripts *scripts = target->scripts;
    return scripts && number - 1 < scripts->frames.count
               ? (struct place){ scripts->image, FRAME_BYTES * (number - 1) + 1 }
               : (struct place){ 0 };
}

static const struct script_thread *find_thread(const struct target *target, int32_t tid)
{
    return target->scripts
               ? TABLE_FIND(&target->scripts->threads, struct script_thread, &(uint64_t){ (uint32_t)tid })
               : NULL;
}

static uint64_t distance(uint64_t a, uint64_t b)
{
    return MAX(a, b) - MIN(a, b);
}

static const struct script_sight *nearest(const struct script_sight *sights, size_t count, uint64_t time)
{
    size_t low = 0;
    for (size_t high = count; low < high;) {
        size_t middle = (low + high) / 2;
        if (sights[middle].time < time)
            low = middle + 1;
        else
            high = middle;
    }
    low -= low && (low == count || time - sights[low - 1].time < sights[low].time - time);
    return count ? &sights[low] : NULL;
}

struct place scripts_place(const struct target *target, int32_t tid, uint64_t time)
{
    const struct script_thread *thread = find_thread(target, tid);
    for (size_t polled = 0; thread && polled < 2; polled++) {
        const struct script_sight *sight =
            nearest(thread->sights[polled].items, thread->sights[polled].count, time);
        if (sight && distance(sight->time, time) <= polled * FARTHEST_POLL_NS)
            return script_place_with(scripts_frame(target, sight->frame), sight->is_inferred);
    }
    return (struct place){ 0 };
}

/* How many come before an object at this position, or are at it. */
static size_t count_upto(const struct scripts *scripts, struct script_object position)
{
    size_t low = 0;
    for (size_t high = scripts->objects.count; low < high;) {
        size_t middle = (low + high) / 2;
        if (compare_positions(scripts->objects.items[middle], &position) <= 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const struct script_object *scripts_object(const struct target *target, int32_t pid, uint64_t address,
                                           uint64_t time)
{
    const struct scripts *scripts = target->scripts;
    size_t count =
        scripts ? count_upto(scripts, (struct script_object){ pid, 0, address, 0, UINT64_MAX }) : 0;
    if (!count || scripts->objects.items[count - 1]->pid != pid)
        return NULL;
    const struct script_object *const *objects = scripts->objects.items;
    uint64_t start = objects[count - 1]->address;
    count = count_upto(scripts, (struct script_object){ pid, 0, start, 0, time });
    bool was_seen = count && objects[count - 1]->pid == pid && objects[count - 1]->address == start;
    const struct script_object *object = objects[count - was_seen];
    return address - start < object->size ? object : NULL;
}

const char *scripts_thread_name(const struct target *target, int32_t tid, uint64_t time)
{
    const struct script_thread *thread = find_thread(target, tid);
    const char *name = NULL;
    for (size_t i = 0; thread && i < thread->names.count; i++)
        name = !name || thread->names.items[i].time <= time ? thread->names.items[i].name : name;
    return name;
}
