#include "symbols/store.h"

#include "symbols/binary.h"
#include "symbols/elf/running.h"

#include <sys/stat.h>

enum {
    MOST_IDLE_USES = 30
};

struct stored_binary {
    uint64_t key;
    struct binary *binary; /* NULL while it is taken */
    uint64_t last_use;
};

/* Without a build id, a file is known by when it was written. */
static uint64_t key_of(const struct image *image)
{
    uint64_t key = hash_mix(hash_bytes(image->path, strlen(image->path)), image->anchor_address);
    struct stat status;
    AUTO_FREE char *running = image->build_id.size ? NULL : running_file_path(image);
    if (!image->build_id.size && stat(running ?: image->path, &status) == 0)
        return hash_mix(hash_mix(key, status.st_ino),
                        (uint64_t)status.st_mtim.tv_sec << 30 | (uint64_t)status.st_mtim.tv_nsec);
    return hash_mix(key, hash_bytes(image->build_id.bytes, image->build_id.size));
}

void binary_free(struct binary *binary)
{
    if (!binary)
        return;
    type_reader_free(binary->types);
    symtab_free(&binary->got);
    debug_info_close(binary->debug_info);
    symtab_free(&binary->symtab);
    symtab_free(&binary->unwind_entries);
    elf_file_close(binary->file);
    elf_file_close(binary->debug_file);
    elf_file_close(binary->symbol_file);
    free(binary);
}

void binary_store_free(struct binary_store *store)
{
    TABLE_EACH(struct stored_binary, stored, &store->binaries)
        binary_free(stored->binary);
    table_free(&store->binaries);
}

struct binary *binary_store_take(struct binary_store *store, const struct image *image, uint64_t *key)
{
    if (!store || image->kind == IMAGE_GENERATED)
        return NULL;
    *key = key_of(image);
    struct stored_binary *stored = TABLE_FIND(&store->binaries, struct stored_binary, key);
    if (!stored)
        return NULL;
    struct binary *binary = stored->binary;
    stored->binary = NULL;
    return binary;
}

/* A file that was not found may be next time. */
bool binary_store_put(struct binary_store *store, struct binary *binary)
{
    if (!binary->store_key || binary->has_recorded_names ||
        !(binary->file || image_is_kernels(binary->image)))
        return false;
    struct stored_binary *stored = TABLE_GET(&store->binaries, struct stored_binary, &binary->store_key);
    if (stored->binary)
        return false;
    stored->binary = binary;
    stored->last_use = store->uses;
    return true;
}

void binary_store_tidy(struct binary_store *store)
{
    if (!store)
        return;
    struct table kept = { 0 };
    store->uses++;
    TABLE_EACH(struct stored_binary, stored, &store->binaries) {
        if (stored->binary && store->uses - stored->last_use <= MOST_IDLE_USES)
            *TABLE_GET(&kept, struct stored_binary, &stored->key) = *stored;
        else
            binary_free(stored->binary);
    }
    table_free(&store->binaries);
    store->binaries = kept;
}
