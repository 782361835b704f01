"""perf is the oracle: on the same recording, every number of every section is the same."""

import random
import re

import pytest

from support import pebs, tables
from support.perfdata import CONTEXT_USER, MISC_KERNEL, MISC_USER, NODE_BYTES, Machine, Writer
from support.run import c2c, perf, shared_recording

PEER = 2 << 38
OUTCOMES = (
    *pebs.OUTCOMES,
    pebs.Outcome("local-peer", False, pebs.data_src(2, 0x022, 2, 0) | PEER, 90, 5, 0),
    pebs.Outcome("cluster-peer", False, pebs.data_src(2, 0x042, 3, 0) | PEER, 110, 3, 0),
    pebs.Outcome("remote-peer", False, pebs.data_src(2, 0x001, 11, 0, 1) | PEER, 330, 3, 0),
    pebs.Outcome("zen-2", False, 0x81600808842, 200, 1, 0),
    pebs.Outcome("zen-4-far", False, 0x103600810042, 500, 1, 0),
    pebs.Outcome("blocked", False, pebs.SOURCES["l1"] | 6 << 40, 30, 1, 1),
    pebs.Outcome("io", False, pebs.data_src(2, 0x3002, 0, 1), 900, 1, 1),
    pebs.Outcome("miss", False, pebs.data_src(2, 0x044, 3, 1), 200, 1, 1),
    pebs.Outcome("store-no-level", True, pebs.data_src(4, 0x001, 0, 1), 0, 2, 1),
    pebs.Outcome("store-l2", True, pebs.data_src(4, 0x022, 2, 16), 0, 1, 1),
    pebs.Outcome("store-uncached", True, pebs.data_src(4, 0x2002, 0, 1), 0, 1, 1),
    pebs.Outcome("no-operation", False, 0x1E05080021, 0, 1, 1),
)
SHAPES = [
    dict(seed=1, cpus=2, nodes=1, hot_lines=3),
    dict(seed=2, cpus=12, nodes=3, hot_lines=40),
    dict(seed=3, cpus=96, nodes=4, hot_lines=400),
]


def generate(**shape):
    return pebs.write("perf.data", **{"samples": 12_000, "cold_lines": 150, "outcomes": OUTCOMES} | shape)


def both(*flags):
    return [tables.parse(tool("report", "--stdio", *flags).stdout) for tool in (c2c, perf_c2c)]


def perf_c2c(*arguments):
    return perf("c2c", *arguments)


def assert_equal_reports(*flags, ignore=()):
    ours, perfs = both(*flags)
    assert sum(len(line.rows) for line in perfs.lines) > 0
    tables.assert_same(ours, perfs, ignore)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("display", ["tot", "lcl", "rmt", "peer"])
def test_each_display_and_node_detail(shape, display):
    generate(**shape)
    for flags in ([], ["-N"], ["-NN"], ["--show-all"]):
        assert_equal_reports("--no-source", "-d", display, *flags)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("keys", ["pid", "tid", "dso", "pid,iaddr", "tid,iaddr", "iaddr,dso", "pid,tid,iaddr,dso"])
def test_each_coalescing(shape, keys):
    generate(samples=5000, **shape)
    assert_equal_reports("--no-source", "-c", keys, "-N")


def test_whole_symbols_and_source_lines():
    generate(samples=2000, hot_lines=10)
    reports = both("--full-symbols")
    for row in (row for report in reports for line in report.lines for row in line.rows):
        # Where a source file includes another, the addr2line that perf runs may name the outer one.
        row["Source:Line"] = row["Source:Line"].split(":")[-1]
    tables.assert_same(*reports)


@pytest.mark.parametrize("display", ["tot", "lcl", "rmt", "peer"])
def test_rows_of_one_offset_are_in_perfs_order(display):
    generate(hot_lines=20)

    def ranks(line):
        for row in line.rows:
            remote, local = (round(float(share[:-1]) * int(total) / 100)
                             for share, total in zip(list(row.values())[:2], line.totals))
            yield row["Offset"], (remote, local) if display in ("lcl", "rmt") else remote + local

    ours, perfs = ({line.cells["Address"]: list(ranks(line)) for line in report.lines}
                   for report in both("--no-source", "-d", display))
    assert ours == perfs


def test_the_text_is_perfs_to_the_byte():
    with Writer("perf.data", pebs.events()) as out:
        pebs.Workload(cpus=4).write_process(out)
        code = pebs.code_addresses(pebs.system_libc())
        for time, outcome in enumerate(OUTCOMES):
            out.sample(pid=pebs.PID, time=pebs.START_NS + time, cpu=time % 4, ip=code[0], addr=pebs.HEAP + 8,
                       phys_addr=1 << 30, data_src=outcome.data_src, weight=outcome.cycles)
    for flags in (["--stats"], ["-N"], ["-NN", "-d", "peer", "-c", "pid,tid,iaddr"]):
        ours, perfs = (tool("report", "--stdio", "--no-source", *flags).stdout for tool in (c2c, perf_c2c))
        assert [line.rstrip() for line in ours.splitlines()] == [line.rstrip() for line in perfs.splitlines()]


