"""Writing perf.data files record by record, in either layout and byte order.

    loads = Event("cpu/mem-loads/P", MEMORY_FIELDS)
    with Writer("perf.data", [loads]) as out:
        out.comm(10, "server")
        out.mmap(10, 0x1000, 0x1000)
        out.sample(pid=10, time=5, addr=0x1008, data_src=word, weight=120)
"""

import enum
import functools
import struct
from dataclasses import dataclass, field

MAGIC = 0x32454C4946524550
HEADER_SIZE = 104
MEMORY_BLOCK = 1 << 27
NODE_BYTES = 1 << 36

MISC_KERNEL, MISC_USER = 1, 2
MISC_MMAP_DATA = MISC_COMM_EXEC = MISC_FORK_EXEC = MISC_SWITCH_OUT = 1 << 13
MISC_MMAP_BUILD_ID = MISC_SWITCH_OUT_PREEMPT = 1 << 14
CONTEXT_KERNEL, CONTEXT_USER = (1 << 64) - 128, (1 << 64) - 512

Record = enum.IntEnum("Record", dict(
    MMAP=1, LOST=2, COMM=3, EXIT=4, THROTTLE=5, FORK=7, SAMPLE=9, MMAP2=10, AUX=11, ITRACE_START=12, LOST_SAMPLES=13,
    SWITCH=14, SWITCH_CPU_WIDE=15, KSYMBOL=17, CALLCHAIN_DEFERRED=22, ATTR=64, TRACING_DATA=66, BUILD_ID=67,
    FINISHED_ROUND=68, ID_INDEX=69, AUXTRACE_INFO=70, AUXTRACE=71, EVENT_UPDATE=78, TIME_CONV=79, FEATURE=80,
    COMPRESSED=81, FINISHED_INIT=82, COMPRESSED2=83))

Feature = enum.IntEnum("Feature", dict(
    BUILD_ID=2, HOSTNAME=3, OSRELEASE=4, VERSION=5, ARCH=6, NRCPUS=7, CPUID=9, CMDLINE=11, EVENT_DESC=12,
    CPU_TOPOLOGY=13, NUMA_TOPOLOGY=14, PMU_MAPPINGS=16, GROUP_DESC=17, AUXTRACE=18, CACHE=20, SAMPLE_TIME=21,
    MEM_TOPOLOGY=22, DIR_FORMAT=24, COMPRESSED=27, CLOCK_DATA=29, CLN_SIZE=34, MEMORY_RANGES=35))

# PERF_SAMPLE_*, in the order of their bits.
Field = enum.IntFlag("Field", """IP TID TIME ADDR READ CALLCHAIN ID CPU PERIOD STREAM_ID RAW BRANCH_STACK REGS_USER
    STACK_USER WEIGHT DATA_SRC IDENTIFIER TRANSACTION REGS_INTR PHYS_ADDR AUX CGROUP DATA_PAGE_SIZE CODE_PAGE_SIZE
    WEIGHT_STRUCT""")

# The bit-fields of perf_event_attr, in order.
Flag = enum.IntFlag("Flag", """DISABLED INHERIT PINNED EXCLUSIVE EXCLUDE_USER EXCLUDE_KERNEL EXCLUDE_HV EXCLUDE_IDLE
    MMAP COMM FREQ INHERIT_STAT ENABLE_ON_EXEC TASK WATERMARK PRECISE_1 PRECISE_2 MMAP_DATA SAMPLE_ID_ALL EXCLUDE_HOST
    EXCLUDE_GUEST EXCLUDE_CALLCHAIN_KERNEL EXCLUDE_CALLCHAIN_USER MMAP2 COMM_EXEC USE_CLOCKID CONTEXT_SWITCH""")

BASIC_FIELDS = Field.IDENTIFIER | Field.IP | Field.TID | Field.TIME | Field.CPU
MEMORY_FIELDS = BASIC_FIELDS | Field.ADDR | Field.PERIOD | Field.WEIGHT_STRUCT | Field.DATA_SRC | Field.PHYS_ADDR
TRACKING = Flag.INHERIT | Flag.MMAP | Flag.COMM | Flag.TASK | Flag.MMAP_DATA | Flag.SAMPLE_ID_ALL | Flag.MMAP2

SAMPLE_ORDER = """IDENTIFIER IP TID TIME ADDR ID STREAM_ID CPU PERIOD READ CALLCHAIN RAW BRANCH_STACK REGS_USER
    STACK_USER WEIGHT WEIGHT_STRUCT DATA_SRC TRANSACTION REGS_INTR PHYS_ADDR CGROUP DATA_PAGE_SIZE CODE_PAGE_SIZE AUX"""
STAMP_ORDER = "TID TIME ID STREAM_ID CPU IDENTIFIER"


@functools.cache
def keywords(fields, order):
    """Those that give the values of these fields, in this order."""
    others = {"IDENTIFIER": "id", "WEIGHT_STRUCT": "weight"}
    return [others.get(name, name.lower()) for name in order.split() if fields & Field[name]]


