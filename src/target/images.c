#include "base/text.h"
#include "target/model.h"

struct image_entry {
    uint64_t key[2]; /* hashes of the path, and of what tells files of one path apart */
    struct image *image;
};

struct build_id_by_path {
    uint64_t key;
    const struct build_id_entry *entry;
    bool ambiguous; /* the header has several ids for the path */
};

void image_index_init(struct image_index *index, const struct features *features)
{
    VEC_EACH(entry, &features->build_ids) {
        uint64_t key = hash_text(0, entry->path);
        struct build_id_by_path *known = TABLE_GET(&index->build_ids, struct build_id_by_path, &key);
        known->ambiguous |=
            known->entry && memcmp(known->entry->id.bytes, entry->id.bytes, BUILD_ID_MAX) != 0;
        known->entry = entry;
    }
}

void image_index_free(struct image_index *index)
{
    table_free(&index->images);
    table_free(&index->build_ids);
}

static bool is_module_file(const char *path)
{
    const char *suffix = strstr(text_basename(path), ".ko");
    return suffix && (suffix[3] == '\0' || suffix[3] == '.');
}

static bool is_anonymous(const char *path)
{
    static const char *const anonymous[] = { "//anon", "/dev/zero", "/anon_hugepage", "/SYSV",
                                             "[heap]", "[stack",    "[anon" };
    for (size_t i = 0; i < ARRAY_SIZE(anonymous); i++)
        if (text_starts_with(path, anonymous[i]))
            return true;
    return false;
}

bool mapping_holds_generated_code(const char *path, bool shared)
{
    return is_anonymous(path) || (shared && text_starts_with(path, "/memfd:"));
}

static enum image_kind classify(const struct mapped_file *file)
{
    if (file->kernel) {
        bool named_as_kernel =
            text_starts_with(file->path, "[kernel.") || text_starts_with(file->path, "__entry_");
        bool module = is_module_file(file->path) || (file->path[0] == '[' && !named_as_kernel);
        return module ? IMAGE_MODULE : IMAGE_KERNEL;
    }
    if (strcmp(file->path, "[vdso]") == 0)
        return IMAGE_VDSO;
    if (file->executable && mapping_holds_generated_code(file->path, file->shared))
        return IMAGE_GENERATED;
    return file->path[0] == '/' && !is_anonymous(file->path) ? IMAGE_FILE : IMAGE_ANONYMOUS;
}

/* "/lib/modules/6.1/snd-hda.ko.xz" is "[snd_hda]". */
static char *module_name(const char *path)
{
    const char *base = text_basename(path);
    if (!is_module_file(path))
        return xstrdup(path);
    char *name = xasprintf("[%.*s]", (int)(strstr(base, ".ko") - base), base);
    for (char *dash = name; (dash = strchr(dash, '-'));)
        *dash = '_';
    return name;
}

/* The kernel's build id is filed under the name of its vmlinux, if the recorder found one. */
static const struct build_id_entry *kernel_build_id(const struct features *features)
{
    VEC_EACH(entry, &features->build_ids)
        if (entry->kernel && !is_module_file(entry->path) &&
            (entry->path[0] != '[' || text_starts_with(entry->path, "[kernel.")))
            return entry;
    return NULL;
}

static char *describe_kernel(struct target *target, struct image *image)
{
    const struct build_id_entry *entry = kernel_build_id(target->features);
    if (entry && !image->build_id.size)
        image->build_id = entry->id;
    image->path = entry ? entry->path : "[kernel.kallsyms]";
    return xstrdup(image->path[0] == '[' ? "[kernel.kallsyms]" : "[kernel.vmlinux]");
}

/* Sets the image's path and build id, and returns its short name. */
static char *describe(struct image_index *index, struct target *target, struct image *image, const char *path)
{
    if (image->kind == IMAGE_KERNEL)
        return describe_kernel(target, image);
    if (image->kind == IMAGE_GENERATED) {
        image->path = arena_printf(&target->arena, "/tmp/perf-%d.map", image->pid);
        return xasprintf("[JIT] tid %d", image->pid);
    }
    image->path = arena_strdup(&target->arena, path);
    uint64_t key = hash_text(0, path);
    const struct build_id_by_path *known = TABLE_FIND(&index->build_ids, struct build_id_by_path, &key);
    if (known && !known->ambiguous && !image->build_id.size)
        image->build_id = known->entry->id;
    return image->kind == IMAGE_MODULE ? module_name(path) : xstrdup(text_basename(path));
}

struct image *image_index_get(struct image_index *index, struct target *target,
                              const struct mapped_file *file)
{
    enum image_kind kind = classify(file);
    uint64_t key[2] = { kind, 0 };
    if (kind == IMAGE_GENERATED)
        key[1] = (uint32_t)file->pid;
    else if (kind != IMAGE_KERNEL)
        key[0] = hash_text(0, file->path);
    if (kind == IMAGE_FILE)
        key[1] = file->build_id.size ? hash_bytes(file->build_id.bytes, BUILD_ID_MAX) : file->inode;
    struct image_entry *entry = TABLE_GET(&index->images, struct image_entry, key);
    if (entry->image)
        return entry->image;

    struct image *image = entry->image = ARENA_NEW(&target->arena, struct image, 1);
    *image = (struct image){
        .index = (uint32_t)target->images.count, .kind = kind, .build_id = file->build_id, .pid = file->pid
    };
    AUTO_FREE char *name = describe(index, target, image, file->path);
    AUTO_FREE char *printable = text_printable(name);
    image->name = arena_strdup(&target->arena, printable);
    VEC_PUSH(&target->images, image);
    return image;
}
