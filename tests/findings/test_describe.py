"""What findings say of data and code, on generated samples of a real library."""

import random
import re
from pathlib import Path

import pytest

from support import pebs
from support.findings import explain
from support.pebs import HEAP, PID, SOURCES, START_NS, TEXT
from support.perfdata import Machine, Writer
from support.run import need, run

NO_CODE = TEXT + (1 << 30)


def build_library(*sources):
    """The addresses of the symbols of libdata.so. Sources that begin with "/* bare */" get no debug information."""
    for number, source in enumerate(sources):
        Path(f"{number}.c").write_text(source)
        debug = "-g0" if source.startswith("/* bare */") else "-g"
        run(need("gcc"), "-c", "-fPIC", "-fno-toplevel-reorder", debug, f"{number}.c")
    run("gcc", "-shared", "-Wl,-z,max-page-size=4096", "-o", "libdata.so", *(f"{n}.o" for n in range(len(sources))))
    symbols = map(str.split, run("nm", "--defined-only", "libdata.so").stdout.splitlines())
    return {name: TEXT + int(value, 16) for value, _, name in symbols}


def record(uses, library=True):
    """Each use is one sample, (thread, address, writes, code). Their order is random."""
    uses = random.Random(1).sample(uses, len(uses))
    with Writer("perf.data", pebs.events(), Machine.even(16, 1)) as out:
        out.mmap(PID, HEAP, 1 << 20)
        if library:
            path = bytes(Path("libdata.so").resolve())
            headers = run("readelf", "-lW", "libdata.so").stdout
            for offset, address, size, flags in re.findall(r"LOAD +(\S+) (\S+) \S+ \S+ (\S+) (...)", headers):
                offset, address, size = (int(number, 16) for number in (offset, address, size))
                out.mmap(PID, TEXT + address - address % 4096, size + address % 4096, path, offset - offset % 4096,
                         inode=5, prot=flags.lower().replace("e", "x").replace(" ", ""))
        for number, (thread, address, writes, code) in enumerate(uses):
            out.sample(out.events[writes], pid=PID, tid=PID + thread, cpu=thread, time=START_NS + 20_000 * number,
                       ip=code, addr=address, data_src=SOURCES["store-hit" if writes else "l1"],
                       weight=0 if writes else 100)


def updates(thread, address, code=NO_CODE):
    return [(thread, address, False, code), (thread, address, True, code)] * 200


def test_the_heaviest_access_is_named_among_a_thousand_light_ones():
    symbols = build_library("_Alignas(64) long light = 1; long heavy = 1;")
    record([(0, symbols["light"], False, NO_CODE + 1 + code) for code in range(1000)] +
           updates(1, symbols["heavy"]) + updates(2, symbols["heavy"]))
    [finding] = explain()["findings"]
    assert len(finding["accesses"]) > 256
    assert max(finding["accesses"], key=lambda access: access["cost"])["label"] == "heavy"
    assert "heavy" in finding["object"]["name"]


def test_every_field_that_needs_a_line_gets_an_edit():
    fields = [f"field{number}" for number in range(16)]
    symbols = build_library("_Alignas(64) struct {" + "".join(f"int {name};\n" for name in fields) + "} all = { 1 };")
    record([use for thread in range(16) for use in updates(thread, symbols["all"] + 4 * thread)])
    [finding] = explain()["findings"]
    assert [edit["name"] for edit in finding["fix"]["edits"]] == fields[1:]
    assert "`field14` and `field15` lines of their own" in finding["advice"]


@pytest.mark.parametrize("source, step", [
    ("struct { long first;\nunsigned bits : 20;\nlong last; } all = { 1 };", 8),
    ("struct slot {\nunsigned bits : 20; } all[16] = { { 1 } };", 4)], ids=["field", "element"])
def test_the_edit_of_a_bit_field_compiles_and_parts_the_threads(source, step):
    symbols = build_library("_Alignas(64) " + source)
    record(updates(0, symbols["all"]) + updates(1, symbols["all"] + step))
    [finding] = explain()["findings"]
    [edit] = finding["fix"]["edits"]
    assert edit["name"] == "bits" and edit["insert"] in finding["advice"]
    lines = source.splitlines()
    lines[edit["line"] - 1] = f"{edit['insert']} {lines[edit['line'] - 1]}"
    apart = "offsetof(__typeof__(all), last) > 64" if step == 8 else "sizeof *all == 64"
    build_library("#include <stdalign.h>\n#include <stddef.h>\n" + "\n".join(lines) + f'_Static_assert({apart}, "");')


def test_the_advice_lists_the_declarations_that_are_known():
    symbols = build_library("/* bare */ _Alignas(64) long bare = 1;", "long known = 1;")
    record(updates(0, symbols["bare"]) + updates(1, symbols["known"]))
    [finding] = explain()["findings"]
    assert "give `bare` and `known` lines of their own: alignas(64) at 1.c:1." in finding["advice"]


@pytest.mark.parametrize("symbol, shown", [
    ("add.part.0", "add"), ("add.constprop.0.isra.0", "add"), ("add.cold", "add"), ("add.cold.12", "add"),
    ("main.part.Add", "main.part.Add"), ("main.coldStart", "main.coldStart")])
def test_only_a_compilers_marks_are_cut_from_a_functions_name(symbol, shown):
    code = build_library(f'/* bare */ void add(void) __asm__("{symbol}"); void add(void) {{}}')[symbol]
    record(updates(0, HEAP, code) + updates(1, HEAP + 8, code))
    assert {access["function"] for access in explain()["findings"][0]["accesses"]} == {shown}


@pytest.mark.parametrize("uses, adjacent", [
    (updates(0, HEAP) + [(thread, HEAP + 8, False, NO_CODE + 8) for thread in (0, 1)] * 400, False),
    ([use for thread in range(4) for use in updates(thread, HEAP + 64 * thread)], True),
], ids=["the writer is among a neighbour's readers", "each thread has its own line"])
def test_a_finding_is_adjacent_only_if_no_single_line_is_contended(uses, adjacent):
    record(uses, library=False)
    assert bool(explain()["findings"]) != adjacent
    assert {finding["adjacent"] for finding in explain("--double-cl")["findings"]} == {adjacent}


def test_the_layout_gives_the_users_of_a_field_however_seldom_it_is_used():
    symbols = build_library("_Alignas(64) struct { long first, second, seldom, never; } all = { 1 };")
    record((updates(0, symbols["all"]) + updates(1, symbols["all"] + 8)) * 5 + updates(1, symbols["all"] + 16)[:10])
    fields = explain()["findings"][0]["layout"]["fields"]
    assert [field["writers"] for field in fields] == [str(PID), str(PID + 1), str(PID + 1), None]
