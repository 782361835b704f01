"""Which sleeps are for a lock, and who held it, on recordings whose every record is chosen."""

import pytest

from support.assembly import DATA, Program
from support.findings import explain
from support.run import C2C, limited, need, run
from support.waits import MS, Waits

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


@pytest.mark.parametrize("source", [JOIN, JOIN_AFTER_A_CLAIM, SEMAPHORE], ids=["join", "claim", "semaphore"])
def test_a_wait_on_the_value_of_a_mutex_is_no_lock_without_its_loop(source):
    take_turns(stripped(source + REST))
    report = explain()
    assert report["findings"] == [] and not report["lock_wait_ns"]


def test_a_stack_is_unwound_without_unwind_tables():
    """As musl's is. The pushed word looks like a return address."""
    program = Program("""futex_f: push rbx; sub rsp, 16; syscall; asleep: add rsp, 16; pop rbx; ret
                         pthread_mutex_timedlock_f: push rbx; lock cmpxchg [rdi], esi; call futex_f
                         in_lock: pop rbx; ret""" + REST.replace("wait_f", "pthread_mutex_timedlock_f"))
    run(need("objcopy"), "-R", ".eh_frame", program.path)
    take_turns(program, stack=[0, 0, "in_hold", "in_lock", "in_hold", "in_take"])
    finding, = explain()["findings"]
    assert [waiter["function"] for waiter in finding["lock"]["waiters"]] == ["take_f"]


def peak_kib():
    return int(run(need("time"), "-f", "%M", C2C, "explain", "-j", "1", **limited("CPU", 60)).stderr.split()[-1])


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
