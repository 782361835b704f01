#include "cli/top_streams.h"

#include "base/file.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    KEPT_BYTES = 2048
};

bool top_streams_open(struct top_streams *streams, bool has_screen, bool spares_output, struct error *error)
{
    *streams = (struct top_streams){
        { STDIN_FILENO, spares_output ? STDERR_FILENO : STDOUT_FILENO, STDERR_FILENO }, -1, -1
    };
    if (!has_screen)
        return true;
    streams->nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    streams->output = memfd_create("c2c-output", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (streams->nothing < 0 || streams->output < 0 || fcntl(streams->output, F_SETFL, O_APPEND) != 0) {
        error_set(error, "cannot take the terminal from the command: %s", strerror(errno));
        return error_hint(error, "check the limit on open files (`ulimit -n`), or add --format text");
    }
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (isatty(fd))
            streams->fds[fd] = fd == STDIN_FILENO ? streams->nothing : streams->output;
    return true;
}

static uint64_t start_of_end(const struct top_streams *streams)
{
    uint64_t size = file_size(streams->output);
    return size - MIN(size, KEPT_BYTES);
}

void top_streams_trim(const struct top_streams *streams)
{
    if (streams->output >= 0)
        fallocate(streams->output, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0,
                  (off_t)start_of_end(streams));
}

static void print_end(const struct top_streams *streams)
{
    char end[KEPT_BYTES + 1] = { 0 };
    uint64_t start = start_of_end(streams);
    if (file_read_at(streams->output, end, KEPT_BYTES, start) <= 0)
        return;
    const char *line_end = start ? strchr(end, '\n') : NULL;
    AUTO_FREE char *lines = text_printable_lines(line_end && line_end[1] ? line_end + 1 : end);
    fprintf(stderr, "c2c: note: the command's output%s:\n%s%s", start ? " ended with" : " was", lines,
            text_ends_with(lines, "\n") ? "" : "\n");
}

void top_streams_close(struct top_streams *streams)
{
    if (streams->output >= 0) {
        /* A process that outlives c2c must not fill the memory. */
        fcntl(streams->output, F_ADD_SEALS, F_SEAL_GROW);
        print_end(streams);
    }
    file_close(&streams->nothing);
    file_close(&streams->output);
}
