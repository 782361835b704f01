"""`c2c top`: its intervals, its formats, its end and its screen."""

import json
import os
import re
import time
from datetime import datetime
from pathlib import Path

import pytest

from support.recorder import need_privilege, started, wait_until
from support.run import C2C, PROGRAMS, c2c, compile_to
from support.terminal import Terminal

TOP = ("top", "--sampler", "timer", "--interval", "0.2")
LOCK = "held_for_long"


def long_hold(*flags):
    return Path(compile_to("hold", PROGRAMS / "long_hold.c", "-pthread", *flags)).resolve()


def started_top(*arguments):
    return started(C2C, *TOP, "--format", "json", *arguments)


def lock_in(report):
    return next((finding for finding in report["findings"] if finding["object"]["name"] == LOCK), None)


def await_report(top, holds):
    for _ in range(100):
        if holds(report := json.loads(top.stdout.readline())):
            return report
    pytest.fail(f"the last of many reports is {report}")


@pytest.mark.records
def test_each_interval_is_a_line_with_the_keys_of_explain_and_the_time():
    c2c("record", "--sampler", "timer", "-N", "true")
    keys = list(json.loads(c2c("explain", "--format", "json").stdout))
    os.remove("perf.data")
    began = time.time()
    done = c2c(*TOP, "--format", "json", "--", "sh", "-c", "echo its own; sleep 1; exit 7", status=7)
    reports = [json.loads(line) for line in done.stdout.splitlines()]
    assert len(reports) >= 2 and all(list(report) == keys + ["time"] for report in reports)
    times = [datetime.fromisoformat(report["time"]).timestamp() for report in reports]
    assert times == sorted(times) and began < times[0] and times[-1] < time.time()
    assert {report["command"] for report in reports} == {"sh"}
    assert "its own\n" in done.stderr and done.stderr.count("using the timer") <= 1
    assert os.listdir() == []


@pytest.mark.records
def test_a_command_that_is_shorter_than_an_interval_gets_a_report():
    [heading] = re.findall(r"^=== .*", c2c("top", "true").stdout, re.M)
    assert re.fullmatch(r"=== \d{4}-\d\d-\d\d \d\d:\d\d:\d\d ===", heading)


@pytest.mark.live
def test_a_sleep_that_began_in_an_earlier_interval_counts_in_full():
    with started_top("--", long_hold()) as top:
        await_report(top, lock_in)
        for _ in range(3):
            report = await_report(top, lambda report: report["samples"] > 10)
            assert lock_in(report)["lock"]["wait_ns"] == pytest.approx(report["duration_ns"], rel=0.01)
            assert lock_in(report)["lock"]["waiters"][0]["function"] == "queue_up"
        top.stdin.close()
        top.stdout.read()
        assert top.wait() == 0


@pytest.mark.live
@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_a_program_that_is_replaced_keeps_its_names(build_id):
    with started_top("--", long_hold(f"-Wl,--build-id={build_id}")) as top:
        await_report(top, lock_in)
        os.rename(compile_to("other", PROGRAMS / "spinner.c", "-pthread", f"-Wl,--build-id={build_id}"), "hold")
        replaced = time.time()
        await_report(top, lambda report: datetime.fromisoformat(report["time"]).timestamp() > replaced)
        assert lock_in(await_report(top, lambda report: report["samples"] > 10))
        top.stdin.close()


@pytest.mark.live
def test_it_names_a_program_that_was_removed_before_and_ends_with_it():
    with started(long_hold()) as target:
        os.remove("hold")
        with started_top("-p", target.pid) as top:
            report = await_report(top, lambda report: "main" in json.dumps(report["account"]))
            assert report["command"] == "hold"
            target.kill()
            top.stdout.read()
            assert top.wait() == 0


