#include "target/jit.h"

#include "base/file.h"
#include "base/text.h"
#include "target/model.h"
#include "target/scripts.h"
#include "target/side_file.h"

#include <errno.h>

struct jit_process {
    uint64_t key; /* the pid */
    struct space dumped, copied;
    VEC(struct jvm *) jvms; /* oldest first */
};

struct jit {
    void *bytes;
    VEC(const char *) names;
    VEC(const struct java_class *) classes;
    VEC(struct code_copy *) copies;
    VEC(const struct image *) bytecodes; /* NULL for one whose mapping is unknown */
    struct table processes;
    bool has_jvm;
};

static struct jit_process *process_of(struct jit *jit, int32_t pid)
{
    uint64_t key = (uint32_t)pid;
    return TABLE_GET(&jit->processes, struct jit_process, &key);
}

static struct jvm *find_jvm(const struct target *target, int32_t pid, uint64_t time)
{
    uint64_t key = (uint32_t)pid, from, until;
    const struct jit_process *process =
        target->jit ? TABLE_FIND(&target->jit->processes, struct jit_process, &key) : NULL;
    if (!process || !process->jvms.count)
        return NULL;
    history_find(&target->processes, pid, time, &from, &until);
    size_t low = 0;
    for (size_t high = process->jvms.count; low < high;) {
        size_t middle = (low + high) / 2;
        if (process->jvms.items[middle]->facts.time < from)
            low = middle + 1;
        else
            high = middle;
    }
    return low < process->jvms.count && process->jvms.items[low]->facts.time <= until
               ? process->jvms.items[low]
               : NULL;
}

static bool has_name(const struct jit *jit, uint32_t number)
{
    return number && number < jit->names.count;
}

static bool read_name(struct target *target, struct cursor body)
{
    if (!memchr(body.at, '\0', cursor_left(&body)))
        return false;
    AUTO_FREE char *printable = text_printable((const char *)body.at);
    VEC_PUSH(&target->jit->names, arena_strdup(&target->arena, printable));
    return true;
}

static bool is_sound(const struct jit *jit, const struct code_copy *copy)
{
    const struct jit_code *head = copy->head;
    size_t names = jit->names.count;
    bool sound = head->size <= JIT_MAX_CODE_BYTES && head->address < UINT64_MAX - head->size &&
                 (uint64_t)head->margin_before + head->margin_after < head->size &&
                 head->entry < head->size && head->name < names && head->file < names;
    for (uint32_t i = 0; sound && i < head->scope_count; i++)
        sound =
            copy->scopes[i].parent <= i && copy->scopes[i].function < names && copy->scopes[i].file < names;
    for (uint32_t i = 0; sound && i < head->position_count; i++)
        sound = copy->positions[i].scope <= head->scope_count;
    return sound;
}

static bool read_code(struct target *target, struct cursor body)
{
    const struct jit_code *head = (const void *)cursor_take(&body, 1, sizeof *head);
    if (!head)
        return false;
    struct code_copy copy = { .head = head, .jvm = find_jvm(target, head->pid, head->time) };
    copy.scopes = (const void *)cursor_take(&body, head->scope_count, sizeof *copy.scopes);
    copy.positions = (const void *)cursor_take(&body, head->position_count, sizeof *copy.positions);
    copy.bytes = cursor_take(&body, head->size, 1);
    if (body.overrun || !is_sound(target->jit, &copy))
        return false;
    if (head->flags & JIT_CODE_BYTECODE)
        VEC_PUSH(&target->jit->bytecodes, NULL);
    uint64_t start = head->address + head->margin_before, from, until;
    const struct era *era = history_find(&target->processes, head->pid, head->time, &from, &until);
    const struct mapping *below = era ? space_find(era->space, start, UINT64_MAX).mapping : NULL;
    if (below && below->image->kind != IMAGE_GENERATED)
        below = space_find(era->space, start, head->time).mapping;
    if (!below || below->image->kind != IMAGE_GENERATED)
        return true; /* the record of its mapping was lost */
    copy.home = below->image;
    struct code_copy *kept = arena_copy(&target->arena, &copy, sizeof copy);
    VEC_PUSH(&target->jit->copies, kept);

    struct image *image = arena_copy(&target->arena, below->image, sizeof *image);
    image->index = (uint32_t)target->images.count;
    image->copy = kept;
    VEC_PUSH(&target->images, image);
    if (head->flags & JIT_CODE_BYTECODE) {
        target->jit->bytecodes.items[target->jit->bytecodes.count - 1] = image;
        return true;
    }
    struct mapping mapping = { .start = start,
                               .end = head->address + head->size - head->margin_after,
                               .file_offset = start,
                               .time = head->flags & JIT_CODE_FIRST ? from : head->time,
                               .image = image,
                               .writable = below->writable,
                               .executable = true };
    struct jit_process *process = process_of(target->jit, head->pid);
    struct space *space = head->flags & JIT_CODE_JITDUMP ? &process->dumped : &process->copied;
    VEC_PUSH(&space->mappings, arena_copy(&target->arena, &mapping, sizeof mapping));
    return true;
}

