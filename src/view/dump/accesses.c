#include "view/dump/accesses.h"

#include "base/text.h"
#include "report/counters.h"
#include "view/csv.h"

#include <inttypes.h>

#define NS_PER_SECOND 1000000000

static const char *const op_names[] = {
    [ACCESS_READ] = "read",
    [ACCESS_WRITE] = "write",
    [ACCESS_READ | ACCESS_WRITE] = "update",
    [ACCESS_ATOMIC | ACCESS_READ] = "atomic-read",
    [ACCESS_ATOMIC | ACCESS_WRITE] = "atomic-write",
    [ACCESS_ATOMIC | ACCESS_READ | ACCESS_WRITE] = "atomic",
};

static const char *const origin_names[ORIGIN_COUNT] = {
    [ORIGIN_SAMPLED] = "sampled",
    [ORIGIN_REGISTERS] = "registers",
    [ORIGIN_INFERRED] = "inferred",
    [ORIGIN_NO_ACCESS] = "no-access",
    [ORIGIN_KERNEL] = "kernel",
    [ORIGIN_NO_BINARY] = "no-binary",
    [ORIGIN_GENERATED_CODE] = "generated-code",
    [ORIGIN_LOST_REGISTER] = "lost-register",
    [ORIGIN_UNKNOWN_INSTRUCTION] = "unknown-instruction",
};

enum field_index {
    FIELD_TIME,
    FIELD_COMM,
    FIELD_PID,
    FIELD_TID,
    FIELD_CPU,
    FIELD_OP,
    FIELD_ADDRESS,
    FIELD_SIZE,
    FIELD_PHYS,
    FIELD_LEVEL,
    FIELD_SNOOP,
    FIELD_DATA_SRC,
    FIELD_COST,
    FIELD_ORIGIN,
    FIELD_NEARBY,
    FIELD_IP,
    FIELD_SYMBOL,
    FIELD_SYMBOL_OFFSET,
    FIELD_OBJECT,
    FIELD_MAY_STALL,
    FIELD_CONDITIONAL,
    FIELD_COUNT,
};

static const struct {
    const char *key;
    bool is_string;
} fields[FIELD_COUNT] = {
    [FIELD_TIME] = { "time_ns" },
    [FIELD_COMM] = { "comm", true },
    [FIELD_PID] = { "pid" },
    [FIELD_TID] = { "tid" },
    [FIELD_CPU] = { "cpu" },
    [FIELD_OP] = { "op", true },
    [FIELD_ADDRESS] = { "address", true },
    [FIELD_SIZE] = { "size" },
    [FIELD_PHYS] = { "phys", true },
    [FIELD_LEVEL] = { "level", true },
    [FIELD_SNOOP] = { "snoop", true },
    [FIELD_DATA_SRC] = { "data_src", true },
    [FIELD_COST] = { "cost" },
    [FIELD_ORIGIN] = { "origin", true },
    [FIELD_NEARBY] = { "nearby" },
    [FIELD_IP] = { "ip", true },
    [FIELD_SYMBOL] = { "symbol", true },
    [FIELD_SYMBOL_OFFSET] = { "symbol_offset" },
    [FIELD_OBJECT] = { "object", true },
    [FIELD_MAY_STALL] = { "may_stall" },
    [FIELD_CONDITIONAL] = { "conditional" },
};

/* One access as strings. What is unknown is NULL. */
struct values {
    const char *of[FIELD_COUNT];
    char digits[FIELD_COUNT][24];
    uint64_t time, symbol_offset;
};

static void set_number(struct values *values, enum field_index field, bool known, uint64_t number)
{
    if (!known)
        return;
    snprintf(values->digits[field], sizeof values->digits[field],
             fields[field].is_string ? "0x%" PRIx64 : "%" PRIu64, number);
    values->of[field] = values->digits[field];
}