@pytest.mark.live
def test_the_whole_machine_shows_a_process_that_began_in_an_earlier_interval():
    need_privilege()
    with started_top("-a") as top:
        top.stdout.readline()
        # One wait alone is a finding only if it is much of all the time, and the machine may do more.
        with started(long_hold("-DWAITERS=4")):
            await_report(top, lock_in)
            assert await_report(top, lock_in)["command"] is None


@pytest.mark.live
def test_the_report_is_replaced_whole_at_each_interval():
    Path("textfiles").mkdir()
    report = Path("textfiles/c2c.prom")
    with started(C2C, *TOP, "--output-report", report, "--", long_hold()) as top:
        wait_until(lambda: report.exists() and LOCK in report.read_text())
        with open(report) as earlier:
            wait_until(lambda: os.fstat(earlier.fileno()).st_nlink == 0)
            text = earlier.read()
        assert text.count("# TYPE c2c_info ") == 1 and text.endswith("\n") and 'program="hold"' in text
        assert top.communicate()[0] == "" and top.returncode == 0
    assert os.listdir("textfiles") == ["c2c.prom"]


@pytest.mark.records
def test_a_report_that_can_no_longer_be_written_is_an_error():
    Path("out").mkdir()
    done = c2c(*TOP, "--output-report", "out/c2c.prom", "--", "sh", "-c", "rm -rf out; sleep 60", status=1)
    assert "out/c2c.prom: cannot write the report" in done.stderr


@pytest.mark.records
def test_it_ends_when_its_reader_has_had_enough():
    with started_top("--", "sleep", "600") as top:
        top.stdout.readline()
        top.stdout.close()
        top.stderr.read()  # which the command holds too
        assert top.wait() in (0, -13)


@pytest.mark.parametrize("words, status, message", [
    ([], 2, "nothing to watch"),
    (["--interval", "0", "true"], 2, "expected seconds"),
    (["--format", "html", "true"], 2, "add --output-report"),
    (["-o", "perf.data", "true"], 2, "unknown option -o"),
    (["--output-report", "notes.txt", "true"], 1, "not a report"),
])
def test_what_cannot_work_is_refused(words, status, message):
    Path("notes.txt").write_text("mine")
    assert message in c2c("top", *words, status=status).stderr


@pytest.mark.live
def test_keys_open_pause_and_save():
    long_hold()
    with Terminal(f"{C2C} {' '.join(TOP)} -- sh -c './hold < /dev/zero'", width=100, height=40) as terminal:
        terminal.press(see=LOCK)
        lines = terminal.press("p", see=["PAUSED", "Running", "on locks"])
        assert re.search(rf"[▁-█] +true-sharing +{LOCK}", "\n".join(lines))
        time.sleep(0.5)
        assert terminal.lines() == lines
        terminal.press("Enter", see=["queue_up", "Fix:"])
        terminal.press("s", see=".json")
        terminal.press("w", see=".html")
        terminal.press("?", see="an earlier or a later interval")
        terminal.press("q", "q", "p", see="Running", gone="PAUSED")
        terminal.press("q")
        terminal.assert_ended()
    [saved], [page] = Path().glob("c2c-*.json"), Path().glob("c2c-*.html")
    assert saved.stem == page.stem and LOCK in c2c("explain", "-i", saved).stdout
    assert "pthread_mutex_lock(&held_for_long)" in page.read_text().replace("\\u0026", "&")


@pytest.mark.records
def test_when_the_command_ends_its_last_words_and_the_last_interval_stay():
    with Terminal(f"{C2C} top -- sh -c 'cat; seq 100000; exit 5'", height=40) as terminal:
        terminal.press(see=["99999\n100000\n", "=== ", "the command ended with status 5"])
        terminal.assert_ended(5)


@pytest.mark.records
def test_ctrl_c_restores_the_terminal():
    with Terminal(f"{C2C} top -- sleep 600") as terminal:
        terminal.press(see="c2c top  sleep")
        terminal.press("C-c")
        terminal.assert_ended(130)
