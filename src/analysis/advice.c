/* The fix for a finding. False sharing is looked at pair by pair: two neighbouring accesses that disturb each
 * other part ways at some level of the program's declarations, and that level says what to change. */
#include "analysis/naming.h"
#include "base/text.h"

#include <inttypes.h>

enum {
    MAX_EDITS = 8,
    STRIPED_LINES = 4, /* an array that is contended on this many lines is handed out in stripes */
    MALLOC_ALIGNMENT = 16,
};

/* How a language asks for alignment. Go cannot, and pads instead. */
static const struct dialect {
    const char *align; /* with the line size */
    const char
        *wrapper; /* a type that holds one value on a line of its own; with the line size and its type */
    const char *allocate; /* what a heap object of an aligned type needs, or NULL */
    bool aligns_fields;   /* `align` may stand on a field or a variable, and not only on a type */
} dialects[] = {
    [LANGUAGE_UNKNOWN] = { "alignas(%u)", "struct { alignas(%u) %s value; }", "allocate it aligned", true },
    [LANGUAGE_C] = { "alignas(%u)", "struct { alignas(%u) %s value; }", "allocate with aligned_alloc", true },
    [LANGUAGE_CPP] = { "alignas(%u)", "struct alignas(%u) Padded { %s value; }",
                       "build as C++17 or later, so that new aligns it", true },
    [LANGUAGE_RUST] = { "#[repr(align(%u))]", "#[repr(align(%u))] struct Padded(%s)" },
    [LANGUAGE_GO] = { "_ [%u]byte", "struct { _ [%u]byte; value %s }" },
};

enum pattern {
    PATTERN_UNNAMED,
    PATTERN_FIELDS,
    PATTERN_READ_MOSTLY,
    PATTERN_LOCK_AND_DATA,
    PATTERN_ELEMENTS,
    PATTERN_GLOBALS,
    PATTERN_BLOCKS,
    PATTERN_UNALIGNED,
    PATTERN_LOCK,
    PATTERN_COUNTER,
    PATTERN_FLAG,
    PATTERN_UNKNOWN,
    PATTERN_COUNT,
};

static const char *const pattern_keys[PATTERN_COUNT] = {
    [PATTERN_UNNAMED] = "unnamed-bytes",      [PATTERN_FIELDS] = "struct-fields",
    [PATTERN_READ_MOSTLY] = "read-mostly",    [PATTERN_LOCK_AND_DATA] = "lock-and-data",
    [PATTERN_ELEMENTS] = "array-elements",    [PATTERN_GLOBALS] = "neighbouring-globals",
    [PATTERN_BLOCKS] = "neighbouring-blocks", [PATTERN_UNALIGNED] = "padded-not-aligned",
    [PATTERN_LOCK] = "contended-lock",        [PATTERN_COUNTER] = "contended-counter",
    [PATTERN_FLAG] = "contended-flag",        [PATTERN_UNKNOWN] = "unknown",
};

/* Where two accesses part ways. */
struct split {
    enum pattern pattern;
    const struct datum *low, *high;
    const struct type *type;     /* the struct of the fields, or the type of the elements or blocks */
    const struct member *member; /* the higher field */
};

struct adviser {
    const struct naming *naming;
    const struct dialect *dialect;
    enum language language;
    const char *align;
    struct text text;
    struct finding_edit edits[MAX_EDITS];
    size_t edit_count, split_count;
};

static const char *name_of(const struct adviser *adviser, const struct datum *datum)
{
    const struct finding_access *access = datum->access;
    if (access->label)
        return arena_printf(adviser->naming->arena, "`%s`", access->label);
    if (datum->type && datum->path.end == PATH_LEAF)
        return arena_printf(adviser->naming->arena, "the `%s` at byte %u", datum->path.type->name,
                            access->offset);
    return arena_printf(adviser->naming->arena, "the data at byte %u", access->offset);
}

static const char *wrapper(const struct adviser *adviser, const struct type *type)
{
    const char *name = type && type->kind != TYPE_ARRAY ? type->name : "T";
    return arena_printf(adviser->naming->arena, adviser->dialect->wrapper, adviser->naming->line_size, name);
}

