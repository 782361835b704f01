#include "symbols/elf/debuginfod.h"

#include <dlfcn.h>
#include <errno.h>
#include <unistd.h>

typedef int find_function(void *client, const unsigned char *id, int id_size, char **path);

struct debuginfod {
    struct notes *notes;
    void *client; /* NULL if no server is to be asked */
    find_function *find_binary, *find_debug_file;
    void (*end)(void *client);
    bool unreachable;
};

struct debuginfod *debuginfod_new(struct notes *notes)
{
    struct debuginfod *debuginfod = xcalloc(1, sizeof *debuginfod);
    debuginfod->notes = notes;
    const char *servers = getenv("DEBUGINFOD_URLS");
    if (!servers || !servers[strspn(servers, " ")])
        return debuginfod;

    void *library = dlopen("libdebuginfod.so.1", RTLD_LAZY);
    if (!library) {
        notes_add(notes, NOTE_WARNING, "DEBUGINFOD_URLS has no effect until libdebuginfod is installed");
        return debuginfod;
    }
    void *(*begin)(void) = dlsym(library, "debuginfod_begin");
    debuginfod->find_binary = dlsym(library, "debuginfod_find_executable");
    debuginfod->find_debug_file = dlsym(library, "debuginfod_find_debuginfo");
    debuginfod->end = dlsym(library, "debuginfod_end");
    if (begin && debuginfod->find_binary && debuginfod->find_debug_file && debuginfod->end)
        debuginfod->client = begin();
    return debuginfod;
}

void debuginfod_free(struct debuginfod *debuginfod)
{
    if (debuginfod && debuginfod->client)
        debuginfod->end(debuginfod->client);
    free(debuginfod);
}

char *debuginfod_fetch(struct debuginfod *debuginfod, const struct build_id *id, bool debug_file)
{
    if (!debuginfod->client || debuginfod->unreachable)
        return NULL;
    char *path = NULL;
    find_function *find = debug_file ? debuginfod->find_debug_file : debuginfod->find_binary;
    int result = find(debuginfod->client, id->bytes, id->size, &path);
    if (result >= 0) {
        close(result);
        return path;
    }
    if (result != -ENOENT)
        notes_add(debuginfod->notes, NOTE_WARNING, "debuginfod: %s. Check DEBUGINFOD_URLS, or unset it",
                  strerror(-result));
    debuginfod->unreachable = result == -ECONNREFUSED || result == -EHOSTUNREACH || result == -ETIME;
    return NULL;
}
