#include "cli/command.h"

#include "base/text.h"

#include <getopt.h>
#include <stdio.h>
#include <unistd.h>

enum {
    HELP_COLUMN = 30,
    HELP_WIDTH = 100,
    FIRST_LONG_CODE = 256,
};

/* An option, with the names that earlier groups have left to it. */
struct claimed {
    const struct option_group *group;
    const struct option_spec *spec;
    char letter;
};

struct parser {
    VEC(struct claimed) options;
    VEC(struct option) long_options;
    struct text letters;
};

static void parser_free(struct parser *parser)
{
    VEC_FREE(&parser->options);
    VEC_FREE(&parser->long_options);
    text_free(&parser->letters);
}

static void claim(struct parser *parser, const struct option_group *group, const struct option_spec *spec)
{
    char letter = spec->letter;
    VEC_EACH(earlier, &parser->options) {
        if (strcmp(earlier->spec->name, spec->name) == 0)
            return;
        if (earlier->letter == letter)
            letter = 0;
    }
    int argument = !spec->value ? no_argument : spec->value[0] == '[' ? optional_argument : required_argument;
    int code = letter ? letter : FIRST_LONG_CODE + (int)parser->options.count;
    VEC_PUSH(&parser->options, (struct claimed){ group, spec, letter });
    VEC_PUSH(&parser->long_options, (struct option){ spec->name, argument, NULL, code });
    if (letter)
        text_printf(&parser->letters, "%c%.*s", letter, argument, "::");
}

static void print_option(const struct claimed *option)
{
    const struct option_spec *spec = option->spec;
    int column =
        option->letter ? printf("  -%c, --%s", option->letter, spec->name) : printf("      --%s", spec->name);
    if (spec->value)
        column += spec->value[0] == '[' ? printf("[=%s", spec->value + 1) : printf(" %s", spec->value);
    for (const char *word = spec->help; *word;) {
        int length = (int)strcspn(word, " ");
        if ((word == spec->help && column + 2 > HELP_COLUMN) || column + 1 + length > HELP_WIDTH) {
            putchar('\n');
            column = 0;
        }
        column += printf("%*s%.*s", MAX(HELP_COLUMN - column, 1), "", length, word);
        word += length + (word[length] == ' ');
    }
    putchar('\n');
}

static void print_help(const struct command *command, const struct parser *parser)
{
    printf("Usage: c2c %s %s\n\n%s", command->name, command->arguments, command->description);
    const struct option_group *group = NULL;
    VEC_EACH(option, &parser->options) {
        if (!option->spec->help)
            continue;
        if (option->group != group)
            printf("\n%s:\n", option->group->title);
        group = option->group;
        print_option(option);
    }
    printf("\nExamples:\n%s", command->examples);
}

static const struct claimed *find_option(const struct parser *parser, int code)
{
    for (size_t i = 0; i < parser->options.count; i++)
        if (parser->long_options.items[i].val == code)
            return &parser->options.items[i];
    return NULL;
}

static int reject(const struct command *command, const struct parser *parser, int code, const char *word)
{
    const struct claimed *option = find_option(parser, optopt);
    if (option)
        return command_misuse(command, "--%s %s", option->spec->name,
                              code == ':' ? "needs a value" : "takes no value");
    if (optopt)
        return command_misuse(command, "unknown option -%c", optopt);
    return command_misuse(command, "unknown or ambiguous option %s", word);
}

int command_parse(const struct command *command, const struct option_group *groups, size_t group_count,
                  int argc, char **argv, int *first_word)
{
    CLEANUP(parser_free) struct parser parser = { 0 };
    text_printf(&parser.letters, "%s:h", command->runs_program ? "+" : "");
    for (size_t i = 0; i < group_count; i++)
        for (const struct option_spec *spec = groups[i].specs; spec->name; spec++)
            claim(&parser, &groups[i], spec);
    VEC_PUSH(&parser.long_options, (struct option){ "help", no_argument, NULL, 'h' });
    VEC_PUSH(&parser.long_options, (struct option){ 0 });

    optind = 0;
    int code;
    while ((code = getopt_long(argc, argv, parser.letters.chars, parser.long_options.items, NULL)) != -1) {
        if (code == 'h') {
            print_help(command, &parser);
            return STATUS_DONE;
        }
        const struct claimed *option = find_option(&parser, code);
        if (!option)
            return reject(command, &parser, code, argv[optind - 1]);
        struct error error;
        if (!option->group->set(option->group->context, option->spec->id, optarg, &error))
            return command_misuse(command, "--%s%s%s: %s", option->spec->name, optarg ? " " : "",
                                  optarg ? optarg : "", error.cause);
    }
    if (first_word)
        *first_word = optind;
    else if (optind < argc)
        return command_reject_word(command, argv[optind]);
    return STATUS_CONTINUE;
}

int command_reject_word(const struct command *command, const char *word)
{
    return command_misuse(command, "unexpected argument '%s'; name a recording with -i", word);
}

int command_fail(const struct error *error)
{
    AUTO_FREE char *cause = text_printable(error->cause);
    AUTO_FREE char *next_step = text_printable(error->next_step);
    fprintf(stderr, "c2c: %s\n", cause);
    if (*next_step)
        fprintf(stderr, "     %s\n", next_step);
    return STATUS_FAILED;
}

int command_misuse(const struct command *command, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *cause = xvasprintf(format, args);
    va_end(args);
    struct error error;
    error_set(&error, "%s", cause);
    error_hint(&error, "see `c2c %s%s--help`", command ? command->name : "", command ? " " : "");
    command_fail(&error);
    return STATUS_USAGE;
}

void command_print_notes(struct notes *notes, bool verbose, bool quiet)
{
    enum note_level last = verbose ? NOTE_DETAIL : quiet ? NOTE_WARNING : NOTE_INFO;
    for (; notes->printed < notes->list.count; notes->printed++) {
        const struct note *note = &notes->list.items[notes->printed];
        if (note->level <= last)
            fprintf(stderr, "c2c: %s: %s\n", note->level == NOTE_WARNING ? "warning" : "note", note->text);
    }
}

bool command_wants_colour(int fd)
{
    const char *no_colour = getenv("NO_COLOR");
    const char *terminal = getenv("TERM");
    return isatty(fd) && !(no_colour && *no_colour) && !(terminal && strcmp(terminal, "dumb") == 0);
}