static bool read_jvm(struct target *target, struct cursor body)
{
    const struct jit_jvm *facts = (const void *)cursor_take(&body, 1, sizeof *facts);
    if (!facts)
        return false;
    struct jvm *jvm = ARENA_NEW(&target->arena, struct jvm, 1);
    jvm->facts = *facts;
    struct jit_process *process = process_of(target->jit, facts->pid);
    VEC_PUSH(&process->jvms, jvm);
    target->jit->has_jvm = true;
    return true;
}

static bool read_class(struct target *target, struct cursor body)
{
    struct jit *jit = target->jit;
    const struct jit_class *head = (const void *)cursor_take(&body, 1, sizeof *head);
    const struct jit_field *raw =
        head ? (const void *)cursor_take(&body, head->field_count, sizeof *raw) : NULL;
    if (!raw || head->kind >= JIT_CLASS_KIND_COUNT || !has_name(jit, head->name) ||
        head->file >= jit->names.count || !head->field_count || head->field_count > JIT_MAX_FIELDS)
        return false;
    const char **names = jit->names.items;
    struct java_field *fields = ARENA_NEW(&target->arena, struct java_field, head->field_count);
    for (uint64_t i = 0, end = 0; i < head->field_count; i++, raw++) {
        bool is_element = head->kind == JIT_CLASS_ARRAY && i + 1 == head->field_count;
        if (!has_name(jit, raw->name) || !has_name(jit, raw->type) || !has_name(jit, raw->owner) ||
            !raw->size || raw->offset < end)
            return false;
        end = (uint64_t)raw->offset + raw->size;
        if (is_element ? raw->offset != head->size : end > head->size)
            return false;
        fields[i] = (struct java_field){ names[raw->name],
                                         names[raw->type],
                                         names[raw->owner],
                                         raw->offset,
                                         raw->size,
                                         raw->flags & JIT_FIELD_VOLATILE,
                                         raw->flags & JIT_FIELD_FINAL,
                                         raw->flags & JIT_FIELD_HEADER };
    }
    struct java_class class = { (uint32_t)jit->classes.count,
                                head->kind,
                                names[head->name],
                                names[head->file],
                                head->size,
                                fields,
                                head->field_count };
    VEC_PUSH(&jit->classes, arena_copy(&target->arena, &class, sizeof class));
    return true;
}

static struct quiet_period *period_for(struct jvm *jvm, const struct jit_objects *head)
{
    if (!jvm->periods.count || jvm->periods.items[jvm->periods.count - 1].collections != head->collections)
        VEC_PUSH(&jvm->periods, (struct quiet_period){ head->collections, head->from });
    struct quiet_period *period = &jvm->periods.items[jvm->periods.count - 1];
    period->until = MAX(period->until, head->until);
    return period;
}

static bool read_objects(struct target *target, struct cursor body)
{
    const struct jit_objects *head = (const void *)cursor_take(&body, 1, sizeof *head);
    struct jvm *jvm = head ? find_jvm(target, head->pid, head->from) : NULL;
    if (!jvm)
        return head;
    struct quiet_period *period = period_for(jvm, head);
    for (const struct jit_object *raw; (raw = (const void *)cursor_take(&body, 1, sizeof *raw));) {
        if (!raw->class || raw->class > target->jit->classes.count)
            return false;
        const struct java_class *class = target->jit->classes.items[raw->class - 1];
        struct java_object object = { raw->address, class->size, class };
        if (class->kind == JIT_CLASS_ARRAY)
            object.size += (uint64_t)raw->length * class->fields[class->field_count - 1].size;
        if (class->kind == JIT_CLASS_MONITOR)
            VEC_PUSH(&jvm->monitors, object);
        else
            VEC_PUSH(&period->objects, object);
    }
    return true;
}

