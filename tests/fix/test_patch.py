"""Patches for many shapes of source. The samples are generated, and the compilers say where the fields end up."""

import json
import os
import shutil
from pathlib import Path

import pytest

from support.findings import explain
from support.library import NO_CODE, access_in, record, symbols_of, updates
from support.patches import apply_patch, fixed_by_sarif, sarif
from support.pebs import HEAP
from support.run import c2c, limited, need, run

COMPILERS = {".c": ("gcc", "clang"), ".cc": ("g++", "clang++")}
CHECK = """#include <assert.h>
#include <stddef.h>
#define LINE(member) (offsetof(__typeof__(all), member) / 64)
static_assert({}, "");
"""
PAIR = "struct pair {\n    long a;\n    long b;\n};\n"
BUMPS = "void bump_a(struct pair *p) { p->a++; }\nvoid bump_b(struct pair *p) { p->b++; }\n"
GLOBAL = "struct pair all __attribute__((aligned(64))) = { 1, 2 };\n"


def compile_with(compiler, *arguments):
    standard = ["-std=c++17", "-Wno-invalid-offsetof"] if "++" in compiler else []
    run(need(compiler), *standard, "-O1", "-g", "-fPIC", "-Wall", "-Werror", *arguments)


def build(files, compiler=0):
    for name, text in files.items():
        Path(name).parent.mkdir(exist_ok=True, parents=True)
        Path(name).write_bytes(text.encode())
    units = [name for name in files if not name.endswith(".h")]
    compile_with(COMPILERS[Path(units[0]).suffix][compiler], "-shared", "-Wl,-z,max-page-size=4096", "-o", "libdata.so",
                 *units)
    return symbols_of()


def contend_in_global(files, offsets=(0, 8), compiler=0):
    start = build(files, compiler)["all"]
    record([use for thread, offset in enumerate(offsets) for use in updates(thread, start + offset)])


def contend_on_heap(files):
    build(files)
    record(updates(0, HEAP, access_in("bump_a")) + updates(1, HEAP + 8, access_in("bump_b")))


def holds(name, claim):
    check = Path("check" + Path(name).suffix)
    check.write_text(f'#include "{name}"\n' + CHECK.format(claim))
    for compiler in COMPILERS[check.suffix]:
        compile_with(compiler, "-fsyntax-only", check)


def left_out(*arguments):
    done = c2c("explain", "--format", "patch", *arguments)
    assert done.stdout == ""
    return done.stderr


ALIGNED = "__attribute__((aligned(64)))"
SHAPES = {
    "one declarator of several": ("a.c", f"struct {{ long a, b, c; }} all {ALIGNED} = {{ 1 }};", (0, 8),
                                  "LINE(b) == 1 && LINE(c) == 1"),
    "the first of several": ("a.c", f"struct {{ long a;\n long b, c; }} all {ALIGNED} = {{ 1 }};", (0, 8),
                             "LINE(b) == 1 && LINE(c) == 1"),
    "typedef": ("a.c", f"typedef struct {{\n int n;\n}} slot_t;\nslot_t all[2] {ALIGNED} = {{ {{ 1 }} }};", (0, 4),
                "sizeof all == 128"),
    "bit-field": ("a.c", f"struct {{ long a;\n unsigned b : 20;\n long c; }} all {ALIGNED} = {{ 1 }};", (0, 8),
                  "LINE(c) == 1"),
    "bit-field in elements": ("a.c", f"struct s {{\n unsigned b : 20; }} all[16] {ALIGNED} = {{ {{ 1 }} }};", (0, 4),
                              "sizeof *all == 64"),
    "function pointer": ("a.c", f"struct {{ long a;\n void (*b)(int); }} all {ALIGNED} = {{ 1 }};", (0, 8),
                         "LINE(b) == 1"),
    "inline struct": ("a.c", f"struct {{ long a;\n struct {{ long x; }} b; }} all {ALIGNED} = {{ 1 }};", (0, 8),
                      "LINE(b) == 1"),
    "anonymous struct": ("a.c", f"struct {{ long a;\n struct {{ long b; }}; }} all {ALIGNED} = {{ 1 }};", (0, 8),
                         "LINE(b) == 1"),
    "comments and strings": ("a.c", f'const char *s = "long b;";\nstruct {{ long a; /* long b; */ long b; // b;\n}}'
                             f" all {ALIGNED} = {{ 1 }};", (0, 8), "LINE(b) == 1"),
    "two fields of one user": ("a.c", f"struct {{ long a;\n long b;\n long c; }} all {ALIGNED} = {{ 1 }};", (0, 16),
                               "LINE(b) == 0 && LINE(c) == 1 && sizeof all == 128"),
    "template": ("a.cc", "template <class T, int N> struct Ends {\n T a{ N };\n T b{ N };\n};\n"
                 f"Ends<long, 1> all {ALIGNED};", (0, 8), "LINE(b) == 1"),
    "template's declarators": ("a.cc", "template <class T> struct Ends {\n T a{ 1 }, b{ 2 }, c = 3;\n};\n"
                               f"Ends<long> all {ALIGNED};", (0, 8), "LINE(b) == 1 && LINE(c) == 1"),
    "class in a namespace": ("a.cc", "namespace app { class Slot final {\n long n = 1;\n public:\n"
                             f" long get() {{ return n; }} }}; }}\napp::Slot all[2] {ALIGNED};", (0, 8),
                             "sizeof all == 128"),
    "after a label and a method": ("a.cc", "#include <atomic>\nstruct S { std::atomic<long> a{ 1 };\n void f() {}\n"
                                   f" public: mutable std::atomic<long> b{{ 1 }}; }};\nS all {ALIGNED};", (0, 8),
                                   "LINE(b) == 1"),
}


