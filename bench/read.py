"""`c2c report --no-source` on 10M samples of PEBS and of SPE, beside a plain read."""

from functools import partial

from support import pebs, spe

from .harness import Bench, plain_read, print_table


def run(bench: Bench) -> None:
    rows = []
    for name, write in ("PEBS", pebs.write), ("SPE", spe.write):
        path = bench.recording(f"{name.lower()}-10m", partial(write, samples=10_000_000))
        report = [str(bench.c2c), "report", "--stdio", "--no-source", "-i", str(path)]
        read, ours, alone = bench.compare([plain_read(path), report, [*report, "-j1"]])
        rows.append([name, f"{path.stat().st_size / 1e6:.0f} MB", f"{read.seconds:.3f} s", ours,
                     f"{ours.seconds / read.seconds:.1f}", alone])
    print_table(["10M samples", "File", "Plain read", "c2c", "Times the read", "c2c -j1"], rows)
