#include "findings/memory_ref.h"

#include "base/text.h"
#include "decode/locks/functions.h"
#include "findings/frames.h"
#include "symbols/ownership.h"
#include "symbols/thread_layout.h"
#include "units/mutexes.h"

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

/* The thread's descriptor comes first, and then the variables of the binaries, of which only the one that
 * makes the access is sure to have its own there. */
static bool is_above_stack(const struct trace *trace, struct resolver *resolver, const struct memory_ref *ref)
{
    const struct mapping *stack = resolver_thread_stack(resolver, ref->pid, ref->address, ref->time);
    if (!stack || !ref->code.image || ref->code.image->kind != IMAGE_FILE)
        return false;
    struct thread_layout layout = symbols_thread_layout(trace->symbols, ref->code.image);
    for (size_t i = 0; !layout.descriptor_size && i < target_image_count(trace->target); i++) {
        const struct image *image = target_image(trace->target, i);
        if (text_starts_with(image->name, "libc.so") || text_starts_with(image->name, "libpthread"))
            layout.descriptor_size = symbols_thread_layout(trace->symbols, image).descriptor_size;
    }
    return layout.descriptor_size &&
           stack->end - ref->address <= layout.descriptor_size + layout.storage_size + 2 * layout.alignment;
}

/* C and C++ compilers give whole paths, unless a distribution built the code. */
static bool is_library_file(const struct memory_ref *ref, const char *file)
{
    if (ownership_is_library_file(file))
        return true;
    const struct finding_stack *stack = ref->access->stacks;
    bool in_own_frame = false, in_library_frame = false;
    for (const struct location *frame = stack->frames; frame < stack->frames + stack->frame_count; frame++)
        if (frame->file && strcmp(frame->file, file) == 0)
            *(frame->role == FRAME_LIBRARY ? &in_library_frame : &in_own_frame) = true;
    return !in_own_frame && (in_library_frame || (ownership_is_packaged_file(file) && ref->typed_by_system));
}

bool memory_ref_owns(const struct memory_ref *ref, const struct type *type)
{
    if (type->kind == TYPE_LEAF || type->kind == TYPE_ARRAY)
        return false;
    if (type->declared.file)
        return !is_library_file(ref, type->declared.file);
    if (ownership_is_library_name(type->name))
        return false;
    /* Rust and Go give no file. A crate or a package is a library's if its code is. */
    size_t length = type->language == LANGUAGE_GO ? strcspn(type->name, "[") : strcspn(type->name, ":");
    while (type->language == LANGUAGE_GO && length && type->name[length] != '.')
        length--;
    const struct finding_stack *stack = ref->access->stacks;
    for (const struct location *frame = stack->frames; frame < stack->frames + stack->frame_count; frame++)
        if (length && frame->function &&
            strncmp(frame->function + (*frame->function == '<'), type->name, length + 1) == 0)
            return frame->role != FRAME_LIBRARY;
    return true;
}

/* Whether a struct's members are for its user to name. */
static bool is_open(const struct memory_ref *ref, const struct type *type)
{
    return ref->kind == OBJECT_KERNEL || memory_ref_owns(ref, type) ||
           text_starts_with(type->name, "std::pair<");
}

/* A library's type is one unit, and so is a member whose type only wraps a lock. */
static void close_units(struct memory_ref *ref)
{
    struct type_path *path = &ref->path;
    ref->in_lock = path->end == PATH_LEAF && path->type->class == CLASS_LOCK;
    bool opens_last = path->end != PATH_LEAF && path->type->kind != TYPE_ARRAY && is_open(ref, path->type);
    size_t kept = path->count;
    for (size_t i = path->count; !opens_last && i-- > 0;) {
        const struct type_step *step = &path->steps[i];
        bool wraps = ref->in_lock && i && path->steps[i - 1].member && path->steps[i - 1].member->name &&
                     step->from->size == path->type->size;
        if (step->member && is_open(ref, step->from) && !wraps)
            break;
        kept = step->member ? i : kept;
    }
    if (path->end != PATH_LEAF && !opens_last && (kept < path->count || path->type->kind != TYPE_ARRAY))
        path->end = PATH_LEAF;
    for (; path->count > kept; path->count--) {
        const struct type_step *step = &path->steps[path->count - 1];
        path->offset += step->member ? step->member->offset : step->index * step->from->element->size;
        path->type = step->from;
    }
}

