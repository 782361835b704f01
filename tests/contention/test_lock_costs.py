"""What a lock is charged with, and why it is contended, on recordings whose every sample is chosen."""

import random

import pytest

from support.assembly import DATA, PID, STACK, Program
from support.findings import explain
from support.perfdata import Flag, Record
from support.timer import KERNEL_TICK, PERIOD

FUTEX_WAIT = 0
CODE = """pthread_mutex_lock_f: nop; lock cmpxchg [rdi], esi; tried: mov eax, 202; syscall; returned: ret
          work_f: nop; working: nop; ret"""


@pytest.mark.parametrize("samples_kernel", [True, False])
def test_a_lock_that_is_taken_often_is_charged_with_the_kernels_time(samples_kernel):
    """An ordinary user's samples leave the kernel out. Then its time goes to the only call that was seen to return."""
    program = Program(CODE).without_labels()
    ticks = ["tried"] * 300 + ["kernel"] * 450 + ["returned"] * 50 + ["working"] * 200
    with program.recording(flags=Flag.CONTEXT_SWITCH | Flag.EXCLUDE_KERNEL * (not samples_kernel)) as out:
        out.map_kernel()
        for cpu in 0, 1:
            thread = dict(pid=PID, tid=PID + cpu, cpu=cpu)
            registers = {"rdi": DATA, "rsi": FUTEX_WAIT, "rdx": 2, "rsp": STACK + 0x8000 * cpu}
            out.stamped(Record.SWITCH, b"", time=PERIOD, **thread)
            for number, label in enumerate(random.Random(cpu).sample(ticks, len(ticks)), 2):
                if label != "kernel":
                    program.tick(out, label, registers, time=PERIOD * number, **thread)
                elif samples_kernel:
                    program.tick(out, "returned", registers, time=PERIOD * number, **thread, **KERNEL_TICK)
    [finding] = explain()["findings"]
    lock = finding["lock"]
    assert lock["cause"] == "taken-often" and "taken too often" in finding["advice"]
    assert (lock["slow_path_percent"], finding["cost_percent"]) == pytest.approx((50, 80), abs=1)
    assert lock["inferred_slow_path_percent"] == pytest.approx(0 if samples_kernel else 45, abs=1)
    assert lock["inferred_slow_path_percent"] <= finding["inferred_percent"]
    assert sum(access["cost"] for access in finding["accesses"]) == finding["cost"]
