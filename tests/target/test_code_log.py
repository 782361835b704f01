"""Reading the code log beside a recording: versions of code, Java's names, and logs that are missing or damaged."""

import itertools
import os
import random
import struct
import subprocess
from pathlib import Path

import pytest

from support.accesses import accesses
from support.code_log import (FIRST, FUNCTION, HEADER, HEAP, PID, TEXT, CodeLog, increment, write_sampled_counters,
                              write_timed_counters)
from support.findings import explain
from support.run import C2C, c2c, need, run
from support.timer import PERIOD, X86_64, TimerWriter


def decoded(log, ticks, **mapping):
    """The address of each sample, which is a time and registers; or why it has none."""
    with TimerWriter("perf.data", X86_64) as out:
        log.save("perf.data", out)
        out.mmap(PID, TEXT, 4096, prot="rx", **mapping)
        for time, registers in ticks:
            out.tick({"rbx": HEAP} | registers, pid=PID, time=time)
    return [access["address"] or access["origin"] for access in accesses() if not access["nearby"]]


@pytest.mark.parametrize("mapping", [{}, dict(path="/memfd:doublemapper (deleted)", inode=5, shared=True)])
def test_a_sample_is_decoded_by_the_code_of_its_time(mapping):
    log = CodeLog()
    log.code(TEXT, increment(16), time=100)
    log.code(TEXT, increment(24), time=200)
    ticks = [(time, {"rip": TEXT + 6}) for time in (250, 99, 100, 199, 200)]
    assert decoded(log, ticks, **mapping) == [HEAP + 24, "generated-code", HEAP + 16, HEAP + 16, HEAP + 24]


def test_the_first_copy_at_an_address_stands_for_earlier_times():
    log = CodeLog()
    log.code(TEXT, increment(16), time=100, flags=FUNCTION | FIRST)
    assert decoded(log, [(5, {"rip": TEXT + 6})]) == [HEAP + 16]


def test_a_newer_copy_wins_over_an_older_one_of_any_extent():
    log = CodeLog()
    log.code(TEXT + 64, increment(16), time=100)
    log.code(TEXT, b"\x90" * 64 + increment(24) + b"\x90" * 64, time=200)
    for index in range(8):
        log.code(TEXT + 8 * index, increment(8), time=50)
    assert decoded(log, [(time, {"rip": TEXT + 70}) for time in (150, 250)]) == [HEAP + 16, HEAP + 24]


def peak_kilobytes_for(count):
    """Of explaining a program that generates `count` functions, one after the other at one address."""
    log = CodeLog()
    log.code(TEXT, b"\x48\x01\x0b" * 60 + b"\xc3", time=0x1234_5678)  # add [rbx], rcx
    log.raw = b"".join(log.raw.replace(struct.pack("=Q", 0x1234_5678), struct.pack("=Q", 1000 * (number + 1)))
                       for number in range(count))
    with TimerWriter("perf.data", X86_64) as out:
        log.save("perf.data", out)
        out.mmap(PID, TEXT, 4096, prot="rx")
        for number in range(count):
            out.tick({"rbx": HEAP, "rip": TEXT + 90}, pid=PID, time=1000 * (number + 1) + 1)
    # A child of Python's own would inherit its peak.
    run(need("time"), "-f", "%M", "-o", "peak", C2C, "dump", "-j1", stdout=subprocess.DEVNULL,
        env=os.environ | {"ASAN_OPTIONS": "quarantine_size_mb=0"})
    return int(Path("peak").read_text())


def test_what_is_worked_out_for_code_that_is_gone_does_not_pile_up():
    """A function's copy and its image take under a kilobyte, and its instructions and plan about twenty."""
    assert peak_kilobytes_for(16000) - peak_kilobytes_for(8000) < 8000 * 4


