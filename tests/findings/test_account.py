"""The account of the threads' time, and what the headline, blindness and the gate make of it."""

import json
import os
import shutil
import struct
from pathlib import Path

import pytest

from support import pebs
from support.assembly import DATA, PID, STACK, Program
from support.findings import explain
from support.machine import two_cpus
from support.perfdata import (MISC_KERNEL, MISC_SWITCH_OUT, MISC_SWITCH_OUT_PREEMPT, Feature, Flag, Machine, Record,
                              Writer)
from support.run import PROGRAMS, ROOT, c2c, compile_to, run
from support.saved import finding, save
from support.timer import PERIOD, STACK_BYTES

TICKS = 1000
SECONDS = TICKS * PERIOD / 1e9  # of one thread
KERNEL = 0xFFFF_FFFF_8100_0000
TRUE_SHARING = ["--fail-over", 5, "--fail-on", "false-sharing,true-sharing"]
CODE = """
    compute_f: nop; nop; computing: ret
    count_f: lock inc qword ptr [rdi]; counted: ret
    wait_for_work_f: pause; paused: ret
    munmap_f: syscall; unmapped: ret
    sched_yield_f: syscall; yielded: ret
    epoll_wait_f: syscall; polled: ret
    release_f: call munmap_f; released: ret
    serve_f: call epoll_wait_f; served: ret
    fill_f: nop; filling: mov [rdi], rax; ret
    """


def charge(out, user, system=0, user_only=False):
    """The recorder's word on the CPU time that the kernel charged, in seconds."""
    out.record(Record.EVENT_UPDATE, b"c2ctime1" + out.words([0, int(user * 1e9), int(system * 1e9), user_only]))


def cores(out, *lists):
    out.feature(Feature.CPU_TOPOLOGY, out.pack("I", 1) + out.string("0-3") + out.pack("I", len(lists))
                + b"".join(map(out.string, lists)))


class Run:
    """Two threads that run side by side. A label stands for a sample there; after "kernel:", for one in the kernel
    that was entered from there."""

    def __init__(self, samples_kernel=True):
        self.program, self.samples_kernel = Program(CODE), samples_kernel
        self.out = self.program.recording(flags=Flag.CONTEXT_SWITCH | Flag.EXCLUDE_KERNEL * (not samples_kernel))

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.out.close()

    @staticmethod
    def stamp(thread, tick):
        return dict(pid=PID, tid=PID + thread, cpu=thread, time=pebs.START_NS + tick * PERIOD)

    def switch(self, thread, tick, misc=0):
        self.out.stamped(Record.SWITCH, b"", misc, **self.stamp(thread, tick))

    def tick(self, thread, tick, label):
        labels, stamp = self.program.labels, self.stamp(thread, tick)
        in_kernel, _, label = label.rpartition(":")
        stack = [labels["released"]] if label == "unmapped" else []
        if not in_kernel:
            self.program.tick(self.out, label, {"rdi": DATA + 8 * thread}, stack, **stamp)
        elif self.samples_kernel:
            registers = {"rip": labels[label], "rsp": STACK}
            block = self.out.words([2, *(registers.get(name, 0) for name in self.out.names)])
            copy = self.out.words([STACK_BYTES, *stack]).ljust(8 + STACK_BYTES, b"\0") + self.out.words([STACK_BYTES])
            self.out.sample(ip=KERNEL, misc=MISC_KERNEL, regs_user=block, stack_user=copy, **stamp)

    def work(self, *labels, ticks=range(TICKS), threads=(0, 1)):
        """The labels take turns."""
        for tick in ticks:
            for thread in threads:
                self.tick(thread, tick, labels[tick % len(labels)])


def rows(report, state="running"):
    return {row["kind"]: row for row in report["account"] if row["state"] == state}


def seconds(report, state="running"):
    return {kind: row["seconds"] for kind, row in rows(report, state).items() if row["seconds"] > 0.005}


def text(*arguments):
    return " ".join(c2c("explain", *arguments).stdout.split())


def test_each_second_of_running_is_in_one_row_with_its_code():
    with Run() as one:
        one.work(*["counted"] * 3, *["computing"] * 2, "paused", "kernel:yielded", *["kernel:unmapped"] * 2,
                 "kernel:filling")
    report = explain()
    assert seconds(report) == pytest.approx({"contended": 0.3, "examined": 0.2, "spinning": 0.2, "kernel": 0.3},
                                            abs=0.015)
    code = {kind: [(place["call"], place["function"]) for place in row["code"]] for kind, row in rows(report).items()}
    assert code["contended"] == [(None, "count_f")] and code["examined"][0] == (None, "compute_f")
    assert set(code["spinning"]) == {(None, "wait_for_work_f"), ("sched_yield_f", "sched_yield_f")}
    assert [call for call, _ in code["kernel"]] == ["munmap_f", "page faults and interrupts"]
    assert "in the kernel 30% (munmap_f 20%, page faults and interrupts 10%)" in text()
    assert "1 finding in the 70% of the CPU time that was examined" in text()


