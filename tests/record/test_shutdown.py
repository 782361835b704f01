"""What becomes of the command when c2c ends the recording."""

import os
import re
import signal
from pathlib import Path

import pytest
from support.recorder import record, started, started_recorder, wait_until
from support.run import C2C, need

pytestmark = pytest.mark.records

QUIET = ">/dev/null 2>&1 </dev/null"


def runs(pid):
    try:
        return "\nState:\tZ" not in Path(f"/proc/{pid}/status").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return False


def was_running(pid):
    """Ends it, so that no test leaves it behind."""
    running = runs(pid)
    if running:
        os.kill(pid, signal.SIGKILL)
    return running


def record_until_ready(script):
    """c2c stops the script once it has written a line, since the process that c2c was to watch ends then."""
    with started("sleep", 1000) as watched, started_recorder("-p", watched.pid, "sh", "-c", script) as recorder:
        first = recorder.stdout.readline()
        watched.kill()
        output, errors = recorder.communicate(timeout=60)
    assert recorder.returncode == 0, errors
    return first, output, errors


@pytest.mark.parametrize("start", ["sleep 1000 {quiet} & echo $!", "(setsid sleep 1000 {quiet} & echo $!)"],
                         ids=["in the background", "detached"])
def test_all_that_the_command_started_gets_sigterm(start):
    need("setsid")
    pid, _, errors = record_until_ready(f"sleep 1000 & {start.format(quiet=QUIET)}; wait")
    assert not was_running(int(pid)) and "still running" not in errors


def test_a_duration_ends_the_child_of_a_shell():
    done = record("--duration", 0.3, "sh", "-c", f"sleep 1000 {QUIET} & echo $!; wait")
    assert not any(was_running(int(pid)) for pid in done.stdout.split())


def test_what_ignores_sigterm_is_named_and_never_killed():
    pid, _, errors = record_until_ready(f"trap '' TERM; echo $$; exec sleep 1000 {QUIET}")
    assert was_running(int(pid))
    assert f"left to run: sleep (pid {int(pid)})" in errors


def test_c2c_says_what_it_waits_for_and_a_signal_ends_only_the_wait():
    script = f"trap : TERM INT; echo $$; exec {QUIET}; while :; do sleep 0.1; done"
    with started("sleep", 1000) as watched, started_recorder("-p", watched.pid, "sh", "-c", script) as recorder:
        pid = int(recorder.stdout.readline())
        watched.kill()
        waiting = next(line for line in recorder.stderr if "waiting" in line)
        recorder.send_signal(signal.SIGINT)
        errors = recorder.stderr.read()
    assert was_running(pid)
    assert f"sh (pid {pid})" in waiting and re.search(rf"left to run: .*sh \(pid {pid}\)", errors)


def test_a_shutdown_may_take_its_time_and_start_processes_of_its_own():
    _, output, errors = record_until_ready("trap 'sleep 2.3 && echo saved; exit 0' TERM; echo; "
                                           "while :; do sleep 0.05; done")
    assert output == "saved\n" and "still running" not in errors


def test_a_child_that_c2c_inherited_from_a_shell_is_left_alone():
    script = f'sleep 1000 {QUIET} & echo $!; exec "$0" record --duration 0.05 sleep 1000'
    with started("sh", "-c", script, C2C) as shell:
        pid = int(shell.stdout.readline())
        assert shell.wait(60) == 0
    assert was_running(pid)


def test_an_orphan_that_ends_during_the_recording_does_not_linger():
    with started_recorder("sh", "-c", "(true & echo $!); read line") as recorder:
        pid = int(recorder.stdout.readline())
        wait_until(lambda: not os.path.exists(f"/proc/{pid}"))
        assert recorder.poll() is None
