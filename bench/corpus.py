"""Records each workload and its twin, with watchpoints and without, and times what the twin saves.

The data directory keeps the programs, the recordings and corpus.jsonl, which lists them, so that `replay` can judge
them again with any build. Only what is missing there is recorded. It takes --only and --build-only as the accuracy
benchmark does."""

import json
import shutil
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from support.managed import managed_workloads
from support.workloads import workloads

from .gain import NO_FIXED_WORK, cpu_seconds, takes_scale
from .harness import Bench, Command

FOLDERS = [".", "hard", "light", "verdicts"]
SECONDS = "0.4"  # of a recording
TWIN_SCALE, TIMED_SCALE = "4", "0.4"  # a twin is faster, and must fill its recording
JAVA_PERCENT = 25


def add_options(group: Any) -> None:
    group.add_argument("--takes", type=int, default=1, help="how often each program is recorded (default: 1)")
    group.add_argument("--full-takes", type=int, default=3, metavar="N",
                       help="how many of them have the twin and its saving too (default: 3)")
    group.add_argument("--unseen", action="store_true", help="the programs of tests/workloads/unseen instead")


@dataclass(frozen=True)
class Entry:
    """One take of a program or its twin. `saving` is the percentage of the CPU time that the twin saved."""

    program: str
    truth: str | None  # of the program, also for its twin
    names: list[str]
    stated_cost: float | None = None
    is_twin: bool = False
    take: int = 0
    saving: float | None = None

    @property
    def label(self) -> str:
        return self.program + "-twin" * self.is_twin

    def recording(self, directory: Path, watched: bool) -> Path:
        return directory / f"{self.label}-{self.take}{'' if watched else '-unwatched'}.data"


@dataclass(frozen=True)
class Subject:
    entry: Entry
    options: list[str]  # of c2c record
    command: Command
    twin: Command | None
    timed: tuple[Command, Command] | None  # the program and its twin, doing the same work


def native_subjects(bench: Bench) -> Iterator[Subject]:
    programs = bench.data / "programs"
    programs.mkdir(exist_ok=True)
    for folder in ["unseen"] if bench.options.unseen else FOLDERS:
        for name, workload in workloads(folder).items():
            if not bench.options.only.search(name):
                continue
            entry = Entry(name, workload.verdict, list(workload.names), workload.stated_cost)
            program = workload.build(programs)
            if not workload.has_twin:
                yield Subject(entry, ["--duration", SECONDS], [program], None, None)
                continue
            twin, scales = workload.build(programs, fixed=True), takes_scale(workload)
            timed = ([program, *[TIMED_SCALE] * scales], [twin, *[TIMED_SCALE] * scales])
            yield Subject(entry, ["--duration", SECONDS], [program], [twin, *[TWIN_SCALE] * scales],
                          None if name in NO_FIXED_WORK else timed)


def java_subjects(bench: Bench) -> Iterator[Subject]:
    for name, workload in managed_workloads().items():
        if bench.options.only.search(name) and not bench.options.unseen and shutil.which("java"):
            command = workload.java_command(bench.data / "programs", percent=JAVA_PERCENT)
            twin = [*command, "fixed"] if workload.verdict and workload.has_twin else None
            has_fixed_work = "Workers.race" not in workload.source.read_text()
            yield Subject(Entry(name, workload.verdict, list(workload.names)), [], command, twin,
                          (command, twin) if twin and has_fixed_work else None)


def record(bench: Bench, entry: Entry, options: list[str], command: Command) -> None:
    for watched in True, False:
        path = entry.recording(bench.data, watched)
        done = subprocess.run([bench.c2c, "record", "-q", "-N", "-o", path, *options, *["--no-watch"] * (not watched),
                               "--", *command], stdin=subprocess.DEVNULL, capture_output=True, text=True)
        if done.returncode:
            print(f"{entry.label} ended with status {done.returncode}: {done.stderr}", file=sys.stderr)
        for earlier in bench.data.glob(f"{path.name}.old*"):
            earlier.unlink()


def take(bench: Bench, subject: Subject, number: int) -> list[Entry]:
    entry = replace(subject.entry, take=number)
    record(bench, entry, subject.options, subject.command)
    if number >= bench.options.full_takes:
        return [entry]
    if subject.timed:
        slow, fast = map(cpu_seconds, subject.timed)
        entry = replace(entry, saving=round(100 * (1 - fast / slow), 1))
    if not subject.twin:
        return [entry]
    twin = replace(entry, is_twin=True, saving=None, stated_cost=None)
    record(bench, twin, subject.options, subject.twin)
    return [entry, twin]


def entries(directory: Path) -> list[Entry]:
    index = directory / "corpus.jsonl"
    return [Entry(**json.loads(line)) for line in index.read_text().splitlines()] if index.exists() else []


def run(bench: Bench) -> None:
    try:
        subjects = [*native_subjects(bench), *java_subjects(bench)]
    except (OSError, subprocess.CalledProcessError) as error:
        raise SystemExit(f"cannot build a program: {error}")
    known = {(entry.program, entry.take) for entry in entries(bench.data)}
    for number in range(0 if bench.options.build_only else bench.options.takes):
        for subject in subjects:
            if (subject.entry.program, number) not in known:
                lines = "".join(json.dumps(asdict(entry)) + "\n" for entry in take(bench, subject, number))
                with (bench.data / "corpus.jsonl").open("a") as index:
                    index.write(lines)
    print(f"{bench.data} holds {len(list(bench.data.glob('*.data')))} recordings.\n")
