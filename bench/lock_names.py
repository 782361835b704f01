"""How often each program of tests/workloads/locks gets its lock, its names and a lock's advice, and each control none.

It takes --only as the accuracy benchmark does, and --dotnet as the managed one. C programs that use nothing but libc
run on musl too, if `musl-gcc` is there."""

import json
import re
import shutil
import statistics
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from support.managed import managed_workloads
from support.workloads import Build, workloads

from .harness import Bench, Command, print_table

SECONDS = "0.5"
LOCK_PATTERNS = ("contended-lock", "library-state")
ON_MUSL = ("held_by_both", "control_joins")


def programs(bench: Bench) -> Iterator[tuple[str, tuple[str, ...], Command]]:
    """Each with the names that it must get. A control has none."""
    wanted = bench.options.only.search
    for name, workload in workloads("locks").items():
        if wanted(name):
            yield name, workload.names, [workload.build(bench.data)]
        if wanted(name) and name in ON_MUSL and shutil.which("musl-gcc"):
            yield f"{name}, musl", workload.names, [workload.build(bench.data, Build("musl-gcc"))]
    for name, managed in managed_workloads(".java", "locks").items():
        if wanted(name):
            yield name, managed.names, managed.java_command(bench.data)
    for name, managed in managed_workloads(".cs", "locks").items():
        if wanted(name) and bench.options.dotnet:
            yield name, managed.names, managed.dotnet_command(bench.data, bench.options.dotnet)


def words_of(finding: Any) -> set[str]:
    """Of what the text report shows."""
    parties = (finding["lock"] or {}).get("waiters", []) + (finding["lock"] or {}).get("holders", [])
    texts = [finding["object"]["title"], finding["advice"], *(access["field"] for access in finding["accesses"]),
             *(row["function"] for row in finding["accesses"] + parties)]
    return set(re.findall(r"\w+", " ".join(filter(None, texts))))


def fault_of(names: tuple[str, ...], findings: list[Any]) -> str:
    if not names or not findings:
        return f"accuses {findings[0]['object']['title']}" if findings else "no finding" * bool(names)
    first = findings[0]
    if first["verdict"] != "true-sharing" or first["fix"]["pattern"] not in LOCK_PATTERNS:
        return f"{first['verdict']}, {first['fix']['pattern']}"
    return " ".join(f"lacks {name}" for name in sorted(set(names) - words_of(first)))


def explain(bench: Bench, name: str, command: Command) -> Any:
    """A recording that went wrong is kept."""
    report = bench.data / "report.json"
    subprocess.run([bench.c2c, "run", "-q", "--duration", SECONDS, "-o", bench.data / f"{name}.data", "--format",
                    "json",
                    "--output-report", report, "--", *command], stdin=subprocess.DEVNULL, capture_output=True)
    return json.loads(report.read_text())["findings"]


def run(bench: Bench) -> None:
    rows = []
    for name, names, command in list(programs(bench)):
        runs = [explain(bench, f"{name}-{number}", command) for number in range(bench.runs)]
        faults = [fault_of(names, findings) for findings in runs]
        for number, fault in enumerate(faults):
            for path in [] if fault or not number else Path(bench.data).glob(f"{name}-{number}.data*"):
                path.unlink()
        shares = [f"{statistics.median(sum(one[key] for one in findings) for findings in runs):.0f}%"
                  for key in ("cost_percent", "wait_percent")]
        rows.append([name, f"{faults.count('')} of {len(runs)}", *shares,
                     statistics.mode(filter(None, faults)) if any(faults) else ""])
    print_table(["Program", "Right", "Cost", "Asleep", "Commonest fault"], rows)
