#include "compare/matching.h"

#include "base/table.h"
#include "base/text.h"

#include <ctype.h>

/* Where data has no name, code alone decides: the shares of two findings that lie in functions which the
 * other has too must add up to this. */
#define LEAST_COMMON_CODE 0.9
/* The weight of an access that was seen but cost nothing. */
#define LEAST_WEIGHT 1e-6
#define NO_MATCH SIZE_MAX

struct name_token {
    uint64_t hash;
    double share; /* of the finding's weight */
};

/* Sorted by hash, each once. */
struct name_tokens {
    VEC(struct name_token) list;
};

struct identity {
    struct matched matched;
    struct name_tokens data; /* its variables, or else its types */
    struct name_tokens fields, code;
    struct name_tokens members; /* the last step of each field */
    size_t match;
};

/* The identities that lead a match and have some token. */
struct posting {
    uint64_t key;
    VEC(const struct identity *) leaders;
};

struct matching {
    struct matches *matches;
    struct table postings;
};

enum token_kind {
    TOKEN_VARIABLE = 1,
    TOKEN_TYPE,
    TOKEN_FIELD,
    TOKEN_CODE,
};

/* Leaves out what differs between runs or builds: indexes, and suffixes such as ".0" and ".constprop.1". */
static uint64_t hash_name(enum token_kind kind, const char *name)
{
    static const char *const clone_suffixes[] = { ".constprop", ".isra",     ".part",  ".cold",
                                                  ".llvm",      ".lto_priv", " [clone" };
    size_t length = strlen(name);
    for (size_t i = 0; kind != TOKEN_FIELD && i < ARRAY_SIZE(clone_suffixes); i++) {
        const char *suffix = strstr(name, clone_suffixes[i]);
        if (suffix && !isalpha((unsigned char)suffix[strlen(clone_suffixes[i])]))
            length = MIN(length, (size_t)(suffix - name));
    }
    uint64_t hash = kind;
    for (size_t at = 0; at < length; at++) {
        hash = hash_mix(hash, (unsigned char)name[at]);
        if (name[at] == '[' || (name[at] == '.' && kind != TOKEN_FIELD))
            at += strspn(name + at + 1, "0123456789*");
    }
    return hash;
}

static void add_token(struct name_tokens *tokens, enum token_kind kind, const char *name, double weight)
{
    VEC_PUSH(&tokens->list, (struct name_token){ hash_name(kind, name), weight });
}

/* Of a list such as "a, b<c, d>, ...". */
static void add_names(struct name_tokens *tokens, enum token_kind kind, const char *list)
{
    int depth = 0;
    for (const char *start = list, *at = list; start; at++) {
        depth += (*at == '<' || *at == '(') - (*at == '>' || *at == ')');
        if (*at && (depth || !text_starts_with(at, ", ")))
            continue;
        AUTO_FREE char *name = xasprintf("%.*s", (int)(at - start), start);
        if (strcmp(name, "...") != 0)
            add_token(tokens, kind, name, 1);
        start = *at ? at + 2 : NULL;
    }
}

static int compare_tokens(const void *left, const void *right)
{
    return COMPARE(((const struct name_token *)left)->hash, ((const struct name_token *)right)->hash);
}

static void settle(struct name_tokens *tokens)
{
    VEC_SORT(&tokens->list, compare_tokens);
    double total = 0;
    size_t count = 0;
    VEC_EACH(token, &tokens->list) {
        total += token->share;
        if (count && tokens->list.items[count - 1].hash == token->hash)
            tokens->list.items[count - 1].share += token->share;
        else
            tokens->list.items[count++] = *token;
    }
    tokens->list.count = count;
    VEC_EACH(token, &tokens->list)
        token->share /= total;
}

/* Where a library touches the data, its caller counts. */
static const struct location *deciding_code(const struct finding_access *access,
                                            const struct finding_stack *stack)
{
    return stack->caller ? &stack->frames[stack->caller] : &access->code;
}

static void add_access(struct identity *identity, const struct finding_access *access)
{
    /* A pointer's name stands in where there is no member, and depends on which instruction was sampled. */
    bool is_member = access->field && access->field[0] != '*' && !text_ends_with(access->field, "[]");
    double weight = access->cost_percent + LEAST_WEIGHT;
    if (is_member) {
        const char *dot = strrchr(access->field, '.');
        add_token(&identity->members, TOKEN_FIELD, dot ? dot + 1 : access->field, weight);
    }
    if (access->field && (access->variable || is_member))
        add_token(&identity->fields, TOKEN_FIELD, access->field, weight);
    for (const struct finding_stack *stack = access->stacks;
         stack && stack < access->stacks + access->stack_count; stack++) {
        const char *function = deciding_code(access, stack)->function;
        add_token(&identity->code, TOKEN_CODE, function ? function : "", stack->cost_percent + LEAST_WEIGHT);
    }
}

