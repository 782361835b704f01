"""Which sleeps are for a lock, and who held it, on recordings whose every record is chosen."""

import json
import random
from pathlib import Path

import pytest

from support.assembly import DATA, Program
from support.findings import explain
from support.run import C2C, c2c, limited, need, run
from support.timer import PERIOD
from support.waits import ASLEEP, HOLDS, MAY_HOLD, MS, POLL_WOKEN, Waits

WAITER, HOLDER = 11, 12

# Each sleeps in futex(word, FUTEX_WAIT, 2) just before the label `asleep`.
MUTEX = """wait_f: again: mov eax, 2; xchg [rdi], eax; test eax, eax; je taken
           mov edx, 2; mov eax, 202; syscall; asleep: jmp again; taken: ret"""
JOIN = """wait_f: again: cmp dword ptr [rdi], 0; je over
          mov edx, 2; mov eax, 202; syscall; asleep: jmp again; over: ret"""
JOIN_AFTER_A_CLAIM = """wait_f: xor eax, eax; lock cmpxchg [rdi + 8], rsi; jne over
                        again: cmp dword ptr [rdi], 0; je over
                        mov edx, 2; mov eax, 202; syscall; asleep: jmp again; over: ret"""
SEMAPHORE = """wait_f: again: mov eax, [rdi]; cmp eax, 2; je empty; lea ecx, [rax - 1]; lock cmpxchg [rdi], ecx
               jne again; ret; empty: mov edx, 2; mov eax, 202; syscall; asleep: jmp again"""
REST = """; take_f: call wait_f; in_take: call work_f; in_hold: ret
          work_f: nop; working: nop; ret
          other_f: nop; elsewhere: nop; ret"""


