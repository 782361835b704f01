"""A stack that goes from thread to thread is one user of memory."""

import struct

import pytest

from support.findings import explain, verdicts
from support.run import need, run
from support.timer import PERIOD, X86_64, TimerWriter

PID, TEXT, HEAP = 100, 0x40_0000, 0xC000_0000


@pytest.mark.parametrize("stacks, expected", [((0x8000, 0x8010), []), ((0x8000, 0x8800), ["true-sharing"])])
def test_two_threads_share_only_if_their_stacks_differ(tmp_path, stacks, expected):
    source = ".globl _start\n.type _start, @function\n_start: nop\nincq (%rdi)\nret\n.size _start, . - _start\n"
    run(need("x86_64-linux-gnu-gcc"), "-nostdlib", "-static", "-xassembler", "-o", "program", "-", input=source)
    [entry] = struct.unpack_from("<Q", (tmp_path / "program").read_bytes(), 24)
    with TimerWriter("perf.data", X86_64) as out:
        out.mmap(PID, TEXT, 1 << 16, tmp_path / "program", inode=1, prot="rx")
        out.mmap(PID, HEAP, 1 << 20)
        for number in range(400):
            thread = number % 2
            out.tick({"rip": entry + 4, "rdi": HEAP, "rsp": HEAP + stacks[thread]}, pid=PID, tid=PID + thread,
                     cpu=thread, time=PERIOD // 2 * (1 + number))
    assert verdicts(explain()) == expected
