#include "findings/naming.h"

#include "base/text.h"
#include "findings/library_calls.h"

#include <inttypes.h>

enum {
    NAMED_ACCESSES = 256, /* the heaviest of a finding; each of the rest has at most a share of 1/256 */
    LISTED_NAMES = 4,
};

/* An access with less of a finding's weight has no say in its object and advice. */
#define REAL_SHARE 0.02

static bool covers_members(const struct type_path *path)
{
    return path->end == PATH_SEVERAL && path->type->kind == TYPE_STRUCT;
}

static bool has_named_step(const struct type_path *path)
{
    for (size_t i = 0; i < path->count; i++)
        if (path->steps[i].member && path->steps[i].member->name)
            return true;
    return covers_members(path);
}

/* An index is that of one line, and says nothing about the finding's others. */
static char *path_text(const struct naming *naming, const char *root, const struct memory_ref *ref)
{
    return type_path_label(root, &ref->path,
                           naming->finding->line_count > 1 || ref->size < ref->access->size);
}

static void name_variable_access(const struct naming *naming, const struct memory_ref *ref, bool one_variable,
                                 struct finding_access *access)
{
    struct arena *arena = naming->arena;
    access->variable = arena_strdup(arena, ref->variable.name);
    if (!ref->type) {
        uint64_t offset = ref->address - ref->start;
        bool whole = offset == 0 && ref->variable.size <= MAX(access->size, 8U);
        access->label =
            whole ? access->variable : arena_printf(arena, "%s+%" PRIu64, access->variable, offset);
        return;
    }
    AUTO_FREE char *field = path_text(naming, ref->variable.name, ref);
    AUTO_FREE char *inner = path_text(naming, NULL, ref);
    access->field = arena_strdup(arena, field);
    access->label = one_variable && *inner && *inner != '[' ? arena_strdup(arena, inner) : access->field;
}

static void name_access(const struct naming *naming, const struct memory_ref *ref, bool one_variable,
                        struct finding_access *access)
{
    if (ref->is_variable) {
        name_variable_access(naming, ref, one_variable, access);
    } else if (ref->type && (has_named_step(&ref->path) || (ref->pointer && ref->path.end == PATH_LEAF))) {
        /* Without a member to name, the pointer is all the name that there is. */
        const char *pointer = has_named_step(&ref->path) ? NULL : ref->pointer;
        AUTO_FREE char *field = path_text(naming, pointer, ref);
        bool bare = pointer && !ref->path.count && (ref->kind != OBJECT_STACK || ref->is_thread_local) &&
                    ref->type->language;
        access->field = access->label = arena_printf(naming->arena,
                                                     !bare             ? "%s"
                                                     : ref->is_element ? "%s[]"
                                                                       : "*%s",
                                                     field);
    }
}

/* A list of names without repeats. */
struct name_list {
    const char *names[LISTED_NAMES];
    size_t count;
    bool more;
};

static void add_name(struct name_list *list, const char *name)
{
    for (size_t i = 0; i < list->count; i++)
        if (strcmp(list->names[i], name) == 0)
            return;
    if (list->count < LISTED_NAMES)
        list->names[list->count++] = name;
    else
        list->more = true;
}

static const char *join_names(const struct name_list *list, struct arena *arena)
{
    CLEANUP(text_free) struct text text = { 0 };
    for (size_t i = 0; i < list->count; i++)
        text_printf(&text, "%s%s", i ? ", " : "", list->names[i]);
    return list->count ? arena_printf(arena, "%s%s", text_string(&text), list->more ? ", ..." : "") : NULL;
}

static struct location location_of(struct source_position position, struct arena *arena)
{
    return (struct location){ .file = arena_strdup(arena, position.file), .line = position.line };
}

/* The library's name for that type means nothing to its user. Rust's holds the user's object too. */
static bool is_all_count_blocks(const struct naming *naming)
{
    for (const struct memory_ref *ref = naming->refs; ref < naming->refs + naming->count; ref++)
        if (ref->type && (ref->language != LANGUAGE_CPP || !libraries_is_count_block(ref->type->name)))
            return false;
    return naming->finding->object.type;
}