/* " at queue.h:9", or nothing. */
static const char *at(const struct adviser *adviser, struct source_position position)
{
    if (!position.file || !position.line)
        return "";
    return arena_printf(adviser->naming->arena, " at %s:%u", text_basename(position.file), position.line);
}

static void add_edit(struct adviser *adviser, const char *kind, const char *name,
                     struct source_position position)
{
    struct arena *arena = adviser->naming->arena;
    for (size_t i = 0; i < adviser->edit_count; i++)
        if (adviser->edits[i].line == position.line && strcmp(adviser->edits[i].name, name) == 0)
            return;
    if (adviser->edit_count < MAX_EDITS)
        adviser->edits[adviser->edit_count++] =
            (struct finding_edit){ kind, arena_strdup(arena, name), arena_strdup(arena, position.file),
                                   position.line, adviser->align };
}

/* "`a`, `b` and `c`" or "x.c:1 and x.c:2", over the edits from `first` on. */
static void list_edits(struct adviser *adviser, size_t first, bool places)
{
    for (size_t i = first; i < adviser->edit_count; i++) {
        const struct finding_edit *edit = &adviser->edits[i];
        const char *joint = i == first                    ? (places ? " at " : "")
                            : i + 1 < adviser->edit_count ? ", "
                                                          : " and ";
        if (!places)
            text_printf(&adviser->text, "%s`%s`", joint, edit->name);
        else if (edit->file && edit->line)
            text_printf(&adviser->text, "%s%s:%u", joint, text_basename(edit->file), edit->line);
    }
}

/* Whether the bytes of a datum are written by anyone. */
static bool is_written(const struct naming *naming, const struct datum *datum)
{
    for (const struct datum *other = naming->data; other < naming->data + naming->count; other++)
        if (other->access->writes && other->access->offset == datum->access->offset)
            return true;
    return false;
}

static bool same_single_thread(const struct finding_access *a, const struct finding_access *b)
{
    return a->thread_count == 1 && b->thread_count == 1 && a->threads->tid == b->threads->tid;
}

static bool same_threads(const struct finding_access *a, const struct finding_access *b)
{
    for (size_t i = 0; a->thread_count == b->thread_count && i < a->thread_count; i++)
        if (a->threads[i].tid != b->threads[i].tid)
            return false;
    return a->thread_count == b->thread_count;
}

/* Whether two neighbours need different lines. */
static bool disturb(const struct naming *naming, const struct datum *a, const struct datum *b)
{
    if (a->access->offset == b->access->offset || same_single_thread(a->access, b->access) ||
        (!is_written(naming, a) && !is_written(naming, b)) || (a->type && datum_inseparable(a, b)))
        return false;
    if (!same_threads(a->access, b->access) || datum_is_lock(a) != datum_is_lock(b) || datum_apart(a, b) ||
        is_written(naming, a) != is_written(naming, b))
        return true;
    /* The same threads write both. That may still be different goroutines, if the code differs or is the very
     * same. */
    const struct location *low = &a->access->code;
    const struct location *high = &b->access->code;
    bool one_function = low->function && high->function && strcmp(low->function, high->function) == 0;
    return a->access->sharing != VERDICT_TRUE_SHARING && (!one_function || low->line >= high->line);
}

static uint64_t path_offset(const struct type_path *path)
{
    uint64_t offset = path->offset;
    for (const struct step *step = path->steps; step < path->steps + path->count; step++)
        offset += step->member      ? step->member->offset
                  : step->any_index ? 0
                                    : step->index * step->from->element->size;
    return offset;
}

static struct split split_elements(const struct naming *naming, struct split split,
                                   const struct type *element)
{
    split.type = element;
    split.pattern =
        element->size && element->size % naming->line_size == 0 ? PATTERN_UNALIGNED : PATTERN_ELEMENTS;
    return split;
}

