"""How often each program of tests/workloads/kernel gets its names, and what its twin saves. It takes root.

It takes --only as the accuracy benchmark does. The names may be in several of the kernel's findings. A twin is clean if
none of its findings has one of the fields or structs."""

import json
import re
import statistics
import subprocess
from typing import Any

from support.workloads import workloads

from .gain import cpu_seconds
from .harness import Bench, Command, print_table

SECONDS = "0.4"


def kernel_findings(bench: Bench, command: Command) -> list[Any]:
    report = bench.data / "report.json"
    subprocess.run([bench.c2c, "run", "-q", "--duration", SECONDS, "-o", bench.data / "kernel.data", "--output-report",
                    report, "--", *command], stdin=subprocess.DEVNULL, capture_output=True)
    return [one for one in json.loads(report.read_text())["findings"] if one["object"]["kind"] == "kernel"]


def words_of(findings: list[Any]) -> set[str]:
    accesses = [access for finding in findings for access in finding["accesses"]]
    texts = [*(finding["object"]["title"] for finding in findings), *(access["field"] for access in accesses),
             *(stack["frames"][stack["caller"]]["function"] for access in accesses for stack in access["stacks"])]
    return set(re.findall(r"\w+", " ".join(filter(None, texts))))


def run(bench: Bench) -> None:
    rows = []
    for name, workload in workloads("kernel").items():
        if not bench.options.only.search(name):
            continue
        program, twin = workload.build(bench.data), workload.build(bench.data, fixed=True)
        runs = [(kernel_findings(bench, [program]), kernel_findings(bench, [twin])) for _ in range(bench.runs)]
        savings = [1 - cpu_seconds([twin]) / cpu_seconds([program]) for _ in range(min(bench.runs, 5))]
        named = sum(set(workload.names) <= words_of(own) for own, _ in runs)
        clean = sum(not set(workload.names[:-1]) & words_of(twins) for _, twins in runs)
        cost = statistics.median(sum(one["cost_percent"] for one in own) for own, _ in runs)
        rows.append([name, f"{named} of {len(runs)}", f"{clean} of {len(runs)}", f"{cost:.0f}%",
                     f"{100 * statistics.median(savings):.0f}%",
                     runs[0][0][0]["object"]["title"] if runs[0][0] else ""])
    print_table(["Program", "Named", "Twin clean", "Cost", "The twin saves", "First finding"], rows)