static void find_path(struct memory_ref *ref, uint64_t offset)
{
    type_path_find(ref->type, offset, ref->size, &ref->path);
    close_units(ref);
}

bool memory_ref_is_own(const struct memory_ref *ref)
{
    const struct variable *variable = &ref->variable;
    if (ref->is_variable)
        return !variable->is_linkers &&
               !ownership_is_library(variable->image, variable->name, variable->declared.file);
    for (size_t i = 0; ref->type && i < ref->path.count; i++)
        if (memory_ref_owns(ref, ref->path.steps[i].from))
            return true;
    return ref->type && memory_ref_owns(ref, ref->path.type);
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
        find_path(ref, ref->address - ref->start);
}

static void take_typed_access(struct memory_ref *ref, const struct typed_access *typed)
{
    ref->type = typed->type;
    ref->path = typed->path;
    close_units(ref);
    ref->has_start = !typed->stride;
    ref->start = ref->address - typed->offset;
    ref->is_element = typed->is_element;
    /* A library's name for its parameter, or an operator's result, is not the user's word for the data. */
    bool own = typed->declared.file
                   ? !is_library_file(ref, typed->declared.file)
                   : typed->callers_used || ref->access->stacks->frames->role != FRAME_LIBRARY;
    if (typed->variable && own && !strstr(typed->variable, "operator")) {
        ref->pointer = typed->variable;
        ref->pointer_declared = typed->declared;
    }
    /* In other languages, such as Fortran, an argument may be the caller's own memory. */
    if (typed->reach == REACH_LOCAL && typed->type->language)
        ref->kind = OBJECT_STACK;
}

static void take_unit(struct memory_ref *ref, struct units *units)
{
    ref->kind = OBJECT_HEAP;
    ref->type = units_type(units, ref->unit);
    ref->has_start = ref->unit.size;
    ref->start = ref->address - ref->unit.offset;
    type_path_find(ref->type, ref->unit.offset, ref->size, &ref->path);
}

void memory_ref_find(struct memory_ref *ref, const struct evidence *evidence, struct resolver *resolver,
                     const struct finding_access *access, struct access_support support)
{
    const struct charge *charge = support.charge;
    const struct line *line = charge->line;
    const struct site *site = charge->site;
    struct symbols *symbols = evidence->trace->symbols;
    *ref = (struct memory_ref){
        .access = access,
        .line = line,
        .address = line->address + charge->offset,
        .time = charge_query(charge).time,
        .size = charge->size,
        .pid = line->pid,
        .rivalled = support.rivalled,
        .is_futex = support.is_futex,
        .by_allocator = libraries_is_allocator(access->stacks),
        .share = support.share,
        .code = site->place,
        .unit = charge->unit ? *charge->unit : (struct memory_unit){ 0 },
        .is_aligned = support.is_aligned,
        .false_share = support.weight.known_sightings > 0 ? weight_false_share(support.weight) : 1,
        .language = names_language(symbols, site->place),
    };
    struct code code;
    ref->has_code = site->place.image && symbols_code(symbols, site->place, &code);
    ref->kind = kind_of_memory(resolver, ref);
    if (ref->unit.subject)
        return;
    ref->is_thread_local = is_above_stack(evidence->trace, resolver, ref);
    ref->is_variable = names_variable(symbols, resolver, ref->pid, ref->address, ref->time, &ref->variable);
    if (!ref->is_variable)
        ref->binary =
            names_static_data(symbols, resolver, ref->pid, ref->address, ref->time, &ref->linked_address);
    if (ref->binary)
        ref->kind = OBJECT_GLOBAL;
    struct typed_access typed;
    if (ref->unit.class) {
        take_unit(ref, evidence->units);
    } else if (ref->is_variable) {
        ref->typed_by_system = ownership_is_system_image(ref->variable.image);
        take_variable(ref);
    } else if (ref->kind == OBJECT_KERNEL && charge->flags & CHARGE_WAITS) {
        if (names_kernel_lock(symbols, site->callers, site->caller_count, &typed))
            take_typed_access(ref, &typed);
    } else if (!ref->by_allocator && names_typed_access(symbols, site->place, charge->op & ACCESS_WRITE,
                                                        site->callers, site->caller_count, &typed)) {
        ref->typed_by_system = ownership_is_system_image(
            typed.callers_used ? site->callers[typed.callers_used - 1].image : site->place.image);
        take_typed_access(ref, &typed);
    }
    if (ref->type && ref->type->language && !ref->is_variable)
        ref->language = ref->type->language;
    struct unit_query query = charge_query(charge);
    if (!ref->type)
        ref->in_lock = units_field(evidence->units, &query).is_lock;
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
        find_path(ref, ref->address - block->start);
    }
}

