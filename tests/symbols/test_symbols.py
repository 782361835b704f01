"""Functions and source lines: which files are used, and that the names are perf's."""

import contextlib
import ctypes
import functools
import http.server
import os
import random
import re
import shutil
import threading
from pathlib import Path

import pytest

from support import pebs
from support.accesses import column
from support.images import BASE, build_id, load, privilege, symbol_addresses
from support.names import Describer
from support.perfdata import MISC_KERNEL, Writer
from support.run import C2C, PROGRAMS, c2c, compile_to, limited, need, perf, run

SOURCE = """\
static long counter;
__attribute__((noinline)) static void hidden(void) { counter++; }
int main(void) { hidden(); return (int)counter; }
"""
KERNEL, MODULE = 0xFFFF_FFFF_8100_0000, 0xFFFF_FFFF_C000_0000


def sample(out, addresses, pid=1):
    for time, address in enumerate(addresses, 1):
        out.sample(pid=pid, time=time, ip=address, addr=0x1000, data_src=pebs.SOURCES["local-hitm"],
                   misc=privilege(address))


def record(binary, addresses, **loading):
    with Writer("perf.data", pebs.events()) as out:
        out.comm(1, "app")
        bias = load(out, binary, **loading)
        sample(out, [bias + address for address in addresses])


def functions(*options):
    return [name and re.sub(r"\+0x\w+$", "", name) for name in column("symbol", *options)]


def perfs_functions(*options):
    rows = perf("script", "-F", "ip,sym", *options).stdout.splitlines()
    return [None if name == "[unknown]" else name for name in (row.split(None, 1)[1] for row in rows)]


def report(*options):
    return c2c("report", "--stdio", *options)


def assert_named(*options):
    assert re.search(r"\] hidden .* app\.c:2 ", report(*options).stdout)


def assert_unnamed(*options):
    done = report(*options)
    assert "hidden" not in done.stdout and "app.c" not in done.stdout
    return done.stderr


def build(*flags, name="app", source=SOURCE, **options):
    Path("app.c").write_text(source)
    return compile_to(Path(name).resolve(), "app.c", "-Wl,--build-id", *flags, **options)


def recorded_app(*flags, **options):
    app = build(*flags, **options)
    record(app, [symbol_addresses(app)["hidden"]])
    return app


def move(source, target):
    Path(target).parent.mkdir(parents=True, exist_ok=True)
    shutil.move(source, target)


def split(app):
    run("objcopy", "--only-keep-debug", app, "app.dbg")
    run("objcopy", "--strip-all", "--add-gnu-debuglink=app.dbg", app)


def hashed(app):
    digits = build_id(app).hex()
    return f".build-id/{digits[:2]}/{digits[2:]}"


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("flags", ["-pie -fPIE", "-no-pie -fno-PIE", "-static", "-gdwarf-4", "-gsplit-dwarf", "-gz"])
def test_every_kind_of_executable_has_names_and_lines(compiler, flags):
    recorded_app(*flags.split(), compiler=compiler)
    assert_named()


def test_old_style_compressed_debug_sections_are_read():
    run("objcopy", "--compress-debug-sections=zlib-gnu", recorded_app())
    assert_named()


def test_zstd_debug_sections_are_read():
    if run("objcopy", "--compress-debug-sections=zstd", recorded_app(), status=None).returncode:
        pytest.skip("this objcopy has no zstd")
    assert_named()


@pytest.mark.parametrize("library", ["libc.so.6", "libstdc++.so.6"])
def test_aliases_and_demangling_are_perfs(library):
    path = Path(run(need("g++"), f"-print-file-name={library}").stdout.strip()).resolve()
    text = re.search(r" \.text +\w+ +(\w+) \w+ (\w+)", run("readelf", "-SW", path).stdout)
    start, size = int(text[1], 16), int(text[2], 16)
    exported = [address for address in symbol_addresses(path, "-D").values() if start <= address < start + size]
    record(path, exported + random.Random(1).sample(range(start, start + size), 2000))
    ours = functions()
    # Some builds of perf also give a C++ function's parameters.
    assert [(our, their) for our, their in zip(ours, perfs_functions(), strict=True)
            if our != their and f"{our}(" not in (their or "")] == []
    assert len(set(ours)) > 1000


@pytest.mark.parametrize("scheme", [[], ["-Csymbol-mangling-version=v0"]])
def test_rust_names_have_no_hash(scheme):
    Path("app.rs").write_text("mod inner { #[inline(never)] pub fn work() {} }\nfn main() { inner::work() }\n")
    run(need("rustc"), "-Cprefer-dynamic", *scheme, "app.rs")
    record(Path("app").resolve(), [at for name, at in symbol_addresses("app").items() if "5inner4work" in name])
    assert functions() == ["app::inner::work"]


@pytest.mark.parametrize("flags", [[], ["-fcf-protection", "-Wl,-z,ibtplt"]])
def test_plt_entries_have_the_names_that_objdump_gives(flags):
    app = build(*flags, source='#include <stdio.h>\nint main(void) { puts("a"); return getchar() + fflush(0); }')
    stubs = re.findall(r"^(\w+) <(\w+@plt)>:", run("objdump", "-d", "-j.plt", "-j.plt.sec", app).stdout, re.M)
    record(app, [int(address, 16) + 1 for address, _ in stubs])
    assert functions() == [name for _, name in stubs] and len(stubs) == 3


