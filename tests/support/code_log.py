"""Code logs and jitdump files, written from their descriptions; and recordings of a made-up JVM."""

import random
import struct
from pathlib import Path

from . import pebs
from .perfdata import BASIC_FIELDS, Event, Field, Machine, Record, Writer
from .timer import PERIOD, X86_64, TimerWriter

HEADER = struct.Struct("=8sQQ")
NAME, CODE, JVM, CLASS, OBJECTS, END = range(1, 7)
FUNCTION, FIRST = 1, 2
VOLATILE, FINAL = 1, 4
TOKEN = 7
PID, VM_THREAD, LEFT, RIGHT = 100, 101, 102, 103
TEXT, HEAP, HEAP_SIZE = 0x7F00_0000_0000, 0x7_0000_0000, 1 << 28
SWITCH_OUT = 1 << 13


class CodeLog:
    def __init__(self):
        self.raw = b""
        self.names = {None: 0}
        self.classes = 0

    def add(self, kind, body):
        body += bytes(-len(body) % 8)
        self.raw += struct.pack("=II", kind, len(body)) + body

    def name(self, text):
        if text not in self.names:
            self.names[text] = len(self.names)
            self.add(NAME, text.encode() + b"\0")
        return self.names[text]

    def jvm(self):
        self.add(JVM, struct.pack("=iI4Q2I2Q", PID, 1, 1, HEAP, HEAP + HEAP_SIZE, 0, 3, 17, 0, 0))

    def code(self, address, raw, name=None, time=1, flags=FUNCTION, frames=()):
        """`frames` are those of all its bytes: function, file and line, outermost first."""
        scopes = b"".join(struct.pack("=4I", parent, self.name(function), self.name(file), line)
                          for parent, (function, file, line) in enumerate(frames))
        positions = struct.pack("=2I", len(raw), len(frames))
        self.add(CODE, struct.pack("=iIQQ10I", PID, flags, time, address, len(raw), 0, 0, self.name(name), 0, 0, 0,
                                   len(frames), 1, 0) + scopes + positions + raw)

    def instance_class(self, name, size, longs, finals=()):
        fields = b"".join(struct.pack("=6I", self.name(field), self.name("long"), self.name(name), offset, 8,
                                      FINAL if field in finals else VOLATILE) for field, offset in longs.items())
        self.add(CLASS, struct.pack("=6I", 0, self.name(name), 0, size, len(longs), 0) + fields)
        self.classes += 1
        return self.classes

    def objects(self, collections, first, last, classes):
        self.add(OBJECTS, struct.pack("=iIQQ", PID, collections, first, last)
                 + b"".join(struct.pack("=QII", address, number, 0) for address, number in classes.items()))

    def save(self, recording, out):
        """Beside the recording that `out` is writing."""
        out.build_ids({"[c2c-jit]": struct.pack("=Q", TOKEN)})
        self.add(END, b"")
        Path(f"{recording}.jit").write_bytes(HEADER.pack(b"C2CCODE\n", 1, TOKEN) + self.raw)


def logged_classes(path):
    """The names of the classes of a log's objects."""
    raw, names, classes, seen = Path(path).read_bytes()[HEADER.size:], [None], [None], set()
    while raw:
        kind, size = struct.unpack_from("=II", raw)
        body, raw = raw[8:8 + size], raw[8 + size:]
        if kind == NAME:
            names.append(body.rstrip(b"\0").decode())
        elif kind == CLASS:
            classes.append(names[struct.unpack_from("=II", body)[1]])
        elif kind == OBJECTS:
            seen |= {classes[number] for _, number, _ in struct.iter_unpack("=QII", body[24:])}
    return seen


def jitdump_load(time, address, name, raw):
    return 0, time, struct.pack("=II4Q", PID, PID, address, address, len(raw), 0) + name.encode() + b"\0" + raw


def jitdump(records):
    return struct.pack("=6I2Q", 0x4A695444, 1, 40, 62, 0, PID, 0, 0) + b"".join(
        struct.pack("=IIQ", kind, 16 + len(body), time) + body for kind, time, body in records)


def increment(offset):
    """nop; lock inc qword [rbx+offset]; ret"""
    return b"\x90\xf0\x48\xff\x43" + bytes([offset]) + b"\xc3"


def begin_jvm(path, out, first_epoch, finals=()):
    """`Counters.a` and `b` have a method each, which is compiled twice. The recorder has seen one object, at HEAP."""
    log = CodeLog()
    log.jvm()
    for index, (method, offset) in enumerate([("bumpA", 16), ("bumpB", 24)] * 2):
        log.code(TEXT + 64 * index, increment(offset), f"App.{method}",
                 frames=[("App.main", "App.java", 3), (f"App.{method}", "App.java", 10 + index % 2)])
    log.objects(0, 1, first_epoch, {HEAP: log.instance_class("app.Counters", 32, {"a": 16, "b": 24}, finals)})
    log.save(path, out)
    out.comm(PID, "VM Thread", tid=VM_THREAD)
    out.mmap(PID, TEXT, 4096, prot="rwx")
    out.mmap(PID, HEAP, HEAP_SIZE)


def collect(out, time):
    for step, misc in enumerate([0, SWITCH_OUT]):
        out.stamped(Record.SWITCH, b"", misc, pid=PID, tid=VM_THREAD, cpu=0, time=time + step)


def write_sampled_counters(path, count, **layout):
    """Hardware samples of both fields of one object, which stays at HEAP."""
    event = Event("cpu/mem-loads/P", BASIC_FIELDS | Field.ADDR | Field.DATA_SRC)
    with Writer(path, [event], Machine(), **layout) as out:
        begin_jvm(path, out, count // 2 * PERIOD)
        for index in range(count):
            side = index % 2
            out.sample(pid=PID, tid=LEFT + side, cpu=side, time=(index + 1) * PERIOD // 2, ip=TEXT + 64 * side + 1,
                       addr=HEAP + 16 + 8 * side, data_src=pebs.SOURCES["locked-hitm"])


def write_timed_counters(path, count, epoch=None, address=lambda epoch, side: HEAP, finals=(), **layout):
    """Each of two threads has `count` samples, with a collection after every `epoch` of them. `address` gives the
    object that a thread uses in an epoch. Samples take the two compiled forms of a method by turns, but from the
    middle on only the second."""
    epoch, rng = epoch or count, random.Random(1)
    with TimerWriter(path, X86_64, **layout) as out:
        begin_jvm(path, out, (epoch + 1) * PERIOD - 1, finals)
        for index in range(count):
            if index and index % epoch == 0:
                collect(out, (index + 1) * PERIOD)
            for side in 0, 1:
                form = 1 if index >= count // 2 else index % 2 if index < epoch else 0
                out.tick({"rip": TEXT + 64 * (2 * form + side) + 6, "rbx": address(index // epoch, side)}, pid=PID,
                         tid=LEFT + side, cpu=side, time=(index + 1) * PERIOD + rng.randrange(2, PERIOD), period=PERIOD)
