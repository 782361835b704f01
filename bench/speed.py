"""`report` and `explain` on 10M samples, beside release 0.1.0 and a plain read."""

import argparse
import os
import subprocess
from functools import partial
from pathlib import Path

from support import pebs, spe
from support.workloads import Build, workloads

from .explain import repeat_timer_samples
from .harness import ROOT, Bench, plain_read, print_table

BASELINE = "5818396"
MILLION = 1_000_000
REPORT = ["report", "--stdio", "--no-source"]


def add_options(group: argparse._ArgumentGroup) -> None:
    group.add_argument("--baseline", type=Path, metavar="C2C", help=f"a build of commit {BASELINE} (default: build it)")
    group.add_argument("--timer-millions", type=int, default=10, metavar="N",
                       help="timer samples, at nearly 500 MB a million (default: 10)")
    group.add_argument("--timed", default="", metavar="TEXT", help="only the cases with this in their names")


def build_baseline(directory: Path) -> Path:
    """From the repository's history, which a shallow clone lacks."""
    c2c = directory / "build" / "c2c"
    if not c2c.exists():
        archive = subprocess.run(["git", "-C", ROOT, "archive", BASELINE], stdout=subprocess.PIPE)
        if archive.returncode:
            raise SystemExit(f"commit {BASELINE} is not in this clone: name a build of it with --baseline")
        directory.mkdir(exist_ok=True)
        subprocess.run(["tar", "-xC", directory], input=archive.stdout, check=True)
        subprocess.run([directory / "scripts" / "build"], env=os.environ | {"BUILD_DIR": "build"}, check=True)
    return c2c


def write_timer(bench: Bench, path: Path) -> None:
    program = workloads()["word_count"].build(bench.data, Build(level=2))
    repeat_timer_samples(bench, [program], path, bench.options.timer_millions * MILLION)


def run(bench: Bench) -> None:
    baseline = bench.options.baseline or build_baseline(bench.data / "baseline")
    writers = {
        "PEBS": ("pebs-10m", partial(pebs.write, samples=10 * MILLION)),
        "SPE": ("spe-10m", partial(spe.write, samples=10 * MILLION)),
        "timer": (f"timer-{bench.options.timer_millions}m", partial(write_timer, bench)),
    }
    cases = [(REPORT, "PEBS", 1.7), (REPORT, "SPE", 1.7),
             (["explain"], "PEBS", 5), (["explain"], "SPE", 5), (["explain"], "timer", 3)]
    rows = []
    for command, sampler, aim in cases:
        case = f"{command[0]}, {sampler}"
        if bench.options.timed not in case:
            continue
        path = bench.recording(*writers[sampler])
        read, before, now = bench.compare([plain_read(path), *([c2c, *command, "-i", path]
                                                               for c2c in (baseline, bench.c2c))])
        rows.append([case, f"{path.stat().st_size / 1e6:,.0f} MB", before, now, f"{before.seconds / now.seconds:.2f}",
                     aim, f"{now.seconds / read.seconds:.1f}"])
    print_table(["Case", "File", BASELINE, "Now", "Times faster", "Aim", "Plain reads"], rows)
