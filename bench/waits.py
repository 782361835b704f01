"""The time that Go's and Java's locks are waited for: by c2c, by a clock, and by the runtime's profiler.

All three measure the same run."""

import argparse
import json
import os
import statistics
import subprocess
from pathlib import Path

from .harness import ROOT, Bench, Command, print_table

PROGRAMS = ROOT / "tests/programs"
MILLISECONDS = "1000"


def compare(bench: Bench, name: str, lock: str, program: Command) -> list[str]:
    """The medians of c2c's time, as a part of each of the other two."""
    recording = bench.data / "waits.data"
    named, runs = 0, []
    for _ in range(bench.runs):
        output = subprocess.check_output([bench.c2c, "record", "--sampler", "timer", "-o", recording, "--", *program],
                                         stderr=subprocess.DEVNULL)
        report = json.loads(subprocess.check_output([bench.c2c, "explain", "-i", recording, "--format", "json"]))
        locks = [finding for finding in report["findings"] if finding["lock"] and finding["lock"]["kind"]]
        named += locks[0]["object"]["title"].split(" (")[0].endswith(lock) if lock and locks else not (lock or locks)
        runs.append((sum(finding["lock"]["wait_ns"] for finding in locks), *map(int, output.split())))
    shares = [f"{statistics.median(100 * run[0] / run[column] for run in runs):.0f}%"
              if all(run[column] for run in runs) and lock else "" for column in (1, 2)]
    return [name, f"{named} of {bench.runs}", f"{statistics.median(run[0] for run in runs) / 1e9:.2f} s", *shares]


def go_rows(bench: Bench, go: str) -> list[list[str]]:
    program = bench.data / "runtime_locks"
    subprocess.run([go, "build", "-o", program, PROGRAMS / "runtime_locks.go"], check=True,
                   env=os.environ | {"GO111MODULE": "off"})
    version = subprocess.check_output([go, "env", "GOVERSION"], text=True).strip()
    return [compare(bench, f"{version}, {kind}", lock, [program, kind, MILLISECONDS])
            for kind, lock in (("nap", "Inventory.guard"), ("busy", "Inventory.guard"),
                               ("read-write", "Inventory.table"), ("idle", ""))]


def java_rows(bench: Bench, java: str) -> list[list[str]]:
    """Flight Recorder has no event for a virtual thread that parks."""
    subprocess.run(["javac", "--release", "17", "-d", bench.data, PROGRAMS / "RuntimeLocks.java"], check=True)
    version = int(subprocess.check_output([java, "--version"], text=True).split()[1].split(".")[0])
    return [compare(bench, f"JDK {version}, {kind}" + ", virtual" * (option == "virtual"), lock,
                    [java, "-cp", bench.data, "RuntimeLocks", kind, MILLISECONDS, option])
            for option in ("jfr", "virtual")[:1 + (version >= 21)]
            for kind, lock in (("monitor", "Inventory.guard"), ("nap", "Inventory.lock"), ("busy", "Inventory.lock"),
                               ("read-write", "Inventory.TABLE"), ("idle", ""))]


def add_options(group: argparse._ArgumentGroup) -> None:
    group.add_argument("--runtime", action="append", metavar="PATH",
                       help="a `go` or a `java` to measure; by default those on the PATH")


def run(bench: Bench) -> None:
    os.environ["PERF_BUILDID_DIR"] = str(bench.data / "cache")
    rows = [row for path in bench.options.runtime or ["go", "java"]
            for row in (go_rows if Path(path).name == "go" else java_rows)(bench, path)]
    print_table(["Program", "Right lock, or none", "Wait", "Of the clock's", "Of the profiler's"], rows)
    del os.environ["PERF_BUILDID_DIR"]
