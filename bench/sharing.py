"""Verdicts and costs on recordings of a modelled many-core machine, whose truth is known."""

import itertools
import json
import re
import subprocess
from collections import Counter
from typing import Any

from support import sharing

from .harness import Bench, print_table

KINDS = ("pebs", "ibs", "spe")
CROWDS = ((2, 0), (8, 0), (8, 2), (64, 0), (64, 4), (256, 0), (256, 8))  # threads, and sharers if not all
COSTS = (3, 20, 60)


def add_options(group: Any) -> None:
    group.add_argument("--cases", type=re.compile, default="", metavar="REGEX",
                       help="the recordings with such names, as in slots-spe-4of64-20%%")


def run(bench: Bench) -> None:
    made: Counter[tuple[str, str]] = Counter()
    right: Counter[tuple[str, str]] = Counter()
    for shape, kind, (threads, sharers), cost in itertools.product(sharing.SHAPES, KINDS, CROWDS, COSTS):
        case = sharing.Run(shape, kind, threads, sharers, cost)
        if not bench.options.cases.search(str(case)):
            continue
        path = bench.data / "sharing.data"
        truth = sharing.write(path, case)
        result = subprocess.run([bench.c2c, "explain", "-i", path, "--format", "json"], capture_output=True, check=True)
        faults = sharing.faults(truth, json.loads(result.stdout)["findings"])
        made[shape, kind] += 1
        right[shape, kind] += not faults
        if faults:
            print(f"{case}: {'; '.join(faults)}", flush=True)
    print_table(["Shape", *KINDS], [[shape, *(f"{right[shape, kind]} of {made[shape, kind]}" for kind in KINDS)]
                                    for shape in sharing.SHAPES])
