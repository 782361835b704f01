#include "base/text.h"
#include "findings/naming.h"

enum {
    MAX_GUARD_SIZE = 1 << 20,
    MUTEX_USED_BYTES = 24,
};

/* A thread's stack is what remains of a mapping without access, but for a small guard at its low end. */
static bool is_thread_stack(const struct mapping *mapping, const struct mapping *below)
{
    return below && !below->writable && below->image->kind == IMAGE_ANONYMOUS &&
           mapping->start - below->start <= MAX_GUARD_SIZE && (below->end == mapping->end || !below->time);
}

static enum object_kind kind_of_memory(struct resolver *resolver, const struct datum *datum)
{
    if (resolver_is_kernel(resolver, datum->address))
        return OBJECT_KERNEL;
    const struct mapping *mapping = resolver_mapping(resolver, datum->pid, datum->address, datum->time);
    if (!mapping)
        return OBJECT_UNKNOWN;
    if (mapping->shared)
        return OBJECT_SHARED;
    const char *path = mapping->image->path;
    if (text_starts_with(path, "[stack"))
        return OBJECT_STACK;
    if (strcmp(path, "[heap]") == 0)
        return OBJECT_HEAP;
    const struct mapping *below = resolver_mapping(resolver, datum->pid, mapping->start - 1, datum->time);
    if (mapping->image->kind == IMAGE_FILE)
        return below && below->image == mapping->image ? OBJECT_GLOBAL : OBJECT_UNKNOWN;
    if (is_thread_stack(mapping, below))
        return OBJECT_STACK;
    /* What follows a binary's data may be its zeroed variables. */
    return below && below->image->kind == IMAGE_FILE && below->writable ? OBJECT_UNKNOWN : OBJECT_HEAP;
}

static void take_variable(struct datum *datum)
{
    const struct variable *variable = &datum->variable;
    if (datum->kind != OBJECT_KERNEL && datum->kind != OBJECT_SHARED)
        datum->kind = OBJECT_GLOBAL;
    datum->has_start = true;
    datum->start = variable->start;
    datum->type = variable->type;
    if (variable->language)
        datum->language = variable->language;
    if (datum->type)
        type_path_find(datum->type, datum->address - datum->start, datum->access->size, &datum->path);
}

static void take_typed_access(struct datum *datum, const struct typed_access *typed)
{
    datum->type = typed->type;
    datum->path = typed->path;
    datum->has_start = !typed->stride;
    datum->start = datum->address - typed->offset;
    datum->is_element = typed->is_element;
    /* A library's name for its parameter, or an operator's result, is not the user's word for the data. */
    struct location declared = { .file = typed->declared.file,
                                 .binary = typed->callers_used ? "" : datum->access->code.binary };
    bool own = frames_first_own(&declared, 1) == 0;
    if (typed->variable && own && !strstr(typed->variable, "operator")) {
        datum->pointer = typed->variable;
        datum->pointer_declared = typed->declared;
    }
    if (typed->reach == REACH_LOCAL)
        datum->kind = OBJECT_STACK;
}

void datum_find(struct datum *datum, const struct evidence *evidence, struct resolver *resolver,
                const struct finding_access *access, struct witness witness)
{
    const struct touch *touch = witness.touch;
    const struct suspect *line = &evidence->suspects.items[touch->suspect];
    const struct site *site = &evidence->sites.items[touch->site];
    struct symbols *symbols = evidence->trace->symbols;
    /* Each process may have shared memory at an address of its own. The line knows only the first one's. */
    bool elsewhere = line->mapping && line->mapping->shared_memory;
    *datum = (struct datum){
        .access = access,
        .line = line,
        .address = line->address + touch->offset,
        .time = elsewhere ? line->time : touch->time,
        .pid = line->pid,
        .share = witness.share,
        .language = symbols_language(symbols, site->place),
    };
    struct code code;
    datum->has_code = site->place.image && symbols_code(symbols, site->place, &code);
    datum->kind = kind_of_memory(resolver, datum);
    datum->is_variable =
        symbols_variable(symbols, resolver, datum->pid, datum->address, datum->time, &datum->variable);
    struct typed_access typed;
    if (datum->is_variable)
        take_variable(datum);
    else if (symbols_typed_access(symbols, site->place, touch->op & ACCESS_WRITE, site->callers,
                                  site->caller_count, &typed))
        take_typed_access(datum, &typed);
    if (datum->type && datum->type->language && !datum->is_variable)
        datum->language = datum->type->language;
}

