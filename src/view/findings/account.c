#include "view/findings/account.h"

#include "base/text.h"
#include "findings/account/account.h"
#include "findings/location.h"
#include "view/findings/words.h"

/* In percent. The text leaves out smaller rows, and names no places in, or of, a small part. */
#define LEAST_ROW 0.5
#define LEAST_NAMED 5.0

enum {
    ROW_COLUMN = 17,
    ROW_GAP = 3,
    NAMED_PLACES = 2,
};

static const char *duration_words(struct arena *arena, double time)
{
    return time < 0.095e9 ? arena_printf(arena, "%.0f ms", time / 1e6)
                          : arena_printf(arena, time < 99.5e9 ? "%.1f s" : "%.0f s", time / 1e9);
}

static const char *state_title(struct arena *arena, const struct account *account, enum account_state state)
{
    return arena_printf(arena, "%s %s", account_state_labels[state].words,
                        duration_words(arena, account_total(account, state)));
}

static double percent_of(const struct account *account, const struct account_row *row, uint64_t time)
{
    return 100 * (double)time / MAX(account_total(account, row->state), 1);
}

/* c2c's own time is no part of the whole that the others are shares of. */
static const char *row_words(struct arena *arena, const struct account *account,
                             const struct account_row *row)
{
    const char *words = account_kind_labels[row->kind].words;
    if (row->kind == ACCOUNT_KERNEL && account->kernel_examined_percent >= 50)
        return "in the kernel, mostly examined";
    return row->kind == ACCOUNT_RECORDER
               ? arena_printf(arena, "and %s of %s", duration_words(arena, (double)row->time), words)
               : words;
}

/* "epoll_wait in serve, server.c:88" */
static const char *place_words(struct arena *arena, const struct account_place *place)
{
    if (place->call && place->code.binary && !place->code.function)
        return arena_printf(arena, "%s in %s", place->call, place->code.binary);
    struct location brief = place->code;
    AUTO_FREE char *function = brief.function ? text_without_arguments(brief.function, "<>") : NULL;
    brief.function = function;
    AUTO_FREE char *code = location_describe(&brief);
    bool both =
        place->call && code && !(place->code.function && strcmp(place->call, place->code.function) == 0);
    return both ? arena_printf(arena, "%s in %s", place->call, code) : arena_strdup(arena, code ?: place->call ?: "unknown code");
}

static const char *brief_place(struct arena *arena, const struct account_row *row,
                               const struct account_place *place)
{
    if (row->kind == ACCOUNT_KERNEL && place->call)
        return place->call;
    AUTO_FREE char *name =
        row->kind != ACCOUNT_OTHER && place->code.function ? text_brief_type(place->code.function) : NULL;
    return name ? arena_strdup(arena, name) : place_words(arena, place);
}

/* The findings have said where their time is, and what is not contended needs no mention. */
static void add_places(struct text *text, struct arena *arena, const struct account *account,
                       const struct account_row *row)
{
    if (row->kind == ACCOUNT_CONTENDED || row->kind == ACCOUNT_LOCK || row->kind == ACCOUNT_EXAMINED ||
        percent_of(account, row, row->time) < LEAST_NAMED)
        return;
    size_t count = 0;
    for (; count < MIN(row->place_count, NAMED_PLACES); count++) {
        const struct account_place *place = &row->places[count];
        double percent = percent_of(account, row, place->time);
        if (place->time && percent < (count ? LEAST_NAMED : LEAST_ROW))
            break;
        const char *joint = count         ? row->kind == ACCOUNT_OTHER ? "; " : ", "
                            : place->time ? " ("
                                          : " (such as ";
        text_printf(text, "%s%s", joint, brief_place(arena, row, place));
        if (place->time && (double)place->time < 0.95 * (double)row->time)
            text_printf(text, " %s", findings_percent(arena, percent));
    }
    text_add(text, count ? ")" : "");
}

