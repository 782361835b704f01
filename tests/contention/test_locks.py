"""Time in the kernel and asleep on locks, in real programs. A clock around the lock call gives the true sleep."""

import json
import os
import shutil
import tempfile
from pathlib import Path

import pytest

from support.findings import explain, skip_unless_at_once
from support.machine import once_more, two_cpus
from support.run import C2C, PROGRAMS, c2c, compile_to, need, perf, run
from support.workloads import workloads

pytestmark = pytest.mark.live

NOBODY = {"user": 65534, "group": 65534, "extra_groups": []}


@pytest.fixture(scope="module")
def programs():
    """A directory that any user may run programs from."""
    with tempfile.TemporaryDirectory() as directory:
        os.chmod(directory, 0o755)
        shutil.copy(C2C, directory)
        yield Path(directory)


def lock_kinds(programs, *flags):
    output = programs / "".join(["lock_kinds", *flags])
    if not output.exists():
        compile_to(output, PROGRAMS / "lock_kinds.cc", "-std=c++17", "-pthread", "-O2", *flags, compiler="g++")
    return output


def record(*command, options=("--sampler", "timer"), unprivileged=False):
    """The command's output, and the report on it. The recording is left in perf.data."""
    two_cpus()
    with tempfile.TemporaryDirectory() as home:
        os.chmod(home, 0o777)
        recorder = Path(command[0]).with_name(C2C.name)
        done = run(recorder, "record", *options, "--", *command, cwd=home, env=os.environ | {"HOME": home},
                   **(NOBODY if unprivileged and os.getuid() == 0 else {}))
        shutil.copy(Path(home) / "perf.data", "perf.data")
    return done.stdout, explain()


def the_lock(report):
    finding = report["findings"][0]
    assert finding["verdict"] == "true-sharing" and finding["lock"]
    return finding


def functions(parties):
    return [party["function"].split("(")[0].split("::")[-1] for party in parties if party["function"]]


@pytest.mark.parametrize("kind, waiters, holder, unprivileged", [
    ("mutex", {"take_mutex"}, "crunch", False),
    ("mutex", {"take_mutex"}, "crunch", True),
    ("rwlock", {"take_to_read", "take_to_write"}, "crunch", False),
    ("processes", {"take_between_processes"}, "crunch", True),
    ("idle", {"take_and_idle"}, "crunch", False),
    ("nap", {"take_and_nap"}, "nap", True),
])
@once_more("it rests on a few dozen polls, which a stalled machine delays")
def test_a_lock_that_is_held_long_shows_its_sleep_waiters_and_holder(programs, kind, waiters, holder, unprivileged):
    """The causes of sleeps are sampled, so their time only has the clock's magnitude. Fixed inputs check the sums."""
    clock, report = record(lock_kinds(programs), kind, unprivileged=unprivileged)
    finding = the_lock(report)
    assert float(clock) / 2 < finding["wait_percent"] < float(clock) * 1.5
    lock = finding["lock"]
    assert lock["cause"] == "held-long" and "held too long" in finding["advice"]
    assert set(functions(lock["waiters"])) == waiters
    assert functions(lock["holders"])[0] == holder
    assert lock["holders"][0]["asleep"] == (kind == "nap")
    assert lock["holders"][0]["inferred"] == (kind == "rwlock")


def test_a_poll_is_unwound_through_frame_pointers(programs):
    finding = the_lock(record(lock_kinds(programs, "-O0"), "member")[1])
    assert functions(finding["lock"]["waiters"]) == ["take_member"]
    assert finding["object"]["kind"] == "heap"


def test_a_mutex_is_known_without_any_symbol(programs):
    program = lock_kinds(programs, "-static", "-s")
    assert the_lock(record(program, "mutex")[1])["lock"]["cause"] == "held-long"
    assert [finding for finding in record(program, "work")[1]["findings"] if finding["lock"]] == []


