"""Time and memory of `c2c report --no-source` on the shapes that hurt, each at a tenth and at its full size."""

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


def start(path: Path) -> Writer:
    out = Writer(path, pebs.events(), Machine.even(64, 2))
    pebs.Workload().write_process(out)
    return out


def write_pairs(out: Writer, accesses: Iterable[tuple[int, int, int, int]]) -> None:
    """A store and a HITM on another CPU for each (pid, time, code address, data address)."""
    sample = struct.Struct("<IHH QQiiQQiIQ QQQ")
    for number, (pid, time, ip, addr) in enumerate(accesses):
        for store, source in enumerate((HITM, STORE)):
            out.write(sample.pack(Record["SAMPLE"], MISC_USER, sample.size, 1 + store, ip, pid, pid, time, addr,
                                  (number + store) % 64, 0, 4000, 100, source, addr % (1 << 36)))


def contended_lines(count: int, path: Path) -> None:
    lines = random.Random(1).sample(range(pebs.HEAP_SIZE // 64), count)
    with start(path) as out:
        write_pairs(out, ((pebs.PID, pebs.START_NS + 1, pebs.TEXT, pebs.HEAP + 64 * line) for line in lines))


def code_addresses(count: int, path: Path) -> None:
    first = pebs.code_addresses(pebs.system_libc())[0]
    with start(path) as out:
        write_pairs(out, ((pebs.PID, pebs.START_NS + 1, first + 8 * at, pebs.HEAP + at % 8 * 8) for at in range(count)))


def mappings(count: int, path: Path) -> None:
    rng = random.Random(1)
    with start(path) as out:
        for at in range(count):
            out.mmap(pebs.PID, (1 << 40) + 2 * PAGE * at, PAGE, f"/data/{at}", inode=at + 100, shared=True,
                     time=pebs.START_NS + at)
        write_pairs(out, ((pebs.PID, pebs.START_NS + count, pebs.TEXT, (1 << 40) + 2 * PAGE * rng.randrange(count))
                          for _ in range(5 * count)))


def processes(count: int, path: Path) -> None:
    with start(path) as out:
        for number in range(count):
            pid, born = 10_000 + number % 5000, pebs.START_NS + 1000 * (number + 1)
            out.fork(pid, pid, pebs.PID, time=born)
            out.comm(pid, "short", time=born + 1, is_exec=True)
            out.mmap(pid, pebs.TEXT, 1 << 24, pebs.system_libc(), inode=77, prot="rx", time=born + 2)
            for page in range(10):
                out.mmap(pid, pebs.HEAP + page * PAGE, PAGE, time=born + 3)
            write_pairs(out, ((pid, born + 4, pebs.TEXT, pebs.HEAP + at % 10 * PAGE) for at in range(50)))
            out.exit(pid, pid, born + 5)


def cpus(count: int, path: Path) -> None:
    pebs.write(path, samples=1000 * count, cpus=count, nodes=max(count // 64, 1))


SHAPES: list[tuple[str, Callable[[int, Path], None], int]] = [
    ("contended lines", contended_lines, 1_000_000),
    ("code addresses on one line", code_addresses, 100_000),
    ("mappings", mappings, 100_000),
    ("short processes", processes, 10_000),
    ("CPUs, 64 to a node", cpus, 1024),
]


def run(bench: Bench) -> None:
    rows = []
    for title, write, count in SHAPES:
        small, full = (bench.report(bench.recording(f"{write.__name__}-{size}", partial(write, size)), "--no-source")
                       for size in (count // 10, count))
        rows.append([f"{count:,} {title}", small, full, f"{full.seconds / small.seconds:.1f}",
                     f"{full.megabytes / small.megabytes:.1f}"])
    print_table(["Shape", "A tenth", "Full size", "Times the time", "Times the memory"], rows)