def test_the_rows_do_not_depend_on_which_findings_are_shown():
    with Run() as one:
        one.work("counted", "computing")
    assert seconds(explain("--min-percent", 90)) == pytest.approx(seconds(explain()))


def test_a_clean_result_reads_as_clean():
    program = Program(CODE)
    with program.recording() as out:
        for tick in range(TICKS):
            for thread in 0, 1:
                program.tick(out, "counted", {"rdi": DATA + 1024 * thread}, **Run.stamp(thread, tick))
    assert text() == ("No contention was seen in 2000 samples of 2 threads over 0.50 s. All of the CPU time was "
                      "examined. Running 1.0 s examined, not contended 100%")
    assert explain()["unexplained_atomics"][0]["function"] == "count_f"


def test_waiting_is_for_a_cpu_or_by_the_place_of_the_sleep():
    with Run() as one:
        one.work("computing", ticks=range(400))
        one.switch(1, 400, MISC_SWITCH_OUT | MISC_SWITCH_OUT_PREEMPT)
        one.work("computing", ticks=range(400, TICKS + 1), threads=[0])
        one.switch(1, 500)
        one.switch(1, 500, MISC_SWITCH_OUT)
        labels, asleep_since = one.program.labels, one.stamp(1, 500)["time"]
        one.out.record(Record.EVENT_UPDATE, b"c2cpoll1" + one.out.words([0, asleep_since, labels["polled"], STACK, 0])
                       + struct.pack("<4iQ", PID, PID + 1, 0, 0, labels["served"]))
    report = explain()
    assert seconds(report, "waiting") == pytest.approx({"cpu": 0.05, "other": 0.25})
    assert [(place["call"], place["seconds"]) for place in rows(report, "waiting")["other"]["code"]] == [
        ("epoll_wait_f", pytest.approx(0.25))]


def test_a_thread_that_has_ended_does_not_wait():
    with Run() as one:
        one.work("computing", ticks=range(400))
        one.out.stamped(Record.EXIT, bytes(24), **one.stamp(1, 400))
        one.switch(1, 400, MISC_SWITCH_OUT)
        one.work("computing", ticks=range(400, TICKS), threads=[0])
    assert seconds(explain(), "waiting") == {}


@pytest.mark.parametrize("leaving, blamed", [(MISC_SWITCH_OUT_PREEMPT, True), (0, False)])
def test_idle_cpus_are_blamed_on_other_work_only_if_the_threads_waited_for_one(leaving, blamed):
    with Run() as one:
        one.work("computing", ticks=range(150))
        one.switch(1, 150, MISC_SWITCH_OUT | leaving)
        one.work("computing", ticks=range(150, TICKS), threads=[0])
        one.switch(1, 350)
        one.switch(1, 350, MISC_SWITCH_OUT)
    assert ("other work" in text()) == blamed


def test_a_mostly_idle_program_that_is_preempted_for_a_moment_does_not_blame_other_work():
    with Run() as one:
        one.work("computing", ticks=range(100))
        for thread in 0, 1:
            one.switch(thread, 100, MISC_SWITCH_OUT | MISC_SWITCH_OUT_PREEMPT)
            one.switch(thread, 140)
            one.switch(thread, 140, MISC_SWITCH_OUT)
            one.switch(thread, 5000)
        one.work("computing", ticks=range(5000, 5100))
    assert "for a CPU" in text() and "other work" not in text()


@pytest.mark.parametrize("samples_kernel", [True, False])
@pytest.mark.parametrize("in_kernel, status", [(4, 0), (24, 1), (96, 1)])
def test_true_sharing_cannot_be_ruled_out_in_the_kernel(samples_kernel, in_kernel, status):
    with Run(samples_kernel) as one:
        one.work(*["computing"] * (100 - in_kernel), *["kernel:unmapped"] * in_kernel, ticks=range(2001))
    c2c("explain", "--output-report", "saved.json", *TRUE_SHARING, status=status)
    share = f"{100 - in_kernel}%" if in_kernel < 90 else "4.0%"
    assert text().replace("4.1%", "4.0%").startswith(f"No contention was seen in the {share} of the CPU time that was")
    for path in "perf.data", "saved.json":
        assert ("record with -u" in c2c("explain", "-i", path, *TRUE_SHARING, status=status).stderr) == bool(status)
        c2c("diff", "saved.json", path, *TRUE_SHARING, status=status)
        c2c("explain", "-i", path, "--fail-over", 5)