static struct split split_fields(const struct naming *naming, struct split split, const struct step *step)
{
    split.type = step->from;
    split.member = step->member;
    bool low_written = is_written(naming, split.low);
    const struct datum *lock = datum_is_lock(split.low) ? split.low : split.high;
    bool awaited = lock->access->thread_count > 1 || !is_written(naming, lock);
    if (datum_is_lock(split.low) != datum_is_lock(split.high) && awaited)
        split.pattern = PATTERN_LOCK_AND_DATA;
    else
        split.pattern = low_written != is_written(naming, split.high) ? PATTERN_READ_MOSTLY : PATTERN_FIELDS;
    /* Fields that the type puts on different lines meet only because the object is not on a boundary. */
    const struct datum *low = split.low;
    if (split.pattern == PATTERN_FIELDS && low->has_start && low->start % naming->line_size &&
        step->from == split.high->type && step->member->offset % naming->line_size == 0)
        split.pattern = PATTERN_UNALIGNED;
    return split;
}

/* Two accesses into one type. */
static struct split split_paths(const struct naming *naming, struct split split)
{
    const struct type_path *low = &split.low->path;
    const struct type_path *high = &split.high->path;
    uint64_t distance = split.high->access->offset - split.low->access->offset;
    bool same_element = path_offset(high) - path_offset(low) == distance;
    for (size_t i = 0; i < MIN(low->count, high->count); i++) {
        const struct step *a = &low->steps[i];
        const struct step *b = &high->steps[i];
        if (a->member && b->member && a->member->offset != b->member->offset && same_element)
            return split_fields(naming, split, b);
        bool computed = a->any_index || b->any_index;
        if (!a->member && !b->member && (computed ? !same_element : a->index != b->index))
            return split_elements(naming, split, a->from->element);
    }
    return same_element || split.low->is_variable ? split : split_elements(naming, split, split.low->type);
}

static struct split find_split(const struct naming *naming, const struct datum *low, const struct datum *high)
{
    struct split split = { PATTERN_UNNAMED, low, high };
    bool same_type = low->type && type_equal(low->type, high->type);
    if (low->is_variable && high->is_variable &&
        low->variable.linked_address != high->variable.linked_address) {
        split.pattern = PATTERN_GLOBALS;
    } else if (low->line == high->line && !low->is_variable && datum_apart(low, high)) {
        bool blocks = low->block_size && high->block_size ? low->block_start != high->block_start
                      : low->kind != OBJECT_HEAP
                          ? false
                          : !same_type || !low->type->size ||
                                (!low->is_element && high->start - low->start != low->type->size);
        split.type = low->type;
        if (blocks)
            split.pattern = PATTERN_BLOCKS;
        else if (same_type)
            split = split_elements(naming, split, low->type);
    } else if (same_type) {
        split = split_paths(naming, split);
    }
    return split;
}

/* What the type's alignment needs in order to hold, where the object is not a variable. */
static void say_allocation(struct adviser *adviser, const struct datum *datum)
{
    const struct location *site = &datum->allocated_at;
    struct source_position position = { site->file, site->line };
    if (datum->kind == OBJECT_HEAP && adviser->dialect->allocate)
        text_printf(&adviser->text, ", and %s%s", adviser->dialect->allocate, at(adviser, position));
    if (datum->kind == OBJECT_HEAP && adviser->language == LANGUAGE_C) {
        size_t count = adviser->edit_count;
        add_edit(adviser, "allocation", "aligned_alloc", position);
        if (adviser->edit_count > count)
            adviser->edits[count].insert =
                arena_printf(adviser->naming->arena, "aligned_alloc(%u, size)", adviser->naming->line_size);
    }
    text_printf(&adviser->text, ". ");
}

/* Makes every object of a type start a line, and fill whole lines. */
static void say_aligned_type(struct adviser *adviser, const struct type *type)
{
    while (type->kind == TYPE_ARRAY)
        type = type->element;
    const struct member *first = type->member_count && type->members->name ? type->members : NULL;
    if (type->kind == TYPE_LEAF) {
        text_printf(&adviser->text, "replace `%s` with `%s`", type->name, wrapper(adviser, type));
    } else if (adviser->language == LANGUAGE_GO) {
        text_printf(&adviser->text, "end `%s` with the field `%s`", type->name, adviser->align);
        add_edit(adviser, "type", type->name, type->declared);
    } else if (adviser->dialect->aligns_fields && first && first->declared.line) {
        text_printf(&adviser->text, "%s on `%s`, the first field of `%s`,%s", adviser->align, first->name,
                    type->name, at(adviser, first->declared));
        add_edit(adviser, "field", first->name, first->declared);
    } else {
        text_printf(&adviser->text, "%s on `%s`%s", adviser->align, type->name, at(adviser, type->declared));
        add_edit(adviser, "type", type->name, type->declared);
    }
}

