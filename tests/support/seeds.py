"""The first inputs of each fuzz target, from the generators of the tests. From tests/:

    python3 -m support.seeds TARGET DIRECTORY
"""

import json
import random
import struct
import sys
import tempfile
from pathlib import Path

from . import code_log, fake_jvm, fake_python, kernel, layouts, pebs, spe
from .bursts import ATOMIC, Hit, write_burst
from .pebs import HEAP, PID, TEXT
from .perfdata import BASIC_FIELDS, MISC_KERNEL, Event, Feature, Field, Machine, Record, Writer

SHAPE = dict(samples=12, hot_lines=2, cold_lines=2, cpus=2, nodes=2)
KERNEL = 0xFFFF_FFFF_8100_0000


def write_tasks(path, **layout):
    """Each kind of record about tasks and mappings, each kind of feature, and samples with every field."""
    with Writer(path, [layouts.event_with(layouts.EVERY_FIELD)], Machine(), **layout) as out:
        out.build_ids({"/bin/app": bytes(range(20))})
        out.feature(Feature.CMDLINE, out.pack("I", 1) + out.string("perf"))
        out.feature(Feature.PMU_MAPPINGS, out.pack("II", 1, 4) + out.string("cpu"))
        out.feature(Feature.CACHE, out.pack("6I", 1, 1, 1, 64, 64, 8) + out.string("Data") + 2 * out.string("0"))
        out.feature(Feature.CLN_SIZE, out.pack("I", 128))
        out.mmap(-1, KERNEL, 1 << 24, "[kernel.kallsyms]_text", offset=KERNEL, prot="x", mode=MISC_KERNEL)
        out.mmap(-1, KERNEL + (1 << 24), 4096, "/lib/snd-hda.ko.xz", prot="x", mode=MISC_KERNEL)
        out.comm(PID, "app", time=1, is_exec=True)
        out.mmap(PID, TEXT, 4096, "/bin/app", build_id=bytes(range(20)), prot="rx", time=2)
        out.mmap(PID, HEAP, 8192, "/dev/shm/ring", inode=3, shared=True, time=3)
        out.fork(PID + 1, PID + 1, PID, time=4)
        out.mmap(PID + 1, HEAP + 4096, 4096, prot="rwx", time=6)
        out.lost(3)
        out.record(Record.EVENT_UPDATE, out.words([2, 1]) + b"renamed\0")
        for time, pid in [(5, PID), (5, PID + 1), (7, PID + 1)]:
            out.sample(pid=pid, time=time, ip=TEXT, addr=HEAP + 4096, cpu=pid % 4, phys_addr=1 << 30,
                       data_src=pebs.SOURCES["local-hitm"], **layouts.filling(out))
        out.exit(PID + 1, PID + 1, time=8)


def write_timer(path, **layout):
    fields = BASIC_FIELDS | Field.PERIOD | Field.REGS_USER | Field.STACK_USER
    with Writer(path, [Event("cpu-clock", fields, pmu=1, regs_user=0xFF03FF, stack_user=16)], **layout) as out:
        out.mmap(PID, TEXT, 4096, "/bin/app", inode=3, prot="rx")
        out.sample(pid=PID, ip=TEXT, regs_user=out.words([2] + [HEAP] * 18), stack_user=out.words([16, 0, 0, 16]))
        out.record(Record.EVENT_UPDATE, out.words([int.from_bytes(b"c2caddr1", "little"), 0, 0, PID, TEXT, HEAP, 0]))


def write_switches(path, **layout):
    with spe.SpeWriter(path, {0: spe.V2, 1: spe.HIP12}, clock=(2, 5, 0, 0, 0xFFFF, 1), filterable=0, **layout) as out:
        out.fork(PID, PID + 1, PID)
        out.switch(0, 5, (PID, PID), True, (PID, PID + 1))
        out.switch(1, 6, (PID, PID + 1), False)
        out.aux(9)
        whole = spe.record(source=9, ticks=20)
        out.buffer(whole + whole[:20])
        out.buffer(whole[20:])
        out.buffer(whole + spe.record(), cpu=1)


def write_contention(path, **layout):
    """Enough for a finding."""
    with Writer(path, [Event("cpu/mem-loads/P", BASIC_FIELDS & ~Field.IDENTIFIER | Field.ADDR | Field.DATA_SRC)],
                None, **layout) as out:
        out.mmap(PID, HEAP, 4096)
        for time in range(40):
            out.sample(pid=PID, tid=PID + time % 2, cpu=time % 2, time=time, addr=HEAP + time % 2 * 8,
                       data_src=pebs.SOURCES["locked-hitm"])
        write_burst(out, PID, [HEAP, HEAP + 8], begin=10, end=30, hit_cost=1, hits=[
            Hit(time, PID + time % 2, TEXT, HEAP + time % 2 * 8, ATOMIC, exact=time < 20) for time in range(10, 24)])


