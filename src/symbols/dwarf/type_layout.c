#include "symbols/dwarf/type_reader.h"

enum {
    MAX_VISITS = 4096 /* in one question: unions of unions multiply */
};

struct question {
    const struct type *sought; /* NULL to seek pointers */
    const struct type *pointee;
    bool is_found, is_ambiguous;
    unsigned visits;
};

static bool is_pointer(const struct type *type)
{
    return record_of(type)->pointer.addr || record_of(type)->follow;
}

const struct type *type_pointee(const struct type *type)
{
    if (record_of(type)->follow)
        return record_of(type)->follow(record_of(type));
    Dwarf_Die die = record_of(type)->pointer;
    if (!die.addr || dwarf_tag(&die) == DW_TAG_subroutine_type)
        return NULL;
    return type_of_die(record_of(type)->reader, &die, type->language);
}

static void examine(struct question *question, const struct type *type)
{
    if (question->sought) {
        question->is_found |=
            type_equal(type, question->sought) || (is_pointer(type) && is_pointer(question->sought));
    } else if (is_pointer(type)) {
        const struct type *pointee = type_pointee(type);
        question->is_ambiguous |= question->is_found && !type_equal(pointee, question->pointee);
        question->is_found = true;
        question->pointee = pointee;
    }
}

/* Examines every part that begins at `offset`. */
static void visit(struct question *question, const struct type *type, uint64_t offset)
{
    if (++question->visits > MAX_VISITS) {
        question->is_ambiguous = true;
        return;
    }
    if (!offset)
        examine(question, type);
    if (record_of(type)->inside)
        type = record_of(type)->inside;
    if (type->kind == TYPE_ARRAY && type->element->size && (offset < type->size || type_is_open_ended(type)))
        visit(question, type->element, offset % type->element->size);
    for (size_t i = 0; i < type->member_count && type->members[i].offset <= offset; i++) {
        const struct member *member = &type->members[i];
        if (offset - member->offset < MAX(member->size, 1) ||
            (i + 1 == type->member_count && type_is_open_ended(member->type)))
            visit(question, member->type, offset - member->offset);
    }
}

const struct type *type_pointee_at(const struct type *type, uint64_t offset)
{
    struct question question = { 0 };
    visit(&question, type, offset);
    return question.is_ambiguous ? NULL : question.pointee;
}

bool type_contains(const struct type *outer, uint64_t offset, const struct type *inner)
{
    struct question question = { inner };
    visit(&question, outer, offset);
    return question.is_found;
}

bool type_is_scalar(const struct type *type)
{
    return type->kind == TYPE_LEAF && !record_of(type)->inside;
}
