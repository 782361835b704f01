"""What recording costs a CPU-bound program, and one that switches 100,000 times a second.

A percent is below the noise in a program's run time. So the program does nothing but read the clock, and counts
what is taken from it: its CPU time beyond that work, which interrupts and traps add to, and the recorder's CPU time.
That leaves other programs out, and repeats to within a few tenths of a point. It also leaves out that the
recorder cools the caches, and that some CPUs store more slowly under a watchpoint; `watch` has the latter, and
`managed --part javac` a whole program's time by the clock."""

import argparse
import os
import statistics
import subprocess
import time
from typing import NamedTuple

from .harness import ROOT, Bench, Command, print_table

PROGRAMS: dict[str, list[str]] = {"CPU-bound": [], "switching": ["17000"]}
RECORDERS = ("record", "perf")
BASELINE_SECONDS = 2


class Run(NamedTuple):
    own: float  # CPU time, for each second of work
    recorder: float
    outside: float  # seconds before the program starts and after it ends
    switches: float


def add_options(group: argparse._ArgumentGroup) -> None:
    group.add_argument("--length", type=float, action="append", help="of a run, in seconds (default: 1, 10 and 60)")
    group.add_argument("--load", choices=PROGRAMS, action="append", help="only this program")
    group.add_argument("--recorder", choices=RECORDERS, action="append",
                       help="only this one; perf takes no samples, and records just the switches")


def command_of(bench: Bench, recorder: str) -> Command:
    output = bench.data / "timer.data"
    commands: dict[str, Command] = {
        "record": [bench.c2c, "record", "--sampler", "timer", "-o", output, "--"],
        "perf": ["perf", "record", "--no-bpf-event", "-N", "-e", "dummy", "--switch-events", "-o", output, "--"]}
    return commands[recorder]


def run_once(bench: Bench, recorder: Command, seconds: float, arguments: list[str]) -> Run:
    figures = bench.data / "stolen.txt"
    start = time.perf_counter()
    subprocess.run([*recorder, bench.data / "stolen", figures, str(seconds), *arguments], check=True,
                   capture_output=True, env=os.environ | {"PERF_BUILDID_DIR": str(bench.data / "cache")})
    outside = time.perf_counter() - start - seconds
    worked, own, parent, switches = map(float, figures.read_text().split())
    return Run(own / worked, parent / worked, outside, switches)


def measure(bench: Bench, recorder: str, seconds: float, arguments: list[str]) -> list[str]:
    """The program runs alone before each recording, so that a slow spell of the machine falls on both."""
    pairs = [(run_once(bench, [], min(seconds, BASELINE_SECONDS), arguments),
              run_once(bench, command_of(bench, recorder), seconds, arguments)) for _ in range(bench.runs)]
    own = statistics.median(recorded.own / alone.own - 1 for alone, recorded in pairs)
    parent = statistics.median(recorded.recorder / alone.own for alone, recorded in pairs)
    return [f"{statistics.median(alone.switches for alone, _ in pairs):,.0f}", f"{own:.2%}", f"{parent:.2%}",
            f"{own + parent:.2%}", f"{statistics.median(recorded.outside for _, recorded in pairs):.2f} s"]


def run(bench: Bench) -> None:
    options = bench.options
    subprocess.run(["gcc", "-O2", "-pthread", "-o", bench.data / "stolen", ROOT / "bench/programs/stolen.c"],
                   check=True)
    loads: list[str] = options.load or list(PROGRAMS)
    print_table(["Program", "Recorder", "Seconds", "Switches a second", "In the program", "In the recorder",
                 "Slower by", "Start and end"],
                [[load, recorder, f"{seconds:g}", *measure(bench, recorder, seconds, PROGRAMS[load])]
                 for load in loads for recorder in options.recorder or RECORDERS
                 for seconds in options.length or (1, 10, 60) if (load, recorder) != ("CPU-bound", "perf")])
