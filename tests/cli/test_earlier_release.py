"""What releases 0.1.0 (commit 5818396) and 0.2.0 (commit 0bbee84) wrote opens whole.

tests/data/0.1.0 holds workloads/small_blocks.c as built, two recordings of it with their heap logs of version 1 (one
made with -z), and what that release printed for them. tests/data/0.2.0 holds the same for these recordings:

    heap    workloads/small_blocks.c, with a heap log of version 2
    polls   workloads/locks/held_by_both.c, linked statically with musl, with polls of its sleeps
    kept    programs/hashed_lookup.c, with the addresses that blanking would have lost
    code    programs/rewrites_code.c, with a code log of version 1

Only the kernel's release name was replaced. Never write them anew.
"""

import gzip
import json
from pathlib import Path

import pytest

from support.accesses import accesses
from support.findings import explain
from support.run import ROOT, c2c

DATA = ROOT / "tests" / "data"


def unpack(name):
    """Puts the release's files into the current directory, and returns the path that those of `name` begin with."""
    for packed in (DATA / name).parent.glob("*.gz"):
        Path(packed.stem).write_bytes(gzip.decompress(packed.read_bytes()))
    return DATA / name


@pytest.fixture(params=["0.1.0/plain", "0.1.0/zstd", "0.2.0/heap"])
def stored(request):
    return unpack(request.param)


def facts(report):
    """What does not depend on how a release weighs its samples."""
    [found] = report["findings"]
    return ([report[key] for key in ("sampler", "samples", "thread_count", "cpu_count", "line_size", "blindness")],
            [found[key] for key in ("verdict", "address", "line_count")],
            [found["object"][key] for key in ("kind", "type", "allocated_at")],
            {(one["offset"], one["size"], one["field"], one["line"], *one["tids"]) for one in found["accesses"]})


def keeps(new, old):
    """Whether all of `old` is there. A later release may add keys."""
    if isinstance(old, dict):
        return all(keeps(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(keeps, new, old))
    return new == old


@pytest.mark.parametrize("name", ["0.1.0/plain", "0.1.0/zstd", "0.2.0/heap", "0.2.0/polls", "0.2.0/kept", "0.2.0/code"])
def test_every_record_is_read(name):
    stored = unpack(name)
    done = c2c("dump", "--stats", "-i", f"{stored.name}.data")
    assert (done.stdout, done.stderr) == (stored.with_suffix(".stats").read_text(), "")


@pytest.mark.parametrize("name, log, version", [
    ("0.1.0/plain", "plain.data.heap", 1), ("0.2.0/heap", "heap.data.heap", 2), ("0.2.0/code", "code.data.jit", 1)])
def test_the_logs_are_of_every_version(name, log, version):
    unpack(name)
    assert int.from_bytes(Path(log).read_bytes()[8:12], "little") == version


def test_a_recording_and_its_heap_log_give_the_same_finding(stored):
    old = json.loads(stored.with_suffix(".json").read_text())
    assert old["findings"][0]["object"]["allocated_at"].startswith("main, small_blocks.c:3")
    assert facts(explain("-i", f"{stored.name}.data", "--symfs", ".")) == facts(old)


def test_saved_findings_keep_their_figures_and_match_their_recording(stored):
    saved = stored.with_suffix(".json")
    old, new = json.loads(saved.read_text()), explain("-i", saved)
    assert old["schema"] == 1 and facts(new) == facts(old)
    for key in ("cost_percent", "cost", "samples", "advice", "fix", "layout", "timeline"):
        assert keeps(new["findings"][0][key], old["findings"][0][key])
    changes = c2c("diff", "--symfs", ".", "--format", "json", saved, f"{stored.name}.data").stdout
    assert len(json.loads(changes)["changes"]) == 1


def test_polls_show_the_lock_on_which_one_of_two_threads_always_sleeps():
    unpack("0.2.0/polls")
    [found] = explain("-i", "polls.data", "--symfs", ".")["findings"]
    assert found["object"]["name"] == "journal_lock" and found["wait_percent"] == pytest.approx(50, abs=5)
    assert [found["lock"][role][0]["function"] for role in ("waiters", "holders")] == ["work", "checksum"]


def test_kept_addresses_are_those_of_the_hash():
    unpack("0.2.0/kept")
    table, hashed = 0x56469cb5b000 + 0x4060, 0x9E37_79B9_7F4A_7C15  # its mapping and symbol, as perf and nm give them
    assert b"c2caddr1" in Path("kept.data").read_bytes()
    loads = [one for one in accesses("-i", "kept.data", "--symfs", ".")
             if one["symbol"] == "look_up" and one["op"] == "read" and not one["nearby"]]
    assert {(load["origin"], load["address"]) for load in loads} == {("registers", table + hashed % 2048 * 8)}


def test_the_code_log_has_both_loops_with_the_words_that_the_program_printed():
    unpack("0.2.0/code")
    assert {(one["symbol"], one["address"]) for one in accesses("-i", "code.data") if one["op"] == "atomic"} == {
        ("first", 0x561cac5500a0), ("second", 0x561cac5500e0)}
