"""What `c2c top` takes from a CPU-bound program, with its own analysis; and its memory as time passes."""

import statistics
import subprocess
import time
from pathlib import Path
from typing import Any

from .harness import ROOT, Bench, Command, print_table

SECONDS = 30
MINUTES = [3, 30]


def overhead(bench: Bench, top: Command) -> None:
    program = bench.data / "stolen"
    subprocess.run(["gcc", "-O2", "-g", "-pthread", "-o", program, ROOT / "bench/programs/stolen.c"], check=True)

    def shares(watcher: Command, seconds: int) -> list[float]:
        """Of the program's work: the CPU time in its gaps, and that of its parent."""
        figures = bench.data / "stolen.txt"
        subprocess.run([*watcher, program, figures, str(seconds)], check=True, capture_output=True)
        work, cpu_time, parent, _ = map(float, figures.read_text().split())
        return [cpu_time / work - 1, parent / work]

    rounds = [shares([], SECONDS // 3) + shares(top, SECONDS) for _ in range(bench.runs)]
    alone, _, watched, own = (statistics.median(column) for column in zip(*rounds))
    print_table(["Two busy threads", "In the program", "In c2c", "Together"],
                [[f"{SECONDS} s", *(f"{share:.2%}" for share in (watched - alone, own, watched - alone + own))]])


def memory(bench: Bench, top: Command) -> None:
    program = bench.data / "coming_and_going"
    subprocess.run(["gcc", "-O2", "-g", "-pthread", "-o", program, ROOT / "bench/programs/coming_and_going.c"],
                   check=True)
    with subprocess.Popen([*top, program], stderr=subprocess.DEVNULL) as watcher:
        began, rows = time.monotonic(), []
        for minutes in MINUTES:
            time.sleep(began + 60 * minutes - time.monotonic())
            status = Path(f"/proc/{watcher.pid}/status").read_text().split()
            rows.append([minutes, f"{int(status[status.index('VmRSS:') + 1]) * 1024 / 1e6:.1f} MB"])
        watcher.terminate()
    print_table(["Minutes", "Resident"], rows)


def add_options(group: Any) -> None:
    group.add_argument("--top-memory", action="store_true", help=f"also watch the memory for {MINUTES[-1]} minutes")


def run(bench: Bench) -> None:
    top: Command = [bench.c2c, "top", "--sampler", "timer", "--output-report", bench.data / "top.prom", "--"]
    overhead(bench, top)
    if bench.options.top_memory:
        memory(bench, top)