/* How the edits from `first` on give their fields or variables lines of their own. */
static void say_own_lines(struct adviser *adviser, size_t first)
{
    bool several = adviser->edit_count - first > 1;
    text_printf(&adviser->text, "give ");
    list_edits(adviser, first, false);
    text_printf(&adviser->text, " %s: ", several ? "lines of their own" : "its own line");
    if (adviser->dialect->aligns_fields)
        text_printf(&adviser->text, "%s", adviser->align);
    else if (adviser->language == LANGUAGE_GO && strcmp(adviser->edits[first].kind, "field") == 0)
        text_printf(&adviser->text, "put the field `%s` before %s", adviser->align, several ? "each" : "it");
    else
        text_printf(&adviser->text, "wrap %s in `%s`", several ? "each" : "it", wrapper(adviser, NULL));
    list_edits(adviser, first, true);
}

static const char *member_name(const struct member *member)
{
    return member->name ? member->name : member->type->name;
}

static void say_fields(struct adviser *adviser, const struct split *splits, size_t count)
{
    const struct split *main = splits;
    if (main->pattern == PATTERN_READ_MOSTLY) {
        bool low_written = is_written(adviser->naming, main->low);
        text_printf(&adviser->text, "%s is only read, but each write to %s takes it from its readers. So ",
                    name_of(adviser, low_written ? main->high : main->low),
                    name_of(adviser, low_written ? main->low : main->high));
    } else if (main->pattern == PATTERN_LOCK_AND_DATA) {
        bool low_lock = datum_is_lock(main->low);
        text_printf(&adviser->text, "threads that wait for %s take %s away from the thread that uses it. So ",
                    name_of(adviser, low_lock ? main->low : main->high),
                    name_of(adviser, low_lock ? main->high : main->low));
    }
    size_t first = adviser->edit_count;
    for (size_t i = 0; i < count; i++) {
        const struct member *member = splits[i].member;
        if (member && splits[i].pattern != PATTERN_UNALIGNED)
            add_edit(adviser, "field", member_name(member),
                     member->declared.line ? member->declared : splits[i].type->declared);
    }
    if (adviser->edit_count == first)
        return;
    say_own_lines(adviser, first);
    say_allocation(adviser, main->high);
}

static void say_globals(struct adviser *adviser, const struct split *splits, size_t count)
{
    size_t first = adviser->edit_count;
    for (size_t i = 0; i < count; i++) {
        if (splits[i].pattern != PATTERN_GLOBALS)
            continue;
        add_edit(adviser, "variable", splits[i].low->variable.name, splits[i].low->variable.declared);
        add_edit(adviser, "variable", splits[i].high->variable.name, splits[i].high->variable.declared);
    }
    if (adviser->edit_count == first)
        return;
    text_printf(&adviser->text, "the linker put separate variables on one line. So ");
    say_own_lines(adviser, first);
    text_printf(&adviser->text, ". ");
}

static void say_elements(struct adviser *adviser, const struct split *split)
{
    const struct datum *datum = split->high;
    struct source_position array = datum->is_variable ? datum->variable.declared : datum->pointer_declared;
    const char *name = datum->is_variable ? datum->variable.name : datum->is_element ? datum->pointer : NULL;
    text_printf(&adviser->text, "give each element");
    if (name)
        text_printf(&adviser->text, " of `%s`%s", name, at(adviser, array));
    text_printf(&adviser->text, " its own line: ");
    if (split->type->kind == TYPE_ARRAY)
        text_printf(&adviser->text, "put each row in a struct, as in `%s` with T as `%s`",
                    wrapper(adviser, NULL), split->type->name);
    else
        say_aligned_type(adviser, split->type);
    say_allocation(adviser, datum);
    if (adviser->naming->finding->line_count >= STRIPED_LINES)
        text_printf(&adviser->text,
                    "If threads take the elements in turn, rather give each thread one long run of them. ");
    else if (!datum_is_lock(datum))
        text_printf(&adviser->text,
                    "Or let each thread work on a local copy, and store it once at the end. ");
}

