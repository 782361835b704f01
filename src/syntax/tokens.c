#include "syntax/tokens.h"

#include "base/text.h"

#include <ctype.h>

static bool is_word_byte(char byte)
{
    return isalnum((unsigned char)byte) || byte == '_' || byte == '$' || (unsigned char)byte >= 0x80;
}

static const char *past(const char *at, const char *closing)
{
    const char *found = strstr(at, closing);
    return found ? found + strlen(closing) : at + strlen(at);
}

static const char *past_splice(const char *at)
{
    return text_starts_with(at, "\\\n") ? at + 2 : text_starts_with(at, "\\\r\n") ? at + 3 : at;
}

/* `at` itself if no comment begins there. */
static const char *past_comment(const char *at, enum language language)
{
    if (text_starts_with(at, "//"))
        return at + strcspn(at, "\n");
    if (!text_starts_with(at, "/*"))
        return at;
    if (language != LANGUAGE_RUST)
        return past(at + 2, "*/");
    int depth = 0;
    do {
        int step = text_starts_with(at, "/*") - text_starts_with(at, "*/");
        depth += step;
        at += step ? 2 : 1;
    } while (*at && depth);
    return at;
}

static const char *past_quoted(const char *at, bool spans_lines)
{
    char quote = *at++;
    while (*at && *at != quote && (spans_lines || *at != '\n'))
        at += 1 + (*at == '\\' && at[1]);
    return at + (*at == quote);
}

/* R"x(...)x" or r#"..."#, after the prefix that ends at `at`; else `at`. */
static const char *past_raw_string(const char *at, enum language language)
{
    size_t hashes = strspn(at, "#");
    AUTO_FREE char *closing = NULL;
    if (language == LANGUAGE_RUST && at[-1] == 'r' && at[hashes] == '"')
        closing = xasprintf("\"%.*s", (int)hashes, at);
    else if (language == LANGUAGE_CPP && at[-1] == 'R' && *at == '"')
        closing = xasprintf(")%.*s\"", (int)strcspn(at + 1, "(\n"), at + 1);
    return closing ? past(at + hashes + 1, closing) : at;
}

static const char *past_directive(const char *at, enum language language)
{
    while (*at && *at != '\n' && !text_starts_with(at, "\r\n")) {
        const char *next = *at == '"' ? past_quoted(at, false) : past_splice(past_comment(at, language));
        at = next == at ? at + 1 : next;
    }
    return at;
}

static const char *past_token(const char *at, enum language language, enum token_kind *kind)
{
    *kind = TOKEN_STRING;
    if (*at == '`' && language == LANGUAGE_GO)
        return past(at + 1, "`");
    bool is_lifetime = language == LANGUAGE_RUST && *at == '\'' &&
                       (isalpha((unsigned char)at[1]) || at[1] == '_') && at[2] != '\'';
    if (*at == '"' || (*at == '\'' && !is_lifetime))
        return past_quoted(at, language == LANGUAGE_RUST);
    if (!is_word_byte(*at)) {
        *kind = TOKEN_MARK;
        return at + 1 + (text_starts_with(at, "::") || text_starts_with(at, "->"));
    }
    bool is_number = isdigit((unsigned char)*at);
    const char *end = at;
    while (is_word_byte(*end) || (is_number && *end == '\'' && isalnum((unsigned char)end[1])))
        end++;
    const char *raw = end - at <= 3 ? past_raw_string(end, language) : end;
    *kind = raw != end ? TOKEN_STRING : is_number ? TOKEN_NUMBER : TOKEN_WORD;
    return raw;
}

struct branches {
    VEC(unsigned) outer;
    unsigned present, count;
};

static void follow_directive(struct branches *branches, const char *directive)
{
    const char *word = directive + 1 + strspn(directive + 1, " \t");
    if (text_starts_with(word, "if"))
        VEC_PUSH(&branches->outer, branches->present);
    if (text_starts_with(word, "if") || text_starts_with(word, "el"))
        branches->present = ++branches->count;
    else if (text_starts_with(word, "endif") && branches->outer.count)
        branches->present = branches->outer.items[--branches->outer.count];
}

static void pair_brackets(struct tokens *tokens)
{
    struct token *open = NULL;
    VEC_EACH(token, &tokens->list) {
        bool closes = open && token_equals(token, *open->text == '(' ? ")" : *open->text == '[' ? "]" : "}");
        token->parent = closes ? open->parent : open;
        if (closes) {
            token->partner = open;
            open->partner = token;
            open = (struct token *)open->parent;
        } else if (token_is(token, "( [ {")) {
            open = token;
        }
    }
}

void tokens_read(struct tokens *tokens, const char *text, enum language language)
{
    bool has_directives = language != LANGUAGE_RUST && language != LANGUAGE_GO;
    struct branches branches = { 0 };
    unsigned line = 1;
    const char *at = text + (text_starts_with(text, UTF8_MARK) ? strlen(UTF8_MARK) : 0);
    VEC_PUSH(&tokens->list, (struct token){ at });
    while (*at) {
        const char *end = isspace((unsigned char)*at) ? at + 1 : past_splice(past_comment(at, language));
        if (end == at && has_directives && *at == '#') {
            end = past_directive(at, language);
            follow_directive(&branches, at);
            VEC_PUSH(&tokens->directives,
                     (struct token){ at, (unsigned)(end - at), line, TOKEN_DIRECTIVE, branches.present });
        } else if (end == at) {
            enum token_kind kind;
            end = past_token(at, language, &kind);
            VEC_PUSH(&tokens->list, (struct token){ at, (unsigned)(end - at), line, kind, branches.present });
        }
        for (; at < end; at++)
            line += *at == '\n';
    }
    VEC_PUSH(&tokens->list, (struct token){ at, .line = line });
    VEC_FREE(&branches.outer);
    pair_brackets(tokens);
}

void tokens_free(struct tokens *tokens)
{
    VEC_FREE(&tokens->list);
    VEC_FREE(&tokens->directives);
}

bool token_is(const struct token *token, const char *choices)
{
    for (size_t length; token && *choices; choices += length + (choices[length] == ' ')) {
        length = strcspn(choices, " ");
        if (length == token->length && memcmp(choices, token->text, length) == 0)
            return true;
    }
    return false;
}

bool token_equals(const struct token *token, const char *text)
{
    return token->length && strlen(text) == token->length && memcmp(text, token->text, token->length) == 0;
}

bool token_same(const struct token *a, const struct token *b)
{
    return a->length == b->length && memcmp(a->text, b->text, a->length) == 0;
}

bool token_contains(const struct token *token, const char *text)
{
    return memmem(token->text, token->length, text, strlen(text));
}

bool token_is_capitals(const struct token *token)
{
    for (unsigned i = 0; i < token->length; i++)
        if (islower((unsigned char)token->text[i]))
            return false;
    return token->kind == TOKEN_WORD;
}

const struct token *token_next(const struct token *token)
{
    return token->kind == TOKEN_END ? token
                                    : (token->partner && token->partner > token ? token->partner : token) + 1;
}

const struct token *token_previous(const struct token *token)
{
    return token->kind == TOKEN_END ? token
                                    : (token->partner && token->partner < token ? token->partner : token) - 1;
}
