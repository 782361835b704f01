"""Runs that could not have shown contention: each names its cause, fails the gate, and fixes nothing in a diff."""

import json
import os
from pathlib import Path

import pytest

from support import pebs
from support.assembly import Program
from support.findings import explain, run_program, step_program, step_workload
from support.machine import two_cpus
from support.perfdata import MISC_KERNEL, MISC_SWITCH_OUT, MISC_SWITCH_OUT_PREEMPT, Flag, Machine, Record, Writer
from support.recorder import record, started
from support.run import PROGRAMS, c2c, compile_to, shared_recording
from support.saved import finding, save
from support.timer import PERIOD, X86_64, TimerWriter
from support.workloads import workloads

STEP_NS = 100_000
STEPS = 1000


def words(text):
    return " ".join(text.split())


def assert_blind(path, cause, phrase):
    report = json.loads(c2c("explain", "-i", path, "--format", "json", "--fail-over", 5, status=1).stdout)
    assert report["blindness"] == cause and phrase in report["blindness_reason"]
    done = c2c("explain", "-i", path, "--fail-over", 5, status=1)
    assert words(done.stdout).startswith(f"This run cannot be judged: {report['blindness_reason']}.")
    assert phrase in words(done.stderr)
    Path("again.json").write_text(json.dumps(report))
    before = save("before.json", finding(), sampler=report["sampler"], cost_unit=report["cost_unit"])
    for after in path, "again.json":
        diff = json.loads(c2c("diff", "--format", "json", "--fail-over", 5, before, after, status=1).stdout)
        assert [change["change"] for change in diff["changes"]] == ["unknown"]
        assert diff["after"]["blindness"] == cause


def assert_passes(path):
    assert json.loads(c2c("explain", "-i", path, "--format", "json", "--fail-over", 5).stdout)["blindness"] is None


class Loads(Writer):
    """A hardware recording of a command whose threads each load from a line of their own."""

    def __init__(self, threads=2):
        events = pebs.events()
        events[0].flags |= Flag.CONTEXT_SWITCH | Flag.ENABLE_ON_EXEC
        super().__init__("perf.data", events, Machine.even(2, 1))
        self.comm(pebs.PID, "server", time=1, is_exec=True)
        self.mmap(pebs.PID, pebs.HEAP, 1 << 20, time=1)
        for thread in range(1, threads):
            self.fork(pebs.PID, pebs.PID + thread, pebs.PID, time=2)

    @staticmethod
    def stamp(step, thread, cpu):
        return dict(pid=pebs.PID, tid=pebs.PID + thread, cpu=cpu, time=pebs.START_NS + step * STEP_NS)

    def load(self, step, thread, cpu, cycles=50):
        self.sample(addr=pebs.HEAP + 4096 * thread, weight=cycles, data_src=pebs.SOURCES["llc"],
                    **self.stamp(step, thread, cpu))

    def turn(self, steps, thread, cpu, leaving):
        self.stamped(Record.SWITCH, b"", **self.stamp(steps.start, thread, cpu))
        for step in steps:
            self.load(step, thread, cpu)
        self.stamped(Record.SWITCH, b"", MISC_SWITCH_OUT | leaving, **self.stamp(steps.stop, thread, cpu))

    def steady(self, cycles=lambda step: 50):
        for step in range(STEPS):
            for thread in 0, 1:
                self.load(step, thread, thread, cycles(step))


@pytest.mark.parametrize("origins, cause", [
    ({"generated-code": 21}, "no-code"), ({"no-binary": 11, "generated-code": 10}, "no-code"),
    ({"unknown-instruction": 21}, "undecoded"), ({"lost-register": 11, "no-binary": 10}, "undecoded")])
def test_over_a_fifth_of_user_time_must_not_be_undecoded(origins, cause):
    assert_blind(save("run.json", origins={**origins, "no-access": 79, "kernel": 900}), cause, "21% of user time")
    assert_passes(save("run.json", origins={**origins, "no-access": 84}))


@pytest.mark.parametrize("lost, unknown, step", [(20, 10, "record for longer"), (10, 20, "not stripped")])
def test_the_next_step_fits_most_of_what_was_not_decoded(lost, unknown, step):
    origins = {"lost-register": lost, "unknown-instruction": unknown, "no-access": 70}
    assert_blind(save("run.json", origins=origins), "undecoded", step)


