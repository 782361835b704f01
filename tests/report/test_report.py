"""Where `c2c report` goes past perf or differs from it on purpose. The expected numbers are worked out by hand."""

import os
import random
import struct
from pathlib import Path

import pytest

from support import pebs, scene, tables, timer
from support.perfdata import MISC_KERNEL, NODE_BYTES, Feature, Machine, Record, Writer
from support.run import c2c, run

HITM, REMOTE_HITM = pebs.SOURCES["local-hitm"], pebs.SOURCES["remote-hitm"]


def write(*samples, machine=Machine(), **options):
    """Each sample is a dict of fields; by default a local HITM at 0x1000."""
    with Writer("perf.data", pebs.events(), machine, **options) as out:
        for time, sample in enumerate(samples):
            out.sample(**dict(pid=1, time=time, addr=0x1000, data_src=HITM) | sample)


def report(*flags):
    return tables.parse(c2c("report", *flags).stdout)


def column(parsed, name):
    return [line.cells[name] for line in parsed.lines]


def by_number(number, snoop=2, remote=0, hops=0):
    return pebs.data_src(2, 0x002, number, snoop, remote) | hops << 43


@pytest.mark.parametrize("word, labels", [
    (by_number(7), {"Load L1D hit"}),
    (by_number(5), {"Load Fill Buffer Hit"}),
    (by_number(2), {"Load L2D hit"}),
    (by_number(4), {"Load LLC hit"}),
    (by_number(6), {"Load LLC hit"}),
    (by_number(11, snoop=16), {"Load LLC hit", "Load Local HITM"}),
    (by_number(11, snoop=16, remote=1, hops=2), {"Load Remote HITM", "Load LLC Misses"}),
    (by_number(3, remote=1, hops=2), {"Load Remote HIT", "Load LLC Misses"}),
    (by_number(14), {"Load Local DRAM", "Load LLC Misses", "Load MESI State Exclusive"}),
    (by_number(9, remote=1, hops=3), {"Load Remote DRAM", "Load LLC Misses", "Load MESI State Exclusive"}),
    (by_number(10), {"Loads - IO"}),
    (by_number(8), {"Loads - uncacheable"}),
    (by_number(15), set()),
    (0x600800882, {"Loads - Miss", "Load LLC hit", "Load Local HITM"}),  # Lion Cove: L3 miss with HITM
    (0x400800442, {"Load LLC hit", "Load Local HITM"}),  # L2 HITM, as current perf counts it
    (0x83600088042, set()),  # Zen 4, a clean line from another CCX: its old level bits leave it to perf's rule
])
def test_a_load_that_perf_puts_in_no_level_is_placed_by_its_number(word, labels):
    write(dict(data_src=word))
    counted = {label for label, count in report("--stats").summary.items() if count == 1}
    assert counted == labels | {"Total records", "Load Operations", "No Page Map Rejects"}


def test_a_lines_identity_is_the_true_one():
    with Writer("perf.data", pebs.events()) as out:
        for pid in (1, 2):
            out.mmap(pid, 0x1000, 0x1000, "/bin/program", inode=7)
            out.mmap(pid, pid << 20, 0x1000, "/dev/shm/ring", inode=8, shared=True)
        for time, (pid, addr) in enumerate([(2, 2 << 20), (1, 1 << 20), (1, 1 << 20), (1, 0x1000), (2, 0x1000)], 1):
            out.sample(pid=pid, time=time, addr=addr, data_src=HITM)
        out.sample(misc=MISC_KERNEL, pid=1, time=9, addr=0x1000, data_src=HITM)
    parsed = report()
    assert list(zip(column(parsed, "Address"), column(parsed, "Total"))) == [
        ("0x200000", "3"), ("0x1000", "2"), ("0x1000", "1")]


def test_no_share_is_nan():
    write({})
    assert "nan" not in c2c("report", "-N", "-d", "rmt", "--show-all").stdout


def test_pa_cnt_is_the_number_of_physical_lines():
    write(*(dict(addr=0x1000 + offset, phys_addr=page + offset)
            for page, offset in [(0x5000, 0), (0x5000, 8), (NODE_BYTES, 0), (0x5000, 0), (-16, 16), (0x5000, 8)]))
    [line] = report().lines
    assert (line.cells["PA cnt"], line.cells["Node"]) == ("2", "0-1")
    assert [(row["PA cnt"], row["Node"]) for row in line.rows] == [("2", "0-1"), ("1", "0"), ("0", "N/A")]


