"""What the judge makes of watchpoints' bursts beside the timer's samples. Two threads run for 0.4 s."""

import itertools
import random

import pytest

from support.assembly import PID, Program
from support.bursts import ATOMIC, HIT_COST, READ, UPDATE, WRITE, Hit, write_burst
from support.findings import explain, verdicts
from support.run import c2c
from support.timer import PERIOD

HEAP = 0xC000_0000
ELSEWHERE = HEAP + (8 << 20)
TICKS = 1200
MOVE_NS = 100  # within one socket, as src/contention/model.h gives it
CODE = {
    "count": ("lock inc qword ptr [rdi]", ATOMIC),
    "add": ("inc qword ptr [rdi]", UPDATE),
    "look": ("mov rax, [rdi]", READ),
    "note": ("mov [rdi], rax", WRITE),
    "pthread_mutex_lock": ("lock inc qword ptr [rdi]", ATOMIC),
    "pthread_mutex_unlock": ("lock dec qword ptr [rdi]", ATOMIC),
}


def record(sample, bursts):
    """`sample(thread, tick)` gives what a thread was doing, and where, or None for arithmetic. Each burst is a list of
    (microseconds since it began, thread, what, where)."""
    program = Program("".join(f"{name}_f: {text}; {name}_done: ret; " for name, (text, _) in CODE.items())
                      + "think_f: nop; nop; nop; nop; nop; think_done: ret")
    with program.recording() as out:
        out.mmap(PID, HEAP, 16 << 20)
        for tick, thread in itertools.product(range(TICKS), (0, 1)):
            name, address = sample(thread, tick) or ("think", 0)
            program.tick(out, f"{name}_done", {"rdi": address, "rsp": ELSEWHERE + 0x8000 * (1 + thread)},
                         tid=PID + thread, cpu=thread, time=PERIOD * (1 + tick) + PERIOD // 2 * thread)
        for number, hits in enumerate(bursts):
            begin = PERIOD * (1 + TICKS * number // len(bursts))
            write_burst(out, PID, sorted({hit[3] for hit in hits}), begin, begin + int(1000 * hits[-1][0]) + HIT_COST,
                        [Hit(begin + int(1000 * time), PID + thread, program.labels[f"{name}_f"], address,
                             CODE[name][1], cpu=thread) for time, thread, name, address in sorted(hits)],
                        idle=[PID, PID + 1])


def busy(thread, *uses, count=20):
    """A thread that does nothing else, so that the hits set its pace."""
    return [(HIT_COST / 1000 * (number + thread / 2), thread, *uses[number % len(uses)]) for number in range(count)]


def rows(finding):
    return {(row["offset"], row["writes"], *row["tids"]) for row in finding["accesses"]}


def test_a_writer_that_no_sample_shows_is_found():
    def sample(thread, tick):
        return ("look", HEAP + 8) if thread and tick % 2 else None

    record(sample, [])
    assert verdicts(explain()) == []
    record(sample, [busy(0, ("note", HEAP)) + busy(1, ("look", HEAP + 8))] * 5)
    [finding] = explain()["findings"]
    assert finding["verdict"] == "false-sharing" and finding["cost_percent"] == pytest.approx(25)
    assert rows(finding) == {(0, True, PID), (8, False, PID + 1)}
    assert finding["watched"] and finding["moves_per_second"] > 39 / 100e-6


def test_a_rare_reader_costs_no_more_than_its_moves_explain():
    """It looks every 40 microseconds, of which the hit takes 5. Each look moves the line there and back."""
    glances = [(2 + 40 * number, 1, "look", HEAP + 8) for number in range(13)]
    burst = busy(0, ("count", HEAP), count=100) + glances
    record(lambda thread, tick: None if thread else ("count", HEAP), [burst] * 5)
    [finding] = explain("--min-percent", 0)["findings"]
    assert finding["moves_per_second"] == pytest.approx(2 / 35e-6, rel=0.1)
    assert finding["cost_percent"] == pytest.approx(100 * MOVE_NS / 35_000 / 2, rel=0.1)


def test_the_moves_of_one_phase_are_not_charged_to_the_time_in_which_the_line_has_one_user():
    """Both threads do nothing but count, on one line only in the middle third. Too few hits show nothing by
    themselves."""
    def shares(part):
        return 1 / 3 <= part < 2 / 3

    record(lambda thread, tick: ("count", HEAP + thread * (8 if shares(tick / TICKS) else 4096)),
           [busy(0, ("count", HEAP)) + busy(1, ("count", HEAP + 8)) if shares(number / 36)
            else busy(0, ("count", HEAP), count=3) for number in range(36)])
    [finding] = explain()["findings"]
    stretch = 128 / (2 * TICKS)  # a line is judged in stretches, and one may lie across an edge
    assert finding["cost_percent"] == pytest.approx(100 / 3, abs=100 * stretch)
    assert [(burst["from_seconds"], burst["to_seconds"]) for burst in finding["bursts"]] == [
        pytest.approx((.2, .4), abs=128 * PERIOD / 1e9)]


def swapping(thread, tick):
    """The threads swap two lines faster than they are sampled, so that the samples cannot tell."""
    return "add", HEAP + 64 * random.Random(2 * tick + thread).randrange(2)


def test_lines_that_samples_accuse_are_cleared_if_they_stay_with_one_user():
    record(swapping, [])
    [finding] = explain()["findings"]
    assert (finding["watched"], finding["moves_per_second"]) == (False, None)
    assert "is inferred" in " ".join(c2c("explain").stdout.split())
    record(swapping, [busy(number % 2, ("add", HEAP + 64 * (number // 2 % 2))) for number in range(8)])
    assert explain()["findings"] == []
    assert "watchpoints saw it move 0 times in 8 bursts" in c2c("explain", "-v").stderr


@pytest.mark.parametrize("apart, part, expected",
                         [(8, 0.3, ["false-sharing"]), (0, 0.9, ["true-sharing"]), (0, 0.3, [])])
def test_bursts_that_see_one_user_alone_clear_only_what_can_be_handed_over(apart, part, expected):
    """As in a short parallel loop. Each thread spends a part of its time on the line."""
    chance = random.Random(1)
    record(lambda thread, tick: ("count", HEAP + apart * thread) if chance.random() < part else None,
           [busy(0, ("count", HEAP), ("count", HEAP + apart))] * 5)
    assert verdicts(explain()) == expected


def now_and_then(thread, tick):
    """Both threads are at one count for a third of their time."""
    return ("count", HEAP) if random.Random(2 * tick + thread).random() < 1 / 3 else None


def test_one_quiet_burst_clears_nothing():
    record(now_and_then, [busy(0, ("count", HEAP))])
    assert verdicts(explain()) == ["true-sharing"]


def test_two_quiet_bursts_leave_a_line_unjudged():
    record(now_and_then, [busy(0, ("count", HEAP), count=8)] * 2)
    report = explain()
    assert (report["findings"], report["left_out"]["too_few_samples"]) == ([], 1)


def test_a_burst_too_short_for_a_second_write_still_shows_the_true_sharing():
    burst = [(0, 0, "look", HEAP + 16), (2, 1, "look", HEAP + 16), (5, 0, "count", HEAP), (7, 1, "look", HEAP + 16),
             (10, 0, "look", HEAP + 16), (12, 1, "count", HEAP), (15, 0, "look", HEAP + 16)]
    record(lambda thread, tick: ("count", HEAP), [burst] * 5)
    assert verdicts(explain()) == ["true-sharing"]


def test_bursts_that_leave_out_the_other_threads_word_clear_nothing():
    record(lambda thread, tick: ("count", HEAP + 8 * thread), [busy(0, ("count", HEAP))] * 5)
    assert verdicts(explain()) == ["false-sharing"]


def test_users_who_wait_for_each_other_keep_the_cost_that_was_sampled():
    """While hits hold up a lock's holder, the other sleeps, and the line moves far less than it would."""
    burst = busy(0, ("count", HEAP), count=90) + [(2 + 150 * number, 1, "count", HEAP) for number in range(3)]
    record(lambda thread, tick: ("count", HEAP), [burst] * 5)
    assert explain()["findings"][0]["cost_percent"] > 95


def test_a_burst_that_left_out_the_rivals_word_does_not_lower_the_cost():
    seen, blind = busy(0, ("note", HEAP)) + busy(1, ("look", HEAP + 8)), busy(1, ("look", HEAP + 8))
    record(lambda thread, tick: ("look", HEAP + 8) if thread else None, [blind, seen, blind, blind])
    assert explain()["findings"][0]["cost_percent"] == pytest.approx(50)


def test_the_writers_load_bears_its_stall_though_nobody_else_writes():
    burst = busy(0, ("look", HEAP), ("note", HEAP)) + busy(1, ("look", HEAP + 8))
    record(lambda thread, tick: None if thread else ("look", HEAP), [burst] * 5)
    [finding] = explain()["findings"]
    assert finding["verdict"] == "false-sharing" and finding["cost_percent"] == pytest.approx(50)


def test_a_field_that_is_read_beside_a_shared_count_is_the_false_part():
    def sample(thread, tick):
        return ("count", HEAP) if random.Random(2 * tick + thread).random() < 0.5 else ("look", HEAP + 16)

    uses = ("count", HEAP), ("look", HEAP + 16), ("look", HEAP + 16)
    record(sample, [busy(0, *uses, count=30) + busy(1, *uses, count=30)] * 5)
    [finding] = explain()["findings"]
    assert finding["verdict"] == "mixed" and finding["false_share"] == pytest.approx(0.5, abs=0.05)


def visits(line, name, words_of):
    """Each 200 microseconds one of the threads, in turn, goes through some words of a line."""
    return [(200 * turn + 5 * step, turn % 2, name, HEAP + 64 * line + 8 * word)
            for turn in range(10) for step, word in enumerate(words_of(turn))]


@pytest.mark.parametrize("name, words_of, expected", [
    ("add", lambda turn: range(4), []),
    ("count", lambda turn: range(2), ["true-sharing"]),
    ("add", lambda turn: [0], ["true-sharing"]),
    ("add", lambda turn: [turn % 2, 2 + turn % 2], ["false-sharing"]),
], ids=["records that change hands", "atomics", "counters", "halves of records"])
def test_a_pool_is_no_finding_if_its_moves_carry_data(name, words_of, expected):
    def sample(thread, tick):
        rng = random.Random(2 * tick + thread)
        return name, HEAP + 64 * rng.randrange(1000) + 8 * rng.choice(words_of(thread))

    record(sample, [visits(line, name, words_of) for line in range(10)])
    report = explain()
    assert verdicts(report) == expected
    assert any("changes hands" in note for note in report["notes"]) == (not expected)


def test_threads_that_share_a_cpu_move_nothing():
    program = Program("count_f: lock inc qword ptr [rdi]; done: ret")
    with program.recording() as out:
        out.mmap(PID, HEAP, 1 << 20)
        for tick in range(TICKS):
            program.tick(out, "done", {"rdi": HEAP}, tid=PID + tick % 2, cpu=0, time=PERIOD * (1 + tick))
        write_burst(out, PID, [HEAP], PERIOD, 2 * PERIOD, [
            Hit(PERIOD + HIT_COST * number, PID + number % 2, program.labels["count_f"], HEAP, ATOMIC, cpu=0)
            for number in range(40)])
    assert explain()["findings"] == []


def test_a_queues_cells_are_no_finding_though_the_reader_is_on_the_writers_heels():
    def sample(thread, tick):
        return "look" if thread else "note", HEAP + 64 * random.Random(2 * tick + thread).randrange(500)

    record(sample, [[(100 * lap + 5 * word + 2 * thread, thread, "look" if thread else "note",
                      HEAP + 64 * line + 8 * word) for lap in range(8) for word in range(4) for thread in (0, 1)]
                    for line in range(5)])
    assert explain()["findings"] == []


def test_reads_beside_a_shared_count_do_not_make_its_own_misses_false():
    uses = ("count", HEAP), ("look", HEAP + 16), ("look", HEAP + 24)
    record(lambda thread, tick: ("count", HEAP), [busy(0, *uses, count=30) + busy(1, *uses[::-1], count=30)] * 5)
    assert verdicts(explain()) == ["true-sharing"]


@pytest.mark.parametrize("other, verdict", [(("pthread_mutex_lock", HEAP + 8), "true-sharing"),
                                            (("pthread_mutex_lock", HEAP + 40), "mixed")])
def test_a_lock_that_loses_its_line_to_its_own_other_words_shares_nothing_falsely(other, verdict):
    """Each unlock follows the rival's write to another word: of the same lock, or 40 bytes on, of a second one."""
    lock, unlock = ("pthread_mutex_lock", HEAP), ("pthread_mutex_unlock", HEAP)
    uses = (lock, unlock), (other, lock)
    record(lambda thread, tick: uses[thread][tick % 2], [busy(0, *uses[0]) + busy(1, *uses[1])] * 5)
    assert verdicts(explain()) == [verdict]


@pytest.mark.parametrize("distance, verdict", [(4, "false-sharing"), (0, "true-sharing")])
def test_a_hit_without_an_address_is_not_taken_for_a_use_of_its_whole_word(distance, verdict):
    """As V8 adds to an element of an Int32Array. After the load, only the watchpoint tells which word it read."""
    program = Program("add_f: mov rcx, rdi; load: mov ecx, [rcx]; loaded: inc ecx; store: mov [rdi], ecx; stored: ret")
    with program.recording() as out:
        out.mmap(PID, HEAP, 16 << 20)
        for tick, thread in itertools.product(range(TICKS), (0, 1)):
            program.tick(out, "loaded" if tick % 4 else "stored", {"rdi": HEAP + distance * thread, "rcx": 7},
                         tid=PID + thread, cpu=thread, time=PERIOD * (1 + tick) + PERIOD // 2 * thread)
        for begin in range(PERIOD, PERIOD * TICKS, PERIOD * TICKS // 5):
            hits = []
            for step, thread in itertools.product(range(10), (0, 1)):
                time, tid = begin + HIT_COST * (4 * step + thread) // 2, PID + thread
                hits += [Hit(time, tid, program.labels["load"], HEAP, exact=False),
                         Hit(time + HIT_COST, tid, program.labels["store"], HEAP + distance * thread, WRITE, size=4)]
            write_burst(out, PID, [HEAP], begin, begin + 21 * HIT_COST, hits)
    [finding] = explain()["findings"]
    assert finding["verdict"] == verdict and finding["watched"]
    assert {(row["offset"], row["size"]) for row in finding["accesses"]} == {(0, 4), (distance, 4)}


@pytest.mark.parametrize("with_counts, expected", [(False, ["true-sharing"]), (True, [])])
def test_a_pool_goes_from_thread_to_thread_with_the_lines_that_its_code_uses_in_turns(with_counts, expected):
    """Sixteen actors, each with a count and an array. The arrays share pages, and each has too few samples to tell."""
    chance = random.Random(1)
    program = Program("work_f: inc qword ptr [rsi]; inc qword ptr [rdi]; work_done: ret")
    with program.recording() as out:
        out.mmap(PID, HEAP, 16 << 20)
        last = None
        for tick, thread in itertools.product(range(TICKS), (0, 1)):
            last = actor = chance.choice([other for other in range(16) if other != last])
            stack = ELSEWHERE + 0x8000 * (1 + thread)
            registers = {"rdi": HEAP + 1024 * actor + 8 * chance.randrange(128), "rsp": stack,
                         "rsi": HEAP + (1 << 20) + 256 * actor if with_counts else stack + 8}
            program.tick(out, "work_done", registers, tid=PID + thread, cpu=thread,
                         time=PERIOD * (1 + tick) + PERIOD // 2 * thread)
    assert verdicts(explain()) == expected