def test_a_run_of_user_code_alone_passes_whatever_the_kernel_took():
    with Run(samples_kernel=False) as one:
        one.work("computing", "kernel:unmapped")
        charge(one.out, SECONDS, SECONDS, user_only=True)
    c2c("explain", "--output-report", "saved.json", *TRUE_SHARING)
    c2c("explain", "-i", "saved.json", *TRUE_SHARING)


def hardware_run(flags, **charged):
    events = pebs.events()
    for event in events:
        event.flags |= Flag.CONTEXT_SWITCH | flags
    with Writer("perf.data", events, Machine.even(2, 1)) as out:
        out.mmap(PID, pebs.HEAP, 1 << 20)
        for tick in range(TICKS + 1):
            for thread in 0, 1:
                out.sample(addr=pebs.HEAP + 4096 * thread, weight=50, data_src=pebs.SOURCES["llc"],
                           **Run.stamp(thread, tick))
        charge(out, **charged)


@pytest.mark.parametrize("flags, expected", [(0, {"hardware": 1}),
                                             (Flag.EXCLUDE_KERNEL, {"hardware": 0.6, "kernel": 0.4})])
def test_hardware_examines_the_kernel_unless_that_was_left_out(flags, expected):
    hardware_run(flags, user=0.6, system=0.4)
    assert seconds(explain()) == pytest.approx(expected)
    c2c("explain", *TRUE_SHARING, status=int("kernel" in expected))


def test_the_return_from_a_system_call_is_not_taken_for_code_that_was_not_decoded():
    """The CPU mispredicts it, and the caller cannot tell what ran last in another binary."""
    Path("library.s").write_text(".globl seek\n.type seek, %function\nseek: .cfi_startproc\nsyscall\nret\n"
                                 ".cfi_endproc\n.size seek, .-seek\n")
    library = Path(compile_to("library.so", "library.s", "-shared", "-nostdlib", compiler="x86_64-linux-gnu-gcc"))
    start = int(run("x86_64-linux-gnu-nm", "-D", library).stdout.split()[0], 16)
    for calls_kernel in True, False:
        program, base = Program("work_f: nop; nop; working: call rax; returned: ret"), 0x5000_0000
        program.labels["sought"] = base + start + 2
        with program.recording() as out:
            out.mmap(PID, base, 1 << 16, library.resolve(), inode=2, prot="rx")
            for tick in range(TICKS):
                label = ["working", "returned", "sought" if calls_kernel else "working"][tick % 3]
                for thread in 0, 1:
                    program.tick(out, label, {}, [program.labels["returned"]], **Run.stamp(thread, tick))
        assert explain()["blindness"] == (None if calls_kernel else "undecoded")


@pytest.mark.parametrize("timer", [True, False])
@pytest.mark.parametrize("unsampled, blindness, warned", [
    (0, None, False), (0.2, None, True), (1, "not-sampled", False)])
def test_the_samples_are_held_against_the_time_that_was_charged(timer, unsampled, blindness, warned):
    if timer:
        with Run() as one:
            one.work("computing")
            charge(one.out, 2 * SECONDS + unsampled)
    else:
        hardware_run(0, user=2 * SECONDS + unsampled)
    report = explain()
    assert report["blindness"] == blindness
    assert sum(seconds(report).values()) == pytest.approx(2 * SECONDS + unsampled, abs=0.005)
    assert ("could not be sampled" in c2c("explain", "--fail-over", 5, status=int(bool(blindness))).stderr) == warned
    assert explain("--time", "0%-50%")["blindness"] == blindness
    assert explain("--pid", PID)["blindness"] is None


def test_the_kernels_work_as_tasks_end_is_no_sign_of_a_child_that_was_missed():
    with Run() as one:
        one.work("computing")
        charge(one.out, 2 * SECONDS, SECONDS)
    report = explain()
    assert report["blindness"] is None and seconds(report)["not-sampled"] == pytest.approx(SECONDS, abs=0.005)


def test_nor_is_the_time_between_many_short_processes():
    with Run() as one:
        one.work("computing")
        for pid in range(100, 2100):
            one.out.exit(pid, pid, 1)
        charge(one.out, 2 * SECONDS + 0.6)
    assert not c2c("explain", "--fail-over", 5).stderr


