"""The locks of Go and Java, as the recorder finds them in running programs. Each holder sleeps, so the others queue
on any CPU. `scripts/bench waits` compares the times."""

import os

import pytest

from support.findings import explain
from support.machine import once_more
from support.run import PROGRAMS, c2c, need, perf, run

pytestmark = pytest.mark.live


@pytest.fixture(scope="module")
def go(tmp_path_factory):
    def build(*flags):
        program = tmp_path_factory.mktemp("go") / "runtime_locks"
        run(need("go"), "build", *flags, "-o", program, PROGRAMS / "runtime_locks.go",
            env=os.environ | {"GO111MODULE": "off"})
        return program
    return build


@pytest.fixture(scope="module")
def java(tmp_path_factory):
    classes = tmp_path_factory.mktemp("java")
    run(need("javac"), "-d", classes, PROGRAMS / "RuntimeLocks.java")
    return [need("java"), "-cp", classes, "RuntimeLocks"]


def record(*command):
    """The ns that the program's own clock measured, and the findings that are a runtime's locks."""
    clock = int(c2c("record", "--sampler", "timer", "--", *command).stdout.split()[0])
    return clock, [finding for finding in explain()["findings"] if finding["lock"] and finding["lock"]["kind"]]


def check(clock, locks, title, waiter):
    finding, lock = locks[0], locks[0]["lock"]
    assert finding["object"]["title"] == title and finding["verdict"] == "true-sharing"
    assert clock / 4 < lock["wait_ns"] < clock * 2
    assert lock["waiters"][0]["function"].endswith(waiter)
    assert any(holder["asleep"] and holder["function"].endswith(".nap") for holder in lock["holders"])


@pytest.mark.parametrize("kind, flags, title, waiter", [
    ("nap", (), "main.Inventory.guard (sync.Mutex)", "Reserve"),
    ("read-write", (), "main.Inventory.table (sync.RWMutex)", "Look"),
    ("nap", ("-ldflags=-s -w", "-buildmode=pie"), "the sync.Mutex that main.(*Inventory).Reserve takes", "Reserve"),
], ids=["mutex", "read-write", "stripped"])
@once_more("it rests on a few dozen polls, which a stalled machine delays")
def test_a_goroutines_wait_has_its_lock_waiter_and_holder(go, kind, flags, title, waiter):
    check(*record(go(*flags), kind, 300), title, waiter)


def test_perf_opens_a_recording_with_a_runtimes_answers(go):
    assert record(go(), "nap", 100)[1]
    assert len(perf("script", "-F", "tid").stdout.split()) >= explain()["samples"] > 0


@pytest.mark.parametrize("kind, title, waiter", [
    ("monitor", "Inventory.guard (Java monitor)", "count"),
    ("nap", "Inventory.lock (ReentrantLock)", "reserve"),
    ("read-write", "Inventory.TABLE (ReentrantReadWriteLock)", "look"),
])
@once_more("it rests on a few dozen polls, which a stalled machine delays")
def test_a_java_threads_wait_has_its_lock_waiter_and_holder(java, kind, title, waiter):
    check(*record(*java, kind, 400), title, waiter)


@once_more("it rests on a few dozen polls, which a stalled machine delays")
def test_a_virtual_threads_wait_has_them_too(java):
    if int(run(java[0], "--version").stdout.split()[1].split(".")[0]) < 21:
        pytest.skip("this JDK has no virtual threads")
    check(*record(*java, "nap", 500, "virtual"), "Inventory.lock (ReentrantLock)", "reserve")


def test_gos_channels_conditions_and_wait_groups_are_no_locks(go):
    """Its goroutines wait for 5 s in all, and each WaitGroup for 0.3 s."""
    record(go(), "idle", 300)
    assert explain()["lock_wait_ns"] < 150e6


def test_javas_pools_latches_semaphores_and_waits_are_no_locks(java):
    """Its twelve idle threads wait for 4 s in all."""
    record(*java, "idle", 400)
    assert explain()["lock_wait_ns"] < 200e6
