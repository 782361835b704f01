"""Variables, types, and the objects that instructions reach."""

import fnmatch
import json
import os
import random
import re
from pathlib import Path

import pytest

from support import names, pebs
from support.images import load, privilege, symbol_addresses
from support.perfdata import MISC_KERNEL, Writer
from support.run import C2C, PROGRAMS, ROOT, c2c, compile_to, limited, need, run

describer = names.Describer(C2C)
C_COMPILERS = ["gcc", "clang"]
DEBUG_FORMS = ["-gdwarf-5", "-gdwarf-4", "-gsplit-dwarf", "-gdwarf-4 -gsplit-dwarf", "-O2 -flto -rdynamic",
               "-fdebug-types-section"]


def build(source, flags, compiler):
    if source.endswith(".cc"):
        compiler = compiler.replace("gcc", "g++").replace("clang", "clang++")
    return compile_to(Path("app").resolve(), PROGRAMS / source, *flags.split(), compiler=compiler)


def library(source, flags, compiler):
    return build(source, f"-shared -fPIC -Wl,-Bsymbolic-functions {flags}", compiler)


def build_go():
    run(need("go"), "build", "-o", "app", PROGRAMS / "pointers.go", env={**os.environ, "GO111MODULE": "off"})
    return "app"


def paths(binary, variable, spans):
    """For each (offset, size): the path, how it ends, and the class of its type."""
    rows = describer.rows("path", binary, variable, *(number for span in spans for number in span))
    return {span: " ".join(row[:3]) for span, row in zip(spans, rows)}


@pytest.mark.parametrize("compiler", C_COMPILERS)
@pytest.mark.parametrize("flags", DEBUG_FORMS)
def test_c_globals_have_paths_types_and_declarations(compiler, flags):
    if compiler == "clang" and "-flto" in flags:
        flags = "-O2"  # its linker plugin is another package
    app = build("globals.c", flags, compiler)
    wanted = {
        (0, 1): "pool.mark leaf plain", (1, 1): "pool hole plain", (8, 8): "pool.users leaf atomic",
        (24, 4): "pool.lock leaf lock", (56 + 3 * 16 + 12, 4): "pool.workers[3].stats.misses leaf plain",
        (64, 8): "pool.workers[0].stats several plain", (120 + 12, 2): "pool.grid[1][2] leaf plain",
        (136, 8): "pool.number leaf plain", (136, 1): "pool several plain", (144, 8): "pool.padding several plain",
        (152, 1): "pool several plain", (153, 1): "pool.wide leaf plain", (160, 1): "pool hole plain"}
    if compiler == "gcc" and "-gdwarf-4" in flags:
        wanted[8, 8] = "pool.users leaf plain"  # DWARF 4 cannot say _Atomic, and gcc drops the typedef too
    assert paths(app, "pool", list(wanted)) == wanted

    variables = {name: rest for name, *rest in describer.rows("variables", app)}
    line = (PROGRAMS / "globals.c").read_text().splitlines().index("struct pool pool;") + 1
    assert variables["pool"] == ["-", "160", "struct pool", "8", "C", f"{PROGRAMS}/globals.c:{line}"]
    assert variables["tickets"][:2] == ["next_ticket", "8"]
    assert (variables["initialised"][3], variables["header"][3]) == ("64", "1")


