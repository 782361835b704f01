#include "fix/sources.h"

#include "base/file.h"
#include "base/text.h"

#include <sys/stat.h>
#include <unistd.h>

struct source_slot {
    uint64_t key; /* the path's hash */
    struct editable *source;
};

/* The binaries vouch for more paths as more of them is read. */
static char *find(struct sources *sources, const char *path)
{
    char *found = source_find_to_edit(&sources->access, path);
    if (found || access(path, R_OK) != 0)
        return found;
    source_access_free(&sources->access);
    symbols_add_source_paths(sources->symbols, &sources->access);
    return source_find_to_edit(&sources->access, path);
}

static void load(struct sources *sources, struct editable *source)
{
    sources->access.directory = sources->given ? sources->given->directory : NULL;
    AUTO_FREE char *found = find(sources, source->path);
    size_t size = 0;
    source->text = found ? file_read_all(found, MAX_SOURCE_BYTES, &size) : NULL;
    if (!source->text || strlen(source->text) != size) {
        free(source->text);
        source->text = NULL;
        return;
    }
    source->hash = hash_bytes(source->text, size);
    AUTO_FREE char *compiled = realpath(source->path, NULL);
    struct stat status;
    if (compiled && strcmp(compiled, found) == 0 && stat(found, &status) == 0)
        source->time = status.st_mtime;
}

struct editable *sources_read(struct sources *sources, const char *path)
{
    uint64_t key = hash_text(0, path);
    struct source_slot *slot = TABLE_GET(&sources->files, struct source_slot, &key);
    if (!slot->source) {
        slot->source = xcalloc(1, sizeof *slot->source);
        slot->source->path = path;
        load(sources, slot->source);
    }
    return slot->source;
}

const struct tokens *source_tokens(struct editable *source, enum language language)
{
    if (!source->tokens.list.count)
        tokens_read(&source->tokens, source->text ? source->text : "", language);
    return &source->tokens;
}

void sources_free(struct sources *sources)
{
    TABLE_EACH(struct source_slot, slot, &sources->files) {
        tokens_free(&slot->source->tokens);
        free(slot->source->text);
        free(slot->source);
    }
    table_free(&sources->files);
    source_access_free(&sources->access);
}

const char *source_line_start(const struct editable *source, const char *at)
{
    const char *first = source->text + (text_starts_with(source->text, UTF8_MARK) ? strlen(UTF8_MARK) : 0);
    while (at > first && at[-1] != '\n')
        at--;
    return at;
}

const char *source_next_line(const char *at)
{
    at += strcspn(at, "\n");
    return at + (*at == '\n');
}
