"""Every shape of perf.data gives the same accesses."""

import random
import resource
import struct
from pathlib import Path

import pytest

from support import layouts, pebs, tables
from support.accesses import accesses, column
from support.perfdata import (BASIC_FIELDS, MEMORY_FIELDS, MISC_KERNEL, TRACKING, Event, Feature, Field, Flag, Machine,
                              Record, Writer)
from support.run import c2c, perf, shared_recording

SHAPE = dict(samples=3000, hot_lines=10, cold_lines=50, cpus=4)
HITM = pebs.SOURCES["local-hitm"]


def report(*arguments, **options):
    return c2c("report", "--stdio", "--no-source", "-NN", *arguments, **options).stdout


@pytest.fixture
def plain():
    return report("-i", pebs.write("plain.data", **SHAPE))


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("pipe", [False, True])
@pytest.mark.parametrize("compression", [None, Record.COMPRESSED, Record.COMPRESSED2])
def test_layout_byte_order_and_compression_change_nothing(plain, order, pipe, compression):
    if compression:
        layouts.write_compressed("perf.data", compression, order, pipe, **SHAPE)
    else:
        pebs.write("perf.data", order=order, pipe=pipe, **SHAPE)
    assert report() == plain
    assert report("-i", "-", input=Path("perf.data").read_bytes(), text=False).decode() == plain
    with open("perf.data", "rb") as file:
        assert report("-i", "-", stdin=file) == plain


@pytest.mark.parametrize("write", [
    lambda: pebs.write("perf.data", order=">", **SHAPE),
    lambda: layouts.write_compressed("perf.data", Record.COMPRESSED, **SHAPE),
], ids=["big-endian", "compressed"])
def test_perf_reads_these_shapes_as_c2c_does(write):
    write()
    counted = perf("report", "--stats").stdout
    assert "SAMPLE events: 3000 " in " ".join(counted.split())
    assert len(accesses()) == 3000


@pytest.mark.parametrize("compression", [None, Record.COMPRESSED])
@pytest.mark.parametrize("name", ["perf.data", "perf.data/", "perf.data/data"])
def test_a_directory_is_read_whole_though_its_mappings_are_in_another_file(plain, compression, name):
    layouts.write_directory("perf.data", kind=compression, **SHAPE)
    assert report("-i", name) == plain


def test_a_directory_may_have_more_files_than_a_process_opens_by_default(plain):
    layouts.write_directory("perf.data", files=300, **SHAPE)
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    assert report(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (128, hard))) == plain


def test_a_big_endian_32_bit_recorder_has_narrow_words_in_its_feature_bitmap(plain):
    raw = bytearray(Path(pebs.write("perf.data", order=">", **SHAPE)).read_bytes())
    raw[72:80] = raw[76:80] + raw[72:76]
    Path("perf.data").write_bytes(raw)
    assert report() == plain


def test_a_32_bit_kernel_begins_at_its_own_mapping():
    with Writer("perf.data", pebs.events(), Machine(arch="armv7l")) as out:
        out.mmap(-1, 0xC000_0000, 1 << 24, "[kernel.kallsyms]_text", prot="x", mode=MISC_KERNEL)
        for pid in (1, 2):
            out.mmap(pid, 0x8000, 4096, "/absent/app", inode=4, prot="rx")
            out.sample(pid=pid, ip=0xC000_1000, addr=0xC080_0000, data_src=HITM, misc=MISC_KERNEL)
            out.sample(pid=pid, ip=0x8010, addr=0xBF00_0000, data_src=HITM)
    assert column("object") == ["[kernel.kallsyms]", "app"] * 2
    assert [line.cells["LclHitm"] for line in tables.parse(report()).lines] == ["2", "1", "1"]


def field_sets():
    rng = random.Random(1)
    every = layouts.EVERY_FIELD
    yield every
    yield every ^ Field.WEIGHT_STRUCT ^ Field.WEIGHT
    yield from (every & ~field for field in Field if every & field and field != Field.ADDR)
    yield from (Field(rng.getrandbits(25)) & every | Field.ADDR for _ in range(20))


@pytest.mark.parametrize("order", "<>")
def test_each_field_is_found_whichever_others_are_there(order):
    for fields in field_sets():
        with Writer("perf.data", [layouts.event_with(fields)], order=order) as out:
            out.sample(ip=0x111, pid=22, tid=23, time=33, addr=0x444, cpu=3, weight=7 << 32 | 55, data_src=HITM,
                       phys_addr=0x666, **layouts.filling(out))
        expected = {"pid": (Field.TID, 22), "tid": (Field.TID, 23), "time_ns": (Field.TIME, 33), "cpu": (Field.CPU, 3),
                    "address": (Field.ADDR, 0x444), "data_src": (Field.DATA_SRC, HITM),
                    "phys": (Field.PHYS_ADDR, 0x666),
                    "cost": (Field.WEIGHT, 7 << 32 | 55) if fields & Field.WEIGHT else (Field.WEIGHT_STRUCT, 55)}
        [access] = accesses()
        assert {key: access[key] for key in expected} == {
            key: value if fields & field else None for key, (field, value) in expected.items()}, fields
        assert access["ip"] == (0x111 if fields & Field.IP else 0)


def test_perf_finds_the_same_fields_in_a_sample_that_has_them_all():
    with Writer("perf.data", [layouts.event_with(layouts.EVERY_FIELD & ~Field.READ)]) as out:
        out.sample(addr=0x444, weight=55, data_src=HITM, phys_addr=0x666, **layouts.filling(out))
    listing = perf("report", "-D", status=None).stdout
    assert all(text in listing for text in ("addr: 0x444", "weight: 55", f"data_src: {HITM:#x}", "phys_addr: 0x666"))


