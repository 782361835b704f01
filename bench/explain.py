"""`c2c explain` on a million samples of each sampler."""

import struct
from functools import partial
from pathlib import Path

from support import pebs, spe
from support.perfdata import Field, Record
from support.workloads import Build, workloads

from .harness import Bench, Command, plain_read, print_table, run_once

SAMPLES = 1_000_000


def repeat_timer_samples(bench: Bench, command: Command, path: Path, count: int = SAMPLES) -> None:
    """Records a real program, and repeats its samples at later times until there are enough."""
    run_once([bench.c2c, "record", "--sampler", "timer", "-F", "10000", "-o", path, "--", *command])
    raw = bytearray(path.read_bytes())
    attrs_at, _, at, data_size, _, _, *features = struct.unpack_from("<10Q", raw, 24)
    fields = struct.unpack_from("<Q", raw, attrs_at + 24)[0]
    time_at = 8 + 8 * sum(bool(fields & Field[name]) for name in ("IDENTIFIER", "IP", "TID"))
    samples, end = [], at + data_size
    while at < end:
        kind, _, size = struct.unpack_from("<IHH", raw, at)
        if kind == Record["SAMPLE"]:
            samples.append((struct.unpack_from("<Q", raw, at + time_at)[0], raw[at:at + size]))
        at += size
    span = max(samples)[0] - min(samples)[0]
    with path.open("r+b") as out:
        out.seek(end)
        for number in range(len(samples), count):
            time, sample = samples[number % len(samples)]
            struct.pack_into("<Q", sample, time_at, time + number // len(samples) * span)
            out.write(sample)
        added = out.tell() - end
        for at in range(end, end + 16 * sum(word.bit_count() for word in features), 16):
            struct.pack_into("<Q", raw, at, struct.unpack_from("<Q", raw, at)[0] + added)
        out.write(raw[end:])
        out.seek(48)
        out.write(struct.pack("<Q", data_size + added))


def record_workload(bench: Bench, name: str, level: int, path: Path) -> None:
    repeat_timer_samples(bench, [workloads()[name].build(bench.data, Build(level=level))], path)


def record_compiler(bench: Bench, path: Path) -> None:
    repeat_timer_samples(bench, workloads()["running_means"].command(bench.data / "compiled"), path)


def run(bench: Bench) -> None:
    recordings = {
        "PEBS": bench.recording("pebs-1m", partial(pebs.write, samples=SAMPLES)),
        "SPE": bench.recording("spe-1m", partial(spe.write, samples=SAMPLES)),
        "timer: word_count, -O2": bench.recording("timer-1m", partial(record_workload, bench, "word_count", 2)),
        "timer: running_means, -O0": bench.recording("timer-1m-O0",
                                                     partial(record_workload, bench, "running_means", 0)),
        "timer: g++": bench.recording("timer-1m-compiler", partial(record_compiler, bench)),
    }
    print_table(["1M samples of", "File", "Plain read", "c2c explain"],
                [[name, f"{path.stat().st_size / 1e6:.0f} MB", f"{bench.measure(plain_read(path)).seconds:.3f} s",
                  bench.measure([bench.c2c, "explain", "-i", path])] for name, path in recordings.items()])
