"""Verdicts and names of `c2c run` on real programs with known sharing, their fixed twins, and controls.

Results are kept in the data directory, and only missing runs are made, so that several short invocations with the
same --data add up. The recording of a run that goes wrong is kept there too."""

import argparse
import json
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field
from functools import partial
from typing import Any

from support.workloads import ALL_BUILDS, Build, Workload, workloads

from .gain import cpu_seconds, scale_argument
from .harness import Bench, Command, print_table, run_once


def add_options(group: Any) -> None:
    group.add_argument("--only", type=re.compile, default="", metavar="REGEX", help="the programs with such names")
    group.add_argument("--builds", type=re.compile, default="", metavar="REGEX",
                       help=f"of the C and C++ programs, among: {', '.join(map(str, ALL_BUILDS))}")
    group.add_argument("--folder", choices=[".", "hard", "light"], default=".", help="of tests/workloads")
    group.add_argument("--duration", default="60", metavar="SECONDS", help="stop each recording after this long")
    group.add_argument("--timed-runs", type=int, default=3, help="how many also measure what the fix saves")
    group.add_argument("--scale", type=float, default=1, help="of each program's work (default: 1)")
    group.add_argument("--seconds", type=float, default=float("inf"), help="start no run after this long")
    group.add_argument("--build-only", action="store_true", help="compile the programs, and run none")


@dataclass(frozen=True)
class Case:
    """One build of one program. `verdict` is None for a twin or a control."""

    program: str
    build: str
    fixed: bool
    verdict: str | None
    names: tuple[str, ...]
    has_twin: bool
    command: Callable[[], Command]


@dataclass
class Result:
    key: str
    verdict: str | None  # of the first finding
    cost: float = 0  # of all findings
    seconds: float | None = None  # of CPU time, in a run without c2c
    missing_names: list[str] = field(default_factory=list)
    wrong_names: list[str] = field(default_factory=list)


def workload_command(bench: Bench, workload: Workload, build: Build, fixed: bool) -> Command:
    return [workload.build(bench.data, build, fixed), *scale_argument(bench, workload)]


def cases(bench: Bench, options: argparse.Namespace) -> Iterator[Case]:
    for name, workload in workloads(options.folder).items():
        for build in workload.builds if options.only.search(name) else []:
            if len(workload.builds) > 1 and not options.builds.search(str(build)):
                continue
            for fixed in (False, True) if workload.has_twin else (False,):
                yield Case(name, str(build), fixed, None if fixed else workload.verdict, workload.names,
                           workload.has_twin, partial(workload_command, bench, workload, build, fixed))


def identifiers(text: str | None) -> list[str]:
    return re.findall(r"[A-Za-z_]\w*", text or "")


def judge_names(case: Case, findings: list[Any], result: Result) -> None:
    """A field or a global is named wrongly if the program's first line has no part of its name."""
    given: set[str] = set()
    for finding in findings:
        place = finding["object"]
        given.update(identifiers(place["name"]), identifiers(place.get("type")))
        for access in finding["accesses"]:
            name = access.get("field") or (place["name"] if place.get("kind") == "global" else None)
            given.update(identifiers(name))
            if identifiers(name) and not set(identifiers(name)) & set(case.names) and name not in result.wrong_names:
                result.wrong_names.append(str(name))
    result.missing_names = [name for name in case.names if name not in given]


def run_case(bench: Bench, case: Case, key: str, number: int) -> Result:
    recording, report = bench.data / f"{key}-run{number}.data", bench.data / "report.json"
    command = case.command()
    run_once([bench.c2c, "run", "-o", recording, "--duration", bench.options.duration, "--format", "json",
              "--output-report", report, "--", *command])
    findings = json.loads(report.read_text())["findings"]
    # Of a program with several problems, the stated verdict is that of the first name.
    findings.sort(key=lambda one: one["object"]["name"] not in case.names[:1])
    result = Result(key, findings[0]["verdict"] if findings else None, sum(one["cost_percent"] for one in findings))
    if case.verdict and case.names and findings:
        judge_names(case, findings, result)
        if bench.options.folder != ".":
            result.wrong_names = []  # their first lines name only the fields that matter
    if case.has_twin and case.build == str(Build()) and number < bench.options.timed_runs:
        result.seconds = cpu_seconds(command)
    if result.verdict == case.verdict and not result.missing_names and not result.wrong_names:
        recording.unlink()
    else:
        print(f"{recording}: {result.verdict or 'no finding'}; names missing {result.missing_names}, "
              f"wrong {result.wrong_names}", file=sys.stderr)
    return result