/* A class that adds no data is as large as its base. */
static bool is_smaller(const struct type *type, const struct type *other)
{
    const struct member *first = other->member_count ? other->members : NULL;
    return type->size < other->size ||
           (first && first->is_base && (type_equal(first->type, type) || is_smaller(type, first->type)));
}

void memory_ref_borrow_type(struct memory_ref *ref, const struct memory_ref *neighbour)
{
    const struct type *type = neighbour->type;
    uint64_t offset = ref->address - neighbour->start;
    if (ref->is_variable || neighbour->is_variable || neighbour->unit.class || ref->line != neighbour->line ||
        !type || !neighbour->has_start || offset >= type->size ||
        (ref->type && !is_smaller(ref->type, type)) || (ref->type && !ref->has_start) ||
        (!memory_ref_is_own(neighbour) && ref->access->stacks->frames->role != FRAME_LIBRARY))
        return;
    ref->type = type;
    ref->has_start = true;
    ref->start = neighbour->start;
    ref->is_element = neighbour->is_element;
    ref->pointer = neighbour->pointer;
    ref->pointer_declared = neighbour->pointer_declared;
    ref->language = neighbour->language;
    ref->typed_by_system = neighbour->typed_by_system;
    find_path(ref, offset);
}

bool memory_ref_apart(const struct memory_ref *a, const struct memory_ref *b)
{
    if (a->block_size && b->block_size)
        return a->block_start != b->block_start;
    return a->has_start && b->has_start && a->start != b->start;
}

const struct library_use *memory_ref_library_use(const struct memory_ref *ref)
{
    const char *field = ref->is_variable ? ref->variable.name : NULL;
    for (size_t i = 0; ref->type && i < ref->path.count; i++)
        if (ref->path.steps[i].member && ref->path.steps[i].member->name)
            field = ref->path.steps[i].member->name;
    const struct finding_access *access = ref->access;
    const struct library_use *use = NULL;
    for (size_t i = 0; !use && i < access->stack_count; i++)
        use = libraries_find(&access->stacks[i], ref->type ? ref->path.type->name : NULL, field);
    if (!use && ref->type)
        use = libraries_find(access->stacks, ref->type->name, NULL);
    return use && use->is_private && memory_ref_is_own(ref) ? NULL : use;
}

const struct location *memory_ref_own_code(const struct memory_ref *ref)
{
    const struct finding_access *access = ref->access;
    for (const struct finding_stack *stack = access->stacks; stack < access->stacks + access->stack_count;
         stack++) {
        size_t own = frames_first_own(stack->frames, stack->frame_count);
        if (own < stack->frame_count)
            return &stack->frames[own];
    }
    return NULL;
}

bool memory_ref_is_lock(const struct memory_ref *ref)
{
    const struct location *frame = ref->access->stacks->frames;
    return ref->in_lock || ref->is_futex ||
           (frame->function && frame->role != FRAME_OWN && lock_function_is_named(frame->function));
}

/* By their offsets, since the lines of a finding are alike. */
bool memory_ref_inseparable(const struct memory_ref *a, const struct memory_ref *b)
{
    unsigned first = a->access->offset, second = b->access->offset;
    if (a->type && b->type && a->path.end == PATH_LEAF && b->path.end == PATH_LEAF)
        return first - a->path.offset == second - b->path.offset &&
               (!type_equal(a->type, b->type) || type_path_fork(&a->path, &b->path) == SIZE_MAX);
    return mutex_may_span(first, second) && memory_ref_is_lock(a) && memory_ref_is_lock(b);
}
