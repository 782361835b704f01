"""What benchmarks share: recordings made once, timed runs, and tables."""

import argparse
import gc
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
MEMORY_CAP = 8 << 30  # perf c2c would take all that there is

Command = Sequence[str | Path]


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float  # the peak resident set

    def __str__(self) -> str:
        return f"{self.seconds:.3f} s, {self.megabytes:,.0f} MB"


@dataclass(frozen=True)
class Bench:
    c2c: Path
    data: Path  # a directory for recordings and programs
    runs: int
    options: argparse.Namespace  # with those that the benchmarks add

    def recording(self, name: str, write: Callable[[Path], object]) -> Path:
        """The file of that name in `data`. If it is not there yet, `write` makes it at the path that it is given."""
        path = self.data / f"{name}.data"
        if not path.exists():
            print(f"generating {path}", file=sys.stderr)
            gc.disable()
            write(path.with_suffix(".part"))
            gc.enable()
            path.with_suffix(".part").rename(path)
        return path

    def measure(self, command: Command, runs: int | None = None) -> Cost:
        return self.compare([command], runs)[0]

    def compare(self, commands: Sequence[Command], runs: int | None = None) -> list[Cost]:
        """The medians of several runs, after one that warms the caches; or just one run, if that is asked for. The
        commands take turns, so that a slow spell of the machine falls on all."""
        runs = runs or self.runs
        rounds = [[run_once(command) for command in commands] for _ in range(runs + (runs > 1))][-runs:]
        return [Cost(statistics.median(cost.seconds for cost in costs),
                     statistics.median(cost.megabytes for cost in costs)) for costs in zip(*rounds)]

    def report(self, recording: Path, *flags: str) -> Cost:
        return self.measure([self.c2c, "report", "--stdio", "-i", recording, *flags])


def plain_read(path: Path) -> Command:
    """Reading a file from the page cache, and doing nothing with it."""
    return ["dd", f"if={path}", "of=/dev/null", "bs=128k"]


def run_once(command: Command) -> Cost:
    """Runs a command, which must succeed, and drops its output. GNU time starts it, since a child of Python would
    inherit Python's peak memory."""
    with tempfile.NamedTemporaryFile("r") as peak:
        timed: Command = ["time", "-f", "%M", "-o", peak.name, *command]
        start = time.perf_counter()
        done = subprocess.run(timed, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
        seconds = time.perf_counter() - start
        if done.returncode:
            raise SystemExit(f"{' '.join(map(str, command))} failed:\n{done.stderr.decode(errors='replace')}")
        return Cost(seconds, int(peak.read()) * 1024 / 1e6)


def cap_memory() -> None:
    """For this process and all that it starts."""
    hard = resource.getrlimit(resource.RLIMIT_DATA)[1]
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP if hard < 0 else min(MEMORY_CAP, hard), hard))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """As Markdown, for docs/benchmarks.md."""
    cells = [list(header), *([str(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells)]
    cells.insert(1, ["-" * width for width in widths])
    for row in cells:
        print("| " + " | ".join(cell.ljust(width) for cell, width in zip(row, widths)) + " |")
    print(flush=True)
