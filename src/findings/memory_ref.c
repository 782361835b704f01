#include "findings/memory_ref.h"

#include "base/text.h"
#include "findings/frames.h"

enum {

    MUTEX_USED_BYTES = 24,
};

static enum object_kind kind_of_memory(struct resolver *resolver, const struct memory_ref *ref)
{
    if (resolver_is_kernel(resolver, ref->address))
        return OBJECT_KERNEL;
    const struct mapping *mapping = resolver_mapping(resolver, ref->pid, ref->address, ref->time);
    if (!mapping)
        return OBJECT_UNKNOWN;
    if (mapping->shared)
        return OBJECT_SHARED;
    const char *path = mapping->image->path;
    if (text_starts_with(path, "[stack"))
        return OBJECT_STACK;
    if (strcmp(path, "[heap]") == 0)
        return OBJECT_HEAP;
    const struct mapping *below = resolver_mapping(resolver, ref->pid, mapping->start - 1, ref->time);
    if (mapping->image->kind == IMAGE_FILE)
        return below && below->image == mapping->image ? OBJECT_GLOBAL : OBJECT_UNKNOWN;
    if (resolver_thread_stack(resolver, ref->pid, ref->address, ref->time))
        return OBJECT_STACK;
    /* What follows a binary's data may be its zeroed variables. */
    return below && below->image->kind == IMAGE_FILE && below->writable ? OBJECT_UNKNOWN : OBJECT_HEAP;
}

static void take_variable(struct memory_ref *ref)
{
    const struct variable *variable = &ref->variable;
    if (ref->kind != OBJECT_KERNEL && ref->kind != OBJECT_SHARED)
        ref->kind = OBJECT_GLOBAL;
    ref->has_start = true;
    ref->start = variable->start;
    ref->type = variable->type;
    if (variable->language)
        ref->language = variable->language;
    if (ref->type)
        type_path_find(ref->type, ref->address - ref->start, ref->size, &ref->path);
}

static void take_typed_access(struct memory_ref *ref, const struct typed_access *typed)
{
    ref->type = typed->type;
    ref->path = typed->path;
    ref->has_start = !typed->stride;
    ref->start = ref->address - typed->offset;
    ref->is_element = typed->is_element;
    /* A library's name for its parameter, or an operator's result, is not the user's word for the data. */
    struct location declared = { .file = typed->declared.file,
                                 .binary = typed->callers_used ? "" : ref->access->code.binary };
    bool own = frames_first_own(&declared, 1) == 0;
    if (typed->variable && own && !strstr(typed->variable, "operator")) {
        ref->pointer = typed->variable;
        ref->pointer_declared = typed->declared;
    }
    if (typed->reach == REACH_LOCAL)
        ref->kind = OBJECT_STACK;
}

static void take_java_place(struct memory_ref *ref, struct java_names *names)
{
    ref->kind = OBJECT_HEAP;
    ref->type = java_names_type(names, ref->java);
    ref->has_start = ref->java.size;
    ref->start = ref->address - ref->java.offset;
    type_path_find(ref->type, ref->java.offset, ref->size, &ref->path);
}

void memory_ref_find(struct memory_ref *ref, const struct evidence *evidence, struct resolver *resolver,
                     const struct finding_access *access, struct access_support support)
{
    const struct touch *touch = support.touch;
    const struct line *line = &evidence->lines.items[touch->line];
    const struct site *site = &evidence->sites.items[touch->site];
    struct symbols *symbols = evidence->trace->symbols;
    /* Each process may have shared memory at an address of its own. The line knows only the first one's. */
    bool elsewhere = line->mapping && line->mapping->shared_memory;
    *ref = (struct memory_ref){
        .access = access,
        .line = line,
        .address = line->address + touch->offset,
        .time = elsewhere ? line->time : touch->time,
        .size = touch->size,
        .pid = line->pid,
        .rivalled = support.rivalled,
        .is_futex = support.is_futex,
        .share = support.share,
        .code = site->place,
        .java = evidence->java ? evidence->java_places[touch - evidence->touches] : (struct java_place){ 0 },
        .language = names_language(symbols, site->place),
    };
    struct code code;
    ref->has_code = site->place.image && symbols_code(symbols, site->place, &code);
    ref->kind = kind_of_memory(resolver, ref);
    ref->is_variable = names_variable(symbols, resolver, ref->pid, ref->address, ref->time, &ref->variable);
    if (!ref->is_variable)
        ref->binary =
            names_static_data(symbols, resolver, ref->pid, ref->address, ref->time, &ref->linked_address);
    if (ref->binary)
        ref->kind = OBJECT_GLOBAL;
    struct typed_access typed;
    if (ref->java.class)
        take_java_place(ref, evidence->java);
    else if (ref->is_variable)
        take_variable(ref);
    else if (names_typed_access(symbols, site->place, touch->op & ACCESS_WRITE, site->callers,
                                site->caller_count, &typed))
        take_typed_access(ref, &typed);
    if (ref->type && ref->type->language && !ref->is_variable)
        ref->language = ref->type->language;
}

