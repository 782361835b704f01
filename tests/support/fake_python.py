"""A made-up free-threaded CPython 3.14: its memory, as a seed for fuzz_python.c, and recordings of it."""

import struct

from . import code_log, pebs
from .code_log import HEAP, LEFT, PID, TEXT
from .fake_jvm import BASE
from .perfdata import BASIC_FIELDS, Event, Field, Machine, Writer

VERSION, FIRST_TID = 0x030E00F0, 0x7000000
FRAME, SIGHT, THREAD, OBJECT = range(7, 11)
MUTEX, LOCAL_COUNT, SHARED_COUNT = 10, 12, 16
FREE_THREADED = 16

# By their word in the table of offsets. Structures that the table describes are packed more tightly than CPython's.
OFFSETS = {5: 768, 8: 0, 9: 8, 15: 16, 22: 32, 24: 0, 25: 8, 26: 16, 28: 24, 32: 8, 33: 0, 34: 32, 35: 48, 36: 40,
           40: 40, 42: 48, 43: 56, 44: 64, 46: 72, 48: 80, 50: 32, 51: 24, 53: 32, 55: 48, 57: 40, 60: 40, 67: 40,
           68: 48, 76: 40, 78: 40, 79: 32, 80: 48}


def image():
    memory = bytearray(784)

    def put(*words, tail=b""):
        at = BASE + len(memory)
        memory.extend(struct.pack(f"={len(words)}Q", *words) + tail)
        memory.extend(bytes(-len(memory) % 16))
        return at

    def make(kind, *words, tail=b""):
        return put(0, 1 << 32, 4, kind, *words, tail=tail)

    def make_type(name, flags=0, size=48, meta=None):
        text = put(tail=name.encode() + b"\0")
        return make(meta or BASE + len(memory), text, size, flags, *[0] * 16)

    meta = make_type("type", 1 << 31)
    text, sequence, mapping, code_type, tariff = (make_type(name, flags, meta=meta) for name, flags in [
        ("str", 1 << 28), ("tuple", 1 << 26), ("dict", 1 << 29), ("code", 0), ("Tariff", 0)])

    def string(value):
        return make(text, len(value), 1 | (1 | 8 | 16) << 8, tail=value.encode())

    shared = make(tariff, 0, 0)
    keys = put(0, 3 << 8 | 1 << 16, 0, 1, 0, string("shared"), make(sequence, 1, shared))
    namespace = make(mapping, 1, keys, 0)
    lines = make(text, 5, tail=bytes([0x80 | 11 << 3 | 3, 0, 0, 0x80 | 13 << 3 | 3, 4]))
    code = make(code_type, 8, string("/app.py"), string("serve"), lines, 3, make(sequence, 1, string("own")), 0, 0)
    state = 0
    for tid in FIRST_TID, FIRST_TID + 1:
        state = put(state, 0, put(code, 0, 0, namespace, code + 84, 0, shared), tid)
    struct.pack_into("=Q", memory, 768, put(0, state, 0))
    struct.pack_into("=8sQQ", memory, 0, b"xdebugpy", VERSION, 1)
    for word, offset in OFFSETS.items():
        struct.pack_into("=Q", memory, 8 * word, offset)
    return bytes(memory)


class ScriptLog(code_log.CodeLog):
    frames = 0

    def frame(self, function, line, caller=0, file="/srv/app.py"):
        self.add(FRAME, struct.pack("=4I", caller, self.name(function), self.name(file), line))
        self.frames += 1
        return self.frames

    def sight(self, time, tid, frame, polled=False):
        self.add(SIGHT, struct.pack("=QiI", time, tid, frame | polled << 31))

    def thread(self, tid, name):
        self.add(THREAD, struct.pack("=QiI", 1, tid, self.name(name)))

    def object(self, address, kind, path=None, size=32):
        self.add(OBJECT, struct.pack("=QQi7I", 1, address, PID, VERSION, size, FREE_THREADED, self.name(kind), 0,
                                     self.name(path), 0))


def write_accesses(path, log, accesses, polled=False, **layout):
    """Hardware samples of two threads by turns. `accesses` has an address, whether it is written, and a frame each."""
    event = Event("cpu/mem-loads/P", BASIC_FIELDS | Field.ADDR | Field.DATA_SRC | Field.WEIGHT)
    with Writer(path, [event], Machine(), **layout) as out:
        out.mmap(PID, TEXT, 4096, "/opt/bin/python3.14t", inode=3, prot="rx")
        out.mmap(PID, HEAP, 1 << 20)
        for side in 0, 1:
            log.thread(LEFT + side, f"worker-{side}")
        for index, (address, writes, frame) in enumerate(accesses):
            side, time = index % 2, 1000 * (index + 1)
            out.sample(pid=PID, tid=LEFT + side, cpu=side, time=time, ip=TEXT + 16 * writes, addr=address, weight=100,
                       data_src=pebs.SOURCES["locked-hitm" if writes else "local-hitm"])
            log.sight(time + polled, LEFT + side, frame, polled)
        log.save(path, out)


def write_shared_objects(path, count, polled=False, **layout):
    """`price` counts references on two objects, and reads the neighbour of one. `check` takes the lock of a third."""
    log = ScriptLog()
    serve = log.frame("serve", 20)
    price, check = log.frame("Tariff.price", 9, serve), log.frame("check", 30, serve)
    lookup = log.frame("Mapping.get", 800, check, file="/opt/lib/python3.14t/collections/abc.py")
    for address, kind, name in [(0, "Tariff", "shared"), (32, "str", None), (4096, "float", "shared.floor"),
                                (8192, "dict", "seen")]:
        log.object(HEAP + address, kind, name)
    uses = [(SHARED_COUNT, True, price), (LOCAL_COUNT, False, price), (32 + 24, False, price),
            (4096 + SHARED_COUNT, True, price), (8192 + MUTEX, True, lookup)]
    chosen = [uses[index // 2 % len(uses)] for index in range(count)]
    write_accesses(path, log, [(HEAP + offset, writes, frame) for offset, writes, frame in chosen], polled, **layout)
