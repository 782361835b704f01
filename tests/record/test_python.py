"""CPython, as the recorder reads it. Where times are compared, threads wait on any CPU."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support import pythons
from support.findings import explain, run_program
from support.machine import once_more, two_cpus
from support.run import PROGRAMS, c2c, need, perf, run

pytestmark = pytest.mark.live
WAITS = PROGRAMS / "python_waits.py"
FEW_POLLS = "it rests on a few dozen polls, which a stalled machine delays"


def python(release):
    return pythons.interpreter(release) or pytest.skip(f"no python{release} here, nor from conda-forge by micromamba")


def line_of(mark):
    return next(number for number, line in enumerate(WAITS.read_text().splitlines(), 1) if mark in line)


def record(*command, **options):
    """The ns that the program's own clock measured, and the report."""
    return 1e9 * float(c2c("record", "--sampler", "timer", "--", *command, 0.5, **options).stdout), explain()


def row(report, kind):
    return 1e9 * sum(row["seconds"] for row in report["account"] if row["kind"] == kind)


def check_lock(finding):
    assert finding["object"]["name"] in ("books[].guard", "ledger.guard")
    waiter = finding["lock"]["waiters"][0]
    assert (waiter["function"], waiter["file"], waiter["line"]) == ("réserve", str(WAITS), line_of("waits here"))


@pytest.mark.parametrize("release, kind", [("3.13t", "lock"), ("3.14t", "rlock"), ("3.13", "lock")])
@once_more(FEW_POLLS)
def test_a_lock_has_its_name_its_line_and_its_threads(release, kind):
    clock, report = record(python(release), WAITS, kind)
    finding = report["findings"][0]
    check_lock(finding)
    assert clock / 2 < finding["lock"]["wait_ns"] < clock * 2
    assert "clerk number 1 of the ledger" in {thread["name"] for access in finding["accesses"]
                                              for thread in access["threads"]}


@once_more(FEW_POLLS)
def test_a_python_that_another_starts_on_another_cpu_is_read():
    """The records of the lower CPU are read first: here the child's exec, before its fork."""
    first, second = two_cpus()
    start = ("import os, sys\nif os.fork(): sys.exit(os.wait()[1])\n"
             f"os.sched_setaffinity(0, [{first}]); os.execv(sys.argv[1], sys.argv[1:])")
    check_lock(record(need("taskset"), "-c", second, python("3.14t"), "-c", start, python("3.14t"), WAITS,
                      "lock")[1]["findings"][0])


def test_no_key_or_value_is_kept_and_perf_opens_the_recording():
    report = record(python("3.14t"), WAITS, "lock")[1]
    log = Path("perf.data.jit").read_bytes()
    assert "réserve".encode() in log and b"secret" not in log + Path("perf.data").read_bytes()
    assert len(perf("script", "-F", "tid").stdout.split()) >= report["samples"] > 0


@pytest.mark.parametrize("release, advice", [("3.13", "free-threaded build"), ("3.14t", "turned it back on")])
@once_more(FEW_POLLS)
def test_the_gil_is_the_finding_with_its_wait_and_holder(release, advice):
    clock, report = record(python(release), WAITS, "gil", env=os.environ | {"PYTHON_GIL": "1"})
    finding = report["findings"][0]
    assert finding["object"]["title"] == "the GIL" and advice in finding["advice"]
    assert clock / 2 < finding["lock"]["wait_ns"] < clock * 1.5
    holder = finding["lock"]["holders"][0]
    assert (holder["function"], holder["line"]) == ("crunch", line_of("computes here"))
    other = next(row for row in report["account"] if row["kind"] == "other")
    assert "crunch" not in [place["function"] for place in other["code"] if 1e9 * place["seconds"] > clock / 4]


@once_more(FEW_POLLS)
def test_the_gil_of_any_release_is_found():
    clock, report = record(sys.executable, WAITS, "gil")
    finding = report["findings"][0]
    assert finding["object"]["title"] == "the GIL" and clock / 2 < finding["lock"]["wait_ns"] < clock * 1.5


@once_more(FEW_POLLS)
def test_pauses_are_a_row_of_the_account():
    clock, report = record(python("3.14t"), WAITS, "pause")
    assert clock / 4 < row(report, "paused") < clock * 1.5


def test_waiting_for_work_is_no_lock():
    report = record(python("3.14t"), WAITS, "idle")[1]
    assert row(report, "lock") < row(report, "other") / 10


@once_more(FEW_POLLS)
def test_a_stripped_interpreter_in_a_container_is_read_on_attaching():
    original = python("3.14t")
    shutil.copy(original, "python3")
    run(need("strip"), "python3")
    isolated = [need("unshare"), "--user", "--pid", "--fork", "--kill-child"]
    if subprocess.run([*isolated, "true"], capture_output=True).returncode:
        pytest.skip("this machine does not allow namespaces")
    with subprocess.Popen([*isolated, "./python3", WAITS, "lock", "60"],
                          env=os.environ | {"PYTHONHOME": str(original.parents[1])}) as program:
        try:
            c2c("record", "--sampler", "timer", "--duration", 1, "-p", program.pid)
        finally:
            program.kill()
    check_lock(explain()["findings"][0])


@once_more("it needs two CPUs that run at once")
def test_a_shared_objects_count_is_named_with_its_line():
    report = run_program(python("3.14t"), pythons.PROGRAMS / "global_table.py", options=["--duration", "0.6"])
    finding = report["findings"][0]
    assert finding["verdict"] == "true-sharing"
    assert finding["object"]["title"] == "the reference count of WEIGHTS (a list)"
    costliest = max(finding["accesses"], key=lambda access: access["cost_percent"])
    assert "WEIGHTS[" in Path(costliest["file"]).read_text().splitlines()[costliest["line"] - 1]