def test_an_element_is_named_though_its_load_overwrites_the_base():
    log = CodeLog()
    # As Node 24 compiles slots[i]: lea rcx, [r8+rdi]; mov ecx, [rcx+r11*4]; lea r15, [r8+rdi]; mov [r15+r11*4], ecx
    log.code(TEXT, bytes.fromhex("498d0c38 428b0c99 4d8d3c38 43890c9f ebee"))
    with TimerWriter("perf.data", X86_64) as out:
        log.save("perf.data", out)
        out.mmap(PID, TEXT, 4096, prot="rx")
        out.mmap(PID, 2 * TEXT // 3, 4096, "/absent/node", inode=5, prot="rx")
        out.mmap(PID, HEAP, 1 << 20)
        rng = random.Random(1)
        for index, side in itertools.product(range(2000), (0, 1)):
            out.tick({"rip": TEXT + 8, "r8": HEAP - 16, "rdi": 16, "r11": 32 + side, "rcx": 7}, pid=PID, cpu=side,
                     tid=PID + 1 + side, time=(index + 1) * PERIOD + rng.randrange(PERIOD), period=PERIOD)
    [finding] = explain()["findings"]
    assert finding["object"]["title"] == "SharedArrayBuffer (JavaScript)"
    assert {access["field"] for access in finding["accesses"]} == {"[32]", "[33]"}


def test_code_without_bounds_is_decoded_but_the_header_before_a_function_is_not():
    header = struct.pack("<Q", 0x7F12_0389_0389)  # its first bytes are stores to [rbx]
    log = CodeLog()
    log.code(TEXT, b"\x48\x89\xc8" * 101 + b"\xcc" + header + increment(16), flags=0)
    entry = TEXT + 312
    assert decoded(log, [(5, {"rip": entry + 6}), (6, {"rip": entry})]) == [HEAP + 16, "unknown-instruction"]


def test_an_objects_address_in_code_may_be_stale():
    log = CodeLog()
    log.jvm()
    log.code(TEXT, b"\x48\xbb" + struct.pack("<Q", HEAP + 4096) + increment(16))  # movabs rbx
    assert decoded(log, [(5, {"rip": TEXT + 16})]) == [HEAP + 16]


def rows(finding):
    return [(access["offset"], access["field"], access["function"], access["line"]) for access in finding["accesses"]]


COUNTERS = [(16, "a", "App.bumpA", 10), (24, "b", "App.bumpB", 11)]


def test_hardware_samples_get_javas_names():
    write_sampled_counters("perf.data", 2000)
    finding, = explain()["findings"]
    assert (finding["verdict"], finding["object"]["title"]) == ("false-sharing", "app.Counters (Java heap, 32 bytes)")
    assert rows(finding) == COUNTERS
    assert "Contended" in finding["advice"] and "-XX:-RestrictContended" in finding["advice"]


@pytest.mark.parametrize("epoch", [4, 250])
def test_an_object_that_moves_and_code_that_is_compiled_again_make_one_finding(epoch):
    write_timed_counters("perf.data", 2000, epoch, lambda epoch, side: HEAP + epoch % 5 * (4096 + 8))
    finding, = explain()["findings"]
    assert finding["verdict"] == "false-sharing"
    assert rows(finding) == COUNTERS


def test_an_address_that_collections_hand_from_thread_to_thread_is_not_shared():
    write_timed_counters("perf.data", 2000, 2, lambda epoch, side: HEAP + (epoch + side) % 2 * 4096)
    assert explain()["findings"] == []


def rewrite(change):
    Path("perf.data.jit").write_bytes(change(Path("perf.data.jit").read_bytes()))


@pytest.mark.parametrize("damage, words", [
    (lambda: os.remove("perf.data.jit"), "No such file"),
    (lambda: rewrite(lambda raw: b"\x89PNG" + raw), "not a code log"),
    (lambda: rewrite(lambda raw: HEADER.pack(raw[:8], 2, 7) + raw[HEADER.size:]), "another version"),
    (lambda: rewrite(lambda raw: HEADER.pack(raw[:8], 1, 8) + raw[HEADER.size:]), "another recording"),
    (lambda: rewrite(lambda raw: raw[:100]), "cut off"),
])
def test_a_log_that_cannot_be_used_is_named_and_the_run_is_not_called_clean(damage, words):
    write_timed_counters("perf.data", 2000)
    damage()
    assert any("perf.data.jit" in line and words in line for line in c2c("explain").stderr.splitlines())
    assert explain()["blindness"] == "no-code"


def test_a_write_is_never_put_down_to_a_final_field():
    """The object that the recorder saw there has made way for one of another class."""
    write_timed_counters("perf.data", 1000, finals=["b"])
    finding, = explain()["findings"]
    assert {access["offset"]: access["field"] for access in finding["accesses"]} == {16: "a", 24: None}
