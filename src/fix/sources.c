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

static void load(struct editable *source)
{
    const char *found = source->found;
    size_t size = 0;
    source->text = found ? file_read_all(found, MAX_SOURCE_BYTES, &size) : NULL;
    if (!source->text || strlen(source->text) != size) {
        free(source->text);
        source->text = NULL;
        return;
    }
    source->hash = hash_bytes(source->text, size);
    for (const char *end = source->text; (end = strchr(end, '\n')); end++)
        VEC_PUSH(&source->line_ends, end);
    AUTO_FREE char *compiled = realpath(source->path, NULL);
    struct stat status;
    if (compiled && strcmp(compiled, found) == 0 && stat(found, &status) == 0)
        source->time = status.st_mtime;
}

static struct editable *read_once(struct sources *sources, const char *path, bool is_beside)
{
    uint64_t key = hash_text(is_beside, path);
    struct source_slot *slot = TABLE_GET(&sources->files, struct source_slot, &key);
    if (slot->source)
        return slot->source;
    struct editable *source = slot->source = ARENA_NEW(&sources->arena, struct editable, 1);
    sources->access.directory = sources->given ? sources->given->directory : NULL;
    source->found = is_beside ? realpath(path, NULL) : find(sources, path);
    AUTO_FREE char *printable = text_printable(is_beside && source->found ? source->found : path);
    source->path = arena_strdup(&sources->arena, printable);
    load(source);
    return source;
}

struct editable *sources_read(struct sources *sources, const char *path)
{
    return read_once(sources, path, false);
}

struct editable *sources_read_beside(struct sources *sources, const char *path)
{
    return read_once(sources, path, true);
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
        VEC_FREE(&slot->source->line_ends);
        free(slot->source->text);
        free(slot->source->found);
    }
    c_index_free(&sources->c.index);
    arena_free(&sources->arena);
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
