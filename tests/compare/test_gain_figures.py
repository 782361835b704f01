"""What `--gain` works out from a run as it is and a run on one CPU, on recordings whose every sample is chosen."""

import json
import os
import random
from pathlib import Path

import pytest

from support.assembly import DATA, PID, STACK, Program
from support.findings import explain
from support.run import C2C, c2c, run
from support.timer import KERNEL_TICK, PERIOD

FUTEX_WAIT = 0
CODE = """two_loops_f: nop; a: lock inc qword ptr [rdi]; first_loop: dec ecx; jnz a
                            b: lock inc qword ptr [rdi + 128]; second_loop: dec edx; jnz b; ret
          one_loop_f: nop; c: lock inc qword ptr [rdi]; first_count: nop; nop; nop; nop
                              lock inc qword ptr [rdi + 128]; second_count: dec ecx; jnz c; ret
          pthread_mutex_lock_f: nop; lock cmpxchg [rdi], esi; tried: mov eax, 202; syscall; in_futex: ret
          copy_rows_f: nop; copying: nop; ret
          hold_spin_lock_f: nop; d: pause; paused: cmp dword ptr [rdi + 256], 0; jne d; ret
          take_turns_f: nop; e: cmp qword ptr [rdi + 256], rdx; polled: jne e; ret"""


def write_run(program, path, samples, cpus, threads=2):
    """`samples` says how many each thread has at each label. The threads share so many CPUs."""
    with program.recording() as out:
        out.map_kernel()
        for thread in range(threads):
            out.fork(PID, PID + 1 + thread, PID)
            labels = [label for label, count in samples.items() for _ in range(count)]
            random.Random(thread).shuffle(labels)
            for number, label in enumerate(labels):
                registers = {"rdi": DATA, "rsi": FUTEX_WAIT, "rsp": STACK + 0x8000 * thread}
                registers["rcx"] = number * (label != "polled")  # which shows whether a loop gets anywhere
                where = KERNEL_TICK if label == "in_futex" else {}
                program.tick(out, label, registers, tid=PID + 1 + thread, cpu=thread % cpus, **where,
                             time=PERIOD + PERIOD * (number * threads + thread) // cpus)
    os.rename("perf.data", path)


def gain_of(at_once, one_cpu, **on_one_cpu):
    program = Program(CODE).without_labels()
    write_run(program, "at-once.data", at_once, cpus=2)
    write_run(program, "one-cpu.data", one_cpu, cpus=1, **on_one_cpu)
    Path("report.json").write_text(run(C2C.parent / "tests" / "gain_of", "at-once.data", "one-cpu.data").stdout)
    return json.loads(Path("report.json").read_text())


def gains(report):
    return [(pytest.approx(one["gain_percent"], abs=0.01), one["gain_group"]) for one in report["findings"]]


def test_two_loops_of_one_function_have_a_gain_each_and_they_add_up():
    report = gain_of({"first_loop": 600, "second_loop": 400}, {"first_loop": 100, "second_loop": 100})
    assert gains(report) == [(50, None), (30, None)]
    assert report["gain"]["low"] < report["gain"]["percent"] == pytest.approx(80)
    assert report["gain"]["high"] > report["gain"]["explained_percent"] == pytest.approx(80)
    assert explain("-i", "report.json")["gain"] == report["gain"]


def test_findings_in_one_loop_share_a_figure():
    report = gain_of({"first_count": 600, "second_count": 400}, {"first_count": 100, "second_count": 100})
    assert gains(report) == [(80, 1), (80, 1)]
    assert "shares this figure with finding 2" in " ".join(c2c("explain", "-i", "report.json").stdout.split())


def test_the_time_of_a_lock_in_the_kernel_is_part_of_its_gain():
    report = gain_of({"tried": 400, "in_futex": 600}, {"tried": 100})
    assert gains(report) == [(90, None)] and report["gain"]["unexplained"] == []


def test_code_that_is_slower_at_once_and_in_no_finding_is_unexplained():
    report = gain_of({"first_loop": 600, "copying": 400}, {"first_loop": 100, "copying": 100})
    assert gains(report) == [(50, None)]
    assert [(one["function"], round(one["percent"])) for one in report["gain"]["unexplained"]] == [("copy_rows_f", 30)]


@pytest.mark.parametrize("one_cpu, threads, words", [
    ({"first_loop": 100, "paused": 100}, 2, "`hold_spin_lock_f` spins"),
    ({"first_loop": 100, "polled": 300}, 2, "`take_turns_f` spins"),
    ({"first_loop": 100, "copying": 600}, 2, "`copy_rows_f` takes far longer"),
    ({"first_loop": 500}, 2, "for a fixed time"),
    ({"first_loop": 200}, 1, "threads as it is, but"),
])
def test_a_program_that_does_other_work_on_one_cpu_gets_no_number(one_cpu, threads, words):
    report = gain_of({"first_loop": 1000}, one_cpu, threads=threads)
    assert words in report["gain_reason"] and report["gain"] is None
    assert [one["gain_percent"] for one in report["findings"]] == [None]
