"""The kernel's own lines, fields and locks, under the timer."""

import struct
from pathlib import Path

import pytest

from support import kernel
from support.assembly import STACK, Program
from support.findings import explain
from support.kernel import COUNTING, LOCKING, OBJECT, PUTTING, SPINNING, TOUCHING
from support.perfdata import Flag
from support.recorder import need_privilege, record, script
from support.run import PROGRAMS, c2c, compile_to
from support.stepping import loaded_code

TRUE_SHARING = ["--fail-over", 5, "--fail-on", "false-sharing,mixed,true-sharing"]


def write(*threads, addresses=(OBJECT, OBJECT), **options):
    """Each thread goes round its stacks, in calls from `read_block_f`."""
    program = Program("pread_f: syscall; returned: ret; read_block_f: call pread_f; called: ret")
    program.without_labels()
    with kernel.writer(**options) as out:
        for address, size, offset in loaded_code(program.path):
            out.mmap(10, address, size, program.path, offset, inode=1, prot="rx")
        for number in range(1000):
            for thread, stacks in enumerate(threads):
                kernel.tick(out, number, thread, stacks[number % len(stacks)], addresses[thread],
                            {"rip": program.labels["returned"], "rsp": STACK + (thread << 20)},
                            struct.pack("<Q", program.labels["called"]))


def fields(finding):
    return {access["field"] for access in finding["accesses"]}


def test_a_count_is_named_with_its_struct_the_system_call_and_the_users_code():
    write([PUTTING], [PUTTING])
    [finding] = explain()["findings"]
    assert (finding["verdict"], finding["object"]["type"]) == ("true-sharing", "struct file")
    assert fields(finding) == {"f_ref"}
    assert finding["fix"]["pattern"] == "kernel-state" and "Open it once for each thread" in finding["advice"]
    text = c2c("explain").stdout
    assert text.startswith("1. True sharing in the kernel, 100%") and "in pread64, called from pread_f" in text


def test_only_a_gate_on_true_sharing_or_on_the_kernel_alone_counts_its_findings():
    write([PUTTING], [TOUCHING])
    [finding] = explain()["findings"]
    assert (finding["verdict"], fields(finding)) == ("false-sharing", {"f_ref", "f_pos"})
    assert "it would fail with --fail-on" in c2c("explain", "--fail-over", 5).stderr
    c2c("explain", "--output-report", "saved.json", *TRUE_SHARING, status=3)
    c2c("explain", "-i", "saved.json", "--fail-over", 5)
    write([PUTTING], [TOUCHING], flags=Flag.EXCLUDE_USER)
    c2c("explain", "--fail-over", 5, status=3)


@pytest.mark.parametrize("stack, addresses", [(PUTTING, (OBJECT, OBJECT + 64)), (COUNTING, (0x2000, 0x2000))],
                         ids=["a file each", "per-CPU data"])
def test_private_data_is_examined_and_passes(stack, addresses):
    write([stack], [stack], addresses=addresses)
    report = explain(*TRUE_SHARING)
    assert (report["findings"], report["blindness"], report["kernel_examined_percent"]) == ([], None, 100)


def test_a_lock_is_named_by_its_owner_and_has_its_spinning():
    write(*[[LOCKING, SPINNING, SPINNING, COUNTING]] * 2, addresses=(OBJECT + 64, OBJECT + 64))
    report = explain()
    [finding] = report["findings"]
    assert finding["object"]["title"].startswith("struct mm_struct.mmap_lock")
    assert finding["lock"]["slow_path_percent"] == pytest.approx(50, abs=1)
    assert finding["cost_percent"] == pytest.approx(75, abs=1)
    assert {row["kind"]: row["seconds"] for row in report["account"]} == pytest.approx(
        {"contended": 0.75, "kernel": 0.25}, abs=0.01)


def test_time_in_futex_is_not_the_kernels_contention():
    write(*[[[PUTTING[0], ("__x64_sys_futex", 2)]]] * 2)
    assert explain()["findings"] == []


@pytest.mark.parametrize("size", [8, 48])
def test_without_its_code_the_kernel_is_not_cleared(size):
    write([PUTTING], [PUTTING], kept=kernel.copy()[:size])
    done = c2c("explain", *TRUE_SHARING, status=1)
    assert "copy of the kernel's code is damaged" in done.stderr and "without -e" not in done.stdout


@pytest.mark.live
def test_the_running_kernel_is_examined_and_its_registers_are_blanked():
    need_privilege()
    compile_to("reader", PROGRAMS / "reads_key.c")
    refused = "does not let c2c read its code" in record("--duration", 0.3, "./reader").stderr
    assert struct.pack("<Q", 0x5ec2e75ec2e75ec2) not in Path("perf.data").read_bytes()
    assert any(int(line.split()[0], 16) >> 63 for line in map(" ".join, script("ip", "-G")))
    assert (explain()["kernel_examined_percent"] > 0) != refused