@pytest.mark.parametrize("compiler", C_COMPILERS)
@pytest.mark.parametrize("flags", ["-gdwarf-5", "-gdwarf-4", "-gsplit-dwarf", "-gdwarf-4 -fdebug-types-section"])
def test_paths_go_through_base_classes_and_stop_at_library_types(compiler, flags):
    app = build("globals.cc", flags, compiler)
    wanted = {(0, 8): "app::table.serial leaf plain", (12, 4): "app::table.in_tail_padding leaf plain",
              (20, 4): "app::table.mutex leaf lock", (64, 8): "app::table.counts[1] leaf atomic"}
    assert paths(app, "5table", list(wanted)) == wanted
    variables = {row[0]: row for row in describer.rows("variables", app)}
    assert variables["app::table"][3:6] == ["app::Table", "8", "C++"] and "app::Table::instances" in variables


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_a_class_is_found_in_the_unit_that_defines_it(compiler):
    declaration = "struct Engine { Engine(); virtual ~Engine(); long turns; };\n"
    Path("user.cc").write_text(declaration + "void turn(Engine *engine) { engine->turns++; }\n")
    Path("home.cc").write_text(declaration + "Engine::Engine() {}\nEngine::~Engine() {}\n")
    compile_to("app", "user.cc", "home.cc", "-O2", "-shared", "-fPIC", compiler=compiler)
    assert ("Engine", "turns") in [(access.type, access.path) for access in describer.accesses("app")
                                   if access.function == "turn"]


def test_rust_statics_have_paths():
    Path("app.rs").write_text(
        "use std::sync::{atomic::AtomicU64, Mutex};\n#[repr(C)] pub struct Stats { pub hits: [AtomicU64; 2] }\n"
        "pub static STATS: Stats = Stats { hits: [AtomicU64::new(0), AtomicU64::new(0)] };\n"
        "pub static TOTAL: Mutex<u64> = Mutex::new(0);\n")
    run(need("rustc"), "-g", "--crate-type=dylib", "-Cprefer-dynamic", "-o", "app", "app.rs")
    assert paths("app", "STATS", [(8, 8)]) == {(8, 8): "app::STATS.hits[1] leaf atomic"}
    found = set(paths("app", "TOTAL", [(offset, 1) for offset in range(16)]).values())
    assert {"app::TOTAL.inner leaf lock", "app::TOTAL.data leaf plain"} <= found


def test_a_struct_that_the_optimiser_took_apart_is_named_by_its_parts():
    Path("app.c").write_text("static struct { long in, out; } stats;\nlong in(void) { return ++stats.in; }\n"
                             "long out(void) { return stats.out += 2; }\n")
    compile_to("app", "app.c", "-O2", "-shared", "-fPIC", compiler="clang")
    if "stats" in symbol_addresses("app"):
        pytest.skip("this clang leaves it whole")
    assert {"stats.in", "stats.out"} <= {row[0] for row in describer.rows("variables", "app")}


def test_an_array_deep_in_a_type_keeps_all_its_dimensions():
    levels = "".join(f"struct s{level + 1} {{ const struct s{level} in; }};\n" for level in range(40))
    Path("app.c").write_text("struct s0 { int cells[4][8]; };\n" + levels + "struct s40 nest;\n")
    compile_to("app", "app.c", "-shared")
    assert paths("app", "nest", [(36, 4)]) == {(36, 4): "nest" + ".in" * 40 + ".cells[1][1] leaf plain"}


def test_a_pointer_to_an_anonymous_union_is_no_void_pointer():
    Path("app.c").write_text("union { int whole; char part; } *either;\n")
    compile_to("app", "app.c", "-shared")
    assert ["either", "-", "8", "union {...} *"] in [row[:4] for row in describer.rows("variables", "app")]


def test_a_function_of_very_many_inlined_calls_is_read_in_linear_time():
    Path("app.c").write_text(
        "struct pair { long first, second; };\n"
        "static inline __attribute__((always_inline)) void set(long *word) { *word = 1; }\n"
        "void fill(struct pair *pair) { " + "set(&pair->second); " * 2000 + "}\n")
    compile_to("app", "app.c", "-shared")
    stores = [at for at in describer.accesses("app", **limited("CPU", 10)) if "$0x1," in at.instruction]
    assert [(at.type, at.path) for at in stores] == [("struct pair", "second")] * 2000


def contended_name(map_image, *options):
    """What `explain` calls two words that two threads write, at the address that `map_image` returns."""
    with Writer("perf.data", pebs.events()) as out:
        address = map_image(out)
        for time in range(400):
            out.sample(pid=1, tid=1 + time % 2, cpu=time % 2, time=1000 + time * 1000, ip=address >> 63 << 63 | 0x10,
                       addr=address + time % 2 * 8, weight=100, misc=privilege(address),
                       data_src=pebs.SOURCES["store-miss" if time % 4 < 2 else "local-hitm"])
    finding, = json.loads(c2c("explain", "--format", "json", *options).stdout)["findings"]
    return finding["object"]["name"], finding["object"]["type"]