@dataclass
class Event:
    name: str
    fields: int = MEMORY_FIELDS
    pmu: int = 4
    config: int = 0
    period: int = 4000
    flags: int = TRACKING
    read_format: int = 0
    branch_type: int = 0
    regs_user: int = 0
    stack_user: int = 0
    regs_intr: int = 0
    attr_size: int = 128
    ids: list = None  # by default one: the event's position, from 1
    config1: int = 0


@dataclass
class Machine:
    """What the features say. `nodes` maps a node's id to its CPU list; if it is empty, there is no topology.

    The node at position N holds the physical addresses from N * NODE_BYTES."""

    cpus: int = 4
    nodes: dict = field(default_factory=lambda: {0: "0-1", 1: "2-3"})
    arch: str = "x86_64"
    cpuid: str = "GenuineIntel,6,85,7"
    memory_topology: bool = True

    @classmethod
    def even(cls, cpus, nodes, **others):
        """A machine whose CPUs are dealt to its nodes in runs."""
        lists = {node: f"{node * cpus // nodes}-{(node + 1) * cpus // nodes - 1}" for node in range(nodes)}
        return cls(cpus, lists, **others)


def padded(text, align=8):
    raw = (text if isinstance(text, bytes) else str(text).encode()) + b"\0"
    return raw + bytes(-len(raw) % align)


