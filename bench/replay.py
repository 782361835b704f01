"""Judges the recordings of `corpus` again, and compares each result with the truth and with what the twin saved.

It records a corpus first if the data directory has none, and takes --only as the accuracy benchmark does.

A faulty program is right if its first finding has the stated verdict; one whose source states a cost, if its findings
cost at most twice that. A control is right without findings. A twin may keep the true sharing of a mixed program, and
a little of it in its queue or barrier. A cost is compared with the saving where the twin only moves data, and is near
if neither is over twice the other. Of several takes, the saving and the cost that is shown are medians."""

import json
import os
import statistics
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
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


def cells(takes: list[Judgement]) -> list[str]:
    if not takes:
        return ["", "", ""]
    wrong, far = sum(not one.is_right for one in takes), sum(one.is_near is False for one in takes)
    faults = [word + f" {times} of {len(takes)}" * (len(takes) > 1)
              for word, times in (("WRONG", wrong), ("far", far)) if times]
    return [statistics.mode(one.verdict or "none" for one in takes),
            f"{statistics.median(one.cost for one in takes):.1f}%", ", ".join(faults) or "right"]


def totals(results: list[tuple[Entry, Judgement]]) -> list[str]:
    kinds = [("twin" if entry.is_twin else "faulty" if entry.truth else "control", one) for entry, one in results]
    return [*(count([one.is_right for kind, one in kinds if kind == wanted])
              for wanted in ("faulty", "control", "twin")), count([one.is_near for _, one in results])]


def takes_by_label(bench: Bench) -> dict[str, list[Entry]]:
    """Each take has its program's median saving."""
    found: dict[str, list[Entry]] = {}
    for entry in corpus.entries(bench.data):
        if bench.options.only.search(entry.label):
            found.setdefault(entry.label, []).append(entry)
    for label, takes in found.items():
        savings = [entry.saving for entry in takes if entry.saving is not None]
        found[label] = [replace(entry, saving=statistics.median(savings) if savings else None) for entry in takes]
    return dict(sorted(found.items()))


def run(bench: Bench) -> None:
    if not corpus.entries(bench.data):
        corpus.run(bench)
    programs = takes_by_label(bench)
    results: dict[str, list[tuple[Entry, Judgement]]] = {}
    for mode in [bench.options.mode] if bench.options.mode else MODES:
        entries = [entry for takes in programs.values() for entry in takes
                   if entry.recording(bench.data, MODES[mode]).exists()]
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            results[mode] = list(zip(entries, pool.map(partial(replay, bench, watched=MODES[mode]), entries)))
    rows = []
    for label, (first, *_) in programs.items():
        own = [[one for entry, one in pairs if entry.label == label] for pairs in results.values()]
        if not bench.options.faults or any(not one.is_right or one.is_near is False for takes in own for one in takes):
            rows.append([label, "none" if first.is_twin else first.truth or "none",
                         "" if first.saving is None else f"{first.saving:.0f}%",
                         *(cell for takes in own for cell in cells(takes))])
    titles = [title for mode in results for title in (mode.title(), "Cost", "")]
    print_table(["Program", "Truth", "Saving", *titles], rows)
    print_table(["", "Faults found", "Controls clean", "Twins clean", "Costs near the saving"],
                [[mode, *totals(pairs)] for mode, pairs in results.items()])