@pytest.mark.parametrize("flags", ["-pie -fPIE", "-no-pie -fno-PIE", "-shared -fPIC", "-Wl,-z,noseparate-code"])
@pytest.mark.parametrize("variable, offset", [("far_in_bss", 0x4_0000), ("pool", 64)])
def test_an_address_gives_its_variable(flags, variable, offset):
    app = build("globals.c", flags, "gcc")
    address = symbol_addresses(app)[variable] + offset
    assert contended_name(lambda out: load(out, app) + address)[0] == variable


def test_the_symbol_table_alone_gives_the_name():
    app = build("globals.c", "-g0", "gcc")
    assert contended_name(lambda out: load(out, app) + symbol_addresses(app)["pool"]) == ("pool", None)


def test_a_binary_that_is_mapped_as_data_has_no_variables():
    app = build("globals.c", "-pie -fPIE", "gcc")

    def map_as_data(out):
        out.mmap(1, 0x7000_0000, 0x10_0000, app, inode=7)
        return 0x7000_0000 + symbol_addresses(app)["pool"]
    assert contended_name(map_as_data) == (None, None)


def test_kernel_data_is_named_by_vmlinux_or_kallsyms():
    text, slide = 0xFFFF_FFFF_8100_0000, 0x1200_0000
    kernel = build("globals.c", f"-nostdlib -static -mcmodel=kernel -fno-pie -Wl,-e,main,-Ttext={text:#x}", "gcc")
    Path("kallsyms").write_text(run("nm", "-n", kernel).stdout)

    def map_kernel(out):
        out.mmap(-1, text + slide, 0x100, "[kernel.kallsyms]next_ticket", text + slide, prot="rx", mode=MISC_KERNEL)
        return symbol_addresses(kernel)["pool"] + slide
    assert contended_name(map_kernel, "-k", kernel) == ("pool", "struct pool")
    assert contended_name(map_kernel, "--kallsyms", "kallsyms") == ("pool", None)


def assert_wanted(binary, source, optimised=True):
    accesses = [access for access in describer.accesses(binary) if access.reach == "pointer"]
    wrong = {}
    for number, line in enumerate((PROGRAMS / source).read_text().splitlines(), 1):
        if stated := re.search(r"/[*/] want:(.*?)( \*/)?$", line):
            choice = stated[1].split("|")[0 if optimised else -1]
            wanted = [item.strip().replace("[", "[[]") for item in choice.split(";") if item.strip()]
            found = {f"{access.type}, {access.path}, {access.variable}" for access in accesses
                     if access.position.endswith(f"{source}:{number}")}
            matched = [fnmatch.filter(found, pattern) for pattern in wanted]
            if not all(matched) or set().union(*matched) != found:
                wrong[line.strip()] = found
    assert not wrong and accesses


@pytest.mark.parametrize("compiler", [*C_COMPILERS, "aarch64-linux-gnu-gcc"])
@pytest.mark.parametrize("flags", ["-O0", "-O2", "-O2 -gdwarf-4", "-O2 -gsplit-dwarf"])
def test_c_pointers_lead_to_their_types(compiler, flags):
    flags += " -march=armv8.1-a" * ("aarch64" in compiler)
    assert_wanted(library("pointers.c", flags, compiler), "pointers.c")


@pytest.mark.parametrize("compiler", C_COMPILERS)
@pytest.mark.parametrize("level", [0, 2])
def test_cpp_pointers_lead_to_their_types(compiler, level):
    assert_wanted(library("pointers.cc", f"-O{level}", compiler), "pointers.cc", optimised=level > 0)


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_what_a_lambda_captures_keeps_its_type_and_name(compiler, level):
    Path("app.cc").write_text(
        "#include <functional>\nstruct Slot { long hits, misses; };\n"
        "std::function<void()> adder(long step, Slot &slot) { return [step, &slot] { slot.misses += step; }; }\n")
    compile_to("app", "app.cc", level, "-shared", "-fPIC", compiler=compiler)
    assert ("Slot", "misses", "slot") in [(at.type, at.path, at.variable) for at in describer.accesses("app")]


