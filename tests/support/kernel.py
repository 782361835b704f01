"""Recordings of a made-up kernel, whose code and types they hold as src/target/kernel_copy.h describes."""

import struct

from .perfdata import CONTEXT_KERNEL, MISC_KERNEL, Field, Record
from .timer import KERNEL, PERIOD, REGISTERS_64, X86_64, TimerWriter

OBJECT, TASK_SLOT = 0xffff_8880_1234_5000, 0x2_1000
INT, POINTER, STRUCT, TYPEDEF, PROTOTYPE = 1, 2, 4, 8, 13


class Types:
    """BTF, as the kernel's Documentation/bpf/btf.rst has it. Each method returns the new type's id."""

    def __init__(self):
        self.entries, self.names = [], b"\0"

    def name(self, text):
        self.names += text.encode() + b"\0"
        return len(self.names) - len(text) - 1

    def add(self, kind, name, size_or_type, count=0, words=()):
        head = self.name(name), kind << 24 | count, size_or_type
        self.entries.append(struct.pack(f"<{3 + len(words)}I", *head, *words))
        return len(self.entries)

    def struct(self, name, size, **members):
        """Each member is its type and its offset in bytes."""
        return self.add(STRUCT, name, size, len(members),
                        [word for key, (kind, offset) in members.items()
                         for word in (self.name(key), kind, 8 * offset)])

    def pointer(self, target):
        return self.add(POINTER, "", target)

    def prototype(self, result, *arguments):
        return self.add(PROTOTYPE, "", result, len(arguments), [word for one in arguments for word in (0, one)])

    def __bytes__(self):
        body = b"".join(self.entries)
        return struct.pack("<HBB5I", 0xeb9f, 1, 0, 24, 0, len(body), len(body), len(self.names)) + body + self.names


def call(caller, offset, callee):
    return b"\xe8" + struct.pack("<i", ADDRESSES[callee] - (ADDRESSES[caller] + offset + 5))


ADDRESSES = {name: KERNEL + 0x100 * number for number, name in enumerate(
    "fput touch_atime down_write rwsem_down_write_slowpath vm_mmap_pgoff count_event __x64_sys_pread64 __x64_sys_futex"
    .split(), 1)}
CODE = {
    "fput": bytes.fromhex("90 f0 48 ff 4f 08 c3"),  # nop; lock decq 8(%rdi); ret
    "touch_atime": bytes.fromhex("90 f0 48 ff 47 10 c3"),  # nop; lock incq 16(%rdi); ret
    # nop; lock cmpxchg %rdx,(%rdi); je out; call slowpath; out: ret
    "down_write": bytes.fromhex("90 f0480fb117 7405") + call("down_write", 8, "rwsem_down_write_slowpath") + b"\xc3",
    "rwsem_down_write_slowpath": bytes.fromhex("90 90 90 90 90 f3 90 eb fc"),  # 1: pause; jmp 1b
    # mov %gs:TASK_SLOT,%rax; mov 8(%rax),%rdi; 1: add $64,%rdi; call down_write; ret
    # and what is left of a tracepoint that is off: jmp 1b
    "vm_mmap_pgoff": (bytes.fromhex("65 48 8b 04 25") + struct.pack("<I", TASK_SLOT)
                      + bytes.fromhex("48 8b 78 08 48 83 c7 40")
                      + call("vm_mmap_pgoff", 17, "down_write") + bytes.fromhex("c3 eb f4")),
    "count_event": bytes.fromhex("90 65 48 ff 07 c3"),  # nop; incq %gs:(%rdi); ret
    "__x64_sys_pread64": bytes.fromhex("ff d0 c3"),  # call *%rax; ret
    "__x64_sys_futex": bytes.fromhex("ff d0 c3"),
}


def padded(raw):
    return raw + bytes(-len(raw) % 8)


def copy():
    types = Types()
    long = types.add(INT, "long", 8, words=[64])
    atomic = types.add(TYPEDEF, "atomic_long_t", types.struct("", 8, counter=(long, 0)))
    file = types.pointer(types.struct("file", 64, f_mode=(long, 0), f_ref=(atomic, 8), f_pos=(long, 16)))
    semaphore = types.struct("rw_semaphore", 16, count=(atomic, 0), owner=(atomic, 8))
    space = types.struct("mm_struct", 128, total_vm=(long, 0), mmap_lock=(semaphore, 64))
    task = types.struct("task_struct", 16, state=(long, 0), mm=(types.pointer(space), 8))
    of_file, of_semaphore = types.prototype(0, file), types.prototype(0, types.pointer(semaphore))
    prototypes = {"fput": of_file, "touch_atime": of_file, "down_write": of_semaphore}
    raw = struct.pack("<QII", TASK_SLOT, task, len(CODE))
    for name, code in CODE.items():
        raw += struct.pack("<Q4I", ADDRESSES[name], len(code), prototypes.get(name, 0), len(name) + 1, len(code))
        raw += padded(name.encode() + b"\0") + padded(code)
    return raw + padded(bytes(types))


def writer(path="perf.data", kept=None, **options):
    """`kept` stands in for the copy of the kernel."""
    out = TimerWriter(path, X86_64, fields=Field.CALLCHAIN | Field.REGS_INTR, **options)
    out.map_kernel()
    out.record(Record.EVENT_UPDATE, b"c2ckern1" + bytes(8) + (copy() if kept is None else kept))
    return out


def tick(out, number, thread, stack, rdi=OBJECT, user=None, user_stack=b""):
    """`stack` has (function, offset) for the sampled place, and then for each return address."""
    chain = [ADDRESSES[name] + offset for name, offset in stack]
    registers = {"rip": chain[0], "rdi": rdi, "rsp": 0xffff_c900_0001_0000 + (thread << 16)}
    out.tick(user or {"rip": 0}, user_stack, ip=chain[0], misc=MISC_KERNEL, callchain=[CONTEXT_KERNEL, *chain],
             regs_intr=out.words([REGISTERS_64, *(registers.get(name, 0) for name in out.names)]),
             pid=10, tid=10 + thread, cpu=thread, time=(number + 1) * PERIOD + thread)


IN_PREAD = ("__x64_sys_pread64", 2)
PUTTING, TOUCHING, COUNTING = ([(name, len(CODE[name]) - 1), IN_PREAD]
                               for name in ("fput", "touch_atime", "count_event"))
LOCKING = [("down_write", 6), ("vm_mmap_pgoff", 22)]
SPINNING = [("rwsem_down_write_slowpath", 7), ("down_write", 13), ("vm_mmap_pgoff", 22)]
