"""Seeded recordings of Intel's load and store samples, which perf accepts too.

The samples are made up, but their code addresses point into a real ELF file, so symbols and source lines resolve.
As a script, from tests/:

    python3 -m support.pebs --samples 1000000 -o pebs.data
"""

import argparse
import dataclasses
import functools
import gc
import itertools
import random
import struct
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from .perfdata import (CONTEXT_USER, MEMORY_BLOCK, MEMORY_FIELDS, MISC_USER, NODE_BYTES, Event, Field, Machine, Record,
                       Writer)

PID = 4000
TEXT = 0x7F00_0000_0000
HEAP = 0x7E00_0000_0000
HEAP_SIZE = 1 << 32
START_NS = 1_000_000_000
STEP_NS = 500
ROUND = 16384  # samples between two FINISHED_ROUND records
CHAIN_DEPTH = 8


def data_src(op, level, number, snoop, remote=0, locked=False):
    """A perf_mem_data_src word from its mem_op, mem_lvl, mem_lvl_num and mem_snoop."""
    return op | level << 5 | snoop << 19 | (2 if locked else 0) << 24 | 0x0A << 26 | number << 33 | remote << 37


class Outcome(NamedTuple):
    """Where an access was served, and how often that is on a contended line and on any other."""

    name: str
    store: bool
    data_src: int
    cycles: int
    hot: int
    cold: int


OUTCOMES = (
    Outcome("l1", False, data_src(2, 0x00A, 1, 2), 5, 25, 40),
    Outcome("fill-buffer", False, data_src(2, 0x012, 12, 2), 40, 15, 8),
    Outcome("l2", False, data_src(2, 0x022, 2, 2), 16, 1, 8),
    Outcome("llc", False, data_src(2, 0x042, 3, 2), 60, 3, 8),
    Outcome("local-hitm", False, data_src(2, 0x042, 3, 16), 140, 10, 0),
    Outcome("locked-hitm", False, data_src(2, 0x042, 3, 16, locked=True), 220, 3, 0),
    Outcome("haswell-remote-hitm", False, data_src(2, 0x402, 3, 16, 1), 380, 3, 0),
    Outcome("remote-hitm", False, data_src(2, 0x002, 11, 16, 1), 380, 4, 0),
    Outcome("remote-clean", False, data_src(2, 0x402, 3, 4, 1), 300, 1, 1),
    Outcome("local-dram", False, data_src(2, 0x082, 13, 4), 240, 1, 4),
    Outcome("remote-dram", False, data_src(2, 0x102, 13, 8, 1), 420, 1, 2),
    Outcome("store-hit", True, data_src(4, 0x00A, 0, 1), 0, 22, 26),
    Outcome("store-miss", True, data_src(4, 0x00C, 0, 1), 0, 11, 3),
)
SOURCES = {outcome.name: outcome.data_src for outcome in OUTCOMES}


@functools.cache
def system_libc():
    """The C library that this process has mapped."""
    return next(line.split()[-1] for line in Path("/proc/self/maps").read_text().splitlines() if "/libc.so" in line)