@pytest.mark.parametrize("compiler", [0, 1], ids=["gcc", "clang"])
@pytest.mark.parametrize("shape", SHAPES)
def test_the_patch_parts_the_threads(shape, compiler):
    name, source, offsets, claim = SHAPES[shape]
    contend_in_global({name: source}, offsets, compiler)
    [result] = sarif()["results"]
    by_sarif = fixed_by_sarif(result["fixes"][0])
    apply_patch()
    holds(name, claim)
    assert by_sarif == {name: Path(name).read_text()}


@pytest.mark.parametrize("name, start, end", [
    ("a.c", "", "\r\n"), ("a.c", "\ufeff/* größe */\n", "\n"), ("my dir/ä b.c", "", "\n")])
def test_a_file_keeps_its_mark_and_its_line_ends(name, start, end):
    contend_in_global({name: (start + PAIR + GLOBAL).replace("\n", end)})
    apply_patch()
    patched = start + "#include <stdalign.h>\n" + PAIR.replace("long b", "alignas(64) long b") + GLOBAL
    assert Path(name).read_bytes().decode() == patched.replace("\n", end)


def test_the_include_goes_inside_the_guard_and_outside_other_conditions():
    head = "#ifndef PAIR_H\n#define PAIR_H\n#include <stddef.h>\n"
    rest = '#ifdef _WIN32\n#include <io.h>\n#endif\n' + PAIR + "#endif\n"
    contend_in_global({"src/a.c": '#include "../include/pair.h"\n' + GLOBAL, "include/pair.h": head + rest})
    apply_patch()
    assert Path("include/pair.h").read_text().startswith(head + "#include <stdalign.h>\n#ifdef")


ALLOCATIONS = {
    "malloc": ("p = malloc(sizeof *p);", 1), "array": ("p = malloc(3 * sizeof(struct pair));", 3),
    "cast": ("p = (struct pair *)malloc(16 * n);", 2),
    "bare size": ("p = malloc(48);", 3),
    "in a loop": ("p = 0; for (int i = 0; i < n; i++) p = malloc(n * sizeof *p);", 2),
    "under a condition": ("p = 0; if (n) p = malloc(sizeof *p);", 1),
    "too little alignment": ("p = aligned_alloc(16, n * sizeof p[0]);", 2),
    "in another struct": ("struct outer { char c; pair_t pair; } *o = malloc(sizeof *o); p = &o->pair;", 1),
}
MAKER = """#include "pair.h"
#include <stdlib.h>
typedef struct pair pair_t;
struct pair *make(int n)
{{
    struct pair *p, **list = malloc(n * sizeof *list);
    free(list);
    {}
    return p;
}}
"""
USER = """#include "pair.h"
#include <stdint.h>
struct pair *make(int n);
int main(void)
{{
    for (int i = 0; i < 8; i++) {{
        struct pair *p = make(2);
        p[{} - 1].b = 1;
        if ((uintptr_t)p % 64 || sizeof *p != 128)
            return 1;
    }}
}}
"""


