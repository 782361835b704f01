"""`c2c run --gain`: what it measures, what it refuses to, and how that is shown, saved and gated."""

import json
import os
from pathlib import Path

import pytest

from support.findings import ATTEMPTS, explain
from support.machine import need_sampling, two_cpus, two_cpus_are_free
from support.run import PROGRAMS, c2c, compile_to
from support.saved import finding, save
from support.workloads import workloads


@pytest.fixture(scope="module")
def repeated(tmp_path_factory):
    """Linked statically, so that no preloaded library could help."""
    return compile_to(tmp_path_factory.mktemp("gain") / "repeated", PROGRAMS / "repeated.c", "-O2", "-pthread",
                      "-static")


def run_gain(*command, pairs=1, **options):
    need_sampling()
    two_cpus()
    done = c2c("run", f"--gain={pairs}", "--sampler", "timer", "--output-report", "report.json", "--", *command,
               **options)
    return json.loads(Path("report.json").read_text()), done


def expect(holds, *command, **options):
    """The report of a run for which `holds`. The machine decides what contention costs, and when threads run, so
    there are several attempts. Only its own word that it is busy skips the test."""
    always_free = True
    for _ in range(ATTEMPTS):
        Path("log").write_text("")
        report, _ = run_gain(*command, **options)
        if holds(report):
            return report
        always_free = always_free and two_cpus_are_free()
    if not always_free:
        pytest.skip("the machine is too busy for threads to run at once")
    pytest.fail(f"{report['gain']}, {report['gain_reason']}, {[one['gain_percent'] for one in report['findings']]}")


def refusal(words):
    return lambda report: words in (report["gain_reason"] or "") and report["gain"] is None and all(
        one["gain_percent"] is None for one in report["findings"])


def gains_in(count):
    return lambda report: [(one["gain_low"] or 0) > 0 for one in report["findings"]] == [True] * count


@pytest.mark.live
def test_two_loops_of_one_function_have_a_gain_each_and_they_add_up(repeated):
    report = expect(gains_in(2), repeated, "two-loops")
    assert [one["gain_group"] for one in report["findings"]] == [None, None]
    assert sum(one["gain_percent"] for one in report["findings"]) == pytest.approx(report["gain"]["percent"], abs=5)
    assert report["gain"]["low"] < report["gain"]["percent"] < report["gain"]["high"]
    assert explain("-i", "report.json")["gain"] == report["gain"]


@pytest.mark.live
def test_findings_in_one_loop_share_a_figure(repeated):
    report = expect(gains_in(2), repeated, "one-loop")
    first, second = report["findings"]
    assert first["gain_group"] == second["gain_group"] == 1
    assert first["gain_percent"] == second["gain_percent"] == report["gain"]["explained_percent"]
    assert "shares this figure with finding 2" in " ".join(c2c("explain", "-i", "report.json").stdout.split())


@pytest.mark.live
def test_the_time_of_a_lock_in_the_kernel_is_part_of_its_gain(repeated):
    gain = expect(gains_in(1), repeated, "mutex")["gain"]
    assert gain["explained_percent"] == pytest.approx(gain["percent"], abs=10)


@pytest.mark.live
def test_code_that_contends_only_in_the_repeats_is_unexplained(repeated):
    script = f"if [ -s log ]; then {repeated} two-loops; fi; {repeated} one-loop >>log"
    report = expect(lambda report: report["gain"] and report["gain"]["unexplained"], "sh", "-c", script)
    assert report["gain"]["unexplained"][0]["function"] == "two_loops"


@pytest.mark.live
def test_pinned_threads_stay_on_one_cpu_and_see_the_masks_that_they_would(repeated):
    expect(lambda report: report["gain"], "sh", "-c", f"{repeated} cpus >>log", pairs=2)
    runs = [list(map(int, line.split())) for line in Path("log").read_text().splitlines()]
    assert [(run[0], run[1], run[3]) for run in runs] == [(len(os.sched_getaffinity(0)), 1, 1)] * 5
    assert [run[2] == run[4] for run in runs] == [False, False, True, False, True]


@pytest.mark.live
@pytest.mark.parametrize("name", ["openmp_sums", "goroutine_stats"])
def test_a_runtime_starts_as_many_threads(name, tmp_path):
    if not workloads()[name].can_build():
        pytest.skip("no compiler")
    # Where contention just halves the speed, both kinds of run take as long. That is checked after the threads.
    expect(lambda report: report["gain"] or "fixed time" in report["gain_reason"], workloads()[name].build(tmp_path))


@pytest.mark.live
def test_a_program_that_starts_other_threads_on_one_cpu_gets_no_number(repeated):
    script = f"grep -q 'Cpus_allowed_list.*[-,]' /proc/self/status && {repeated} one-loop; {repeated} one-loop"
    expect(refusal("threads as it is, but"), "sh", "-c", script)


@pytest.mark.live
@pytest.mark.parametrize("mode, words", [("turns", "`take_turns` spins"), ("spin-lock", "`hold_spin_lock` spins"),
                                         ("deadline", "for a fixed time")])
def test_a_program_that_does_other_work_on_one_cpu_gets_no_number(repeated, mode, words):
    expect(refusal(words), "sh", "-c", f"{repeated} {mode}; true")


@pytest.mark.live
def test_a_command_that_fails_is_not_run_again(repeated):
    report, _ = run_gain("sh", "-c", f"{repeated} one-loop >>log; exit 7", status=7)
    assert refusal("failed, with status 7")(report) and len(Path("log").read_text().splitlines()) == 1


@pytest.mark.live
@pytest.mark.parametrize("otherwise, words", [("exit 5", "failed when it ran again, with status 5"),
                                              ("exit 0", "far less work")])
def test_a_command_that_works_only_once_gets_no_number(repeated, otherwise, words):
    expect(refusal(words), "sh", "-c", f"[ -s log ] && {otherwise}; {repeated} one-loop >log")


@pytest.mark.live
def test_a_pipe_that_was_read_gets_no_number_and_one_that_was_not_does(repeated):
    assert refusal("only once")(run_gain("sh", "-c", f"read mode; {repeated} $mode", input="one-loop\n")[0])
    expect(lambda report: report["gain"], repeated, "one-loop", input="unread\n")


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
