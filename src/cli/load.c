#include "cli/load.h"

#include "base/bounds.h"
#include "base/file.h"
#include "base/text.h"
#include "view/findings_saved.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    PEEK_BYTES = 256
};

static bool is_standard_input(const char *path)
{
    return strcmp(path, "-") == 0;
}

static int open_input(const char *path)
{
    return is_standard_input(path) ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                   : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
}

/* The next bytes of a file or pipe, which stay there to be read. */
static ssize_t peek(int fd, char *bytes, size_t size)
{
    off_t position = lseek(fd, 0, SEEK_CUR);
    if (position >= 0)
        return file_read_at(fd, bytes, size, (uint64_t)position);
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return -1;
    AUTO_CLOSE int from = ends[0];
    AUTO_CLOSE int to = ends[1];
    ssize_t copied = tee(fd, to, size, 0);
    return copied > 0 ? file_read(from, bytes, (size_t)copied) : copied;
}

static bool is_saved(const char *path)
{
    struct stat status;
    bool inherited = is_standard_input(path) || strcmp(path, "/dev/stdin") == 0 ||
                     text_starts_with(path, "/dev/fd/") || text_starts_with(path, "/proc/self/fd/");
    if (!inherited && stat(path, &status) != 0)
        return false;
    /* A named FIFO can be opened only once, so its name must tell. */
    if (!inherited && !S_ISREG(status.st_mode))
        return S_ISFIFO(status.st_mode) && text_ends_with(path, ".json");
    AUTO_CLOSE int fd = open_input(path);
    char first[PEEK_BYTES];
    ssize_t size = fd < 0 ? -1 : peek(fd, first, sizeof first);
    if (size > 0 && findings_look_like_json(first, (size_t)size))
        return true;
    return size >= 0 && text_ends_with(path, ".json") && !memmem(first, (size_t)size, "PERFILE2", 8);
}

static bool read_saved(const char *path, const char *name, struct text *contents, struct error *error)
{
    AUTO_CLOSE int fd = open_input(path);
    char piece[65536];
    ssize_t size = -1;
    while (fd >= 0 && (size = file_read(fd, piece, sizeof piece)) > 0) {
        if (contents->length + (size_t)size > MAX_SAVED_BYTES) {
            error_set(error, "%s: saved findings may take at most %d MiB", name, MAX_SAVED_BYTES >> 20);
            return error_hint(error, "give the recording, or save fewer with --min-percent");
        }
        text_append(contents, piece, (size_t)size);
    }
    return size == 0 || error_set(error, "%s: %s", name, strerror(errno));
}

static bool load_saved(struct explanation *explanation, struct input *input, const char *path,
                       const struct explain_options *options, struct error *error)
{
    const char *name = is_standard_input(path) ? "standard input" : path;
    CLEANUP(text_free) struct text contents = { 0 };
    if (!read_saved(path, name, &contents, error) ||
        !findings_parse_json(explanation, name, text_string(&contents), contents.length, error))
        return false;
    if (!filter_is_empty(&input->options.filter) || input->options.line_size || options->double_lines)
        notes_add(&input->notes, NOTE_WARNING,
                  "%s: filters, --line-size and --double-cl do not change saved findings", name);
    for (size_t i = 0; i < explanation->note_count; i++)
        notes_add(&input->notes, NOTE_INFO, "%s", explanation->notes[i]);
    return true;
}

static bool load_recording(struct explanation *explanation, struct input *input, const char *path,
                           const struct explain_options *options, struct error *error)
{
    AUTO_TRACE struct trace *trace = input_open(input, path, error);
    return trace && explanation_make(explanation, trace, options, error);
}

bool load_findings(struct explanation *explanation, struct input *input, const char *path,
                   const struct explain_options *options, struct error *error)
{
    bool loaded = (is_saved(path) ? load_saved : load_recording)(explanation, input, path, options, error);
    input_flush(input);
    /* An explanation takes a copy of the notes, and those of one input are not about the next. */
    notes_free(&input->notes);
    input->notes = (struct notes){ 0 };
    return loaded;
}