def test_a_stripped_go_program_keeps_its_names():
    environment = {**os.environ, "GO111MODULE": "off"}
    run(need("go"), "build", "-o", "app", PROGRAMS / "pointers.go", env=environment)
    address = symbol_addresses("app")["main.(*board).count"]
    run("strip", "app")
    record(Path("app").resolve(), [address + 1], identified=False)
    assert functions() == ["main.(*board).count"]


@pytest.mark.parametrize("directory", [".", ".debug"])
def test_a_debug_link_is_followed(directory):
    split(recorded_app())
    move("app.dbg", "aside")
    assert_unnamed()
    move("aside", f"{directory}/app.dbg")
    assert_named()


def test_without_a_build_id_a_debug_links_checksum_must_fit():
    app = build("-Wl,--build-id=none")
    record(app, [symbol_addresses(app)["hidden"]], identified=False)
    split(app)
    assert_named()
    with open("app.dbg", "ab") as debug:
        debug.write(b"changed")
    assert_unnamed()


def test_symfs_holds_binaries_and_their_debug_files():
    app = recorded_app()
    split(app)
    move("app.dbg", f"root/usr/lib/debug/{hashed(app)}.debug")
    move(app, f"root/{app}")
    assert_unnamed()
    assert_named("--symfs", "root")


def test_what_dwz_shares_between_files_is_found():
    app = recorded_app(source=SOURCE + "#include <stdio.h>\nFILE file;\n")
    shutil.copy(app, "twin")
    run(need("dwz"), "-m", "shared.debug", "-M", "shared.debug", app, "twin")
    assert_named()
    assert ["file", "-", "216", "FILE"] in [row[:4] for row in Describer(C2C).rows("variables", app)]
    os.unlink("shared.debug")
    os.mkfifo("shared.debug")
    assert "shared.debug, is missing" in report().stderr


def test_a_rebuilt_binary_is_refused_and_the_cached_one_used():
    app = recorded_app()
    recorded = build_id(app).hex()
    move(app, "original")
    build(source=SOURCE.replace("counter++", "counter += 2"))
    assert re.search(f"{app} is not used.*{recorded}", assert_unnamed())
    perf("buildid-cache", "--add", "original")
    os.unlink("original")
    assert_named()
    assert "not used" not in report().stderr


def test_without_a_build_id_a_binary_newer_than_the_recording_gets_a_warning():
    app = build()
    record(app, [symbol_addresses(app)["hidden"]], identified=False)
    assert "changed after" not in report().stderr
    os.utime("perf.data", (0, app.stat().st_mtime - 10))
    assert f"{app} was changed after the recording" in report().stderr


@pytest.mark.parametrize("make", [os.mkfifo, os.mkdir, lambda path: path.write_text("#!/bin/sh\n"), Path.touch])
def test_a_recorded_path_may_now_be_anything(make):
    app = recorded_app()
    app.unlink()
    make(app)
    assert "no ELF file" in assert_unnamed("-v")


def test_more_binaries_than_may_be_open_at_once_all_have_names_and_lines():
    app = build()
    address, identity = symbol_addresses(app)["hidden"], build_id(app)
    with Writer("perf.data", pebs.events()) as out:
        for pid in range(1, 101):
            os.link(app, f"{app}{pid}")
            out.mmap(pid, BASE, 0x2000, f"{app}{pid}", prot="rx", build_id=identity)
            sample(out, [BASE + address], pid)
    rows = c2c("report", "--stdio", "-c", "pid,iaddr", "--show-all", **limited("NOFILE", 64)).stdout
    assert len(re.findall(r"\] hidden .* app\.c:2 ", rows)) == 100


def test_a_damaged_binary_costs_only_its_names():
    app = recorded_app("-O1")
    whole, rng = app.read_bytes(), random.Random(1)
    for _ in range(40):
        damaged = bytearray(whole)
        for _ in range(60):
            damaged[rng.randrange(len(whole) - 6000, len(whole))] = rng.choice([0, 1, 255, rng.randrange(256)])
        app.write_bytes(damaged[:rng.choice([len(whole), len(whole), rng.randrange(len(whole))])])
        assert "Shared Data Cache Line Table" in report().stdout


@contextlib.contextmanager
def debuginfod(directory):
    """The protocol is plain files: buildid/ID/executable and buildid/ID/debuginfo."""
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=directory)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
            thread.join()


def test_debuginfod_gives_what_is_not_here(monkeypatch):
    need("debuginfod-find")
    app = recorded_app()
    split(app)
    served = f"served/buildid/{build_id(app).hex()}"
    move(app, f"{served}/executable")
    move("app.dbg", f"{served}/debuginfo")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("DEBUGINFOD_CACHE_PATH", str(Path("cache").resolve()))
    with debuginfod("served") as url:
        assert_unnamed()
        monkeypatch.setenv("DEBUGINFOD_URLS", url)
        assert_named()


