"""Timer recordings of real programs on a modelled machine, which are the same on any CPU and under any load.

lockstep.c runs the threads one instruction each in turn. Here each gets a CPU, an access that must fetch its line
from another CPU gets a cost, and the samples are drawn by cost. So names, advice and patches are tested on what a
compiler really made. How well a real CPU's samples show the same is for `scripts/bench`."""

import os
import platform
import random
import re
import struct
import subprocess
import time
from collections import defaultdict, namedtuple
from pathlib import Path

import pytest

from . import heap_log
from .perfdata import Machine
from .run import C2C, run
from .stepping import USER_REGS, mappings_of
from .timer import PERIOD, STACK_BYTES, X86_64, TimerWriter

STEPS = 6000
TICKS = 600
TRANSFER = 200  # in instructions: about 70 ns
CANNOT_TRACE = 77
# The C library binds its functions before the threads start, and picks the same ones whatever the CPU has.
ENVIRONMENT = ["LD_BIND_NOW=1", "GLIBC_TUNABLES=glibc.cpu.hwcaps=" + ",".join(f"-{name}" for name in """
    AVX512F AVX512VL AVX512BW AVX2 AVX AVX_Fast_Unaligned_Load ERMS FSRM FMA FMA4 BMI2 SSSE3 SSE4_1 SSE4_2""".split())]

Step = namedtuple("Step", "tid address writes registers stack")
LAYOUT = struct.Struct(f"QQQ{8 * len(USER_REGS)}s{STACK_BYTES}s")


def start_heap_log(path):
    """The environment that makes a program log its blocks there."""
    heap_log.write(path=path)
    return [f"LD_PRELOAD={C2C.with_name('libc2c-heap.so')}",
            f"C2C_HEAP_LOG={Path(path).resolve()}.{heap_log.TOKEN[::-1].hex()}"]


def step_through(command, steps):
    """The steps, the process of each thread, and the mappings of each process."""
    if platform.machine() != "x86_64":
        pytest.skip("only x86-64 programs are stepped")
    with subprocess.Popen([C2C.parent / "tests" / "lockstep", str(steps), *map(str, command)], env={},
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as stepper:
        taken = list(map(Step._make, LAYOUT.iter_unpack(stepper.stdout.read())))
        pids = {tid: int(re.search(r"Tgid:\s*(\d+)", Path(f"/proc/{tid}/status").read_text())[1])
                for tid in dict.fromkeys(step.tid for step in taken) if os.path.exists(f"/proc/{tid}")}
        mappings = {pid: list(mappings_of(pid)) for pid in pids.values()}
    if stepper.returncode == CANNOT_TRACE:
        pytest.skip("ptrace is forbidden")
    assert stepper.returncode == 0
    return [step for step in taken if step.tid in pids], pids, mappings


def costs_of(steps, pids, mappings):
    """Of each step. The steps are gone through twice, so that the caches are warm the second time."""
    shared = {pid: [one for one in mappings[pid] if one.shared] for pid in mappings}

    def line_of(pid, address):
        return next(((one.inode, (address - one.start + one.offset) // 64) for one in shared[pid]
                     if 0 <= address - one.start < one.size), (-pid, address // 64))

    holders, costs = {}, []
    for step in steps * 2:
        cost = 1
        if step.address:
            line = line_of(pids[step.tid], step.address)
            before = holders.get(line, {step.tid})
            holders[line] = {step.tid} if step.writes else before | {step.tid}
            cost += TRANSFER * (holders[line] != before)
        costs.append(cost)
    return costs[len(steps):]


def record(*command, heap=False, steps=STEPS, path="perf.data"):
    """Records so many instructions of the command's threads, from when all have started. `heap` is as `--heap`."""
    began = time.monotonic_ns()
    environment = ENVIRONMENT + (start_heap_log(f"{path}.heap") if heap else [])
    steps, pids, mappings = step_through([*environment, "--", *command], steps)
    ended = time.monotonic_ns()  # the heap log's clock; no block is allocated or freed after this
    threads = defaultdict(list)
    for step, cost in zip(steps, costs_of(steps, pids, mappings)):
        threads[step.tid].append((step, cost))
    longest, chance = max(map(len, threads.values())), random.Random(1)
    with TimerWriter(path, X86_64, machine=Machine.even(max(len(threads), 2), 1)) as out:
        for build_id in re.findall(r"Build ID: (\w+)", run("readelf", "-n", command[0]).stdout):
            out.build_ids({Path(command[0]).resolve(): bytes.fromhex(build_id)})
        if heap:
            out.build_ids(heap_log.BUILD_ID)
        for pid in mappings:
            out.comm(pid, Path(command[0]).name[:15], time=began, is_exec=True)
            for one in mappings[pid]:
                out.mmap(pid, **one._asdict(), time=began + 1)
        for cpu, (tid, own) in enumerate(threads.items()):
            if tid != pids[tid]:
                out.fork(pids[tid], tid, pids[tid], time=began + 2)
            ticks = sorted(chance.sample(range(TICKS), TICKS * len(own) // longest))
            for tick, step in zip(ticks, chance.choices(*zip(*own), k=len(ticks))):
                registers = dict(zip(USER_REGS, memoryview(step.registers).cast("Q")))
                out.tick(registers, step.stack, pid=pids[tid], tid=tid, cpu=cpu,
                         time=ended + PERIOD * tick + PERIOD * cpu // len(threads))