static void say_blocks(struct adviser *adviser, const struct split *split)
{
    bool certain = split->low->block_size && split->high->block_size;
    text_printf(&adviser->text, certain ? "the allocator put two small blocks on one line. "
                                        : "two objects, probably separate heap blocks, lie on one line. ");
    text_printf(&adviser->text, "Give each its own: ");
    if (split->type && split->type->kind != TYPE_LEAF) {
        say_aligned_type(adviser, split->type);
        say_allocation(adviser, split->high);
        return;
    }
    const struct location *site = &split->high->allocated_at;
    unsigned line_size = adviser->naming->line_size;
    if (adviser->dialect->aligns_fields)
        text_printf(&adviser->text,
                    "allocate with aligned_alloc(%u, size), with the size rounded up to %u%s. ", line_size,
                    line_size, at(adviser, (struct source_position){ site->file, site->line }));
    else
        text_printf(&adviser->text, "allocate each as `%s`. ", wrapper(adviser, split->type));
}

static void say_unaligned(struct adviser *adviser, const struct split *split)
{
    const struct datum *datum = split->high;
    text_printf(&adviser->text,
                "`%s` is padded to whole lines, but does not begin on one. Align it: ", split->type->name);
    if (datum->is_variable && adviser->dialect->aligns_fields && split->type->kind != TYPE_STRUCT) {
        text_printf(&adviser->text, "%s on `%s`%s", adviser->align, datum->variable.name,
                    at(adviser, datum->variable.declared));
        add_edit(adviser, "variable", datum->variable.name, datum->variable.declared);
    } else if (split->type->alignment >= adviser->naming->line_size) {
        text_printf(&adviser->text, "the type asks for that already, but its allocator gives only %d bytes",
                    MALLOC_ALIGNMENT);
    } else {
        say_aligned_type(adviser, split->type);
    }
    say_allocation(adviser, datum);
}

static void say_unnamed(struct adviser *adviser, const struct split *split)
{
    if (adviser->split_count != 1) {
        text_printf(&adviser->text,
                    "give each thread's bytes a %u-byte line of their own, with padding or alignment. ",
                    adviser->naming->line_size);
        return;
    }
    text_printf(&adviser->text, "move %s and %s to different %u-byte lines, with padding or alignment. ",
                name_of(adviser, split->low), name_of(adviser, split->high), adviser->naming->line_size);
}

static double split_weight(const struct split *split)
{
    /* One that can be named is more use than a heavier one that cannot. */
    return split->low->share + split->high->share + (split->pattern != PATTERN_UNNAMED);
}

static int compare_splits(const void *left, const void *right)
{
    const struct split *a = left;
    const struct split *b = right;
    return split_weight(a) != split_weight(b) ? COMPARE(split_weight(b), split_weight(a))
                                              : COMPARE(a->high, b->high);
}

/* The heaviest datum at the next offset from `*next` on, or NULL. */
static const struct datum *next_field(const struct naming *naming, size_t *next)
{
    const struct datum *best = NULL;
    for (; *next < naming->count; ++*next) {
        const struct datum *datum = &naming->data[*next];
        if (best && datum->access->offset != best->access->offset)
            break;
        if (!best || (datum->type != NULL) > (best->type != NULL))
            best = datum;
    }
    return best;
}

