"""Recordings that are cut off, of the wrong kind or lying, and surroundings that fail."""

import gzip
import json
import os
import random
import re
import resource
import signal
import struct
import subprocess
from pathlib import Path

import pytest

from support import layouts, pebs, spe, tables
from support.accesses import accesses, column
from support.perfdata import BASIC_FIELDS, MEMORY_FIELDS, MISC_KERNEL, Event, Feature, Field, Machine, Record, Writer
from support.run import C2C, c2c, shared_recording

SHAPE = dict(samples=200, hot_lines=3, cold_lines=5, cpus=4)
HITM = pebs.SOURCES["local-hitm"]
HUGE = 0xFFFF_FFFF
IS_SANITIZED = C2C.exists() and b"__asan_init" in C2C.read_bytes()


def refusal(*arguments, **options):
    """The message of a report that must fail: it names the file and a cause, and then a next step."""
    done = c2c("report", "--stdio", *arguments, status=1, **options)
    assert done.stdout == "" and re.search(r"^c2c: .+: .+\n     \S.+\n\Z", done.stderr, re.M), done.stderr
    return done.stderr


def patch(offset, layout, *values):
    with open("perf.data", "r+b") as file:
        file.seek(offset)
        file.write(struct.pack("<" + layout, *values))


def header_word(offset):
    return struct.unpack_from("<Q", Path("perf.data").read_bytes(), offset)[0]


# The wrong kind of file


