#include "view/findings/prometheus.h"

#include "base/text.h"
#include "findings/account/account.h"

#include <ctype.h>

enum {
    NAMED_SERIES = 20, /* the findings past these are added up, by verdict */
    LONGEST_LABEL = 100,
    LEAST_ID_DIGITS = 2,
    LEADING_PART = 4, /* code with this part of the costliest's share may be the costliest next time */
};

/* The findings that have the same labels. */
struct finding_series {
    const char *labels;
    double cost_percent, wait_percent, store_percent, samples;
    bool has_cost, has_stores;
};

struct exposition {
    FILE *out;
    const char *program; /* a label of every series, so that one exporter can serve several programs' files */
    const char *metric;
    struct arena arena;
    struct finding_series series[NAMED_SERIES + VERDICT_COUNT];
    size_t series_count;
};

static const char *label(struct arena *arena, const char *key, const char *value)
{
    CLEANUP(text_free) struct text text = { 0 };
    size_t length = strnlen(value, LONGEST_LABEL);
    while (length && (value[length] & 0xc0) == 0x80)
        length--;
    for (size_t i = 0; i < length; i++)
        text_printf(&text, "%s%c", value[i] == '"' || value[i] == '\\' ? "\\" : "", value[i]);
    return arena_printf(arena, "%s=\"%s\"", key, text_string(&text));
}

/* Runtimes put addresses and counts into names, as in Main$$Lambda$14/0x0000000800c01234, and pids into those
 * of files. */
static const char *lasting_name(struct arena *arena, const char *name, bool is_file)
{
    AUTO_FREE char *brief = text_brief_type(name ?: "");
    CLEANUP(text_free) struct text text = { 0 };
    for (const char *at = brief; *at;) {
        size_t digits = strspn(at, "0123456789");
        bool starts_word = at == brief || !isalnum((unsigned char)at[-1]);
        size_t passing = 0;
        if (starts_word && text_starts_with(at, "0x"))
            passing = 2 + strspn(at + 2, "0123456789abcdefABCDEF");
        else if (is_file ? starts_word && digits >= LEAST_ID_DIGITS
                         : text_ends_with(text_string(&text), "$$Lambda$"))
            passing = digits;
        text_append(&text, passing ? "*" : at, 1);
        at += passing ?: 1;
    }
    return arena_strdup(arena, text_string(&text));
}

static void prefer_first(const struct location **chosen, const struct location *code)
{
    const struct location *old = *chosen;
    if (!old || (!old->function != !code->function ? !old->function
                 : code->function                  ? strcmp(code->function, old->function) < 0
                                                   : strcmp(code->binary ?: "", old->binary ?: "") < 0))
        *chosen = code;
}

/* Two sides of a fight cost about the same, so the costlier changes from run to run. Their order by name does
 * not. */
static struct location naming_code(const struct finding *finding)
{
    if (finding->object.allocated_at.function)
        return finding->object.allocated_at;
    const struct location *chosen = NULL;
    struct lock_parties waiters = finding->lock.waiters;
    for (size_t i = 0; i < waiters.count; i++)
        if (waiters.items[i].percent >= waiters.items->percent / LEADING_PART)
            prefer_first(&chosen, &waiters.items[i].code);
    const struct finding_access *costliest = finding_costliest_access(finding);
    for (size_t i = 0; !waiters.count && i < finding->access_count; i++) {
        const struct finding_access *access = &finding->accesses[i];
        if (access->cost_percent >= costliest->cost_percent / LEADING_PART)
            prefer_first(&chosen, access->stacks->caller ? &access->stacks->frames[access->stacks->caller]
                                                         : &access->code);
    }
    return chosen ? *chosen : (struct location){ 0 };
}

static const char *series_labels(struct arena *arena, enum verdict verdict, const char *kind,
                                 const char *object, struct location code)
{
    return arena_printf(
        arena, "%s,%s,%s,%s,%s", label(arena, "verdict", verdict_labels[verdict].key),
        label(arena, "kind", kind), label(arena, "object", lasting_name(arena, object, false)),
        label(arena, "function", lasting_name(arena, code.function, false)),
        label(arena, "binary", lasting_name(arena, code.function ? NULL : code.binary, true)));
}

static struct finding_series *find_series(struct exposition *exposition, const char *labels, size_t room)
{
    for (size_t i = 0; i < exposition->series_count; i++)
        if (strcmp(exposition->series[i].labels, labels) == 0)
            return &exposition->series[i];
    if (exposition->series_count >= room)
        return NULL;
    exposition->series[exposition->series_count].labels = labels;
    return &exposition->series[exposition->series_count++];
}

static void add_finding(struct finding_series *series, const struct finding *finding)
{
    bool has_cost = !finding->one_core && !finding->stores_alone;
    series->has_cost |= has_cost;
    series->cost_percent += has_cost ? finding->cost_percent : 0;
    series->has_stores |= finding->stores_alone;
    series->store_percent += finding->stores_alone ? finding->store_percent : 0;
    series->wait_percent += finding->wait_percent;
    series->samples += (double)finding->samples;
}

/* A variable is known by its name. Other data needs its code too. */
static struct finding_series *series_of(struct exposition *exposition, const struct finding *finding)
{
    struct arena *arena = &exposition->arena;
    const struct finding_object *object = &finding->object;
    const struct location none = { 0 };
    const char *labels =
        series_labels(arena, finding->verdict, object_kind_labels[object->kind].key,
                      object->name ?: object->type, object->name ? none : naming_code(finding));
    return find_series(exposition, labels, NAMED_SERIES)
               ?: find_series(exposition, series_labels(arena, finding->verdict, "rest", NULL, none),
                              ARRAY_SIZE(exposition->series));
}

