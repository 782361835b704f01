"""Generated samples of a real library, so that a test chooses who touches which bytes from which code."""

import random
import re
from pathlib import Path

from . import pebs
from .pebs import HEAP, PID, SOURCES, START_NS, TEXT
from .perfdata import Machine, Writer
from .run import run

NO_CODE = TEXT + (1 << 30)


def symbols_of(library="libdata.so"):
    symbols = (line.split(maxsplit=2) for line in run("nm", "--defined-only", library).stdout.splitlines())
    return {name: TEXT + int(value, 16) for value, _, name in symbols}


def access_in(function, library="libdata.so"):
    """The address of a function's last instruction that reaches memory through a pointer."""
    listing = run("objdump", "--no-show-raw-insn", f"--disassemble={function}", library).stdout
    return TEXT + int(re.findall(r"^ +(\w+):\t(?!lea|nop|cs|data16).*\(%r(?!ip|sp)", listing, re.M)[-1], 16)


def record(uses, library=True):
    """Each use is one sample, (thread, address, writes, code). Their order is random."""
    uses = random.Random(1).sample(uses, len(uses))
    with Writer("perf.data", pebs.events(), Machine.even(16, 1)) as out:
        out.mmap(PID, HEAP, 1 << 20)
        if library:
            path = bytes(Path("libdata.so").resolve())
            headers = run("readelf", "-lW", "libdata.so").stdout
            for offset, address, size, flags in re.findall(r"LOAD +(\S+) (\S+) \S+ \S+ (\S+) (...)", headers):
                offset, address, size = (int(number, 16) for number in (offset, address, size))
                out.mmap(PID, TEXT + address - address % 4096, size + address % 4096, path, offset - offset % 4096,
                         inode=5, prot=flags.lower().replace("e", "x").replace(" ", ""))
        for number, (thread, address, writes, code) in enumerate(uses):
            out.sample(out.events[writes], pid=PID, tid=PID + thread, cpu=thread, time=START_NS + 20_000 * number,
                       ip=code, addr=address, data_src=SOURCES["store-hit" if writes else "l1"],
                       weight=0 if writes else 100)


def updates(thread, address, code=NO_CODE):
    return [(thread, address, False, code), (thread, address, True, code)] * 200