const char *account_row_words(struct arena *arena, const struct account *account, enum account_kind kind)
{
    const struct account_row *row = &(struct account_row){ .kind = kind };
    for (size_t i = 0; i < account->row_count; i++)
        row = account->rows[i].kind == kind ? &account->rows[i] : row;
    CLEANUP(text_free) struct text text = { 0 };
    text_add(&text, row_words(arena, account, row));
    add_places(&text, arena, account, row);
    return arena_strdup(arena, text_string(&text));
}

static void print_state(FILE *out, const struct account *account, enum account_state state,
                        struct text_style style)
{
    CLEANUP(arena_free) struct arena arena = { 0 };
    fprintf(out, "%s%-*s%s", typeset_code(style.colour, CODE_BOLD), ROW_COLUMN,
            state_title(&arena, account, state), typeset_code(style.colour, CODE_PLAIN));
    size_t column = ROW_COLUMN;
    bool is_open = true;
    for (const struct account_row *row = account->rows; row < account->rows + account->row_count; row++) {
        if (row->state != state || percent_of(account, row, row->time) < LEAST_ROW)
            continue;
        CLEANUP(text_free) struct text text = { 0 };
        text_add(&text, row_words(&arena, account, row));
        if (row->kind != ACCOUNT_RECORDER)
            text_printf(&text, " %s", findings_percent(&arena, percent_of(account, row, row->time)));
        add_places(&text, &arena, account, row);
        size_t width = text_width(text_string(&text));
        if (!is_open || (column > ROW_COLUMN && column + ROW_GAP + width > typeset_width(style))) {
            fprintf(out, "%s%*s", is_open ? "\n" : "", ROW_COLUMN, "");
            column = ROW_COLUMN;
        }
        is_open = column + width <= typeset_width(style);
        int gap = column > ROW_COLUMN ? ROW_GAP : 0;
        if (is_open)
            fprintf(out, "%*s%s", gap, "", text_string(&text));
        else
            typeset_words(out, style, text_string(&text), ROW_COLUMN, ROW_COLUMN + 2);
        column += (size_t)gap + width;
    }
    fputs(is_open ? "\n" : "", out);
}

void account_print(FILE *out, const struct account *account, struct text_style style)
{
    if (account->row_count)
        fputc('\n', out);
    for (enum account_state state = 0; state < ACCOUNT_STATE_COUNT; state++)
        if (account_total(account, state) > 0)
            print_state(out, account, state, style);
}

static json_t *pack_row(struct arena *arena, const struct account *account, const struct account_row *row)
{
    json_t *places = json_array();
    for (size_t i = 0; i < row->place_count; i++) {
        const struct account_place *place = &row->places[i];
        if (!place->time || percent_of(account, row, place->time) >= LEAST_ROW)
            json_array_append_new(
                places, json_pack("{ss so?}", "words", place_words(arena, place), "percent",
                                  place->time ? json_real(percent_of(account, row, place->time)) : NULL));
    }
    return json_pack("{ss so? so}", "words", row_words(arena, account, row), "percent",
                     row->kind == ACCOUNT_RECORDER ? NULL : json_real(percent_of(account, row, row->time)),
                     "places", places);
}

json_t *account_for_page(const struct account *account)
{
    CLEANUP(arena_free) struct arena arena = { 0 };
    json_t *states = json_array();
    for (enum account_state state = 0; state < ACCOUNT_STATE_COUNT; state++) {
        if (account_total(account, state) <= 0)
            continue;
        json_t *rows = json_array();
        for (const struct account_row *row = account->rows; row < account->rows + account->row_count; row++)
            if (row->state == state && percent_of(account, row, row->time) >= LEAST_ROW)
                json_array_append_new(rows, pack_row(&arena, account, row));
        json_array_append_new(
            states, json_pack("{ss so}", "title", state_title(&arena, account, state), "rows", rows));
    }
    return states;
}
