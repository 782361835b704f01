/* C++ and Rust names. Internal to symbols/. */
#pragma once

/* Without parameters and hashes, as perf prints it; NULL if the name is not mangled. The caller frees it. */
char *demangle(const char *name);