static struct identity identify(const struct finding *finding, size_t run)
{
    struct identity identity = { { finding, run }, .match = NO_MATCH };
    if (finding->object.name)
        add_names(&identity.data, TOKEN_VARIABLE, finding->object.name);
    else
        add_names(&identity.data, TOKEN_TYPE, finding->object.type);
    for (size_t i = 0; i < finding->access_count; i++)
        add_access(&identity, &finding->accesses[i]);
    settle(&identity.data);
    settle(&identity.fields);
    settle(&identity.members);
    settle(&identity.code);
    return identity;
}

struct token_overlap {
    double covered; /* the shares of both that lie in common tokens: up to 2 */
    double alike;   /* the share that both have in the same tokens: up to 1 */
};

static struct token_overlap in_common(const struct name_tokens *a, const struct name_tokens *b)
{
    struct token_overlap common = { 0 };
    for (size_t i = 0, j = 0; i < a->list.count && j < b->list.count;) {
        const struct name_token *left = &a->list.items[i];
        const struct name_token *right = &b->list.items[j];
        if (left->hash == right->hash) {
            common.covered += left->share + right->share;
            common.alike += MIN(left->share, right->share);
        }
        i += left->hash <= right->hash;
        j += left->hash >= right->hash;
    }
    return common;
}

static bool both_known_and_differ(const char *a, const char *b)
{
    return a && b && strcmp(text_basename(a), text_basename(b)) != 0;
}

static bool is_same(const struct identity *a, const struct identity *b)
{
    const struct finding_object *left = &a->matched.finding->object;
    const struct finding_object *right = &b->matched.finding->object;
    double code = in_common(&a->code, &b->code).covered;
    if (!a->data.list.count || !b->data.list.count || !left->name != !right->name)
        return code >= LEAST_COMMON_CODE && (left->kind == right->kind || !left->kind || !right->kind);
    /* Inlining decides whether code is seen to use an outer type or the one within it. */
    if (!in_common(&a->data, &b->data).covered)
        return !left->name && code >= LEAST_COMMON_CODE && in_common(&a->members, &b->members).covered;
    bool elsewhere = both_known_and_differ(left->declared_at.file, right->declared_at.file) ||
                     both_known_and_differ(left->allocated_at.function, right->allocated_at.function);
    if (a->fields.list.count && b->fields.list.count)
        return in_common(&a->fields, &b->fields).covered && (code || !elsewhere);
    return code || (left->name && !elsewhere);
}

/* For choosing among several that are the same. */
static double likeness(const struct identity *a, const struct identity *b)
{
    const struct finding *left = a->matched.finding;
    const struct finding *right = b->matched.finding;
    return 2 * in_common(&a->data, &b->data).alike + in_common(&a->fields, &b->fields).alike +
           in_common(&a->code, &b->code).alike + (left->verdict == right->verdict) / 2.0;
}

static struct match *match_of(const struct matching *matching, const struct identity *identity)
{
    return &matching->matches->list.items[identity->match];
}

static bool may_join(const struct match *match, size_t run, enum match_rule rule)
{
    /* Runs are matched in order, so the last member is of the latest. */
    size_t last_run = match->members.items[match->members.count - 1].run;
    return rule == MATCH_ONE_EACH ? last_run != run : match->members.count > 1;
}

static const struct identity *find_leader(const struct matching *matching, const struct identity *identity,
                                          enum match_rule rule)
{
    const struct identity *best = NULL;
    double best_likeness = -1;
    const struct name_tokens *sets[] = { &identity->data, &identity->code };
    for (size_t i = 0; i < ARRAY_SIZE(sets); i++) {
        VEC_EACH(token, &sets[i]->list) {
            const struct posting *posting = TABLE_FIND(&matching->postings, struct posting, &token->hash);
            for (size_t j = 0; posting && j < posting->leaders.count; j++) {
                const struct identity *leader = posting->leaders.items[j];
                const struct match *match = match_of(matching, leader);
                if (!match->members.count || !may_join(match, identity->matched.run, rule) ||
                    !is_same(identity, leader))
                    continue;
                double score = likeness(identity, leader);
                if (score > best_likeness) {
                    best = leader;
                    best_likeness = score;
                }
            }
        }
    }
    return best;
}