/* Advice on the bytes that are not shared. Returns its pattern, or PATTERN_UNKNOWN if there are none. */
static enum pattern separate(struct adviser *adviser, bool only_locks)
{
    const struct naming *naming = adviser->naming;
    AUTO_FREE struct split *splits = xcalloc(naming->count, sizeof *splits);
    size_t count = 0;
    size_t next = 0;
    for (const struct datum *low = next_field(naming, &next), *high; (high = next_field(naming, &next));
         low = high) {
        splits[count] = find_split(naming, low, high);
        count +=
            disturb(naming, low, high) && (!only_locks || splits[count].pattern == PATTERN_LOCK_AND_DATA);
    }
    sort(splits, count, sizeof *splits, compare_splits);
    adviser->split_count = count;
    bool said[PATTERN_COUNT] = { [PATTERN_UNNAMED] = count && splits->pattern != PATTERN_UNNAMED };
    for (const struct split *split = splits; split < splits + count; split++) {
        if (said[split->pattern])
            continue;
        said[split->pattern] = true;
        if (split > splits)
            text_printf(&adviser->text, "Also, ");
        static void (*const speakers[PATTERN_COUNT])(struct adviser *, const struct split *) = {
            [PATTERN_UNNAMED] = say_unnamed,
            [PATTERN_ELEMENTS] = say_elements,
            [PATTERN_BLOCKS] = say_blocks,
            [PATTERN_UNALIGNED] = say_unaligned,
        };
        size_t left = count - (size_t)(split - splits);
        if (speakers[split->pattern]) {
            speakers[split->pattern](adviser, split);
        } else if (split->pattern == PATTERN_GLOBALS) {
            say_globals(adviser, split, left);
        } else {
            say_fields(adviser, split, left);
            said[PATTERN_FIELDS] = said[PATTERN_READ_MOSTLY] = said[PATTERN_LOCK_AND_DATA] = true;
        }
    }
    return count ? splits->pattern : PATTERN_UNKNOWN;
}

static bool has_several_writers(const struct naming *naming, const struct datum *datum)
{
    const struct finding_access *first = NULL;
    for (const struct datum *other = naming->data; other < naming->data + naming->count; other++) {
        if (!other->access->writes || other->access->offset != datum->access->offset)
            continue;
        first = first ? first : other->access;
        if (!same_single_thread(first, other->access))
            return true;
    }
    return false;
}

static struct source_position declaration_of(const struct datum *datum)
{
    for (size_t i = datum->type ? datum->path.count : 0; i-- > 0;)
        if (datum->path.steps[i].member && datum->path.steps[i].member->declared.line)
            return datum->path.steps[i].member->declared;
    return datum->is_variable ? datum->variable.declared : (struct source_position){ 0 };
}

static bool is_reference_count(const struct datum *datum)
{
    static const char *const counters[] = { "_Sp_counted_base", "__shared_count", "__shared_weak_count",
                                            "ArcInner" };
    for (size_t i = 0; datum->type && datum->access->atomic && i < ARRAY_SIZE(counters); i++)
        if (strstr(datum->type->name, counters[i]) && datum->address - datum->start < 2 * sizeof(uint64_t))
            return true;
    return false;
}

/* Advice on the bytes that are shared. */
static enum pattern share_less(struct adviser *adviser)
{
    const struct naming *naming = adviser->naming;
    const struct datum *datum = NULL;
    for (const struct datum *other = naming->data; other < naming->data + naming->count; other++) {
        bool shared =
            other->access->sharing == VERDICT_TRUE_SHARING || other->access->sharing == VERDICT_MIXED;
        if (shared && (!datum || other->share + datum_is_lock(other) > datum->share + datum_is_lock(datum)))
            datum = other;
    }
    datum = datum ? datum : naming->heaviest;
    const char *name = name_of(adviser, datum);
    const char *where = at(adviser, declaration_of(datum));
    if (datum_is_lock(datum)) {
        text_printf(
            &adviser->text,
            "threads compete for a lock, %s%s, which padding cannot change. Take it less often, with a "
            "batch of work each time, or split it and its data into shards that threads use apart. ",
            name, where);
        return PATTERN_LOCK;
    }
    if (is_reference_count(datum)) {
        text_printf(&adviser->text,
                    "threads copy and drop one shared pointer, and each time write its reference count %s. "
                    "Pass it by reference, or let each thread keep one copy for as long as it works. ",
                    name);
        return PATTERN_COUNTER;
    }
    if (has_several_writers(naming, datum)) {
        text_printf(
            &adviser->text,
            "several threads write %s%s itself, which padding cannot change. Give each thread its own copy, "
            "on a line of its own, and combine them when they are read; or gather changes in a local "
            "variable, and apply them in batches. ",
            name, where);
        return PATTERN_COUNTER;
    }
    text_printf(
        &adviser->text,
        "one thread writes %s%s while others read it, which padding cannot change. Write it less often, and "
        "only when it changes; or let the readers keep a copy, and look less often. ",
        name, where);
    return PATTERN_FLAG;
}

