"""Time and memory of `report --no-source` and `explain` on the shapes that hurt, at a tenth and at full size."""

import random
import struct
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

from support import pebs
from support.perfdata import MISC_USER, Machine, Record, Writer

from .harness import Bench, print_table

HITM, STORE = pebs.SOURCES["local-hitm"], pebs.SOURCES["store-hit"]
PAGE = 4096
STEP_NS = 1000


def start(path: Path) -> Writer:
    out = Writer(path, pebs.events(), Machine.even(64, 2))
    pebs.Workload().write_process(out)
    return out


def write_turns(out: Writer, turns: int, accesses: Iterable[tuple[int, int, int, int]]) -> None:
    """For each (pid, time, code address, data address), a HITM by one thread and a store by another, so many times."""
    sample = struct.Struct("<IHH QQiiQQiIQ QQQ")
    for number, (pid, time, ip, addr) in enumerate(accesses):
        for step in range(2 * turns):
            store = step % 2
            out.write(sample.pack(Record["SAMPLE"], MISC_USER, sample.size, 1 + store, ip, pid, pid + store,
                                  time + step, addr, (number + store) % 64, 0, 4000, 100, (HITM, STORE)[store],
                                  addr % (1 << 36)))


def contended_lines(count: int, turns: int, path: Path) -> None:
    lines = random.Random(1).sample(range(pebs.HEAP_SIZE // 64), count)
    with start(path) as out:
        write_turns(out, turns, ((pebs.PID, pebs.START_NS + STEP_NS * at, pebs.TEXT, pebs.HEAP + 64 * line)
                                 for at, line in enumerate(lines, 1)))


def code_addresses(count: int, turns: int, path: Path) -> None:
    """In stretches of 500 that lie all over 800 kB of the C library, so that fewer are a fair part of more."""
    first = pebs.code_addresses(pebs.system_libc())[0]
    ips = (first + at // 500 * (500 * 800_000 // count) + at % 500 * 8 for at in range(count))
    with start(path) as out:
        write_turns(out, turns, ((pebs.PID, pebs.START_NS + STEP_NS * at, ip, pebs.HEAP + at % 8 * 8)
                                 for at, ip in enumerate(ips, 1)))


def mappings(count: int, turns: int, path: Path) -> None:
    rng = random.Random(1)
    with start(path) as out:
        for at in range(count):
            out.mmap(pebs.PID, (1 << 40) + 2 * PAGE * at, PAGE, f"/data/{at}", inode=at + 100, shared=True,
                     time=pebs.START_NS + at)
        write_turns(out, turns, ((pebs.PID, pebs.START_NS + count + STEP_NS * at, pebs.TEXT,
                                  (1 << 40) + 2 * PAGE * rng.randrange(count)) for at in range(5 * count)))


def processes(count: int, turns: int, path: Path) -> None:
    with start(path) as out:
        for number in range(count):
            pid, born = 10_000 + 2 * (number % 5000), pebs.START_NS + 100 * STEP_NS * (number + 1)
            out.fork(pid, pid, pebs.PID, time=born)
            out.comm(pid, "short", time=born + 1, is_exec=True)
            out.mmap(pid, pebs.TEXT, 1 << 24, pebs.system_libc(), inode=77, prot="rx", time=born + 2)
            for page in range(10):
                out.mmap(pid, pebs.HEAP + page * PAGE, PAGE, time=born + 3)
            write_turns(out, turns, ((pid, born + STEP_NS * at, pebs.TEXT, pebs.HEAP + at % 10 * PAGE)
                                     for at in range(1, 51)))
            out.exit(pid, pid, born + 99 * STEP_NS)


def generations(count: int, turns: int, path: Path) -> None:
    """Each process maps a page, uses the first one's memory and some that nobody mapped, and forks the next."""
    with start(path) as out:
        for number in range(count):
            pid, born = 10_000 + 2 * number, pebs.START_NS + 100 * STEP_NS * (number + 1)
            out.fork(pid, pid, pid - 2 if number else pebs.PID, time=born)
            out.mmap(pid, (1 << 40) + PAGE * number, PAGE, time=born + 1)
            write_turns(out, turns, ((pid, born + STEP_NS * at, pebs.TEXT, addr)
                                     for at, addr in enumerate([pebs.HEAP, 1 << 30], 1)))


def cpus(count: int, turns: int, path: Path) -> None:
    pebs.write(path, samples=1000 * count * turns, cpus=count, nodes=max(count // 64, 1))


def samples(count: int, turns: int, path: Path) -> None:
    pebs.write(path, samples=count)


SHAPES: list[tuple[str, Callable[[int, int, Path], None], int]] = [
    ("samples", samples, 10_000_000),
    ("contended lines", contended_lines, 1_000_000),
    ("code addresses on one line", code_addresses, 100_000),
    ("mappings", mappings, 100_000),
    ("short processes", processes, 10_000),
    ("generations of forks", generations, 100_000),
    ("CPUs, 64 to a node", cpus, 1024),
]

# explain looks no further at a line that was not seen to go to another thread and back.
COMMANDS = [(["report", "--stdio", "--no-source"], 1), (["explain"], 2)]


def run(bench: Bench) -> None:
    for command, turns in COMMANDS:
        rows = []
        for title, write, count in SHAPES:
            paths = [bench.recording(f"{write.__name__}-{size}-{turns}", partial(write, size, turns))
                     for size in (count // 10, count)]
            small, full = bench.compare([[bench.c2c, *command, "-i", path] for path in paths])
            rows.append([f"{count:,} {title}", small, full, f"{full.seconds / small.seconds:.1f}",
                         f"{full.megabytes / small.megabytes:.1f}"])
        print_table([command[0], "A tenth", "Full size", "Times the time", "Times the memory"], rows)
