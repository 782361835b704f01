"""Verdicts on recordings whose truth is known: generated ones, for each kind of hardware, and real ones."""

import itertools
import random
from typing import NamedTuple

import pytest

from support import pebs, spe
from support.findings import explain, verdicts
from support.pebs import HEAP, PID, SOURCES, START_NS, TEXT
from support.perfdata import Machine, Writer
from support.run import c2c, shared_recording

READ_ONLY = 0x5000_0000
MS = 1_000_000


class Use(NamedTuple):
    """What one thread does, over and over. Thread N is PID + 1 + N and runs on CPU N, unless `cpu` says."""

    thread: int
    addr: int
    writes: bool = False
    code: int = 0
    snoop: bool = False
    cycles: int = 100
    cpu: int = None


def at_once(uses, count=2000, start=0, step=20_000, seed=1):
    """Samples of threads that run side by side, as (time, use)."""
    rng = random.Random(seed)
    return [(start + number * step, rng.choice(uses)) for number in range(count)]


def update(thread, addr, code=0, **others):
    return [Use(thread, addr, False, code, **others), Use(thread, addr, True, code + 4, **others)]


def begin(out):
    out.comm(PID, "server")
    out.mmap(PID, TEXT, 1 << 20, "/opt/absent/server", inode=7, prot="rx")
    out.mmap(PID, HEAP, 1 << 30)
    out.mmap(PID, READ_ONLY, 1 << 20, "/opt/absent/table", inode=8, prot="r")
    for thread in range(8):
        out.fork(PID, PID + 1 + thread, PID)


def cpu_of(use):
    return use.thread if use.cpu is None else use.cpu


def write_pebs(samples, stores=True):
    events = pebs.events()[: 1 + stores]
    with Writer("perf.data", events, Machine.even(8, 2)) as out:
        begin(out)
        for time, use in sorted(samples, key=lambda sample: cpu_of(sample[1])):
            source = "store-hit" if use.writes else "local-hitm" if use.snoop else "l1"
            out.sample(events[use.writes], pid=PID, tid=PID + 1 + use.thread, cpu=cpu_of(use), time=START_NS + time,
                       ip=TEXT + use.code, addr=use.addr, data_src=SOURCES[source],
                       weight=0 if use.writes else use.cycles)


def write_spe(samples, core):
    with spe.SpeWriter("perf.data", core, cpus=8) as out:
        begin(out)
        for cpu, own in itertools.groupby(sorted(samples, key=lambda one: cpu_of(one[1])), lambda one: cpu_of(one[1])):
            out.buffer(b"".join(
                spe.record(use.addr, pc=TEXT + use.code | spe.NON_SECURE, context=PID + 1 + use.thread,
                           subclass=int(use.writes), latency=0 if use.writes else use.cycles, ticks=START_NS + time,
                           source=None if use.writes else 9 if use.snoop else 0) for time, use in own), cpu)


HARDWARE = {
    "pebs": write_pebs,
    "neoverse": lambda samples: write_spe(samples, spe.N1),
    "arm-without-peers": lambda samples: write_spe(samples, spe.UNLISTED),
}


@pytest.fixture(params=HARDWARE)
def record(request):
    return HARDWARE[request.param]


FALSE = update(0, HEAP, 0x10, snoop=True) + update(1, HEAP + 8, 0x20, snoop=True)
TRUE = update(0, HEAP + 64, 0x30, snoop=True, cycles=200) + update(1, HEAP + 64, 0x30, snoop=True, cycles=200)
MIXED = [use for thread in (0, 1) for addr in (HEAP + 128, HEAP + 136 + 8 * thread)
         for use in update(thread, addr, addr % 256, snoop=True, cycles=25)]


