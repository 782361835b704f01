"""The snoops that are tallied while a file is indexed, and each case in which they cannot be used."""

import struct

import pytest

from support import pebs, tables
from support.perfdata import MISC_USER, Record, Writer
from support.run import c2c

HITM, L1 = pebs.SOURCES["local-hitm"], pebs.SOURCES["l1"]
SAMPLE = struct.Struct("<IHH QQiiQQiIQ QQQ")


def sample(addr, source=HITM, time=1, ip=0, cpu=0, cycles=100):
    return SAMPLE.pack(Record.SAMPLE, MISC_USER, SAMPLE.size, 1, ip, 1, 1, time, addr, cpu, 0, 1, cycles, source, 0)


def report(*flags):
    return tables.parse(c2c("report", "--no-source", *flags).stdout)


def hitms(*flags):
    return [(line.cells["Address"], int(line.cells["LclHitm"])) for line in report(*flags).lines]


@pytest.mark.parametrize("jobs", ["-j1", "-j3"])
def test_a_filter_that_passes_everything_changes_nothing(jobs):
    pebs.write("perf.data", samples=20_000, cold_lines=500)
    assert c2c("report", "--no-source", jobs).stdout == c2c("report", "--no-source", "--pid", pebs.PID).stdout


@pytest.mark.parametrize("path, expected", [("//anon", [3]), ("/dev/shm/ring", [2, 1])])
@pytest.mark.parametrize("others", [0, 100])
def test_an_address_that_is_mapped_anew_between_its_snoops(path, expected, others):
    with Writer("perf.data", pebs.events()) as out:
        out.mmap(1, 0x1000, 0x1000, time=1)
        out.mmap(1, 0x1000, 0x1000, path, inode=8 * (path != "//anon"), shared=path != "//anon", time=10)
        out.write(b"".join(sample(0x1000, time=time) for time in (5, 15, 16)) + sample(0x9000, L1) * others)
    assert hitms() == [("0x1000", count) for count in expected]


def test_lines_that_are_smaller_or_larger_than_a_tallys_block():
    with Writer("perf.data", pebs.events()) as out:
        out.write(sample(0x1000) * 3 + sample(0x1020) * 2 + sample(0x1040))
    assert hitms("--line-size", 32) == [("0x1000", 3), ("0x1020", 2), ("0x1040", 1)]
    assert hitms("--double-cl") == [("0x1000", 6)]


def test_more_lines_than_are_tallied():
    count = 140_000
    with Writer("perf.data", pebs.events()) as out:
        out.write(b"".join(sample(64 * line) for line in range(1, count + 1)) + sample(64) * 199)
    parsed = report("-j1")
    assert parsed.shared["Total Shared Cache Lines"] == count
    assert [line.cells["LclHitm"] for line in parsed.lines] == ["200"]


def test_what_only_looks_like_samples_is_not_tallied():
    with Writer("perf.data", pebs.events()) as out:
        out.write(sample(0x1000) * 4000)
        for _ in range(10):
            out.record(100, sample(0x2000) * 700)
    assert report("-j2").shared["Total Shared Cache Lines"] == 1
    assert hitms("-j2") == [("0x1000", 4000)]


def test_a_rows_means_and_cpus_past_its_short_counters():
    with Writer("perf.data", pebs.events()) as out:
        out.write(sample(64, cycles=(1 << 18) - 1) * 300 + sample(64, cycles=1 << 18, cpu=127) * 300)
        out.write(sample(64, cycles=(1 << 18) + 601 * 1000 + 300, cpu=128))
    [row] = report().lines[0].rows
    assert (row["lcl hitm"], row["records"], row["cnt"]) == (str((1 << 18) + 1000), "601", "3")