void datum_take_block(struct datum *datum, const struct heap_block *block, struct symbols *symbols,
                      struct resolver *resolver, struct arena *arena)
{
    datum->kind = OBJECT_HEAP;
    datum->block_start = block->start;
    datum->block_size = block->size;
    struct place callers[HEAP_MAX_CALLERS];
    for (size_t i = 0; i < block->caller_count; i++)
        callers[i] = resolver_place(resolver, block->pid, block->callers[i], block->allocated);
    struct location *frames;
    size_t count = frames_unfold(symbols, NULL, callers, block->caller_count, arena, &frames);
    size_t own = frames_first_own(frames, count);
    if (count)
        datum->allocated_at = frames[own < count ? own : 0];
    /* An object that fills its block begins with it, which settles the indexes that the code computes. */
    if (datum->type && !datum->has_start && datum->type->size == block->size) {
        datum->has_start = true;
        datum->start = block->start;
        type_path_find(datum->type, datum->address - block->start, datum->access->size, &datum->path);
    }
}

void datum_borrow_type(struct datum *datum, const struct datum *neighbour)
{
    const struct type *type = neighbour->type;
    uint64_t offset = datum->address - neighbour->start;
    if (datum->is_variable || neighbour->is_variable || datum->line != neighbour->line || !type ||
        !neighbour->has_start || offset >= type->size || (datum->type && datum->type->size >= type->size) ||
        (datum->type && !datum->has_start))
        return;
    datum->type = type;
    datum->has_start = true;
    datum->start = neighbour->start;
    datum->is_element = neighbour->is_element;
    datum->pointer = neighbour->pointer;
    datum->pointer_declared = neighbour->pointer_declared;
    datum->language = neighbour->language;
    type_path_find(type, offset, datum->access->size, &datum->path);
}

bool datum_apart(const struct datum *a, const struct datum *b)
{
    if (a->block_size && b->block_size)
        return a->block_start != b->block_start;
    return a->has_start && b->has_start && a->start != b->start;
}

bool datum_is_lock(const struct datum *datum)
{
    static const char *const lock_functions[] = { "mutex",       "Mutex",     "spin_lock",   "spin_unlock",
                                                  "spinlock",    "rwlock",    "RwLock",      "lll_lock",
                                                  "lll_unlock",  "_set_lock", "_unset_lock", "critical_start",
                                                  "critical_end" };
    if (datum->type && datum->path.type->kind == TYPE_LEAF && datum->path.type->class == CLASS_LOCK)
        return true;
    const char *function = datum->access->stacks->frames->function;
    for (size_t i = 0; function && i < ARRAY_SIZE(lock_functions); i++)
        if (strstr(function, lock_functions[i]) && frames_first_own(datum->access->stacks->frames, 1) > 0)
            return true;
    return false;
}

bool datum_inseparable(const struct datum *a, const struct datum *b)
{
    if (a->line != b->line)
        return false;
    if (a->type && b->type && a->path.type->kind == TYPE_LEAF && b->path.type->kind == TYPE_LEAF)
        return a->address - a->path.offset == b->address - b->path.offset;
    /* Without types: the words that lock functions use, within the size of a pthread_mutex_t. */
    uint64_t distance = MAX(a->address, b->address) - MIN(a->address, b->address);
    return distance < MUTEX_USED_BYTES && datum_is_lock(a) && datum_is_lock(b);
}