@pytest.mark.parametrize("flags", [[], ["-g"], ["-g", "none"], ["--call-graph=graph,callee"], ["-g", "caller"]])
def test_call_graphs(flags):
    rng = random.Random(5)
    code = pebs.code_addresses(pebs.system_libc())[:400:40] + [0x1234]
    with Writer("perf.data", pebs.events(callchains=True)) as out:
        pebs.Workload(cpus=4).write_process(out)
        for time in range(400):
            ip, outcome = rng.choice(code[:3]), rng.choice(pebs.OUTCOMES)
            chain = [CONTEXT_USER, ip, code[3], *rng.choices(code[4:], [9, 5, 1, 1, 1, 1, 1], k=rng.randrange(4))]
            out.sample(pid=pebs.PID, time=pebs.START_NS + time, ip=ip, addr=pebs.HEAP + 8 * rng.randrange(3) ** 4,
                       data_src=outcome.data_src, period=rng.randrange(1 << 20), callchain=chain)
    ours, perfs = ({(line.cells["Address"], row["Offset"], row["Code address"]): row["graph"]
                    for line in report.lines for row in line.rows} for report in both("--no-source", *flags))
    assert ours == perfs
    assert any(ours.values()) == ("none" not in flags)


@pytest.mark.parametrize("keys", ["iaddr", "pid,iaddr", "tid", "dso"])
def test_processes_the_kernel_and_unmapped_addresses(keys):
    """Shared and private memory, an exec, offline CPUs and a node without any."""
    rng = random.Random(7)
    code = pebs.code_addresses(pebs.system_libc())[:50:10]
    with Writer("perf.data", pebs.events(), Machine(8, {0: "0-2", 1: "", 2: "4,6-7"})) as out:
        for pid in (10, 20):
            out.comm(pid, f"process{pid}")
            out.mmap(pid, pebs.TEXT, 1 << 24, pebs.system_libc(), inode=7, prot="rx")
            out.mmap(pid, pid << 20, 4096, "/dev/shm/ring", inode=9, shared=True)
            out.mmap(pid, pid << 24, 4096)
        out.fork(10, 11, 10, time=1)
        out.comm(20, "process20", time=1500, is_exec=True)
        out.mmap(20, pebs.TEXT, 1 << 24, pebs.system_libc(), inode=7, prot="rx", time=1501)
        out.mmap(20, 20 << 20, 4096, "/dev/shm/ring", inode=9, shared=True, time=1502)
        for time in range(2, 3000):
            pid, tid = rng.choice([(10, 10), (10, 11), (20, 20)])
            era = 512 if time >= 1500 else 0  # perf would take an address for one line across the exec
            addr, mode = rng.choice([(pid << 20, MISC_USER), ((pid << 24) + era, MISC_USER),
                                     ((pid << 32) + era, MISC_USER), (0xFFFF888000000000, MISC_KERNEL),
                                     ((pid << 24) + 1024 + era, MISC_KERNEL)])
            addr = 0 if time % 97 == 0 else addr + 16 * rng.randrange(8)
            outcome = rng.choice(OUTCOMES)
            if time not in (1500, 1501, 1502):
                out.sample(misc=mode, pid=pid, tid=tid, time=time, cpu=rng.choice([0, 1, 2, 4, 6, 7]), addr=addr,
                           ip=rng.choice([*code, 0x99]) if mode == MISC_USER else 0xFFFFFFFF81000000,
                           data_src=outcome.data_src, weight=outcome.cycles, phys_addr=rng.randrange(3) * NODE_BYTES)
    assert_equal_reports("--no-source", "-N", "-c", keys)


@pytest.mark.parametrize("name", ["intel-false-sharing", "intel-fixed", "intel-loads-only", "amd-ring", "amd-seqlock"])
def test_real_recordings(name):
    ours = c2c("report", "--no-source", "-i", shared_recording(f"{name}.data")).stdout
    tables.assert_same(ours, shared_recording(f"{name}.perf.txt").read_text())


def test_the_sample_count_of_every_real_recording():
    index = shared_recording("INDEX.tsv")
    counts = dict(line.split("\t")[:2] for line in index.read_text().splitlines() if ".data\t" in line)
    assert len(counts) > 10
    for name, count in counts.items():
        stats = c2c("dump", "--stats", "-i", shared_recording(name)).stdout
        assert re.search(r" SAMPLE events: +(\d+)", stats)[1] == count, name
