#include "record/jit/jitdump.h"

#include "base/cursor.h"
#include "base/file.h"

enum {
    JITDUMP_MAGIC = 0x4a695444,
    OWN_CLOCK = 1, /* a flag: its times are the CPU's ticks */
    CODE_LOAD = 0,
    DEBUG_INFO = 2,
    MAX_RECORD_BYTES = 2 * JIT_MAX_CODE_BYTES,
};

struct dump_header {
    uint32_t magic, version, size, machine, padding, pid;
    uint64_t time, flags;
};

/* Both kinds of record that matter begin like this. */
struct dump_record {
    uint32_t type, size;
    uint64_t time;
    union {
        struct {
            uint32_t pid, tid;
            uint64_t mapped_at, address, size, index; /* then the name and the code */
        } load;
        struct {
            uint64_t address, count; /* then each entry's address, line, discriminator and file */
        } lines;
    };
};

struct conversion {
    const struct jitdump_source *source;
    struct jit_log *log;
    bool has_times;
    struct spans used;
    struct dump_record lines; /* the last such record, which comes before its code */
    uint64_t lines_offset;
};

bool jitdump_is_name(const char *path)
{
    return text_starts_with(text_basename(path), "jit-") && text_ends_with(path, ".dump");
}

static const char *take_string(struct cursor *cursor)
{
    return (const char *)cursor_take(cursor, strnlen((const char *)cursor->at, cursor_left(cursor)) + 1, 1);
}

/* Reads a record into `*bytes`, which the caller frees. Returns what follows its first `skipped` bytes. */
static struct cursor read_body(int fd, uint64_t offset, uint32_t size, size_t skipped, uint8_t **bytes)
{
    *bytes = xmalloc(MIN(size, (uint32_t)MAX_RECORD_BYTES) + 1);
    ssize_t count = file_read_at(fd, *bytes, MIN(size, (uint32_t)MAX_RECORD_BYTES), offset);
    struct cursor rest = cursor_over(*bytes, (size_t)MAX(count, 0), false);
    cursor_take(&rest, skipped, 1);
    return rest;
}

/* An entry says where a line begins. */
static void add_lines(struct conversion *conversion, struct code_draft *draft)
{
    AUTO_FREE uint8_t *bytes = NULL;
    struct cursor rest =
        read_body(conversion->source->fd, conversion->lines_offset, conversion->lines.size,
                  offsetof(struct dump_record, lines) + sizeof conversion->lines.lines, &bytes);
    for (uint64_t i = 0; i < conversion->lines.lines.count; i++) {
        uint64_t start = cursor_u64(&rest) - draft->head.address;
        uint32_t line = cursor_u32(&rest);
        cursor_u32(&rest);
        const char *file = take_string(&rest);
        if (!file || start > draft->head.size)
            break;
        VEC_PUSH(&draft->positions, (struct jit_position){ (uint32_t)start, (uint32_t)draft->scopes.count });
        VEC_PUSH(&draft->scopes,
                 (struct jit_scope){ 0, draft->head.name, jit_log_name(conversion->log, file), line });
    }
    VEC_PUSH(&draft->positions, (struct jit_position){ draft->head.size, (uint32_t)draft->scopes.count });
}

static void add_code(struct conversion *conversion, const struct dump_record *record, uint64_t offset)
{
    const struct jitdump_source *source = conversion->source;
    struct span span = { record->load.address, record->load.address + record->load.size - 1 };
    if (!record->load.size || record->load.size > JIT_MAX_CODE_BYTES || span.last < span.first ||
        span.last >> 63 || !spans_overlap(source->sampled, span))
        return;
    AUTO_FREE uint8_t *bytes = NULL;
    struct cursor rest = read_body(source->fd, offset, record->size, sizeof *record, &bytes);
    const char *name = take_string(&rest);
    const uint8_t *code = cursor_take(&rest, record->load.size, 1);
    bool is_first = !source->pid_is_reused && !spans_overlap(&conversion->used, span);
    if (rest.overrun || (!is_first && !conversion->has_times))
        return;
    spans_add(&conversion->used, span);
    CLEANUP(code_draft_free)
    struct code_draft draft = {
        { .pid = source->pid,
          .flags = JIT_CODE_FUNCTION | JIT_CODE_JITDUMP | (is_first ? JIT_CODE_FIRST : 0),
          .time = conversion->has_times ? record->time - (uint64_t)source->clock_lead : UINT64_MAX,
          .address = span.first,
          .size = (uint32_t)record->load.size,
          .name = jit_log_name(conversion->log, name) },
        memcpy(xmalloc(record->load.size), code, record->load.size),
    };
    if (conversion->lines.size && conversion->lines.lines.address == span.first)
        add_lines(conversion, &draft);
    jit_log_code(conversion->log, &draft);
}

bool jitdump_convert(const struct jitdump_source *source, struct jit_log *log)
{
    struct dump_header header;
    if (file_read_at(source->fd, &header, sizeof header, 0) != sizeof header || header.magic != JITDUMP_MAGIC)
        return false;
    struct conversion conversion = { source, log, !(header.flags & OWN_CLOCK) };
    bool is_sound = true;
    for (uint64_t offset = header.size; is_sound && log->pending.length < JIT_MAX_LOG_BYTES;) {
        struct dump_record record = { 0 };
        if (file_read_at(source->fd, &record, sizeof record, offset) <
            (ssize_t)offsetof(struct dump_record, load))
            break;
        is_sound = record.size >= offsetof(struct dump_record, load);
        if (record.type == CODE_LOAD)
            add_code(&conversion, &record, offset);
        if (record.type == CODE_LOAD || record.type == DEBUG_INFO) {
            conversion.lines = record.type == DEBUG_INFO ? record : (struct dump_record){ 0 };
            conversion.lines_offset = offset;
        }
        offset += record.size;
    }
    spans_free(&conversion.used);
    return is_sound;
}
