"""What the tests of `c2c record` share."""

import contextlib
import functools
import os
import re
import subprocess
import time
from pathlib import Path

import pytest

from .machine import need_sampling
from .run import C2C, ROOT, c2c, need, perf, run

PROGRAMS = ROOT / "tests" / "programs"


@functools.cache
def perf_can_record(*flags):
    return perf("record", "-N", "-B", "-o", "/dev/null", *flags, "true", status=None).returncode == 0


def need_recording(*flags):
    """Skips the test unless perf may record here, with these flags."""
    need_sampling()
    if not perf_can_record("-e", "cpu-clock:u", *flags):
        pytest.skip("perf_event_open is refused here")


def need_privilege():
    need_recording("-a", "--phys-data")


def build_spinner(path, *flags):
    run(need("gcc"), "-O0", "-pthread", "-Wl,--build-id", *flags, "-o", path, PROGRAMS / "spinner.c")
    return Path(path).resolve()


def record(*arguments, **options):
    """With the timer, whatever the machine has."""
    return c2c("record", "--sampler", "timer", *arguments, **options)


@contextlib.contextmanager
def started(*command, **options):
    """A running process with pipes, which is killed at the end."""
    with subprocess.Popen([str(word) for word in command], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          stderr=subprocess.PIPE, text=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def started_recorder(*arguments, **options):
    return started(C2C, "record", "--sampler", "timer", *arguments, **options)


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def wait_for_size(path, size):
    wait_until(lambda: os.path.exists(path) and os.path.getsize(path) > size)


def script(fields, *arguments):
    """The words of each line of `perf script`."""
    return [line.split() for line in perf("script", "-f", "-F", fields, *arguments).stdout.splitlines() if line.strip()]


def threads_and_symbols(*arguments):
    return {(words[0], words[2]) for words in script("comm,ip,sym", "-G", *arguments)}


def attribute_blocks(text, start):
    """The attributes that c2c or `perf record -vv` prints, as one dict for each line that begins with `start`."""
    blocks = []
    for title, body in re.findall(rf"^{start}(.*)\n((?:  \S.*\n)+)", text, re.MULTILINE):
        # Newer versions of perf explain a number in brackets after it.
        pairs = (re.sub(r"(\w) \(.*", r"\1", line).strip().rsplit(None, 1) for line in body.splitlines())
        blocks.append({"name": title.strip()} | {key.strip(): value for key, value in pairs})
    return blocks
