"""`--fail-over` on `explain`, and `run`'s exit statuses and output."""

import json
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest

from support import pebs
from support.findings import explain, run_program
from support.machine import need_sampling
from support.perfdata import Event, Writer
from support.run import C2C, c2c
from support.saved import finding, save
from support.workloads import workloads

QUEUE = {"type": "struct queue", "allocation": {"function": "queue_new"}}


@pytest.mark.parametrize("found, options, status", [
    (finding(percent=10), [], 0),
    (finding(percent=10.1), [], 3),
    (finding(verdict="mixed", false_share=0.3), [], 3),
    (finding(verdict="mixed", false_share=0.2), [], 0),
    (finding(verdict="mixed", false_share=0.2), ["--fail-on", "mixed,true-sharing"], 3),
    (finding(verdict="true-sharing"), [], 0),
    (finding(verdict="unknown"), ["--fail-on", "true-sharing,unknown"], 3),
    (finding(), ["--fail-on", "true-sharing"], 0),
    (finding(percent=0, stores_alone=True, store_percent=50), [], 3),
    (finding(), ["--min-percent", 90], 3),
    (finding(), ["--ignore", "stats"], 0),
    (finding(), ["--ignore", "stat"], 3),
    (finding(), ["--ignore", "other", "--ignore", "drain_*"], 0),
    (finding(fields=("a[0]", "a[1]")), ["--ignore", "stats.a[1]"], 0),
    (finding(functions=("Pool::take(int)", "g")), ["--ignore", "Pool::take"], 0),
    (finding(None, place=QUEUE), ["--ignore", "struct queue"], 0),
    (finding(None, place=QUEUE), ["--ignore", "queue_new"], 0),
])
def test_the_gate_stops_what_costs_more(found, options, status):
    done = c2c("explain", "-i", save("saved.json", found), "--fail-over", "10%", *options, status=status)
    assert done.stdout and ("over the limit" in done.stderr) == (status == 3)


def test_the_gate_sees_what_is_not_shown():
    pebs.write("perf.data", samples=20_000, hot_lines=30, cold_lines=1000, cpus=8)
    first, second, *_ = explain()["findings"]
    gate = ["--fail-on", "false-sharing,true-sharing,mixed,unknown", "--fail-over", second["cost_percent"] - 0.001]
    for hiding in (["--top", 1], ["--min-percent", 99]):
        done = c2c("explain", "--format", "json", *hiding, *gate, status=3)
        assert done.stderr.count("over the limit") == 2
        shown, plain = json.loads(done.stdout), explain(*hiding)
        assert shown["findings"] == plain["findings"]
        assert sum(shown["left_out"].values()) == sum(plain["left_out"].values())


def test_a_blind_run_never_passes():
    blind = save("blind.json", blindness="too-short")
    c2c("explain", "-i", blind)
    assert "too short" in c2c("explain", "-i", blind, "--fail-over", 5, status=1).stderr
    assert "too short" in c2c("explain", "-i", blind, "--format", "csv").stderr
    c2c("explain", "-i", save("clean.json"), "-i", blind, "--fail-over", 5, status=1)
    c2c("explain", "-i", save("over.json", finding(), blindness="too-short"), "--fail-over", 5, status=3)


@pytest.mark.parametrize("event, address", [
    (Event("page-faults", pmu=1, config=2), 0x1000), (Event("cpu-clock", pmu=1), 0), (Event("cycles", pmu=0), 0)])
def test_events_that_do_not_sample_accesses_never_pass(event, address):
    with Writer("perf.data", [event]) as out:
        for i in range(400):
            out.sample(tid=100 + i % 2, cpu=i % 2, time=1000 * i + 1, addr=address * i)
    assert "do not sample memory accesses" in c2c("explain", "--fail-over", 5, status=1).stderr


