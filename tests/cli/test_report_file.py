"""Which files --output-report replaces."""

import gzip
import json
from pathlib import Path

import pytest
from support.machine import need_sampling
from support.run import ROOT, c2c

SAVED = ROOT / "tests" / "data" / "schema-1.json"
EXAMINED = [{"state": "running", "kind": "examined", "seconds": 1.0}]
FOREIGN = {
    "app.c": b"int main(void) { return 0; }\n",
    "Makefile": b"all:\n\tcc app.c\n",
    "CMakeLists.txt": b"project(app)\n",
    "package.json": b'{\n  "name": "app",\n  "version": "1.0.0"\n}\n',
    "index.html": b"<!DOCTYPE html>\n<title>app</title>\n",
    "notes.md": b"# Notes\n\n3 findings in 15522 samples of 10 threads over 2.65 s.\n",
    "script": b"#!/bin/sh\n",
    "app": b"\x7fELF\x02\x01\x01" + bytes(57),
    "perf.data.heap": b"C2CHEAP\n" + bytes(8),
    "recording.pb.gz": gzip.compress(b"PERFILE2" + bytes(96)),
    "nothing.gz": gzip.compress(b""),
}


@pytest.mark.parametrize("name", FOREIGN)
@pytest.mark.parametrize("command", [["explain", "-i", SAVED], ["diff", SAVED, SAVED]])
def test_a_foreign_file_stays(command, name):
    Path(name).write_bytes(FOREIGN[name])
    Path("link").symlink_to(name)
    for path in (name, "link"):
        assert "would destroy" in c2c(*command, "--output-report", path, status=1).stderr
    assert Path(name).read_bytes() == FOREIGN[name]


@pytest.mark.records
def test_run_leaves_what_its_command_made():
    need_sampling()
    c2c("run", "-N", "--output-report", "app.c", "sh", "-c", "echo mine > app.c", status=1)
    assert Path("app.c").read_text() == "mine\n"


@pytest.mark.parametrize("changes", [{}, {"findings": []}, {"findings": [], "blindness": "one-thread"},
                                     {"findings": [], "account": EXAMINED},
                                     {"findings": [], "account": EXAMINED, "blindness": "too-short"}])
def test_a_report_of_any_format_is_replaced(changes):
    Path("saved.json").write_text(json.dumps(json.loads(SAVED.read_text()) | changes))
    formats = ("text", "json", "csv", "html", "pprof", "sarif")
    commands = [["explain", "-i", "saved.json", "--format", name] for name in formats]
    commands += [["diff", "saved.json", "saved.json", "--format", name] for name in ("text", "json", "text")]
    Path("report").touch()
    for command in commands:
        before = Path("report").read_bytes()
        c2c(*command, "--output-report", "report")
        assert Path("report").read_bytes() != before
