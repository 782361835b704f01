#include "symbols/btf/btf.h"

#include "base/bounds.h"

enum {
    ENTRY_BYTES = 12
};

/* What follows an entry: once, and for each of its count. */
static const struct {
    uint8_t once, each;
} tails[BTF_KIND_COUNT] = {
    [BTF_INT] = { 4 },          [BTF_ARRAY] = { 12 },
    [BTF_STRUCT] = { 0, 12 },   [BTF_UNION] = { 0, 12 },
    [BTF_ENUM] = { 0, 8 },      [BTF_ENUM64] = { 0, 12 },
    [BTF_PROTOTYPE] = { 0, 8 }, [BTF_VARIABLE] = { 4 },
    [BTF_SECTION] = { 0, 12 },  [BTF_DECLARATION_TAG] = { 4 },
};

static unsigned kind_of(const uint8_t *entry)
{
    return load_u32(entry + 4, false) << 1 >> (BTF_KIND_SHIFT + 1);
}

static uint32_t count_of(const uint8_t *entry)
{
    return load_u32(entry + 4, false) % (1U << BTF_KIND_SHIFT);
}

static struct cursor take_section(struct cursor *header, struct cursor body)
{
    cursor_take(&body, cursor_u32(header), 1);
    uint32_t size = cursor_u32(header);
    const uint8_t *start = cursor_take(&body, size, 1);
    return cursor_over(body.overrun ? body.end : start, body.overrun ? 0 : size, false);
}

void btf_open(struct btf *btf, struct cursor bytes, const struct btf *base)
{
    *btf = (struct btf){ base };
    struct cursor header = bytes;
    if (!bytes.at || cursor_u32(&header) != BTF_MAGIC_AND_VERSION ||
        !cursor_take(&bytes, cursor_u32(&header), 1))
        return;
    struct cursor types = take_section(&header, bytes), names = take_section(&header, bytes);
    if (cursor_left(&names) && names.end[-1])
        return;
    btf->names = (const char *)names.at;
    btf->names_size = cursor_left(&names);
    for (const uint8_t *entry;
         (entry = cursor_take(&types, 1, ENTRY_BYTES)) && kind_of(entry) < BTF_KIND_COUNT;) {
        cursor_take(&types, tails[kind_of(entry)].once + (size_t)tails[kind_of(entry)].each * count_of(entry),
                    1);
        if (!types.overrun)
            VEC_PUSH(&btf->entries, entry);
    }
}

void btf_close(struct btf *btf)
{
    VEC_FREE(&btf->entries);
}

uint32_t btf_first_id(const struct btf *btf)
{
    return btf->base ? btf_end_id(btf->base) : 1;
}

uint32_t btf_end_id(const struct btf *btf)
{
    return btf_first_id(btf) + (uint32_t)btf->entries.count;
}

static const char *name_at(const struct btf *btf, size_t offset)
{
    if (btf->base && offset < btf->base->names_size)
        return name_at(btf->base, offset);
    offset -= btf->base ? btf->base->names_size : 0;
    return offset < btf->names_size ? btf->names + offset : "";
}

struct btf_entry btf_entry(const struct btf *btf, uint32_t id)
{
    for (unsigned depth = 0; id && id < btf_end_id(btf) && depth < MAX_TYPE_DEPTH; depth++) {
        btf = id < btf_first_id(btf) ? btf->base : btf;
        const uint8_t *at = btf->entries.items[id - btf_first_id(btf)];
        enum btf_kind kind = kind_of(at);
        uint32_t type = load_u32(at + 8, false);
        if (kind != BTF_VOLATILE && kind != BTF_CONST && kind != BTF_RESTRICT && kind != BTF_TYPE_TAG)
            return (struct btf_entry){ btf,
                                       id,
                                       kind,
                                       name_at(btf, load_u32(at, false)),
                                       kind == BTF_ARRAY ? 1 : count_of(at),
                                       { type },
                                       load_u32(at + 4, false) >> BTF_FLAG_SHIFT,
                                       at + ENTRY_BYTES };
        id = type;
    }
    return (struct btf_entry){ btf, .name = "" };
}

struct btf_part btf_part(struct btf_entry entry, uint32_t index)
{
    const uint8_t *at = entry.rest + (size_t)tails[entry.kind].each * index;
    if (entry.kind == BTF_ARRAY)
        return (struct btf_part){ "", load_u32(at, false), load_u32(at + 8, false) };
    return (struct btf_part){ name_at(entry.owner, load_u32(at, false)), load_u32(at + 4, false),
                              entry.kind == BTF_PROTOTYPE ? 0 : load_u32(at + 8, false) };
}