static const char *title_of(const struct naming *naming, size_t variable_count)
{
    const struct finding_object *object = &naming->finding->object;
    const struct location *allocation = &object->allocated_at;
    const struct memory_ref *ref = naming->heaviest;
    CLEANUP(text_free) struct text title = { 0 };
    AUTO_FREE char *type = object->type ? text_brief_type(object->type) : NULL;
    if (naming->library)
        text_printf(&title, "%s", naming->library->noun);
    else if (!object->name && is_all_count_blocks(naming))
        text_printf(&title, "%s", libraries_shared_count()->noun);
    else if (object->name || object->type)
        text_printf(&title, "%s", ref->is_variable || !type ? object->name : type);
    else if (ref->binary)
        text_printf(&title, "%s+0x%" PRIx64, ref->binary->name,
                    ref->linked_address - (ref->address - ref->line->address));
    else if (object->kind == OBJECT_GLOBAL && ref->line->mapping)
        text_printf(&title, "%s+0x%" PRIx64, object->mapping,
                    mapping_place(ref->line->mapping, ref->line->address).offset);
    else
        text_printf(&title, "0x%" PRIx64, naming->finding->address);
    text_printf(&title, " (%s%s",
                ref->is_thread_local ? "thread-local" : object_kind_labels[object->kind].words,
                variable_count > 1 && object->kind == OBJECT_GLOBAL ? "s" : "");
    if (naming->is_foreign && ref->is_variable)
        text_printf(&title, " of %s", ref->variable.image->name);
    else if (naming->library_name && (type || !ref->binary) && !allocation->function)
        text_printf(&title, " of %s", naming->library_name);
    else if (allocation->function && allocation->file)
        text_printf(&title, ", allocated in %s, %s:%u", allocation->function, text_basename(allocation->file),
                    allocation->line);
    else if (allocation->function || allocation->binary)
        text_printf(&title, ", allocated in %s",
                    allocation->function ? allocation->function : allocation->binary);
    else if (object->size && !naming->library)
        text_printf(&title, ", %" PRIu64 " byte%s", object->size, text_plural(object->size));
    return arena_printf(naming->arena, "%s)", text_string(&title));
}

static bool samples_programs(const struct recording *recording)
{
    bool omits_them = false;
    VEC_EACH(event, &recording->events)
        omits_them |= event->attr.exclude_user;
    return !omits_them;
}

/* Returns the number of variables. */
static size_t name_object(const struct naming *naming)
{
    struct finding_object *object = &naming->finding->object;
    const struct memory_ref *heaviest = naming->heaviest;
    struct name_list variables = { 0 };
    struct name_list types = { 0 };
    const struct memory_ref *typed = NULL;
    bool several = false, any_own = false;
    for (const struct memory_ref *ref = naming->refs; ref < naming->refs + naming->count; ref++)
        any_own |= ref->type && memory_ref_is_own(ref);
    for (const struct memory_ref *ref = naming->refs; ref < naming->refs + naming->count; ref++) {
        if (ref->is_variable)
            add_name(&variables, ref->variable.name);
        if (any_own && !memory_ref_is_own(ref))
            continue;
        if (ref->type && (!typed || !type_equal(typed->type, ref->type)))
            add_name(&types, ref->type->name);
        several |= ref->is_element || (typed && ref->line == typed->line && memory_ref_apart(ref, typed));
        typed = ref->type ? ref : typed;
    }
    *object = (struct finding_object){
        .kind = heaviest->kind,
        .name = join_names(&variables, naming->arena),
        .type = join_names(&types, naming->arena),
        .mapping = heaviest->line->mapping ? arena_strdup(naming->arena, heaviest->line->mapping->image->name)
                                           : NULL,
        .allocated_at = heaviest->allocated_at,
    };
    if (variables.count == 1 && heaviest->is_variable) {
        object->size = heaviest->variable.size_is_guessed ? 0 : heaviest->variable.size;
        object->declared_at = location_of(heaviest->variable.declared, naming->arena);
    } else if (!variables.count && types.count == 1 && typed) {
        object->size = several ? 0 : typed->type->size;
        object->declared_at = location_of(typed->type->declared, naming->arena);
    } else if (!variables.count) {
        object->size = heaviest->block_size;
    }
    if (naming->is_foreign || (typed && !memory_ref_is_own(typed)))
        object->declared_at = (struct location){ 0 };
    object->title = title_of(naming, variables.count);
    naming->finding->beside_program =
        object->kind == OBJECT_KERNEL && samples_programs(naming->evidence->trace->recording);
    return variables.count;
}

