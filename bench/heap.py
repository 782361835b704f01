"""How much `--heap` slows allocation-heavy programs."""

import subprocess
from pathlib import Path

from .harness import ROOT, Bench, print_table

PROGRAMS: list[tuple[str, str, list[str]]] = [("gcc", "tests/programs/allocates_often.c", []),
                                              ("g++", "bench/programs/churn.cc", ["2"])]


def run(bench: Bench) -> None:
    program, output = bench.data / "allocating", bench.data / "allocating.data"
    record: list[str | Path] = [bench.c2c, "record", "-N", "-o", output]
    rows = []
    for compiler, source, arguments in PROGRAMS:
        subprocess.run([compiler, "-O2", "-g", "-pthread", "-o", program, ROOT / source], check=True)
        command: list[str | Path] = [program, *arguments]
        costs = bench.compare([command, record + command, record + ["--heap"] + command])
        alone, plain, logged = (cost.seconds for cost in costs)
        log = output.with_suffix(".data.heap").stat().st_size
        rows.append([(ROOT / source).name, f"{alone:.2f} s", f"{plain:.2f} s", f"{logged:.2f} s",
                     f"{logged / plain:.1f}", f"{log / 1e6:.0f} MB"])
    print_table(["Program", "Alone", "c2c record", "With --heap", "Ratio", "Log"], rows)
