"""`c2c report --no-source` on 1M and 10M PEBS samples of the same lines, beside a plain read."""

from functools import partial

from support import pebs

from .harness import Bench, print_table


def run(bench: Bench) -> None:
    rows, costs = [], []
    for millions in (1, 10):
        recording = bench.recording(f"pebs-{millions}m", partial(pebs.write, samples=millions * 1_000_000))
        read = bench.plain_read(recording)
        costs.append(bench.report(recording, "--no-source"))
        rows.append([f"{millions}M", f"{recording.stat().st_size / 1e6:.0f} MB", f"{read.seconds:.3f} s", costs[-1],
                     f"{costs[-1].seconds / read.seconds:.1f}", bench.report(recording, "--no-source", "-j1")])
    print_table(["Samples", "File", "Plain read", "c2c", "Times the read", "c2c -j1"], rows)
    print(f"Ten times the samples take {costs[1].seconds / costs[0].seconds:.1f} times the time "
          f"and {costs[1].megabytes / costs[0].megabytes:.2f} times the memory.\n")