@pytest.mark.parametrize("name, variant, values", [
    ("one counter", dict(read_format=0x7), lambda out: dict(read=out.words([9] * 4))),
    ("branch counters", dict(branch_type=1 << 19), lambda out: dict(branch_stack=out.words([2] + [9] * 8))),
    ("no registers", {}, lambda out: dict(regs_user=0, regs_intr=0, stack_user=0)),
])
def test_the_other_forms_of_a_field_are_stepped_over(name, variant, values):
    event = layouts.event_with(layouts.EVERY_FIELD)
    vars(event).update(variant)
    with Writer("perf.data", [event]) as out:
        out.sample(addr=8, phys_addr=0x666, **layouts.filling(out) | values(out))
    assert column("phys") == [0x666]


@pytest.mark.parametrize("identifier", [Field.IDENTIFIER, Field.ID])
@pytest.mark.parametrize("pipe", [False, True])
def test_events_keep_their_own_fields_and_any_of_their_ids_finds_them(identifier, pipe):
    common = Field.IP | Field.TID | Field.TIME | Field.ADDR | identifier
    events = [Event("cpu_core/mem-loads-aux/", common | Field.CPU, ids=[7, 8]),
              Event("cpu_core/mem-loads/", common | Field.CPU | Field.WEIGHT | Field.DATA_SRC, ids=[9, 10]),
              Event("cpu_atom/mem-loads/", common | Field.CPU | Field.PERIOD | Field.DATA_SRC, pmu=10, ids=[3])]
    with Writer("perf.data", events, pipe=pipe) as out:
        out.feature(Feature.GROUP_DESC, out.pack("I", 1) + out.string("{anon_group}") + out.pack("II", 0, 2))
        for event in events:
            for number in event.ids:
                out.sample(event, id=number, addr=number, weight=50, data_src=HITM)
        out.sample(events[1], id=99, addr=99)
    assert [(a["address"], a["cost"], a["data_src"]) for a in accesses()] == [
        (7, 0, None), (8, 0, None), (9, 50, HITM), (10, 50, HITM), (3, 0, HITM)]
    done = c2c("report", "--stdio")
    assert tables.parse(done.stdout).details["Events"] == [event.name for event in events]
    assert "left out 1 sample that no event" in done.stderr


def test_a_task_record_is_stamped_as_its_own_event_says():
    tracker = Event("dummy", BASIC_FIELDS & ~Field.CPU, pmu=1, config=9)
    with Writer("perf.data", [Event("loads", flags=Flag.SAMPLE_ID_ALL), tracker]) as out:
        for time, name in [(10, b"first\0\0\0"), (20, b"second\0\0")]:
            out.stamped(Record.COMM, out.pack("ii", 5, 5) + name, event=tracker, pid=5, time=time)
            out.sample(pid=5, time=time + 5, addr=8)
    assert column("comm") == ["first", "second"]


def test_records_without_stamps_hold_for_the_whole_recording():
    with Writer("perf.data", [Event("loads", flags=TRACKING & ~Flag.SAMPLE_ID_ALL)]) as out:
        out.sample(pid=5, time=100, ip=0x1008, addr=8)
        out.comm(5, "old-perf")
        out.mmap(5, 0x1000, 0x1000, "/absent/app", inode=3, prot="rx")
    assert [(access["comm"], access["object"]) for access in accesses()] == [("old-perf", "app")]


@pytest.mark.parametrize("attr_size", [64, 72, 96, 112, 136, 144, 176, 256])
@pytest.mark.parametrize("pipe", [False, True])
def test_older_and_newer_attributes_records_and_features_are_stepped_over(attr_size, pipe):
    events = [Event(name, MEMORY_FIELDS, attr_size=attr_size) for name in ("loads", "stores")]
    with Writer("perf.data", events, pipe=pipe) as out:
        out.sample(addr=1)
        for kind in (21, 22, 23, 63, 84, 85, 86, 200, 70000):
            out.record(kind, b"\xff" * 24)
        out.record(Record.TRACING_DATA, out.pack("II", 1000, 0))
        out.write(b"\xff" * 1000)
        for bit in (1, 32, 33, 36, 100, 255):
            out.feature(bit, b"\xff" * 24)
        out.feature(Feature.CLN_SIZE, out.pack("I", 128))
        out.sample(events[1], addr=2)
        for address in (0x1000, 0x1040):
            out.sample(addr=address, data_src=HITM)
    assert column("address") == [1, 2, 0x1000, 0x1040]
    done = c2c("report", "--stdio")
    assert len(tables.parse(done.stdout).lines) == 1, "the line size is the feature's"
    assert "warning" not in done.stderr


def test_the_line_size_of_an_older_recording_is_that_of_its_first_data_cache():
    with Writer("perf.data", pebs.events()) as out:
        caches = [(1, 32, "Instruction"), (1, 128, "Data"), (2, 256, "Unified")]
        out.feature(Feature.CACHE, struct.pack("<II", 1, len(caches)) + b"".join(
            struct.pack("<4I", level, size, 64, 8) + out.string(kind) + out.string("32K") + out.string("0")
            for level, size, kind in caches))
        for address in range(0x1000, 0x1100, 32):
            out.sample(addr=address, data_src=HITM)
    assert [len(tables.parse(report(*options)).lines) for options in ([], ["--line-size", 64])] == [2, 4]


@pytest.mark.parametrize("name", ["armv7.data", "i686.data", "hybrid.data", "group.data", "raw-chain-branch.data",
                                  "compressed-pipe.data", "compressed2.data", "simpleperf.data", "pipe-no-ids.data"])
def test_real_recordings_open_without_a_warning(name):
    assert c2c("dump", "--stats", "-i", shared_recording(name)).stderr == ""
