#include "cli/commands.h"

#include <errno.h>
#include <locale.h>
#include <stdio.h>

static const struct command *const commands[] = {
    &run_command,     &top_command,  &record_command,
    &explain_command, &fix_command,  &diff_command,
    &report_command,  &dump_command, NULL,
};

static void print_help(FILE *out)
{
    fputs("Usage: c2c COMMAND [options]\n\n"
          "Finds the cache lines that threads fight over, and says how to stop it.\n\n"
          "Commands:\n",
          out);
    for (const struct command *const *command = commands; *command; command++)
        fprintf(out, "  %-9s %s\n", (*command)->name, (*command)->summary);
    fputs("\n`c2c COMMAND --help` describes one command, and `c2c --version` prints the version.\n\n"
          "Examples:\n"
          "  c2c run -- ./app            record a program and explain what it contends for\n"
          "  c2c top -p 4711             watch a running process\n"
          "  c2c report -i perf.data     the tables of `perf c2c report`\n",
          out);
}

static int dispatch(int argc, char **argv)
{
    if (argc < 2) {
        print_help(stderr);
        return STATUS_USAGE;
    }
    const char *name = argv[1];
    if (strcmp(name, "--version") == 0 || strcmp(name, "-V") == 0) {
        puts("c2c " C2C_VERSION);
        return STATUS_DONE;
    }
    bool help = strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0 || strcmp(name, "help") == 0;
    if (help && argc == 2) {
        print_help(stdout);
        return STATUS_DONE;
    }
    if (help) {
        argv[1] = argv[2];
        argv[2] = (char *)"--help";
    }
    for (const struct command *const *command = commands; *command; command++)
        if (strcmp(argv[1], (*command)->name) == 0)
            return (*command)->main(argc - 1, argv + 1);
    return command_misuse(NULL, "unknown command '%s'", argv[1]);
}

/* 0 if all output was written, else the cause. */
static int finish_output(void)
{
    /* The cause of an earlier failure is long gone from errno, so provoke it once more. */
    if (ferror(stdout))
        putchar('\n');
    return fflush(stdout) != 0 ? errno : ferror(stdout) ? EIO : 0;
}

int main(int argc, char **argv)
{
    setlocale(LC_CTYPE, "");
    /* Under the name `perf`, it answers programs that run `perf c2c record`. */
    int skipped = argc > 1 && strcmp(argv[1], "c2c") == 0;
    if (skipped && argc > 2 && strcmp(argv[2], "record") == 0) {
        /* They expect perf's one file, and would leave a second behind. */
        argv[1] = argv[2];
        argv[2] = (char *)"--one-file";
        skipped = 0;
    }
    int status = dispatch(argc - skipped, argv + skipped);
    int cause = finish_output();
    /* A reader that has had enough is no failure. With SIGPIPE at its default, this is not even reached. */
    if (cause && cause != EPIPE) {
        struct error error;
        error_set(&error, "standard output: %s", strerror(cause));
        error_hint(&error, "the output is incomplete: make room, or send it elsewhere");
        return command_fail(&error);
    }
    return status;
}
