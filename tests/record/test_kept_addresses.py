"""An address that only a blanked value gives is in the recording, and that value is not."""

import os
import platform
import struct
from pathlib import Path

import pytest
from support.accesses import accesses
from support.assembly import DATA, PID, Program
from support.perfdata import Record
from support.recorder import need_recording, record
from support.run import PROGRAMS, compile_to, perf

HASH = 0x9E37_79B9_7F4A_7C15


def record_lookups(*flags, seconds=0.2, **environment):
    """The run of c2c, and the address that the program loads from."""
    if platform.machine() != "x86_64":
        pytest.skip("the program is written for x86-64")
    need_recording()
    compile_to("hashed_lookup", PROGRAMS / "hashed_lookup.c", "-O2")
    done = record(*flags, "./hashed_lookup",
                  env={**os.environ, "HASH": str(HASH), "SECONDS": str(seconds), **environment})
    return done, int(done.stdout, 16) + HASH % 2048 * 8


def sampled_loads():
    return [one for one in accesses() if one["symbol"] == "look_up" and one["op"] == "read" and not one["nearby"]]


@pytest.mark.records
@pytest.mark.parametrize("flags", ["-N", "-g", "-z"])
def test_a_load_from_a_hashed_index_has_its_address(flags):
    _, address = record_lookups(flags)
    assert {(load["origin"], load["address"]) for load in sampled_loads()} == {("registers", address)}


@pytest.mark.records
def test_the_hash_stays_out_and_perf_reads_every_sample():
    record_lookups()
    assert struct.pack("=Q", HASH) not in Path("perf.data").read_bytes()
    samples = [one for one in accesses() if not one["nearby"]]
    assert len(perf("script", "-F", "ip").stdout.splitlines()) == len(samples)


@pytest.mark.live
def test_a_long_recording_keeps_addresses_from_its_start_to_its_end():
    """50,000 samples are more than the recorder holds."""
    _, address = record_lookups("-F", 25000, seconds=2)
    loads = sampled_loads()
    assert {load["address"] for load in loads} == {address}
    for part in loads[:len(loads) // 10], loads[-len(loads) // 10:]:
        assert sum(load["origin"] == "registers" for load in part) > len(part) / 4


@pytest.mark.records
def test_a_hash_that_a_later_mapping_makes_look_like_an_index_has_its_address():
    _, address = record_lookups(HASH=str(HASH % 2**32 | 2**31), LATER_BYTES=str(2**32))
    assert {(load["origin"], load["address"]) for load in sampled_loads()} == {("registers", address)}


@pytest.mark.parametrize("distance, expected", [(0, ("registers", DATA)), (-2, ("lost-register", None))])
def test_an_address_is_of_one_run_of_its_instruction(distance, expected):
    program = Program("a_f: nop; load: mov rdi, [rdi]; here: ret")
    with program.recording() as out:
        program.tick(out, "here", {}, time=5)
        kept = out.pack("4QIi", 5, PID, program.labels["load"], DATA, 0, distance)
        out.record(Record.EVENT_UPDATE, b"c2caddr1" + bytes(8) + kept)
    first = accesses()[0]
    assert (first["origin"], first["address"]) == expected


@pytest.mark.records
def test_the_recorder_asks_no_debuginfod_server_for_a_program_that_is_gone():
    server = Path("no-server").resolve().as_uri()
    done, _ = record_lookups("-N", "sh", "-c", '"$0"; rm "$0"', DEBUGINFOD_URLS=server, LD_DEBUG="files")
    assert "libdw" in done.stderr and "libdebuginfod" not in done.stderr


@pytest.mark.records
def test_without_a_temporary_file_the_recording_is_whole_and_the_loss_is_told():
    done, _ = record_lookups(TMPDIR="/nonexistent")
    assert "addresses that were computed from a hash are lost" in done.stderr and "/nonexistent" in done.stderr
    assert "lost-register" in {load["origin"] for load in sampled_loads()}
