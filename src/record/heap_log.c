#include "record/heap_log.h"

#include "base/file.h"
#include "target/heap_format.h"

#include <errno.h>
#include <unistd.h>

#define TRACKER_NAME "libc2c-heap.so"

/* Beside the program in the build directory; else where it is installed, even if the whole prefix has moved.
 */
static char *find_tracker(void)
{
    AUTO_FREE char *program = realpath("/proc/self/exe", NULL);
    int length = program ? (int)(text_basename(program) - program) : 0;
    static const char *const places[] = { ".", "../" C2C_TRACKER_DIRECTORY };
    for (size_t i = 0; program && i < ARRAY_SIZE(places); i++) {
        AUTO_FREE char *path = xasprintf("%.*s%s/" TRACKER_NAME, length, program, places[i]);
        char *real = realpath(path, NULL);
        if (real)
            return real;
    }
    return realpath(C2C_TRACKER_PATH "/" TRACKER_NAME, NULL);
}

bool heap_log_plan(struct heap_log *log, struct destination *destination, struct error *error)
{
    AUTO_FREE char *tracker = find_tracker();
    if (!tracker) {
        error_set(error,
                  "--heap needs " TRACKER_NAME ", which is neither beside c2c nor in " C2C_TRACKER_PATH);
        return error_hint(error, "install c2c with `meson install`, or copy that file beside it");
    }
    if (strpbrk(tracker, " :")) {
        error_set(error, "%s: LD_PRELOAD cannot hold a path with a space or a colon", tracker);
        return error_hint(error, "install c2c elsewhere");
    }
    if (!destination_add(destination, SIDE_FILE_HEAP, error))
        return false;
    const struct output_file *file = &destination->sides[SIDE_FILE_HEAP];
    log->token = destination->token;
    log->path = xasprintf("%s" HEAP_SUFFIX, destination->target);
    log->fd = file->fd;
    const char *others = getenv("LD_PRELOAD");
    log->environment[0] = xasprintf("LD_PRELOAD=%s%s%s", tracker, others ? ":" : "", others ? others : "");
    log->environment[1] = xasprintf(HEAP_VARIABLE "=%s", file->draft);
    log->environment[2] = xasprintf(HEAP_HELD_VARIABLE "=/proc/%d/fd/%d", getpid(), log->fd);
    return true;
}

bool heap_log_create(struct heap_log *log, struct writer *writer, const struct tick_clock *ticks,
                     struct error *error)
{
    if (ticks && !ticks->is_known) {
        error_set(error,
                  "--heap cannot keep time with SPE here: the kernel does not tell how its ticks count");
        return error_hint(error, "record without --heap, or with `--sampler timer`");
    }
    /* Chunks are mapped, so they begin on a page. */
    struct heap_header header = { HEAP_MAGIC, HEAP_VERSION, .token = log->token,
                                  .end = (uint64_t)sysconf(_SC_PAGESIZE) };
    if (ticks) {
        header.ticks.shift = ticks->shift;
        header.ticks.multiplier = ticks->multiplier;
        header.ticks.zero = ticks->zero;
        header.ticks.cycles = ticks->is_short ? ticks->cycles : 0;
        header.ticks.mask = ticks->is_short ? ticks->mask : UINT64_MAX;
    }
    log->exists = true;
    if (!file_write(log->fd, &header, sizeof header)) {
        error_set(error, "%s: cannot write: %s", log->path, strerror(errno));
        return error_hint(error, "make room, or record elsewhere with -o");
    }
    struct build_id id = { .size = sizeof log->token };
    memcpy(id.bytes, &log->token, sizeof log->token);
    writer_build_id(writer, HEAP_TOKEN_NAME, &id, false);
    return true;
}

void heap_log_finish(struct heap_log *log, struct notes *notes)
{
    if (!log->exists)
        return;
    struct heap_header header;
    off_t size = lseek(log->fd, 0, SEEK_END);
    if (pwrite(log->fd, &size, sizeof size, offsetof(struct heap_header, closed_size)) < 0 ||
        file_read_at(log->fd, &header, sizeof header, 0) != sizeof header)
        return;
    if (header.loss_count)
        notes_add(notes, NOTE_WARNING, "%s: process %d could not log all its heap blocks: %s", log->path,
                  header.losses[0].pid, strerror(header.losses[0].reason));
    else if (header.end == (uint64_t)sysconf(_SC_PAGESIZE))
        notes_add(
            notes, NOTE_WARNING,
            "--heap saw no allocation: it cannot see into a program that is linked statically, is setuid, "
            "or has an allocator built in, as Go does");
}

void heap_log_free(struct heap_log *log)
{
    free(log->path);
    for (char **variable = log->environment; *variable; variable++)
        free(*variable);
}
