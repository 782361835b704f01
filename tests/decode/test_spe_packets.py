"""`c2c dump --packets`."""

import csv
import random
import re
from pathlib import Path

import pytest

from support import spe
from support.accesses import accesses
from support.run import c2c, perf, shared_recording
from support.spe import SpeWriter, packet

# What perf 6.1 has no word for.
NEWER_WORDS = re.compile(r" (TXN|L2D-\w+|HITM|LFB|SNOOPED|STREAMING-SVE|SMCU|IMPDEF:\S+|UNKNOWN:\S+|MTE-TAG|MEMCPY|"
                         r"MEMSET|SVE-SME-REG|GCS|COMM|CR-\S+)|(?<=^OTHER)( ASE FP| ASE| FP)")


def listing(text):
    """(the line up to its description, the description) for each packet."""
    return [(line[:62], line[62:].rstrip()) for line in text.splitlines() if re.match(r"\.  [0-9a-f]{8}: ", line)]


def descriptions(packets):
    Path("bare").write_bytes(packets)
    return [description for _, description in listing(c2c("dump", "--packets", "--raw-spe", "-i", "bare").stdout)]


def as_in_perf_6_1(raw, description):
    if description.startswith("PBT"):
        return f"ADDR {int.from_bytes(raw[-8:], 'little'):#x} (4)"
    if description.startswith("SME-OTHER"):
        return "OTHER INSN-OTHER"
    if description.startswith("B ") and raw[1] > 3:
        description = description.replace(" IND", "")
    return re.sub(r"^(LAT \d+) \(\d+\)$", r"\1", NEWER_WORDS.sub("", description))


def every_packet():
    rng = random.Random(1)
    payloads = [bytes(8), b"\xff" * 8, *(rng.randbytes(8) for _ in range(3))]
    yield from (bytes([first]) + payload for first in range(256) for payload in payloads)
    yield from (bytes([first, second]) + rng.randbytes(8) for first in range(0x20, 0x24) for second in range(256))
    yield from (bytes([first, subclass]) for first in range(0x48, 0x4C) for subclass in range(256))
    yield from (packet(0x72, 1 << bit) for bit in range(64))


def test_descriptions_are_perfs_for_every_header_and_subclass():
    with SpeWriter("perf.data", spe.V1) as out:
        while out.tell() % 16:  # perf aligns by the place in the file
            out.finish_round()
        out.buffer(b"".join(raw.ljust(32, b"\0") for raw in every_packet()) + b"\xff\x00\x00\x00\xb0\x01\x02\x20")
    ours, theirs = listing(c2c("dump", "--packets").stdout), listing(perf("report", "-D", status=None).stdout)
    assert len(ours) == len(theirs) > 3000
    for (start, description), (their_start, their_description) in zip(ours, theirs):
        assert start == their_start
        without_unknown_bits = re.sub(r" UNKNOWN:\S+", "", description)
        assert their_description in (description, without_unknown_bits,
                                     as_in_perf_6_1(bytes.fromhex(start[12:]), description)), start


@pytest.mark.parametrize("raw, description", [
    ("62 0000ff03", "EV TXN SVE-PARTIAL-PRED SVE-EMPTY-PRED L2D-ACCESS L2D-MISS HITM LFB SNOOPED STREAMING-SVE SMCU"),
    ("72 0210000000000080", "EV RETIRED IMPDEF:12,63"),
    ("b4 34120000000000a0", "PBT 0x1234 el1 ns=1"),
    ("21b5 3412000000000000", "ADDR 0x1234 (13)"),
    ("9d 0700", "LAT 7 (5)"),
    ("48 07", "OTHER ASE FP COND-SELECT"),
    ("48 9e", "SME-OTHER ETS 1024 FP"),
    ("48 10", "OTHER INSN-OTHER UNKNOWN:0x10"),
    ("49 14", "LD MTE-TAG"),
    ("49 21", "ST MEMCPY"),
    ("49 25", "ST MEMSET"),
    ("49 24", "LD UNKNOWN:0x24"),
    ("49 45", "ST GCS COMM"),
    ("49 ac", "LD SVE-SME-REG EVLEN 128 PRED SG"),
    ("4a 0a", "B IND CR-BL"),
    ("4a 14", "B GCS CR-RET"),
    ("4a 19", "B COND CR-NON-BL-RET"),
])
def test_newer_and_unknown_packets_are_named_as_such(raw, description):
    assert descriptions(bytes.fromhex(raw)) == [description]


def test_a_bit_of_one_kind_of_core_is_named_only_there():
    with SpeWriter("perf.data", {0: spe.N1, 1: spe.V2}) as out:
        for cpu in (0, 1):
            out.buffer(packet(0x52, 1 << 12), cpu)
    assert re.findall("EV.*", c2c("dump", "--packets").stdout) == ["EV LATE-PREFETCH", "EV IMPDEF:12"]


def test_real_packets_decode_as_published():
    with open(shared_recording("spe-packets.tsv")) as file:
        rows = list(csv.reader(file, delimiter="\t"))[1:]
    found = descriptions(b"".join(bytes.fromhex(row[0]) for row in rows))
    assert [description.removesuffix(" ch=0 pat=0") for description in found] == [row[1] for row in rows]


def test_a_real_bare_buffer_decodes_as_in_perf():
    raw = shared_recording("spe-four-records.raw").read_bytes()
    with SpeWriter("perf.data") as out:
        out.buffer(raw)
    found = descriptions(raw)
    assert found == [description for _, description in listing(perf("report", "-D", status=None).stdout)]
    assert [text for text in found if re.match("LD|ST|B ", text)] == ["LD GP-REG", "ST GP-REG", "B COND", "B IND"]
    assert [(access["op"], access["address"], access["cost"]) for access in accesses()] == [
        ("read", 0xFFFFFFE5AEAD80B0, 8), ("write", 0x5A812B7360, 10)]


def test_a_bare_buffer_is_named_like_any_input_or_after_the_option():
    Path("bare").write_bytes(b"\x49\x01")
    expected = ". ... ARM SPE data: size 0x2 bytes\n" + ".  00000000:  49 01".ljust(62) + "ST GP-REG\n"
    assert c2c("dump", "--raw-spe", "bare").stdout == expected
    assert c2c("dump", "--raw-spe", "-i", "-", input="\x49\x01").stdout == expected


def test_the_wrong_kind_of_input_is_refused():
    spe.write("perf.data", samples=10, cold_lines=0)
    Path("nothing").touch()
    assert "leave out --raw-spe" in c2c("dump", "--raw-spe", status=1).stderr
    assert "empty" in c2c("dump", "--raw-spe", "nothing", status=1).stderr
    assert "No such file" in c2c("dump", "--raw-spe", "absent", status=1).stderr
    for other in (["--stats"], ["--format", "csv"], ["--cpu", "1"], ["word"]):
        c2c("dump", "--packets", *other, status=2)