void memory_ref_take_block(struct memory_ref *ref, const struct heap_block *block, struct symbols *symbols,
                           struct resolver *resolver, struct arena *arena)
{
    ref->kind = OBJECT_HEAP;
    ref->block_start = block->start;
    ref->block_size = block->size;
    struct place callers[HEAP_MAX_CALLERS];
    for (size_t i = 0; i < block->caller_count; i++)
        callers[i] = resolver_place(resolver, block->pid, block->callers[i], block->allocated);
    struct location *frames;
    size_t count = frames_unfold(symbols, NULL, callers, block->caller_count, arena, &frames);
    size_t own = frames_first_own(frames, count);
    if (count)
        ref->allocated_at = frames[own < count ? own : 0];
    /* An object that fills its block begins with it, which settles the indexes that the code computes. */
    if (ref->type && !ref->has_start && ref->type->size == block->size) {
        ref->has_start = true;
        ref->start = block->start;
        type_path_find(ref->type, ref->address - block->start, ref->size, &ref->path);
    }
}

void memory_ref_borrow_type(struct memory_ref *ref, const struct memory_ref *neighbour)
{
    const struct type *type = neighbour->type;
    uint64_t offset = ref->address - neighbour->start;
    if (ref->is_variable || neighbour->is_variable || neighbour->java.class || ref->line != neighbour->line ||
        !type || !neighbour->has_start || offset >= type->size ||
        (ref->type && ref->type->size >= type->size) || (ref->type && !ref->has_start))
        return;
    ref->type = type;
    ref->has_start = true;
    ref->start = neighbour->start;
    ref->is_element = neighbour->is_element;
    ref->pointer = neighbour->pointer;
    ref->pointer_declared = neighbour->pointer_declared;
    ref->language = neighbour->language;
    type_path_find(type, offset, ref->size, &ref->path);
}

bool memory_ref_apart(const struct memory_ref *a, const struct memory_ref *b)
{
    if (a->block_size && b->block_size)
        return a->block_start != b->block_start;
    return a->has_start && b->has_start && a->start != b->start;
}

bool memory_ref_is_lock(const struct memory_ref *ref)
{
    static const char *const lock_functions[] = { "mutex",       "Mutex",     "spin_lock",   "spin_unlock",
                                                  "spinlock",    "rwlock",    "RwLock",      "lll_lock",
                                                  "lll_unlock",  "_set_lock", "_unset_lock", "critical_start",
                                                  "critical_end" };
    if (ref->type && ref->path.type->kind == TYPE_LEAF && ref->path.type->class == CLASS_LOCK)
        return true;
    if (ref->is_futex)
        return true;
    const char *function = ref->access->stacks->frames->function;
    for (size_t i = 0; function && i < ARRAY_SIZE(lock_functions); i++)
        if (strstr(function, lock_functions[i]) && frames_first_own(ref->access->stacks->frames, 1) > 0)
            return true;
    return false;
}

/* By their offsets, since the lines of a finding are alike. */
bool memory_ref_inseparable(const struct memory_ref *a, const struct memory_ref *b)
{
    unsigned first = a->access->offset, second = b->access->offset;
    if (a->type && b->type && a->path.type->kind == TYPE_LEAF && b->path.type->kind == TYPE_LEAF)
        return first - a->path.offset == second - b->path.offset;
    /* Without types: the words that lock functions use, within the size of a pthread_mutex_t. */
    return MAX(first, second) - MIN(first, second) < MUTEX_USED_BYTES && memory_ref_is_lock(a) &&
           memory_ref_is_lock(b);
}