static enum pattern advise(struct adviser *adviser)
{
    const struct naming *naming = adviser->naming;
    enum verdict verdict = naming->finding->verdict;
    if (verdict == VERDICT_UNKNOWN) {
        text_printf(&adviser->text,
                    "the samples show that the line moves between CPUs, but not who writes which "
                    "bytes. Record for longer, with stores and every process that uses it "
                    "(c2c record -a); --sampler timer shows writers too. ");
        return PATTERN_UNKNOWN;
    }
    if (verdict == VERDICT_TRUE_SHARING) {
        enum pattern pattern = share_less(adviser);
        size_t length = adviser->text.length;
        text_printf(&adviser->text, "Also, ");
        if (separate(adviser, true) == PATTERN_LOCK_AND_DATA)
            return PATTERN_LOCK_AND_DATA;
        adviser->text.chars[adviser->text.length = length] = '\0';
        return pattern;
    }
    enum pattern pattern = separate(adviser, false);
    if (pattern == PATTERN_UNKNOWN) {
        say_unnamed(adviser, NULL);
        pattern = PATTERN_UNNAMED;
    }
    if (verdict == VERDICT_MIXED) {
        text_printf(&adviser->text, "That leaves the true sharing: ");
        share_less(adviser);
    }
    return pattern;
}

/* How to learn what this recording could not tell. */
static const char *suggest_more(const struct naming *naming)
{
    const struct datum *datum = naming->heaviest;
    const struct finding_stack *stack = datum->access->stacks;
    const struct location *code = &datum->access->code;
    bool in_library =
        frames_first_own(stack->frames, stack->frame_count) == stack->frame_count && code->function;
    CLEANUP(text_free) struct text more = { 0 };
    if (datum_is_lock(datum) && naming->finding->verdict != VERDICT_FALSE_SHARING)
        text_printf(&more, "Time that threads wait for a lock asleep or in the kernel is not in the cost. ");
    if (in_library)
        text_printf(&more, "Record with -g to see who calls %s. ", code->function);
    if (datum->kind == OBJECT_KERNEL && !datum->type)
        text_printf(&more, "For names, give the kernel with its debug information: -k vmlinux. ");
    else if (!datum->has_code && code->binary)
        text_printf(&more, "For names, give the recorded %s with --symfs: it was not found. ", code->binary);
    else if (!datum->type && (datum->is_variable || (!code->file && !in_library)))
        text_printf(&more, "For names, build %s with -g, or install its debug package. ",
                    datum->is_variable ? datum->variable.image->name
                    : code->binary     ? code->binary
                                       : "the program");
    if (datum->kind == OBJECT_HEAP && !naming->evidence->trace->heap && datum->language != LANGUAGE_GO)
        text_printf(&more, "Record with --heap to see where it was allocated. ");
    return more.length ? arena_strndup(naming->arena, more.chars, more.length - 1) : NULL;
}

void advice_give(const struct naming *naming)
{
    struct arena *arena = naming->arena;
    enum language language = naming->heaviest->language;
    struct adviser adviser = { naming, &dialects[language], language };
    adviser.align = arena_printf(arena, adviser.dialect->align, naming->line_size);

    enum pattern pattern = advise(&adviser);
    if (language == LANGUAGE_C && strstr(text_string(&adviser.text), "alignas"))
        text_printf(&adviser.text, "(alignas is in <stdalign.h>.) ");
    naming->finding->advice = (struct finding_advice){
        .pattern = pattern_keys[pattern],
        .text = arena_strndup(arena, adviser.text.chars, adviser.text.length - 1),
        .edits = arena_copy(arena, adviser.edits, sizeof adviser.edits),
        .edit_count = adviser.edit_count,
        .more = suggest_more(naming),
    };
    text_free(&adviser.text);
}