static void describe(struct values *values, const struct trace *trace, struct resolver *resolver,
                     const struct access *access)
{
    const struct sampler *sampler = &trace->sampler;
    struct source source = source_decode(access->data_src);
    struct place place = resolver_place(resolver, access->pid, access->ip, access->time);
    struct symbol symbol = { 0 };
    bool named = symbols_function(trace->symbols, place, &symbol);

    memset(values->of, 0, sizeof values->of);
    values->time = access->time;
    values->symbol_offset = symbol.offset;
    set_number(values, FIELD_TIME, sampler->has_times, access->time);
    set_number(values, FIELD_PID, access->pid >= 0, access->pid);
    set_number(values, FIELD_TID, access->tid >= 0, access->tid);
    set_number(values, FIELD_CPU, access->cpu >= 0, access->cpu);
    set_number(values, FIELD_ADDRESS, access_has_address(access), access->addr);
    set_number(values, FIELD_SIZE, access->size, access->size);
    set_number(values, FIELD_PHYS, access->phys, access->phys);
    set_number(values, FIELD_DATA_SRC, access->data_src, access->data_src);
    set_number(values, FIELD_COST, sampler->cost_unit, access->cost);
    set_number(values, FIELD_IP, true, access->ip);
    set_number(values, FIELD_SYMBOL_OFFSET, named, symbol.offset);
    values->of[FIELD_COMM] = target_thread_name(trace->target, access->tid, access->time);
    values->of[FIELD_OP] = op_names[access->op % ARRAY_SIZE(op_names)];
    values->of[FIELD_LEVEL] = source.level ? source_level_name(source.level) : NULL;
    values->of[FIELD_SNOOP] = source.hitm ? "HITM" : source.peer ? "peer" : NULL;
    values->of[FIELD_ORIGIN] = origin_names[access->origin];
    values->of[FIELD_NEARBY] = access->nearby ? "true" : "false";
    values->of[FIELD_MAY_STALL] = access->may_stall ? "true" : "false";
    values->of[FIELD_CONDITIONAL] = access->conditional ? "true" : "false";
    values->of[FIELD_SYMBOL] = named ? symbol.name : NULL;
    values->of[FIELD_OBJECT] = place.image ? place.image->name : NULL;
}

static const char *shown(const struct values *values, enum field_index field)
{
    return values->of[field] ? values->of[field] : "-";
}

static void print_text(FILE *out, const struct values *values)
{
    char source[32], origin[32];
    const char *snoop = values->of[FIELD_SNOOP];
    snprintf(source, sizeof source, "%s%s%s", shown(values, FIELD_LEVEL), snoop ? "," : "",
             snoop ? snoop : "");
    snprintf(origin, sizeof origin, "%s%s", values->of[FIELD_ORIGIN],
             *values->of[FIELD_CONDITIONAL] == 't' ? ",conditional"
             : *values->of[FIELD_NEARBY] == 't'    ? ",nearby"
                                                   : "");
    fprintf(out, "%6" PRIu64 ".%09" PRIu64 " %15s %7s/%-7s %4s %-6s %18s %4s %14s %-17s %6s %-9s %18s ",
            values->time / NS_PER_SECOND, values->time % NS_PER_SECOND, shown(values, FIELD_COMM),
            shown(values, FIELD_PID), shown(values, FIELD_TID), shown(values, FIELD_CPU),
            shown(values, FIELD_OP), shown(values, FIELD_ADDRESS), shown(values, FIELD_SIZE),
            shown(values, FIELD_PHYS), source, shown(values, FIELD_COST), origin, shown(values, FIELD_IP));
    if (values->of[FIELD_SYMBOL])
        fprintf(out, "%s+0x%" PRIx64, values->of[FIELD_SYMBOL], values->symbol_offset);
    else
        fputs("[unknown]", out);
    fprintf(out, " (%s)\n", values->of[FIELD_OBJECT] ? values->of[FIELD_OBJECT] : "[unknown]");
}

static void print_csv(FILE *out, const struct values *values)
{
    for (int i = 0; i < FIELD_COUNT; i++) {
        if (values->of[i])
            csv_write_text(out, values->of[i]);
        putc(i + 1 < FIELD_COUNT ? ',' : '\n', out);
    }
}

