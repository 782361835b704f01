"""How much of a lock's cost is found, and how much recording slows a program that switches 100,000 times a second."""

import argparse
import json
import os
import statistics
import subprocess

from support.workloads import workloads

from .gain import cpu_seconds
from .harness import ROOT, Bench, Command, print_table

ATTEMPTS = 4
SWITCHES = 100_000


def claimed(bench: Bench, program: Command, *flags: str) -> float:
    """The cost of the first finding. A run that other work disturbed is made again."""
    recording = bench.data / "locks.data"
    for _ in range(ATTEMPTS):
        subprocess.run([bench.c2c, "record", "--sampler", "timer", *flags, "-o", recording, "--", *program],
                       check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        report = json.loads(subprocess.check_output([bench.c2c, "explain", "-i", recording, "--format", "json"]))
        if not report["blindness"]:
            break
    return max((float(finding["cost_percent"]) for finding in report["findings"]), default=0.0)


def print_claims(bench: Bench) -> None:
    """-u leaves the kernel out, as an ordinary user must."""
    rows = []
    for name in ("library_random", "libc_internals", "guarded_ledger"):
        workload = (workloads() | workloads("hard"))[name]
        program: Command = [workload.build(bench.data)]
        fixed: Command = ([workload.build(bench.data, fixed=True)] if workload.has_twin
                          else ["taskset", "-c", str(min(os.sched_getaffinity(0))), *program])
        rounds = [(100 * (1 - cpu_seconds(fixed) / cpu_seconds(program)), claimed(bench, program),
                   claimed(bench, program, "-u")) for _ in range(bench.runs)]
        rows.append([name, *(f"{statistics.median(figures):.0f}%" for figures in zip(*rounds))])
    print_table(["Program", "The fix saves", "Cost, with the kernel", "Cost, without"], rows)


def print_overhead(bench: Bench) -> None:
    program = bench.data / "switching"
    subprocess.run(["gcc", "-O2", "-pthread", "-o", program, ROOT / "bench/programs/switching.c"], check=True)

    def measure(recorder: Command, work: int, rounds: int) -> list[float]:
        output = subprocess.check_output([*recorder, program, str(work), str(rounds)], stderr=subprocess.DEVNULL)
        return [float(word) for word in output.split()]

    work = 10_000
    for _ in range(4):
        work = round(work * measure([], work, 3000)[1] / SWITCHES)
    record: Command = [bench.c2c, "record", "-o", bench.data / "locks.data"]
    cases: dict[str, Command] = {
        "nothing": [],
        "c2c record --sampler timer": [*record, "--sampler", "timer", "--"],
        "c2c record -e page-faults": [*record, "-e", "page-faults", "--"],
        "perf record -e cpu-clock -F 3000": ["perf", "record", "--no-bpf-event", "-NB", "-e", "cpu-clock", "-F3000",
                                             "-o", "/dev/null", "--"],
    }
    rounds = [[measure(case, work, 6000) for case in cases.values()] for _ in range(3 * bench.runs)]
    # Other work only ever adds time, so the lower quartile is steadier than the median.
    seconds = [statistics.quantiles(run[0] for run in runs)[0] for runs in zip(*rounds)]
    rates = [statistics.median(run[1] for run in runs) for runs in zip(*rounds)]
    print_table(["Recorded by", "Switches a second", "Slow-down"],
                [[name, f"{rate:,.0f}", f"{100 * (time / seconds[0] - 1):.1f}%"]
                 for name, rate, time in zip(cases, rates, seconds)])


def add_options(group: argparse._ArgumentGroup) -> None:
    group.add_argument("--locks-table", choices=["claims", "overhead"], help="print one of the two tables")


def run(bench: Bench) -> None:
    os.environ["PERF_BUILDID_DIR"] = str(bench.data / "cache")
    for name, table in (("claims", print_claims), ("overhead", print_overhead)):
        if bench.options.locks_table in (None, name):
            table(bench)
    del os.environ["PERF_BUILDID_DIR"]
