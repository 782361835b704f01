#include "syntax/c_names.h"

#include "base/bounds.h"
#include "syntax/c_parser.h"

static size_t word_bit(const struct c_file *file, const char *word, size_t length)
{
    return hash_bytes(word, length) % (file->words.word_count * 64);
}

void c_add_file(struct c_index *index, const char *text, const void *owner, bool is_cpp, bool is_header)
{
    struct c_file *file = ARENA_NEW(&index->arena, struct c_file, 1);
    *file = (struct c_file){ text, owner, is_cpp, is_header, .has_paste = strstr(text, "##") };
    bitset_grow(&file->words, strlen(text) / 16 + 64);
    for (const char *at = text, *end; *at; at = end + (end == at)) {
        for (end = at; token_is_word_byte(*end);)
            end++;
        if (end > at)
            bitset_add(&file->words, word_bit(file, at, (size_t)(end - at)));
    }
    VEC_PUSH(&index->files, file);
}

void c_read_file(struct c_index *index, struct c_file *file)
{
    if (file->tokens.list.count || file->is_left_out)
        return;
    file->is_left_out = index->read_bytes >= MAX_INDEXED_BYTES;
    index->read_bytes += strlen(file->text);
    if (!file->is_left_out)
        c_parse(index, file);
}

const struct c_entity *c_entity(struct c_index *index, const struct token *word)
{
    struct c_entity *entity = word ? word->entity : NULL;
    if (entity && !entity->is_complete && !c_is_keyword(word)) {
        entity->is_complete = true;
        VEC_EACH(file, &index->files)
            if (bitset_has(&(*file)->words, word_bit(*file, word->text, word->length)))
                c_read_file(index, *file);
    }
    return entity;
}

const struct c_declaration *c_type_named(struct c_index *index, const struct token *word)
{
    const struct c_entity *entity = c_entity(index, word);
    const struct c_declaration *found = NULL;
    if (!entity || (token_equals(word - 1, "::") && token_equals(word - 2, "std")))
        return NULL;
    bool is_tag = token_is(word - 1, C_RECORD_KEYS);
    VEC_EACH(one, &entity->declarations) {
        if ((*one)->kind == C_RECORD && (is_tag || word->in_cpp))
            return *one;
        if (!is_tag && ((*one)->kind == C_TYPEDEF || (*one)->kind == C_TYPE_PARAMETER))
            found = *one;
    }
    return found;
}

struct c_type c_type_of(struct c_index *index, const struct c_declaration *declaration)
{
    struct c_type type = { 0 };
    for (int depth = 0; declaration && depth < MAX_TYPE_DEPTH; depth++) {
        type.innermost = declaration;
        type.stars += declaration->stars;
        type.dimensions += declaration->dimensions;
        const struct c_declaration *named = declaration->defined ?: c_type_named(index, declaration->type);
        declaration = named && named->kind == C_TYPEDEF ? named : NULL;
        type.named = declaration ? NULL : named;
    }
    return type;
}

static const struct c_declaration *member_named(const struct c_declaration *record, const struct token *name)
{
    for (const struct c_declaration *member = record ? record->child : NULL; member; member = member->sibling)
        if (member->entity == name->entity)
            return member;
    return NULL;
}

/* The record in which a use of a member's name is looked up, or NULL if that is not certain. */
static const struct c_declaration *record_of_use(struct c_index *index, const struct token *use, int depth)
{
    if (!token_is(use - 1, ". ->"))
        return use->function ? c_type_named(index, use->function->class_name) : NULL;
    const struct token *base = use - 2;
    while (token_equals(base, "]"))
        base = token_previous(base);
    const struct c_entity *entity = base->kind == TOKEN_WORD ? c_entity(index, base) : NULL;
    if (!entity || depth == MAX_TYPE_DEPTH)
        return NULL;
    const struct c_declaration *declaration = entity->declarations.count == 1
                                                  ? *entity->declarations.items
                                                  : member_named(record_of_use(index, base, depth + 1), base);
    return declaration && declaration->kind == C_VARIABLE ? c_type_of(index, declaration).named : NULL;
}

bool c_may_mean(struct c_index *index, const struct token *use, const struct c_declaration *declaration)
{
    bool is_selected = token_is(use - 1, ". ->");
    if (token_is(use - 1, C_RECORD_KEYS))
        return declaration->kind == C_RECORD;
    if (token_equals(use - 1, "::") && token_equals(use - 2, "std"))
        return false;
    if (declaration->kind == C_RECORD)
        return use->in_cpp && !is_selected && (use->declaration || !use->entity->has_variable);
    if (declaration->kind == C_VARIABLE && use->declaration && use->declaration->type == use)
        return false;
    if (declaration->kind == C_MACRO || declaration->is_local || token_is(use, "return co_return"))
        return true;
    if (!c_is_member(declaration))
        return !is_selected || declaration->class_name;
    if (!is_selected && !use->in_cpp)
        return false;
    const struct c_declaration *record = record_of_use(index, use, 0), *parent = declaration->parent;
    /* Records of one name may be versions for different builds, and a method may be overridden. */
    return declaration->kind != C_VARIABLE || !member_named(record, use) || record == parent ||
           (record->name && parent->name && token_same(record->name, parent->name));
}

struct c_meanings c_meanings(struct c_index *index, const struct token *word)
{
    struct c_meanings meanings = { 0 };
    const struct c_entity *entity = c_entity(index, word);
    for (size_t i = 0; entity && i < entity->declarations.count; i++)
        if (c_may_mean(index, word, entity->declarations.items[i]))
            VEC_PUSH(&meanings.list, entity->declarations.items[i]);
    return meanings;
}

void c_meanings_free(struct c_meanings *meanings)
{
    VEC_FREE(&meanings->list);
}

const struct c_declaration *c_child_at(const struct c_declaration *parent, size_t position)
{
    for (const struct c_declaration *child = parent->child; child; child = child->sibling)
        if (child->kind == C_VARIABLE && !child->is_static && !position--)
            return child;
    return NULL;
}
