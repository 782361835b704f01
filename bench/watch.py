"""What the watchpoints cost a program, beyond the timer.

A cost of 1% is below the noise in a program's run time. So the programs measure the gaps in their own work. The
pace between the gaps is given only without contention, whose cost varies from run to run."""

import subprocess
from collections.abc import Callable

from .harness import ROOT, Bench, Command, print_table

CASES = {"2 threads on one line": ("counters", "2"), "2,000 threads on one line": ("counters", "2000"),
         "2 threads that only store, each to its own megabyte": ("stores", "2")}
SWITCHING = {"4 threads that often switch": ("20000", "15000")}


def measure(bench: Bench, command: Command, best: Callable[[list[list[float]]], list[float]]) -> list[list[float]]:
    """What the best run printed, without watchpoints and with them. Other work only ever takes time away."""
    record: Command = [bench.c2c, "record", "-N", "--sampler", "timer", "-o", bench.data / "watch.data"]
    commands: list[Command] = [[*record, "--no-watch", "--", *command], [*record, "--", *command]]
    rounds = [[subprocess.check_output(one, stderr=subprocess.DEVNULL).split() for one in commands]
              for _ in range(bench.runs)]
    return [best([list(map(float, words)) for words in runs]) for runs in zip(*rounds)]


def run(bench: Bench) -> None:
    for name in ("interrupted", "switching"):
        source = ROOT / "bench" / "programs" / f"{name}.c"
        subprocess.run(["gcc", "-O2", "-pthread", "-o", bench.data / name, source], check=True)
    rows = []
    for title, arguments in CASES.items():
        (time, pace), (watched_time, watched_pace) = measure(bench, [bench.data / "interrupted", *arguments], max)
        rows.append([title, f"{1 - watched_time / time:.1%}",
                     f"{1 - watched_pace / pace:.1%}" * (arguments[0] == "stores")])
    for title, arguments in SWITCHING.items():
        (time, switches), (watched_time, _) = measure(bench, [bench.data / "switching", *arguments], min)
        rows.append([f"{title}: {switches:,.0f} times a second", f"{1 - time / watched_time:.1%}", ""])
    print_table(["Program", "Time lost", "Slower between the gaps"], rows)