@functools.cache
def code_addresses(binary):
    """The entry points of the binary's sized functions, and a point inside each."""
    found = set()
    for flags in (["-S"], ["-S", "-D"]):
        listing = subprocess.run(["nm", "--defined-only", *flags, binary], capture_output=True, text=True).stdout
        for fields in map(str.split, listing.splitlines()):
            if len(fields) == 4 and fields[2] in "Tt":
                start, size = int(fields[0], 16), int(fields[1], 16)
                found |= {TEXT + start, TEXT + start + size // 2}
    if not found:
        raise ValueError(f"{binary}: no function symbols")
    return sorted(found)


@dataclass
class Workload:
    """One process with a thread on each CPU: Zipf-distributed contended lines over a uniform background."""

    samples: int = 100_000
    hot_lines: int = 200
    cold_lines: int = 200_000
    cpus: int = 64
    nodes: int = 2
    seed: int = 1
    callchains: bool = False
    binary: str = dataclasses.field(default_factory=system_libc)  # a PIE or a shared library
    outcomes: tuple = OUTCOMES  # anything with `cycles`, `hot` and `cold`

    @staticmethod
    def tid(cpu):
        return PID + 1 + cpu

    def write_process(self, out):
        """The records that come before the samples."""
        out.comm(PID, "server", time=START_NS)
        out.mmap(PID, TEXT, 1 << 30, self.binary, inode=77, prot="rx", time=START_NS)
        out.mmap(PID, HEAP, HEAP_SIZE, time=START_NS)
        for cpu in range(self.cpus):
            out.fork(PID, self.tid(cpu), PID, time=START_NS)

    def rounds(self):
        """The accesses as per-CPU rings deliver them. Each round is a list of (cpu, accesses), and each access
        is (time, (ip, address, physical address), (outcome, cycles))."""
        rng = random.Random(self.seed)
        draw = self._drawer(rng)
        for first in range(0, self.samples, ROUND):
            drawn = draw(min(ROUND, self.samples - first))
            times = range(START_NS + (first + 1) * STEP_NS, 1 << 63, STEP_NS)
            yield [(cpu, [(time, *access) for time, access in zip(times[cpu::self.cpus], drawn[cpu::self.cpus])])
                   for cpu in range(min(self.cpus, len(drawn)))]

    def _site(self, line, word, ip):
        at = line * 64 + word * 8
        return ip, HEAP + at, (at >> 12) % self.nodes * NODE_BYTES + MEMORY_BLOCK + at

    def _mix(self, frequency):
        """Outcomes with their latencies, to be drawn from uniformly."""
        return [(outcome, outcome.cycles + outcome.cycles * step // 31)
                for outcome in self.outcomes for _ in range(frequency(outcome)) for step in range(31)]

    def _drawer(self, rng):
        code = code_addresses(self.binary)
        lines = rng.sample(range(HEAP_SIZE // 64), self.hot_lines + self.cold_lines)
        hot_sites, weights = [], []
        for rank, line in enumerate(lines[: self.hot_lines]):
            count = rng.randint(2, 12)
            hot_sites += [self._site(line, rng.randrange(8), rng.choice(code)) for _ in range(count)]
            weights += [1 / (rank + 1) / count] * count
        weights = list(itertools.accumulate(weights))
        cold_sites = [self._site(line, 0, code[line % len(code)]) for line in lines[self.hot_lines:]]
        hot_mix, cold_mix = self._mix(lambda outcome: outcome.hot), self._mix(lambda outcome: outcome.cold)

        def draw(count):
            is_hot = rng.choices((True, True, False, False, False) if cold_sites else (True,), k=count)
            hot_count = sum(is_hot)
            cold_count = count - hot_count
            hot = zip(rng.choices(hot_sites, cum_weights=weights, k=hot_count), rng.choices(hot_mix, k=hot_count))
            spots = zip(rng.choices(cold_sites, k=cold_count), rng.choices(range(0, 64, 8), k=cold_count))
            sites = [(ip, addr + offset, phys + offset) for (ip, addr, phys), offset in spots]
            cold = zip(sites, rng.choices(cold_mix, k=cold_count))
            return [next(hot if pick else cold) for pick in is_hot]

        return draw


def events(callchains=False):
    fields = MEMORY_FIELDS | (Field.CALLCHAIN if callchains else 0)
    return [Event("cpu/mem-loads,ldlat=30/P", fields, config=0x1CD), Event("cpu/mem-stores/P", fields, config=0x82D0)]


def write_samples(out, workload):
    """The workload's samples, laid out as `events` says. Much quicker than Writer.sample."""
    code = code_addresses(workload.binary)

    @functools.cache
    def chain(ip, variant):
        callers = [code[(ip + variant + 7 * depth) % len(code)] for depth in range(CHAIN_DEPTH)]
        return out.words([2 + CHAIN_DEPTH, CONTEXT_USER, ip, *callers])

    chained = workload.callchains
    layout = struct.Struct(f"{out.order}IHH QQiiQQiIQ {len(chain(0, 0)) if chained else 0}s QQQ")
    pack, size, kind = layout.pack, layout.size, int(Record.SAMPLE)
    for buffers in workload.rounds():
        for cpu, accesses in buffers:
            tid = workload.tid(cpu)
            out.write(b"".join([
                pack(kind, MISC_USER, size, 1 + outcome.store, ip, PID, tid, time, addr, cpu, 0, 4000,
                     chain(ip, cpu % 3) if chained else b"", cycles, outcome.data_src, phys)
                for time, (ip, addr, phys), (outcome, cycles) in accesses]))
        out.finish_round()


def write(path, machine=None, order="<", pipe=False, **shape):
    """Writes the recording of Workload(**shape), and returns `path`."""
    workload = Workload(**shape)
    machine = machine or Machine.even(workload.cpus, workload.nodes)
    with Writer(path, events(workload.callchains), machine, order, pipe) as out:
        workload.write_process(out)
        write_samples(out, workload)
    return path


def workload_parser(description):
    """The options that a generator's `write` takes."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter,
                                     argument_default=argparse.SUPPRESS)
    parser.add_argument("-o", "--output", dest="path", required=True)
    for name in ("samples", "hot_lines", "cold_lines", "cpus", "nodes", "seed"):
        parser.add_argument("--" + name.replace("_", "-"), type=int, help=f"default: {getattr(Workload, name)}")
    parser.add_argument("--binary", help="a PIE or a shared library; default: the C library")
    parser.add_argument("--pipe", action="store_true", help="pipe layout")
    parser.add_argument("--big-endian", dest="order", action="store_const", const=">")
    return parser


def main():
    parser = workload_parser(__doc__)
    parser.add_argument("--callchains", action="store_true")
    gc.disable()  # nothing here is cyclic, and the collector would take half of the time
    write(**vars(parser.parse_args()))


if __name__ == "__main__":
    main()