@pytest.mark.parametrize("kind, name", [("mutex", "PLAIN"), ("rwlock", "READERS_AND_WRITER")])
@once_more("it rests on a few dozen polls, which a stalled machine delays")
def test_rusts_locks(programs, kind, name):
    program = programs / "lock_kinds_rust"
    if not program.exists():
        compile_to(program, PROGRAMS / "lock_kinds.rs", "-O", "--edition=2021", compiler="rustc")
    finding = the_lock(record(program, kind)[1])
    assert name in finding["object"]["name"]
    assert set(functions(finding["lock"]["waiters"])) == {"take"}
    assert "crunch" in [name for holder in finding["lock"]["holders"] for name in functions(holder["frames"])]


@once_more("goroutines cannot be pinned, and may be left on one CPU")
def test_gos_spinning_counts(programs):
    program = programs / "lock_kinds_go"
    run(need("go"), "build", "-o", program, PROGRAMS / "lock_kinds.go", env=os.environ | {"GO111MODULE": "off"})
    _, report = record(program)
    skip_unless_at_once(report)
    finding, = [finding for finding in report["findings"] if "main.guard" in (finding["object"]["name"] or "")]
    assert finding["lock"]["slow_path_percent"] > 0


@pytest.mark.parametrize("unprivileged", [False, True], ids=["as-is", "unprivileged"])
def test_a_lock_that_is_taken_often_has_time_in_its_slow_path(programs, unprivileged):
    """How much depends on the CPU. `scripts/bench locks` compares it with what the fix saves."""
    program = workloads()["guarded_ledger"].build(programs)
    _, report = record(program, 1000, options=("--sampler", "timer", "--duration", 0.4), unprivileged=unprivileged)
    skip_unless_at_once(report)
    assert the_lock(report)["lock"]["slow_path_percent"] > 0 and the_lock(report)["object"]["name"] == "ledger"


@pytest.mark.parametrize("kind", ["work", "signal"])
def test_semaphores_barriers_joins_and_conditions_are_no_findings(programs, kind):
    _, report = record(lock_kinds(programs), kind)
    assert report["findings"] == [] and report["lock_wait_ns"] < report["active_ns"] / 100


def test_sleep_is_seen_without_a_timer(programs):
    """Page faults stand in for a hardware sampler: they have addresses, and neither registers nor stacks."""
    _, report = record(lock_kinds(programs), "mutex", options=("-e", "page-faults", "-c", "1"))
    assert functions(the_lock(report)["lock"]["waiters"]) == ["take_mutex"]


@pytest.mark.parametrize("options", [(), ("-z",)])
def test_perf_opens_a_recording_with_polls(programs, options):
    _, report = record(lock_kinds(programs), "mutex", options=("--sampler", "timer", "--no-watch", *options))
    assert the_lock(report)["wait_percent"] > 5
    assert len(perf("script", "-F", "tid").stdout.split()) == report["samples"]


def test_sleep_counts_where_true_sharing_is_gated_and_survives_saving_and_merging(programs):
    _, report = record(lock_kinds(programs), "nap")
    finding = the_lock(report)
    limit = (finding["cost_percent"] + finding["wait_percent"]) / 2
    assert finding["cost_percent"] < limit
    Path("saved.json").write_text(json.dumps(report))
    assert the_lock(explain("-i", "saved.json", "--min-percent", limit))["lock"] == finding["lock"]
    assert "% asleep" in c2c("explain", "-i", "saved.json", "--fail-over", limit, "--fail-on", "true-sharing",
                             status=3).stderr
    assert c2c("explain", "-i", "saved.json", "--fail-over", limit, status=None).returncode != 3
    twice = the_lock(explain("-i", "saved.json", "-i", "perf.data"))
    assert twice["wait_percent"] == pytest.approx(finding["wait_percent"])
    assert twice["lock"]["wait_ns"] == 2 * finding["lock"]["wait_ns"]