def gather(bench: Bench, chosen: list[Case]) -> dict[Case, list[Result]]:
    deadline, log = time.monotonic() + bench.options.seconds, bench.data / "accuracy.jsonl"
    log.touch()
    earlier = [Result(**json.loads(line)) for line in log.read_text().splitlines()]
    keys = {case: f"{case.program}-{case.build}{'-fixed' * case.fixed}-x{bench.options.scale:g}" for case in chosen}
    results = {case: [result for result in earlier if result.key == key] for case, key in keys.items()}
    for number in range(bench.runs):
        for case in chosen:
            if len(results[case]) <= number and time.monotonic() < deadline:
                results[case].append(run_case(bench, case, keys[case], number))
                with log.open("a") as out:
                    print(json.dumps(asdict(results[case][-1])), file=out)
    return results


Runs = list[tuple[Case, Result]]


def share(runs: Runs, holds: Callable[[Case, Result], object]) -> str:
    return f"{sum(bool(holds(*run)) for run in runs)} of {len(runs)}" if runs else ""


def counts(runs: Runs) -> list[str]:
    faulty = [(case, result) for case, result in runs if case.verdict]
    reported = [(case, result) for case, result in faulty if result.verdict]
    return [share(faulty, lambda case, result: result.verdict == case.verdict),
            share(faulty, lambda case, result: result.verdict != case.verdict).partition(" ")[0],
            share([run for run in runs if not run[0].verdict], lambda _, result: result.verdict),
            share(reported, lambda _, result: not result.missing_names),
            share(reported, lambda _, result: result.wrong_names).partition(" ")[0]]


def gain(runs: Runs) -> list[str]:
    """The cost that c2c claims, the time that the fix saves, and its speed-up: medians of the default build."""
    before, after = ([result for case, result in runs if result.seconds and case.fixed == fixed] for fixed in (0, 1))
    if not before or not after:
        return ["", "", ""]
    slow, fast = (statistics.median(result.seconds or 0 for result in results) for results in (before, after))
    return [f"{statistics.median(result.cost for result in before):.0f}%", f"{1 - fast / slow:.0%}",
            f"{slow / fast:.1f}"]


def run(bench: Bench) -> None:
    chosen = list(cases(bench, bench.options))
    for case in chosen:
        try:
            case.command()
        except (OSError, subprocess.CalledProcessError) as error:
            raise SystemExit(f"cannot build {case.program}: {error}")
    if bench.options.build_only:
        return
    results = gather(bench, chosen)
    runs = [(case, result) for case in chosen for result in results[case]]
    rows = []
    for program in dict.fromkeys(case.program for case in chosen):
        own = [run for run in runs if run[0].program == program]
        truth = next(case.verdict for case in chosen if case.program == program)
        rows.append([program, truth or "none", *counts(own), *gain(own)])
    print_table(["Program", "Truth", "Found", "Missed", "Falsely accused", "All names", "Wrong names", "Claimed cost",
                 "CPU time saved", "Speed-up"], [*rows, ["all", "", *counts(runs), "", "", ""]])
    for case in chosen:
        misses = [result for result in results[case] if result.verdict != case.verdict]
        if misses:
            print(f"{misses[0].key}: the wrong verdict in {len(misses)} of {len(results[case])} runs")
    if missing := sum(max(bench.runs - len(results[case]), 0) for case in chosen):
        print(f"{missing} runs are still to be made.")
