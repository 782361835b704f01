#include "symbols/ownership.h"

#include "base/pattern.h"
#include "base/text.h"

#include <stdio.h>

/* Its standard library, its installed packages, and their extensions. */
#define PYTHON_LIBRARY "*/@(lib?(64)/python3*([!/])|@(site|dist)-packages)/*"

static const char *const library_files[] = {
    /* The system. Containers keep programs in /usr/src/app, and people build in /usr/local/src. */
    "/usr/?(local/)@(include|lib|lib64|share|go)/*",
    /* A packager's build puts any program under /usr/src/debug. These may be linked into it. */
    "/usr/src/debug/@(glibc|musl|gcc|libgcc|llvm?(-project)|compiler-rt|libcxx|rustc|golang)@(/|-[0-9])*",
    "/nix/store/*",
    "/opt/@(rh|intel|rocm*)/*",
    "*/@(sysdeps|nptl)/*",
    "*/usr/src/linux-headers-*/*",
    "*/@(include/asm*|include/linux|kernel/locking)/*",
    /* Compilers and standard libraries, wherever they are installed. */
    "*/@(include/c++|lib/clang|lib/gcc*|libstdc++-v3|sysroot/usr)/*",
    "/@(rustc|rust/deps)/*",
    "/usr/src/rustc-[0-9]*/*",
    "*/library/@(core|std|alloc)/*",
    /* Package managers. */
    "*/@(.cargo/registry|.cargo/git|cargo/registry|.rustup|pkg/mod)/*",
    "*/@(.conan|.conan2|vcpkg_installed|vcpkg/installed|vcpkg/buildtrees|_deps)/*",
    "*/@(*conda?([23])|miniforge3|?(micro)mamba)/?(envs/*/)include/*",
    "*/.cache/bazel/*/external/*",
    PYTHON_LIBRARY,
    "<frozen *",
};

/* Go's own source lies wherever Go is installed, so it is known by its packages. */
static const char *const library_names[] = {
    "?(<)@(std|core|alloc|hashbrown|__gnu_cxx|__cxxabiv1)::*",
    ("@(bufio|bytes|context|errors|expvar|fmt|io|log|maps|math|net|os|reflect|regexp|runtime|slices|sort|"
     "strconv|strings|sync|syscall|time|unicode)@(.|/)[a-zA-Z_(]*"),
    "@(compress|container|crypto|database|encoding|hash|internal)/*",
};

#define LANGUAGE_LIBRARIES                                                                                   \
    "@(libc.so|libc-|libpthread|libstdc++|libc++|libgomp|libomp|libatomic|libgcc|ld-linux|ld-musl|libstd-)*" \
    "([!/])"

static const char *const system_images[] = {
    "?(/usr)/lib?(32|64)/*.so?(.*)",
    ("*/" LANGUAGE_LIBRARIES),
    "\\[vdso\\]",
    "*/@(libcoreclr.so|libclr*.so|libSystem.*.so|System.*.dll|Microsoft.*.dll)",
};

/* The C library's functions, where it is linked statically and has no debug information. */
#define RESERVED_NAMES "@(__*|_IO_*|_int_*|pthread_*|malloc|calloc|realloc|free|random|rand)"

static bool matches_any(const char *text, const char *const *patterns, size_t count)
{
    for (size_t i = 0; text && i < count; i++)
        if (pattern_matches(patterns[i], text))
            return true;
    return false;
}

bool ownership_is_library_file(const char *path)
{
    return matches_any(path, library_files, ARRAY_SIZE(library_files));
}

bool ownership_is_library_name(const char *name)
{
    char start[64]; /* a template's arguments can run to kilobytes */
    snprintf(start, sizeof start, "%s", name ? name : "");
    /* gcc names its copies of a C function as in "sort.part.0". */
    return matches_any(start, library_names, ARRAY_SIZE(library_names)) &&
           !pattern_matches("+([a-z]).@(isra|constprop|part|cold|lto_priv|_omp_fn)?(.*)", start);
}

bool ownership_is_library_method(const char *name)
{
    /* The recorder puts the names of an interpreter and of stubs in brackets. */
    static const char *const prefixes[] = { "java.",   "javax.",        "jdk.",    "sun.",       "scala.",
                                            "kotlin.", "clojure.lang.", "System.", "Microsoft.", "stub<",
                                            "[" };
    for (size_t i = 0; name && i < ARRAY_SIZE(prefixes); i++)
        if (text_starts_with(name, prefixes[i]))
            return true;
    return false;
}

bool ownership_is_language_library(const char *name)
{
    return pattern_matches(LANGUAGE_LIBRARIES, name);
}

bool ownership_is_system_image(const struct image *image)
{
    return matches_any(image->path, system_images, ARRAY_SIZE(system_images));
}

bool ownership_is_interpreter(const char *path)
{
    return strstr(path, "python") && pattern_matches("*/@(?(lib)python?(3*([!/]))|lib-dynload/*)", path);
}

bool ownership_is_packaged_file(const char *path)
{
    return path[0] != '/' || text_starts_with(path, "/build/") || text_starts_with(path, "/usr/src/debug/");
}

bool ownership_is_library(const struct image *image, const char *name, const char *file)
{
    /* A library that the user built and installed still says where. */
    if (!image || ownership_is_library_file(file) || ownership_is_interpreter(image->path) ||
        (!file && pattern_matches(PYTHON_LIBRARY, image->path)) ||
        (ownership_is_system_image(image) && (!file || ownership_is_packaged_file(file))))
        return true;
    if (file)
        return (text_ends_with(file, ".go") || text_ends_with(file, ".s")) && ownership_is_library_name(name);
    return ownership_is_library_name(name) ||
           (name && image->kind == IMAGE_FILE && pattern_matches(RESERVED_NAMES, name));
}
