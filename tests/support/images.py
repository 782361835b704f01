"""Writing recordings in which real binaries are loaded."""

import re

from .names import output
from .perfdata import MISC_KERNEL, MISC_USER

PAGE = 4096
BASE = 0x5555_0000_0000


def build_id(binary):
    return bytes.fromhex(re.search(r"Build ID: (\w+)", output("readelf", "-n", binary))[1])


def symbol_addresses(binary, *flags):
    rows = (line.split(None, 2) for line in output("nm", "--defined-only", *flags, binary).splitlines())
    return {name: int(address, 16) for address, _, name in rows}


def load(out, binary, path=None, pid=1, identified=True):
    """Maps a binary as the kernel would, under the name `path`. Returns what was added to its addresses."""
    headers = output("readelf", "-lW", binary)
    bias, end = BASE * ("type is DYN" in headers), 0
    identity = build_id(binary) if identified else None
    for offset, address, in_file, in_memory, flags in re.findall(r"LOAD +(\w+) (\w+) \w+ (\w+) (\w+) (...)", headers):
        offset, start = int(offset, 16), bias + int(address, 16)
        end = -(-(start + int(in_file, 16)) // PAGE) * PAGE
        out.mmap(pid, start - start % PAGE, end - start + start % PAGE, path or binary, offset - offset % PAGE, 7,
                 flags.lower().replace("e", "x").replace(" ", ""), build_id=identity)
        if start + int(in_memory, 16) > end:
            out.mmap(pid, end, -(-(start + int(in_memory, 16) - end) // PAGE) * PAGE)
    return bias


def privilege(address):
    return MISC_KERNEL if address >> 63 else MISC_USER
