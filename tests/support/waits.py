"""Recordings of threads that run and sleep in a piece of assembly, with the recorder's polls of them."""

import struct

from .assembly import DATA, PID, STACK
from .perfdata import MISC_SWITCH_OUT, MISC_SWITCH_OUT_PREEMPT, Flag, Record

MS = 1_000_000
POLL_FUTEX, POLL_LIKE_MUTEX, POLL_WOKEN = 1, 2, 8
WAITS, HOLDS, MAY_HOLD = range(3)
HAS_NO_THREAD, ASLEEP = 1, 4


class Waits:
    """Records must be added in the order of their times. Code is given by the program's labels."""

    def __init__(self, program):
        self.program = program
        self.out = program.recording(flags=Flag.CONTEXT_SWITCH)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.out.close()

    def addresses(self, labels):
        return [self.program.labels.get(label, label) for label in labels]

    def switch(self, tid, time, misc=0):
        self.out.stamped(Record.SWITCH, b"", misc, pid=PID, tid=tid, time=time)

    arrive = switch

    def sleep(self, tid, time):
        self.switch(tid, time, MISC_SWITCH_OUT)

    def preempt(self, tid, time):
        self.switch(tid, time, MISC_SWITCH_OUT | MISC_SWITCH_OUT_PREEMPT)

    def tick(self, tid, time, label, stack=(), cpu=0, **registers):
        self.program.tick(self.out, label, registers, self.addresses(stack), tid=tid, cpu=cpu, time=time)

    def poll(self, tid, since, label, stack=(), word=DATA, flags=POLL_FUTEX | POLL_LIKE_MUTEX, owner=0):
        self.out.record(Record.EVENT_UPDATE, b"c2cpoll1" + struct.pack(
            f"<5Q3iI{len(stack)}Q", 0, since, self.program.labels[label], STACK, word, PID, tid, owner, flags,
            *self.addresses(stack)))

    def answer(self, time, frames, role=WAITS, tid=0, word=DATA, weight=0, age=0, generation=0, name="", kind="",
               flags=0):
        """What a runtime told of a lock. With a `weight`, of waiters that have no thread."""
        texts = f"{name}\0{kind}\0goroutine\0".encode()
        self.out.record(Record.EVENT_UPDATE, b"c2clock1" + struct.pack(
            f"<5Q2i4I{len(frames)}Q", 0, time, word, weight, age, PID, tid, role,
            flags | HAS_NO_THREAD * (not tid), generation, len(frames), *self.addresses(frames))
            + texts + bytes(-len(texts) % 8))
