"""What the patch of each workload saves, and what `c2c fix` does, beside what its hand-made twin saves.

`c2c fix` gets `--check true`, so it also tries the edits that are not proven."""

import os
import re
import shlex
import shutil
import statistics
import subprocess
import sys
from pathlib import Path
from typing import Any

from support.workloads import NEEDS_HEAP_LOG, NO_LAYOUT_MENDS, Workload, crate_flags, workloads

from .gain import NO_FIXED_WORK, cpu_seconds, takes_scale
from .harness import Bench, print_table, run_once

FOLDERS = [".", "hard", "light", "verdicts", "fixes", "unseen"]
SCALE = "0.4"
NOISE = 0.1  # of the time


def add_options(group: Any) -> None:
    group.add_argument("--patched", type=re.compile, default="", metavar="REGEX", help="the programs with such names")


def git(directory: Path, *arguments: str, patch: bytes | None = None) -> None:
    subprocess.run(["git", "-c", "user.name=bench", "-c", "user.email=bench@localhost", *arguments], input=patch,
                   cwd=directory, check=True, stdout=subprocess.DEVNULL)


def build_changed(workload: Workload, top: Path, name: str) -> Path | None:
    """The program as the source stands, which is then put back. None if that has not changed."""
    if not subprocess.run(["git", "diff", "--quiet"], cwd=top).returncode:
        return None
    (top / name).mkdir()
    program = Path(workload.build(top / name))
    (top / f"{name}.diff").write_bytes(subprocess.check_output(["git", "diff"], cwd=top))
    git(top, "checkout", "-q", ".")
    return program


def apply_patch(bench: Bench, workload: Workload, top: Path, command: list[Any]) -> None:
    run_once([bench.c2c, "record", "--duration", "0.6", "-o", top / "perf.data",
              *["--heap"] * (workload.name in NEEDS_HEAP_LOG), "--", *command])
    patch = subprocess.run([bench.c2c, "explain", "--format", "patch"], cwd=top, capture_output=True, check=True).stdout
    if patch:
        git(top, "apply", patch=patch)


def run_fix(bench: Bench, workload: Workload, top: Path, arguments: list[str]) -> None:
    crate = workload.stated("crate")
    build = [*workload.command(top / "tried"), *(crate_flags(crate, top) if crate else [])]
    with (top / "fix.txt").open("w") as log:
        subprocess.run([bench.c2c, "fix", "--build", shlex.join(map(str, build)), "--check", "true",
                        *["--heap"] * (workload.name in NEEDS_HEAP_LOG), "--", top / "tried", *arguments],
                       cwd=top, stdout=log, stderr=log, env=os.environ | {"GO111MODULE": "off"})


def measure(bench: Bench, original: Workload) -> list[str]:
    top = bench.data / "patch" / original.name
    shutil.rmtree(top, ignore_errors=True)
    workload, arguments = original.copied_to(top), [SCALE] * takes_scale(original)
    for command in ["init", "-q"], ["add", "."], ["commit", "-m", "As it was"]:
        git(top, *command)
    program, twin = workload.build(top), workload.build(top, fixed=True)
    apply_patch(bench, workload, top, [program, *arguments])
    patched = build_changed(workload, top, "patched")
    run_fix(bench, workload, top, arguments)
    programs = [program, twin, patched, build_changed(workload, top, "mended")]
    rounds = [[cpu_seconds([one, *arguments]) if one else 0 for one in programs] for _ in range(bench.runs)]
    before, best, plain, mended = (float(statistics.median(times)) for times in zip(*rounds))
    part = (before - (mended or before)) / (before - best) if best < (1 - NOISE) * before else None
    faults = ["the patch is slower"] * (plain > (1 + NOISE) * before) + ["short"] * (part is not None and part < 0.8)
    return [workload.name, *(f"{time:.2f} s" if time else "no edit" for time in (before, best, plain, mended)),
            "the twin saves little" if part is None else f"{100 * part:.0f}%", ", ".join(faults)]


def run(bench: Bench) -> None:
    os.environ.setdefault("GOCACHE", str(bench.data / "go-cache"))
    chosen = [one for folder in FOLDERS for name, one in workloads(folder).items()
              if one.verdict in ("false-sharing", "mixed") and one.has_twin and one.can_build()
              and name not in {*NO_LAYOUT_MENDS, *NO_FIXED_WORK} and bench.options.patched.search(name)]
    rows = []
    for workload in chosen:
        rows.append(measure(bench, workload))
        print(*rows[-1], sep="  ", file=sys.stderr)
    print_table(["Program", "CPU time", "Twin", "Patch", "`c2c fix`", "Its part of the twin's saving", ""], rows)