@pytest.mark.parametrize("options", [dict(machine=Machine(nodes={})), dict(machine=None), dict(pipe=True)])
def test_it_needs_no_topology_and_takes_a_pipe(options):
    write(dict(cpu=0), dict(cpu=1), **options)
    assert report("-NN").lines[0].rows[0]["CPU nodes"] == "0{0-1}"


def test_nodes_go_by_their_ids():
    write(dict(cpu=3, phys_addr=NODE_BYTES), machine=Machine(4, {0: "0-1", 8: "2-3"}))
    [row] = report().lines[0].rows
    assert (row["Node"], row["CPU nodes"]) == ("8", "8")


def test_overlapping_counters_are_noted():
    write({})
    assert "overlap" not in c2c("report").stderr
    write({}, dict(data_src=REMOTE_HITM), dict(data_src=REMOTE_HITM))
    done = c2c("report")
    assert "overlap: 2 samples count" in done.stderr
    assert column(tables.parse(done.stdout), "records") == ["5"]


def test_a_line_with_exactly_a_thousandth_stays():
    write(*[{}] * 999, dict(addr=0x2000))
    assert column(report(), "Total") == ["999", "1"]
    write(*[{}] * 1000, dict(addr=0x2000))
    assert (column(report(), "Total"), report().shared["Load HITs on shared lines"]) == (["1000"], 1001)


def test_a_busy_row_loses_no_count():
    with Writer("perf.data", pebs.events()) as out:
        start = out.tell()
        out.sample(addr=0x1000, data_src=0x81600808842)  # counts as two HITMs
        out.file.flush()
        out.write(Path("perf.data").read_bytes()[start:] * 69_999)
    assert column(report("-j", "1"), "Total") == ["140000"]


def test_sums_pass_32_bits():
    write(*[dict(weight=4_000_000_000)] * 3)
    assert report().lines[0].rows[0]["lcl hitm"] == "4000000000"


def test_fields_and_sort():
    sources = pebs.SOURCES
    write(*[{}] * 3, dict(data_src=sources["local-dram"]), dict(addr=0x2000, data_src=0x103600810042),
          dict(addr=0x2000, data_src=sources["remote-dram"]), dict(addr=0x3000, data_src=sources["remote-dram"]))
    text = c2c("report", "--fields", "cl_idx,dcacheline,ld_llcmiss,percent_ldmiss", "--sort", "percent_ldmiss").stdout
    assert [list(line.values()) for line in table_cells(text)] == [["1", "0x2000", "2", "25.00%"],
                                                                   ["0", "0x1000", "1", "0.00%"]]
    assert "LLC     %All\n# Index             Address  Ld Miss  Ld Miss\n" in text
    assert text.index("0x2000\n  ---") < text.index("0x1000\n  ---"), "the Pareto follows"


def table_cells(text):
    rows = text.split("Line Table")[1].split("Pareto")[0].splitlines()
    return [dict(enumerate(row.split())) for row in rows if row.strip() and row[0] not in "#="][:-1]


def test_every_listed_key_is_a_field_and_an_order():
    write({})
    keys = [line.split()[0] for line in c2c("report", "--fields", "list").stdout.splitlines()]
    assert {"dcacheline", "percent_costly_snoop", "tot_peer", "ld_rmthit", "dram_lcl", "percent_ldmiss"} < set(keys)
    for key in keys:
        assert [len(row) for row in table_cells(c2c("report", "--fields", key, "--sort", key).stdout)] == [1]


def test_phys_groups_by_physical_address():
    write(dict(phys_addr=0x9008, addr=0x1008), dict(pid=2, addr=0x7010, phys_addr=0x9010), dict(phys_addr=0xA000), {})
    done = c2c("report", "--phys")
    parsed = tables.parse(done.stdout)
    assert (column(parsed, "Address"), column(parsed, "Total")) == (["0x9000", "0xa000"], ["2", "1"])
    assert [row["Offset"] for row in parsed.lines[0].rows] == ["0x8", "0x10"]
    assert "1 sample without a physical address" in done.stderr


