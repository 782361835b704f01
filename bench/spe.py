"""`c2c report --no-source` on 1M Arm SPE records, beside perf."""

from functools import partial

from support import spe

from .harness import Bench, print_table


def run(bench: Bench) -> None:
    path = bench.recording("spe-1m", partial(spe.write, samples=1_000_000))
    ours = bench.report(path, "--no-source")
    perfs = bench.measure(["perf", "c2c", "report", "--stdio", "-i", path, "--no-source"], runs=1)
    print_table(["Records", "perf", "c2c", "Times faster", "Memory"],
                [["1M", perfs, ours, f"{perfs.seconds / ours.seconds:.0f}",
                  f"1/{perfs.megabytes / ours.megabytes:.0f}"]])
