"""`c2c dump`: its three formats, and its agreement with `perf script` on real recordings."""

import collections
import csv
import io
import json
import re
import subprocess
from pathlib import Path

import pytest

from support import pebs, scene
from support.perfdata import BASIC_FIELDS, Event, Field, Writer
from support.run import C2C, c2c, need, perf, run

FAULTS = r"""
#include <pthread.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>
static void *touch(void *pages) {
    for (int i = 0; i < 100; i++) ((volatile char *)pages)[4096 * i] = 1;
    return 0;
}
int main(void) {
    pthread_t thread;
    pthread_create(&thread, 0, touch, malloc(1 << 20));
    pthread_join(thread, 0);
    if (!fork()) return touch(malloc(1 << 20)) != 0;
    wait(0);
    if (!fork()) execlp("true", "true", (char *)0);
    wait(0);
}
"""


def records(*flags, **options):
    return [json.loads(line) for line in c2c("dump", "--format", "jsonl", *flags, **options).stdout.splitlines()]


def write_one(name="worker"):
    library, code = scene.compile_library()
    with Writer("perf.data", pebs.events()) as out:
        out.comm(10, name, 11)
        out.mmap(10, pebs.TEXT, 1 << 20, library, inode=5, prot="rx")
        out.sample(pid=10, tid=11, cpu=3, time=2_000_000_007, ip=code["serve"] + 2, addr=0x1008, phys_addr=0x9008,
                   data_src=0x3600800042, weight=321)
    return code["serve"] + 2


def test_each_format_has_every_field():
    ip = hex(write_one())
    expected = dict(time_ns=2_000_000_007, comm="worker", pid=10, tid=11, cpu=3, op="read", address="0x1008", size=None,
                    phys="0x9008", level="remote-cache", snoop="HITM", data_src="0x3600800042", cost=321,
                    origin="sampled", nearby=False, ip=ip, symbol="serve", symbol_offset=2, object="libscene.so",
                    may_stall=True, conditional=False)
    assert records() == [expected]
    assert list(csv.DictReader(io.StringIO(c2c("dump", "--format", "csv").stdout))) == [
        {key: str(value) for key, value in expected.items()} | dict(
            size="", nearby="false", may_stall="true", conditional="false")]
    assert c2c("dump").stdout.split() == (
        f"2.000000007 worker 10/11 3 read 0x1008 - 0x9008 remote-cache,HITM 321 sampled {ip} serve+0x2 (libscene.so)"
    ).split()


def test_what_the_samples_lack_is_null():
    with Writer("perf.data", [Event("faults", Field.IP | Field.ADDR)]) as out:
        out.sample(ip=1, addr=2)
    assert {key for key, value in records()[0].items() if value is not None} == {
        "ip", "address", "origin", "nearby", "may_stall", "conditional"}


@pytest.mark.parametrize("name, text, cell", [
    ('=1+1,"x"', '=1+1,"x"', '\'=1+1,"x"'),
    ("-2", "-2", "'-2"),
    (b"\x1b[H\xff\n\\", r"\x1b[H\xff\x0a" "\\", r"\x1b[H\xff\x0a" "\\"),
])
def test_hostile_names_stay_text(name, text, cell):
    write_one(name)
    assert records()[0]["comm"] == text
    assert next(csv.DictReader(io.StringIO(c2c("dump", "--format", "csv").stdout)))["comm"] == cell
    assert c2c("dump").stdout.split()[1] == text


def test_sqlite_imports_the_csv_with_the_totals_of_the_json():
    pebs.write("perf.data", samples=3000, cold_lines=50)
    Path("accesses.csv").write_text(c2c("dump", "--format", "csv").stdout)
    totals = run(need("sqlite3"), ":memory:", ".import --csv accesses.csv a",
                 "select count(*), sum(cost), sum(snoop = 'HITM') from a").stdout
    accesses = records()
    hitms = sum(access["snoop"] == "HITM" for access in accesses)
    assert totals.strip() == f"3000|{sum(access['cost'] for access in accesses)}|{hitms}"


