"""`c2c report --no-source` on Arm SPE records: 1M beside perf, and 10M beside a plain read."""

from functools import partial

from support import spe

from .harness import Bench, print_table


def run(bench: Bench) -> None:
    small, large = (bench.recording(f"spe-{millions}m", partial(spe.write, samples=millions * 1_000_000))
                    for millions in (1, 10))
    ours = bench.report(small, "--no-source")
    perfs = bench.measure(["perf", "c2c", "report", "--stdio", "-i", small, "--no-source"], runs=1)
    print_table(["Records", "perf", "c2c", "Times faster", "Memory"],
                [["1M", perfs, ours, f"{perfs.seconds / ours.seconds:.0f}",
                  f"1/{perfs.megabytes / ours.megabytes:.0f}"]])

    read, ours = bench.plain_read(large), bench.report(large, "--no-source")
    print_table(["Records", "File", "Plain read", "c2c", "Times the read", "c2c -j1"],
                [["10M", f"{large.stat().st_size / 1e6:.0f} MB", f"{read.seconds:.3f} s", ours,
                  f"{ours.seconds / read.seconds:.1f}", bench.report(large, "--no-source", "-j1")]])
