"""What the machine allows, asked of the machine itself and never of c2c."""

import ctypes
import os
import platform
import struct
import time
from pathlib import Path

import pytest

PERF_EVENT_OPEN = {"x86_64": 298, "aarch64": 241, "ppc64le": 319}
markers = set()  # of the current test; conftest.py sets them


def need_sampling():
    """Skips the test unless the kernel opens a cpu-clock event for user code."""
    assert markers & {"live", "records"}, "a test that samples a program needs a marker: see pytest.ini"
    disabled, exclude_kernel = 1, 1 << 5
    attr = struct.pack("IIQQQQQ", 1, 64, 0, 1_000_000, 0, 0, disabled | exclude_kernel).ljust(64, b"\0")
    fd = ctypes.CDLL(None).syscall(PERF_EVENT_OPEN[platform.machine()], attr, 0, -1, -1, ctypes.c_ulong(0))
    if fd < 0:
        pytest.skip("this machine does not allow sampling")
    os.close(fd)


def once_more(reason):
    """Marks a live test that the machine can spoil. Never for a leak, a gate or a fixed input."""
    return pytest.mark.flaky(reruns=1, reason=reason)


def two_cpus():
    """The first two that this process may use, as the workloads choose them; or a skipped test."""
    cpus = sorted(os.sched_getaffinity(0))[:2]
    return cpus if len(cpus) == 2 else pytest.skip("needs two CPUs")


class Load:
    """What else the machine does, from when this is made."""

    def __init__(self):
        self.began, self.before = time.monotonic(), self.others_seconds()

    @staticmethod
    def others_seconds():
        user, nice, system = map(int, Path("/proc/stat").read_text().split()[1:4])
        return (user + nice + system) / os.sysconf("SC_CLK_TCK") - sum(os.times()[:4])

    def skip_if_busy(self):
        if self.others_seconds() - self.before > (time.monotonic() - self.began) / 50:
            pytest.skip("other work took the CPUs")
