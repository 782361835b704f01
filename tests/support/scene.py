"""A small recording with known numbers, whose code addresses lie in a program compiled for it."""

from pathlib import Path

from . import pebs
from .perfdata import CONTEXT_USER, NODE_BYTES, Machine, Writer
from .run import need, run

LONG_NAME = "poll_the_flag_under_a_name_that_is_far_too_long_for_its_column"
SOURCE = f"""\
int produce(volatile int *slot) {{
    return *slot = 7; /* the store */
}}
int consume(volatile int *slot) {{
    return *slot; /* the load */
}}
int {LONG_NAME}(volatile int *slot) {{ return *slot + 1; }}
int serve(volatile int *slot) {{ return consume(slot) + produce(slot); }}
"""
PID = 100
LINES = 40


def address(line):
    return pebs.HEAP + 0x1000 * (line + 1)


def compile_library(name="libscene.so", source_name="scene.c"):
    """Returns the library's path, and the address of each function once it is mapped at pebs.TEXT."""
    Path(source_name).write_text(SOURCE)
    run(need("gcc"), "-O1", "-g", "-shared", "-fPIC", "-fcf-protection=none", "-o", f"./{name}", f"./{source_name}")
    symbols = map(str.split, run("nm", "--defined-only", f"./{name}").stdout.splitlines())
    return Path(name).resolve(), {symbol: pebs.TEXT + int(value, 16) for value, _, symbol in symbols}


def write(library, code, path="perf.data", threads=("writer", "reader"), chains=True):
    """Line N has 2 * (LINES - N) local HITMs of `consume` at offset 8, at 100 cycles, from CPU 33 of node 1; and
    N + 1 stores of `produce` at offset 0, from CPU 0. Line 1 also has 1 remote HITM of LONG_NAME at offset 16."""
    with Writer(path, pebs.events(chains), Machine.even(64, 2)) as out:
        for tid, name in enumerate(threads, PID):
            out.comm(PID, name, tid)
        out.mmap(PID, pebs.TEXT, 1 << 20, bytes(library), inode=5, prot="rx")
        out.mmap(PID, pebs.HEAP, 1 << 20)

        def access(time, line, offset, function, source):
            store = source == "store-hit"
            out.sample(out.events[store], pid=PID, tid=PID + (not store), cpu=0 if store else 33,
                       time=pebs.START_NS + 10_000 * time + line, ip=code[function], addr=address(line) + offset,
                       phys_addr=NODE_BYTES + 64 * line + offset, data_src=pebs.SOURCES[source],
                       weight=100 * (not store), callchain=[CONTEXT_USER, code[function], code["serve"] + 1])

        for line in range(LINES):
            for time in range(2 * (LINES - line)):
                access(time, line, 8, "consume", "local-hitm")
            for time in range(line + 1):
                access(time, line, 0, "produce", "store-hit")
        access(0, 1, 16, LONG_NAME, "remote-hitm")
    return path


def make(**options):
    return write(*compile_library(), **options)
