#include "cli/load.h"

#include "base/bounds.h"
#include "base/file.h"
#include "base/text.h"
#include "diagnose/diagnose.h"
#include "findings/saved.h"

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

bool load_is_saved(const char *path)
{
    struct stat status;
    bool inherited = is_standard_input(path) || strcmp(path, "/dev/stdin") == 0 ||
                     text_starts_with(path, "/dev/fd/") || text_starts_with(path, "/proc/self/fd/");
    if (!inherited && stat(path, &status) != 0)
        return false;
    /* A named FIFO can be opened only once, so its name must tell. */
    if (!inherited && !S_ISREG(status.st_mode))
        return S_ISFIFO(status.st_mode) && text_ends_with(path, ".json");
    AUTO_CLOSE int fd = input_open_bytes(path);
    char first[PEEK_BYTES];
    ssize_t size = fd < 0 ? -1 : peek(fd, first, sizeof first);
    if (size > 0 && findings_look_like_json(first, (size_t)size))
        return true;
    return size >= 0 && text_ends_with(path, ".json") && !recording_has_magic(first, (size_t)size);
}

/* The whole file, which the caller frees. */
static char *read_saved(const char *path, const char *name, size_t *size, struct error *error)
{
    AUTO_CLOSE int fd = input_open_bytes(path);
    char *contents = fd < 0 ? NULL : file_read_rest(fd, MAX_SAVED_BYTES, size);
    if (!contents && errno == EFBIG) {
        error_set(error, "%s: saved findings may take at most %d MiB", name, MAX_SAVED_BYTES >> 20);
        error_hint(error, "give the recording, or save fewer with --min-percent");
    } else if (!contents) {
        error_set(error, "%s: %s", name, strerror(errno));
    }
    return contents;
}

static bool load_saved(struct explanation *explanation, struct input *input, const char *path,
                       const struct explain_options *options, struct error *error)
{
    const char *name = is_standard_input(path) ? "standard input" : path;
    size_t size;
    AUTO_FREE char *contents = read_saved(path, name, &size, error);
    if (!contents || !findings_parse_json(explanation, name, contents, size, error))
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
    input->options.filter.has_axis = true;
    AUTO_TRACE struct trace *trace = input_open(input, path, error);
    if (!trace || !diagnose(explanation, trace, options, error))
        return false;
    symbols_add_source_paths(trace->symbols, &input->sources);
    if (filter_is_ambiguous(&input->options.filter, trace->span))
        notes_add(&input->notes, NOTE_WARNING,
                  "%s: --time was taken by the recording's clock, which begins at %.2f s; write 3s,5s for "
                  "seconds since the first sample",
                  explanation->source, (double)trace->span.first / 1e9);
    if (explanation->blindness && explanation->samples && !filter_is_empty(&input->options.filter))
        notes_add(&input->notes, NOTE_WARNING,
                  "%s: the samples that pass the filters cannot show contention; the whole run may",
                  explanation->source);
    return true;
}

bool load_findings(struct explanation *explanation, struct input *input, const char *path,
                   const struct explain_options *options, struct error *error)
{
    bool saved = !input->options.held_recording && load_is_saved(path);
    bool loaded = (saved ? load_saved : load_recording)(explanation, input, path, options, error);
    input_flush(input);
    /* An explanation takes a copy of the notes, and those of one input are not about the next. */
    notes_free(&input->notes);
    input->notes = (struct notes){ 0 };
    return loaded;
}