class Writer:
    """A recording being written. `order` is "<" or ">". `machine` may be None, for a file without features.

    Records go out through `write`, so a subclass can compress or divert them."""

    def __init__(self, path, events, machine=Machine(), order="<", pipe=False):
        self.events, self.order, self.pipe = events, order, pipe
        self.features = {}
        self.file = open(path, "wb")
        for position, event in enumerate(events):
            event.ids = [position + 1] if event.ids is None else event.ids
        self._begin_pipe() if pipe else self._begin_file()
        if machine:
            self._describe(machine)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.close()

    def close(self):
        if not self.pipe:
            self._end_file()
        self.file.close()

    # Encoding

    def pack(self, layout, *values):
        return struct.pack(self.order + layout, *values)

    def words(self, values):
        return self.pack(f"{len(values)}Q", *values)

    def string(self, text):
        raw = padded(text, 64)
        return self.pack("I", len(raw)) + raw

    def attr(self, event):
        flags = int(event.flags).to_bytes(8, "little")
        if self.order == ">":
            flags = bytes(int(f"{byte:08b}"[::-1], 2) for byte in flags)
        raw = self.pack("IIQQQQ", event.pmu, event.attr_size, event.config, event.period, event.fields,
                        event.read_format)
        raw += flags + bytes(8) + self.pack("QQ", event.config1, 0)
        raw += self.pack("QQIIQ", event.branch_type, event.regs_user, event.stack_user, 0, event.regs_intr)
        return raw.ljust(event.attr_size, b"\0")[: event.attr_size]

    def _field(self, event, name, values):
        value = values.get(name)
        if isinstance(value, bytes):
            return value
        match name:
            case "tid":
                return self.pack("ii", values.get("pid", 0), values.get("pid", 0) if value is None else value)
            case "cpu":
                return self.pack("iI", value or 0, 0)
            case "id" if value is None:
                value = event.ids[0] if event.ids else 0
            case "period" if value is None:
                value = event.period
            case "callchain":
                return self.words([len(value or []), *(value or [])])
            case "raw":
                return self.pack("II", 4, 0)
        return struct.pack(self.order + "Q", value or 0)

    def _fields(self, event, order, values):
        return b"".join([self._field(event, name, values) for name in keywords(event.fields, order)])

    # Records

    def write(self, raw):
        self.file.write(raw)

    def tell(self):
        return self.file.tell()

    def record(self, kind, body=b"", misc=0):
        self.write(self.pack("IHH", kind, misc, 8 + len(body)) + body)

    def stamped(self, kind, body, misc=0, event=None, **stamp):
        """One of the kernel's records, with the pid, tid, time and cpu that sample_id_all appends."""
        event = event or self.events[0]
        if event.flags & Flag.SAMPLE_ID_ALL:
            body += self._fields(event, STAMP_ORDER, stamp)
        self.record(kind, body, misc)

    def sample(self, event=None, misc=MISC_USER, **values):
        """A sample of `event`, by default the first. The keywords are `pid` and the Field names in lower case, with
        `weight` for both kinds. `callchain` is a list. Bytes stand for a field's whole encoding, which is how to
        fill READ, RAW, BRANCH_STACK and the like. What is left out is zero or empty; `tid` defaults to `pid`."""
        event = event or self.events[0]
        self.record(Record.SAMPLE, self._fields(event, SAMPLE_ORDER, values), misc)

    def comm(self, pid, name, tid=None, time=0, is_exec=False):
        tid = pid if tid is None else tid
        body = self.pack("ii", pid, tid) + padded(name)
        self.stamped(Record.COMM, body, MISC_COMM_EXEC if is_exec else 0, pid=pid, tid=tid, time=time)

    def fork(self, pid, tid, parent_pid, parent_tid=None, time=0, misc=0):
        body = self.pack("iiiiQ", pid, parent_pid, tid, parent_pid if parent_tid is None else parent_tid, time)
        self.stamped(Record.FORK, body, misc, pid=pid, tid=tid, time=time)

    def exit(self, pid, tid, time):
        self.stamped(Record.EXIT, self.pack("iiiiQ", pid, pid, tid, tid, time), pid=pid, tid=tid, time=time)

    def mmap(self, pid, start, size, path="//anon", offset=0, inode=0, prot="rw", shared=False, build_id=None, time=0,
             mode=MISC_USER):
        """An MMAP2 record. The kernel's own have pid -1 and mode MISC_KERNEL."""
        misc = mode | (0 if "x" in prot else MISC_MMAP_DATA) | (MISC_MMAP_BUILD_ID if build_id else 0)
        file = self.pack("B3x20s", len(build_id), build_id) if build_id else self.pack("IIQQ", inode and 8, 0, inode, 0)
        bits = sum(1 << "rwx".index(letter) for letter in prot)
        body = self.pack("iiQQQ", pid, pid, start, size, offset) + file + self.pack("II", bits, 1 if shared else 2)
        self.stamped(Record.MMAP2, body + padded(path), misc, pid=pid, time=time)

    def lost(self, count, time=0):
        self.stamped(Record.LOST, self.words([*self.events[0].ids[:1], count]), time=time)

    def finish_round(self):
        self.record(Record.FINISHED_ROUND)

    # Features

    def feature(self, bit, payload):
        """Adds or replaces a feature. In pipe layout it is written here and now."""
        if self.pipe:
            self.record(Record.FEATURE, self.words([bit]) + payload + bytes(-len(payload) % 8))
        self.features[bit] = payload

    def build_ids(self, by_path, mode=MISC_USER):
        """The BUILD_ID feature, or in pipe layout its records, from a dict of paths and bytes."""
        for path, build_id in by_path.items():
            body = self.pack("i20sB3x", -1, build_id, len(build_id)) + padded(path, 64)
            raw = self.pack("IHH", Record.BUILD_ID if self.pipe else 0, mode | 1 << 15, 8 + len(body)) + body
            if self.pipe:
                self.write(raw)
            else:
                self.features[Feature.BUILD_ID] = self.features.get(Feature.BUILD_ID, b"") + raw

    def _describe(self, machine):
        for bit, text in {Feature.HOSTNAME: "synthetic", Feature.OSRELEASE: "6.1.0", Feature.VERSION: "6.1.0",
                          Feature.ARCH: machine.arch, Feature.CPUID: machine.cpuid}.items():
            self.feature(bit, self.string(text))
        self.feature(Feature.NRCPUS, self.pack("II", machine.cpus, machine.cpus))
        size = self.events[0].attr_size
        self.feature(Feature.EVENT_DESC, self.pack("II", len(self.events), size) + b"".join(
            self.attr(event) + self.pack("I", len(event.ids)) + self.string(event.name) + self.words(event.ids)
            for event in self.events))
        if machine.nodes:
            self.feature(Feature.NUMA_TOPOLOGY, self.pack("I", len(machine.nodes)) + b"".join(
                self.pack("IQQ", node, NODE_BYTES >> 10, NODE_BYTES >> 11) + self.string(cpus)
                for node, cpus in machine.nodes.items()))
        if machine.nodes and machine.memory_topology:
            self.feature(Feature.MEM_TOPOLOGY, self._memory_topology(list(machine.nodes)))

    def _memory_topology(self, nodes):
        node_words = NODE_BYTES // MEMORY_BLOCK // 64
        raw = self.words([1, MEMORY_BLOCK, len(nodes)])
        for position, node in enumerate(nodes):
            bitmap = [0] * node_words * position + [(1 << 64) - 1] * node_words
            raw += self.words([node, 64 * len(bitmap), 64 * len(bitmap), *bitmap])
        return raw

    # Layouts

    def _begin_pipe(self):
        self.file.write(self.words([MAGIC, 16]))
        for event in self.events:
            self.record(Record.ATTR, self.attr(event) + self.words(event.ids))

    def _begin_file(self):
        self.file.write(bytes(HEADER_SIZE))
        attrs = b""
        for event in self.events:
            attrs += self.attr(event) + self.words([self.tell(), 8 * len(event.ids)])
            self.file.write(self.words(event.ids))
        self.attrs_at = self.tell()
        self.file.write(attrs)
        self.data_at = self.tell()

    def _end_file(self):
        data_size = self.tell() - self.data_at
        at = self.tell() + 16 * len(self.features)
        payloads = [self.features[bit] for bit in sorted(self.features)]
        for payload in payloads:
            self.file.write(self.words([at, len(payload)]))
            at += len(payload)
        self.file.write(b"".join(payloads))
        bitmap = [sum(1 << bit % 64 for bit in self.features if bit // 64 == word) for word in range(4)]
        self.file.seek(0)
        self.file.write(self.words([MAGIC, HEADER_SIZE, self.events[0].attr_size + 16, self.attrs_at,
                                    self.data_at - self.attrs_at, self.data_at, data_size, 0, 0, *bitmap]))