@pytest.mark.parametrize("contents, cause", [
    (b"", "empty"),
    (b"PERFILE2", "ends inside its header"),
    (b"some notes\n" * 100, "not a perf.data"),
    (bytes(4096), "not a perf.data"),
    (b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"0" * 64 + b"\nsize 12345\n", "git lfs pull"),
    (gzip.compress(b"some notes"), "not a perf.data"),
    (gzip.compress(b"PERFILE2" * 100)[:20], "truncated gzip"),
    (b"\x7fELF" + bytes(60), "a program"),
    (b'{\n  "schema": 1\n}\n', "saved findings"),
    (b"C2CHEAP\n" + bytes(60), "allocation log"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_a_file_of_another_kind_is_refused_with_the_cause(contents, cause):
    Path("perf.data").write_bytes(contents)
    assert re.search(f"perf.data: .*{cause}", refusal(), re.S)
    piped = refusal("-i", "-", input=contents.decode("latin-1"), encoding="latin-1")
    assert re.search(f"standard input: .*{cause}", piped, re.S)


def test_a_missing_file_an_empty_directory_and_an_endless_device_are_refused():
    assert "No such file" in refusal()
    os.mkdir("directory")
    assert "directory/data: No such file" in refusal("-i", "directory")
    os.mkfifo("directory/data")
    assert "not a regular file" in refusal("-i", "directory")
    assert "not a perf.data" in refusal("-i", "/dev/zero")


@pytest.mark.parametrize("command", ["report", "explain", "dump"])
def test_a_recording_named_without_its_flag_gets_the_flag(command):
    assert "with -i" in c2c(command, "perf.data", status=2).stderr


@pytest.mark.parametrize("command", ["report", "dump"])
def test_an_input_that_is_not_read_gets_a_warning(command):
    assert "only the last -i" in c2c(command, "-i", "other.data", "-i", pebs.write("perf.data", **SHAPE)).stderr


def test_samples_without_addresses_are_refused_with_the_flag_that_adds_them():
    with Writer("perf.data", [Event("cycles", BASIC_FIELDS)]) as out:
        out.sample()
    assert re.search("no data addresses.*-d", refusal(), re.S)


# Cut off, killed and lossy


@pytest.mark.parametrize("write", [
    lambda: pebs.write("perf.data", **SHAPE),
    lambda: pebs.write("perf.data", pipe=True, order=">", callchains=True, **SHAPE),
    lambda: layouts.write_compressed("perf.data", Record.COMPRESSED2, **SHAPE),
    lambda: spe.write("perf.data", {cpu: spe.V2 for cpu in range(4)}, **SHAPE),
    lambda: spe.write("perf.data", pipe=True, **SHAPE),
], ids=["file", "pipe", "compressed", "spe", "spe pipe"])
def test_a_cut_at_any_byte_gives_a_prefix_or_a_clear_error(write):
    raw, whole = Path(write()).read_bytes(), accesses()
    rng, counts = random.Random(1), []
    for size in sorted([*rng.sample(range(600), 10), *rng.sample(range(len(raw)), 30), len(raw) - 1]):
        Path("perf.data").write_bytes(raw[:size])
        done = c2c("report", "--stdio", "--no-source", status=None)
        if done.returncode:
            assert not counts and refusal()
            continue
        found = accesses()
        assert found == whole[:len(found)], size
        assert tables.parse(done.stdout).summary["Total records"] == len(found)
        assert "cut off" in done.stderr or (header_word(8) in (16, 16 << 56) and size % 8 == 0), size
        counts.append(len(found))
    assert counts == sorted(counts) and counts[-1] == len(whole) and len(set(counts)) > 5


@pytest.mark.parametrize("spare", [0, 13])
def test_a_killed_recorder_leaves_a_report_of_what_is_whole(spare):
    whole = accesses("-i", pebs.write("perf.data", **SHAPE))
    os.truncate("perf.data", header_word(40) + header_word(48) - 8 - spare)
    patch(48, "Q", 0)
    patch(72, "4Q", 0, 0, 0, 0)
    assert accesses() == whole[:len(whole) - bool(spare)]
    done = c2c("report", "--stdio")
    assert "killed" in done.stderr and len(tables.parse(done.stdout).lines) == 3


def test_a_record_without_a_size_ends_the_reading_with_a_warning():
    with Writer("perf.data", pebs.events()) as out:
        out.sample(addr=1)
        at = out.tell()
        out.write(bytes(8))
        out.sample(addr=2)
    assert column("address") == [1]
    assert f"damaged at byte {at}" in c2c("dump").stderr


def test_damaged_compressed_data_ends_the_reading_with_a_warning():
    with layouts.CompressedWriter("perf.data", pebs.events()) as out:
        out.compress()
        out.sample(addr=1)
        out.file.write(out.pack("IHH", Record.COMPRESSED, 0, 24) + b"\xff" * 16)
        out.sample(addr=2)
    assert column("address") == [1]
    assert "compressed data is damaged" in c2c("dump").stderr


def test_lost_samples_are_reported_once():
    with Writer("perf.data", pebs.events()) as out:
        for _ in range(30):
            out.sample(addr=8)
        out.lost(4, time=5)
        out.lost(6, time=6)
        out.stamped(Record.LOST_SAMPLES, out.words([10]))  # the recorder's total
    assert "10 samples were lost while recording (25.0%)" in c2c("report", "--stdio").stderr


def test_a_real_recordings_losses_are_reported():
    assert "were lost" in c2c("dump", "--stats", "-i", shared_recording("lost.data")).stderr


# Lies and limits


def frugally():
    """Options that end c2c if it takes over 1 GB or over a second of CPU time. Sanitizers need more of both."""
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (10**9, 10**9))
        resource.setrlimit(resource.RLIMIT_CPU, (1, 1))
    return {} if IS_SANITIZED else dict(preexec_fn=cap)


def feature(bit, layout, *values):
    return lambda out: out.feature(bit, out.pack(layout, *values))


def flood(out):
    out.compress(piece=1 << 24)
    for _ in range(8):
        out.write(out.pack("IHH", Record.FINISHED_ROUND, 0, 8) * (1 << 21))


def scatter(out):
    out.feature(Feature.MEM_TOPOLOGY, out.words([1, 4096, 1, 0, 0, 1 << 27]) + b"\x55" * (1 << 24))


def nest(out):
    out.compress()
    out.record(Record.COMPRESSED, bytes(8))


LIES = {
    "CPUs": (feature(Feature.NRCPUS, "II", HUGE, 4), "CPUs, and the limit"),
    "nodes": (feature(Feature.NUMA_TOPOLOGY, "I", HUGE), "nodes, and the limit"),
    "fewer nodes": (feature(Feature.NUMA_TOPOLOGY, "I", 4000), "shorter than it claims"),
    "node number": (feature(Feature.NUMA_TOPOLOGY, "IIQQI", 1, HUGE, 0, 0, 0), "node's number"),
    "CPU list": (feature(Feature.NUMA_TOPOLOGY, "IIQQI16s", 1, 0, 0, 0, 16, b"0-4000000000"), "CPU list"),
    "memory nodes": (feature(Feature.MEM_TOPOLOGY, "3Q", 1, 4096, 1 << 60), "nodes, and the limit"),
    "memory blocks": (feature(Feature.MEM_TOPOLOGY, "6Q", 1, 4096, 1, 0, 0, 1 << 62), "shorter than it claims"),
    "scattered memory": (scatter, "blocks of memory"),
    "string": (feature(Feature.HOSTNAME, "II", HUGE, 0), "shorter than it claims"),
    "arguments": (feature(Feature.CMDLINE, "II", HUGE, 0), "arguments, and the limit"),
    "event names": (feature(Feature.EVENT_DESC, "II", HUGE, 0), "shorter than it claims"),
    "PMUs": (feature(Feature.PMU_MAPPINGS, "II", HUGE, 0), "PMUs, and the limit"),
    "caches": (feature(Feature.CACHE, "II", 1, HUGE), "shorter than it claims"),
    "build id": (feature(Feature.BUILD_ID, "IHH", 0, 0, 0xFFFF), "shorter than it claims"),
    "attribute": (lambda out: out.record(Record.ATTR, out.pack("II", 4, HUGE)), "claims a size"),
    "events": (lambda out: [out.record(Record.ATTR, bytes(64)) for _ in range(20000)], "limit of 16384 events"),
    "AUX size": (lambda out: out.record(Record.AUXTRACE, out.words([1 << 62, 0, 0, 0, 0])), "AUX buffer claims"),
    "AUX CPU": (lambda out: out.record(Record.AUXTRACE, out.words([0, 0, 0, 0, 1 << 30])), "claims CPU"),
    "compressed size": (lambda out: out.record(Record.COMPRESSED2, out.words([1 << 62])), "shorter than it claims"),
    "expansion": (flood, "expand more than the limit"),
    "nested compression": (nest, "inside compressed"),
}


@pytest.mark.parametrize("lie, cause", LIES.values(), ids=LIES)
def test_a_count_that_lies_or_passes_a_limit_is_refused_cheaply(lie, cause):
    with layouts.CompressedWriter("perf.data", pebs.events()) as out:
        out.sample(addr=8)
        lie(out)
    assert cause in refusal(**frugally())


@pytest.mark.parametrize("value", [0, 1, 1 << 31, 1 << 40, (1 << 64) - 1, (1 << 64) - 104])
def test_no_size_or_offset_in_the_header_is_trusted(value):
    raw = Path(pebs.write("perf.data", **SHAPE)).read_bytes()
    ids, features = header_word(24) + 128, header_word(40) + header_word(48)
    for offset in [*range(8, 56, 8), ids, ids + 8, features, features + 8]:
        Path("perf.data").write_bytes(raw)
        patch(offset, "Q", value)
        done = c2c("report", "--stdio", "--no-source", status=None, **frugally())
        assert done.returncode == 0 or "out of memory" not in refusal(**frugally()), offset


@pytest.mark.parametrize("field", ["read", "callchain", "raw", "branch_stack", "stack_user", "cpu"])
def test_a_sample_that_lies_about_a_count_is_left_out_and_counted(field):
    with Writer("perf.data", [layouts.event_with(layouts.EVERY_FIELD)]) as out:
        for address, lie in enumerate([{}, {field: out.words([1 << 61 | 1 << 30])}, {}], 1):
            out.sample(addr=address, **layouts.filling(out) | lie)
    assert column("address", **frugally()) == [1, 3]
    assert "left out 1 sample" in c2c("dump").stderr


def test_a_long_stretch_of_empty_rounds_is_indexed_cheaply():
    with Writer("perf.data", pebs.events()) as out:
        for _ in range(4000):
            out.sample(addr=8)
        out.write(out.pack("IHH", Record.FINISHED_ROUND, 0, 8) * 500000)
    assert re.search(r"FINISHED_ROUND events: +500000", c2c("dump", "--stats", "-j2", **frugally()).stdout)


def test_a_cpu_list_of_many_wide_ranges_is_read_cheaply():
    with Writer("perf.data", pebs.events(), Machine(cpus=4, nodes={0: ",".join(["0-16383"] * 500_000)})) as out:
        out.sample(addr=8, data_src=HITM, cpu=3)
    assert len(tables.parse(c2c("report", "--stdio", **frugally()).stdout).lines) == 1


def test_bytes_that_begin_an_spe_record_everywhere_and_end_none_are_passed_over_cheaply():
    with spe.SpeWriter("perf.data") as out:
        out.buffer(b"\xff" + spe.packet(0x99, 1) * 30_000 + spe.record(ticks=1))
    assert len(json.loads(f"[{c2c('dump', '--format', 'jsonl', **frugally()).stdout}]")) == 1


def test_the_deepest_chain_that_a_record_holds_is_reported():
    with Writer("perf.data", [Event("loads", MEMORY_FIELDS | Field.CALLCHAIN)]) as out:
        for turn in range(3):
            out.sample(addr=8, data_src=HITM, callchain=[*range(1, 8179), 9000 + turn])
    assert "0x1ff2" in c2c("report", "--stdio", **frugally()).stdout


# Order and threads


@pytest.mark.parametrize("generator, shape", [(pebs, {}), (pebs, dict(callchains=True)), (spe, {})])
def test_neither_the_order_of_the_buffers_nor_the_number_of_threads_changes_a_report(generator, shape, monkeypatch):
    def report(jobs):
        findings = c2c("explain", "--format", "json", "-j", jobs).stdout
        return c2c("report", "--stdio", "--no-source", "-NN", "-j", jobs).stdout, findings

    shape = dict(samples=20000, hot_lines=20, cold_lines=200, cpus=8, **shape)
    generator.write("perf.data", **shape)
    expected = report(1)
    assert len(tables.parse(expected[0]).lines) >= 20 and json.loads(expected[1])["findings"]
    assert [report(jobs) for jobs in (2, 3, 16)] == [expected] * 3
    buffers = [buffer for buffers in pebs.Workload(outcomes=generator.OUTCOMES, **shape).rounds() for buffer in buffers]
    for seed in range(2):
        random.Random(seed).shuffle(buffers)
        monkeypatch.setattr(pebs.Workload, "rounds", lambda self: [buffers])
        generator.write("perf.data", **shape)
        assert report(2 + seed) == expected


# Paths, pipes and disks


@pytest.mark.parametrize("kind", ["fifo", "device", "directory", "text", "loop", "cut ELF"])
def test_a_path_that_leads_to_no_program_never_hangs_the_report(kind, tmp_path):
    build_id = bytes(range(20))
    cached = f".debug/.build-id/00/{build_id.hex()[2:]}"
    names = ["app", "module.ko", f"{cached}/elf", f"{cached}/debug", "root/tmp/perf-7.map", f"root{tmp_path}/app"]
    for path in map(Path, names):
        path.parent.mkdir(parents=True, exist_ok=True)
        {"fifo": os.mkfifo, "device": lambda path: path.symlink_to("/dev/zero"), "directory": Path.mkdir,
         "text": lambda path: path.write_text("no program\n"), "loop": lambda path: path.symlink_to(path.name),
         "cut ELF": lambda path: path.write_bytes(C2C.read_bytes()[:300])}[kind](path)
    with Writer("perf.data", pebs.events()) as out:
        out.mmap(7, 0x1000, 0x1000, tmp_path / "app", build_id=build_id, prot="rx")
        out.mmap(7, 0x2000, 0x1000, prot="rwx")
        out.mmap(-1, 1 << 63, 0x1000, tmp_path / "module.ko", prot="x", mode=MISC_KERNEL)
        for ip in (0x1008, 0x2008, 1 << 63):
            out.sample(pid=7, ip=ip, addr=0x1800, data_src=HITM)
    for options in ([], ["--symfs", "root"]):
        [line] = tables.parse(c2c("report", "--stdio", *options, timeout=30).stdout).lines
        assert len(line.rows) == 3
        c2c("explain", *options, timeout=30)
    for option in ("--vmlinux", "--kallsyms"):
        done = c2c("report", "--stdio", option, "app", status=None, timeout=30)
        assert done.returncode == 1 or (done.returncode == 0 and Path("app").is_file())


PRINTERS = [["report", "--stdio", "--show-all"], ["explain"], ["dump"], ["dump", "--packets"], ["dump", "--stats"],
            ["--help"]]


@pytest.mark.parametrize("command", PRINTERS, ids=" ".join)
@pytest.mark.parametrize("action", [signal.SIG_DFL, signal.SIG_IGN], ids=["default", "ignored"])
def test_a_closed_pipe_ends_it_quietly(command, action):
    spe.write("perf.data", **SHAPE)
    reader, writer = os.pipe()
    os.close(reader)
    done = c2c(*command, stdout=writer, status=None, preexec_fn=lambda: signal.signal(signal.SIGPIPE, action))
    os.close(writer)
    assert done.returncode in (0, -signal.SIGPIPE) and not re.search("^c2c: (?!note)", done.stderr, re.M)


@pytest.mark.parametrize("command", PRINTERS, ids=" ".join)
def test_a_full_disk_is_an_error(command):
    spe.write("perf.data", **SHAPE)
    with open("/dev/full", "w") as full:
        assert "standard output: No space left" in c2c(*command, stdout=full, status=1).stderr


def little_room():
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (200, 200))


def test_no_room_for_a_report_leaves_the_old_one_whole():
    spe.write("perf.data", **SHAPE)
    c2c("explain", "--top", 1, "--output-report", "findings.json")
    old = Path("findings.json").read_text()
    done = c2c("explain", "--output-report", "findings.json", status=1, preexec_fn=little_room)
    assert "findings.json: " in done.stderr and "File too large" in done.stderr
    assert Path("findings.json").read_text() == old
    assert sorted(os.listdir()) == ["findings.json", "perf.data"]


def test_no_room_for_the_temporary_file_is_an_error(monkeypatch):
    layouts.write_compressed("perf.data", Record.COMPRESSED, **SHAPE)
    assert "TMPDIR" in refusal(preexec_fn=little_room)
    with subprocess.Popen(["cat", pebs.write("plain.data", **SHAPE)], stdout=subprocess.PIPE) as cat:
        assert "TMPDIR" in refusal("-i", "-", stdin=cat.stdout, preexec_fn=little_room)
    monkeypatch.setenv("TMPDIR", "absent")
    assert "TMPDIR" in refusal()
