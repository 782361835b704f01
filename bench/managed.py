"""Verdicts and names in Java, C# and JavaScript; how much of javac is decoded; what recording costs a JVM.

Each JDK runs each workload under each collector. Other JDKs and .NET can be had from conda-forge, as `openjdk=21` and
`dotnet-sdk`."""

import argparse
import json
import shutil
import subprocess
from collections import Counter
from pathlib import Path
from typing import Any

from support.managed import Managed, managed_workloads

from .harness import Bench, Command, print_table

COLLECTORS = {"G1": ["-XX:+UseG1GC"], "Parallel": ["-XX:+UseParallelGC"], "Serial": ["-XX:+UseSerialGC"],
              "ZGC": ["-XX:+UnlockExperimentalVMOptions", "-XX:+UseZGC", "-Xmx1g"],
              "full pointers": ["-XX:-UseCompressedOops", "-XX:-UseCompressedClassPointers"],
              "compact headers": ["-XX:+UseCompactObjectHeaders"]}
CARD_MARKERS = ("Parallel", "Serial")
PARTS = ("java", "dotnet", "node", "javac")


def add_options(group: argparse._ArgumentGroup) -> None:
    group.add_argument("--jdk", type=Path, action="append", metavar="DIR", help="a JDK's home (default: java on PATH)")
    group.add_argument("--dotnet", type=Path, metavar="DIR", help="the folder of the dotnet program and its SDK")
    group.add_argument("--collector", choices=COLLECTORS, action="append", help="only under these")
    group.add_argument("--program", action="append", metavar="NAME", help="only these Java workloads")
    group.add_argument("--part", choices=PARTS, action="append", help="only these parts")
    group.add_argument("--percent", type=int, default=100, help="of their usual work, for the Java workloads")


def report_of(bench: Bench, command: Command) -> Any:
    report = bench.data / "managed.json"
    run: Command = [bench.c2c, "run", "-o", bench.data / "managed.data", "--format", "json", "--output-report", report]
    subprocess.run([*run, "--", *command], check=True, capture_output=True)
    return json.loads(report.read_text())


def judge(bench: Bench, workload: Managed, command: Command) -> list[str]:
    """How many runs were right, with what c2c said of each other one; and in
    how many the twin or the control was accused."""
    right = accused = ""
    if workload.verdict:
        runs = [report_of(bench, command) for _ in range(bench.runs)]
        misses = [report["blindness"] or "wrong" for report in runs if workload.missing(report)]
        right = f"{bench.runs - len(misses)} of {bench.runs}" + f" ({', '.join(misses)})" * bool(misses)
    if workload.has_twin:
        reports = [report_of(bench, [*command, *["fixed"] * bool(workload.verdict)]) for _ in range(bench.runs)]
        accused = f"{sum(bool(report['findings']) for report in reports)} of {bench.runs}"
    return [workload.name, right, accused]


def java_rows(bench: Bench, java: Path | str) -> list[list[str]]:
    version = subprocess.run([java, "--version"], check=True, capture_output=True, text=True).stdout.split()[1]
    rows = []
    for collector in bench.options.collector or COLLECTORS:
        if subprocess.run([java, *COLLECTORS[collector], "--version"], capture_output=True).returncode:
            continue  # this JDK lacks it
        for name, workload in managed_workloads().items():
            if name in (bench.options.program or [name]) and (name != "CardTable" or collector in CARD_MARKERS):
                flags = [*COLLECTORS[collector], *(flag for flag in workload.flags if not flag.endswith("GC"))]
                command = workload.java_command(bench.data, java, flags, bench.options.percent)
                rows.append([f"JDK {version}, {collector}", *judge(bench, workload, command)])
    return rows


def javac_command(bench: Bench) -> Command:
    """javac on 120 generated classes, with generics, lambdas and streams."""
    sources = bench.data / "javac-sources"
    sources.mkdir(exist_ok=True)
    for number in range(120):
        methods = "".join(
            f"static <T extends Comparable<T>> Map<String, List<T>> m{step}(List<T> in) {{ return in.stream().sorted()"
            f".filter(x -> x.hashCode() % {step + 2} == 0).collect(Collectors.groupingBy(x -> \"{number}\" + x)); }}\n"
            for step in range(8))
        (sources / f"C{number}.java").write_text(
            f"import java.util.*;\nimport java.util.stream.*;\nclass C{number} {{\n{methods}}}\n")
    return ["javac", "-d", bench.data / "javac-classes", *sorted(sources.glob("*.java"))]


def measure_javac(bench: Bench) -> None:
    command = javac_command(bench)
    report = report_of(bench, command)
    dump = subprocess.run([bench.c2c, "dump", "--format", "jsonl", "-i", bench.data / "managed.data"], check=True,
                          capture_output=True, text=True).stdout
    samples = [access for access in map(json.loads, dump.splitlines()) if not access["nearby"]]
    origins = Counter(access["origin"] for access in samples
                      if (access["object"] or "").startswith("[JIT]") and not (access["symbol"] or "").startswith("["))
    print_table(["Samples in javac's compiled code", "Share"],
                [[origin, f"{count / origins.total():.1%}"] for origin, count in origins.most_common()])
    print(f"Findings: {', '.join(finding['object']['title'] for finding in report['findings']) or 'none'}\n")
    record: Command = [bench.c2c, "record", "-N", "-o", bench.data / "managed.data", "--"]
    alone, recorded = (cost.seconds for cost in bench.compare([command, [*record, *command]]))
    print_table(["javac alone", "Recorded", "Slower by"],
                [[f"{alone:.2f} s", f"{recorded:.2f} s", f"{recorded / alone - 1:.1%}"]])


def run(bench: Bench) -> None:
    options, rows = bench.options, []
    parts = options.part or PARTS
    if "java" in parts:
        javas: list[Path | str] = [home / "bin" / "java" for home in options.jdk or []]
        rows += [row for java in javas or ["java"] for row in java_rows(bench, java)]
    if "dotnet" in parts and options.dotnet:
        rows += [[".NET", *judge(bench, workload, workload.dotnet_command(bench.data, options.dotnet))]
                 for workload in managed_workloads(".cs").values()]
    if "node" in parts and shutil.which("node"):
        rows += [["Node", *judge(bench, workload, ["node", workload.source])]
                 for workload in managed_workloads(".js").values()]
    print_table(["Runtime", "Program", "Verdict and names", "Twin or control accused"], rows)
    if "javac" in parts:
        measure_javac(bench)
