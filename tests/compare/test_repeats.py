"""The repeats of `--gain` neither get a finding past the gate on trust, nor harm the command's files."""

import json
import signal
import subprocess
from pathlib import Path

import pytest

from support.machine import two_cpus
from support.run import C2C, PROGRAMS, c2c, compile_to
from support.saved import finding, save

GAIN = ["run", "--gain=1", "--sampler", "timer", "--output-report", "report.json"]
IS_CONFINED = "! grep -q 'Cpus_allowed_list.*[-,]' /proc/self/status"


def measured(cost, gain, **others):
    found = finding(percent=cost, gain_percent=gain, gain_low=gain - 2, gain_high=gain + 2, **others)
    return save("saved.json", found, gain={"percent": gain, "low": gain - 2, "high": gain + 2, "pairs": 3})


@pytest.mark.parametrize("cost, gain, equal_work, status", [
    (90, 0, False, 3), (90, 4, False, 3), (90, 0, True, 0), (3, 27, False, 3), (3, 1, False, 0)])
def test_a_gain_lowers_a_finding_only_where_equal_work_was_shown(cost, gain, equal_work, status):
    c2c("explain", "-i", measured(cost, gain, gain_equal_work=equal_work), "--fail-over", 5, status=status)


def test_no_gain_without_equal_work_is_no_reason_to_leave_a_finding():
    text = " ".join(c2c("explain", "-i", measured(90, 0)).stdout.split())
    assert "nothing shows that the runs did the same work" in text and "not worth while" not in text


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    """Two threads that run at once for as long on any CPU."""
    return compile_to(tmp_path_factory.mktemp("repeats") / "work", PROGRAMS / "set_cpu_time.c", "-O2", "-pthread")


@pytest.mark.live
def test_a_program_that_runs_for_a_set_cpu_time_is_gated_as_without_the_gain(work):
    two_cpus()
    with_gain = c2c(*GAIN, "--fail-over", 5, "--", work, status=None).returncode
    assert not any(found["gain_equal_work"] for found in json.loads(Path("report.json").read_text())["findings"])
    assert with_gain == c2c("explain", "--fail-over", 5, status=None).returncode


@pytest.mark.live
@pytest.mark.parametrize("on_one_cpu", ["while :; do :; done", "exit 9"])
def test_the_last_run_is_a_whole_one(work, on_one_cpu):
    two_cpus()
    script = f"echo begun >result; if {IS_CONFINED}; then {on_one_cpu}; fi; {work}; echo whole >result"
    c2c(*GAIN, "--", "sh", "-c", script)
    assert Path("result").read_text() == "whole\n"


@pytest.mark.live
@pytest.mark.parametrize("handler", ["", "trap 'exit 0' INT;"])
def test_an_interrupt_during_the_repeats_is_no_success(work, handler):
    two_cpus()
    script = f"{handler} if [ -e again ]; then kill -INT 0; sleep 1; fi; touch again; {work}"
    done = subprocess.run([C2C, *GAIN, "--", "sh", "-c", script], start_new_session=True, capture_output=True,
                          text=True, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    assert done.returncode == 128 + signal.SIGINT and "may be incomplete" in done.stderr
    assert "interrupted" in json.loads(Path("report.json").read_text())["gain_reason"]
