"""What findings say of data and code, on generated samples of a real library."""

from pathlib import Path

import pytest

from support.findings import explain
from support.library import NO_CODE, record, symbols_of, updates
from support.pebs import HEAP, PID
from support.run import need, run


def build_library(*sources):
    """The addresses of the symbols of libdata.so. Sources that begin with "/* bare */" get no debug information."""
    for number, source in enumerate(sources):
        Path(f"{number}.c").write_text(source)
        debug = "-g0" if source.startswith("/* bare */") else "-g"
        run(need("gcc"), "-c", "-fPIC", "-fno-toplevel-reorder", debug, f"{number}.c")
    run("gcc", "-shared", "-Wl,-z,max-page-size=4096", "-o", "libdata.so", *(f"{n}.o" for n in range(len(sources))))
    return symbols_of()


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
    assert [edit["name"] for edit in finding["fix"]["edits"] if edit["kind"] == "field"] == fields[1:]
    assert "`field14` and `field15`: alignas(64)" in finding["advice"]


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
