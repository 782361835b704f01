"""How much the timer slows a CPU-bound program, under c2c and under perf."""

import os
import statistics
import subprocess

from .harness import ROOT, Bench, Command, print_table


def run(bench: Bench) -> None:
    program, output = bench.data / "arithmetic", bench.data / "timer.data"
    subprocess.run(["gcc", "-O2", "-pthread", "-o", program, ROOT / "bench/programs/arithmetic.c"], check=True)
    os.environ["PERF_BUILDID_DIR"] = str(bench.data / "cache")
    c2c: Command = [bench.c2c, "record", "--sampler", "timer", "-o", output]
    perf: Command = ["perf", "record", "--no-bpf-event", "-N", "-e", "cpu-clock", "--sample-cpu", "--user-regs",
                     "-o", output]
    words = subprocess.check_output([*c2c, "--dry-run"], text=True).split()
    default = int(words[words.index("sample_freq") + 1])
    rates = [default, default + 1000, default * 2]

    def seconds(recorder: Command) -> float:
        return float(subprocess.check_output([*recorder, program], stderr=subprocess.DEVNULL))

    # Each round takes every case once, so that a drift in the machine's speed affects all alike.
    cases: list[Command] = [[]]
    cases += [[*recorder, "-F", str(rate), "--"] for rate in rates for recorder in (c2c, perf)]
    rounds = [[seconds(case) for case in cases] for _ in range(5 * bench.runs)]
    # Other work only ever adds time, so the lower quartile is steadier than the median.
    plain, *quartiles = [statistics.quantiles(times[case] for times in rounds)[0] for case in range(len(cases))]
    slowdowns = [f"{100 * (quartile / plain - 1):.1f}%" for quartile in quartiles]
    print_table(["Rate", "c2c record", "perf record"],
                [[f"{rate} Hz{' (default)' * (rate == default)}", *slowdowns[2 * row:2 * row + 2]]
                 for row, rate in enumerate(rates)])
    print(f"The program alone takes {plain:.3f} s. Recording `true` takes "
          f"{1000 * bench.measure([*c2c, 'true']).seconds:.0f} ms with c2c and "
          f"{1000 * bench.measure([*perf, 'true']).seconds:.0f} ms with perf.\n")
    del os.environ["PERF_BUILDID_DIR"]
