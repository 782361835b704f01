"""The timer sampler's addresses against the truth, in real programs that are single-stepped."""

import sys

from support import stepping
from support.workloads import DIRECTORY

from .harness import Bench, print_table

BURSTS, STEPS, PAUSE = 30, 1000, 0.01
PYTHON_WORK = "import json, re\nwhile True: json.loads(json.dumps({i: re.sub('1', '2', str(i)) for i in range(999)}))"


def run(bench: Bench) -> None:
    checker = bench.c2c.parent / "tests" / "check_steps"
    if not checker.exists():
        raise SystemExit(f"{checker} is missing: build it with `scripts/test`")
    programs = {
        "xz": ["xz", "-c", *[sys.executable] * 10],
        "python3": [sys.executable, "-c", PYTHON_WORK],
        "clang": ["clang++", "-O2", "-S", "-o", "-", str(DIRECTORY / "running_means.cc")],
    }
    rows = []
    for name, command in programs.items():
        path = bench.data / f"steps-{name}.data"
        stepping.step_x86_64(path, command, STEPS, [PAUSE] * BURSTS)
        counts = stepping.judge(checker, path)
        certain = counts["sampled_right"] + counts["nearby_right"] - counts["inferred_right"] + counts["wrong"]
        inferred = counts["inferred_right"] + counts["inferred_at_another_time"] + counts["inferred_wrong"]
        rows.append([name, f"{counts['sampled_right'] / counts['uses_memory']:.0%}", f"{certain:,}", counts["wrong"],
                     f"{inferred:,}", counts["inferred_at_another_time"], counts["inferred_wrong"]])
    print_table(["Program", "Sampled accesses found", "Computed", "Wrong", "Inferred", "Made at another time",
                 "Never seen made"], rows)
