"""The model on recordings of many cores, whose truth follows from a formula; and on the cases that fool counting."""

import itertools
import random
from pathlib import Path

import pytest

from support import pebs, sharing, spe
from support.findings import explain, verdicts
from support.pebs import HEAP, PID, SOURCES, START_NS, TEXT
from support.perfdata import MISC_KERNEL, Event, Machine, Writer
from support.run import need, run

KERNEL = 0xFFFF_FFFF_8100_0000
MS = 1_000_000


def sweep():
    """Each shape under each sampler. The many threads get short runs, so that the recordings stay small."""
    rng = random.Random(14)
    for shape, kind in itertools.product(sharing.SHAPES, ("pebs", "ibs", "spe")):
        threads, sharers = rng.choice([(2, 0), (8, 0), (8, 2), (64, 0), (64, 4), (256, 0), (256, 8)])
        sharers = min(sharers or threads, 16) if shape.startswith("thin") else sharers
        yield sharing.Run(shape, kind, threads, sharers, rng.choice([3, 10, 30, 60]), min(10 / threads, 4),
                          seed=rng.randrange(1000))
    yield sharing.Run("lock-and-slots", "spe", 64, cost=60, seconds=0.2)
    yield sharing.Run("thin-table", "pebs", 2, cost=3)
    yield sharing.Run("thin-objects", "pebs", 8, cost=3)


@pytest.mark.parametrize("case", sweep(), ids=str)
def test_a_modelled_machine_gets_its_verdict_and_its_cost_within_a_quarter(case):
    truth = sharing.write("perf.data", case)
    assert sharing.faults(truth, explain()["findings"]) == []


def test_a_pool_is_one_finding_with_its_number_of_lines():
    sharing.write("perf.data", sharing.Run("thin-objects", threads=4))
    [finding] = explain()["findings"]
    assert finding["line_count"] == pytest.approx(4096, rel=0.15) and finding["line_count_estimated"]


def test_a_recording_that_is_thinned_keeps_its_cost_whatever_the_jobs():
    truth = sharing.write("perf.data", sharing.Run("lock-and-slots", threads=16, cost=10, seconds=5))
    report = explain("-j", 1)
    assert report["samples"] == 640_000 and report == explain("-j", 3)
    assert report["findings"][0]["cost_percent"] == pytest.approx(truth.cost, rel=0.05)


def test_flags_with_one_writer_each_are_not_written_by_several():
    sharing.write("perf.data", sharing.Run("flags"))
    assert explain()["findings"][0]["fix"]["pattern"] == "contended-flag"


def record(samples, events=None, binary="/opt/absent/server", prepare=lambda out: out.mmap(PID, HEAP, 1 << 30)):
    """Each sample is (thread, address, source) and further fields. They are 20 microseconds apart."""
    with Writer("perf.data", events or pebs.events(), Machine.even(8, 1)) as out:
        out.mmap(PID, TEXT, 1 << 20, binary, inode=7, prot="rx")
        prepare(out)
        for number, (thread, address, source, *rest) in enumerate(samples):
            store = source.startswith("store")
            fields = {"ip": TEXT + 16 * store, "weight": 100 * (not store), "period": 1, **dict(*rest)}
            out.sample(out.events[store], pid=PID, tid=PID + 1 + thread, cpu=thread, time=START_NS + 20_000 * number,
                       addr=address, data_src=SOURCES[source], **fields)


def shuffled(samples, count=4000):
    return random.Random(1).choices(samples, k=count)


def test_samples_count_by_their_period():
    light = [(thread, HEAP + 8 * thread, "locked-hitm", {"period": 3}) for thread in (0, 1)]
    heavy = [(thread, HEAP + (thread << 20), "local-dram", {"period": 97}) for thread in (2, 3)]
    record(shuffled(light + heavy))
    assert explain()["findings"][0]["cost_percent"] == pytest.approx(3, abs=0.3)


def test_writers_that_take_turns_are_not_several_writers():
    record([sample for turn in range(20)
            for sample in shuffled([(turn % 4, HEAP, "locked-hitm"), (4, HEAP, "local-hitm", {"ip": TEXT + 8})], 400)])
    [finding] = explain()["findings"]
    assert (finding["verdict"], finding["fix"]["pattern"]) == ("true-sharing", "contended-flag")


def test_a_false_part_of_a_twentieth_of_the_run_is_mentioned():
    lock = [(thread, HEAP, "locked-hitm") for thread in range(5)]
    counters = [(thread, HEAP + 8 + 8 * thread, "locked-hitm", {"ip": TEXT + 8}) for thread in range(5)]
    record(shuffled(lock * 9 + counters))
    [finding] = explain()["findings"]
    assert finding["verdict"] == "mixed" and finding["false_share"] == pytest.approx(0.1, abs=0.03)