def test_the_debuginfod_client_is_not_even_loaded_without_servers():
    split(recorded_app())
    os.unlink("app.dbg")
    loaded = c2c("report", "--stdio", env={**os.environ, "LD_DEBUG": "files"}).stderr
    assert "libdw" in loaded and "libdebuginfod" not in loaded


def test_generated_code_is_named_by_its_perf_map():
    pid = 0x4000_0000 + os.getpid()  # no real process has it
    path = Path(f"/tmp/perf-{pid}.map")
    with Writer("perf.data", pebs.events()) as out:
        out.mmap(pid, BASE, 0x1000, prot="rx")
        sample(out, [BASE + 0x10, BASE + 0x50, BASE + 0x90], pid)
    try:
        path.write_text(f"{BASE + 0x40:x} 20 java.util.Map::get (int)\nnonsense\n0x{BASE:x} 0x20 evil\x1b[2J\n")
        assert functions() == ["evil\\x1b[2J", "java.util.Map::get (int)", None]
    finally:
        path.unlink()


def test_the_vdso_of_this_kernel_has_names():
    mapped = re.search(r"(\w+)-(\w+) .*\[vdso\]", Path("/proc/self/maps").read_text()) or pytest.skip("no vdso")
    start, end = int(mapped[1], 16), int(mapped[2], 16)
    Path("vdso").write_bytes(ctypes.string_at(start, end - start))
    address = next(at for name, at in symbol_addresses("vdso", "-D").items() if "getres" in name)
    for identity, wanted in [(build_id("vdso"), "getres"), (b"another kernel", "None")]:
        with Writer("perf.data", pebs.events()) as out:
            out.mmap(1, BASE, end - start, "[vdso]", prot="rx", build_id=identity)
            sample(out, [BASE + address])
        assert str(functions()[0]).endswith(wanted)


def build_kernel(source=SOURCE):
    return build("-nostdlib", "-static", "-mcmodel=kernel", "-fno-pie", "-Wl,-e,main", f"-Wl,-Ttext={KERNEL:#x}",
                 name="kernel", source='void _text(void) {} ' + source)


def record_kernel(addresses, slide, kernel=None, module="/absent/my-driver.ko"):
    with Writer("perf.data", pebs.events()) as out:
        out.mmap(-1, KERNEL + slide, 0x1000, "[kernel.kallsyms]_text", KERNEL + slide, prot="rx", mode=MISC_KERNEL,
                 build_id=kernel and build_id(kernel))
        out.mmap(-1, MODULE, 0x1000, module, prot="rx", mode=MISC_KERNEL)
        sample(out, addresses)


def test_a_vmlinux_is_moved_to_where_the_kernel_was():
    kernel = build_kernel()
    record_kernel([symbol_addresses(kernel)["hidden"] + 0x1200_0000], 0x1200_0000, kernel)
    assert_unnamed()
    assert_named("-k", kernel)
    assert functions("-k", kernel) == perfs_functions("-k", kernel)
    assert "is not used" in assert_unnamed("-k", build_kernel(SOURCE.replace("++", "--")))


@pytest.mark.parametrize("slide", [0, 0x1200_0000])
def test_kallsyms_names_the_kernel_and_its_modules(slide):
    Path("kallsyms").write_text(
        f"{KERNEL:x} T _text\n{KERNEL + 0x100:x} t first\n{KERNEL + 0x200:x} T __alias\n"
        f"{KERNEL + 0x200:x} t last_alias\n{KERNEL + 0x300:x} T _etext\n"
        f"{MODULE + 0x40:x} t drive\t[my_driver]\n{MODULE:x} t probe\t[my_driver]\n"
        f"{MODULE + 0x10_0000:x} t other\t[other]\n")
    record_kernel([KERNEL + slide + 0x1FF, KERNEL + slide + 0x200, MODULE + 4, MODULE + 0x44], slide)
    assert functions("--kallsyms", "kallsyms") == ["first", "last_alias", "probe", "drive"]
    assert perfs_functions("--kallsyms", "kallsyms")[:2] == ["first", "last_alias"]


@pytest.mark.parametrize("packer, suffix", [("true", ""), ("xz", ".xz"), ("gzip", ".gz")])
def test_a_module_file_gives_names_and_lines(packer, suffix):
    module = build("-r", "-nostdlib", "-fno-pie", name="driver.ko", source="void probe(void) {} " + SOURCE)
    record_kernel([MODULE + symbol_addresses(module)["hidden"]], 0, module=f"{module}{suffix}")
    run(need(packer), module)
    assert_named()


@pytest.mark.parametrize("option, path, cause", [
    ("--vmlinux", "absent", "No such file"), ("--vmlinux", "app.c", "not an ELF file"),
    ("--kallsyms", ".", "directory"),
    ("--symfs", "app.c", "not a directory")])
def test_a_file_named_by_an_option_must_be_usable(option, path, cause):
    recorded_app()
    assert re.search(f"{path}: .*{cause}.*\n +{option} takes", c2c("report", "--stdio", option, path, status=1).stderr)