def test_rust_references_lead_to_their_types():
    run(need("rustc"), "-g", "-O", "--crate-type=dylib", "-Cprefer-dynamic", "-o", "app", PROGRAMS / "pointers.rs")
    assert_wanted("app", "pointers.rs")


def test_go_pointers_and_globals_have_types():
    assert_wanted(build_go(), "pointers.go")
    assert paths("app", "main.theBoard", [(16, 8)]) == {(16, 8): "main.theBoard.slots[1].hits leaf atomic"}


@pytest.mark.parametrize("compiler", C_COMPILERS)
@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_callers_know_the_type_around_an_argument(compiler, level):
    app = library("pointers.c", level, compiler)
    listing = run("objdump", "-d", "--no-show-raw-insn", app).stdout
    locked = re.search(r"<count>:.*?(\w+):\tlock", listing, re.S)[1]
    inner, outer = (re.search(rf"call +\w+ <{callee}(@plt)?>\n +(\w+):", listing)[2]
                    for callee in ("count", "count_misses"))

    def answer(*callers):
        return describer.rows("access", app, locked, *callers)[0][:2]
    assert answer(inner) == ["struct stats", "misses"]
    assert answer(inner, outer) == ["struct pool", "workers[].stats.misses"]
    assert answer(outer) == answer() and answer()[0].startswith("long")  # a chain that skips a frame


@pytest.mark.parametrize("compiler", C_COMPILERS)
@pytest.mark.parametrize("version", [4, 5])
def test_layouts_agree_with_pahole(compiler, version):
    need("pahole")
    headers = "linux/perf_event.h linux/bpf.h netinet/tcp.h netinet/ip.h sys/epoll.h signal.h elfutils/libdw.h"
    Path("app.c").write_text("".join(f"#include <{header}>\n" for header in headers.split()) + "int main(void) {}\n")
    compile_to("app", "app.c", f"-gdwarf-{version}", "-fno-eliminate-unused-debug-types", compiler=compiler)
    ours = describer.layouts("app")
    types, members, different = names.compare_layouts(ours, "app")
    assert different == [] and types > 80 and members > 500
    size, layout = ours["perf_event_attr"][0]
    ours["perf_event_attr"] = [(size, {(name, first + (name == "pinned"), bits) for name, first, bits in layout})]
    assert names.compare_layouts(ours, "app")[2] == ["perf_event_attr"]


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_fields_agree_with_what_gcc_meant(level):
    flags = [level, "-D_GNU_SOURCE", f"-I{ROOT}/src"]
    meant = names.build_annotated(need("gcc"), ROOT / "src/symbols/dwarf/type_reader.c", "app", *flags)
    accesses = describer.accesses("app")
    verdicts, different = names.compare_fields(accesses, meant)
    assert different == [] and verdicts["same"] > 0.8 * sum(verdicts.values()) > 100
    assert names.compare_fields([access._replace(path="invented") for access in accesses], meant)[1]


def test_damaged_debug_information_does_no_harm():
    app = library("pointers.c", "-O2", "gcc")
    whole, rng = app.read_bytes(), random.Random(1)
    sections = re.findall(r"\.debug_(?:info|abbrev|loclists|rnglists) +\w+ +\w+ (\w+) (\w+)",
                          run("readelf", "-SW", app).stdout)
    for _ in range(60):
        damaged = bytearray(whole)
        for start, size in rng.choices(sections, [int(size, 16) for _, size in sections], k=8):
            damaged[int(start, 16) + rng.randrange(int(size, 16))] = rng.choice([0, 1, 255, rng.randrange(256)])
        app.write_bytes(damaged)
        assert len(describer.accesses(app, timeout=60)) > 20
