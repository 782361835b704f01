#include "record/python/members.h"

/* What the table of offsets leaves out, and no release has moved. */
enum {
    KEYS_INDEX_BITS = 9,
    KEYS_KIND = 10, /* 0 if the entries have hashes, since not all keys are strings */
    KEYS_COUNT = 24,
    KEYS_INDEXES = 32,
    VALUES_VALID = 3,
    VALUES_FIRST = 8,
    FLAGS_TO_CLASS_DICT = 96,
    FLAGS_TO_DICT_OFFSET = 120,
};

enum {
    MOST_NAMES = 1024,
    MOST_ITEMS = 64,
    MOST_WORDS = 32,
};

struct visit {
    struct python_runtime *runtime;
    python_visitor *visitor;
    void *context;
};

static void pass_on(struct visit visit, enum python_link link, uint64_t name, uint64_t value)
{
    if (value)
        visit.visitor(visit.context, (struct python_member){ link, name, value });
}

/* The values are apart from the keys where instances share those. */
static void visit_entries(struct visit visit, enum python_link link, uint64_t keys, uint64_t values)
{
    struct process_memory *memory = visit.runtime->memory;
    bool has_hashes = !memory_number(memory, keys + KEYS_KIND, 1);
    uint64_t entry =
        keys + KEYS_INDEXES + (UINT64_C(1) << memory_number(memory, keys + KEYS_INDEX_BITS, 1) % 64);
    uint64_t count =
        MIN(memory_word(memory, keys + KEYS_COUNT), link == PY_BY_NAME ? MOST_NAMES : MOST_ITEMS);
    if (values)
        count = MIN(count, memory_number(memory, values, 1));
    link = has_hashes ? PY_BY_ITEM : link;
    for (uint64_t i = 0; i < count; i++, entry += 16) {
        entry += has_hashes ? 8 : 0;
        pass_on(visit, link, link == PY_BY_NAME ? memory_word(memory, entry) : 0,
                memory_word(memory, values ? values + VALUES_FIRST + 8 * i : entry + 8));
    }
}

static void visit_dict(struct visit visit, enum python_link link, uint64_t dict)
{
    if (python_object_at(visit.runtime, dict).type.form == PY_DICT)
        visit_entries(visit, link, python_field(visit.runtime, dict, PY_DICT_KEYS),
                      python_field(visit.runtime, dict, PY_DICT_VALUES));
}

static void visit_words(struct visit visit, enum python_link link, uint64_t first, uint64_t count)
{
    for (uint64_t i = 0; i < count; i++)
        pass_on(visit, link, 0, memory_word(visit.runtime->memory, first + 8 * i));
}

/* The dictionary of its attributes is a part of it too. */
static void visit_attributes(struct visit visit, const struct python_object *object)
{
    struct python_runtime *runtime = visit.runtime;
    const struct python_type *type = &object->type;
    uint64_t values = object->address + type->size;
    uint64_t offset = type->flags & PY_MANAGED_DICT
                          ? (uint64_t)(runtime->is_free_threaded ? -8 : -24)
                          : python_field(runtime, type->key + FLAGS_TO_DICT_OFFSET, PY_TYPE_FLAGS);
    uint64_t dict = offset ? memory_word(runtime->memory, object->address + offset) : 0;
    if (type->flags & PY_INLINE_VALUES && memory_number(runtime->memory, values + VALUES_VALID, 1))
        visit_entries(visit, PY_BY_NAME, memory_word(runtime->memory, type->key + runtime->shared_keys),
                      values);
    else
        visit_dict(visit, PY_BY_NAME, dict);
    pass_on(visit, PY_WITHIN, 0, dict);
}

void python_members_of(struct python_runtime *runtime, const struct python_object *object,
                       python_visitor *visitor, void *context)
{
    struct visit visit = { runtime, visitor, context };
    uint64_t address = object->address, header = runtime->offsets[PY_HEADER_SIZE];
    uint64_t items = MIN(python_slot(runtime, address, 0), MOST_ITEMS);
    switch (object->type.form) {
    case PY_CLASS:
        if (python_field(runtime, address, PY_TYPE_FLAGS) & PY_HEAP_TYPE)
            visit_dict(visit, PY_BY_NAME,
                       python_field(runtime, address + FLAGS_TO_CLASS_DICT, PY_TYPE_FLAGS));
        break;
    case PY_TUPLE:
        visit_words(visit, PY_BY_ITEM, address + runtime->offsets[PY_TUPLE_ITEMS], items);
        break;
    case PY_LIST:
        visit_words(visit, PY_BY_ITEM, python_field(runtime, address, PY_LIST_ITEMS), items);
        break;
    case PY_DICT:
        visit_dict(visit, PY_BY_ITEM, address);
        break;
    case PY_MODULE:
        visit_attributes(visit, object);
        break;
    case PY_BUILT_IN:
        pass_on(visit, PY_WITHIN, 0, python_slot(runtime, address, 1)); /* what it is bound to */
        break;
    case PY_OTHER:
        visit_attributes(visit, object);
        visit_words(visit, PY_WITHIN, address + header,
                    MIN((MAX(object->type.size, header) - header) / 8, MOST_WORDS));
        break;
    default:
        break;
    }
}

void python_members_of_namespace(struct python_runtime *runtime, uint64_t dict, python_visitor *visitor,
                                 void *context)
{
    visit_dict((struct visit){ runtime, visitor, context }, PY_BY_NAME, dict);
}

void python_members_of_frame(struct python_runtime *runtime, uint64_t frame, python_visitor *visitor,
                             void *context)
{
    uint64_t code = python_untagged(python_field(runtime, frame, PY_FRAME_CODE));
    uint64_t names = python_field(runtime, code, PY_CODE_LOCAL_NAMES);
    for (uint64_t i = 0, count = MIN(python_slot(runtime, names, 0), MOST_ITEMS); i < count; i++)
        pass_on((struct visit){ runtime, visitor, context }, PY_BY_NAME,
                python_field(runtime, names + 8 * i, PY_TUPLE_ITEMS),
                python_untagged(python_field(runtime, frame + 8 * i, PY_FRAME_LOCALS)));
}

struct attribute_search {
    struct python_runtime *runtime;
    const char *name;
    uint64_t value;
};

static void match_attribute(void *context, struct python_member member)
{
    struct attribute_search *search = context;
    char name[PY_TEXT_SIZE];
    if (!search->value && member.link == PY_BY_NAME &&
        strcmp(python_identifier(search->runtime, member.name, name), search->name) == 0)
        search->value = member.value;
}

uint64_t python_attribute(struct python_runtime *runtime, uint64_t object, const char *name)
{
    struct attribute_search search = { runtime, name };
    struct python_object found = python_object_at(runtime, object);
    if (found.address)
        python_members_of(runtime, &found, match_attribute, &search);
    return search.value;
}
