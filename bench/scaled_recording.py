"""Made-up recordings of `scaled_program` with one of Debian's libraries, by the timer or by PEBS, for `features`."""

import functools
import itertools
import random
import re
import struct
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from support import pebs
from support.bursts import ATOMIC, Hit, write_burst
from support.perfdata import CONTEXT_USER, MISC_SWITCH_OUT, MISC_USER, Flag, Machine, Record, Writer
from support.stepping import loaded_code
from support.timer import PERIOD, REGISTERS_64, STACK_BYTES, X86_64, TimerWriter
from support.waits import POLL_FUTEX, POLL_LIKE_MUTEX

from . import scaled_program

CPUS = 16
PROGRAM, LIBC, LIBRARY, HEAP, STACKS = (0x5500_0000_0000 + (number << 40) for number in range(5))
OWN_BYTES = 1 << 20  # of the heap and of the stacks, for each thread
SLICE = 20  # samples of a thread before its CPU goes to another
STRETCHES, STRETCH_SHARE = 8, 1 / 1000  # of the library's code, which get samples
SHARES = {"counters": 45, "locks": 10, "classes": 20, "library": 25}  # of the samples


@dataclass(frozen=True)
class Size:
    samples: int = 100_000
    findings: int = 10
    threads: int = 64  # in all processes
    processes: int = 2
    locks: int = 100
    classes: int = 500
    lines: int = 20_000
    binary: str = "librocksdb.so.*"

    def program(self, directory: Path) -> Path:
        return scaled_program.build(directory, self.findings, self.locks, self.classes, self.lines)

    def library(self) -> Path:
        return max(Path("/usr/lib/x86_64-linux-gnu").glob(self.binary)).resolve()


class Step(NamedTuple):
    function: str
    ip: int
    after: int
    text: str


class Use(NamedTuple):
    step: Step
    address: int  # 0 for the thread's own memory
    caller: int
    displacement: int = 0  # of the address from the register


def output(*command: str | Path) -> str:
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def symbols(binary: Path, *flags: str) -> dict[str, int]:
    rows = map(str.split, output("nm", "--defined-only", *flags, binary).splitlines())
    return {name.partition("@")[0]: int(value, 16) for value, _, name in rows}


def disassemble(binary: Path, base: int, start: int = 0, size: int = 1 << 40) -> list[Step]:
    listing = output("objdump", "-dw", "--no-show-raw-insn", f"--start-address={start}",
                     f"--stop-address={start + size}", binary)
    function, found = "", []
    for name, address, text in re.findall(r"^\w+ <(.*)>:$|^ *(\w+):\t(.*)$", listing, re.MULTILINE):
        function = name or function
        if address:
            found.append((function, base + int(address, 16), text))
    return [Step(function, ip, after, text) for (function, ip, text), (_, after, _) in itertools.pairwise(found)]


