"""Recordings of a modelled many-core machine whose sharing is known, as PEBS, IBS or SPE would sample it.

Each thread uses each field as a Poisson process, and a write is a locked read-modify-write. An access misses if
another thread wrote the line since this thread last used it, which has the probability

    others' writes / (others' writes + own accesses).

The same sum with every field on a line of its own is the true sharing, and the rest is false sharing. Only the first
`sharers` threads use the object; all of them also load from DRAM. As a script, from tests/, it prints the truth:

    python3 -m support.sharing lock-and-slots --kind spe --threads 64 --sharers 8 --cost 5 -o perf.data
"""

import argparse
import dataclasses
import itertools
import random
import struct
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from . import pebs, spe
from .pebs import HEAP, PID, SOURCES, START_NS, TEXT
from .perfdata import MISC_USER, Event, Machine, Record, Writer

PRIVATE = HEAP + (1 << 30)
READ_CYCLES, WRITE_CYCLES, DRAM_CYCLES = 140, 220, 240
STORES_A_DRAM_LOAD = 20
SLOW_WRITES = 0.25
LOCKED = 2 << 24


class Use(NamedTuple):
    thread: int
    offset: int  # from the start of the object
    writes: bool
    rate: float = 1
    code: int = 0

    @property
    def cycles(self):
        return WRITE_CYCLES if self.writes else READ_CYCLES


SHAPES = {
    "slots": lambda ts: [Use(t, 8 * t, True) for t in ts],
    "counter": lambda ts: [Use(t, 0, True) for t in ts],
    "skewed-histogram": lambda ts: [Use(t, 8 * k, True, 12 if t == 0 else 1) for t in ts for k in range(32)],
    "read-mostly": lambda ts: [Use(t, 8, False, 20, 1) if t else Use(0, 0, True) for t in ts],
    "flags": lambda ts: [Use(t, 4096 * k, t == 0, 20 if t else 1, int(t > 0)) for t in ts for k in range(3)],
    "lock-and-slots": lambda ts: [u for t in ts for u in (Use(t, 0, True), Use(t, 8 + t % 56, True, 1, 1))],
    "thin-table": lambda ts: [Use(t, 64 * k, True) for t in ts for k in range(4096)],
    "thin-objects": lambda ts: [Use(t, 64 * k + (8 if t else 0), t == 0, 1, int(t > 0))
                                for t in ts for k in range(4096)],
    "padded": lambda ts: [Use(t, 128 * t, True) for t in ts],
    "read-only": lambda ts: [Use(t, 8 * k, False) for t in ts for k in range(8)],
}


@dataclass(frozen=True)
class Run:
    shape: str
    kind: str = "pebs"
    threads: int = 8  # one a CPU
    sharers: int = 0  # 0 for all
    cost: float = 20  # the object's share of all latency, in percent
    seconds: float = 0.5
    frequency: int = 4000
    seed: int = 1

    def __str__(self):
        return f"{self.shape}-{self.kind}-{self.sharers or self.threads}of{self.threads}-{self.cost:g}%"


class Truth(NamedTuple):
    cost: float
    false_share: float

    def verdicts(self, margin=0):
        """Those of docs/internals/judge.md for any false share within `margin` of the true one."""
        shares = [min(max(self.false_share + side * margin, 0), 1) for side in (-1, 0, 1)]
        return {"false-sharing" if share > 0.8 else "mixed" if share >= 0.2 or share * self.cost >= 5
                else "true-sharing" for share in (shares if 0 < self.false_share < 1 else shares[1:2])}


class Op(NamedTuple):
    """What a sample can show: a use of the object, or of the thread's own memory."""

    use: Use
    outcome: str  # "miss", "hit", "store" or "dram"

    @property
    def cycles(self):
        return self.use.cycles if self.outcome == "miss" else DRAM_CYCLES * (self.outcome == "dram")