def test_stats_count_a_recording_without_addresses():
    with Writer("perf.data", [Event("cycles", BASIC_FIELDS)]) as out:
        out.comm(1, "name")
        out.record(120)
        out.sample()
        out.sample()
    assert [line.split() for line in c2c("dump", "--stats").stdout.splitlines()] == [
        ["TOTAL", "events:", "4"], ["COMM", "events:", "1", "(25.0%)"], ["SAMPLE", "events:", "2", "(50.0%)"],
        ["UNKNOWN", "events:", "1", "(25.0%)"]]
    assert "no data addresses" in c2c("dump", status=1).stderr


def test_a_closed_pipe_ends_it_quietly():
    pebs.write("perf.data", samples=20_000, cold_lines=50)
    done = run("bash", "-c", f"trap '' PIPE; {C2C} dump | head -n 1; exit ${{PIPESTATUS[0]}}")
    assert (done.stdout.count("\n"), done.stderr) == (1, "")


def plain(symbol):
    """perf 6.1 leaves some entries of the procedure linkage table without their names."""
    return "@plt" if symbol.endswith("@plt") else symbol


@pytest.mark.records
@pytest.mark.parametrize("flags", [[], ["-z"], ["-g"], ["--threads"], ["-o", "-"]], ids=" ".join)
def test_it_agrees_with_perf_script(flags):
    Path("faults.c").write_text(FAULTS)
    run(need("gcc"), "-O1", "-pthread", "-o", "faults", "faults.c")
    event = ["record", "-e", "page-faults", "-c1", "-d", "-W", "--sample-cpu"]
    if perf(*event, "-o", "probe.data", "true", status=None).returncode:
        pytest.skip("perf may not record here")
    if not perf(*event, "--phys-data", "-o", "probe.data", "true", status=None).returncode:
        event.append("--phys-data")
    piped = "-" in flags
    with open("piped.data", "wb") as out:
        perf(*event, *flags, "./faults", stdout=out if piped else subprocess.DEVNULL)
    source = dict(input=Path("piped.data").read_bytes(), text=False) if piped else {}
    path = ["-i", "-" if piped else "perf.data"]

    script = perf("script", *path, "-G", "-F", "comm,pid,tid,ip,sym,addr", **source).stdout
    lines = (script.decode() if piped else script).splitlines()
    # The data address may have a symbol of its own.
    found = (re.fullmatch(r" *(\S+) +(\d+)/(\d+) +(\w+) .*? (\w+) (\S+)", line).groups() for line in lines)
    theirs = [(comm, int(pid), int(tid), int(addr, 16), int(ip, 16), plain(name))
              for comm, pid, tid, addr, ip, name in found]
    ours = [(access["comm"], access["pid"], access["tid"], int(access["address"], 16), int(access["ip"], 16),
             plain(access["symbol"] or "[unknown]")) for access in records(*path, **source)]
    assert sum(access[-1] == "touch" for access in theirs) >= 190
    assert collections.Counter(ours) == collections.Counter(theirs)


def test_a_filter_that_leaves_nothing_is_named():
    write_one()
    done = c2c("dump", "--tid", 12)
    assert not done.stdout and "no samples pass the filters" in done.stderr
    assert "no samples" not in c2c("dump", "--tid", 11).stderr


@pytest.mark.parametrize("magic", [b"PERFILE2", b"2ELIFREP"])
def test_a_recording_of_either_byte_order_is_known_as_one(magic):
    Path("odd.json").write_bytes(magic + bytes(8))
    assert "this is a perf.data recording" in c2c("dump", "--raw-spe", "odd.json", status=1).stderr
    assert "JSON" not in c2c("explain", "-i", "odd.json", status=1).stderr
    assert "would destroy" in c2c("explain", "--output-report", "odd.json", status=1).stderr
