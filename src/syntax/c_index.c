#include "syntax/c_index.h"

#include "base/text.h"

struct name_slot {
    uint64_t key; /* the name's hash */
    struct c_entity *entity;
};

struct c_entity *c_index_new_entity(struct c_index *index)
{
    struct c_entity *entity = ARENA_NEW(&index->arena, struct c_entity, 1);
    entity->is_complete = true;
    VEC_PUSH(&index->entities, entity);
    return entity;
}

struct c_entity *c_index_entity(struct c_index *index, const struct token *word)
{
    uint64_t key = hash_bytes(word->text, word->length);
    struct name_slot *slot = TABLE_GET(&index->names, struct name_slot, &key);
    if (!slot->entity) {
        slot->entity = c_index_new_entity(index);
        slot->entity->is_complete = false;
    }
    return slot->entity;
}

struct c_file *c_index_file(const struct c_index *index, const struct token *token)
{
    VEC_EACH(file, &index->files) {
        const struct tokens *tokens = &(*file)->tokens;
        if (tokens->list.count &&
            (uintptr_t)token->text - (uintptr_t)(*file)->text <=
                (uintptr_t)(tokens->list.items[tokens->list.count - 1].text - (*file)->text))
            return *file;
    }
    return NULL;
}

void c_index_free(struct c_index *index)
{
    VEC_EACH(file, &index->files) {
        VEC_EACH(macro, &(*file)->macros)
            tokens_free(macro);
        tokens_free(&(*file)->tokens);
        bitset_free(&(*file)->words);
        VEC_FREE(&(*file)->macros);
        VEC_FREE(&(*file)->declarations);
        VEC_FREE(&(*file)->lists);
        VEC_FREE(&(*file)->strings);
    }
    VEC_EACH(entity, &index->entities) {
        VEC_FREE(&(*entity)->declarations);
        VEC_FREE(&(*entity)->uses);
    }
    VEC_FREE(&index->files);
    VEC_FREE(&index->entities);
    table_free(&index->names);
    arena_free(&index->arena);
    *index = (struct c_index){ 0 };
}

bool c_looks_like_macro(const struct token *word)
{
    return word->kind == TOKEN_WORD && word->length > 2 &&
           (token_is_capitals(word) || (text_starts_with(word->text, "__") && !token_equals(word + 1, "::")));
}

bool c_is_keyword(const struct token *word)
{
    return token_is(word, "return if else for while do switch case default goto break continue sizeof") ||
           (word->in_cpp && token_is(word, "new delete throw try catch using namespace public private "
                                           "protected co_return co_await co_yield and or not"));
}
