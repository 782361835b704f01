/* What all commands share: exit statuses, options and their help, and messages on stderr. */
#pragma once

#include "base/error.h"
#include "base/notes.h"

enum exit_status {
    STATUS_DONE = 0,
    STATUS_FAILED = 1,
    STATUS_USAGE = 2,
    STATUS_OVER_LIMIT = 3,
    STATUS_CONTINUE = -1, /* from command_parse: not an exit status */
};

struct command {
    const char *name;
    const char *summary;                /* one line, for the list of commands */
    const char *arguments;              /* what follows the name in the usage line */
    const char *description;            /* lines of at most 100 columns */
    const char *examples;               /* the same, each indented by two */
    bool runs_program;                  /* its options end at the first other word */
    int (*main)(int argc, char **argv); /* argv[0] is the name */
};

struct option_spec {
    int id;
    char letter;       /* or 0 */
    const char *name;  /* without the dashes; NULL ends a list */
    const char *value; /* its name in the help, or NULL for a flag. In [brackets] if it may be left out: then
                        * it must be attached, as in -gVALUE or --name=VALUE */
    const char *help;  /* NULL hides the option, for an alias */
};

/* Options that belong together, so that commands can share them. Where two groups have one letter or name,
 * the earlier has it. */
struct option_group {
    const char *title;
    const struct option_spec *specs;
    /* `value` is NULL for a flag. On failure, the cause need not name the option. */
    bool (*set)(void *context, int id, const char *value, struct error *error);
    void *context;
};

/* Applies the options and answers --help. Returns STATUS_CONTINUE and the index of the first other word, or
 * the status to exit with. If `first_word` is NULL, other words are an error. */
int command_parse(const struct command *command, const struct option_group *groups, size_t group_count,
                  int argc, char **argv, int *first_word);

/* Each prints to stderr and returns the status to exit with. */
int command_fail(const struct error *error);
int command_misuse(const struct command *command, const char *format, ...) PRINTF_LIKE(2, 3);
int command_reject_word(const struct command *command, const char *word);

/* Prints the notes that have not been printed yet: with `verbose` all, else with `quiet` only warnings. */
void command_print_notes(struct notes *notes, bool verbose, bool quiet);

/* Whether to colour what goes to `fd`: only a terminal, and not under NO_COLOR. */
bool command_wants_colour(int fd);