static void start_match(struct matching *matching, struct identity *identity)
{
    identity->match = matching->matches->list.count;
    VEC_PUSH(&matching->matches->list, (struct match){ 0 });
    const struct name_tokens *sets[] = { &identity->data, &identity->code };
    for (size_t i = 0; i < ARRAY_SIZE(sets); i++) {
        VEC_EACH(token, &sets[i]->list) {
            struct posting *posting = TABLE_GET(&matching->postings, struct posting, &token->hash);
            VEC_PUSH(&posting->leaders, identity);
        }
    }
}

static void place(struct matching *matching, struct identity *identity)
{
    const struct identity *leader =
        identity->matched.run ? find_leader(matching, identity, MATCH_ONE_EACH) : NULL;
    if (leader)
        identity->match = leader->match;
    else
        start_match(matching, identity);
    VEC_PUSH(&match_of(matching, identity)->members, identity->matched);
}

static void fold(struct matching *matching, const struct identity *identity)
{
    struct match *own = match_of(matching, identity);
    const struct identity *leader =
        own->members.count == 1 ? find_leader(matching, identity, MATCH_FOLD_LEFTOVERS) : NULL;
    if (!leader)
        return;
    VEC_PUSH(&match_of(matching, leader)->members, identity->matched);
    VEC_FREE(&own->members);
}

static bool is_nameless(const struct finding *finding)
{
    struct footing footing = matching_footing(finding);
    return footing.level == NAMES_NONE && !footing.has_variable;
}

/* In stripped code nothing tells one mutex from the next, so any pairing of them would be by chance. */
static void pool_nameless(struct matching *matching, struct identity *identities, size_t count)
{
    VEC(const struct identity *) pools = { 0 };
    for (const struct identity *identity = identities; identity < identities + count; identity++) {
        struct match *own = match_of(matching, identity);
        if (!own->members.count || own->members.items->finding != identity->matched.finding ||
            !is_nameless(identity->matched.finding))
            continue;
        const struct identity *pool = NULL;
        VEC_EACH(other, &pools)
            if (!pool && is_same(identity, *other) &&
                (identity->matched.finding->verdict == VERDICT_FALSE_SHARING) ==
                    ((*other)->matched.finding->verdict == VERDICT_FALSE_SHARING))
                pool = *other;
        if (!pool) {
            VEC_PUSH(&pools, identity);
            continue;
        }
        VEC_EACH(member, &own->members)
            VEC_PUSH(&match_of(matching, pool)->members, *member);
        VEC_FREE(&own->members);
    }
    VEC_FREE(&pools);
}

void matches_make(struct matches *matches, const struct explanation *runs, size_t run_count,
                  enum match_rule rule)
{
    VEC(struct identity) identities = { 0 };
    for (size_t run = 0; run < run_count; run++)
        for (size_t i = 0; i < runs[run].finding_count; i++)
            VEC_PUSH(&identities, identify(&runs[run].findings[i], run));
    struct matching matching = { matches };
    VEC_EACH(identity, &identities)
        place(&matching, identity);
    for (size_t i = 0; rule == MATCH_FOLD_LEFTOVERS && i < identities.count; i++)
        fold(&matching, &identities.items[i]);

    if (rule == MATCH_FOLD_LEFTOVERS)
        pool_nameless(&matching, identities.items, identities.count);

    size_t kept = 0;
    VEC_EACH(match, &matches->list)
        if (match->members.count)
            matches->list.items[kept++] = *match;
    matches->list.count = kept;

    VEC_EACH(identity, &identities) {
        VEC_FREE(&identity->data.list);
        VEC_FREE(&identity->fields.list);
        VEC_FREE(&identity->members.list);
        VEC_FREE(&identity->code.list);
    }
    VEC_FREE(&identities);
    TABLE_EACH(struct posting, posting, &matching.postings)
        VEC_FREE(&posting->leaders);
    table_free(&matching.postings);
}

void matches_free(struct matches *matches)
{
    VEC_EACH(match, &matches->list)
        VEC_FREE(&match->members);
    VEC_FREE(&matches->list);
}

struct footing matching_footing(const struct finding *finding)
{
    const struct finding_access *access = finding_costliest_access(finding);
    struct location code = access ? *deciding_code(access, access->stacks) : (struct location){ 0 };
    const char *suffix = code.binary ? strstr(code.binary, ".so") : NULL;
    return (struct footing){
        .home = suffix ? hash_bytes(code.binary, (size_t)(suffix - code.binary))
                       : finding->object.kind == OBJECT_KERNEL,
        .level = code.file       ? NAMES_DEBUG
                 : code.function ? NAMES_SYMBOLS
                                 : NAMES_NONE,
        .has_variable = finding->object.name != NULL,
    };
}