static void begin_metric(struct exposition *exposition, const char *name, const char *help)
{
    exposition->metric = name;
    fprintf(exposition->out, "# HELP c2c_%s %s\n# TYPE c2c_%s gauge\n", name, help, name);
}

static void print_value(struct exposition *exposition, const char *labels, double value)
{
    fprintf(exposition->out, "c2c_%s{%s%s%s} %.9g\n", exposition->metric, exposition->program,
            labels ? "," : "", labels ?: "", value);
}

static void print_keyed(struct exposition *exposition, const char *key, const char *text, double value)
{
    print_value(exposition, label(&exposition->arena, key, text), value);
}

static void print_run(struct exposition *exposition, const struct explanation *run)
{
    struct arena *arena = &exposition->arena;
    begin_metric(exposition, "info", "The release of c2c, its sampler, and what a cost is.");
    print_value(exposition,
                arena_printf(arena, "%s,%s,%s", label(arena, "version", C2C_VERSION),
                             label(arena, "sampler", run->sampler), label(arena, "cost", run->cost_words)),
                1);
    begin_metric(exposition, "duration_seconds", "The time that all other figures are of.");
    print_value(exposition, NULL, (double)run->duration / 1e9);
    begin_metric(exposition, "samples", "The samples in that time.");
    print_value(exposition, NULL, (double)run->samples);
}

static void print_findings(struct exposition *exposition)
{
    const struct finding_series *first = exposition->series, *end = first + exposition->series_count;
    begin_metric(exposition, "finding_cost_ratio", "A finding's share of the cost, where that is known.");
    for (const struct finding_series *series = first; series < end; series++)
        if (series->has_cost)
            print_value(exposition, series->labels, series->cost_percent / 100);
    begin_metric(exposition, "finding_wait_ratio",
                 "The time asleep on a finding, of the time that threads ran or waited for locks.");
    for (const struct finding_series *series = first; series < end; series++)
        if (series->wait_percent > 0)
            print_value(exposition, series->labels, series->wait_percent / 100);
    begin_metric(exposition, "finding_store_ratio",
                 "A finding's share of the sampled stores, where no load gives it a cost.");
    for (const struct finding_series *series = first; series < end; series++)
        if (series->has_stores)
            print_value(exposition, series->labels, series->store_percent / 100);
    begin_metric(exposition, "finding_samples", "The samples that a finding rests on.");
    for (const struct finding_series *series = first; series < end; series++)
        print_value(exposition, series->labels, series->samples);
}

static void print_totals(struct exposition *exposition, const struct explanation *run)
{
    struct finding_series totals[VERDICT_COUNT] = { 0 };
    for (size_t i = 0; i < run->finding_count; i++)
        add_finding(&totals[run->findings[i].verdict], &run->findings[i]);
    begin_metric(exposition, "cost_ratio", "The share of the cost in all findings; see c2c_blind too.");
    for (size_t i = 0; i < VERDICT_COUNT; i++)
        print_keyed(exposition, "verdict", verdict_labels[i].key, totals[i].cost_percent / 100);
    if (!run->active_time)
        return;
    begin_metric(exposition, "lock_wait_ratio",
                 "The time asleep on any lock, of the time that threads ran or waited for locks.");
    print_value(exposition, NULL, (double)run->lock_wait / (double)run->active_time);
}

static void print_account(struct exposition *exposition, const struct account *account)
{
    if (!account->row_count)
        return;
    struct arena *arena = &exposition->arena;
    begin_metric(exposition, "account_seconds", "Where the threads' time went.");
    for (enum account_kind kind = 0; kind < ACCOUNT_KIND_COUNT; kind++) {
        enum account_state state = kind < ACCOUNT_LOCK ? ACCOUNT_RUNNING : ACCOUNT_WAITING;
        print_value(exposition,
                    arena_printf(arena, "%s,%s", label(arena, "state", account_state_labels[state].key),
                                 label(arena, "kind", account_kind_labels[kind].key)),
                    account_time(account, kind) / 1e9);
    }
    if (account_total(account, ACCOUNT_RUNNING) <= 0)
        return;
    begin_metric(exposition, "examined_ratio", "The share of CPU time in which contention would have shown.");
    print_value(exposition, NULL, account_examined_percent(account) / 100);
}

static void print_unseen(struct exposition *exposition, const struct explanation *run)
{
    begin_metric(exposition, "blind", "1 for the reason why contention may not have shown, if there is one.");
    for (enum blindness cause = BLIND_NOT + 1; cause < BLIND_COUNT; cause++)
        print_keyed(exposition, "reason", blindness_labels[cause].key, run->blindness == cause);
    begin_metric(exposition, "findings_left_out", "The findings that are in none of these figures.");
    print_keyed(exposition, "reason", "too-cheap", (double)run->too_cheap);
    print_keyed(exposition, "reason", "too-few-samples", (double)run->too_few_samples);
    print_keyed(exposition, "reason", "past-top", (double)run->past_top);
}

void findings_print_prometheus(FILE *out, const struct explanation *explanation)
{
    struct exposition exposition = { out };
    exposition.program = label(&exposition.arena, "program", explanation->command ?: "");
    for (size_t i = 0; i < explanation->finding_count; i++)
        add_finding(series_of(&exposition, &explanation->findings[i]), &explanation->findings[i]);
    print_run(&exposition, explanation);
    print_findings(&exposition);
    print_totals(&exposition, explanation);
    print_account(&exposition, &explanation->account);
    print_unseen(&exposition, explanation);
    arena_free(&exposition.arena);
}
