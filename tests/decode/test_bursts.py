"""Reading what watchpoints saw."""

import json
from pathlib import Path

import pytest
from support import pebs
from support.accesses import accesses, bursts
from support.assembly import DATA, PID, Program
from support.bursts import ATOMIC, MISC_DISTORTED, WRITE, Hit, update, write_burst
from support.perfdata import MISC_USER, Event, Writer
from support.run import c2c, perf
from support.timer import PERIOD

SECOND = 10**9
HITS = [Hit(SECOND + 900, 11, 0x400, DATA), Hit(SECOND + 1500, 11, 0x404, DATA + 4, WRITE, size=4),
        Hit(SECOND + 1900, 11, 0x408, DATA, exact=False), Hit(SECOND + 1200, 12, 0x500, DATA + 8, ATOMIC),
        Hit(SECOND + 2100, 12, 0x500, DATA + 8, ATOMIC)]


def write(path="perf.data", watched=True, **layout):
    """Two bursts a second apart, among samples that fight over the line."""
    with Writer(path, [Event("cpu/mem-loads/P")], **layout) as out:
        out.comm(PID, "program")
        out.mmap(PID, DATA, 4096)
        for time in range(40):
            out.sample(pid=PID, tid=11 + time % 2, cpu=time % 2, time=SECOND + time, addr=DATA + time % 2 * 8,
                       weight=90, data_src=pebs.SOURCES["local-hitm"])
            if watched and time == 20:
                write_burst(out, PID, [DATA, DATA + 8], SECOND + 1000, SECOND + 2000, HITS, idle=[13])
        if watched:
            write_burst(out, PID, [DATA + 16], 2 * SECOND, 2 * SECOND + 500, [], idle=[11, 12])


def seen(*arguments):
    return [(burst["tids"], [hit["time_ns"] - SECOND for hit in burst["hits"]]) for burst in bursts(*arguments)]


@pytest.mark.parametrize("layout", [{}, {"order": ">"}, {"pipe": True}])
def test_a_burst_has_its_hits_from_begin_to_end_in_order_of_time(layout):
    write(**layout)
    first, second = bursts()
    assert (first["words"], first["tids"], second["words"]) == ([DATA, DATA + 8], [11, 12, 13], [DATA + 16])
    assert [(hit["tid"], hit["cpu"], hit["ip"], hit["op"], hit["address"], hit["size"], hit["origin"])
            for hit in first["hits"]] == [(12, 1, 0x500, "atomic", DATA + 8, 8, "registers"),
                                          (11, 0, 0x404, "write", DATA + 4, 4, "registers"),
                                          (11, 0, 0x408, "read", DATA, 8, "inferred")]


@pytest.mark.parametrize("flags, expected", [
    (["--tid", "12"], [([12], [1200]), ([12], [])]),
    (["--cpu", "0"], [([11, 12, 13], [1500, 1900]), ([11, 12], [])]),
    (["--time", "1.5,"], [([11, 12], [])]),
    (["--time", ",1.0000017"], []),
    (["--pid", "99"], [])])
def test_filters_apply_to_hits_and_threads(flags, expected):
    write()
    assert seen(*flags) == expected


def test_hits_change_nothing_in_a_report_nor_for_perf():
    def outputs(watched):
        write(watched=watched)
        return [c2c("report", "--stdio").stdout, c2c("dump").stdout, perf("script", "-F", "tid,addr").stdout,
                perf("c2c", "report", "--stdio").stdout]
    assert outputs(True) == outputs(False)


def test_a_damaged_thread_is_left_out_of_its_burst():
    with Writer("perf.data", [Event("cpu/mem-loads/P")]) as out:
        write_burst(out, PID, [DATA], SECOND + 1000, SECOND + 2000, HITS[:3])
        update(out, b"c2chits1", out.pack("iiII", PID, 12, 1 << 31, 1 << 31))
        without_frame = out.pack("QQQiBBBB", SECOND + 1100, 0, 0, 0, 8, 1, 1, 5)
        update(out, b"c2chits1", out.pack("iiII", PID, 13, 0, 1) + without_frame)
        update(out, b"c2cbrst1", bytes(8))
    assert seen() == [([11], [1500, 1900])]


def test_a_sample_that_a_hit_distorted_is_in_no_share_but_still_in_the_dump():
    program = Program("a_f: lock inc qword ptr [rdi]; here: ret")
    with program.recording() as out:
        for tick in range(100):
            program.tick(out, "here", {"rdi": DATA}, time=PERIOD * (1 + tick),
                         misc=MISC_USER | MISC_DISTORTED * (tick % 10 == 0))
    assert len([access for access in accesses() if not access["nearby"]]) == 100
    c2c("explain", "--format", "json", "--output-report", "report.json")
    assert json.loads(Path("report.json").read_text())["samples"] == 90
