"""`c2c run` on Debian's software: some that is known to contend, and some that must not be accused."""

import contextlib
import json
import random
import re
import statistics
from collections.abc import Callable
from pathlib import Path
from typing import Any

from support.workloads import workloads

from .harness import ROOT, Bench, Command, print_table, run_once
from .servers import Target, etcd, memcached, nginx, postgresql, redis, tomcat

SECONDS = "2"


def add_options(group: Any) -> None:
    group.add_argument("--programs", type=re.compile, default="", metavar="REGEX", help="those with such names")


def made(bench: Bench, name: str, make: Callable[[Path], object]) -> Path:
    path = bench.data / name
    if not path.exists():
        make(path)
    return path


def text(bench: Bench) -> Path:
    rng = random.Random(1)
    words = [rng.randbytes(rng.randint(1, 5)).hex() for _ in range(50_000)]
    return made(bench, "lines.txt", lambda path: path.write_text(
        "".join(" ".join(rng.choices(words, k=4)) + "\n" for _ in range(2_000_000))))


def tbb(bench: Bench) -> Target:
    yield ["--", made(bench, "hash_map", lambda path: run_once(
        ["g++", "-O2", "-g", "-pthread", "-o", path, ROOT / "bench/programs/hash_map.cc", "-ltbb"]))]


def sysbench(bench: Bench) -> Target:
    yield ["--", "sysbench", "mutex", "--threads=2", "--mutex-num=4096", "--mutex-locks=20000000",
           "--mutex-loops=0", "run"]


def sqlite(bench: Bench) -> Target:
    yield ["--", workloads("locks")["library_mutex"].build(bench.data)]


def openssl(bench: Bench) -> Target:
    yield ["--", workloads("locks")["library_heap_object"].build(bench.data)]


def zstd(bench: Bench) -> Target:
    yield ["--", "zstd", "-T2", "-9", "-c", text(bench)]


def xz(bench: Bench) -> Target:
    yield ["--", "xz", "-T2", "-1", "--block-size=1MiB", "-c", text(bench)]


def pigz(bench: Bench) -> Target:
    yield ["--", "pigz", "-p2", "-c", text(bench)]


def sort(bench: Bench) -> Target:
    yield ["--", "sort", "--parallel=2", "-S", "1G", text(bench)]


def x264(bench: Bench) -> Target:
    yield ["--", "x264", "--threads", "2", "--demuxer", "raw", "--input-res", "640x360", "-o", "/dev/null", text(bench)]


def rocksdb(bench: Bench) -> Target:
    common = ["db_bench", "--num=300000"]
    store = made(bench, "rocksdb", lambda path: run_once([*common, f"--db={path}", "--benchmarks=fillseq,compact"]))
    yield ["--", *common, f"--db={store}", "--use_existing_db", "--benchmarks=readrandom", "--threads=2",
           "--duration=60"]


PROGRAMS: dict[str, tuple[bool, Callable[[Bench], Target]]] = {
    "TBB concurrent_hash_map, 5,000 keys": (True, tbb),
    "sysbench mutex, 4,096 mutexes": (True, sysbench),
    "memcached, storing": (True, memcached),
    "PostgreSQL, one hot row": (True, postgresql),
    "Tomcat, in Java, one file": (True, tomcat),
    "etcd, in Go, one hot key": (True, etcd),
    "SQLite, a database for each thread": (True, sqlite),
    "OpenSSL, digests": (True, openssl),
    "nginx, two workers, one file": (True, nginx),
    "Redis, two threads for I/O": (True, redis),
    "zstd -9": (False, zstd),
    "xz -1": (False, xz),
    "pigz": (False, pigz),
    "sort": (False, sort),
    "x264": (False, x264),
    "RocksDB readrandom": (False, rocksdb),
}


def explain(bench: Bench, name: str, target: Command) -> Any:
    """The recording is kept in the data directory."""
    report = bench.data / "report.json"
    run_once([bench.c2c, "run", "--duration", SECONDS, "-o", bench.data / f"{name}.data", "--format", "json",
              "--output-report", report, *target])
    return json.loads(report.read_text())


def unexamined_percent(report: Any) -> float:
    times = {row["kind"]: row["seconds"] for row in report["account"] if row["state"] == "running"}
    times.pop("recorder", None)
    unseen = times.get("kernel", 0) * (1 - report["kernel_examined_percent"] / 100)
    return float(100 * (unseen + times.get("not-decoded", 0) + times.get("not-sampled", 0)) / sum(times.values()))


def run(bench: Bench) -> None:
    rows = []
    for title, (contends, start) in PROGRAMS.items():
        if not bench.options.programs.search(title):
            continue
        with contextlib.contextmanager(start)(bench) as target:
            reports = [explain(bench, start.__name__, target) for _ in range(bench.runs)]
        firsts = [report["findings"][0] for report in reports if report["findings"]]
        costs = [sum(finding["cost_percent"] for finding in report["findings"]) for report in reports]
        waits = [sum(finding["wait_percent"] for finding in report["findings"]) for report in reports]
        rows.append([title, "yes" if contends else "no", f"{len(firsts)} of {len(reports)}",
                     f"{statistics.median(costs):.0f}%", f"{statistics.median(waits):.0f}%",
                     f"{statistics.median(map(unexamined_percent, reports)):.0f}%",
                     ", ".join(sorted({report["blindness"] for report in reports if report["blindness"]})),
                     f"{firsts[0]['verdict']}: {firsts[0]['object']['title']}" if firsts else ""])
    print_table(["Program", "Contends", "Runs with a finding", "Cost", "Asleep", "Unexamined", "Blind",
                 "First finding"], rows)