static void print_json_string(FILE *out, const char *printable)
{
    putc('"', out);
    for (const char *at = printable; *at; at++) {
        if (*at == '"' || *at == '\\')
            putc('\\', out);
        putc(*at, out);
    }
    putc('"', out);
}

static void print_json(FILE *out, const struct values *values)
{
    for (int i = 0; i < FIELD_COUNT; i++) {
        putc(i ? ',' : '{', out);
        print_json_string(out, fields[i].key);
        putc(':', out);
        if (values->of[i] && fields[i].is_string)
            print_json_string(out, values->of[i]);
        else
            fputs(values->of[i] ? values->of[i] : "null", out);
    }
    fputs("}\n", out);
}

void accesses_print_heading(FILE *out, enum access_format format)
{
    for (int i = 0; format == ACCESS_FORMAT_CSV && i < FIELD_COUNT; i++)
        fprintf(out, "%s%c", fields[i].key, i + 1 < FIELD_COUNT ? ',' : '\n');
}

void accesses_print_one(FILE *out, enum access_format format, const struct trace *trace,
                        struct resolver *resolver, const struct access *access)
{
    static void (*const printers[])(FILE *out, const struct values *values) = {
        [ACCESS_FORMAT_TEXT] = print_text,
        [ACCESS_FORMAT_CSV] = print_csv,
        [ACCESS_FORMAT_JSONL] = print_json,
    };
    struct values values;
    describe(&values, trace, resolver, access);
    printers[format](out, &values);
}

void accesses_print_burst(FILE *out, enum access_format format, const struct trace *trace,
                          struct resolver *resolver, const struct burst *burst)
{
    bool is_json = format == ACCESS_FORMAT_JSONL;
    CLEANUP(text_free) struct text words = { 0 };
    CLEANUP(text_free) struct text tids = { 0 };
    for (size_t i = 0; i < burst->word_count; i++)
        text_printf(&words, is_json ? "%s\"0x%" PRIx64 "\"" : "%s0x%" PRIx64, i ? "," : "", burst->words[i]);
    for (size_t i = 0; i < burst->thread_count; i++)
        text_printf(&tids, "%s%d", i ? "," : "", burst->tids[i]);
    if (is_json)
        fprintf(out,
                "{\"begin_ns\":%" PRIu64 ",\"end_ns\":%" PRIu64 ",\"hit_cost_ns\":%" PRIu64
                ",\"pid\":%d,\"words\":[%s],\"tids\":[%s],\"hits\":%zu}\n",
                burst->begin, burst->end, burst->hit_cost, burst->pid, text_string(&words),
                text_string(&tids), burst->hit_count);
    else if (format == ACCESS_FORMAT_TEXT)
        fprintf(out, "# %zu hit%s in %.0f us on words %s of process %d, in threads %s\n", burst->hit_count,
                text_plural(burst->hit_count), (double)(burst->end - burst->begin) / 1e3, text_string(&words),
                burst->pid, text_string(&tids));
    for (size_t i = 0; i < burst->hit_count; i++)
        accesses_print_one(out, format, trace, resolver, &burst->hits[i]);
}

static void print_count(FILE *out, const char *name, uint64_t count, uint64_t total)
{
    fprintf(out, "%20s events: %10" PRIu64, name, count);
    if (total)
        fprintf(out, "  (%4.1f%%)", percent_of(count, total));
    putc('\n', out);
}

void accesses_print_record_counts(FILE *out, const struct recording *recording)
{
    uint64_t total = 0, unknown = 0;
    for (uint32_t type = 0; type <= RECORD_TYPE_LIMIT; type++)
        total += recording->record_counts[type];
    print_count(out, "TOTAL", total, 0);
    for (uint32_t type = 0; type <= RECORD_TYPE_LIMIT; type++) {
        uint64_t count = recording->record_counts[type];
        if (!record_type_name(type))
            unknown += count;
        else if (count || type == PERF_RECORD_SAMPLE)
            print_count(out, record_type_name(type), count, total);
    }
    if (unknown)
        print_count(out, "UNKNOWN", unknown, total);
}