static int compare_objects(const void *left, const void *right)
{
    const struct java_object *a = left, *b = right;
    return COMPARE(a->address, b->address) ?: COMPARE(a->class->index, b->class->index);
}

static int compare_mappings(const void *left, const void *right)
{
    const struct mapping *a = *(const struct mapping *const *)left,
                         *b = *(const struct mapping *const *)right;
    return COMPARE(a->time, b->time) ?: COMPARE(a->image->index, b->image->index);
}

static void index_process(struct jit_process *process)
{
    struct space *spaces[] = { &process->dumped, &process->copied };
    for (size_t i = 0; i < ARRAY_SIZE(spaces); i++) {
        VEC_SORT(&spaces[i]->mappings, compare_mappings);
        for (uint32_t order = 0; order < spaces[i]->mappings.count; order++)
            spaces[i]->mappings.items[order]->order = order;
        space_index(spaces[i]);
    }
    VEC_EACH(jvm, &process->jvms) {
        VEC_SORT(&(*jvm)->monitors, compare_objects);
        VEC_EACH(period, &(*jvm)->periods)
            VEC_SORT(&period->objects, compare_objects);
    }
}

static bool read_records(struct target *target, struct cursor rest)
{
    static bool (*const readers[])(struct target *, struct cursor) = {
        [JIT_NAME] = read_name,   [JIT_CODE] = read_code,       [JIT_JVM] = read_jvm,
        [JIT_CLASS] = read_class, [JIT_OBJECTS] = read_objects,
    };
    for (;;) {
        uint32_t type = cursor_u32(&rest), size = cursor_u32(&rest);
        const uint8_t *body = cursor_take(&rest, size, 1);
        if (rest.overrun || size % 8)
            return false;
        if (type == JIT_END)
            return true;
        struct cursor record = cursor_over(body, size, false);
        if (type > JIT_END && type <= JIT_SCRIPT_OBJECT
                ? !scripts_read(target, type, record, target->jit->names.items, target->jit->names.count)
                : type >= ARRAY_SIZE(readers) || !readers[type] || !readers[type](target, record))
            return false;
    }
}

bool jit_load_records(struct target *target, void *bytes, size_t size)
{
    struct jit *jit = target->jit = xcalloc(1, sizeof *jit);
    jit->bytes = bytes;
    VEC_PUSH(&jit->names, NULL);
    bool is_whole = read_records(target, cursor_over(bytes, size, false));
    VEC_PUSH(&jit->names, "[python]");
    scripts_index(target, jit->names.items, (uint32_t)jit->names.count - 1);
    VEC_EACH(copy, &jit->copies)
        (*copy)->names = jit->names.items;
    TABLE_EACH(struct jit_process, process, &jit->processes)
        index_process(process);
    return is_whole;
}

/* What is wrong with the file, or NULL. */
static const char *read_header(int fd, const struct build_id *token)
{
    struct jit_header header;
    if (fd < 0)
        return strerror(errno);
    if (file_read(fd, &header, sizeof header) != sizeof header || header.magic != JIT_MAGIC)
        return "not a code log of this byte order";
    if (header.version != JIT_VERSION)
        return "written by another version of c2c";
    return memcmp(&header.token, token->bytes, sizeof header.token) == 0 ? NULL
                                                                         : "it belongs to another recording";
}

