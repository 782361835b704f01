"""The timer's period, when threads are shorter than it."""

import pytest

from support.accesses import accesses
from support.run import PROGRAMS, c2c, compile_to

pytestmark = pytest.mark.live

THREADS = 3000


def record(*options):
    compile_to("short", PROGRAMS / "short_lives.c", "-pthread")
    done = c2c("record", "--sampler", "timer", *options, "--", "./short", THREADS)
    return int(done.stdout), [access for access in accesses() if not access["nearby"]], done.stderr


def test_threads_that_are_shorter_than_the_period_are_sampled():
    cpu_time, samples, messages = record()
    sampled = len({sample["tid"] for sample in samples})
    assert sampled > THREADS / 2
    assert 0.5 < sum(sample["cost"] for sample in samples) / cpu_time < 1.2
    assert "many threads were short" in messages


def test_a_rate_that_was_asked_for_is_kept():
    """No thread but the first lives for a whole period."""
    _, samples, messages = record("-F", "1000")
    assert len(samples) < THREADS / 10 and all(sample["cost"] == 1_000_000 for sample in samples)
    assert "many threads were short" not in messages
