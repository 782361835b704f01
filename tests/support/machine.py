"""What the machine allows, asked of the machine itself and never of c2c."""

import ctypes
import os
import platform
import struct
import subprocess
import sys

import pytest

PERF_EVENT_OPEN = {"x86_64": 298, "aarch64": 241, "ppc64le": 319}
SPIN = """
import os, sys, time
os.sched_setaffinity(0, [int(sys.argv[1])])
wall, cpu = time.monotonic(), time.process_time()
while time.monotonic() < wall + 0.2:
    pass
print((time.process_time() - cpu) / (time.monotonic() - wall))
"""
test_is_live = False  # conftest.py sets it for each test


def need_sampling():
    """Skips the test unless the kernel opens a cpu-clock event for user code."""
    assert test_is_live, "a test that samples a program needs @pytest.mark.live, so that it runs alone"
    disabled, exclude_kernel = 1, 1 << 5
    attr = struct.pack("IIQQQQQ", 1, 64, 0, 1_000_000, 0, 0, disabled | exclude_kernel).ljust(64, b"\0")
    fd = ctypes.CDLL(None).syscall(PERF_EVENT_OPEN[platform.machine()], attr, 0, -1, -1, ctypes.c_ulong(0))
    if fd < 0:
        pytest.skip("this machine does not allow sampling")
    os.close(fd)


def two_cpus():
    """The first two that this process may use, as the workloads choose them; or a skipped test."""
    cpus = sorted(os.sched_getaffinity(0))[:2]
    return cpus if len(cpus) == 2 else pytest.skip("needs two CPUs")


def two_cpus_are_free():
    """Whether a spinning process on each gets nine tenths of it. Work at idle priority gives way, so it is no load."""
    spinners = [subprocess.Popen([sys.executable, "-Sc", SPIN, str(cpu)], stdout=subprocess.PIPE) for cpu in two_cpus()]
    return min(float(spinner.communicate()[0]) for spinner in spinners) > 0.9
