"""Arm SPE packets, and recordings of them that perf accepts too.

As a script, from tests/, it writes the workload of support.pebs as a Neoverse core would have sampled it:

    python3 -m support.spe --samples 1000000 -o spe.data
"""

import collections
import gc
import struct
from typing import NamedTuple

from . import pebs
from .perfdata import BASIC_FIELDS, MISC_SWITCH_OUT, Event, Feature, Field, Machine, Record, Writer

PMU = 8
N1, N2, V1, V2 = 0x413FD0C1, 0x410FD490, 0x411FD401, 0x410FD4F0
AMPERE_ONE, HIP12, UNLISTED = 0xC00FAC40, 0x480FD060, 0x410FD8E0
NON_SECURE = 1 << 63
LOAD, STORE = 0, 1
END = b"\x01"


def packet(header, payload):
    """A packet with a one-byte header, which holds the payload's size."""
    return bytes([header]) + payload.to_bytes(1 << (header >> 4 & 3), "little")


def record(addr=pebs.HEAP, *, pc=pebs.TEXT | NON_SECURE, context=None, subclass=LOAD, events=0x16, latency=10,
           phys=None, source=None, ticks=None):
    """A load's or a store's packets, without those that are None."""
    parts = {0xB0: pc, 0x64: context, 0x49: subclass, 0x62: events, 0x98: latency, 0xB2: addr, 0xB3: phys,
             0x43: source, 0x71: ticks}
    packets = b"".join(packet(header, payload) for header, payload in parts.items() if payload is not None)
    return packets + (END if ticks is None else b"")


class SpeWriter(Writer):
    """`cores` is one MIDR, for version 1 of the metadata, or a dict of them by CPU, for version 2. `clock` is the
    body of TIME_CONV as (shift, multiplier, zero) or with (cycles, mask, short) too, or None."""

    def __init__(self, path, cores=N1, cpus=4, nodes=2, timeless=False, clock=(0, 1, 0), filterable=None, **layout):
        fields = BASIC_FIELDS & ~(Field.TIME if timeless else 0)
        event = Event("arm_spe_0/ts_enable=1,pa_enable=1,load_filter=1,store_filter=1/", fields, PMU, 0x600000003)
        first = cores if isinstance(cores, int) else next(iter(cores.values()))
        super().__init__(path, [event], Machine.even(cpus, nodes, arch="aarch64", cpuid=f"{first:#018x}"), **layout)
        self.written, self.index = collections.Counter(), []
        if clock:
            flags = self.pack("BB6x", 1, *clock[5:]) if clock[5:] else b""
            self.record(Record.TIME_CONV, self.words(clock[:5]) + flags)
        words = [PMU, 1]
        if isinstance(cores, dict):
            words = [2, 4, PMU, len(cores)]
            for cpu, midr in cores.items():
                facts = [midr, PMU, 1024] + ([] if filterable is None else [filterable])
                words += [0x1010101010101010, cpu, len(facts), *facts]
        self.record(Record.AUXTRACE_INFO, self.pack("II", 4, 0) + self.words(words))

    def close(self):
        if not self.pipe:
            self.feature(Feature.AUXTRACE, self.words([len(self.index) // 2, *self.index]))
        super().close()

    def buffer(self, packets, cpu=0, tid=-1, gap=0):
        """An AUXTRACE record. `gap` bytes of its ring were lost before it. A thread's own buffer has cpu -1."""
        ring = tid % 1024 if cpu == -1 else cpu
        padded = packets + bytes(-len(packets) % 8)
        self.index += [self.tell(), 48]
        offset = self.written[ring] + gap
        self.record(Record.AUXTRACE, self.pack("QQQIiiI", len(padded), offset, len(self.index), ring, tid, cpu, 0))
        self.write(padded)
        self.written[ring] = offset + len(packets)

    def aux(self, flags, cpu=0, time=0):
        self.stamped(Record.AUX, self.words([0, 0, flags]), cpu=cpu, time=time)

    def switch(self, cpu, time, thread, out, other=None):
        """The switch record of `thread`, a (pid, tid). With the thread on the `other` side, it is a CPU-wide one."""
        kind, body = (Record.SWITCH_CPU_WIDE, self.pack("ii", *other)) if other else (Record.SWITCH, b"")
        self.stamped(kind, body, MISC_SWITCH_OUT if out else 0, pid=thread[0], tid=thread[1], cpu=cpu, time=time)


class Outcome(NamedTuple):
    """Where a Neoverse core found an access's data, and how often that is on a contended line and on any other."""

    subclass: int
    source: int
    events: int
    cycles: int
    hot: int
    cold: int


OUTCOMES = (
    Outcome(LOAD, 0x0, 0x016, 5, 36, 46),
    Outcome(0x04, 0x0, 0x036, 40, 4, 2),  # SIMD, with a TLB miss
    Outcome(LOAD, 0x8, 0x01E, 16, 1, 8),
    Outcome(LOAD, 0xB, 0x11E, 60, 3, 8),
    Outcome(LOAD, 0x9, 0x11E, 140, 10, 0),
    Outcome(0x16, 0xC, 0x11E, 220, 3, 0),  # atomic
    Outcome(LOAD, 0xD, 0x71E, 380, 7, 0),
    Outcome(LOAD, 0xA, 0x11E, 300, 1, 1),
    Outcome(LOAD, 0xE, 0x31E, 240, 2, 6),
    Outcome(STORE, None, 0x016, 4, 22, 26),
    Outcome(STORE, None, 0x01E, 30, 11, 3),
)


def write(path, cores=N1, order="<", pipe=False, **shape):
    """Writes the recording of pebs.Workload(**shape), in records of 64 bytes as on Neoverse N1. Returns `path`."""
    workload = pebs.Workload(outcomes=OUTCOMES, **shape)
    pack = struct.Struct("<BQ BI BB BH BH BH BQ BH BQ BB 7x BQ").pack
    with SpeWriter(path, cores, workload.cpus, workload.nodes, order=order, pipe=pipe) as out:
        workload.write_process(out)
        for buffers in workload.rounds():
            for cpu, accesses in buffers:
                tid = workload.tid(cpu)
                out.buffer(b"".join([
                    pack(0xB0, ip | NON_SECURE, 0x64, tid, 0x49, outcome.subclass, 0x52, outcome.events, 0x99, 3,
                         0x98, cycles, 0xB2, addr, 0x9A, 1, 0xB3, phys | NON_SECURE,
                         0 if outcome.source is None else 0x43, outcome.source or 0, 0x71, time)
                    for time, (ip, addr, phys), (outcome, cycles) in accesses]), cpu)
            out.finish_round()
    return path


def main():
    parser = pebs.workload_parser(__doc__)
    parser.add_argument("--midr", dest="cores", type=lambda text: int(text, 16), help=f"default: {N1:#x}")
    gc.disable()
    write(**vars(parser.parse_args()))


if __name__ == "__main__":
    main()
