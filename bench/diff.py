"""How far runs of one program differ, and whether `c2c diff` tells that from a fix.

Each workload and its fixed twin are run --runs times (--only chooses among them), unless --saved names a
directory of findings that were saved as PROGRAM.BUILD.plain.RUN.json and PROGRAM.BUILD.fixed.RUN.json.

Then one memcached binary is compared with itself (--only memcached), so that every failure of the gate is false."""

import contextlib
import json
import math
import os
import re
import subprocess
import time
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from support.workloads import Build, workloads

from .harness import Bench, print_table, run_once
from .servers import memcached

NAME = re.compile(r"([^.]+)\.(.+)\.(plain|fixed)\.(\d+)\.json")
COMPARISONS = 30
RUNS_A_SIDE = 3
GATE = ["--fail-over", "5", "--fail-on", "false-sharing,true-sharing,mixed"]

Runs = dict[tuple[str, str], dict[int, Path]]  # by build and "plain" or "fixed", then by number
Pair = tuple[Path, Path]


def add_options(group: Any) -> None:
    group.add_argument("--saved", type=Path, metavar="DIR", help="compare the findings in there, and run nothing")


def make_runs(bench: Bench) -> Path:
    for name, workload in workloads().items():
        if not bench.options.only.search(name):
            continue
        for kind in ("plain", "fixed") if workload.verdict else ("plain",):
            program = workload.build(bench.data, Build(), kind == "fixed")
            for number in range(bench.runs):
                report = bench.data / f"{name}.{Build()}.{kind}.{number}.json"
                if not report.exists():
                    run_once([bench.c2c, "run", "-o", bench.data / "perf.data", "--output-report", report, program])
    return bench.data


def find_runs(directory: Path) -> dict[str, Runs]:
    found: dict[str, Runs] = defaultdict(lambda: defaultdict(dict))
    for path in sorted(directory.iterdir()):
        if parts := NAME.fullmatch(path.name):
            found[parts[1]][parts[2], parts[3]][int(parts[4])] = path
    return found


def repeats(runs: Runs) -> list[Pair]:
    """Each run with the next of the same executable."""
    series = [[paths[number] for number in sorted(paths)] for paths in runs.values()]
    return [pair for paths in series for pair in zip(paths, paths[1:])]


def rebuilds(runs: Runs) -> list[Pair]:
    """Each contended run with one of the next build."""
    builds = [paths for (_, kind), paths in runs.items() if kind == "plain"]
    return [(one[number], other[number]) for one, other in zip(builds, builds[1:]) for number in one.keys() & other]


def twins(runs: Runs) -> list[Pair]:
    return [(path, runs[build, "fixed"][number]) for (build, kind), paths in runs.items() if kind == "plain"
            for number, path in paths.items() if number in runs.get((build, "fixed"), {})]


def compare(bench: Bench, pairs: list[Pair]) -> list[Any]:
    """The changes of each pair."""
    return [json.loads(subprocess.check_output([bench.c2c, "diff", "--format", "json", *pair],
                                               stderr=subprocess.DEVNULL))["changes"] for pair in pairs]


def kinds(changes: Any) -> set[str]:
    return {change["change"] for change in changes}


def is_fixed(changes: Any) -> bool:
    return "fixed" in kinds(changes) and not kinds(changes) & {"new", "worse", "better", "unknown"}


def is_steady(changes: Any) -> bool:
    return not kinds(changes) & {"new", "fixed"}


def count(outcomes: Iterable[bool]) -> str:
    listed = list(outcomes)
    return f"{sum(listed)} of {len(listed)}" if listed else ""


def spreads(diffs: list[Any]) -> list[str]:
    """Percentiles of how far a finding's two shares differ, as a part of the larger."""
    shares = [(change["before_percent"], change["after_percent"]) for changes in diffs for change in changes]
    ratios = sorted(1 - min(pair) / max(pair) for pair in shares if all(pair))
    return [f"{ratios[math.ceil(rank * len(ratios)) - 1]:.0%}" if ratios else "" for rank in (0.5, 0.95, 0.99)]