def test_false_true_and_mixed_lines_get_their_verdicts_in_order_of_cost(record):
    samples = at_once(FALSE + TRUE + MIXED, 6000)
    record(samples)
    report = explain()
    assert verdicts(report) == ["true-sharing", "false-sharing", "mixed"]
    total = sum(use.cycles for _, use in samples if not use.writes)
    for finding in report["findings"]:
        line = int(finding["address"], 16)
        own = sum(use.cycles for _, use in samples if not use.writes and use.addr // 64 == line // 64)
        assert finding["cost_percent"] == pytest.approx(100 * own / total, abs=0.5)
        assert sum(access["cost"] for access in finding["accesses"]) == finding["cost"]
    evidence = {(access["offset"], access["writes"], *access["tids"]) for access in report["findings"][1]["accesses"]}
    assert evidence == {(0, False, PID + 1), (0, True, PID + 1), (8, False, PID + 2), (8, True, PID + 2)}


def test_a_reader_beside_a_writer_is_false_sharing(record):
    record(at_once([Use(0, HEAP, True), Use(1, HEAP + 32, code=8)]))
    assert verdicts(explain()) == ["false-sharing"]


def test_a_flag_with_one_writer_is_true_sharing(record):
    record(at_once([Use(0, HEAP, True), *(Use(thread, HEAP, code=8) for thread in range(1, 8))]))
    [finding] = explain()["findings"]
    assert (finding["verdict"], finding["fix"]["pattern"]) == ("true-sharing", "contended-flag")


def test_the_two_ends_of_a_queue_that_read_each_other_are_mixed(record):
    record(at_once([*update(0, HEAP), Use(0, HEAP + 8, code=8), *update(1, HEAP + 8, 16), Use(1, HEAP, code=24)]))
    assert verdicts(explain()) == ["mixed"]


def test_a_rare_look_at_the_other_end_leaves_it_false_sharing(record):
    record(at_once(update(0, HEAP) * 30 + update(1, HEAP + 8, 16) * 30 + [Use(0, HEAP + 8, code=8)], 5000))
    assert verdicts(explain()) == ["false-sharing"]


def test_slots_that_pass_from_thread_to_thread_are_still_false_sharing(record):
    samples = []
    for stint in range(100):
        samples += at_once([use for thread in (0, 1) for use in update(thread, HEAP + 8 * ((thread + stint) % 2))],
                           40, stint * 4 * MS, 100_000, stint)
    record(samples)
    assert verdicts(explain()) == ["false-sharing"]


def phases(length, step):
    return [sample for phase in range(40) for sample in at_once(
        [use for thread in (0, 1) for use in update(thread, HEAP + 64 * ((thread + phase) % 2) + 8 * thread)],
        length, phase * length * step, step, phase)]


INNOCENT = {
    "read-only": at_once([Use(0, HEAP), Use(1, HEAP), *update(2, HEAP + 64)]),
    "private lines": at_once(update(0, HEAP) + update(1, HEAP + 64)),
    "phases": phases(400, 50_000),
    "short phases": phases(24, 250_000),
    "one CPU": at_once(update(0, HEAP, cpu=0) + update(1, HEAP + 8, cpu=0) + update(2, HEAP + 64)),
    "one thread on two CPUs": at_once(update(0, HEAP, cpu=0) + update(0, HEAP + 8, cpu=1) + update(2, HEAP + 64)),
    "a rare visitor": [(time, Use(1, HEAP + 8) if number % 1000 == 1 else use) for number, (time, use) in enumerate(
        at_once(update(0, HEAP) + update(1, HEAP + 64), 20_000, step=2000))],
    "snoops on a read-only mapping": at_once([Use(thread, READ_ONLY, snoop=True) for thread in (0, 1)]),
    "scattered samples": at_once([Use(thread, HEAP + 64 * line, line % 3 == thread)
                                  for thread in range(8) for line in range(5000)], 15_000),
}


@pytest.mark.parametrize("shape", INNOCENT)
def test_innocent_sharing_is_no_finding(record, shape):
    record(INNOCENT[shape])
    report = explain()
    assert (report["findings"], report["blindness"]) == ([], None)
    assert f"No contention was seen in {len(INNOCENT[shape])} samples" in c2c("explain").stdout


def test_only_the_contended_part_of_a_run_counts(record):
    record(at_once(update(0, HEAP) + update(1, HEAP + 64), 3000) + at_once(FALSE, 1000, 3000 * 20_000))
    assert explain()["findings"][0]["cost_percent"] == pytest.approx(25, abs=2)


def test_sparse_samples_are_judged_over_longer_times():
    """Samples of the line are 8 ms apart on average."""
    write_pebs(at_once(update(0, HEAP) + update(1, HEAP + 8, 16) + [Use(2, HEAP + 64), Use(3, HEAP + 64)] * 30,
                       6000, step=500_000))
    [finding] = explain()["findings"]
    assert finding["verdict"] == "false-sharing" and finding["cost_percent"] == pytest.approx(100 / 31, abs=0.7)


def test_a_hot_line_that_peers_keep_serving_has_a_writer():
    write_spe(at_once([Use(0, HEAP, snoop=True), Use(1, HEAP, snoop=True)]), spe.N1)
    assert verdicts(explain()) == ["unknown"]


def test_hitms_without_a_sampled_writer_are_of_unknown_kind():
    write_pebs(at_once([Use(0, HEAP, snoop=True), Use(1, HEAP + 8, snoop=True)]), stores=False)
    [finding] = explain()["findings"]
    assert finding["verdict"] == "unknown" and "stores" in finding["advice"]


def test_a_line_that_is_only_stored_to_is_shown_without_a_cost():
    write_pebs(at_once([Use(0, HEAP, True), Use(1, HEAP + 8, True), Use(2, HEAP + 64)]))
    [finding] = explain()["findings"]
    assert (finding["verdict"], finding["cost_percent"]) == ("false-sharing", 0)
    assert finding["store_percent"] == pytest.approx(100, abs=1)


def test_lines_contended_alike_make_one_finding(record):
    pool = [use._replace(addr=use.addr + 4096 * line) for line in range(1, 21) for use in FALSE]
    record(at_once(pool + TRUE * 2, 10_000, step=2000))
    assert [(one["verdict"], one["line_count"]) for one in explain()["findings"]] == [
        ("false-sharing", 20), ("true-sharing", 1)]


def test_adjacent_lines_are_found_only_with_double_cl(record):
    record(at_once(update(0, HEAP + 56) + update(1, HEAP + 64, 16)))
    assert verdicts(explain()) == []
    [finding] = explain("--double-cl")["findings"]
    assert finding["verdict"] == "false-sharing" and finding["adjacent"] and "128" in finding["advice"]


def test_cheap_findings_and_those_past_the_top_are_counted():
    write_pebs(at_once(FALSE + TRUE + [use._replace(cycles=1) for use in MIXED], 6000))
    assert explain()["left_out"] == {"too_cheap": 1, "too_few_samples": 0, "past_top": 0}
    assert len(explain("--min-percent", 0)["findings"]) == 3
    assert explain("--top", 1)["left_out"] == {"too_cheap": 1, "too_few_samples": 0, "past_top": 1}


@pytest.mark.parametrize("samples, blindness, words", [
    (at_once(update(0, HEAP) + update(1, HEAP + 64), 30), "too-short", "too short"),
    (at_once(update(0, HEAP)), "one-thread", "only one thread"),
    (at_once(update(0, HEAP)) + at_once(update(1, HEAP), start=100 * MS), "never-at-once", "never ran at once"),
])
def test_a_run_that_could_not_show_contention_says_so(samples, blindness, words):
    write_pebs(samples)
    assert explain()["blindness"] == blindness
    assert words in " ".join(c2c("explain").stdout.split())


def test_shared_memory_is_one_line_and_forked_memory_is_two():
    with Writer("perf.data", pebs.events()) as out:
        out.mmap(10, HEAP, 4096)
        out.fork(11, 11, 10, time=1)
        for pid in (10, 11):
            out.mmap(pid, pid << 20, 4096, "/dev/shm/ring", inode=5, shared=True, time=2)
        for time, (pid, base, writes) in at_once(list(itertools.product((10, 11), (HEAP, 0), (0, 1))), start=MS):
            out.sample(out.events[writes], pid=pid, cpu=pid % 2, time=time, addr=(base or pid << 20) + pid % 2 * 8,
                       data_src=SOURCES["store-hit" if writes else "l1"], weight=10)
    [finding] = explain()["findings"]
    assert (finding["verdict"], finding["object"]["kind"], finding["process_count"]) == ("false-sharing", "shared", 2)


def test_the_number_of_jobs_changes_nothing_and_the_text_fits():
    pebs.write("perf.data", samples=60_000, cold_lines=20_000, callchains=True)
    assert explain("-j", 1) == explain("-j", 5)
    lines = c2c("explain", "--layout").stdout.splitlines()
    assert len(lines) > 20 and max(map(len, lines)) <= 100


def test_real_intel_false_sharing_comes_first_without_stray_kernel_lines():
    [finding] = explain("-i", shared_recording("intel-false-sharing.data"))["findings"]
    assert (finding["verdict"], finding["line_count"], finding["snoops"]) == ("false-sharing", 2, 8)


def test_its_fixed_program_has_none():
    assert verdicts(explain("-i", shared_recording("intel-fixed.data"))) == []


def test_a_real_amd_ring_is_true_sharing():
    finding = explain("-i", shared_recording("amd-ring.data"))["findings"][0]
    assert (finding["verdict"], finding["address"]) == ("true-sharing", "0x624b89b17180")


def test_a_report_never_replaces_a_recording(tmp_path):
    write_pebs(at_once(FALSE))
    other = tmp_path / "other.data"
    other.write_bytes(kept := (tmp_path / "perf.data").read_bytes())
    assert "is a recording" in c2c("explain", "--output-report", other, status=1).stderr
    assert other.read_bytes() == kept