/* The references of a finding's accesses, in their order. */
struct found {
    struct memory_ref *refs;
    size_t count;
};

static int compare_shares(const void *left, const void *right)
{
    const struct access_support *a = *(const struct access_support *const *)left,
                                *b = *(const struct access_support *const *)right;
    return COMPARE(b->share, a->share) ?: COMPARE(a, b);
}

static int compare_sites(const void *left, const void *right)
{
    const struct access_support *a = *(const struct access_support *const *)left,
                                *b = *(const struct access_support *const *)right;
    return COMPARE(a->charge->site->place.offset, b->charge->site->place.offset) ?: COMPARE(a, b);
}

static int compare_positions(const void *left, const void *right)
{
    return COMPARE(((const struct memory_ref *)left)->access, ((const struct memory_ref *)right)->access);
}

static struct found find_refs(const struct evidence *evidence, struct resolver *resolver,
                              const struct finding *finding, const struct access_support *supports)
{
    AUTO_FREE const struct access_support **chosen = xcalloc(finding->access_count, sizeof *chosen);
    for (size_t i = 0; i < finding->access_count; i++)
        chosen[i] = &supports[i];
    size_t count = MIN(finding->access_count, NAMED_ACCESSES);
    sort(chosen, finding->access_count, sizeof *chosen, compare_shares);
    /* In the order of their code, since the analysis of only a few functions is kept at a time. */
    sort(chosen, count, sizeof *chosen, compare_sites);

    struct found found = { xcalloc(count, sizeof *found.refs), count };
    for (size_t i = 0; i < count; i++)
        memory_ref_find(&found.refs[i], evidence, resolver, &finding->accesses[chosen[i] - supports],
                        *chosen[i]);
    sort(found.refs, count, sizeof *found.refs, compare_positions);
    return found;
}

static void find_blocks(const struct trace *trace, struct resolver *resolver, struct found *lists,
                        size_t count, struct arena *arena)
{
    VEC(struct heap_query) queries = { 0 };
    VEC(struct memory_ref *) askers = { 0 };
    for (const struct found *found = lists; found < lists + count; found++) {
        for (struct memory_ref *ref = found->refs; ref < found->refs + found->count; ref++) {
            if (ref->is_variable)
                continue;
            VEC_PUSH(&queries, (struct heap_query){ ref->pid, ref->address, ref->time });
            VEC_PUSH(&askers, ref);
        }
    }
    if (queries.count)
        heap_find(trace->heap, queries.items, queries.count);
    for (size_t i = 0; i < queries.count; i++)
        if (queries.items[i].found)
            memory_ref_take_block(askers.items[i], &queries.items[i].block, trace->symbols, resolver, arena);
    VEC_FREE(&queries);
    VEC_FREE(&askers);
}

/* The library whose code makes the heaviest access, if none is the user's own call of a lock or an atomic. */
static const char *find_user_library(const struct naming *naming)
{
    const char *library = NULL;
    for (const struct memory_ref *ref = naming->refs; ref < naming->refs + naming->count; ref++) {
        const struct finding_stack *stack = ref->access->stacks;
        struct library_call call = library_call_of(stack->frames, stack->frame_count);
        if ((call.own && !call.library) || ref->kind == OBJECT_STACK)
            return NULL;
        library = ref == naming->heaviest || !library ? call.library ?: library : library;
    }
    /* Neighbouring blocks that it works on may well be the user's. */
    bool may_be_users =
        naming->finding->verdict == VERDICT_FALSE_SHARING && naming->heaviest->kind != OBJECT_GLOBAL;
    return may_be_users ? NULL : library;
}

