"""How much `--heap` slows an allocation-heavy program, beside heaptrack."""

import subprocess

from .harness import ROOT, Bench, Command, print_table


def run(bench: Bench) -> None:
    program, output = bench.data / "churn", bench.data / "churn.data"
    subprocess.run(["g++", "-O2", "-g", "-pthread", "-o", program, ROOT / "bench/programs/churn.cc"], check=True)
    recorders: list[Command] = [[bench.c2c, "record", "-N", "--heap", "-o", output],
                                ["heaptrack", "-o", bench.data / "heaptrack"]]
    rows = []
    for threads in ("1", "2"):
        plain = bench.measure([program, threads]).seconds
        costs = [bench.measure([*recorder, program, threads]).seconds for recorder in recorders]
        log = output.with_suffix(".data.heap").stat().st_size
        rows.append([threads, f"{plain:.2f} s", *(f"{cost:.2f} s, {cost / plain:.1f} times" for cost in costs),
                     f"{log / 1e6:.0f} MB"])
    print_table(["Threads", "Alone", "c2c record --heap", "heaptrack", "c2c's log"], rows)
