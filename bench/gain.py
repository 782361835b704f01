"""What `c2c run --gain` promises, against the CPU time that each workload's fixed twin saves.

It takes --only, --scale, --seconds and --build-only as the accuracy benchmark does. Results are kept in the data
directory, and only missing ones are made, so that several short invocations with the same --data add up."""

import json
import os
import re
import statistics
import subprocess
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from support.workloads import DIRECTORY, Workload, workloads

from .harness import Bench, Command, print_table, run_once

PAIRS = 3  # of a program and its twin
ATTEMPTS = 3  # while the scheduler keeps the threads on one CPU
NO_FIXED_WORK = {"polling_reader", "short_threads"}  # a thread runs until it is told to stop, or for a fixed time
TWIN_SCALE = 2  # a twin is several times as fast, and must still run long enough to be judged
OWN_FIXES = {"two_causes": {"tally": "1", "total": "2"}}  # the argument that fixes one finding alone


@dataclass(frozen=True)
class Case:
    """`fixes` has the fixed command for each object, or under "" for all findings. A twin or a control has none."""

    name: str
    command: Command
    fixes: dict[str, Command]


def takes_scale(workload: Workload) -> bool:
    return re.search(r"scaled\(|let scale\b", workload.source.read_text()) is not None


def scale_argument(bench: Bench, workload: Workload, factor: float = 1) -> list[str]:
    return [str(bench.options.scale * factor)] if takes_scale(workload) else []


def cases(bench: Bench) -> Iterator[Case]:
    folders = [".", *(path.name for path in sorted(DIRECTORY.iterdir()) if path.is_dir())]
    for name, workload in (item for folder in folders for item in workloads(folder).items()):
        if not bench.options.only.search(name) or name in NO_FIXED_WORK or (workload.verdict and not workload.has_twin):
            continue
        program, scale = workload.build(bench.data), scale_argument(bench, workload)
        if not workload.verdict:
            yield Case(name, [program, *scale], {})
            continue
        twin = workload.build(bench.data, fixed=True)
        own: dict[str, Command] = {key: [program, argument] for key, argument in OWN_FIXES.get(name, {}).items()}
        yield Case(name, [program, *scale], {"": [twin, *scale], **own})
        yield Case(f"{name}, twin", [twin, *scale_argument(bench, workload, TWIN_SCALE)], {})


def cpu_seconds(command: Command) -> float:
    process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    usage = os.wait4(process.pid, 0)[2]
    process.returncode = 0
    return float(usage.ru_utime + usage.ru_stime)


def measure(bench: Bench, case: Case) -> dict[str, Any]:
    path = bench.data / f"gain-{case.name.replace(', ', '-')}.json"
    for _ in range(ATTEMPTS if case.fixes else 1):
        run_once([bench.c2c, "run", "--gain", "-o", bench.data / "perf.data", "--output-report", path, *case.command])
        report = json.loads(path.read_text())
        if not re.search("busy machine|never ran at once", report["gain_reason"] or ""):
            break
    rounds = [list(map(cpu_seconds, [case.command, *case.fixes.values()])) for _ in range(PAIRS if case.fixes else 0)]
    medians = [statistics.median(times) for times in zip(*rounds)]
    return {"name": case.name, "scale": bench.options.scale, "gain": report["gain"], "reason": report["gain_reason"],
            "findings": [{"name": one["object"]["name"], "percent": one["gain_percent"], "low": one["gain_low"]}
                         for one in report["findings"]],
            "cost": sum(one["cost_percent"] for one in report["findings"]),
            "saved": {key: 100 * (1 - fixed / medians[0]) for key, fixed in zip(case.fixes, medians[1:])}}


def gather(bench: Bench, chosen: list[Case]) -> list[Any]:
    deadline, log = time.monotonic() + bench.options.seconds, bench.data / "gain.jsonl"
    log.touch()
    earlier = map(json.loads, log.read_text().splitlines())
    results = {result["name"]: result for result in earlier if result["scale"] == bench.options.scale}
    for case in sorted(chosen, key=lambda case: not case.fixes):
        if case.name not in results and time.monotonic() < deadline:
            results[case.name] = measure(bench, case)
            with log.open("a") as out:
                print(json.dumps(results[case.name]), file=out)
    return [results[case.name] for case in chosen if case.name in results]


def promised(result: Any, name: str) -> float | None:
    """By the finding of that name, or by all together."""
    if not result["gain"]:
        return None
    if not name:
        return float(result["gain"]["explained_percent"])
    return next((one["percent"] for one in result["findings"] if one["name"] == name), None)


def shown(percent: float | None) -> str:
    return "none" if percent is None else str(round(percent))


def print_fixes(results: list[Any]) -> None:
    rows, errors = [], []
    for result in results:
        for name, saved in result["saved"].items():
            gain = promised(result, name)
            errors.append(None if gain is None else gain - saved)
            whole = [shown(result["cost"]), shown(result["gain"] and result["gain"]["percent"])]
            rows.append([f"{result['name']}, {name}" if name else result["name"], *(["", ""] if name else whole),
                         shown(gain), shown(saved), shown(errors[-1])])
    print_table(["Program", "Cost", "Running at once", "Gain of the findings", "The fix saves", "Error"], rows)
    if sizes := [abs(error) for error in errors if error is not None]:
        print(f"{sum(size <= 10 for size in sizes)} of {len(errors)} are within 10 points, and "
              f"{len(errors) - len(sizes)} have no number. The mean error is {statistics.mean(sizes):.1f} points.")


def print_innocents(results: list[Any]) -> None:
    promises = [result["name"] for result in results if any((one["low"] or 0) >= 0.5 for one in result["findings"])]
    print(f"{len(promises)} of {len(results)} twins and controls are promised a gain.", *promises)
    wholes = [result["gain"] for result in results if result["gain"]]
    if wholes:
        percents = [gain["percent"] for gain in wholes]
        print(f"Running at once costs {len(wholes)} of them from {min(percents):.0f} to {max(percents):.0f}%, which "
              f"is told from zero in {sum(gain['low'] >= 0.5 for gain in wholes)}.")


def run(bench: Bench) -> None:
    chosen = list(cases(bench))
    if bench.options.build_only:
        return
    results = gather(bench, chosen)
    print_fixes([result for result in results if result["saved"]])
    print_innocents([result for result in results if not result["saved"]])
    for result in results:
        if result["reason"]:
            print(f"{result['name']}: {result['reason'].partition(';')[0]}")
    if len(results) < len(chosen):
        print(f"{len(chosen) - len(results)} programs are still to be measured.")
