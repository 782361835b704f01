"""Writing the log of `--heap`, from docs/formats/heap-log.md."""

import errno
import struct
from pathlib import Path

TOKEN = struct.pack("Q", 0x1122334455667788)
BUILD_ID = {"[c2c-heap]": TOKEN}  # what ties a recording to its log
ALLOCATE, FREE = 3 << 56, 4 << 56


def chunk(pid, time, events, tid=None):
    words = [1 << 56 | (tid or pid + 1000), *(word for event in events for word in event)]
    return struct.pack(f"8sIiQ{len(words)}Q", b"C2CCHNK\n", 4096, pid, time, *words).ljust(4096, b"\0")


def write(chunks=(), version=2, lost_at=None, path="perf.data.heap"):
    """Without chunks, the log is open, for a program to add to."""
    start = 4096 if version == 1 else 1 << 20
    end = start + 4096 * len(chunks)
    header = struct.pack("8sQ8sQQ40x", b"C2CHEAP\n", version, TOKEN, end, end if chunks else 0)
    if lost_at:
        header += struct.pack("QQii", 1, lost_at, 1, errno.ENOSPC)
    Path(path).write_bytes(header.ljust(start, b"\0") + b"".join(chunks))