@functools.cache
def library_loads(library: Path) -> list[Step]:
    sections = output("objdump", "-h", library).split()
    size, start = (int(word, 16) for word in sections[sections.index(".text") + 1:][:2])
    return [step for at in range(start, start + size - STRETCHES, size // STRETCHES)
            for step in disassemble(library, LIBRARY, at, int(size * STRETCH_SHARE))[8:]
            if re.match(r"mov +\w*\(%r[a-d]x\),", step.text)]


class Server:
    """Each process runs the same program. Even threads count hits and odd ones misses, and all take the locks."""

    def __init__(self, size: Size, directory: Path):
        self.size, self.rng = size, random.Random(1)
        self.files = {PROGRAM: size.program(directory), LIBC: Path(pebs.system_libc()), LIBRARY: size.library()}
        steps = disassemble(self.files[PROGRAM], PROGRAM)
        self.symbols = {name: PROGRAM + value for name, value in symbols(self.files[PROGRAM]).items()}
        self.atomics = {step.function: step for step in steps if step.text.startswith("lock")}
        self.inserts = [step.after for step in steps if re.match("call.*pthread_mutex_lock", step.text)]
        self.methods = [step for step in steps if "session" in step.function and "(%rdi)" in step.text]
        self.callers = [step.after for step in steps if step.function.startswith("_Z") and "ret" in step.text]
        locking = disassemble(self.files[LIBC], LIBC, symbols(self.files[LIBC], "-D")["pthread_mutex_lock"], 4096)
        self.locking = next(step for step in locking if step.text.startswith("lock"))
        self.loads = library_loads(self.files[LIBRARY])

    def pid(self, thread: int) -> int:
        return self.tid(thread - thread % (self.size.threads // self.size.processes))

    @staticmethod
    def tid(thread: int) -> int:
        return 1000 + thread

    def write_tasks(self, out: Writer) -> None:
        for thread in range(self.size.threads):
            pid = self.pid(thread)
            if pid != self.tid(thread):
                out.fork(pid, self.tid(thread), pid)
                continue
            out.comm(pid, "server")
            for inode, (base, path) in enumerate(self.files.items(), 1):
                for flag, prot in (1, "rx"), (2, "rw"):
                    for address, length, offset in loaded_code(path, flag):
                        out.mmap(pid, base + address, length, path, offset, inode, prot)
            out.mmap(pid, HEAP, OWN_BYTES * self.size.threads, "[heap]")
            out.mmap(pid, STACKS, OWN_BYTES * self.size.threads)

    def count(self, thread: int, counter: int) -> Use:
        """Of an even counter each two threads have their own, which is false sharing."""
        address = self.symbols[f"totals_{counter}"] + 8 * (thread % 2 if counter % 2 else thread)
        return Use(self.atomics[f"{('hit', 'miss')[thread % 2]}_{counter}"], address,
                   self.callers[counter % len(self.callers)], 8 * (thread % 2))

    def lock(self) -> Use:
        number = self.rng.randrange(self.size.locks)
        return Use(self.locking, self.symbols["shards"] + 64 * number, self.inserts[number % len(self.inserts)])

    def use(self, thread: int, kind: str) -> Use:
        if kind == "counters":
            return self.count(thread, self.rng.randrange(self.size.findings))
        if kind == "locks":
            return self.lock()
        step = self.rng.choice(self.methods if kind == "classes" else self.loads)
        return Use(step, 0, self.callers[step.ip % len(self.callers)])

    def own(self, thread: int) -> int:
        return HEAP + OWN_BYTES * thread + 64 * self.rng.randrange(OWN_BYTES // 128)

    def slices(self) -> Iterator[tuple[int, int, int, list[Use]]]:
        """As (start, CPU, thread, a use for each sample). Neighbouring threads run together."""
        for turn in range(self.size.samples // SLICE // CPUS):
            for cpu in range(CPUS):
                thread = (turn * CPUS + cpu) % self.size.threads
                kinds = self.rng.choices(list(SHARES), list(SHARES.values()), k=SLICE)
                yield (pebs.START_NS + turn * SLICE * PERIOD + cpu * 1000, cpu, thread,
                       [self.use(thread, kind) for kind in kinds])


def write_pebs(server: Server, path: Path) -> None:
    sample = struct.Struct("<IHH QQiiQQiIQ 4Q QQQ")
    with Writer(path, pebs.events(callchains=True), Machine.even(CPUS, 2)) as out:
        server.write_tasks(out)
        for start, cpu, thread, uses in server.slices():
            pid = server.pid(thread)
            for time, use in zip(itertools.count(start, PERIOD), uses):
                address = use.address or server.own(thread)
                out.write(sample.pack(Record["SAMPLE"], MISC_USER, sample.size, 1, use.step.ip, pid, server.tid(thread),
                                      time, address, cpu, 0, 4000, 3, CONTEXT_USER, use.step.ip, use.caller,
                                      server.rng.randint(100, 300),
                                      pebs.SOURCES["locked-hitm" if use.address else "llc"], address % (1 << 37)))


def watch(server: Server, out: Writer, thread: int, start: int) -> None:
    counter = server.rng.randrange(server.size.findings)
    uses = [server.count(thread + rival, counter) for rival in range(2)]
    hits = [Hit(start + 10_000 * at, server.tid(thread + at % 2), use.step.ip, use.address, ATOMIC, stack=(use.caller,))
            for at, use in enumerate(uses * 30)]
    write_burst(out, server.pid(thread), [use.address for use in uses], start, hits[-1].time + 1, hits)


def write_timer(server: Server, path: Path) -> None:
    """With switches, a sleep on a lock after every fourth slice, and a burst of the watchpoints in every turn."""
    head = struct.Struct("<IHH QQiiQiIQ")
    with TimerWriter(path, X86_64, flags=Flag["CONTEXT_SWITCH"], machine=Machine.even(CPUS, 2)) as out:
        server.write_tasks(out)
        for start, cpu, thread, uses in server.slices():
            pid, tid, stack = server.pid(thread), server.tid(thread), STACKS + OWN_BYTES * thread + 4096
            out.stamped(Record["SWITCH"], b"", pid=pid, tid=tid, cpu=cpu, time=start)
            for time, use in zip(itertools.count(start + 1, PERIOD), uses):
                pointer = use.address - use.displacement or server.own(thread)
                body = out.words([REGISTERS_64, *[pointer] * 7, stack, use.step.after, 0, *[pointer] * 8, STACK_BYTES,
                                  *[use.caller] * (STACK_BYTES // 8), STACK_BYTES])
                out.write(head.pack(Record["SAMPLE"], MISC_USER, head.size + len(body), 1, use.step.after, pid, tid,
                                    time, cpu, 0, PERIOD) + body)
            end = start + SLICE * PERIOD - 1
            out.stamped(Record["SWITCH"], b"", MISC_SWITCH_OUT, pid=pid, tid=tid, cpu=cpu, time=end)
            if server.rng.randrange(4) == 0:
                use = server.lock()
                out.record(Record["EVENT_UPDATE"], b"c2cpoll1" + out.pack(
                    "5Q3iI8Q", 0, end, use.step.after, stack, use.address, pid, tid, pid,
                    POLL_FUTEX | POLL_LIKE_MUTEX, *[use.caller] * 8))
            if cpu == 0:
                watch(server, out, thread, start)
