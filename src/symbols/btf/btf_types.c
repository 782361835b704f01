#include "symbols/btf/btf_types.h"

#include "base/table.h"
#include "symbols/dwarf/library_types.h"
#include "symbols/dwarf/type_reader.h"

#include <inttypes.h>

enum {
    POINTER_BYTES = 8,
    BIT_WIDTH_SHIFT = 24,
    MOST_STARS = 4,
};

struct btf_record {
    struct type_record record;
    struct btf_types *types;
    uint32_t target; /* of a pointer */
};

struct btf_slot {
    const struct btf_record *record;
    bool was_sought;
};

struct btf_types {
    struct btf btf;
    struct btf_slot *slots; /* by id */
    unsigned depth;
    struct arena arena;
};

struct btf_types *btf_types_new(struct cursor bytes)
{
    struct btf_types *types = xcalloc(1, sizeof *types);
    btf_open(&types->btf, bytes, NULL);
    types->slots = ARENA_NEW(&types->arena, struct btf_slot, btf_end_id(&types->btf));
    return types;
}

void btf_types_free(struct btf_types *types)
{
    if (!types)
        return;
    btf_close(&types->btf);
    arena_free(&types->arena);
    free(types);
}

const struct btf *btf_types_entries(const struct btf_types *types)
{
    return &types->btf;
}

static const char *name_of(struct btf_types *types, struct btf_entry entry, unsigned stars)
{
    static const char *const keywords[BTF_KIND_COUNT] = {
        [BTF_STRUCT] = "struct",
        [BTF_FORWARD] = "struct",
        [BTF_UNION] = "union",
        [BTF_ENUM] = "enum",
    };
    if (entry.kind == BTF_POINTER && stars < MOST_STARS) {
        const char *target = name_of(types, btf_entry(&types->btf, entry.type), stars + 1);
        return arena_printf(&types->arena, strchr(target, '*') ? "%s*" : "%s *", target);
    }
    const char *name = printable_copy(&types->arena, entry.name);
    if (keywords[entry.kind])
        return arena_printf(&types->arena, "%s %s", keywords[entry.kind], *name ? name : "{...}");
    return *name ? name : "void";
}

static const struct type *follow(const struct type_record *pointer)
{
    const struct btf_record *record = (const struct btf_record *)pointer;
    return btf_types_get(record->types, record->target);
}

static void read_members(struct btf_types *types, struct btf_entry entry, struct type *type)
{
    struct member *members = ARENA_NEW(&types->arena, struct member, entry.count);
    type->kind = entry.kind == BTF_UNION ? TYPE_UNION : TYPE_STRUCT;
    type->members = members;
    type->alignment = 1;
    for (uint32_t i = 0; i < entry.count; i++) {
        struct btf_part part = btf_part(entry, i);
        uint32_t width = entry.flag ? part.value >> BIT_WIDTH_SHIFT : 0;
        uint32_t bit = entry.flag ? part.value % (1U << BIT_WIDTH_SHIFT) : part.value;
        const struct type *inner = btf_types_get(types, part.type);
        if (!inner || (type->member_count && bit / 8 < members[type->member_count - 1].offset))
            continue;
        uint64_t size = width ? (bit % 8 + width + 7) / 8 : inner->size;
        /* The kernel marks groups of fields with members that have no bytes. */
        if (bit / 8 + size > type->size || (!size && i + 1 < entry.count))
            continue;
        members[type->member_count++] = (struct member){
            *part.name ? printable_copy(&types->arena, part.name) : NULL,
            inner,
            bit / 8,
            size,
            width ? bit % 8 : 0,
            (uint8_t)width,
            .alignment = inner->alignment,
        };
        type->alignment = MAX(type->alignment, inner->alignment);
    }
}

static bool read_array(struct btf_types *types, struct btf_entry entry, struct type *type)
{
    struct btf_part part = btf_part(entry, 0);
    const struct type *element = btf_types_get(types, part.type);
    if (!element || element->size * part.value > UINT32_MAX)
        return false;
    *type = (struct type){ arena_printf(&types->arena, "%s[%" PRIu32 "]", element->name, part.value),
                           TYPE_ARRAY,
                           CLASS_PLAIN,
                           LANGUAGE_C,
                           element->size * part.value,
                           element->alignment,
                           .element = element,
                           .count = part.value,
                           .identity = hash_mix(element->identity, part.value) };
    return true;
}

/* A lock or an atomic is a leaf. */
static void close_library_type(struct btf_record *record)
{
    struct type *type = &record->record.type;
    const struct library_type *known = library_type_find(type->name, type->size);
    if (!known || known->is_wrapper)
        return;
    if (type->kind != TYPE_LEAF)
        record->record.inside = arena_copy(&record->types->arena, record, sizeof *record);
    type->kind = TYPE_LEAF;
    type->class = known->class;
    type->members = NULL;
    type->member_count = 0;
}

static const struct btf_record *read_record(struct btf_types *types, struct btf_entry entry)
{
    const char *name = name_of(types, entry, 0);
    uint64_t size = entry.kind == BTF_POINTER ? POINTER_BYTES : entry.size;
    struct btf_record record = { { { name, TYPE_LEAF, CLASS_PLAIN, LANGUAGE_C, size,
                                     MIN(MAX(size & -size, 1U), POINTER_BYTES),
                                     .identity = hash_text(*entry.name ? size : entry.id, name) } },
                                 types };
    const struct type *target;
    switch (entry.kind) {
    case BTF_POINTER:
        record.record.follow = follow;
        record.target = entry.type;
        break;
    case BTF_STRUCT:
    case BTF_UNION:
        record.record.is_anonymous = !*entry.name;
        read_members(types, entry, &record.record.type);
        break;
    case BTF_ARRAY:
        if (!read_array(types, entry, &record.record.type))
            return NULL;
        break;
    case BTF_TYPEDEF:
        if (!(target = btf_types_get(types, entry.type)))
            return NULL;
        record = *(const struct btf_record *)target;
        record.record.type.name = name;
        break;
    case BTF_INT:
    case BTF_FLOAT:
    case BTF_ENUM:
    case BTF_ENUM64:
        break;
    default:
        return NULL;
    }
    close_library_type(&record);
    return arena_copy(&types->arena, &record, sizeof record);
}

const struct type *btf_types_get(struct btf_types *types, uint32_t id)
{
    struct btf_entry entry = btf_entry(&types->btf, id);
    struct btf_slot *slot = &types->slots[entry.id];
    if (!slot->was_sought && types->depth < MAX_TYPE_DEPTH) {
        slot->was_sought = true;
        types->depth++;
        slot->record = read_record(types, entry);
        types->depth--;
    }
    return slot->record ? &slot->record->record.type : NULL;
}
