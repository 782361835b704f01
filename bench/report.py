"""`c2c report` beside `perf c2c report`, on 1M PEBS samples."""

from pathlib import Path

from support import pebs

from .harness import Bench, print_table


def run(bench: Bench) -> None:
    plain = bench.recording("pebs-1m", lambda path: pebs.write(path, samples=1_000_000))
    chains = bench.recording("pebs-1m-chains", lambda path: pebs.write(path, samples=1_000_000, callchains=True))
    cases: list[tuple[str, Path, list[str]]] = [
        ("--no-source", plain, ["--no-source"]),
        ("source lines", plain, []),
        ("call chains, --no-source", chains, ["--no-source"]),
    ]
    rows = []
    for case, recording, flags in cases:
        ours = bench.report(recording, *flags)
        perfs = bench.measure(["perf", "c2c", "report", "--stdio", "-i", recording, *flags], runs=1)
        rows.append([case, perfs, ours, f"{perfs.seconds / ours.seconds:.0f}",
                     f"1/{perfs.megabytes / ours.megabytes:.0f}"])
    print_table(["Case", "perf", "c2c", "Times faster", "Memory"], rows)
