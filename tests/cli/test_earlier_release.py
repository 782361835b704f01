"""What release 0.1.0 wrote opens whole.

tests/data/0.1.0 holds workloads/small_blocks.c as built, two recordings of it with their heap logs (one made with -z),
and what that release printed for them. Only the kernel's release name was replaced. Never write them anew.
"""

import gzip
import json
from pathlib import Path

import pytest

from support.findings import explain
from support.run import ROOT, c2c

DATA = ROOT / "tests" / "data" / "0.1.0"


@pytest.fixture(params=["plain", "zstd"])
def name(request):
    for file in ("small_blocks", f"{request.param}.data", f"{request.param}.data.heap"):
        Path(file).write_bytes(gzip.decompress((DATA / f"{file}.gz").read_bytes()))
    return request.param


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


def test_every_record_is_read(name):
    done = c2c("dump", "--stats", "-i", f"{name}.data")
    assert (done.stdout, done.stderr) == ((DATA / f"{name}.stats").read_text(), "")


def test_a_recording_and_its_heap_log_give_the_same_finding(name):
    old = json.loads((DATA / f"{name}.json").read_text())
    assert old["findings"][0]["object"]["allocated_at"] == "main, small_blocks.c:32"
    assert facts(explain("-i", f"{name}.data", "--symfs", ".")) == facts(old)


def test_saved_findings_keep_their_figures_and_match_their_recording(name):
    old, new = json.loads((DATA / f"{name}.json").read_text()), explain("-i", DATA / f"{name}.json")
    assert facts(new) == facts(old)
    for key in ("cost_percent", "cost", "samples", "advice", "fix", "layout"):
        assert keeps(new["findings"][0][key], old["findings"][0][key])
    changes = c2c("diff", "--symfs", ".", "--format", "json", DATA / f"{name}.json", f"{name}.data").stdout
    assert len(json.loads(changes)["changes"]) == 1
