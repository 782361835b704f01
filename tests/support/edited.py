"""Small programs that are built, given generated samples, patched, and built and run again."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from .library import access_in, record, symbols_of, updates
from .patches import apply_patch
from .pebs import HEAP, TEXT
from .run import c2c, need, run

CULPRIT = "/*@*/"
HEADERS = "".join(f"#include <{name}.h>\n" for name in
                  "stddef stdint stdio stdlib string pthread unistd sys/mman".split())
STATS = "struct stats {\n    long a;\n    long b;\n};\n"
BUMPS = """#ifdef __cplusplus
extern "C" {
#endif
__attribute__((noinline)) void bump_a(struct stats *s) { s->a += 1; }
__attribute__((noinline)) void bump_b(struct stats *s) { s->b += 2; }
#ifdef __cplusplus
}
#endif
"""
GLOBAL = "struct stats g __attribute__((aligned(64))) = { 3, 4 };\n"


@dataclass(frozen=True)
class Program:
    """Its first file is the one that the compiler is given."""

    files: dict
    compiler: str = "gcc"
    flags: tuple = ()
    data: str | None = "g"  # the global that the threads contend in; None for the heap
    offsets: tuple = (0, 8)
    code: tuple = ("bump_a", "bump_b")  # for each thread, a function or a piece of a line
    bare: tuple = field(default=())  # files that are built without debug information

    def build(self, *more):
        main = next(iter(self.files))
        if self.compiler == "rustc":
            run(need("rustc"), "-O", "-g", "--edition=2021", "-D", "unused", "-o", "app", main)
        elif self.compiler == "go":
            cache = os.environ.get("GOCACHE", str(Path("../go-cache").resolve()))
            run(need("go"), "build", "-o", "app", main, env={"GOCACHE": cache, "GO111MODULE": "off"})
        else:
            for name in self.bare:
                run(need(self.compiler), "-O2", *more, "-c", name)
            run(need(self.compiler), "-O1", "-g", "-fPIE", "-pie", "-pthread", "-Wl,-z,max-page-size=4096", *self.flags,
                *more, "-o", "app", main, *(Path(name).with_suffix(".o") for name in self.bare))

    def write(self):
        for name, text in self.files.items():
            Path(name).parent.mkdir(exist_ok=True, parents=True)
            Path(name).write_text(text)
        self.build()
        Path("libdata.so").symlink_to("app")

    def code_of(self, name, symbols):
        if name in symbols:
            return access_in(name) if self.data is None else symbols[name]
        file, text = next(iter(self.files.items()))
        line = text[:text.index(name)].count("\n") + 1
        listing = run("objdump", "-dl", "--no-show-raw-insn", "app").stdout
        return TEXT + int(re.search(rf"/{file}:{line}\b.*\n +(\w+):", listing)[1], 16)

    def contend(self):
        self.write()
        symbols = symbols_of()
        start = HEAP if self.data is None else symbols[self.data]
        places = [self.code_of(name, symbols) for name in self.code]
        record([use for at, offset in enumerate(self.offsets)
                for use in updates(at % 2, start + offset, places[at % 2])])

    def culprit(self):
        """The file and line that are marked, as c2c names them."""
        [place] = [f"{Path(name).name}:{number}" for name, text in self.files.items()
                   for number, line in enumerate(text.splitlines(), 1) if CULPRIT in line]
        return place

    def assert_left_out(self):
        self.contend()
        done = c2c("explain", "--format", "patch")
        assert done.stdout == "" and re.search(re.escape(self.culprit()) + r"\b", done.stderr), done.stderr

    def assert_patched_harmlessly(self):
        """Returns the patch."""
        self.contend()
        return self.assert_same_after_patch()

    def assert_same_after_patch(self):
        before = run("./app").stdout
        patch = apply_patch().decode()
        # clang's sanitizers need a package of their own, but it can trap.
        checks = ["-fsanitize=undefined", "-fsanitize-trap=undefined"] if "clang" in self.compiler else [
            "-fsanitize=undefined,address", "-fno-sanitize-recover=all"]
        for flags in [checks] if self.compiler in ("rustc", "go") else [["-O2", "-Wall", "-Wextra", "-Werror"], checks]:
            self.build(*flags)
            assert before and run("./app", env={"ASAN_OPTIONS": "detect_leaks=0"}).stdout == before
        return patch


def in_c(code, stats=STATS, **options):
    """A program around the global `g`."""
    return Program({"m.c": HEADERS + stats + BUMPS + GLOBAL + code + "\n"}, **options)


def in_cpp(code, stats=STATS, headers="", **options):
    includes = "".join(f"#include <{name}>\n" for name in headers.split())
    options = dict(compiler="g++", flags=("-std=c++17",)) | options
    return Program({"m.cc": HEADERS + includes + stats + BUMPS + GLOBAL + code + "\n"}, **options)


def in_go(code, imports="", **options):
    packages = "".join(f'import "{name}"\n' for name in ["fmt", *imports.split()])
    return Program({"m.go": f"package main\n{packages}" + """
type Stats struct {
\tA int64
\tB int64
}

var g Stats

//go:noinline
func bump() { g.A++; g.B += 2 }
""" + code + "\n"}, compiler="go", data="main.g", code=("main.bump",) * 2, **options)
