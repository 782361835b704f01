#include "findings/json.h"

#include "findings/schema.h"

#include <inttypes.h>

static json_t *pack_value(const struct schema_member *member, const char *owner);

static void pack_members(json_t *object, const struct schema_member *members, const char *owner)
{
    for (const struct schema_member *member = members; member->key; member++) {
        if (member->type == MEMBER_INLINE)
            pack_members(object, member->inner, owner + member->offset);
        else if (!(member->flags & ONLY_IF_SET) || owner[member->offset])
            json_object_set_new_nocheck(object, member->key, pack_value(member, owner));
    }
}

static json_t *pack_object(const struct schema_member *members, const char *owner)
{
    json_t *object = json_object();
    pack_members(object, members, owner);
    return object;
}

static json_t *pack_items(const struct schema_member *item, const char *items, size_t count)
{
    json_t *array = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(array, pack_value(item, items + i * item->size));
    return array;
}

static json_t *pack_tally(const struct schema_member *member, const uint64_t *counts)
{
    json_t *object = json_object();
    for (size_t i = 0; i < member->label_count; i++)
        json_object_set_new(object, member->labels[i].key, json_integer((json_int_t)counts[i]));
    return object;
}

static uint64_t unsigned_at(const void *value, size_t size)
{
    return size == sizeof(uint64_t) ? *(const uint64_t *)value : *(const uint32_t *)value;
}

static bool is_zero(const struct schema_member *member, const char *owner)
{
    const char *value = owner + member->offset;
    if (member->type == MEMBER_LIST)
        return !*(const size_t *)(owner + member->count_offset);
    if (member->type == MEMBER_GAIN)
        return !*(const bool *)(owner + member->count_offset);
    if (member->type != MEMBER_OBJECT)
        return !unsigned_at(value, member->size);
    for (const struct schema_member *inner = member->inner; inner->key; inner++)
        if (!is_zero(inner, value))
            return false;
    return true;
}

static json_t *pack_value(const struct schema_member *member, const char *owner)
{
    const void *value = owner + member->offset;
    if ((member->flags & ZERO_IS_NULL || member->type == MEMBER_GAIN) && is_zero(member, owner))
        return json_null();
    switch (member->type) {
    case MEMBER_TEXT:
        return *(const char *const *)value ? json_string(*(const char *const *)value) : json_null();
    case MEMBER_FLAG:
        return json_boolean(*(const bool *)value);
    case MEMBER_UNSIGNED:
        return json_integer((json_int_t)MIN(unsigned_at(value, member->size), INT64_MAX));
    case MEMBER_ID:
        return *(const int32_t *)value < 0 ? json_null() : json_integer(*(const int32_t *)value);
    case MEMBER_ADDRESS:
        return json_sprintf("0x%" PRIx64, *(const uint64_t *)value);
    case MEMBER_PERCENT:
    case MEMBER_GAIN:
        return json_real(*(const double *)value) ?: json_null();
    case MEMBER_SECONDS:
        return json_real((double)*(const uint64_t *)value / 1e9);
    case MEMBER_LABEL:
        return json_string(member->labels[unsigned_at(value, member->size)].key);
    case MEMBER_OBJECT:
    case MEMBER_INLINE:
        return pack_object(member->inner, value);
    case MEMBER_LIST:
        return pack_items(member->inner, *(const char *const *)value,
                          *(const size_t *)(owner + member->count_offset));
    case MEMBER_ARRAY:
        return pack_items(member->inner, value, member->size / member->inner->size);
    case MEMBER_TALLY:
        return pack_tally(member, value);
    case MEMBER_DERIVED:
        break;
    }
    return member->derive(value);
}

json_t *findings_one_to_json(const struct finding *finding)
{
    return pack_object(finding_members, (const char *)finding);
}

json_t *findings_to_json(const struct explanation *explanation)
{
    json_set_alloc_funcs(xmalloc, free);
    json_t *root = json_pack("{si ss}", "schema", FINDINGS_SCHEMA, "version", C2C_VERSION);
    pack_members(root, explanation_members, (const char *)explanation);
    return root;
}

void findings_print_json(FILE *out, const struct explanation *explanation)
{
    json_auto_t *root = findings_to_json(explanation);
    json_dumpf(root, out, JSON_INDENT(2) | FINDINGS_JSON_PRECISION);
    putc('\n', out);
}
