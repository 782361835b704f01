/* Plays the records about tasks and mappings in the order of their times. */
#include "base/text.h"
#include "target/model.h"

#include <sys/mman.h>

enum {
    MISC_FORK_SYNTHESISED = PERF_RECORD_MISC_FORK_EXEC
};

struct replay {
    struct target *target;
    struct image_index images;
    struct table shared_files; /* of struct shared_file */
    uint64_t owner_count;
    size_t bad_records;
};

struct shared_file {
    uint64_t key[3];
    uint64_t owner;
};

static struct history *history_of(struct table *histories, int32_t number)
{
    uint64_t key = (uint32_t)number;
    return TABLE_GET(histories, struct history, &key);
}

/* The newest era, or a blank one. */
static struct era current(struct table *histories, int32_t number)
{
    const struct history *history = history_of(histories, number);
    return history->eras.count ? history->eras.items[history->eras.count - 1] : (struct era){ 0 };
}

static void begin_era(struct table *histories, int32_t number, struct era era)
{
    struct history *history = history_of(histories, number);
    VEC_PUSH(&history->eras, era);
}

static uint64_t new_owner(struct replay *replay)
{
    return ++replay->owner_count << 32;
}

static struct space *begin_space(struct replay *replay, int32_t pid, uint64_t time)
{
    struct target *target = replay->target;
    struct space *space = ARENA_NEW(&target->arena, struct space, 1);
    space->owner = new_owner(replay);
    space->files = ARENA_NEW(&target->arena, struct space, 1);
    VEC_PUSH(&target->spaces, space);
    VEC_PUSH(&target->spaces, space->files);
    begin_era(&target->processes, pid, (struct era){ .time = time, .space = space });
    return space;
}

static struct space *current_space(struct replay *replay, int32_t pid)
{
    struct space *space = current(&replay->target->processes, pid).space;
    return space ? space : begin_space(replay, pid, 0);
}

static void replay_fork(struct replay *replay, struct record *record, uint64_t time)
{
    struct target *target = replay->target;
    int32_t pid = (int32_t)cursor_u32(&record->body);
    int32_t parent_pid = (int32_t)cursor_u32(&record->body);
    int32_t tid = (int32_t)cursor_u32(&record->body);
    int32_t parent_tid = (int32_t)cursor_u32(&record->body);
    if (record->body.overrun)
        return;
    const char *name = current(&target->threads, parent_tid).name;
    begin_era(&target->threads, tid, (struct era){ .time = time, .name = name, .pid = pid });
    if (pid == parent_pid || pid != tid)
        return;
    struct space *parent = record->misc & MISC_FORK_SYNTHESISED ? NULL : current_space(replay, parent_pid);
    struct space *space = begin_space(replay, pid, time);
    space_descend(space, parent, time);
    space_descend(space->files, parent ? parent->files : NULL, time);
}

static void replay_comm(struct replay *replay, struct record *record, uint64_t time)
{
    struct target *target = replay->target;
    int32_t pid = (int32_t)cursor_u32(&record->body);
    int32_t tid = (int32_t)cursor_u32(&record->body);
    if (record->body.overrun)
        return;
    AUTO_FREE char *raw = xasprintf("%.*s", (int)cursor_left(&record->body), (const char *)record->body.at);
    AUTO_FREE char *name = text_printable(raw);
    begin_era(&target->threads, tid,
              (struct era){ .time = time, .name = arena_strdup(&target->arena, name), .pid = pid });
    if (record->misc & PERF_RECORD_MISC_COMM_EXEC)
        table_add_word(&target->programs, program_key(raw));
    /* Without times, the samples from before and after an exec cannot be told apart, so both keep their maps.
     */
    if (record->misc & PERF_RECORD_MISC_COMM_EXEC && time) {
        struct space *replaced = current(&target->processes, pid).space;
        space_descend(begin_space(replay, pid, time), replaced, UINT64_MAX);
    }
}

static uint64_t shared_file_owner(struct replay *replay, const struct mapped_file *file,
                                  const struct image *image)
{
    /* System V segments have their ids, which start at 0, as inodes. A build id comes in place of an inode.
     */
    uint64_t key[3] = { file->device, file->inode, file->inode ? 0 : image->index };
    struct shared_file *shared = TABLE_GET(&replay->shared_files, struct shared_file, key);
    if (!shared->owner)
        shared->owner = new_owner(replay);
    return shared->owner;
}

static void read_file_fields(struct record *record, struct mapped_file *file, struct mapping *mapping)
{
    struct cursor *body = &record->body;
    if (record->type == PERF_RECORD_MMAP) {
        mapping->writable = record->misc & PERF_RECORD_MISC_MMAP_DATA; /* it does not say, so assume it */
        mapping->executable = !mapping->writable;
        return;
    }
    if (record->misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
        const uint8_t *field = cursor_take(body, 1, 4 + BUILD_ID_MAX);
        if (!field)
            return;
        file->build_id.size = MIN(field[0], BUILD_ID_MAX);
        memcpy(file->build_id.bytes, field + 4, file->build_id.size);
    } else {
        file->device = (uint64_t)cursor_u32(body) << 32;
        file->device |= cursor_u32(body);
        file->inode = cursor_u64(body);
        cursor_u64(body); /* the generation, which synthesised records lack */
    }
    uint32_t protection = cursor_u32(body);
    mapping->writable = protection & PROT_WRITE;
    mapping->executable = protection & PROT_EXEC;
    mapping->shared = cursor_u32(body) & MAP_SHARED;
}

