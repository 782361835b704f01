#include "record/python/paths.h"

#include "base/text.h"
#include "base/vec.h"
#include "record/python/members.h"

#include <stdio.h>

enum {
    OPENED_OBJECTS = 600, /* in each of the three stages */
    MOST_STEPS = 1 << 14,
    MOST_DEPTH = 6,
    PREVIOUS_TO_GLOBALS = 16, /* in a frame */
};

struct search_step {
    uint64_t key;    /* where it leads */
    uint32_t before; /* its index plus one; 0 for a variable */
    uint32_t depth;
    enum python_link link;
    uint64_t name;
    bool is_local;
};

struct path_search {
    struct python_runtime *runtime;
    struct table *wanted;
    struct table steps;
    size_t missing;
    struct search_step from; /* what the next steps have in common */
    VEC(uint32_t) modules;
    bool is_in_modules;
};

static struct search_step *step_at(const struct path_search *search, size_t index)
{
    return TABLE_AT(&search->steps, struct search_step, index);
}

/* Returns the object at which the text ends: a step within an object has no name. */
static uint64_t spell(const struct path_search *search, const struct search_step *step, struct text *text)
{
    const struct search_step *before = step->before ? step_at(search, step->before - 1) : NULL;
    uint64_t end = before ? spell(search, before, text) : 0;
    char name[PY_TEXT_SIZE];
    if (before && (step->link == PY_WITHIN || end != before->key))
        return end;
    if (step->link == PY_BY_NAME && *python_identifier(search->runtime, step->name, name))
        text_printf(text, "%s%s", before ? "." : "", name);
    else
        text_add(text, before ? "[]" : "globals()[]");
    return step->key;
}

static void take_step(void *context, struct python_member member)
{
    struct path_search *search = context;
    if (member.value % 8 || member.value <= UINT16_MAX || search->steps.count == MOST_STEPS ||
        TABLE_FIND(&search->steps, struct search_step, &member.value))
        return;
    struct search_step *step = TABLE_GET(&search->steps, struct search_step, &member.value);
    *step = (struct search_step){ member.value, search->from.before, search->from.depth,
                                  member.link,  member.name,         search->from.is_local };
    struct python_path *path = TABLE_FIND(search->wanted, struct python_path, &member.value);
    if (!path)
        return;
    CLEANUP(text_free) struct text text = { 0 };
    uint64_t end = spell(search, step, &text);
    snprintf(path->text, sizeof path->text, "%s", text_string(&text));
    if (end != step->key)
        memcpy(path->owner, python_object_at(search->runtime, end).type.name, sizeof path->owner);
    path->is_local = step->is_local;
    path->is_imported = search->is_in_modules;
    search->missing--;
}

static void open_step(struct path_search *search, size_t index, bool opens_modules)
{
    struct search_step step = *step_at(search, index);
    struct python_object object = python_object_at(search->runtime, step.key);
    search->from = (struct search_step){ 0, (uint32_t)index + 1, step.depth + 1, .is_local = step.is_local };
    if (object.type.form == PY_MODULE && !opens_modules)
        VEC_PUSH(&search->modules, (uint32_t)index);
    else if (object.address && step.depth < MOST_DEPTH)
        python_members_of(search->runtime, &object, take_step, search);
}

/* The nearest first. */
static void open_from(struct path_search *search, size_t first)
{
    for (size_t i = first; search->missing && i < MIN(search->steps.count, first + OPENED_OBJECTS); i++)
        open_step(search, i, false);
}

void python_paths_find(struct python_runtime *runtime, const uint64_t *frames, size_t frame_count,
                       struct table *wanted)
{
    struct path_search search = { runtime, wanted, .missing = wanted->count };
    CLEANUP(table_free) struct table namespaces = { 0 };
    for (size_t i = 0; i < frame_count; i++)
        table_add_word(&namespaces,
                       python_field(runtime, frames[i] + PREVIOUS_TO_GLOBALS, PY_FRAME_PREVIOUS));
    TABLE_EACH(struct table_word, globals, &namespaces) {
        struct python_path *path = TABLE_FIND(wanted, struct python_path, &globals->key);
        if (path)
            strcpy(path->text, "globals()");
        python_members_of_namespace(runtime, globals->key, take_step, &search);
    }
    open_from(&search, 0);

    size_t first = search.steps.count;
    search.from = (struct search_step){ .is_local = true };
    for (size_t i = 0; search.missing && i < frame_count; i++)
        python_members_of_frame(runtime, frames[i], take_step, &search);
    open_from(&search, first);

    first = search.steps.count;
    search.is_in_modules = true;
    for (size_t i = 0; search.missing && i < search.modules.count; i++)
        open_step(&search, search.modules.items[i], true);
    open_from(&search, first);
    table_free(&search.steps);
    VEC_FREE(&search.modules);
}
