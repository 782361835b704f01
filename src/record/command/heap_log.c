#include "record/command/heap_log.h"

#include "base/file.h"
#include "target/heap.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

/* Beside the program in the build directory; else where it is installed, even if the whole prefix has moved.
 */
static char *find_library(void)
{
    AUTO_FREE char *program = realpath("/proc/self/exe", NULL);
    int length = program ? (int)(text_basename(program) - program) : 0;
    static const char *const places[] = { ".", "../" C2C_PRELOAD_DIRECTORY };
    for (size_t i = 0; program && i < ARRAY_SIZE(places); i++) {
        AUTO_FREE char *path = xasprintf("%.*s%s/" HEAP_LIBRARY_NAME, length, program, places[i]);
        char *real = realpath(path, NULL);
        if (real)
            return real;
    }
    return realpath(C2C_PRELOAD_PATH "/" HEAP_LIBRARY_NAME, NULL);
}

bool heap_log_plan(struct heap_log *log, struct destination *destination, struct error *error)
{
    AUTO_FREE char *library = find_library();
    if (!library) {
        error_set(error,
                  "--heap needs " HEAP_LIBRARY_NAME ", which is neither beside c2c nor in " C2C_PRELOAD_PATH);
        return error_hint(error, "install c2c with `meson install`, or copy that file beside it");
    }
    /* The loader splits LD_PRELOAD at spaces and colons, and expands what follows a dollar. */
    if (strpbrk(library, " :$")) {
        log->library = fopen(library, "re");
        if (!log->library)
            return error_set(error, "%s: %s", library, strerror(errno));
        free(library);
        library = xasprintf("/proc/%d/fd/%d", getpid(), fileno(log->library));
    }
    if (!destination_add(destination, SIDE_FILE_HEAP, error))
        return false;
    const struct output_file *file = &destination->sides[SIDE_FILE_HEAP];
    log->token = destination->token;
    log->path = xasprintf("%s" HEAP_SUFFIX, destination->target);
    log->fd = file->fd;
    const char *others = getenv("LD_PRELOAD");
    log->environment[0] = xasprintf("LD_PRELOAD=%s%s%s", library, others ? ":" : "", others ? others : "");
    log->environment[1] = xasprintf(HEAP_VARIABLE "=%s", file->draft);
    log->environment[2] = xasprintf(HEAP_HELD_VARIABLE "=/proc/%d/fd/%d", getpid(), log->fd);
    /* The library gives AddressSanitizer this default, but a program's own defaults would replace it. */
    const char *asan = getenv("ASAN_OPTIONS");
    log->environment[3] = xasprintf("ASAN_OPTIONS=%s%s" HEAP_ASAN_OPTION, asan ? asan : "", asan ? ":" : "");
    return true;
}

/* The map of frees is written too: a mapped page that the disk cannot hold would kill the program. */
static bool write_start(int fd, const struct heap_header *header)
{
    AUTO_FREE struct heap_header *start = xcalloc(1, HEAP_FIRST_CHUNK);
    *start = *header;
    return file_write(fd, start, HEAP_FIRST_CHUNK);
}

static void *count_ticks(void *context)
{
    struct heap_header *header = context;
    while (!__atomic_load_n(&header->closed_size, __ATOMIC_RELAXED)) {
        usleep(HEAP_TICK_MS * 1000);
        __atomic_fetch_add(&header->tick, 1, __ATOMIC_RELAXED);
    }
    return NULL;
}

/* Sets errno if it fails. */
static bool start_ticker(struct heap_log *log)
{
    struct heap_header *header = mmap(NULL, sizeof *header, PROT_READ | PROT_WRITE, MAP_SHARED, log->fd, 0);
    if (header == MAP_FAILED)
        return false;
    int failure = pthread_create(&log->ticker, NULL, count_ticks, header);
    if (failure)
        munmap(header, sizeof *header);
    else
        log->header = header;
    errno = failure;
    return !failure;
}

/* The size tells the ticker and the program's processes to stop. */
static void close_log(struct heap_log *log)
{
    if (!log->header)
        return;
    __atomic_store_n(&log->header->closed_size, (uint64_t)lseek(log->fd, 0, SEEK_END), __ATOMIC_RELAXED);
    pthread_join(log->ticker, NULL);
    munmap(log->header, sizeof *log->header);
    log->header = NULL;
}

bool heap_log_create(struct heap_log *log, struct writer *writer, const struct tick_clock *ticks,
                     struct error *error)
{
    if (ticks && !ticks->is_known) {
        error_set(error,
                  "--heap cannot keep time with SPE here: the kernel does not tell how its ticks count");
        return error_hint(error, "record without --heap, or with `--sampler timer`");
    }
    struct heap_header header = { HEAP_MAGIC, HEAP_VERSION, .token = log->token, .end = HEAP_FIRST_CHUNK };
    if (ticks) {
        header.ticks.shift = ticks->shift;
        header.ticks.multiplier = ticks->multiplier;
        header.ticks.zero = ticks->zero;
        header.ticks.cycles = ticks->is_short ? ticks->cycles : 0;
        header.ticks.mask = ticks->is_short ? ticks->mask : UINT64_MAX;
    }
    if (!write_start(log->fd, &header) || !start_ticker(log)) {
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
    if (!log->header)
        return;
    const struct heap_header header = *log->header;
    close_log(log);
    if (header.loss_count)
        heap_note_loss(notes, log->path, &header.losses[0]);
    else if (header.end == HEAP_FIRST_CHUNK)
        notes_add(
            notes, NOTE_WARNING,
            "--heap saw no allocation: it cannot see into a program that is linked statically, is setuid, "
            "or has an allocator built in, as Go does");
}

void heap_log_free(struct heap_log *log)
{
    close_log(log);
    if (log->library)
        fclose(log->library);
    free(log->path);
    for (char **variable = log->environment; *variable; variable++)
        free(*variable);
}
