"""Interpreters for the tests and the benchmark of Python, and the programs of tests/workloads/python."""

import fcntl
import functools
import os
import shutil
import subprocess
from pathlib import Path

from .workloads import DIRECTORY

PROGRAMS = DIRECTORY / "python"
HOME = Path(os.environ.get("C2C_PYTHONS", Path(__file__).resolve().parents[2] / "build" / "pythons"))


@functools.cache
def interpreter(release, *packages):
    """Python "3.13" or, free-threaded, "3.14t": the system's, or else conda-forge's if micromamba is here; or None."""
    system = Path(f"/usr/bin/python{release}")
    if not packages and system.exists():
        return system
    prefix = HOME / "-".join([release, *packages])
    program = prefix / "bin" / "python"
    if not program.exists() and shutil.which("micromamba"):
        HOME.mkdir(parents=True, exist_ok=True)
        with open(HOME / "lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            subprocess.run(["timeout", "300", "micromamba", "create", "-qy", "-r", HOME / "root", "-p", prefix,
                            "--override-channels", "-c", "conda-forge", f"python={release.rstrip('t')}", *packages,
                            "python-freethreading" if release.endswith("t") else "python-gil"], capture_output=True)
    return program if program.exists() else None


def expected(program):
    """The names that its first line states; none for a control."""
    return program.read_text().splitlines()[0].split()[3:]


def words_of(findings):
    """All that these findings say of objects and of Python's functions."""
    accesses = [access for finding in findings for access in finding["accesses"]]
    return " ".join(filter(None, [
        *(finding["object"]["title"] for finding in findings), *(access["field"] for access in accesses),
        *(frame["function"] for access in accesses for stack in access["stacks"]
          for frame in [stack["frames"][stack["caller"]], access] if frame["binary"] == "[python]"),
        *(waiter["function"] for finding in findings if finding["lock"] for waiter in finding["lock"]["waiters"])]))