void jit_load(struct target *target, const char *path, const char *held, const struct recording *recording,
              struct notes *notes)
{
    const struct build_id *token = side_file_token(recording, SIDE_FILE_JIT);
    if (!token)
        return;
    const struct text *inner = &recording->code_log;
    if (inner->length) {
        if (!jit_load_records(target, memcpy(xmalloc(inner->length), inner->chars, inner->length),
                              inner->length))
            notes_add(notes, NOTE_WARNING,
                      "%s: its code log is cut off or damaged, so some generated code cannot be decoded",
                      recording->name);
        return;
    }
    AUTO_FREE char *name = side_file_find(path, SIDE_FILE_JIT);
    AUTO_CLOSE int fd = file_open_regular(held ? held : name);
    const char *fault = strcmp(path, "-") == 0 ? "the recording comes from stdin" : read_header(fd, token);
    size_t size = 0;
    char *bytes = fault ? NULL : file_read_rest(fd, JIT_MAX_LOG_BYTES, &size);
    if (!bytes)
        notes_add(notes, NOTE_WARNING,
                  "%s: %s, so generated code cannot be decoded; keep FILE" JIT_SUFFIX
                  " beside the recording FILE",
                  name, fault ? fault : strerror(errno));
    else if (!jit_load_records(target, bytes, size) && !recording->incomplete)
        notes_add(notes, NOTE_WARNING,
                  "%s: cut off or damaged, so some generated code cannot be decoded; copy it again", name);
}

void jit_free(struct jit *jit)
{
    if (!jit)
        return;
    TABLE_EACH(struct jit_process, process, &jit->processes) {
        space_free(&process->dumped);
        space_free(&process->copied);
        VEC_EACH(jvm, &process->jvms) {
            VEC_EACH(period, &(*jvm)->periods)
                VEC_FREE(&period->objects);
            VEC_FREE(&(*jvm)->periods);
            VEC_FREE(&(*jvm)->monitors);
        }
        VEC_FREE(&process->jvms);
    }
    table_free(&jit->processes);
    VEC_FREE(&jit->names);
    VEC_FREE(&jit->classes);
    VEC_FREE(&jit->copies);
    VEC_FREE(&jit->bytecodes);
    free(jit->bytes);
    free(jit);
}

void jit_find_copy(const struct jit *jit, int32_t pid, uint64_t addr, uint64_t time, struct region *region)
{
    uint64_t key = (uint32_t)pid;
    const struct jit_process *process = TABLE_FIND(&jit->processes, struct jit_process, &key);
    if (!process)
        return;
    const struct space *spaces[] = { &process->dumped, &process->copied };
    for (size_t i = 0; i < ARRAY_SIZE(spaces); i++) {
        struct region found = space_find(spaces[i], addr, time);
        bool holds = found.mapping && found.mapping->image->copy->home == region->mapping->image;
        *region = (struct region){ MAX(region->first, found.first), MIN(region->last, found.last),
                                   MAX(region->from, found.from), MIN(region->until, found.until),
                                   holds ? found.mapping : region->mapping };
        if (holds)
            return;
    }
}

struct place jit_bytecode_place(const struct target *target, uint64_t number)
{
    const struct jit *jit = target->jit;
    const struct image *image =
        jit && number - 1 < jit->bytecodes.count ? jit->bytecodes.items[number - 1] : NULL;
    return (struct place){ image, image ? image->copy->head->address + 1 : 0 };
}

size_t jit_class_count(const struct target *target)
{
    return target->jit ? target->jit->classes.count : 0;
}

bool jit_has_jvm(const struct target *target)
{
    return target->jit && target->jit->has_jvm;
}

const struct jvm *jit_jvm(const struct target *target, int32_t pid, uint64_t time)
{
    return find_jvm(target, pid, time);
}

static const struct java_object *object_holding(const struct java_object *objects, size_t count,
                                                uint64_t addr)
{
    size_t low = 0;
    for (size_t high = count; low < high;) {
        size_t middle = (low + high) / 2;
        if (objects[middle].address <= addr)
            low = middle + 1;
        else
            high = middle;
    }
    return low && addr - objects[low - 1].address < objects[low - 1].size ? &objects[low - 1] : NULL;
}

const struct java_object *jvm_object_at(const struct jvm *jvm, uint64_t addr, uint64_t time)
{
    if (!jvm_heap_holds(&jvm->facts, addr))
        return object_holding(jvm->monitors.items, jvm->monitors.count, addr);
    size_t low = 0;
    for (size_t high = jvm->periods.count; low < high;) {
        size_t middle = (low + high) / 2;
        if (jvm->periods.items[middle].from <= time)
            low = middle + 1;
        else
            high = middle;
    }
    const struct quiet_period *period = low ? &jvm->periods.items[low - 1] : NULL;
    return period && time <= period->until
               ? object_holding(period->objects.items, period->objects.count, addr)
               : NULL;
}
