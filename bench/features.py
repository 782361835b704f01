"""Every command and format, the browser's first screen and the page's load, at the usual size and at ten times it."""

import contextlib
import os
import pty
import re
import select
import signal
import subprocess
import tempfile
import termios
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from operator import attrgetter
from pathlib import Path
from typing import Any

from support.browser import Browser

from .harness import Bench, Command, Cost, print_table, run_once
from .scaled_recording import Server, Size, write_pebs, write_timer

USUAL = Size()
SIZES = {
    "usual": USUAL,
    "samples": replace(USUAL, samples=10 * USUAL.samples),
    "findings": replace(USUAL, findings=10 * USUAL.findings),
    "threads": replace(USUAL, threads=10 * USUAL.threads),
    "processes": replace(USUAL, processes=10 * USUAL.processes, threads=80),
    "locks": replace(USUAL, locks=10 * USUAL.locks),
    "classes": replace(USUAL, classes=10 * USUAL.classes),
    "lines": replace(USUAL, lines=10 * USUAL.lines),
    "binary": replace(USUAL, binary="libLLVM*.so.*"),
}
EVERY_FINDING = ["--min-percent", "0.1"]
REPORT_FLAGS = ["--no-source", "--stats", "--show-all", "--function", "-g", "-NN -c pid,tid,iaddr", "--phys"]


def add_options(group: Any) -> None:
    group.add_argument("--features", type=re.compile, default="", metavar="REGEX", help="the rows with such names")
    group.add_argument("--larger", type=re.compile, default="", metavar="REGEX",
                       help=f"the inputs with such names: {', '.join(list(SIZES)[1:])}")


@dataclass(frozen=True)
class Inputs:
    """Each is made when it is first asked for."""

    bench: Bench
    name: str
    saved: set[Path] = field(default_factory=set)  # by this build

    def recording(self, write: Callable[[Server, Path], None]) -> Path:
        return self.bench.recording(f"{self.name}-{write.__name__.removeprefix('write_')}",
                                    lambda path: write(Server(SIZES[self.name], self.bench.data), path))

    def path(self, word: str) -> Path | str:
        """For a word in capitals; any other stands for itself."""
        if word == "SOURCES":
            return SIZES[self.name].program(self.bench.data).parent
        if word in ("TIMER", "PEBS"):
            return self.recording(write_timer if word == "TIMER" else write_pebs)
        if word not in ("JSON", "HTML"):
            return word
        saved = self.bench.data / f"{self.name}.{word.lower()}"
        if saved not in self.saved:
            run_once([self.bench.c2c, "explain", *EVERY_FINDING, "-i", self.path("TIMER"), "--source-dir",
                      self.path("SOURCES"), "--output-report", saved])
            self.saved.add(saved)
        return saved


def formats(bench: Bench, command: str) -> list[str]:
    """Those that the command's help lists, so that a new one is timed too."""
    text = subprocess.run([bench.c2c, command, "--help"], capture_output=True, text=True, check=True).stdout
    listed = re.split(r"\n +-", text.partition("--format FORMAT")[2])[0]
    return [word for word in re.findall(r"[a-z]+", re.sub(r"\([^)]*\)", "", listed)) if word != "or"]


def commands(bench: Bench) -> list[str]:
    """Not `record`, `run` and `top`, which take as long as their target."""
    return [
        *(f"explain -i TIMER --format {name}" for name in formats(bench, "explain")),
        "explain -i TIMER --layout", "explain -i TIMER --time 0%-50%", "explain -i PEBS", "explain -i JSON",
        "explain -i JSON -i JSON", "diff TIMER TIMER",
        *(f"diff JSON JSON --format {name}" for name in formats(bench, "diff")),
        *(f"fix -i TIMER --dry-run --build true --format {name} true" for name in formats(bench, "fix")),
        "report -i PEBS --stdio", *(f"report -i PEBS --stdio {flags}" for flags in REPORT_FLAGS),
        *(f"dump -i PEBS --format {name}" for name in formats(bench, "dump")),
        "dump -i TIMER", "dump -i TIMER --hits", "dump -i TIMER --stats",
    ]


def run_command(inputs: Inputs, command: str) -> Cost:
    name, *words = [inputs.path(word) for word in command.split()]
    if name == "explain":
        words += [*EVERY_FINDING, "--source-dir", inputs.path("SOURCES")]
    with contextlib.chdir(inputs.path("SOURCES")):
        return run_once([inputs.bench.c2c, name, *words])


def open_browser(inputs: Inputs, word: str) -> Cost:
    """Until the key help, which is the last line of the first screen, has come out on a terminal."""
    command: Command = [inputs.bench.c2c, "report", "-i", inputs.path(word)]
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (50, 160))
    start, shown = time.perf_counter(), b""
    with subprocess.Popen(command, stdin=terminal, stdout=terminal, stderr=terminal, start_new_session=True,
                          env=os.environ | {"TERM": "screen"}) as browser:
        while b"quit" not in shown:
            if select.select([screen], [], [], 1)[0]:
                shown += os.read(screen, 1 << 16)
            elif browser.poll() is not None:
                raise SystemExit(f"the browser ended:\n{shown.decode(errors='replace')}")
        seconds = time.perf_counter() - start
        status = Path(f"/proc/{browser.pid}/status").read_text().split()
        browser.send_signal(signal.SIGKILL)
    os.close(screen)
    os.close(terminal)
    return Cost(seconds, int(status[status.index("VmHWM:") + 1]) * 1024 / 1e6)


def load_page(chromium: Browser, inputs: Inputs) -> Cost:
    """Until the first frame is drawn. The memory is the script's heap."""
    chromium.open(inputs.path("HTML"))
    milliseconds, heap = chromium.driver.execute_async_script(
        "requestAnimationFrame(() => setTimeout(() => "
        "arguments[0]([performance.now(), performance.memory.usedJSHeapSize])))")
    return Cost(milliseconds / 1000, heap / 1e6)


def features(bench: Bench) -> Iterator[tuple[str, Callable[[Inputs], Cost]]]:
    for command in commands(bench):
        yield command, lambda inputs: run_command(inputs, command)
    for word in "PEBS", "TIMER", "JSON":
        yield f"the browser's first screen, {word}", lambda inputs: open_browser(inputs, word)
    if bench.options.features.search(title := "the page's load"):
        with tempfile.TemporaryDirectory() as profile:
            chromium = Browser(profile)
            with chromium.driver:
                yield title, lambda inputs: load_page(chromium, inputs)


def run(bench: Bench) -> None:
    """Each figure is the better of two runs, whatever --runs says above that: there are over 300 of them."""
    larger = [name for name in SIZES if name != "usual" and bench.options.larger.search(name)]
    inputs = [Inputs(bench, name) for name in ["usual", *larger]]
    times, memories = [], []
    for title, measure in features(bench):
        if not bench.options.features.search(title):
            continue
        rounds = [[measure(each) for each in inputs] for _ in range(min(bench.runs, 2))]
        usual, *others = [min(costs, key=attrgetter("seconds")) for costs in zip(*rounds)]
        times.append([title, f"{usual.seconds:.3f} s", *(f"{cost.seconds / usual.seconds:.1f}" for cost in others)])
        memories.append([title, f"{usual.megabytes:.0f} MB",
                         *(f"{cost.megabytes / usual.megabytes:.1f}" for cost in others)])
    print(f"The usual input is {USUAL}. The other columns are ratios to it, with ten times as much of one thing.\n")
    print_table(["Time", "usual", *larger], times)
    print_table(["Peak memory", "usual", *larger], memories)
