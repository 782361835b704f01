"""-p on a process that changes while c2c attaches."""

import subprocess

import pytest

from support.accesses import accesses
from support.machine import need_sampling
from support.run import C2C, PROGRAMS, compile_to


@pytest.mark.live
def test_a_thread_that_starts_while_the_events_are_opened_is_sampled():
    need_sampling()
    compile_to("late", PROGRAMS / "late_thread.c", "-pthread")
    with subprocess.Popen(["./late"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as target:
        try:
            assert target.stdout.readline() == "ready\n"
            command = [C2C, "record", "--sampler", "timer", "--duration", "1", "-p", str(target.pid)]
            with subprocess.Popen(command) as c2c:
                target.stdin.write(f"/proc/{c2c.pid}/fd/40")
                target.stdin.close()
        finally:
            target.kill()
    assert c2c.returncode == 0 and len(accesses()) > 50