def test_a_loop_over_bytes_is_one_row():
    Path("add.s").write_text(".globl add\nadd: addb $1,(%rdi)\nret\n")
    run(need("x86_64-linux-gnu-gcc"), "-shared", "-o", "libadd.so", "add.s")
    code = TEXT + int(run("nm", "-P", "libadd.so").stdout.split("add T ")[1].split()[0], 16)
    # As IBS has it, the update is a load.
    record(shuffled([(byte // 32, HEAP + byte, "l1", {"ip": code}) for byte in range(64)]),
           [Event("ibs_op//", pmu=11)], bytes(Path("libadd.so").resolve()))
    [finding] = explain()["findings"]
    assert finding["verdict"] == "false-sharing"
    rows = [(row["offset"], row["size"], row["writes"]) for row in finding["accesses"]]
    assert rows == [(0, 32, True), (32, 32, True)]


def test_the_latency_of_stores_counts_where_there_is_one():
    stores = [(thread, HEAP + 8 * thread, "store-miss", {"weight": 100}) for thread in (0, 1)]
    record(shuffled(stores + [(thread, HEAP + (thread << 20), "local-dram") for thread in (2, 3)]))
    assert explain()["findings"][0]["cost_percent"] == pytest.approx(50, abs=3)


@pytest.mark.parametrize("loads, peers, stores, verdict",
                         [(938_508, 36, 19, "false-sharing"), (18_752, 99, 0, "unknown")])
def test_arms_published_cases_are_findings(loads, peers, stores, verdict):
    kinds = ["hit"] * loads + ["peer"] * peers + ["store"] * stores
    random.Random(1).shuffle(kinds)
    with spe.SpeWriter("perf.data", cpus=4) as out:
        out.mmap(PID, HEAP, 1 << 20)
        for cpu in range(4):
            out.fork(PID, PID + 1 + cpu, PID)
            out.buffer(b"".join(
                spe.record(HEAP + 8 * cpu, context=PID + 1 + cpu, subclass=int(kind == "store"), latency=60,
                           source={"hit": 0, "peer": 9}.get(kind), ticks=START_NS + 20_000 * number + cpu)
                for number, kind in enumerate(kinds[cpu::4])), cpu)
    [finding] = explain()["findings"]
    assert finding["verdict"] == verdict and finding["cost_percent"] > 80


@pytest.mark.parametrize("shared, expected", [(True, ["unknown"]), (False, [])])
def test_a_read_only_mapping_has_a_writer_elsewhere_only_if_it_is_shared(shared, expected):
    record(shuffled([(thread, HEAP, "local-hitm") for thread in (0, 1)]),
           prepare=lambda out: out.mmap(PID, HEAP, 4096, "/dev/shm/board", inode=9, prot="r", shared=shared))
    assert verdicts(explain()) == expected


@pytest.mark.parametrize("offset, expected", [(0x2000, []), (0x3040, []), (0x5000, ["unknown"])])
def test_the_kernels_read_only_data_is_never_contended(offset, expected):
    symbols = {0: "T _text", 0x2000: "r table", 0x3000: "D __start_rodata", 0x3040: "d set_at_boot",
               0x4000: "D __end_rodata", 0x5000: "D jiffies", 0x5040: "B last"}
    Path("kallsyms").write_text("".join(f"{KERNEL + at:x} {symbol}\n" for at, symbol in symbols.items()))
    record(shuffled([(thread, KERNEL + offset, "local-hitm") for thread in (0, 1)]), prepare=lambda out: out.mmap(
        -1, KERNEL, 0x1000, "[kernel.kallsyms]_text", KERNEL, prot="rx", mode=MISC_KERNEL))
    assert verdicts(explain("--kallsyms", "kallsyms")) == expected


def pool(lines, line_of):
    """Two threads update lines without a snoop. `line_of` makes a line from a thread, a time and a random line."""
    rng = random.Random(1)
    return [(number % 2, HEAP + 64 * line_of(number % 2, number * 20_000, rng.randrange(lines)), source)
            for number in range(20_000) for source in [rng.choice(["llc", "store-miss"])]]


@pytest.mark.parametrize("samples, expected", [
    (pool(4096, lambda thread, time, line: line), ["true-sharing"]),
    (pool(1 << 20, lambda thread, time, line: line), []),
    (pool(2048, lambda thread, time, line: line + 2048 * thread), []),
    (pool(2048, lambda thread, time, line: line + 2048 * ((thread + time // (30 * MS)) % 2)), []),
    (pool(2048, lambda thread, time, line: line + 2048 * (time > 100 * MS) * (1 + (thread + time // (100 * MS)) % 2)),
     ["true-sharing"]),
], ids=["shared", "larger than the caches", "private", "handed over", "shared, then handed over"])
def test_a_pool_without_snoops_is_contended_if_it_fits_the_caches_and_is_used_at_once(samples, expected):
    record(samples)
    assert verdicts(explain()) == expected


@pytest.mark.parametrize("stride, read_at, expected", [(8, 0, []), (40, 32, ["false-sharing"])])
def test_a_buffer_is_no_finding_but_records_of_odd_size_are(stride, read_at, expected):
    rng = random.Random(1)
    record([(0, HEAP + stride * rng.randrange(8000), "store-miss") if number % 2 else
            (1, HEAP + stride * rng.randrange(8000) + read_at, "llc") for number in range(8000)])
    report = explain()
    assert verdicts(report) == expected
    assert any("one thread fills and another reads" in note for note in report["notes"]) == (not expected)