@pytest.mark.parametrize("kind", ALLOCATIONS)
def test_allocations_in_other_files_become_aligned_and_large_enough(kind):
    statement, count = ALLOCATIONS[kind]
    contend_on_heap({"a.c": '#include "pair.h"\n' + BUMPS, "make.c": MAKER.format(statement), "pair.h": PAIR})
    apply_patch()
    assert "**list = malloc(n * sizeof *list);" in Path("make.c").read_text()
    Path("main.c").write_text(USER.format(count))
    compile_with("clang", "-fsyntax-only", "make.c")
    compile_with("gcc", "-fsanitize=address", "-o", "main", "main.c", "make.c")
    run("./main", env={"ASAN_OPTIONS": "detect_leaks=0"})


@pytest.mark.parametrize("source, reason", [
    ("#define TWO(x) long a; long x;\nstruct pair {\n TWO(b)\n};\n", "a macro"),
    ("struct __attribute__((packed)) pair {\n long a;\n long b;\n};\n", "packed"),
    ("#pragma pack(push, 1)\n" + PAIR + "#pragma pack(pop)\n", "packed"),
    ("#include <stdio.h>\n" + PAIR + "void save(struct pair *p, FILE *f) { fwrite(p, sizeof *p, 1, f); }\n", "fwrite"),
    ("#include <sys/mman.h>\n" + PAIR + "void *map(int fd) { return mmap(0, sizeof(struct pair), 3, 1, fd, 0); }\n",
     "maps it from a file"),
    (PAIR + '_Static_assert(sizeof(struct pair) == 16, "");\n', "_Static_assert"),
    (PAIR + "void *xmalloc(long);\nvoid *make(void) { return xmalloc(sizeof(struct pair)); }\n", "xmalloc"),
    ("#include <stdlib.h>\n" + PAIR + "void *more(int n) { return malloc(sizeof(struct pair) + n); }\n", "by hand"),
])
def test_an_uncertain_edit_is_left_out(source, reason):
    contend_in_global({"a.c": source + GLOBAL})
    assert reason in left_out()
    [finding] = explain()["findings"]
    assert finding["fix"]["edits"] == [] and reason in finding["fix"]["left_out"] and "`b`" in finding["advice"]


def test_a_type_is_not_aligned_if_its_allocation_is_not_found():
    contend_on_heap({"a.c": PAIR + BUMPS})
    assert "allocates it" in left_out()


def test_a_changed_source_is_left_alone():
    contend_in_global({"a.c": PAIR + GLOBAL})
    c2c("explain", "--output-report", "saved.json")
    shutil.copytree(".", "../elsewhere")
    later = Path("libdata.so").stat().st_mtime + 5
    Path("a.c").write_text(PAIR + GLOBAL + "/* more */\n")
    os.utime("a.c", (later, later))
    assert "a.c has changed" in left_out() and "a.c has changed" in left_out("-i", "saved.json")
    Path("../elsewhere/a.c").write_text("\n" + PAIR + GLOBAL)
    assert "has changed" in left_out("--source-dir", "../elsewhere")
    shutil.rmtree("../elsewhere")


def test_paths_begin_at_the_repository_or_the_source_directory():
    contend_in_global({"src/a.c": PAIR + GLOBAL})
    run(need("git"), "init", "-q")
    shutil.copytree("src", "copy/src")
    before = Path("src/a.c").read_text()
    from_below = c2c("explain", "-i", "../perf.data", "--format", "patch", cwd="src").stdout
    assert "diff --git a/src/a.c b/src/a.c\n" in from_below
    c2c("explain", "--source-dir", "copy", "--output-report", "fix.patch")
    c2c("explain", "--source-dir", "copy", "--output-report", "fix.patch")
    run("git", "apply", "../fix.patch", cwd="copy")
    assert Path("src/a.c").read_text() == before != Path("copy/src/a.c").read_text()


def test_git_never_passes_over_a_part_of_the_patch_in_silence():
    contend_in_global({"src/a.c": PAIR + GLOBAL})
    run(need("git"), "init", "-q")
    Path("build").mkdir()
    done = c2c("explain", "-i", "../perf.data", "--format", "patch", cwd="build")
    assert run("git", "apply", input=done.stdout, cwd="build", status=None).returncode != 0
    run("sh", "-c", done.stderr.rpartition("use: ")[2], input=done.stdout, cwd="build")
    holds("src/a.c", "LINE(b) == 1")