def row(fixes: list[Any], again: list[Any], rebuilt: list[Any]) -> list[str]:
    blind = sum("unknown" in kinds(changes) for changes in fixes)
    return [count(map(is_fixed, fixes)), str(blind or ""), count(map(is_steady, again)),
            count(kinds(changes) <= {"unchanged"} for changes in again), count(map(is_steady, rebuilt)),
            *spreads(again)]


def record_memcached(bench: Bench, report: Path) -> None:
    """A new server each time, as after a rebuild. Each worker gets a CPU, or a short run may stay on one."""
    with contextlib.contextmanager(memcached)(bench) as target:
        time.sleep(0.1)
        tasks = Path(f"/proc/{target[-1]}/task").iterdir()
        workers = [task for task in tasks if "worker" in (task / "comm").read_text()]
        for worker, cpu in zip(workers, sorted(os.sched_getaffinity(0))):
            os.sched_setaffinity(int(worker.name), [cpu])
        run_once([bench.c2c, "run", "-o", bench.data / "perf.data", "--min-percent", "0.1", "--output-report", report,
                  "--duration", str(bench.options.scale), *target])


def memcached_runs(bench: Bench) -> list[Path]:
    """Those that could show contention, in the order in which they were made."""
    deadline = time.monotonic() + bench.options.seconds
    wanted, seeing = COMPARISONS + 2 * RUNS_A_SIDE - 1, []
    for number in range(2 * wanted):
        report = bench.data / f"memcached-{number}.json"
        if not report.exists() and time.monotonic() < deadline:
            record_memcached(bench, report)
        if not report.exists():
            break
        if not json.loads(report.read_text())["blindness"]:
            seeing.append(report)
        if len(seeing) == wanted:
            print(f"{number + 1 - wanted} runs of memcached were blind, and were made again.")
            break
    return seeing


def gate_status(bench: Bench, before: list[Path], after: list[Path]) -> int:
    sides = [*(f"--before={path}" for path in before), *(f"--after={path}" for path in after)]
    return subprocess.run([bench.c2c, "diff", *GATE, *sides], capture_output=True).returncode


def compare_memcached(bench: Bench) -> None:
    """Each comparison is of some runs with the next ones, so neighbouring comparisons have runs in common."""
    runs = [] if bench.options.build_only else memcached_runs(bench)
    rows = []
    for size in (1, RUNS_A_SIDE):
        statuses = [gate_status(bench, runs[middle - size:middle], runs[middle:middle + size])
                    for middle in range(RUNS_A_SIDE, len(runs) - RUNS_A_SIDE + 1)]
        rows.append([size, count(status == 3 for status in statuses), count(status == 1 for status in statuses)])
    print_table(["memcached: runs a side", "The gate fails", "It cannot judge"], rows)


def compare_workloads(bench: Bench, programs: dict[str, Runs]) -> None:
    diffs = {name: [compare(bench, pairs(runs)) for pairs in (twins, repeats, rebuilds)]
             for name, runs in programs.items()}
    together = [[changes for own in diffs.values() for changes in own[column]] for column in range(3)]
    print_table(["Program", "Twin is fixed", "A run was blind", "Rerun: nothing new or fixed", "Rerun: all unchanged",
                 "Other build: nothing new or fixed", "Median difference", "95th percentile", "99th"],
                [[name, *row(*own)] for name, own in {**diffs, "all": together}.items()])


def run(bench: Bench) -> None:
    if programs := find_runs(bench.options.saved or make_runs(bench)):
        compare_workloads(bench, programs)
    elif bench.options.saved:
        raise SystemExit(f"{bench.options.saved}: no file is named like PROGRAM.BUILD.plain.RUN.json")
    if not bench.options.saved and bench.options.only.search("memcached"):
        compare_memcached(bench)
