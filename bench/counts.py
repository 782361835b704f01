"""`c2c report` on over 2^32 samples of one row: a directory whose files are links to one. It takes minutes."""

import os
import struct
import subprocess
import tempfile
import time
from pathlib import Path

from support import pebs, tables
from support.perfdata import MISC_USER, Feature, Machine, Record, Writer

from .harness import Bench, print_table

SAMPLES_PER_FILE = 10_000_000
FILES = 430
LATENCY = 300


def write_directory(directory: Path) -> None:
    with Writer(directory / "data", pebs.events(), Machine.even(2, 1)) as out:
        out.feature(Feature["DIR_FORMAT"], out.words([1]))
        pebs.Workload(cpus=2).write_process(out)
    layout = struct.Struct("<IHH QQiiQQiIQ QQQ")
    sample = layout.pack(Record["SAMPLE"], MISC_USER, layout.size, 1, pebs.TEXT, pebs.PID, pebs.PID,
                         pebs.START_NS + 1, pebs.HEAP, 1, 0, 4000, LATENCY, pebs.SOURCES["local-hitm"], 0)
    (directory / "data.0").write_bytes(sample * SAMPLES_PER_FILE)
    for number in range(1, FILES):
        os.link(directory / "data.0", directory / f"data.{number}")


def run(bench: Bench) -> None:
    with tempfile.TemporaryDirectory(dir=bench.data) as directory:
        write_directory(Path(directory))
        start = time.perf_counter()
        text = subprocess.check_output([bench.c2c, "report", "--stdio", "--no-source", "-i", directory], text=True)
        seconds = time.perf_counter() - start
    report, count = tables.parse(text), FILES * SAMPLES_PER_FILE
    [line] = report.lines
    [row] = line.rows
    figures = [("Total records", count, report.summary["Total records"]),
               ("Load Local HITM", count, report.summary["Load Local HITM"]),
               ("the line's LclHitm", count, int(line.cells["LclHitm"])),
               ("the row's records", count, int(row["records"])),
               ("its mean latency", LATENCY, int(row["lcl hitm"]))]
    print_table(["Figure", "Expected", "Reported"], figures)
    print(f"{count:,} samples took {seconds:.0f} s.\n")
    if any(expected != reported for _, expected, reported in figures):
        raise SystemExit("a count is wrong")
