"""The timer's period, as samples add up and when threads are shorter than it."""

import pytest

from support.accesses import accesses
from support.run import PROGRAMS, c2c, compile_to

pytestmark = pytest.mark.live

THREADS, WORK_NS = 3000, 250_000


def record(threads, *options):
    compile_to("short", PROGRAMS / "short_lives.c", "-pthread")
    done = c2c("record", "--sampler", "timer", *options, "--", "./short", threads)
    return int(done.stdout), [access for access in accesses() if not access["nearby"]], done.stderr


def test_threads_that_are_shorter_than_the_period_are_sampled():
    cpu_time, samples, messages = record(THREADS)
    sampled = len({sample["tid"] for sample in samples})
    assert sampled > THREADS / 2
    # What it takes to start and end a thread differs from machine to machine, and is mostly not sampled.
    assert 0.5 * THREADS * WORK_NS < sum(sample["cost"] for sample in samples) < 1.2 * cpu_time
    assert "many threads were short" in messages


@pytest.mark.parametrize("options, falls", [([], True), (["--no-watch"], False)])
def test_the_rate_falls_and_each_moment_is_still_sampled_once(options, falls):
    """The command spins for a second of CPU time, and so does what it then executes: that turns timers on."""
    compile_to("spinner", PROGRAMS / "spinner.c", "-pthread")
    command = ["./spinner", 1, "fork", "./spinner", 1, "fork", "/bin/true"]
    done = c2c("record", "--sampler", "timer", *options, "--", *command)
    costs = [access["cost"] for access in accesses() if not access["nearby"]]
    assert 1.6e9 < sum(costs) < 2.2e9
    if "not watched" not in done.stderr:
        assert (max(costs) > 1_000_000) == falls


def test_a_rate_that_was_asked_for_is_kept():
    """No thread but the first can live for a whole period, so there may be no sample at all."""
    _, samples, messages = record(1000, "-F", "1000")
    assert len({sample["tid"] for sample in samples}) < 250 and {sample["cost"] for sample in samples} <= {1_000_000}
    assert "many threads were short" not in messages
