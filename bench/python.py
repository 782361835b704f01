"""How often each program of tests/workloads/python gets its names, what its twin saves, and what recording costs.

It takes --only as the accuracy benchmark does. The interpreters come from conda-forge, through micromamba. A twin or a
control is clean if it has no finding. A run's cost is enough if its findings add up to half of the CPU time that the
twin saves. Waits for the GIL and in pauses are compared with the clock of the program itself."""

import argparse
import json
import statistics
import subprocess
from pathlib import Path
from typing import Any

from support import pythons

from .gain import cpu_seconds
from .harness import Bench, Command, print_table

TIMED = {"gil_bound": "lock", "collected_cycles": "paused"}  # and the row of the account that each one times
PAIRS = 3
TIMER = ("import runpy, sys, time; began = time.perf_counter(); "
         "[runpy.run_path(path) for path in sys.argv[1:]]; print(time.perf_counter() - began)")


def add_options(group: argparse._ArgumentGroup) -> None:
    group.add_argument("--pythons", nargs="+", default=["3.13t", "3.14t", "3.13"], metavar="RELEASE",
                       help="default: 3.13t 3.14t 3.13")


def explained(bench: Bench, command: Command) -> tuple[Any, str]:
    report = bench.data / "report.json"
    done = subprocess.run([bench.c2c, "run", "-q", "-o", bench.data / "python.data", "--output-report", report, "--",
                           *command], stdin=subprocess.DEVNULL, capture_output=True, text=True, check=True)
    return json.loads(report.read_text()), done.stdout


def timed_row(bench: Bench, command: Command, kind: str) -> list[str]:
    ratios = []
    for _ in range(bench.runs):
        report, clock = explained(bench, command)
        ratios.append(sum(row["seconds"] for row in report["account"] if row["kind"] == kind) / float(clock))
    close = sum(abs(ratio - 1) <= 0.2 for ratio in ratios)
    return [f"{close} of {bench.runs} within a fifth", f"{min(ratios):.0%} to {max(ratios):.0%} of the clock", "", ""]


def slowdown(bench: Bench, python: Path, program: Path, repeats: int) -> str:
    """By the program's own clock, in turns. Other work only adds time, so the lower quartiles are compared."""
    plain: Command = [python, "-c", TIMER, *[program] * repeats]
    recorded: Command = [bench.c2c, "record", "-q", "-o", bench.data / "python.data", "--", *plain]
    rounds = [[float(subprocess.check_output(command)) for command in (plain, recorded)]
              for _ in range(max(bench.runs // repeats, 1))]
    alone, beside = (sorted(times)[len(times) // 4] for times in zip(*rounds))
    return f"{beside / alone - 1:.1%} to {alone:.1f} s"


def program_row(bench: Bench, python: Path, program: Path) -> list[str]:
    names, command, twin = pythons.expected(program), [python, program], [str(python), str(program), "fixed"]
    runs = [explained(bench, command)[0]["findings"] for _ in range(bench.runs)]
    if not names:
        added = " and ".join(slowdown(bench, python, program, repeats) for repeats in (1, 5))
        return ["", f"recording adds {added}", "", f"{sum(not findings for findings in runs)} of {bench.runs}"]
    saving = 100 * statistics.median(1 - cpu_seconds(twin) / cpu_seconds(command) for _ in range(PAIRS))
    named = sum(all(name in pythons.words_of(findings) for name in names) for findings in runs)
    costs = [sum(finding["cost_percent"] for finding in findings) for findings in runs]
    clean = sum(not explained(bench, twin)[0]["findings"] for _ in range(PAIRS))
    return [f"{named} of {bench.runs}", f"{statistics.median(costs):.0f}% for {saving:.0f}%",
            f"{sum(2 * cost >= saving for cost in costs)} of {bench.runs}", f"{clean} of {PAIRS}"]


def run(bench: Bench) -> None:
    rows = []
    for release in bench.options.pythons:
        python = pythons.interpreter(release, "numpy")
        if not python:
            raise SystemExit(f"no Python {release}: install micromamba, which gets it from conda-forge")
        for program in sorted(pythons.PROGRAMS.glob("*.py")):
            if bench.options.only.search(program.stem) and release.endswith("t") != (program.stem == "gil_bound"):
                kind = TIMED.get(program.stem)
                cells = timed_row(bench, [python, program], kind) if kind else program_row(bench, python, program)
                rows.append([release, program.stem, *cells])
    print_table(["Python", "Program", "Named", "Cost, for the twin's saving", "At least half", "Twin clean"], rows)