static void place_in_kernel(struct target *target, struct mapping *mapping, struct image *image,
                            const char *path)
{
    const char *bracket = strchr(path, ']');
    if (image->kind == IMAGE_KERNEL && bracket && bracket[1] && mapping->file_offset) {
        image->anchor_symbol = arena_strdup(&target->arena, bracket + 1);
        image->anchor_address = mapping->file_offset;
    }
    if (image->kind == IMAGE_MODULE)
        image->anchor_address = mapping->start;
    mapping->file_offset = image->kind == IMAGE_KERNEL ? mapping->start : 0;
    mapping->writable = true;
    mapping->order = (uint32_t)target->kernel.mappings.count;
    VEC_PUSH(&target->kernel.mappings, mapping);
}

static void replay_mmap(struct replay *replay, struct record *record, uint64_t time)
{
    struct target *target = replay->target;
    uint16_t mode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
    struct mapped_file file = { .pid = (int32_t)cursor_u32(&record->body),
                                .kernel = mode == PERF_RECORD_MISC_KERNEL };
    cursor_u32(&record->body);
    struct mapping read = { .start = cursor_u64(&record->body), .time = time };
    if (__builtin_add_overflow(read.start, cursor_u64(&record->body), &read.end))
        read.end = UINT64_MAX;
    read.file_offset = cursor_u64(&record->body);
    read_file_fields(record, &file, &read);
    if (record->body.overrun || mode == PERF_RECORD_MISC_GUEST_KERNEL || mode == PERF_RECORD_MISC_GUEST_USER)
        return;
    if (file.kernel && read.start == read.end)
        read.end = UINT64_MAX; /* the recorder was not allowed to see kernel addresses */
    if (read.start == read.end)
        return;

    AUTO_FREE char *path = xasprintf("%.*s", (int)cursor_left(&record->body), (const char *)record->body.at);
    file.path = path;
    file.executable = read.executable;
    file.shared = read.shared;
    struct image *image = image_index_get(&replay->images, target, &file);
    struct mapping *mapping = arena_copy(&target->arena, &read, sizeof read);
    mapping->image = image;
    if (file.kernel) {
        place_in_kernel(target, mapping, image, path);
        return;
    }
    bool identified = file.device || file.inode || file.build_id.size;
    if (identified && (mapping->shared || !mapping->writable) && image->kind != IMAGE_GENERATED)
        mapping->shared_memory = shared_file_owner(replay, &file, image);
    if (image->kind == IMAGE_GENERATED)
        mapping->file_offset = mapping->start;
    else if (image->kind == IMAGE_VDSO)
        mapping->file_offset = 0;
    struct space *space = current_space(replay, file.pid);
    mapping->order = (uint32_t)space->mappings.count;
    VEC_PUSH(&space->mappings, mapping);
    if (image->kind == IMAGE_FILE && !mapping->shared)
        VEC_PUSH(&space->files->mappings, mapping);
}

/* Private file pages that were writable before, as relocated constants were, are copies by now. */
static void unshare_written_pages(struct space *space)
{
    VEC_EACH(entry, &space->mappings) {
        struct mapping *mapping = *entry;
        if (!mapping->shared_memory || mapping->shared || !mapping->time)
            continue;
        const struct mapping *before = space_find(space, mapping->start, mapping->time - 1).mapping;
        if (before && before->image == mapping->image && !before->shared_memory)
            mapping->shared_memory = 0;
    }
}

static int compare_records(const void *left, const void *right)
{
    const struct side_record *a = *(const struct side_record *const *)left;
    const struct side_record *b = *(const struct side_record *const *)right;
    return a->stamp.time != b->stamp.time ? COMPARE(a->stamp.time, b->stamp.time) : COMPARE(a, b);
}

void target_replay(struct target *target, const struct recording *recording, struct notes *notes)
{
    static void (*const players[])(struct replay *, struct record *, uint64_t) = {
        [PERF_RECORD_MMAP] = replay_mmap,
        [PERF_RECORD_MMAP2] = replay_mmap,
        [PERF_RECORD_COMM] = replay_comm,
        [PERF_RECORD_FORK] = replay_fork,
    };
    VEC(const struct side_record *) records = { 0 };
    VEC_EACH(side, &recording->side_records)
        if (side->record.type < ARRAY_SIZE(players) && players[side->record.type])
            VEC_PUSH(&records, side);
    VEC_SORT(&records, compare_records);

    struct replay replay = { .target = target };
    image_index_init(&replay.images, &recording->features);
    VEC_EACH(side, &records) {
        struct record record = (*side)->record;
        players[record.type](&replay, &record, (*side)->stamp.time);
        replay.bad_records += record.body.overrun;
    }
    space_index(&target->kernel);
    target->lineages = lineages_build(target->spaces.items, target->spaces.count, &target->arena);
    VEC_EACH(space, &target->spaces) {
        space_index(*space);
        if ((*space)->files)
            unshare_written_pages(*space);
        target->has_large_space |= space_is_large(*space);
    }
    if (replay.bad_records)
        notes_add(notes, NOTE_WARNING, "%s: left out %zu damaged record%s of threads or mappings",
                  recording->name, replay.bad_records, text_plural(replay.bad_records));
    VEC_FREE(&records);
    image_index_free(&replay.images);
    table_free(&replay.shared_files);
}
