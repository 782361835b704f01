"""Writing what watchpoints saw into a recording, as src/perfdata/burst_record.h lays it out.

    write_burst(out, pid=10, words=[0x1000, 0x1008], begin=5000, end=9000, hits=[
        Hit(time=6000, tid=11, ip=0x400100, addr=0x1000, op=WRITE),
        Hit(time=7000, tid=12, ip=0x400200, addr=0x100c, size=4)])
"""

from dataclasses import dataclass

from .perfdata import Record

READ, WRITE, UPDATE, ATOMIC = 1, 2, 3, 7
MISC_DISTORTED = 1 << 12  # in the header of a timer's sample
HIT_COST = 5000
WORDS, STACK_WORDS = 4, 32


@dataclass
class Hit:
    """Without `exact`, `addr` and `size` should be a watched word's. `pid` defaults to the burst's, and `cpu` to one
    for each thread. The callers are unwound from `pc`, by default `ip`, and from the words of `stack`."""

    time: int
    tid: int
    ip: int
    addr: int
    op: int = READ
    size: int = 8
    exact: bool = True
    pid: int = None
    cpu: int = None
    pc: int = None
    stack_pointer: int = 0
    stack: tuple = ()


def update(out, kind, body):
    out.record(Record.EVENT_UPDATE, out.words([int.from_bytes(kind, "little"), 0]) + body)


def frame_of(out, hit):
    stack = b"".join(word.to_bytes(8, "little") for word in hit.stack)
    return out.words([hit.pc or hit.ip, hit.stack_pointer, 0, 0]) + stack.ljust(8 * STACK_WORDS, b"\0")


def write_burst(out, pid, words, begin, end, hits, idle=(), hit_cost=HIT_COST, ip=None, tid=None):
    """`idle` are watched threads without hits. `ip` and `tid`, of the sample for which the line was drawn, default to
    those of the first hit."""
    ip, tid = ip or (hits[0].ip if hits else 0), tid or (hits[0].tid if hits else pid)
    update(out, b"c2cbrst1", out.words([begin, end, hit_cost, ip, *words, *[0] * (WORDS - len(words))])
           + out.pack("ii", pid, tid))
    for position, thread in enumerate(sorted({*idle, *(hit.tid for hit in hits)})):
        own = [hit for hit in hits if hit.tid == thread]
        frames = list(dict.fromkeys(frame_of(out, hit) for hit in own))
        packed = [out.pack("QQQiBBBB", hit.time, hit.ip, hit.addr, position if hit.cpu is None else hit.cpu, hit.size,
                           hit.op, hit.exact, frames.index(frame_of(out, hit))) for hit in own]
        update(out, b"c2chits1", out.pack("iiII", own and own[0].pid or pid, thread, len(frames), len(own))
               + b"".join(frames + packed))