@pytest.mark.live
def test_a_32_bit_program_is_not_decoded_and_its_hot_code_is_named():
    Path("spin.s").write_text(""".globl _start
        .type _start, @function
        _start: mov $-1, %ecx
        1: incl (%esp); dec %ecx; jnz 1b
        mov $1, %eax; xor %ebx, %ebx; int $0x80
        .size _start, . - _start
        """)
    compile_to("spin", "spin.s", "-m32", "-nostdlib", "-static", compiler="x86_64-linux-gnu-gcc")
    try:
        with started("./spin"):
            pass
    except OSError:
        pytest.skip("this machine does not run 32-bit x86 programs")
    report = run_program("sh", "-c", "taskset -c %d ./spin & taskset -c %d ./spin; wait" % tuple(two_cpus()),
                         options=["--duration", 0.3])
    assert_blind("perf.data", "undecoded", "of user time")
    assert report["undecoded"][0]["function"] == "_start" and report["undecoded"][0]["cost_percent"] > 50
    assert "_start" in c2c("explain").stdout.partition("The hottest code that was not decoded")[2]


@pytest.mark.parametrize("pages, passes", [({1: 1, 2: 2}, True), ({1: 1, 2: 1}, False), ({1: 1}, False), ({}, False)])
def test_loads_that_lose_their_address_pass_only_if_each_thread_was_seen_in_memory_of_its_own(pages, passes):
    program = Program("walk_f: nop; before: mov rax, [rax]; after: ret; idle_f: nop; nop; idling: ret")
    with program.recording() as out:
        for step in range(STEPS):
            for tid in 1, 2:
                label = "idling" if pages and tid not in pages else "before" if pages and step % 300 == 0 else "after"
                program.tick(out, label, {"rax": 4096 * pages.get(tid, 0) + 8 * (step // 300)}, tid=tid, cpu=tid,
                             time=pebs.START_NS + step * PERIOD)
    c2c("explain", "--output-report", "saved.json")
    for path in "perf.data", "saved.json":
        assert_passes(path) if passes else assert_blind(path, "undecoded", "of user time")


@pytest.mark.parametrize("lost, blind", [(499, False), (550, True)])
def test_over_a_fifth_of_the_samples_must_not_be_lost(lost, blind):
    with Loads() as out:
        out.steady()
        out.lost(lost)
    assert_blind("perf.data", "lost-samples", "22% of all") if blind else assert_passes("perf.data")


@pytest.mark.parametrize("killed", [False, True])
def test_a_file_that_was_not_finished_never_passes(killed):
    with Loads() as out:
        out.steady()
        end = out.tell()
    assert_passes("perf.data")
    with open("perf.data", "r+b") as file:
        file.truncate(end if killed else end - 1000)
        file.seek(48)  # the size of the data, which a recorder writes last
        file.write(bytes(8 * killed))
    assert_blind("perf.data", "cut-off", "cut off")


@pytest.mark.parametrize("leaving, blind", [(MISC_SWITCH_OUT_PREEMPT, True), (0, False)])
def test_threads_that_take_turns_are_blind_only_if_they_were_kept_waiting(leaving, blind):
    with Loads() as out:
        for cpu in 0, 1:
            for start in range(20 * cpu, STEPS, 40):
                out.turn(range(start, start + 20), cpu, cpu, leaving)
    assert_blind("perf.data", "busy-machine", "busy machine") if blind else assert_passes("perf.data")


def test_threads_that_only_wait_for_each_other_pass():
    with Loads(threads=8) as out:
        for cpu in 0, 1:
            for turn, start in enumerate(range(0, STEPS, 20)):
                out.turn(range(start, start + 20), 4 * cpu + turn % 4, cpu, MISC_SWITCH_OUT_PREEMPT)
    assert_passes("perf.data")


@pytest.mark.live
def test_a_run_beside_busy_loops_never_passes(built):
    """The loops crowd only the second thread's CPU. On both, a scheduler may well run the threads in step."""
    program = built(workloads()["struct_fields"], fixed=True)
    loops = [started("taskset", "-c", two_cpus()[1], "sh", "-c", "while :; do :; done") for _ in range(4)]
    with loops[0], loops[1], loops[2], loops[3]:
        record("--duration", 0.6, "--", program, 1000)
    assert_blind("perf.data", "busy-machine", "busy machine")


@pytest.mark.parametrize("child_ends", [False, True])
def test_a_command_must_outlive_what_it_started(child_ends):
    with Loads() as out:
        out.fork(9000, 9000, pebs.PID, time=3)
        out.steady()
        for pid, tid in [(pebs.PID, pebs.PID), (pebs.PID, pebs.PID + 1), (9000, 9000)][:2 + child_ends]:
            out.exit(pid, tid, 2 * pebs.START_NS)
    assert_passes("perf.data") if child_ends else assert_blind("perf.data", "left-running", "1 thread")


@pytest.mark.live
def test_run_fails_the_gate_if_the_command_leaves_a_process_behind():
    os.mkfifo("release")
    try:
        c2c("run", "--fail-over", 5, "--", "sh", "-c", "cat release >/dev/null 2>&1 &", status=1)
    finally:
        Path("release").write_text("")
    assert_blind("perf.data", "left-running", "still ran")


def test_a_few_heavy_samples_cannot_be_compared_with_a_limit():
    with Loads() as out:
        out.steady(lambda step: 100 * (step % 200 == 0))
    assert explain()["effective_samples"] == 10
    assert_blind("perf.data", "few-weighted-samples", "leave room for 27.8%")  # Wilson's bound for 0 of 10
    c2c("explain", "--fail-over", 30)
    before = save("before.json", finding(percent=20), sampler="pmu", cost_unit="cycles")
    assert c2c("diff", before, "perf.data").stdout.splitlines()[1].startswith("unknown")


def test_a_finding_that_rests_on_a_few_heavy_samples_is_blind_at_any_limit():
    with Loads() as out:
        for step in range(STEPS):
            for thread in 0, 1:
                out.sample(out.events[step % 2], addr=pebs.HEAP + 8 * thread, weight=100 * (step % 200 == 0),
                           data_src=pebs.SOURCES["store-hit" if step % 2 else "local-hitm"],
                           **out.stamp(step, thread, thread))
    report = explain()
    assert report["findings"] and "as good as 10" in report["blindness_reason"]


def test_a_real_fix_that_leaves_few_slow_loads_is_fixed():
    assert "1 fixed" in c2c("diff", *map(shared_recording, ["intel-false-sharing.data", "intel-fixed.data"])).stdout


@pytest.mark.parametrize("samples, limit, status", [(100, 5, 1), (100, 10, 0), (10_000, 5, 0), (100, 3, 3)])
def test_a_share_passes_only_if_its_whole_range_is_within_the_limit(samples, limit, status):
    """Wilson's 95% interval for 4 of 100 is from 1.6% to 9.8%."""
    saved = save("run.json", finding(percent=4), sampler="pmu", effective_samples=samples)
    text = c2c("explain", "-i", saved, "--fail-over", limit, status=status).stdout
    assert ("4.0% (1.6% to 9.8%)" in text) == (samples == 100)
    assert ("too few samples" in words(text)) == (status == 1)


def test_a_real_cost_from_few_samples_has_its_range():
    text = c2c("explain", "-i", shared_recording("amd-ring.data"), "--fail-over", 50, status=1).stdout
    assert "% to " in text.splitlines()[0]


@pytest.mark.parametrize("samples_kernel", [False, True])
def test_shares_are_of_all_cpu_time_whether_or_not_the_kernel_is_sampled(samples_kernel):
    flags = Flag.CONTEXT_SWITCH | Flag.EXCLUDE_KERNEL * (not samples_kernel)
    with TimerWriter("perf.data", X86_64, flags=flags) as out:
        stamp = dict(pid=10, cpu=0)
        out.stamped(Record.SWITCH, b"", time=pebs.START_NS, **stamp)
        for tick in range(1, 1002):
            in_user = tick % 10 == 1
            if in_user or samples_kernel:
                out.tick({"rip": 0x1000}, time=pebs.START_NS + tick * PERIOD, **stamp,
                         **({} if in_user else {"misc": MISC_KERNEL}))
    assert explain()["cost"] == pytest.approx(1000 * PERIOD, rel=0.002)


def test_atomic_instructions_that_no_finding_explains_are_listed(built):
    assert step_workload(built, workloads()["one_counter"])["unexplained_atomics"] == []
    report = step_program(compile_to("./private", PROGRAMS / "private_atomics.c", "-O2", "-pthread"))
    hottest = report["unexplained_atomics"][0]
    assert report["findings"] == [] and hottest["function"] == "count_alone" and hottest["cost_percent"] > 20
