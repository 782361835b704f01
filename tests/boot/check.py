"""What c2c must have found on an emulated machine. scripts/boot runs this in the directory of its results.

An emulator interrupts only between blocks of instructions, and runs no two CPUs at a set pace. So this tests the
plumbing, and no costs.

  check.py BUILD_DIR ROOT [VMLINUX]
"""

import json
import re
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
    log = Path("watch.log").read_text()
    # c2c times a few hits of its own first, and an emulator's may be too slow to hold a program up with.
    watchpoints = re.search(r"watched in .*|a watchpoint's hit takes too long", log)
    assert watchpoints, log
    print("watchpoints:", watchpoints[0])


def kernel_fields(build, *vmlinux):
    lines = output(build / "tests/kernel_fields", "kernel.data", *vmlinux).splitlines()
    return dict(line.split("\t") for line in lines)


def check_kernel(build, root, by_btf):
    """The recording reads the same here, under another kernel. Any open() looks up a path and takes a descriptor."""
    there = json.loads(Path("kernel.json").read_text())
    here = json.loads(output(build / "c2c", "explain", "-i", "kernel.data", "--symfs", root, "--format", "json"))
    assert there["kernel_examined_percent"] > 0
    assert (here["kernel_examined_percent"], fields(here)) == (there["kernel_examined_percent"], fields(there))
    structs = {name.split(".")[0] for name in by_btf.values()}
    assert {"struct dentry", "struct files_struct", "struct file"} <= structs, structs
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


def compare_names(by_btf, by_dwarf):
    """Where one names a part of what the other does, such as the lock inside a struct, they are not compared."""
    pairs = [(name, by_dwarf[place]) for place, name in by_btf.items()
             if name != "-" and name.split(".")[0] == by_dwarf[place].split(".")[0]]
    different = {pair for pair in pairs if pair[0] != pair[1]}
    named = [sum(name != "-" for name in names.values()) for names in (by_btf, by_dwarf)]
    print(f"of {len(by_btf)} accesses, BTF names {named[0]} and DWARF {named[1]}; of {len(pairs)} in the same struct, "
          f"{sum(pair in different for pair in pairs)} differ", *sorted(different))
    others = {(name, by_dwarf[place]) for place, name in by_btf.items() if "-" not in (name, by_dwarf[place])}
    print("in different structs:", *sorted(others - set(pairs)), sep="\n  ")


if __name__ == "__main__":
    build, root, *vmlinux = map(Path, sys.argv[1:])
    check_programs()
    btf_fields = kernel_fields(build)
    check_kernel(build, root, btf_fields)
    if (root / "tally.ko").exists():
        check_module(build / "c2c")
    if vmlinux:
        compare_names(btf_fields, kernel_fields(build, *vmlinux))