def test_time_that_a_host_took_away_is_in_no_row():
    with Run() as one:
        one.work("computing", ticks=[*range(400), *range(600, TICKS)])
        charge(one.out, 0.8)
    assert seconds(explain()) == pytest.approx({"examined": 0.8})


@pytest.mark.parametrize("lists, one_core", [(["0-1", "2-3"], True), (["0,2", "1,3"], False)])
@pytest.mark.parametrize("labels, elsewhere", [(["counted"], 3), (["counted"] + ["computing"] * 30, 0)])
def test_sharing_between_hyperthreads_has_no_cost_and_does_not_pass(lists, one_core, labels, elsewhere):
    with Run() as one:
        one.work(*labels)
        cores(one.out, *lists)
    done = c2c("explain", "--fail-over", 5, status=1 if one_core else elsewhere)
    assert done.stdout.startswith("1. False sharing, cost unknown") == one_core
    assert ("cannot pass sharing between hyperthreads" in done.stderr) == one_core
    assert ("costs" in c2c("explain", "--format", "sarif").stdout.partition('"results"')[2]) != one_core
    c2c("explain", "--output-report", "saved.json")
    c2c("diff", "--fail-over", 5, "saved.json", "saved.json", status=int(one_core))
    c2c("explain", "-i", "saved.json", "--fail-over", 5, "--ignore", "count_f")


def test_threads_that_kept_to_one_core_of_several_are_known_by_their_cpus():
    with Run() as one:
        one.work("counted")
        one.work("computing", threads=[2])
        cores(one.out, "0-1", "2-3")
    assert [found["one_core"] for found in explain()["findings"]] == [True]


def test_a_clean_run_on_one_core_passes_with_a_note():
    with Run() as one:
        one.work("computing")
        cores(one.out, "0-1", "2-3")
    assert "hyperthreads of one core" in c2c("explain", "--fail-over", 5).stderr


def test_saved_accounts_are_read_back_and_add_up():
    with Run() as one:
        one.work("computing", "kernel:unmapped")
    c2c("explain", "--output-report", "saved.json")
    assert explain("-i", "saved.json")["account"] == explain()["account"] and text("-i", "saved.json") == text()
    assert seconds(explain("-i", "saved.json", "-i", "perf.data")) == pytest.approx({"examined": 1, "kernel": 1})


def test_a_file_that_was_saved_without_an_account_opens_and_claims_none():
    assert explain("-i", ROOT / "tests" / "data" / "schema-1.json")["account"] == []
    older = save("older.json", origins={"kernel": 96_000, "no-access": 4000})
    assert "examined" not in text("-i", older)
    c2c("explain", "-i", older, *TRUE_SHARING, status=1)
    newer = save("newer.json", finding(), account=[{"state": "running", "kind": "examined", "seconds": 1}])
    assert explain("-i", older, "-i", newer)["account"] == []


@pytest.mark.parametrize("row", [{"seconds": -1}, {"seconds": "1"}, {"seconds": 1e300}, {"kind": "dancing"}])
def test_a_wrong_row_is_refused(row):
    path = save("saved.json", account=[{"state": "running", "kind": "examined", "seconds": 1, **row}])
    assert ".account[0]" in c2c("explain", "-i", path, status=1).stderr


@pytest.fixture(scope="module")
def timed(tmp_path_factory):
    """It takes 0.3 s of CPU time."""
    return compile_to(tmp_path_factory.mktemp("account") / "timed", PROGRAMS / "set_cpu_time.c", "-O2", "-pthread")


@pytest.mark.live
def test_a_child_that_may_not_be_sampled_is_not_missed(timed):
    """The kernel guards a program that changes its user, or that its user may not read."""
    two_cpus()
    guarded = shutil.copy(timed, "./guarded")
    if os.geteuid() == 0:
        os.chown(guarded, 65534, -1)
    os.chmod(guarded, 0o4111)
    c2c("run", "--sampler", "timer", "--output-report", "report.json", "--", "sh", "-c", f"{timed}; {guarded}")
    report = json.loads(Path("report.json").read_text())
    workers = {tid for found in report["findings"] for access in found["accesses"] for tid in access["tids"]}
    assert report["blindness"] == "not-sampled" or len(workers) == 4  # where the kernel lets both be sampled
    assert sum(seconds(report).values()) > 0.95 * 0.6


@pytest.mark.live
def test_the_recording_says_that_user_code_alone_was_asked_for():
    for options in [], ["-u"]:
        c2c("record", *options, "--", "true")
        assert explain()["user_only"] == bool(options)