/* Whether only a library's code uses the data, and nothing shows that the user made it. */
static void find_library(struct naming *naming)
{
    const struct library_use *library = NULL;
    double most = 0;
    bool has_variable = false;
    for (const struct memory_ref *ref = naming->refs; ref < naming->refs + naming->count; ref++) {
        if (memory_ref_is_own(ref) || ref->kind == OBJECT_KERNEL ||
            (!ref->is_variable && ref->access->stacks->frames->role != FRAME_LIBRARY))
            return;
        const struct library_use *use = memory_ref_library_use(ref);
        if (use && use->is_private && ref->share > most) {
            library = use;
            most = ref->share;
        }
        has_variable |= ref->is_variable;
    }
    naming->library = library;
    naming->library_name = library ? NULL : find_user_library(naming);
    naming->is_foreign = library || has_variable || naming->library_name;
}

struct visitor {
    naming_visitor *visit;
    void *context;
};

static void name_finding(const struct evidence *evidence, struct arena *arena, struct finding *finding,
                         struct found found, struct visitor visitor)
{
    AUTO_FREE struct memory_ref *weighty = xcalloc(found.count, sizeof *weighty);
    struct naming naming = { evidence,   arena,      finding, weighty, 0, weighty, evidence->line_size,
                             found.refs, found.count };
    double most = 0;
    for (size_t i = 0; i < found.count; i++)
        most = MAX(most, found.refs[i].share);
    for (size_t i = 0; i < found.count; i++) {
        if (found.refs[i].share < MIN(REAL_SHARE, most / 10))
            continue;
        weighty[naming.count] = found.refs[i];
        if (found.refs[i].share > naming.heaviest->share)
            naming.heaviest = &weighty[naming.count];
        naming.count++;
    }
    find_library(&naming);
    size_t variables = name_object(&naming);
    for (const struct memory_ref *ref = found.refs; ref < found.refs + found.count; ref++) {
        bool only =
            variables == 1 && ref->is_variable && strcmp(ref->variable.name, finding->object.name) == 0;
        name_access(&naming, ref, only, &finding->accesses[ref->access - finding->accesses]);
    }
    visitor.visit(&naming, visitor.context);
}

static void name_findings(const struct evidence *evidence, struct resolver *resolver,
                          struct explanation *explanation, struct finding *findings,
                          struct access_support *const *supports, size_t count, struct visitor visitor)
{
    struct arena *arena = &explanation->arena;
    AUTO_FREE struct found *lists = xcalloc(count, sizeof *lists);
    for (size_t i = 0; i < count; i++)
        lists[i] = find_refs(evidence, resolver, &findings[i], supports[i]);
    if (evidence->trace->heap)
        find_blocks(evidence->trace, resolver, lists, count, arena);
    for (size_t i = 0; i < count; i++) {
        struct found found = lists[i];
        for (struct memory_ref *ref = found.refs; ref < found.refs + found.count; ref++)
            for (size_t j = 0; j < found.count; j++)
                memory_ref_borrow_type(ref, &found.refs[j]);
        name_finding(evidence, arena, &findings[i], found, visitor);
        free(found.refs);
    }
}

void naming_run(const struct evidence *evidence, struct explanation *explanation,
                struct access_support *const *supports, naming_visitor *visit, void *context)
{
    struct resolver *resolver = resolver_new(evidence->trace->target);
    /* A reference takes 2 kB, so few are kept at once; but each question to a heap log reads all of it. */
    size_t batch = evidence->trace->heap ? explanation->finding_count : 1;
    for (size_t i = 0; i < explanation->finding_count; i += batch)
        name_findings(evidence, resolver, explanation, explanation->findings + i, supports + i, batch,
                      (struct visitor){ visit, context });
    resolver_free(resolver);
}
