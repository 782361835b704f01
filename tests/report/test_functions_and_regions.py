"""What current perf has and perf 6.1 lacks. The layout is that of perf's manual; the numbers are worked out by hand."""

import pytest

from support import pebs, scene, tables
from support.perfdata import Feature, Writer
from support.run import c2c

HITM = pebs.SOURCES["local-hitm"]
RANGES = [(0, 0xC000_0000, 0, 0, 255), (1 << 39, 1 << 41, -2, 1, 255)]


def write_functions():
    library, code = scene.compile_library()
    with Writer("perf.data", pebs.events()) as out:
        out.mmap(1, pebs.TEXT, 1 << 20, bytes(library), inode=5, prot="rx")
        for function, line, source, weight, count in [
            ("consume", 0, "local-hitm", 100, 2), ("consume", 1, "local-hitm", 400, 1),
            (scene.LONG_NAME, 1, "local-hitm", 200, 1),
            ("serve", 2, "local-hitm", 900, 1),  # nobody writes this line, so it is no reader of the table
            ("produce", 0, "store-hit", 0, 2), ("produce", 1, "store-hit", 0, 3), ("serve", 1, "store-miss", 0, 1),
        ]:
            for _ in range(count):
                out.sample(pid=1, ip=code[function], addr=scene.address(line), data_src=pebs.SOURCES[source],
                           weight=weight)


def test_the_function_table_replaces_the_last_two():
    write_functions()
    text = c2c("report", "--function").stdout
    assert text.startswith(c2c("report", "--stats").stdout)
    assert "Cache Line Table" not in text and "Pareto" not in text
    assert text[text.index("           Shared Data Functions Table\n"):].splitlines()[3:] == [
        "#    Cycles    Store",
        "#         %    count  Function / Contending function / Cacheline",
        "# .........  .......  ..............................",
        "#",
        "  -  75.00%        6  - [.] consume",
        "                   5    - [.] produce",
        "                   3        0x7e0000002000",
        "                   2        0x7e0000001000",
        "                   1    - [.] serve",
        "                   1        0x7e0000002000",
        "  -  25.00%        4  - [.] poll_the_flag_under_a_na",
        "                   3    - [.] produce",
        "                   3        0x7e0000002000",
        "                   1    - [.] serve",
        "                   1        0x7e0000002000",
    ]
    assert f"- [.] {scene.LONG_NAME}\n" in c2c("report", "--function", "--full-symbols", "-c", "tid,iaddr").stdout


@pytest.mark.parametrize("flags, cause", [(["--stats"], "cannot be used together"), (["-c", "pid"], "requires iaddr")])
def test_the_function_table_refuses_what_perf_does(flags, cause):
    assert cause in c2c("report", "--function", *flags, status=2).stderr


def write_regions(lines, claimed=len(RANGES), **layout):
    """Each line is a list of values of mem_region."""
    with Writer("perf.data", pebs.events(), **layout) as out:
        if claimed:
            out.feature(Feature.MEMORY_RANGES,
                        out.pack("I", claimed) + b"".join(out.pack("QQiBB", *each) for each in RANGES))
        for line, regions in enumerate(lines, 1):
            for region in regions:
                out.sample(pid=1, addr=64 * line, data_src=HITM | region << 46)


@pytest.mark.parametrize("layout", [{}, dict(order=">"), dict(pipe=True)])
def test_a_line_has_the_regions_that_served_it(layout):
    write_regions([[8, 10, 7, 3], [9, 2, 2], [7, 0], [6], [15], [16]], **layout)
    text = c2c("report").stdout
    assert [line.cells["Region"] for line in tables.parse(text).lines] == [
        "MMIO,Mem-{0,2}", "Mem-1", "MMIO", "N/A", "Mem-7", "N/A"]
    assert ("Range 0: [0x0000000000000000-0x00000000bfffffff] Node 0, local region id 0, remote region id 255\n"
            "Range 1: [0x0000008000000000-0x0000027fffffffff] Node -2, local region id 1, remote region id 255\n"
            ) in text


def test_the_column_is_there_only_with_ranges_or_on_request():
    write_regions([[9]])
    assert "#        --------------- Cacheline --------------      Tot" in c2c("report").stdout
    write_regions([[9]], claimed=0)
    text = c2c("report").stdout
    assert "Region" not in text and "Memory Ranges" not in text
    assert " Mem-1\n" in c2c("report", "--fields", "dcacheline_mem_region").stdout


@pytest.mark.parametrize("claimed, cause", [(3, "shorter than it claims"), (1 << 31, "the limit is 4096")])
def test_damaged_ranges_are_refused(claimed, cause):
    write_regions([[9]], claimed)
    assert cause in c2c("report", status=1).stderr