def test_filters_that_leave_nothing_are_named_as_the_cause():
    pebs.write("perf.data", samples=200)
    assert "no samples pass the filters" in c2c("explain", "--comm", "nobody").stderr
    c2c("explain", "--comm", "nobody", "--output-report", "saved.json")
    for command in (["explain", "--comm", "nobody"], ["explain", "-i", "saved.json"],
                    ["diff", "--comm", "nobody", "perf.data", "perf.data"]):
        done = c2c(*command, "--fail-over", 5, status=1)
        for text in done.stdout, done.stderr:
            assert "widen them" in " ".join(text.split()) and "short" not in text


def test_filters_that_leave_too_little_are_pointed_out():
    pebs.write("perf.data", samples=200)
    assert "samples that pass the filters cannot show" in c2c("explain", "--time", "0%-10%").stderr


def test_a_file_that_was_saved_without_what_the_gate_asks_for_never_passes():
    c2c("explain", "-i", save("all.json", finding()), "--min-percent", 50, "--output-report", "cut.json")
    c2c("explain", "-i", "cut.json", "--fail-over", 50)
    assert "saved without" in c2c("explain", "-i", "cut.json", "--fail-over", 5, status=1).stderr


@pytest.mark.parametrize("options", [
    ["--fail-over", "101"], ["--fail-over", "nan"], ["--fail-over", ""], ["--fail-on", "mixed"], ["--ignore", "x"],
    ["--fail-over", "5", "--fail-on", "false"], ["--top", "0"], ["--format", "xml"]])
def test_wrong_usage_is_refused(options):
    c2c("explain", "-i", save("saved.json"), *options, status=2)


@pytest.fixture
def sampling():
    need_sampling()


@pytest.mark.live
def test_run_leaves_the_output_alone_and_keeps_the_recording(sampling):
    done = c2c("run", "-o", "kept.data", "--output-report", "found.json", "--", "cat", input="the command's own\n")
    assert done.stdout == "the command's own\n"
    assert json.loads(Path("found.json").read_text()) == explain("-i", "kept.data")


@pytest.mark.live
def test_run_explains_a_failing_command_and_passes_on_its_status(sampling):
    assert "No contention" in c2c("run", "--fail-over", 5, "--", "sh", "-c", "exit 42", status=42).stdout
    assert c2c("run", "--", "./absent", status=127).stdout == ""


@pytest.mark.live
def test_run_says_that_the_command_failed(sampling):
    assert "ended with status 139" in c2c("run", "--", "sh", "-c", "exit 139", status=139).stderr


@pytest.mark.live
def test_run_fails_the_gate_on_a_run_too_short_to_judge(sampling):
    assert "too short" in c2c("run", "--fail-over", 5, "--", "true", status=1).stderr


@pytest.mark.parametrize("options, status", [
    (["--output-report", "absent/report"], 1), (["--output-report", "./perf.data"], 2), (["-o", "-"], 2),
    (["-o", "report.html"], 2)])
def test_run_refuses_a_bad_output_before_it_starts_the_command(options, status):
    c2c("run", *options, "--", "touch", "started", status=status)
    assert not Path("started").exists()


@pytest.mark.live
def test_run_explains_what_was_recorded_before_an_interrupt(sampling):
    with subprocess.Popen([C2C, "run", "--", "sh", "-c", "touch started; exec sleep 60"], start_new_session=True,
                          preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
                          stdout=subprocess.PIPE, text=True) as process:
        while not Path("started").exists() and process.poll() is None:
            time.sleep(0.01)
        os.killpg(process.pid, signal.SIGINT)
        assert "No contention" in process.communicate(timeout=50)[0]


@pytest.mark.live
def test_a_contended_program_is_over_the_limit_and_its_twin_is_not(tmp_path):
    for fixed in (False, True):
        run_program(workloads()["struct_fields"].build(tmp_path, fixed=fixed))
        c2c("explain", "--fail-over", 5, status=0 if fixed else 3)
