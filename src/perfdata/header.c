#include "base/bounds.h"
#include "perfdata/reader.h"

#include <inttypes.h>

enum {
    SECTION_SIZE = 16,
    HEADER_SIZE_WITHOUT_FEATURES = 72,
    MAX_ATTR_SIZE = 4096,
};

struct file_section {
    uint64_t offset, size;
};

struct header_file {
    struct reader *reader;
    int fd;
    uint64_t size;
};

static struct file_section take_section(struct cursor *bytes)
{
    uint64_t offset = cursor_u64(bytes);
    return (struct file_section){ offset, cursor_u64(bytes) };
}

static bool is_inside(const struct header_file *file, struct file_section section)
{
    return section.offset <= file->size && section.size <= file->size - section.offset;
}

static bool fail_cut_off(const struct header_file *file)
{
    error_set(file->reader->error, "%s: the file ends inside its header, after %" PRIu64 " bytes",
              file->reader->recording->name, file->size);
    return error_hint(file->reader->error, "copy it again in full, or record again");
}

/* The caller frees `*memory`, even after a failure. */
static bool load(const struct header_file *file, struct file_section section, uint8_t **memory,
                 struct cursor *bytes)
{
    struct reader *reader = file->reader;
    if (section.size > MAX_FEATURE_BYTES)
        return reader_reject(reader, "a part of its header claims %" PRIu64 " bytes, and the limit is %d",
                             section.size, MAX_FEATURE_BYTES);
    if (!is_inside(file, section))
        return fail_cut_off(file);
    *memory = xmalloc(section.size);
    *bytes = cursor_over(*memory, section.size, reader->recording->swap);
    return reader_read(reader->recording, file->fd, *memory, section.size, section.offset, reader->error);
}

static bool read_events(const struct header_file *file, struct file_section section, uint64_t entry_size)
{
    if (entry_size < PERF_ATTR_SIZE_VER0 + SECTION_SIZE || entry_size > MAX_ATTR_SIZE)
        return reader_reject(file->reader, "its events claim a size of %" PRIu64 " bytes", entry_size);
    AUTO_FREE uint8_t *memory = NULL;
    struct cursor entries;
    if (!load(file, section, &memory, &entries))
        return false;
    uint64_t id_bytes = 0;
    while (cursor_left(&entries) >= entry_size) {
        const uint8_t *attr = cursor_take(&entries, 1, entry_size - SECTION_SIZE);
        struct file_section id_section = take_section(&entries);
        AUTO_FREE uint8_t *id_memory = NULL;
        struct cursor ids;
        if (!load(file, id_section, &id_memory, &ids))
            return false;
        id_bytes += id_section.size;
        if (id_bytes > file->size)
            return reader_reject(file->reader, "its events claim more ids than the file can hold");
        if (!reader_add_event(file->reader, attr, entry_size - SECTION_SIZE, ids))
            return false;
    }
    return true;
}

/* The bitmap is made of the recorder's `long`s. Where their width matters, the host name tells it: every
 * recorder writes that feature. */
static void read_feature_bits(struct cursor bytes, struct bitset *bits)
{
    bool big_endian = bytes.swap != HOST_IS_BIG_ENDIAN;
    bool narrow = big_endian && !(load_u64(bytes.at, bytes.swap) >> FEATURE_HOSTNAME & 1) &&
                  load_u32(bytes.at, bytes.swap) >> FEATURE_HOSTNAME & 1;
    for (size_t first = 0; first < PERFDATA_FEATURE_BITS; first += narrow ? 32 : 64)
        for (uint64_t word = narrow ? cursor_u32(&bytes) : cursor_u64(&bytes); word; word &= word - 1)
            bitset_add(bits, first + (size_t)__builtin_ctzll(word));
}

static bool read_features(const struct header_file *file, const struct bitset *bits, uint64_t table_offset)
{
    struct reader *reader = file->reader;
    struct file_section table = { table_offset, bitset_count(bits) * SECTION_SIZE };
    bool whole = is_inside(file, table);
    if (whole) {
        AUTO_FREE uint8_t *table_memory = NULL;
        struct cursor entries;
        if (!load(file, table, &table_memory, &entries))
            return false;
        BITSET_EACH(bit, bits) {
            struct file_section section = take_section(&entries);
            AUTO_FREE uint8_t *memory = NULL;
            struct cursor bytes;
            if (!is_inside(file, section) && section.size <= MAX_FEATURE_BYTES)
                whole = false;
            else if (features_wanted((uint64_t)bit) &&
                     !(load(file, section, &memory, &bytes) && features_read(reader, (uint64_t)bit, bytes)))
                return false;
        }
    }
    if (!whole) {
        reader->recording->incomplete = true;
        notes_add(
            reader->notes, NOTE_WARNING,
            "%s: the file is cut off after its samples, so topology, event names or build ids may be missing",
            reader->recording->name);
    }
    return true;
}

bool header_read(struct reader *reader, int fd, uint64_t file_size, struct data_section *data)
{
    struct recording *recording = reader->recording;
    struct header_file file = { reader, fd, file_size };
    AUTO_FREE uint8_t *memory = NULL;
    struct cursor header;
    if (!load(&file, (struct file_section){ 0, PERFDATA_HEADER_SIZE }, &memory, &header))
        return false;
    cursor_u64(&header);
    uint64_t header_size = cursor_u64(&header);
    if (header_size < HEADER_SIZE_WITHOUT_FEATURES)
        return reader_reject(reader, "its header claims a size of %" PRIu64 " bytes", header_size);
    uint64_t entry_size = cursor_u64(&header);
    struct file_section events = take_section(&header);
    struct file_section records = take_section(&header);
    take_section(&header); /* event types, long unused */
    CLEANUP(bitset_free) struct bitset bits = { 0 };
    if (header_size >= PERFDATA_HEADER_SIZE)
        read_feature_bits(header, &bits);

    if (!read_events(&file, events, entry_size))
        return false;
    if (records.offset > file_size)
        return fail_cut_off(&file);
    *data = (struct data_section){ records.offset, records.size, bitset_has(&bits, FEATURE_DIR_FORMAT) };
    if (records.size && is_inside(&file, records))
        return read_features(&file, &bits, records.offset + records.size);

    data->size = file_size - records.offset;
    recording->incomplete = true;
    if (records.size)
        notes_add(reader->notes, NOTE_WARNING,
                  "%s: the file is cut off, with %" PRIu64 " of %" PRIu64
                  " bytes of records; using what is whole",
                  recording->name, data->size, records.size);
    else
        notes_add(reader->notes, NOTE_WARNING,
                  "%s: its recorder was killed, or is still running; using what is whole", recording->name);
    return true;
}
