#include "base/text.h"
#include "findings/runtimes/namers.h"

#include <ctype.h>

static runtime_namer *const namers[] = { python_name, java_name, javascript_name, dotnet_name };

static const struct runtime runtimes[] = {
    { "libjvm", "the JVM", MANAGED_GENERATED },
    { "libcoreclr", "the .NET runtime", MANAGED_DOTNET },
    { "libclrgc", "the .NET runtime", MANAGED_DOTNET },
    { "node", "Node", MANAGED_JAVASCRIPT },
    { "libnode", "Node", MANAGED_JAVASCRIPT },
    { "deno", "Deno", MANAGED_JAVASCRIPT },
    { "python", "the Python interpreter", MANAGED_GENERATED },
    { "libpython", "the Python interpreter", MANAGED_GENERATED },
    { "ruby", "the Ruby interpreter", MANAGED_GENERATED },
    { "libruby", "the Ruby interpreter", MANAGED_GENERATED },
    { "perl", "the Perl interpreter", MANAGED_GENERATED },
    { "libperl", "the Perl interpreter", MANAGED_GENERATED },
    { "php", "the PHP interpreter", MANAGED_GENERATED },
    { "libphp", "the PHP interpreter", MANAGED_GENERATED },
    { "beam.smp", "Erlang's virtual machine", MANAGED_GENERATED },
};

/* The name may go on with a version or a suffix: "python3.13t", "libjvm.so", but not "node_pool". */
static const struct runtime *runtime_named(const char *binary)
{
    for (size_t i = 0; i < ARRAY_SIZE(runtimes); i++) {
        if (!text_starts_with(binary, runtimes[i].binary))
            continue;
        const char *rest = binary + strlen(runtimes[i].binary);
        if (!*rest || text_starts_with(rest, ".so") || (isdigit((unsigned char)*rest) && strchr(rest, '.')))
            return &runtimes[i];
    }
    return NULL;
}

/* An image knows only the first process that mapped it, so a later one goes by the others'. */
static enum managed_kind kind_of_generator(const struct target *target, int32_t pid)
{
    enum managed_kind kind = MANAGED_GENERATED;
    for (size_t i = 0; i < target_image_count(target); i++) {
        const struct image *image = target_image(target, i);
        const struct runtime *runtime = image->kind == IMAGE_FILE ? runtime_named(image->name) : NULL;
        if (runtime && runtime->kind != MANAGED_GENERATED && (image->pid == pid || kind == MANAGED_GENERATED))
            kind = runtime->kind;
    }
    return kind;
}

struct managed managed_name(const struct naming *naming)
{
    const struct memory_ref *ref = naming->heaviest;
    const struct image *image = ref->code.image;
    struct managed managed = { .runtime = image ? runtime_named(image->name) : NULL };
    if (image && image->kind == IMAGE_GENERATED)
        managed.generator = kind_of_generator(naming->evidence->trace->target, ref->pid);
    /* With a type, it is more likely the user's own `node`. */
    if (managed.runtime && managed.runtime->kind == MANAGED_JAVASCRIPT && ref->type)
        managed.runtime = NULL;
    for (size_t i = 0; i < ARRAY_SIZE(namers); i++)
        if (namers[i](naming, &managed))
            return managed;
    managed.kind = managed.generator ? MANAGED_GENERATED : managed.runtime ? MANAGED_RUNTIME : MANAGED_NOT;
    return managed;
}
