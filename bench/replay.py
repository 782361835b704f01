"""Judges the recordings of `corpus` again, and compares each result with the truth and with what the twin saved.

It records a corpus first if the data directory has none, and takes --only as the accuracy benchmark does.

A faulty program is right if its first finding has the stated verdict; one whose source states a cost, if its findings
cost at most twice that. A control is right without findings. A twin may keep the true sharing of a mixed program, and
a little of it in its queue or barrier. A cost is compared with the saving where the twin only moves data, and is near
if neither is over twice the other."""

import json
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

from . import corpus
from .corpus import Entry
from .harness import Bench, print_table

REMNANT = 5  # the percent of true sharing that a twin may keep
MODES = {"watched": True, "unwatched": False}


def add_options(group: Any) -> None:
    group.add_argument("--mode", choices=MODES, help="only the recordings with watchpoints, or those without")
    group.add_argument("--faults", action="store_true", help="list only the programs with something wrong")


@dataclass(frozen=True)
class Judgement:
    verdict: str | None
    cost: float  # of all findings, in percent; of a mixed program, the false part
    is_right: bool
    is_near: bool | None

    def cells(self) -> list[str]:
        result = "WRONG" if not self.is_right else "far" if self.is_near is False else "right"
        return [self.verdict or "none", f"{self.cost:.1f}%", result]


def is_excused(entry: Entry, finding: Any) -> bool:
    is_true = finding["verdict"] == "true-sharing"
    return entry.is_twin and is_true and (entry.truth in ("mixed", "any") or finding["cost_percent"] < REMNANT)


def judge(entry: Entry, findings: list[Any]) -> Judgement:
    # Of a program with several problems, the stated verdict is that of the first name.
    findings = sorted(findings, key=lambda one: one["object"].get("name") not in entry.names[:1])
    verdict = findings[0]["verdict"] if findings else None
    is_mixed = entry.truth == "mixed" and not entry.is_twin
    cost = sum(one["cost_percent"] * ((one.get("false_share") or 0) if is_mixed else 1) for one in findings)
    if entry.is_twin or not entry.truth:
        return Judgement(verdict, cost, all(is_excused(entry, finding) for finding in findings), None)
    if entry.stated_cost is not None:
        return Judgement(verdict, cost, cost <= 2 * entry.stated_cost, None)
    is_right = verdict == entry.truth or (entry.truth == "any" and verdict is not None)
    if entry.saving is None or entry.truth not in ("false-sharing", "mixed"):
        return Judgement(verdict, cost, is_right, None)
    return Judgement(verdict, cost, is_right, entry.saving / 2 <= cost <= 2 * entry.saving)


def replay(bench: Bench, entry: Entry, watched: bool) -> Judgement:
    path = entry.recording(bench.data, watched)
    done = subprocess.run([bench.c2c, "explain", "-j1", "--format", "json", "-i", path], capture_output=True, text=True)
    if done.returncode:
        print(f"{path}: explain ended with status {done.returncode}: {done.stderr.strip()}")
        return Judgement("failed", 0, False, None)
    return judge(entry, json.loads(done.stdout)["findings"])


def count(results: list[bool | None]) -> str:
    return f"{results.count(True)} of {len(results) - results.count(None)}"


def totals(entries: list[Entry], judgements: list[Judgement]) -> list[str]:
    kinds = ["twin" if entry.is_twin else "faulty" if entry.truth else "control" for entry in entries]
    return [*(count([one.is_right for kind, one in zip(kinds, judgements) if kind == wanted])
              for wanted in ("faulty", "control", "twin")), count([one.is_near for one in judgements])]


def run(bench: Bench) -> None:
    if not corpus.entries(bench.data):
        corpus.run(bench)
    entries = sorted((entry for entry in corpus.entries(bench.data) if bench.options.only.search(entry.label)),
                     key=lambda entry: (entry.label, entry.take))
    modes = [bench.options.mode] if bench.options.mode else list(MODES)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        results = {mode: list(pool.map(replay, [bench] * len(entries), entries, [MODES[mode]] * len(entries)))
                   for mode in modes}
    rows = [[entry.label, "none" if entry.is_twin else entry.truth or "none",
             "" if entry.saving is None else f"{entry.saving:.0f}%", *(cell for one in own for cell in one.cells())]
            for entry, *own in zip(entries, *results.values())
            if not bench.options.faults or any(not one.is_right or one.is_near is False for one in own)]
    titles = [title for mode in modes for title in (mode.title(), "Cost", "")]
    print_table(["Program", "Truth", "Saving", *titles], rows)
    print_table(["", "Faults found", "Controls clean", "Twins clean", "Costs near the saving"],
                [[mode, *totals(entries, results[mode])] for mode in modes])
