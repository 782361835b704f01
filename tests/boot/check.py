"""What c2c must have found on an emulated machine. scripts/boot runs this in the directory of its results.

An emulator interrupts only between blocks of instructions, and runs no two CPUs at a set pace. So this tests the
plumbing, and no costs.

  check.py C2C [KERNEL_FIELDS VMLINUX]
"""

import json
import subprocess
import sys
from pathlib import Path


def output(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def fields(report):
    return {access["field"] for finding in report["findings"] for access in finding["accesses"]}


def check_programs():
    plain, heap = (json.loads(Path(f"{name}.json").read_text()) for name in ("record", "heap"))
    assert {"stats.produced", "stats.consumed"} <= fields(plain), fields(plain)
    assert any("allocated in" in finding["object"]["title"] for finding in heap["findings"]), heap["findings"]
    log = Path("heap.log").read_text()
    assert "watched in" in log or "not watched" in log, log
    print("watchpoints:", "saw the line move" if any(one["watched"] for one in plain["findings"]) else "saw no move")


def check_kernel(c2c):
    """The recording reads the same here, under another kernel."""
    there = json.loads(Path("kernel.json").read_text())
    here = json.loads(output(c2c, "explain", "-i", "kernel.data", "--format", "json"))
    assert there["kernel_examined_percent"] > 0
    assert here["kernel_examined_percent"] == there["kernel_examined_percent"]
    print(f"kernel: {there['kernel_examined_percent']:.0f}% examined;", *sorted(filter(None, fields(here))))


def check_module(c2c):
    explain = [c2c, "explain", "-i", Path("module.data").resolve(), "--format"]
    report = json.loads(output(*explain, "json", cwd="module"))
    finding = report["findings"][0]
    assert (finding["verdict"], finding["object"]["type"]) == ("false-sharing", "struct tally"), finding
    assert {"received", "sent"} <= fields(report), fields(report)
    patch = output(*explain, "patch", cwd="module")
    assert "____cacheline_aligned_in_smp" in patch, patch
    output("git", "apply", input=patch, cwd="module")
    print("module:", finding["advice"])


def compare_names(tool, vmlinux):
    """Where one names a part of what the other does, such as the lock inside a struct, they are not compared."""
    by_btf, by_dwarf = (dict(line.split("\t") for line in output(tool, "kernel.data", *more).splitlines())
                        for more in ([], [vmlinux]))
    pairs = [(name, by_dwarf[place]) for place, name in by_btf.items()
             if name != "-" and name.split(".")[0] == by_dwarf[place].split(".")[0]]
    different = {pair for pair in pairs if pair[0] != pair[1]}
    named = [sum(name != "-" for name in names.values()) for names in (by_btf, by_dwarf)]
    print(f"of {len(by_btf)} accesses, BTF names {named[0]} and DWARF {named[1]}; of {len(pairs)} in the same struct, "
          f"{sum(pair in different for pair in pairs)} differ", *sorted(different))
    others = {(name, by_dwarf[place]) for place, name in by_btf.items() if "-" not in (name, by_dwarf[place])}
    print("in different structs:", *sorted(others - set(pairs)), sep="\n  ")


if __name__ == "__main__":
    check_programs()
    check_kernel(sys.argv[1])
    if Path("module.data").exists():
        check_module(sys.argv[1])
    if sys.argv[2:]:
        compare_names(*sys.argv[2:])
