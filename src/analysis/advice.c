/* The fix for a finding, in words and as edits, in the program's language. */
#include "analysis/splits.h"
#include "base/text.h"

#include <inttypes.h>

enum {
    MAX_EDITS = 8,
    STRIPED_LINES = 4, /* an array that is contended on this many lines is handed out in stripes */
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

static const char *const pattern_keys[PATTERN_COUNT] = {
    [PATTERN_UNNAMED] = "unnamed-bytes",      [PATTERN_FIELDS] = "struct-fields",
    [PATTERN_READ_MOSTLY] = "read-mostly",    [PATTERN_LOCK_AND_DATA] = "lock-and-data",
    [PATTERN_ELEMENTS] = "array-elements",    [PATTERN_GLOBALS] = "neighbouring-globals",
    [PATTERN_BLOCKS] = "neighbouring-blocks", [PATTERN_UNALIGNED] = "padded-not-aligned",
    [PATTERN_LOCK] = "contended-lock",        [PATTERN_COUNTER] = "contended-counter",
    [PATTERN_FLAG] = "contended-flag",        [PATTERN_UNKNOWN] = "unknown",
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

static int compare_edits(const void *left, const void *right)
{
    const struct finding_edit *a = left;
    const struct finding_edit *b = right;
    return a->line != b->line ? COMPARE(a->line, b->line) : strcmp(a->name, b->name);
}

/* How the edits from `first` on give their fields or variables lines of their own. */
static void say_own_lines(struct adviser *adviser, size_t first)
{
    bool several = adviser->edit_count - first > 1;
    sort(adviser->edits + first, adviser->edit_count - first, sizeof *adviser->edits, compare_edits);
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
        bool low_written = naming_is_written(adviser->naming, main->low);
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
        text_printf(&adviser->text,
                    "the type asks for that already, so see to it that its memory is aligned too");
    } else {
        say_aligned_type(adviser, split->type);
    }
    say_allocation(adviser, datum);
}

static void say_unnamed(struct adviser *adviser, const struct split *split)
{
    if (!split || adviser->split_count > 1) {
        text_printf(&adviser->text,
                    "give each thread's bytes a %u-byte line of their own, with padding or alignment. ",
                    adviser->naming->line_size);
        return;
    }
    text_printf(&adviser->text, "move %s and %s to different %u-byte lines, with padding or alignment. ",
                name_of(adviser, split->low), name_of(adviser, split->high), adviser->naming->line_size);
}

/* The patterns of which one pair says all. */
static void (*const speakers[PATTERN_COUNT])(struct adviser *, const struct split *) = {
    [PATTERN_UNNAMED] = say_unnamed,
    [PATTERN_ELEMENTS] = say_elements,
    [PATTERN_BLOCKS] = say_blocks,
    [PATTERN_UNALIGNED] = say_unaligned,
};

/* Advice on the bytes that are not shared. Returns its pattern, or PATTERN_UNKNOWN if there are none. */
static enum pattern separate(struct adviser *adviser, bool only_locks)
{
    size_t count;
    AUTO_FREE struct split *splits = splits_find(adviser->naming, only_locks, &count);
    adviser->split_count = count;
    bool said[PATTERN_COUNT] = { [PATTERN_UNNAMED] = count && splits->pattern != PATTERN_UNNAMED };
    for (const struct split *split = splits; split < splits + count; split++) {
        if (said[split->pattern])
            continue;
        said[split->pattern] = true;
        if (split > splits)
            text_printf(&adviser->text, "Also, ");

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
    if (naming_has_several_writers(naming, datum)) {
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
    const struct sampler *sampler = &naming->evidence->trace->sampler;
    if (in_library && (sampler->cost_is_time || !sampler->has_chains))
        text_printf(&more, "Record with -g to see who calls %s. ", code->function);
    if (datum->kind == OBJECT_KERNEL && !datum->type)
        text_printf(&more, "For names, give the kernel with its debug information: --vmlinux FILE. ");
    else if (!datum->has_code && code->binary)
        text_printf(&more, "The binary %s was not found: for names, give its directory with --symfs. ",
                    code->binary);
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