def recordings(**layout):
    writers = [
        write_tasks, write_timer, write_switches, write_contention,
        lambda path, **layout: pebs.write(path, callchains=True, **SHAPE, **layout),
        lambda path, **layout: spe.write(path, **SHAPE, **layout),
        lambda path, **layout: layouts.write_compressed(path, Record.COMPRESSED, **SHAPE, **layout),
        lambda path, **layout: layouts.write_compressed(path, Record.COMPRESSED2, **SHAPE, **layout),
    ]
    with tempfile.NamedTemporaryFile() as file:
        for write in writers:
            write(file.name, **layout)
            yield Path(file.name).read_bytes()


def container():
    return [raw for order in "<>" for pipe in (False, True) for raw in recordings(order=order, pipe=pipe)]


def records():
    return [raw[16:] for raw in recordings(order="<" if sys.byteorder == "little" else ">", pipe=True)]


def spe_packets():
    kinds = [spe.record(subclass=outcome.subclass, source=outcome.source, events=outcome.events, context=PID, phys=1,
                        ticks=ticks) for outcome in spe.OUTCOMES for ticks in (None, 5)]
    return [*kinds, bytes(7).join(kinds), b"\x23\x00" + bytes(14) + b"\x21\x9d\x07\x00" + kinds[0] + b"\xff" + kinds[1]]


def perf_map():
    return [b"7f0000001000 40 Interpreter\n0x7f0000001020 0x100 LazyCompile:~main /app.js:1\n7f0000001020 0 _ZN1a1bEv",
            b"ffffffff81000000 T _text\nffffffff81000040 d jiffies\nffffffffc0000000 t ext4_read\t[ext4]\n"]


def aarch64():
    """Random words under each value of the eleven top bits, which choose the class of an instruction."""
    rng = random.Random(1)
    return [struct.pack("<32I", *((first + step) << 21 | rng.getrandbits(21) for step in range(32)))
            for first in range(0, 2048, 32)]


def heap_log():
    """In the form that fuzz_heap_log.c takes: losses, and then chunks."""
    thread, callers, allocate, free = (kind << 56 for kind in (1, 2, 3, 4))

    def chunk(pid, time, size):
        events = [thread | pid, callers | 2, TEXT, TEXT + 9, allocate | 0x1000, time + 1, 100, 4096 + 32,
                  allocate | 0x1080, time + 2, 16, 4096 + 32, free | 0x1000, time + 60]
        return (b"C2CCHNK\n" + struct.pack(f"=IiQ{len(events)}Q", 4096, pid, time, *events)).ljust(size, b"\0")

    losses = [struct.pack("=QQii16x", count, 150, 2, 28) for count in (0, 1)]
    return [*(loss + chunk(1, 10, 256) + chunk(2, 110, 256) + chunk(3, 210, 255) for loss in losses),
            losses[0] + chunk(1, 10, 4096) + chunk(2, 110, 256)]


def code_logs():
    """In the form that fuzz_code_log.c takes: the length of a recording, that, and the records of its log."""
    seeds = []
    with tempfile.TemporaryDirectory() as directory:
        for write, count in [(code_log.write_sampled_counters, 40), (code_log.write_timed_counters, 5),
                             (fake_python.write_shared_objects, 40)]:
            path = Path(directory, "perf.data")
            write(path, count, pipe=True)
            recording, log = path.read_bytes(), path.with_suffix(".data.jit").read_bytes()
            seeds.append(struct.pack("=Q", len(recording)) + recording + log[code_log.HEADER.size:])
        with kernel.writer(path, pipe=True) as out:
            for number in range(20):
                kernel.tick(out, number, number % 2, [kernel.PUTTING, kernel.LOCKING, kernel.SPINNING][number % 3])
        seeds.append(struct.pack("=Q", path.stat().st_size) + path.read_bytes())
    return seeds


def process():
    lines = struct.pack("=QQQII", fake_jvm.CODE, 1, fake_jvm.CODE, 7, 0) + b"app.js\0"
    return [fake_jvm.image(17), fake_jvm.image(25),
            code_log.jitdump([(2, 5, lines), code_log.jitdump_load(5, fake_jvm.CODE, "count", bytes(32))])]


def python():
    return [fake_python.image()]


def saved():
    report = json.loads((Path(__file__).parents[1] / "data" / "schema-1.json").read_text())
    return [json.dumps({**report, "findings": [finding]}, separators=",:").encode() for finding in report["findings"]]


TARGETS = {"aarch64": aarch64, "container": container, "heap_log": heap_log, "perf_map": perf_map, "records": records,
           "code_log": code_logs, "process": process, "python": python, "saved": saved, "spe": spe_packets}

if __name__ == "__main__":
    target, directory = sys.argv[1:]
    for number, seed in enumerate(TARGETS[target]()):
        Path(directory, f"seed-{number}").write_bytes(seed)