def misses(uses, grain):
    """The rate at which each use misses, if memory moves between cores `grain` bytes at a time."""
    used, written = Counter(), Counter()
    for use in uses:
        unit = use.offset // grain
        used[unit, use.thread] += use.rate
        written[unit, use.thread] += use.rate * use.writes
        written[unit, None] += use.rate * use.writes
    others = [written[use.offset // grain, None] - written[use.offset // grain, use.thread] for use in uses]
    return [use.rate * rate / (rate + used[use.offset // grain, use.thread]) for use, rate in zip(uses, others)]


def streams(kind, uses, dram_rate):
    """One thread's sampled events, each as the rates of what it can show. `uses` has the rate of misses too.

    PEBS has an event for loads that miss, and one for all stores. IBS picks among all operations. SPE does too, but
    its latency filter drops the hits and most writes, as in Arm's published cases."""
    slow = [(Op(use, "miss"), rate) for use, rate in uses] + [(Op(None, "dram"), dram_rate)]
    if kind == "spe":
        return [slow + [(Op(use, "hit"), (use.rate - rate) * SLOW_WRITES) for use, rate in uses if use.writes]]
    if kind == "ibs":
        return [slow + [(Op(use, "hit"), use.rate - rate) for use, rate in uses] + [(Op(None, "store"), dram_rate)]]
    return [slow, [(Op(use, "store"), use.rate) for use, _ in uses if use.writes]
            + [(Op(None, "store"), STORES_A_DRAM_LOAD * dram_rate)]]


def samples(rng, thread, stream, count, seconds):
    """As (time, ip, address, cycles, op)."""
    weights = list(itertools.accumulate(rate for _, rate in stream))
    for number, (op, _) in enumerate(rng.choices(stream, cum_weights=weights, k=count)):
        address = HEAP + op.use.offset if op.use else PRIVATE + (thread << 22) + 8 * rng.getrandbits(19)
        yield (START_NS + int((number + rng.random()) * 1e9 * seconds / count),
               TEXT + 0x1000 * (1 + op.use.code if op.use else 100), address, int(op.cycles * (0.5 + rng.random())), op)


def source_of(op):
    word = SOURCES[{"miss": "local-hitm", "hit": "l1", "store": "store-hit", "dram": "local-dram"}[op.outcome]]
    return word | LOCKED * (op.outcome in ("miss", "hit") and op.use.writes)


def write_pmu(out, event, thread, drawn, period):
    layout = struct.Struct("<IHH2Q2I2Q2I4Q")
    out.write(b"".join(layout.pack(Record.SAMPLE, MISC_USER, layout.size, event + 1, ip, PID, PID + 1 + thread, time,
                                   address, thread, 0, period, cycles, source_of(op), 0)
                       for time, ip, address, cycles, op in drawn))


def write_spe(out, thread, drawn):
    atomic = 0x06 | spe.STORE
    fields = {"miss": dict(events=0x11E, source=0x9), "hit": {}, "dram": dict(events=0x31E, source=0xE)}
    out.buffer(b"".join(spe.record(address, pc=ip | spe.NON_SECURE, context=PID + 1 + thread, latency=cycles,
                                   ticks=time, subclass=atomic if op.use and op.use.writes else spe.LOAD,
                                   **fields[op.outcome])
                        for time, ip, address, cycles, op in drawn), thread)


def open_writer(path, run):
    if run.kind == "spe":
        return spe.SpeWriter(path, cpus=run.threads, nodes=1)
    if run.kind == "ibs":
        return Writer(path, [Event("ibs_op//", pmu=11)], Machine.even(run.threads, 1, cpuid="AuthenticAMD,25,17,1"))
    return Writer(path, pebs.events(), Machine.even(run.threads, 1))


def write(path, run):
    """Returns the truth. PEBS and IBS sample each thread at one frequency, so periods differ; SPE has one period."""
    rng = random.Random(run.seed)
    uses = SHAPES[run.shape](range(min(run.sharers or run.threads, run.threads)))
    together, apart = misses(uses, 64), misses(uses, 1)
    cost, true_cost = (sum(rate * use.cycles for use, rate in zip(uses, rates)) for rates in (together, apart))
    dram_rate = cost * (100 / run.cost - 1) / DRAM_CYCLES / run.threads if cost else 1
    by_thread = [[] for _ in range(run.threads)]
    for use, rate in zip(uses, together):
        by_thread[use.thread].append((use, rate))
    mean_rate = dram_rate + sum(together) / run.threads
    with open_writer(path, run) as out:
        out.comm(PID, "server")
        out.mmap(PID, TEXT, 1 << 20, "/opt/absent/server", inode=7, prot="rx")
        out.mmap(PID, HEAP, 1 << 32)
        for thread, own in enumerate(by_thread):
            out.fork(PID, PID + 1 + thread, PID)
            for event, stream in enumerate(streams(run.kind, own, dram_rate)):
                rate, count = sum(rate for _, rate in stream), run.seconds * run.frequency
                if run.kind == "spe":
                    write_spe(out, thread, samples(rng, thread, stream, round(count * rate / mean_rate), run.seconds))
                else:
                    write_pmu(out, event, thread, samples(rng, thread, stream, round(count), run.seconds),
                              round(1000 * rate / dram_rate))
    return Truth(run.cost, round(1 - true_cost / cost, 6)) if cost else Truth(0, 0)


def faults(truth, findings):
    """What is wrong with the findings of such a recording. Near a verdict's edge, either side will do."""
    if not truth.cost:
        return [f"{len(findings)} findings"] * bool(findings)
    if len(findings) != 1:
        return [f"{len(findings)} findings, not one"]
    verdict, cost = findings[0]["verdict"], findings[0]["cost_percent"]
    return ([f"{verdict}, for a false share of {truth.false_share:.2f}"] * (verdict not in truth.verdicts(0.07))
            + [f"a cost of {cost:.1f}%"] * (abs(cost - truth.cost) > truth.cost / 4))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("shape", choices=SHAPES)
    parser.add_argument("-o", "--output", required=True)
    for field in dataclasses.fields(Run)[1:]:
        parser.add_argument(f"--{field.name}", type=field.type, default=field.default)
    options = vars(parser.parse_args())
    print(write(options.pop("output"), Run(**options)))


if __name__ == "__main__":
    main()