def test_the_search_of_a_large_file_is_linear():
    """It looks at every allocation. A search of the file for each would take minutes."""
    function = """static inline int grow{0}(struct node *n, struct pair *p, int count)
{{
    n->values = malloc(count * sizeof *n->values);
    return p->a + {0};
}}
"""
    head = "#include <stdlib.h>\n" + PAIR + GLOBAL + "struct node { int *values; };\n"
    functions = "".join(map(function.format, range(30000)))
    contend_in_global({"a.c": head + "#ifdef ALL\n" + functions + "#endif\n"})
    assert "alignas(64) long b" in c2c("explain", "--format", "patch", **limited("CPU", 30)).stdout


def test_saved_findings_give_the_same_patch_but_quote_no_other_file():
    contend_in_global({"a.c": PAIR + GLOBAL})
    report = explain()
    Path("saved.json").write_text(json.dumps(report))
    assert c2c("explain", "-i", "saved.json", "--format", "patch").stdout == c2c("explain", "--format", "patch").stdout
    shutil.copy("a.c", "secret")
    for change in (dict(file=str(Path("secret").resolve())), dict(range=dict(offset=10**6, length=1))):
        edits = [edit | change for edit in report["findings"][0]["fix"]["edits"]]
        finding = report["findings"][0] | {"fix": {"edits": edits}}
        Path("saved.json").write_text(json.dumps(report | {"findings": [finding]}))
        assert "left out" in left_out("-i", "saved.json")


def test_a_static_array_of_numbers_is_wrapped_with_its_uses():
    source = f"static long all[2];\nlong add(int i) {{ return all[all[1] & i]++; }}\nlong first {ALIGNED};\n"
    symbols = build({"a.c": source})
    record(updates(0, symbols["all"]) + updates(1, symbols["all"] + 8))
    apply_patch()
    holds("a.c", "sizeof all == 128")


@pytest.mark.parametrize("element, size", [("char", 1), ("double", 8)])
def test_a_large_array_of_numbers_is_never_padded(element, size):
    start = build({"a.c": f"{element} all[65536] {ALIGNED} = {{ 1 }};"})["all"]
    record([use for at in range(8) for use in updates(at % 2, start + at * size, NO_CODE)])
    [finding] = explain()["findings"]
    assert (finding["fix"]["pattern"], finding["fix"]["edits"]) == ("interleaved-work", [])
    assert "alignas" not in finding["advice"]


def test_the_advice_says_how_much_a_type_grows_and_what_another_order_would_save():
    contend_in_global({"a.c": f"struct s {{ long a;\n long b;\n long c;\n long d; }} all {ALIGNED} = {{ 1 }};"})
    start = symbols_of()["all"]
    record([use for at in range(4) for use in updates(at % 2, start + 8 * at)])
    advice = explain()["findings"][0]["advice"]
    assert "grows from 32 to 256 bytes" in advice and "128 bytes are enough" in advice


def test_sarif_has_rules_places_and_fingerprints_that_survive_moved_lines():
    def result_of(prefix):
        symbols = build({"a.c": prefix + PAIR + GLOBAL + BUMPS})
        record(updates(0, symbols["all"], access_in("bump_a")) + updates(1, symbols["all"] + 8, access_in("bump_b")))
        c2c("explain", "--output-report", "found.sarif")
        [log] = json.loads(Path("found.sarif").read_text())["runs"]
        [result] = log["results"]
        assert log["tool"]["driver"]["rules"][result["ruleIndex"]]["id"] == result["ruleId"] == "struct-fields"
        places = [place["physicalLocation"] for place in result["locations"] + result["relatedLocations"]]
        assert {place["artifactLocation"]["uri"] for place in places} == {"a.c"}
        return [place["region"]["startLine"] for place in places], result["partialFingerprints"]

    lines, fingerprints = result_of("")
    moved, same = result_of("\n\nlong other = 1;\n")
    assert lines[0] == 3 and sorted(lines) == [3, 5, 6, 7] and sorted(moved) == [6, 8, 9, 10] and same == fingerprints


def test_sarif_of_a_blind_run_is_no_success():
    record(updates(0, HEAP), library=False)
    log = sarif()
    assert log["results"] == [] and not log["invocations"][0]["executionSuccessful"]