def test_the_line_size():
    with Writer("perf.data", pebs.events()) as out:
        out.feature(Feature.CLN_SIZE, out.pack("I", 128))
        for offset in (0, 64, 128, 192):
            out.sample(addr=0x1000 + offset, data_src=HITM)
    assert column(report(), "Total") == ["2", "2"]
    assert column(report("--line-size", "64"), "Total") == ["1"] * 4
    text = c2c("report", "--double-cl").stdout
    assert "Double-Cacheline" in text
    assert [row["Offset"] for row in tables.parse(text).lines[0].rows] == ["0x0", "0x40", "0x80", "0xc0"]


def test_aarch64_shows_peers_and_a_wrong_display_is_noted():
    write({}, machine=Machine(arch="aarch64"))
    done = c2c("report")
    assert tables.parse(done.stdout).details["Cachelines sort on"] == ["Peer Snoop"]
    assert "try -d tot" in done.stderr


@pytest.mark.parametrize("flags, samples", [
    (["--tid", "100"], 820), (["--comm", "reader"], 1641), (["--cpu", "1-63"], 1641), (["--pid", "7"], 0),
    (["--time", ",1.000005"], 81),
])
def test_filters(flags, samples):
    scene.make()
    assert report("--stats", *flags).summary["Total records"] == samples


@pytest.mark.parametrize("flags", [["--stitch-lbr"], ["-M", "intel"], ["--objdump", "x"], ["-g", "fractal,callee"],
                                   ["-gflat"], ["--call-graph=graph,0.5,callee"]])
def test_flags_without_effect_are_taken_with_a_warning(flags):
    scene.make()
    done = c2c("report", *flags)
    assert "has no effect" in done.stderr
    assert done.stdout == c2c("report").stdout


@pytest.mark.parametrize("flags, cause", [
    (["-d", "all"], "choose tot, lcl, rmt or peer"), (["-c", "pid,cpu"], "'cpu' is none of"), (["-c", ""], "none of"),
    (["--fields", "tot_hitm,symbol"], "'symbol' is no column"), (["--sort", "x"], "--fields list"),
    (["-g", "sideways"], "'sideways' is none of"), (["perf.data"], "name a recording with -i"),
])
def test_wrong_usage(flags, cause):
    assert cause in c2c("report", *flags, status=2).stderr


def test_a_timer_recording_points_to_explain():
    with timer.TimerWriter("perf.data", timer.X86_64) as out:
        out.tick({"rip": 0x1000}, pid=1, time=1)
    done = c2c("report", status=1)
    assert "c2c explain -i perf.data" in done.stderr and not done.stdout


def test_the_number_of_threads_changes_nothing():
    pebs.write("perf.data", samples=40_000, cold_lines=500, callchains=True)
    texts = {c2c("report", "-j", jobs, "-N", "--no-source", "-c", "pid,iaddr").stdout for jobs in (1, 2, 7)}
    assert len(texts) == 1


def test_samples_that_look_like_records_do_not_mislead_the_threads():
    """Each thread guesses where its block's first record begins, and these chains are rows of sample headers."""
    rng = random.Random(3)
    [decoy] = struct.unpack("<Q", struct.pack("<IHH", Record.SAMPLE, 0, 8))
    with Writer("perf.data", pebs.events(callchains=True)) as out:
        for number in range(3000):
            out.sample(addr=0x1000, data_src=HITM, callchain=[decoy] * rng.randrange(200))
            if number > 500 and number % 400 == 0:
                out.comm(1, "name")
    whole = Path("perf.data").read_bytes()
    assert report("--stats", "-j", "3").summary["Load Local HITM"] == 3000
    for size in (len(whole), len(whole) // 2, 7 * 128 * 1024 + 5):
        Path("perf.data").write_bytes(whole[:size])
        assert c2c("dump", "--stats", "-j", "3").stdout == c2c("dump", "--stats", "-j", "1").stdout


def test_hostile_names_stay_text():
    library, code = scene.compile_library(os.fsdecode(b"lib\x1b[2J\xff.so"), "=\x1b[31m.c")
    run("objcopy", "--redefine-sym", "consume=\x1b]0;x\x07%n", library)
    scene.write(library, code, threads=(b"\x1b[H\xfe", "new\nline"))
    text = c2c("report", "-c", "tid,iaddr", text=False).stdout.decode("ascii")
    assert all(line.isprintable() for line in text.split("\n"))
    for name in (r"[.] \x1b]0;x\x07%n", r"---\x1b]0;x\x07%n", r"lib\x1b[2J\xff.so", r"\x1b[H\xfe", r"new\x0aline"):
        assert name in text