def take_turns(program, rounds=50, word=lambda round: DATA, stack=("in_take",)):
    """In each 2 ms the holder runs throughout, and the waiter sleeps for 1 ms: a quarter of their time."""
    with Waits(program) as out:
        out.arrive(WAITER, MS)
        out.arrive(HOLDER, MS)
        for round in range(rounds):
            start = MS + 2 * MS * round
            out.tick(WAITER, start, "elsewhere")
            out.sleep(WAITER, start + MS // 2)
            out.tick(HOLDER, start + MS, "working", ["in_hold"])
            out.poll(WAITER, start + MS // 2, "asleep", stack, word(round), owner=HOLDER)
            out.arrive(WAITER, start + 3 * MS // 2)
        out.tick(HOLDER, MS + 2 * MS * rounds, "working", ["in_hold"])


def stripped(source):
    program = Program(source)
    run(need("strip"), program.path)
    return program


def test_a_mutex_is_known_by_its_loop_without_a_symbol():
    take_turns(stripped(MUTEX + REST))
    finding, = explain()["findings"]
    assert finding["wait_percent"] == pytest.approx(25, abs=0.1) and finding["lock"]["wait_ns"] == 50 * MS


@pytest.mark.parametrize("name, asleep, words", [
    ("", PERIOD, "a lock is held too long"),
    ("", 0, "threads compete for a lock, which padding"),
    ("Pool.mu", PERIOD, "a lock, `Pool.mu`, is held too long"),
    ("Pool.mu", 0, "threads compete for a lock, `Pool.mu`, which padding")])
def test_a_lock_has_its_commas_with_a_name_or_without(name, asleep, words):
    with Waits(stripped(MUTEX + REST)) as out:
        out.arrive(HOLDER, MS)
        for time in range(MS, 50 * MS, PERIOD):
            out.tick(HOLDER, time, "elsewhere")
            out.answer(time, ["in_take"], weight=asleep, name=name, kind="Mutex")
    assert explain("--min-percent", 0)["findings"][0]["advice"].startswith(words)


@pytest.mark.parametrize("source", [JOIN, JOIN_AFTER_A_CLAIM, SEMAPHORE], ids=["join", "claim", "semaphore"])
def test_a_wait_on_the_value_of_a_mutex_is_no_lock_without_its_loop(source):
    take_turns(stripped(source + REST))
    report = explain()
    assert report["findings"] == [] and not report["lock_wait_ns"]


@pytest.mark.parametrize("called, sleep", [("pthread_cond_wait_f", 0), ("__lll_lock_wait_f", 50 * MS)])
def test_a_wait_for_a_condition_that_jumps_to_its_mutex_is_no_lock(called, sleep):
    """As that of Rust 1.63 does."""
    take_turns(Program("""futex_f: syscall; asleep: ret; __lll_lock_wait_f: call futex_f; in_lock: ret
                          pthread_cond_wait_f: jmp __lll_lock_wait_f""" + REST.replace("wait_f", called)),
               stack=["in_lock", "in_take"])
    assert (explain()["lock_wait_ns"] or 0) == sleep


def test_a_lock_that_parks_its_waiters_on_conditions_is_a_lock():
    take_turns(Program("""pthread_cond_wait_f: syscall; asleep: ret
                          Monitor_Enter_Slowpath_f: call pthread_cond_wait_f; in_lock: ret"""
                       + REST.replace("wait_f", "Monitor_Enter_Slowpath_f")), stack=["in_lock", "in_take"])
    assert explain()["lock_wait_ns"] == 50 * MS


@pytest.mark.parametrize("working_ms, is_finding", [(500, False), (0, True)])
def test_one_wait_is_no_finding_unless_it_takes_much_of_the_run(working_ms, is_finding):
    """One thread waits 50 ms for the other's start-up, and then both work apart."""
    with Waits(stripped(MUTEX + REST)) as out:
        out.arrive(WAITER, MS)
        out.arrive(HOLDER, MS)
        out.tick(WAITER, MS, "elsewhere")
        out.sleep(WAITER, 2 * MS)
        out.poll(WAITER, 2 * MS, "asleep", ["in_take"], owner=HOLDER)
        for now in range(3, 53 + working_ms):
            if now == 52:
                out.arrive(WAITER, now * MS)
            for tid in [HOLDER, WAITER][:1 + (now >= 52)]:
                out.tick(tid, now * MS, "working", ["in_hold"])
    report = explain()
    assert report["lock_wait_ns"] == 50 * MS and len(report["findings"]) == is_finding


def test_a_stack_is_unwound_without_unwind_tables():
    """As musl's is. The pushed word looks like a return address."""
    program = Program("""futex_f: push rbx; sub rsp, 16; syscall; asleep: add rsp, 16; pop rbx; ret
                         pthread_mutex_timedlock_f: push rbx; lock cmpxchg [rdi], esi; call futex_f
                         in_lock: pop rbx; ret""" + REST.replace("wait_f", "pthread_mutex_timedlock_f"))
    run(need("objcopy"), "-R", ".eh_frame", program.path)
    take_turns(program, stack=[0, 0, "in_hold", "in_lock", "in_hold", "in_take"])
    finding, = explain()["findings"]
    assert [waiter["function"] for waiter in finding["lock"]["waiters"]] == ["take_f"]


def test_waits_are_counted_and_both_holders_are_shown_with_their_sightings():
    with Waits(Program(MUTEX + REST)) as out:
        out.tick(WAITER, MS, "elsewhere")
        for round in range(1, 41):
            waiter, holder, code = (WAITER, HOLDER, "working") if round % 4 else (HOLDER, WAITER, "elsewhere")
            out.arrive(holder, 2 * MS * round)
            out.sleep(waiter, 2 * MS * round)
            out.tick(holder, 2 * MS * round + MS // 2, code, ["in_hold"])
            out.poll(waiter, 2 * MS * round, "asleep", ["in_take"], owner=holder)
            out.arrive(waiter, 2 * MS * round + MS)
        out.tick(WAITER, 100 * MS, "elsewhere")
    lock = explain()["findings"][0]["lock"]
    assert (lock["cause"], lock["waits"], lock["wait_ns"]) == ("held-long", 40, 40 * MS)
    assert [(holder["function"], holder["threads"][0]["tid"], holder["percent"], holder["sightings"])
            for holder in lock["holders"]] == [("working", HOLDER, 75, 30), ("elsewhere", WAITER, 25, 10)]
    text = c2c("explain").stdout
    assert text.startswith("1. Contended lock") and "in about 40 waits of 1.0 ms" in " ".join(text.split())


def test_a_holder_that_was_kept_from_a_cpu_did_not_hold_too_long():
    with Waits(Program(MUTEX + REST)) as out:
        for start in range(MS, 80 * MS, 2 * MS):
            out.arrive(HOLDER, start)
            out.tick(HOLDER, start + 10, "working", ["in_hold"])
            out.preempt(HOLDER, start + 20)
            out.sleep(WAITER, start + 30)
            out.poll(WAITER, start + 30, "asleep", ["in_take"], owner=HOLDER)
            out.arrive(WAITER, start + MS)
    finding, = explain()["findings"]
    assert finding["lock"]["cause"] == "holder-preempted" and finding["lock"]["holders"][0]["preempted"]
    assert "too long" not in finding["advice"] and "kept from a CPU" in finding["advice"]


def test_a_runtime_tells_why_a_thread_slept_that_is_found_woken():
    """Every other sleep is for the lock. All are equally long, and half of them are polled, too late."""
    with Waits(Program(MUTEX + REST)) as out:
        out.tick(WAITER, MS, "elsewhere")
        for round in range(40):
            start = 2 * MS * (round + 1)
            out.sleep(WAITER, start)
            if round < 20:
                out.poll(WAITER, start, "elsewhere", flags=POLL_WOKEN)
            if round < 20 and round % 2 == 0:
                out.answer(start, ["in_take"], tid=WAITER, kind="ReentrantLock")
            out.arrive(WAITER, start + MS)
        out.tick(WAITER, 100 * MS, "elsewhere")
    assert explain()["lock_wait_ns"] == 20 * MS


def survey_often(out, look):
    """One thread runs for 100 ms, in which there are ten surveys."""
    out.arrive(HOLDER, MS)
    for time in range(MS, 102 * MS, MS):
        out.tick(HOLDER, time, "elsewhere")
        if time % (10 * MS) == 0:
            look(time)


def test_waiters_without_a_thread_count_by_their_weights():
    """Three wait throughout, each for 4 ms at a time."""
    def look(time):
        for age in (MS, 2 * MS, 3 * MS):
            out.answer(time, ["in_take"], weight=10 * MS, age=age, name="Inventory.lock", kind="ReentrantLock")
        out.answer(time, ["working", "in_hold"], HOLDS, flags=ASLEEP)

    with Waits(Program(MUTEX + REST)) as out:
        survey_often(out, look)
    report = explain()
    finding, = report["findings"]
    lock = finding["lock"]
    assert (lock["wait_ns"], lock["waits"], report["active_ns"]) == (300 * MS, 75, 400 * MS)
    assert finding["wait_percent"] == 75 and finding["object"]["title"] == "Inventory.lock (ReentrantLock)"
    assert lock["waiters"][0]["thread_summary"] == finding["accesses"][0]["thread_summary"] == "goroutines"
    assert "`Inventory.lock`" in finding["advice"] and "sleeps in working" in finding["advice"]
    Path("saved.json").write_text(json.dumps(report))
    assert explain("-i", "saved.json")["findings"][0]["lock"] == lock


def test_a_lock_that_a_collector_moves_is_one_lock():
    """Each time its code has been compiled anew too."""
    def look(time):
        generation = time // (40 * MS)
        out.answer(time, [("in_take", "working", "elsewhere")[generation]], word=DATA + 640 * generation,
                   weight=10 * MS, generation=generation + 1, name="Inventory.lock", kind="ReentrantLock")

    with Waits(Program(MUTEX + REST)) as out:
        survey_often(out, look)
    finding, = explain()["findings"]
    assert finding["lock"]["wait_ns"] == 100 * MS and finding["line_count"] == 1


def test_only_code_between_a_lock_and_its_unlock_is_taken_for_the_holder():
    program = Program("""pthread_mutex_lock_f: nop; locking: ret; pthread_mutex_unlock_f: ret
                         take_f: again: call before_f; in_before: call pthread_mutex_lock_f; in_take: call work_f
                         in_hold: lock dec dword ptr [rdi]; jne slow; after: call other_f; in_after: jmp again
                         slow: call pthread_mutex_unlock_f; jmp after
                         before_f: nop; early: ret; work_f: nop; working: ret; other_f: nop; elsewhere: ret""")

    def look(time):
        out.answer(time, ["locking", "in_take"], weight=10 * MS, kind="sync.Mutex")
        for frames in (["early", "in_before"], ["working", "in_hold"], ["elsewhere", "in_after"]):
            out.answer(time, frames, MAY_HOLD, flags=ASLEEP)

    with Waits(program) as out:
        survey_often(out, look)
    holder, = explain()["findings"][0]["lock"]["holders"]
    assert (holder["function"], holder["sightings"], holder["inferred"]) == ("working", 10, True)


def test_a_runtimes_names_stay_text_and_its_numbers_cannot_overflow():
    with Waits(Program(MUTEX + REST)) as out:
        survey_often(out, lambda time: out.answer(time, ["in_take", 1 << 63 | 7], weight=(1 << 64) - 1, age=1,
                                                  name="\x1b[2J", kind="lock"))
    assert "\x1b" not in c2c("explain").stdout and 99 < explain()["findings"][0]["wait_percent"] <= 100


def peak_kib():
    timed = run("env", "ASAN_OPTIONS=quarantine_size_mb=0", need("time"), "-f", "%M", C2C, "explain", "-j", "1",
                **limited("CPU", 60))
    return int(timed.stderr.split()[-1])


def test_memory_does_not_grow_with_the_locks_that_a_run_has_waited_for():
    """Each wait is for another lock, as where each request has its own."""
    program, peaks = stripped(MUTEX + REST), []
    for rounds in (40_000, 160_000):
        with Waits(program) as out:
            out.out.mmap(10, DATA, 1 << 24)
            out.tick(HOLDER, MS, "working", ["in_hold"])
            for round in range(1, rounds + 1):
                out.sleep(WAITER, 2 * MS * round)
                out.poll(WAITER, 2 * MS * round, "asleep", ["in_take"], DATA + 64 * round)
                out.arrive(WAITER, 2 * MS * round + MS)
            out.tick(HOLDER, 2 * MS * rounds + MS, "working", ["in_hold"])
        peaks.append(peak_kib())
    assert peaks[1] < peaks[0] + 4096
    assert explain()["findings"][0]["lock"]["wait_ns"] == rounds * MS


@pytest.mark.parametrize("owner, verdict", [(HOLDER, "true-sharing"), (0, "mixed")])
def test_the_words_of_a_nameless_mutex_are_one_if_it_names_its_holder(owner, verdict):
    """Half of the time is at a word that is only read, as a pthread mutex's kind is."""
    chance = random.Random(1)
    with Waits(stripped(MUTEX + """; try_f: lock cmpxchg [rdi], ecx; tried: ret
                                     look_f: mov eax, [rdi + 16]; looked: ret""" + REST)) as out:
        for tid in WAITER, HOLDER:
            out.arrive(tid, MS)
        for index in range(2000):
            out.tick((WAITER, HOLDER)[index % 2], MS + index * PERIOD // 2, chance.choice(["tried", "looked"]),
                     cpu=index % 2, rdi=DATA)
        end = MS + 1000 * PERIOD
        out.sleep(WAITER, end)
        out.poll(WAITER, end, "asleep", ["in_take"], owner=owner)
        out.arrive(WAITER, end + MS)
        out.tick(HOLDER, end + MS, "working")
    finding, = explain()["findings"]
    assert finding["verdict"] == verdict and "a lock" in finding["advice"]


@pytest.mark.parametrize("sleep, cause", [(MS // 20, "taken-often"), (MS, "held-long")])
def test_long_waits_show_a_long_hold_whatever_they_cost(sleep, cause):
    """The waiter is sampled in the lock's code for as long as it sleeps."""
    with Waits(Program(MUTEX + REST)) as out:
        out.arrive(HOLDER, MS)
        for round in range(200):
            start = MS + 4 * MS * round
            out.arrive(WAITER, start)
            for step in range(MS // PERIOD + 1):
                out.tick(WAITER, start + step * PERIOD + 1, "asleep", ["in_take"], rdi=DATA, rax=-11)
            out.sleep(WAITER, start + 2 * MS)
            out.poll(WAITER, start + 2 * MS, "asleep", ["in_take"], owner=HOLDER)
            out.arrive(WAITER, start + 2 * MS + sleep)
            out.tick(HOLDER, start + 3 * MS + 1, "working", ["in_hold"])
    assert explain()["findings"][0]["lock"]["cause"] == cause


@pytest.mark.parametrize("sleeps, place", [(True, "taken in take"), (False, "used in release")])
def test_a_lock_is_not_said_to_be_taken_where_it_is_released(sleeps, place):
    """Most of the time at a lock is often in the unlock, which wakes the waiters."""
    code = """; pthread_mutex_unlock_f: lock dec dword ptr [rdi]; unlocked: ret
              release_f: call pthread_mutex_unlock_f; in_release: ret"""
    with Waits(Program(MUTEX.replace("wait_f", "pthread_mutex_lock_f") + code
                       + REST.replace("wait_f", "pthread_mutex_lock_f"))) as out:
        for tid in WAITER, HOLDER:
            out.arrive(tid, MS)
        for index in range(2000):
            out.tick((WAITER, HOLDER)[index % 2], MS + index * PERIOD // 2, "unlocked", ["in_release"],
                     cpu=index % 2, rdi=DATA)
        end = MS + 1000 * PERIOD
        if sleeps:
            out.sleep(WAITER, end)
            out.poll(WAITER, end, "asleep", ["in_take"], owner=HOLDER)
            out.arrive(WAITER, end + MS)
        out.tick(HOLDER, end + MS, "working")
    finding, = explain()["findings"]
    assert place in finding["advice"]
