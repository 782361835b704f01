"""What findings make of timer samples: whose they are, and how much of the machine they had."""

import random
import struct

import pytest

from support.findings import explain, verdicts
from support.run import c2c, need, run
from support.timer import PERIOD, X86_64, TimerWriter

PID, TEXT, HEAP = 100, 0x40_0000, 0xC000_0000


def assemble(tmp_path, source):
    """Builds `program`, and returns its entry."""
    run(need("x86_64-linux-gnu-gcc"), "-nostdlib", "-static", "-xassembler", "-o", "program", "-", input=source)
    return struct.unpack_from("<Q", (tmp_path / "program").read_bytes(), 24)[0]


def write_counting_threads(tmp_path, stacks=(0x8000, 0x8800), step=PERIOD // 2, offsets=(0,)):
    """Each sample follows the last of some increments, which are at these offsets from one address."""
    code = "".join(f"{{disp32}} incq {offset}(%rdi)\n" for offset in offsets)
    source = f".globl _start\n.type _start, @function\n_start: nop\n{code}ret\n.size _start, . - _start\n"
    entry = assemble(tmp_path, source)
    with TimerWriter("perf.data", X86_64) as out:
        out.mmap(PID, TEXT, 1 << 16, tmp_path / "program", inode=1, prot="rx")
        out.mmap(PID, HEAP, 1 << 20)
        for number in range(400):
            thread = number % 2
            out.tick({"rip": entry + 1 + 7 * len(offsets), "rdi": HEAP, "rsp": HEAP + stacks[thread]}, pid=PID,
                     tid=PID + thread, cpu=thread, time=step * (1 + number))


def write_counter_and_reader(tmp_path, looks, ticks=2000):
    """One thread does nothing but count. The other waits for the next field in `looks` of its samples."""
    source = (".globl _start\n.type _start, @function\n_start: lock incq (%rdi)\nret\n.size _start, . - _start\n"
              ".type look, @function\nlook: mov 8(%rdi),%rax\nret\n.size look, . - look\n")
    entry = assemble(tmp_path, source)
    looking = set(random.Random(1).sample(range(ticks), looks))
    with TimerWriter("perf.data", X86_64) as out:
        out.mmap(PID, TEXT, 1 << 16, tmp_path / "program", inode=1, prot="rx")
        out.mmap(PID, HEAP, 1 << 20)
        for tick in range(ticks):
            for thread, ip, data in (0, entry + 4, HEAP), (1, entry + 9, HEAP + 0x1000 * (tick not in looking)):
                out.tick({"rip": ip, "rdi": data, "rsp": HEAP + 0x8000 * (1 + thread)}, pid=PID, tid=PID + thread,
                         cpu=thread, time=PERIOD * (1 + tick) + PERIOD // 2 * thread)


def cost_beside_reader(tmp_path, percent):
    write_counter_and_reader(tmp_path, looks=round(20 * percent))
    [finding] = explain("--min-percent", 0)["findings"]
    return finding["cost_percent"]


# In percent of each thread's time. The writer's is how much sooner it finished when the reader looked at another line,
# on a Zen 5, where the two layouts took turns every few milliseconds.
@pytest.mark.parametrize("reader, writer", [(0.65, 0.8), (2, 2.2)])
def test_a_hot_writer_is_charged_what_a_glance_costs_it(tmp_path, reader, writer):
    assert cost_beside_reader(tmp_path, reader) == pytest.approx((reader + writer) / 2, rel=0.1)


def test_a_frequent_reader_accounts_for_twice_its_own_stalls(tmp_path):
    assert cost_beside_reader(tmp_path, 20) == pytest.approx((20 + 2 * 20) / 2, rel=0.03)


@pytest.mark.parametrize("stacks, expected", [((0x8000, 0x8010), []), ((0x8000, 0x8800), ["true-sharing"])])
def test_a_stack_that_goes_from_thread_to_thread_is_one_user(tmp_path, stacks, expected):
    write_counting_threads(tmp_path, stacks)
    assert verdicts(explain()) == expected


@pytest.mark.parametrize("step, warned", [(PERIOD // 2, False), (PERIOD, True)])
def test_a_run_that_had_few_cpus_says_that_it_may_understate(tmp_path, step, warned):
    write_counting_threads(tmp_path, step=step)
    assert ("Only 1.0 CPUs" in " ".join(c2c("explain").stdout.split())) == warned


def test_a_sample_counts_for_one_pair_of_cpus_however_many_lines_it_shows(tmp_path):
    write_counting_threads(tmp_path, offsets=(0, 64, 128))
    findings = explain("--min-percent", 0)["findings"]
    counts = [sum(pair["count"] for pair in finding["cpu_pairs"]) for finding in findings]
    assert all(count <= finding["samples"] for count, finding in zip(counts, findings))
    assert 300 < sum(counts) < 400
