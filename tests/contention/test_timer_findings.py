"""What findings make of timer samples: whose they are, and how much of the machine they had."""

import random

import pytest

from support.assembly import PID, Program
from support.bursts import ATOMIC, Hit, write_burst
from support.findings import explain, verdicts
from support.timer import PERIOD

HEAP = 0xC000_0000


def write_counting_threads(stacks=(0x8000, 0x8800), step=PERIOD // 2, offsets=(0,)):
    """Each sample follows the last of some increments, which are at these offsets from one address."""
    code = "".join(f"inc qword ptr [rdi+{offset}]; " for offset in offsets)
    program = Program(f"count_f: nop; {code}here: ret")
    with program.recording() as out:
        out.mmap(PID, HEAP, 1 << 20)
        for number in range(400):
            thread = number % 2
            program.tick(out, "here", {"rdi": HEAP, "rsp": HEAP + stacks[thread]}, tid=PID + thread, cpu=thread,
                         time=step * (1 + number))


def write_counter_and_reader(looks, ticks=2000):
    """One thread does nothing but count. The other waits for the next field in `looks` of its samples."""
    program = Program("count_f: lock inc qword ptr [rdi]; counted: ret; look_f: mov rax, [rdi+8]; looked: ret")
    looking = set(random.Random(1).sample(range(ticks), looks))
    with program.recording() as out:
        out.mmap(PID, HEAP, 1 << 20)
        for tick in range(ticks):
            for thread, label, data in (0, "counted", HEAP), (1, "looked", HEAP + 0x1000 * (tick not in looking)):
                program.tick(out, label, {"rdi": data, "rsp": HEAP + 0x8000 * (1 + thread)}, tid=PID + thread,
                             cpu=thread, time=PERIOD * (1 + tick) + PERIOD // 2 * thread)


# In percent of each thread's time. The writer's is how much sooner it finished when the reader looked at another line,
# on a Zen 5, where the two layouts took turns every few milliseconds.
@pytest.mark.parametrize("reader, writer", [(0.65, 0.8), (2, 2.2), (6.9, 7.7), (12, 14), (22, 30), (29, 49)])
def test_a_hot_writer_is_charged_what_a_reader_costs_it(reader, writer):
    write_counter_and_reader(looks=round(20 * reader))
    [finding] = explain("--min-percent", 0)["findings"]
    assert finding["cost_percent"] == pytest.approx((reader + writer) / 2, rel=0.1)


@pytest.mark.parametrize("stacks, expected", [((0x8000, 0x8010), []), ((0x8000, 0x8800), ["true-sharing"])])
def test_a_stack_that_goes_from_thread_to_thread_is_one_user(stacks, expected):
    write_counting_threads(stacks)
    assert verdicts(explain()) == expected


def test_a_sample_counts_for_one_pair_of_cpus_however_many_lines_it_shows():
    write_counting_threads(offsets=(0, 64, 128))
    findings = explain("--min-percent", 0)["findings"]
    counts = [sum(pair["count"] for pair in finding["cpu_pairs"]) for finding in findings]
    assert all(count <= finding["samples"] for count, finding in zip(counts, findings))
    assert 300 < sum(counts) < 400


@pytest.mark.parametrize("owners, pattern", [(lambda tick: [tick // 10 % 2], "contended-flag"),
                                             (lambda tick: [0, 1], "contended-counter")])
def test_threads_that_inherit_a_record_are_not_several_writers(owners, pattern):
    """Each pair of threads lives for ten ticks. Those that are not its owners read the record."""
    program = Program("count_f: lock inc qword ptr [rdi]; counted: ret; look_f: mov rax, [rdi]; looked: ret")
    rng = random.Random(1)
    with program.recording() as out:
        out.mmap(PID, HEAP, 1 << 20)
        for tick in range(2000):
            for cpu in 0, 1:
                writes = cpu in owners(tick)
                if writes or rng.random() < 0.2:
                    program.tick(out, "counted" if writes else "looked", {"rdi": HEAP}, cpu=cpu,
                                 tid=PID + tick // 10 * 2 + cpu, time=PERIOD * (1 + tick) + PERIOD // 2 * cpu)
    assert [finding["fix"]["pattern"] for finding in explain()["findings"]] == [pattern]


@pytest.mark.parametrize("before, most", [("mov rax, [rsi]", 2), ("nop", 100)])
def test_a_store_that_is_sampled_for_a_loads_wait_stands_only_for_itself(before, most):
    """One thread counts. The other stores beside the count, and is there in a hundredth of its samples."""
    program = Program(f"count_f: lock inc qword ptr [rdi]; counted: ret; note_f: {before}; add rax, 1; noting:"
                      "mov [rdi+8], rax; ret; think_f: nop; nop; nop; nop; nop; thought: ret")
    with program.recording() as out:
        out.mmap(PID, HEAP, 1 << 20)
        for tick in range(2000):
            for cpu, label in enumerate(["counted", "thought" if tick % 100 else "noting"]):
                program.tick(out, label, {"rdi": HEAP, "rsi": HEAP + 64 * (1 + tick)}, tid=PID + cpu, cpu=cpu,
                             time=PERIOD * (1 + tick) + PERIOD // 2 * cpu)
    [finding] = explain("--min-percent", 0)["findings"]
    assert most / 10 < finding["cost_percent"] < most


def test_an_array_of_locks_is_not_shown_as_one_wide_write():
    program = Program("take_f: lock inc dword ptr [rdi]; taken: ret")
    rng = random.Random(1)
    with program.recording() as out:
        out.mmap(PID, HEAP, 1 << 20)
        for number in range(4000):
            program.tick(out, "taken", {"rdi": HEAP + 4 * rng.randrange(1, 16)}, tid=PID + number % 2, cpu=number % 2,
                         time=PERIOD // 2 * (1 + number))
    [finding] = explain()["findings"]
    assert [(row["offset"], row["size"]) for row in finding["accesses"]] == [(offset, 4) for offset in range(4, 64, 4)]


def test_samples_that_were_wrong_about_a_watched_line_do_not_accuse_the_next():
    """The threads swap an object faster than they are sampled. Only the line of its count was watched."""
    program = Program("serve_f: mov [rdi+64], rax; counting: lock inc qword ptr [rdi]; served: ret")
    with program.recording() as out:
        out.mmap(PID, HEAP, 1 << 20)
        for number in sorted(random.Random(1).sample(range(2000), 700)):
            program.tick(out, "served", {"rdi": HEAP}, tid=PID + number % 2, cpu=number % 2,
                         time=PERIOD // 2 * (1 + number))
        for begin in range(PERIOD, 1000 * PERIOD, 200 * PERIOD):
            write_burst(out, PID, [HEAP], begin, begin + 100_000, [
                Hit(begin + 5000 * hit, PID, program.labels["counting"], HEAP, ATOMIC) for hit in range(20)])
    report = explain()
    assert (report["findings"], report["left_out"]["too_few_samples"]) == ([], 1)


@pytest.mark.parametrize("burst", [range(0, 2), range(57, 59)])
def test_a_burst_has_its_share_however_far_the_rate_has_fallen(burst):
    """Two threads share a counter in 2 seconds of 60. Their timers are half a period apart."""
    program = Program("count_f: lock inc qword ptr [rdi]; here: ret")
    with program.recording() as out:
        out.mmap(PID, HEAP, 1 << 20)
        for second in range(60):
            period = 10**9 // (2000 if second < 2 else 200)
            for step, time in enumerate(range(second * 10**9, (second + 1) * 10**9, period // 2)):
                thread = step % 2
                registers = {"rdi": HEAP + 0x1000 * thread * (second not in burst), "rsp": HEAP + (0x8000 << thread)}
                program.tick(out, "here", registers, tid=PID + thread, cpu=thread, time=1 + time, period=period)
    [finding] = explain()["findings"]
    assert finding["cost_percent"] == pytest.approx(100 * 2 / 60, rel=0.1)


def test_steady_contention_is_no_burst_when_the_rate_falls():
    """The CPUs' rings are stored in turn, as a recorder does."""
    program = Program("count_f: lock inc qword ptr [rdi]; here: ret")
    with program.recording() as out:
        out.mmap(PID, HEAP, 1 << 20)
        for second in range(5):
            period = 10**9 // (2000 if second < 2 else 200)
            for thread in 0, 1:
                for step, time in enumerate(range(second * 10**9 + thread * period // 2, (second + 1) * 10**9, period)):
                    registers = {"rdi": HEAP + (0x1000 << thread) * (step % 2), "rsp": HEAP + (0x8000 << thread)}
                    program.tick(out, "here", registers, tid=PID + thread, cpu=thread, time=1 + time, period=period)
    [finding] = explain()["findings"]
    assert finding["cost_percent"] == pytest.approx(50, rel=0.1) and not finding["bursts"]
