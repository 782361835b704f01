#include "record/jit/jitdump.h"

#include "base/cursor.h"
#include "base/file.h"

enum {
    JITDUMP_MAGIC = 0x4a695444,
    OWN_CLOCK = 1, /* a flag: its times are the CPU's ticks */
    CODE_LOAD = 0,
    DEBUG_INFO = 2,
    MAX_RECORD_BYTES = 2 * JIT_MAX_CODE_BYTES,
    ELF_HEADER_BYTES = 64,
    ENTRY_HEAD_BYTES = 16, /* before the file's name */
    FREED_BYTES = 16,      /* that malloc overwrites at the start of a free block */
};

#define V8_PADDING 0xdeadbeef
#define SAME_FILE "\xff" /* as that of the entry before */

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
            uint64_t address, count;
            uint64_t first; /* the entries begin here, each with its address, line, discriminator and file */
        } lines;
    };
};

#define ENTRIES_OFFSET offsetof(struct dump_record, lines.first)

struct conversion {
    const struct jitdump_source *source;
    struct jit_log *log;
    bool has_times, is_v8;
    uint64_t line_bias; /* by how much the addresses of lines are too high */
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

/* The next entry's file name, with its length. V8 writes it from memory that it has freed, so it can hold
 * NULs: it ends where an entry of this function follows. */
static const char *take_file(const struct conversion *conversion, const struct jit_code *code,
                             struct cursor *rest, bool is_last, size_t *length)
{
    size_t left = cursor_left(rest);
    *length = strnlen((const char *)rest->at, left);
    for (size_t end = *length; conversion->is_v8 && end < left; end++) {
        if (is_last && rest->at[end])
            *length = end + 1;
        if (!is_last && !rest->at[end] && left - end > ENTRY_HEAD_BYTES &&
            load_u64(rest->at + end + 1, false) - conversion->line_bias - code->address <= code->size) {
            *length = end;
            break;
        }
    }
    return (const char *)cursor_take(rest, *length + 1, 1);
}

/* V8's functions are named as in "JS:*count /srv/app.js:3:15". Gives that script if `file` is what is left of
 * its name; else NULL. */
static char *script_of(const char *function, const char *file, size_t length)
{
    const char *end = strrchr(function, ':');
    end = end ? memrchr(function, ':', (size_t)(end - function)) : NULL;
    if (!end || (size_t)(end - function) <= length)
        return NULL;
    const char *script = end - length;
    size_t lost = MIN(length, (size_t)FREED_BYTES);
    return script[-1] == ' ' && memcmp(script + lost, file + lost, length - lost) == 0
               ? xasprintf("%.*s", (int)length, script)
               : NULL;
}

/* 0 if the name is garbage beyond repair. */
static uint32_t log_file(const struct conversion *conversion, const char *function, const char *file,
                         size_t length)
{
    AUTO_FREE char *printable = text_printable(file);
    if (length && (!conversion->is_v8 || (strlen(file) == length && strcmp(printable, file) == 0)))
        return jit_log_name(conversion->log, file);
    AUTO_FREE char *script = length ? script_of(function, file, length) : NULL;
    return jit_log_name(conversion->log, script);
}

/* An entry says where a line begins. */
static void add_lines(struct conversion *conversion, const char *function, struct code_draft *draft)
{
    AUTO_FREE uint8_t *bytes = NULL;
    struct cursor rest = read_body(conversion->source->fd, conversion->lines_offset, conversion->lines.size,
                                   ENTRIES_OFFSET, &bytes);
    uint32_t file = 0;
    for (uint64_t left = conversion->lines.lines.count; left; left--) {
        uint64_t start = cursor_u64(&rest) - conversion->line_bias - draft->head.address;
        uint32_t line = cursor_u32(&rest);
        cursor_u32(&rest);
        size_t length;
        const char *name = take_file(conversion, &draft->head, &rest, left == 1, &length);
        if (!name || start > draft->head.size)
            break;
        if (length != 1 || strcmp(name, SAME_FILE) != 0)
            file = log_file(conversion, function, name, length);
        VEC_PUSH(&draft->positions, (struct jit_position){ (uint32_t)start, (uint32_t)draft->scopes.count });
        VEC_PUSH(&draft->scopes, (struct jit_scope){ 0, draft->head.name, file, file ? line : 0 });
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
        add_lines(conversion, name, &draft);
    jit_log_code(conversion->log, &draft);
}

/* False at the file's end. A record whose size is 0 afterwards is damaged. */
static bool read_record(int fd, uint64_t offset, struct dump_record *record)
{
    *record = (struct dump_record){ 0 };
    ssize_t count = file_read_at(fd, record, sizeof *record, offset);
    if (record->size < offsetof(struct dump_record, load))
        record->size = 0;
    return count >= (ssize_t)offsetof(struct dump_record, load);
}

/* V8 and LLVM add the size of the ELF header that `perf inject` once put before the code. Nothing in the file
 * says so, but then no function has a line in its first 64 bytes. */
static uint64_t find_line_bias(int fd, uint64_t offset)
{
    for (struct dump_record record; read_record(fd, offset, &record) && record.size; offset += record.size)
        if (record.type == DEBUG_INFO && record.lines.count &&
            record.lines.first - record.lines.address < ELF_HEADER_BYTES)
            return 0;
    return ELF_HEADER_BYTES;
}

bool jitdump_convert(const struct jitdump_source *source, struct jit_log *log)
{
    struct dump_header header;
    if (file_read_at(source->fd, &header, sizeof header, 0) != sizeof header || header.magic != JITDUMP_MAGIC)
        return false;
    struct conversion conversion = { source, log, !(header.flags & OWN_CLOCK), header.padding == V8_PADDING,
                                     find_line_bias(source->fd, header.size) };
    struct dump_record record;
    bool is_sound = true;
    for (uint64_t offset = header.size;
         is_sound && log->pending.length < JIT_MAX_LOG_BYTES && read_record(source->fd, offset, &record);
         offset += record.size) {
        is_sound = record.size;
        if (record.type == CODE_LOAD)
            add_code(&conversion, &record, offset);
        if (record.type == CODE_LOAD || record.type == DEBUG_INFO) {
            conversion.lines = record.type == DEBUG_INFO ? record : (struct dump_record){ 0 };
            conversion.lines_offset = offset;
        }
    }
    spans_free(&conversion.used);
    return is_sound;
}
