"""How many memory instructions get a type, whether it is right, and `explain` on a large C++ library.

The programs are Debian's, downloaded with apt-get (about 230 MB) and unpacked, not installed."""

import json
import os
import re
import subprocess
from collections import Counter
from functools import partial
from pathlib import Path

from support import images, names, pebs
from support.perfdata import Writer

from .harness import Bench, print_table

LIBRARIES = "/usr/lib/x86_64-linux-gnu"
BINUTILS = ["binutils-x86-64-linux-gnu", "binutils-x86-64-linux-gnu-dbg", "libbinutils", "libbinutils-dbg"]
VERDICTS = ["same", "different", "no field", "untyped"]
LINES, SITES_PER_LINE = 10, 4


def unpack(bench: Bench, *packages: str) -> Path:
    root = bench.data / "packages"
    for package in packages:
        if not (root / f"{package}.done").exists():
            root.mkdir(exist_ok=True)
            subprocess.run(["apt-get", "-qq", "download", package], cwd=root, check=True, stderr=subprocess.DEVNULL)
            archive, = root.glob(f"{package}_*.deb")
            subprocess.run(["dpkg-deb", "-x", archive, root], check=True)
            archive.unlink()
            (root / f"{package}.done").touch()
    return root


def recorded_path(root: Path, pattern: str) -> str:
    return f"/{next(root.glob(pattern.lstrip('/'))).relative_to(root)}"


def debug_file(root: Path, path: str) -> Path:
    digits = images.build_id(f"{root}{path}").hex()
    return root / f"usr/lib/debug/.build-id/{digits[:2]}/{digits[2:]}.debug"


def under(root: Path) -> dict[str, str]:
    return {**os.environ, "SYMFS": str(root)}


def share(accesses: list[names.Access]) -> str:
    return f"{sum(access.type != '-' for access in accesses) / len(accesses):.0%}"


def typed_share(bench: Bench, describer: names.Describer) -> None:
    root = unpack(bench, *BINUTILS)
    programs = {name: recorded_path(root, f"/usr/bin/x86_64-linux-gnu-{name}")
                for name in ("as", "ld.bfd", "objdump", "readelf")}
    programs |= {name: recorded_path(root, f"{LIBRARIES}/{name}-*-system.so") for name in ("libbfd", "libopcodes")}
    found = {name: describer.accesses(path, env=under(root)) for name, path in programs.items()}
    found["all"] = [access for accesses in found.values() for access in accesses]
    print_table(["binutils", "Memory instructions", "With a type", "Of those not based on rsp"],
                [[name, f"{len(accesses):,}", share(accesses),
                  share([access for access in accesses if "(%rsp" not in access.instruction])]
                 for name, accesses in found.items()])


def right_fields(bench: Bench, describer: names.Describer) -> None:
    root = unpack(bench, "libstb-dev", "googletest")
    stb, gtest = bench.data / "stb.c", root / "usr/src/googletest/googletest"
    stb.write_text("#define STB_IMAGE_IMPLEMENTATION\n#define STB_TRUETYPE_IMPLEMENTATION\n" +
                   "".join(f"#include <stb/stb_{name}.h>\n" for name in ("image", "truetype", "vorbis")))
    rows, library = [], bench.data / "annotated.so"
    includes = [f"-I{directory}" for directory in (root / "usr/include", gtest, gtest / "include")]
    for name, compiler, source in [("stb (C)", "gcc", stb), ("GoogleTest (C++)", "g++", gtest / "src/gtest-all.cc")]:
        for level in ("-O0", "-O2"):
            meant = names.build_annotated(compiler, source, library, level, *includes)
            verdicts: Counter[str] = names.compare_fields(describer.accesses(library), meant)[0]
            rows.append([f"{name} {level}", *(f"{verdicts[verdict]:,}" for verdict in VERDICTS)])
    print_table(["Accesses whose field gcc names", "Same field", "Another field", "Not compared", "No type"], rows)


def layouts(bench: Bench, describer: names.Describer) -> None:
    root = unpack(bench, "libc6", "libc6-dbg", "python3.11-dbg")
    libc, python = recorded_path(root, "**/libc.so.6"), "/usr/bin/python3.11d"
    rows = []
    for name, path, debug in [("glibc", libc, debug_file(root, libc)), ("CPython", python, Path(f"{root}{python}"))]:
        types, members, different = names.compare_layouts(describer.layouts(path, env=under(root)), debug)
        rows.append([name, f"{types:,}", f"{members:,}", ", ".join(sorted(set(different))) or "none"])
    print_table(["Beside pahole", "Types that agree", "Their members", "Types that differ"], rows)


def write_contention(root: Path, library: str, path: Path) -> None:
    """Two threads fight over each line, with atomic instructions from all over the library. Half are globals."""
    listing = names.output("objdump", "-d", "--no-show-raw-insn", f"{root}{library}")
    atomics = [int(address, 16) for address in re.findall(r"(\w+):\tlock ", listing)]
    sites = atomics[::len(atomics) // (LINES * SITES_PER_LINE)]
    table = names.output("nm", "-S", debug_file(root, library)).splitlines()
    variables = [int(row[0], 16) for row in map(str.split, table)
                 if len(row) == 4 and row[2] in "bB" and int(row[1], 16) >= 128]
    with Writer(path, pebs.events()) as out:
        bias = images.load(out, f"{root}{library}", library)
        out.mmap(1, pebs.HEAP, 1 << 20)
        for time in range(100_000):
            line, site = divmod(time // 7 % (LINES * SITES_PER_LINE), SITES_PER_LINE)
            in_global = (bias + variables[line * len(variables) // LINES] + 63) // 64 * 64
            out.sample(pid=1, tid=1 + site % 2, cpu=site % 2, time=1000 * time + 1, weight=100,
                       ip=bias + sites[line * SITES_PER_LINE + site],
                       addr=(pebs.HEAP + 4096 * line if line % 2 else in_global) + 8 * (site % 2),
                       data_src=pebs.SOURCES["store-miss" if time % 3 else "local-hitm"])


def large_library(bench: Bench, describer: names.Describer) -> None:
    root = unpack(bench, "librbd1", "librbd1-dbg")
    library = recorded_path(root, f"{LIBRARIES}/librbd.so.1.*")
    recording = bench.recording("librbd", partial(write_contention, root, library))
    command: list[str | Path] = [bench.c2c, "explain", "-i", recording, "--symfs", root, "--format", "json"]
    findings = json.loads(names.output(*command))["findings"]
    sections = names.output("readelf", "-tW", debug_file(root, library), stderr=subprocess.DEVNULL).splitlines()
    inflated = sum(int(line.split(",")[1], 16) for line in sections if line.lstrip().startswith("ZLIB"))
    print_table(["explain on", "Debug file", "Inflated", "Findings", "With a type", "Cost"],
                [["Ceph's librbd", f"{debug_file(root, library).stat().st_size / 1e6:.0f} MB",
                  f"{inflated / 1e6:.0f} MB", len(findings),
                  sum(bool(finding["object"]["type"]) for finding in findings), bench.measure(command)]])


def run(bench: Bench) -> None:
    describer = names.Describer(bench.c2c)
    subprocess.run(["ninja", "--quiet", "-C", bench.c2c.parent, "tests/describe"], check=True)
    for part in (typed_share, right_fields, layouts, large_library):
        part(bench, describer)
