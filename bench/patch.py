"""What the patch of each workload saves, beside what its hand-made twin saves."""

import re
import shutil
import statistics
import subprocess
from pathlib import Path
from typing import Any

from support.workloads import NEEDS_HEAP_LOG, Workload, patchable

from .gain import cpu_seconds
from .harness import Bench, print_table, run_once


def add_options(group: Any) -> None:
    group.add_argument("--patched", type=re.compile, default="", metavar="REGEX", help="the programs with such names")


def build_patched(bench: Bench, workload: Workload, program: Path) -> Path | None:
    """None if the patch is empty."""
    directory = workload.source.parent
    recording = directory / "perf.data"
    run_once([bench.c2c, "record", "--duration", "0.8", "-o", recording,
              *["--heap"] * (workload.name in NEEDS_HEAP_LOG), "--", program])
    patch = subprocess.run([bench.c2c, "explain", "-i", recording, "--format", "patch", "--source-dir", directory],
                           stdout=subprocess.PIPE, check=True).stdout
    if not patch:
        return None
    subprocess.run(["git", "apply"], input=patch, cwd=directory, check=True)
    (directory / "patched").mkdir()
    return Path(workload.build(directory / "patched"))


def measure(bench: Bench, original: Workload) -> list[str]:
    directory = bench.data / "patch" / original.name
    shutil.rmtree(directory, ignore_errors=True)
    workload = original.copied_to(directory)
    program, twin = workload.build(directory), workload.build(directory, fixed=True)
    patched = build_patched(bench, workload, program)
    if not patched:
        return [workload.name, "", "no patch", "", ""]
    rounds = [[cpu_seconds([one]) for one in (program, patched, twin)] for _ in range(bench.runs)]
    before, after, best = (float(statistics.median(times)) for times in zip(*rounds))
    part = f"{100 * (before - after) / (before - best):.0f}%" if best < 0.9 * before else "the twin saves under 10%"
    return [workload.name, f"{before:.2f} s", f"{after:.2f} s", f"{best:.2f} s", part]


def run(bench: Bench) -> None:
    chosen = [one for name, one in patchable().items() if bench.options.patched.search(name) and one.has_twin]
    print_table(["Program", "CPU time", "patched", "twin", "of the twin's saving"],
                [measure(bench, workload) for workload in chosen if workload.can_build()])
