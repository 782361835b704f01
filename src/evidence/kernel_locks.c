#include "evidence/kernel_locks.h"

#include "decode/locks/functions.h"
#include "names/names.h"

/* Which lock some code works on, and how far into it; or UINT64_MAX, if that instruction uses something else.
 */
struct lock_field {
    uint64_t key;
    uint64_t field, offset;
};

struct seen_word {
    struct {
        uint64_t field, address;
    } key;
    uint64_t count;
};

struct commonest_word {
    uint64_t key; /* the field */
    struct seen_word word;
};

static bool is_in_lock_function(struct symbols *symbols, struct place place)
{
    const struct kernel_function *function = symbols_kernel_function(symbols, place);
    return function && lock_function_role_in(place.image, function->name);
}

/* A lock whose owner has no known type goes by the code that takes it. */
static struct lock_field field_of(struct symbols *symbols, struct table *known, struct place code,
                                  const struct place *callers, size_t count)
{
    uint64_t key = code.offset;
    for (size_t i = 0; i < count && image_is_kernels(callers[i].image); i++)
        key = hash_mix(key, callers[i].offset);
    struct lock_field *found = TABLE_GET(known, struct lock_field, &key);
    struct typed_access typed;
    if (found->field)
        return *found;
    bool is_on_lock = names_typed_access(symbols, code, true, callers, count, &typed) &&
                      typed.path.type->class == CLASS_LOCK;
    found->offset = is_on_lock ? typed.path.offset : UINT64_MAX;
    const struct place *user = callers;
    while (user + 1 < callers + count && is_in_lock_function(symbols, *user))
        user++;
    found->field = names_kernel_lock(symbols, callers, count, &typed) && typed.path.count
                       ? hash_mix(typed.type->identity, typed.offset)
                       : hash_mix(1, count ? user->offset : code.offset);
    return *found;
}

static void find_words(const struct evidence *evidence, struct table *fields, struct table *commonest)
{
    struct symbols *symbols = evidence->trace->symbols;
    CLEANUP(table_free) struct table words = { 0 };
    EACH_SIGHTING(sighting, evidence) {
        const struct site *site = &evidence->sites.items[sighting->site];
        if (!is_in_lock_function(symbols, site->place))
            continue;
        struct lock_field lock = field_of(symbols, fields, site->place, site->callers, site->caller_count);
        if (lock.offset == UINT64_MAX)
            continue;
        uint64_t key[] = { lock.field,
                           evidence->lines.items[sighting->line].address + sighting->offset - lock.offset };
        struct seen_word *word = TABLE_GET(&words, struct seen_word, key);
        struct commonest_word *best = TABLE_GET(commonest, struct commonest_word, &lock.field);
        best->word = ++word->count > best->word.count ? *word : best->word;
    }
}

void kernel_locks_locate(const struct evidence *evidence, struct lock_times *times)
{
    CLEANUP(table_free) struct table fields = { 0 };
    CLEANUP(table_free) struct table commonest = { 0 };
    TABLE_EACH(struct lock_use, use, &times->uses) {
        const struct place *frames = use->stack.frames;
        if (!frames || !image_is_kernels(frames->image))
            continue;
        if (!fields.count)
            find_words(evidence, &fields, &commonest);
        struct lock_field lock =
            field_of(evidence->trace->symbols, &fields, *frames, frames + 1, use->stack.count - 1);
        const struct commonest_word *best = TABLE_FIND(&commonest, struct commonest_word, &lock.field);
        use->key.word = best ? best->word.key.address : 0;
    }
}
