"""What the drivers of PEBS, IBS and POWER leave to the reader of their samples."""

import json
import re

import pytest
from support import pebs, tables
from support.accesses import accesses
from support.perfdata import CONTEXT_KERNEL, CONTEXT_USER, Machine, Writer
from support.run import c2c, need, perf, run
from support.stepping import loaded_code

PID = 10
# As isa207_find_source builds it: a load that another core's L3 served, modified, with the remote bit and HOPS_0.
ON_CHIP_HITM = 0x82600800842


def contend(out, address, data_src=pebs.SOURCES["local-hitm"], **values):
    """Two threads load and store at `address` in turn."""
    for number in range(4000):
        side, store = number % 2, number // 2 % 2
        out.sample(out.events[store], pid=PID, tid=PID + side, cpu=side, time=pebs.START_NS + 100_000 * number,
                   addr=address, data_src=pebs.SOURCES["store-hit"] if store else data_src, weight=100 * (not store),
                   **values)


def findings():
    return json.loads(c2c("explain", "--format", "json").stdout)["findings"]


def power_recording(*addresses):
    with Writer("perf.data", pebs.events(), Machine.even(2, 1, arch="ppc64le")) as out:
        out.comm(PID, "server")
        out.mmap(PID, pebs.TEXT, 1 << 20, "/absent/server", inode=5, prot="rx")
        out.mmap(PID, pebs.HEAP, 1 << 20)
        for address in addresses:
            contend(out, address, ON_CHIP_HITM, ip=pebs.TEXT + 64)


def test_all_ones_is_no_address():
    power_recording(2**64 - 1)
    assert not findings()
    assert {access["address"] for access in accesses()} == {None}


def test_a_hitm_from_the_same_chip_is_not_remote():
    power_recording(pebs.HEAP)
    [finding] = findings()
    assert finding["snoops"] > 1000 and finding["remote_snoops"] == 0
    assert {access["level"] for access in accesses() if access["op"] == "read"} == {"LLC"}


def test_the_report_counts_both_as_perf_does():
    power_recording(pebs.HEAP, 2**64 - 1)
    ours = c2c("report", "--stdio", "--no-source", "--line-size", 64).stdout
    perfs = perf("c2c", "report", "--stdio", "--no-source").stdout
    assert len(tables.parse(perfs).lines) == 2
    tables.assert_same(tables.parse(ours), tables.parse(perfs))


FUNCTIONS = {
    "sampled": "access: lock incq (%rdi); later: call callee; in_sampled: ret",
    "callee": "nop; in_callee: ret",
    "caller": "nop; loop_head: call sibling; after_sibling: call sampled; in_caller: nop; past_call: jmp loop_head",
    "indirect": "call *%rax; nop; past_indirect: ret",
    "sibling": "call callee; in_sibling: ret",
    "outer": "call caller; in_outer: ret",
}
KERNEL = [CONTEXT_KERNEL, 0xFFFFFFFF81000000, 0xFFFFFFFF81000100]


def chain_recording(path, frames, kernel=()):
    with open("program.s", "w") as source:
        for name, code in FUNCTIONS.items():
            print(f".type {name}, @function; {name}: {code}; .size {name}, .-{name}", file=source)
    run(need("x86_64-linux-gnu-gcc"), "-nostdlib", "-static", "-Wl,-e,0", "-o", path, "program.s")
    labels = {name: int(address, 16) for address, _, name in map(str.split, run("nm", path).stdout.splitlines())}
    run("x86_64-linux-gnu-strip", *(f"--keep-symbol={name}" for name in FUNCTIONS), path)
    with Writer("perf.data", pebs.events(callchains=True), Machine.even(2, 1)) as out:
        out.comm(PID, "program")
        for address, size, offset in loaded_code(path):
            out.mmap(PID, address, size, path, offset, inode=1, prot="rx")
        out.mmap(PID, pebs.HEAP, 1 << 20)
        contend(out, pebs.HEAP, ip=labels["access"],
                callchain=[*kernel, CONTEXT_USER, *(labels[frame] for frame in frames.split())])
    return {labels[name]: name for name in FUNCTIONS}


@pytest.mark.parametrize("frames, kernel, callers", [
    ("access in_caller in_outer", [], "caller outer"),
    ("later in_caller in_outer", [], "caller outer"),
    ("past_call in_outer", [], "caller outer"),
    ("loop_head in_outer", [], "caller outer"),
    ("past_indirect in_outer", [], "indirect outer"),
    ("in_callee in_sampled in_caller in_outer", [], "caller outer"),
    ("in_callee in_caller in_outer", [], "caller outer"),  # the callee has no frame
    ("in_sibling after_sibling in_outer", [], "caller outer"),
    ("later in_caller in_outer", KERNEL, "caller outer"),
])
def test_the_callers_are_those_of_the_access_wherever_the_interrupt_came(tmp_path, frames, kernel, callers):
    chain_recording(tmp_path / "program", frames, kernel)
    [finding] = findings()
    assert {tuple(frame["function"] for frame in stack["frames"]) for access in finding["accesses"]
            for stack in access["stacks"]} == {("sampled", *callers.split())}


def test_the_report_shows_the_chain_as_perf_does(tmp_path):
    starts = chain_recording(tmp_path / "program", "in_callee in_sampled in_caller")

    def graphs(report):
        """Perf 6.12 gives the frames' addresses, and not their functions."""
        text = str([row["graph"] for line in tables.parse(report.stdout).lines for row in line.rows])
        return re.sub(r"0x\w+", lambda at: starts[max(start for start in starts if start <= int(at[0], 16))], text)

    ours = c2c("report", "--stdio", "--no-source")
    assert graphs(ours) == graphs(perf("c2c", "report", "--stdio", "--no-source")) and "---callee" in ours.stdout
