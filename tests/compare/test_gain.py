"""`c2c run --gain`: how it repeats the command, what it refuses, and how a gain is shown, saved and gated."""

import json
import os
import re
from pathlib import Path

import pytest

from support.findings import explain
from support.machine import Load, once_more, two_cpus
from support.run import PROGRAMS, c2c, compile_to
from support.saved import finding, save


@pytest.fixture(scope="module")
def repeated(tmp_path_factory):
    """Linked statically, so that no preloaded library could help."""
    return compile_to(tmp_path_factory.mktemp("gain") / "repeated", PROGRAMS / "repeated.c", "-O2", "-pthread",
                      "-static")


def run_gain(*command, pairs=1, **options):
    """c2c gives up on a machine that is busy with other work. That skips the test, if the machine confirms it."""
    two_cpus()
    Path("log").write_text("")
    load = Load()
    done = c2c("run", f"--gain={pairs}", "--sampler", "timer", "--output-report", "report.json", "--", *command,
               **options)
    report = json.loads(Path("report.json").read_text())
    if re.search("busy machine|never ran at once", report["gain_reason"] or ""):
        load.skip_if_busy()
    return report, done


def assert_refused(words, *command, **options):
    report, _ = run_gain(*command, **options)
    assert words in report["gain_reason"] and report["gain"] is None
    assert all(one["gain_percent"] is None for one in report["findings"])


def assert_compared(*command, **options):
    """All runs are made. Where contention just halves the speed, or costs nothing, they may look timed."""
    report, _ = run_gain(*command, **options)
    assert report["gain"] or "fixed time" in report["gain_reason"], report["gain_reason"]


@pytest.mark.live
@once_more("time that a host takes from a virtual CPU can spoil a pair of runs")
def test_pinned_threads_stay_on_one_cpu_and_see_the_masks_that_they_would(repeated):
    assert_compared("sh", "-c", f"{repeated} cpus >>log", pairs=2)
    runs = [list(map(int, line.split())) for line in Path("log").read_text().splitlines()]
    assert {(run[0], run[1], run[3]) for run in runs} == {(len(os.sched_getaffinity(0)), 1, 1)}
    # A run as it is that was crowded is made again.
    assert re.fullmatch("22+12+1", "".join(str(len({run[2], run[4]})) for run in runs))


@pytest.mark.live
@once_more("time that a host takes from a virtual CPU can spoil a pair of runs")
def test_a_program_that_spins_on_one_cpu_gets_no_number(repeated):
    assert_refused("`take_turns` spins", "sh", "-c", f"{repeated} turns; true")


@pytest.mark.live
def test_a_command_that_fails_is_not_run_again(repeated):
    assert_refused("failed, with status 7", "sh", "-c", f"{repeated} one-loop >>log; exit 7", status=7)
    assert len(Path("log").read_text().splitlines()) == 1


@pytest.mark.live
@pytest.mark.parametrize("otherwise, words", [("exit 5", "failed when it ran again, with status 5"),
                                              ("exit 0", "far less work")])
@once_more("time that a host takes from a virtual CPU can spoil a pair of runs")
def test_a_command_that_works_only_once_gets_no_number(repeated, otherwise, words):
    assert_refused(words, "sh", "-c", f"[ -s log ] && {otherwise}; {repeated} one-loop >log")


@pytest.mark.live
@once_more("time that a host takes from a virtual CPU can spoil a pair of runs")
def test_a_pipe_that_was_read_gets_no_number_and_one_that_was_not_does(repeated):
    assert_refused("only once", "sh", "-c", f"read mode; {repeated} $mode", input="one-loop\n")
    assert_compared(repeated, "one-loop", input="unread\n")


@pytest.mark.live
def test_a_file_is_read_again_from_where_it_began_and_output_comes_once(repeated):
    Path("input").write_text("skipped\none-loop\n")
    with open("input") as file:
        file.seek(len("skipped\n"))
        report, done = run_gain("sh", "-c", f"read mode; echo $mode | tee -a log; {repeated} $mode >/dev/null",
                                stdin=file)
    assert done.stdout == "one-loop\n"
    assert set(Path("log").read_text().split("\n")) == {"one-loop", ""}
    assert "only once" not in (report["gain_reason"] or "")
    assert not list(Path().glob("perf.data.*"))


@pytest.mark.parametrize("arguments, words", [
    (["--gain=0", "true"], "from 1 to"), (["--gain", "5", "true"], "--gain=5"),
    (["--gain", "-a", "true"], "without -p"), (["--gain", "--duration", "1", "true"], "whole runs"),
    (["--gain", "--comm", "x", "true"], "whole runs")])
def test_misuse_is_refused_before_anything_runs(arguments, words):
    assert words in c2c("run", *arguments, status=2).stderr
    assert not Path("perf.data").exists()


def measured(percent, low, high, cost=35, unexplained=()):
    found = finding(percent=cost, gain_percent=percent, gain_low=low, gain_high=high, gain_equal_work=True)
    return save("saved.json", found, gain={"percent": 40, "low": 36, "high": 44, "explained_percent": 38, "pairs": 3,
                                           "unexplained": unexplained})


def text_of(path):
    return " ".join(c2c("explain", "-i", path).stdout.split())


def test_the_text_gives_the_gain_with_its_range_and_what_is_unexplained():
    text = text_of(measured(27, 24, 29, unexplained=[{"function": "copy_rows", "percent": 2}]))
    assert "Without this contention: 27% less CPU time (24 to 29%)." in text
    assert "Running at once costs 40% of the CPU time. The findings explain 38%." in text
    assert text.endswith("2% copy_rows")


def test_a_gain_within_the_noise_is_not_promised():
    text = text_of(measured(1, -2, 3))
    assert "(-2 to 3%), so fixing this is not worth while on this machine" in text and "less CPU time" not in text


def test_a_lock_that_threads_sleep_on_is_worth_fixing_without_a_gain():
    found = finding(percent=1, verdict="true-sharing", wait_percent=45, gain_percent=0, gain_low=-2, gain_high=2)
    text = text_of(save("saved.json", found, gain={"percent": 0, "low": -2, "high": 2, "pairs": 3}))
    assert "would still save the time that threads sleep" in text and "not worth while" not in text
    c2c("explain", "-i", "saved.json", "--fail-over", 5, "--fail-on", "true-sharing", status=3)


def test_without_the_option_the_keys_are_null():
    report = explain("-i", save("saved.json", finding()))
    assert (report["gain"], report["gain_reason"], report["findings"][0]["gain_percent"]) == (None, None, None)


@pytest.mark.parametrize("cost, gain, status", [(35, 4, 0), (35, -1, 0), (3, 27, 3)])
def test_the_gate_goes_by_the_gain(cost, gain, status):
    c2c("explain", "-i", measured(gain, gain - 1, gain + 1, cost), "--fail-over", 5, status=status)
