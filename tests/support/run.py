"""Running c2c, perf and compilers from tests."""

import os
import resource
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PROGRAMS = ROOT / "tests" / "programs"
C2C = Path(os.environ.get("C2C", ROOT / "build" / "c2c")).resolve()


def run(*command, status=0, timeout=120, **options):
    """Runs a command to its end. Its exit status must be `status`, unless that is None."""
    if options.setdefault("text", True):
        options.setdefault("errors", "backslashreplace")
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    options.setdefault("stdout", subprocess.PIPE)
    done = subprocess.run([str(word) for word in command], stderr=subprocess.PIPE, timeout=timeout, **options)
    assert status is None or done.returncode == status, f"{command} gave {done.returncode}:\n{done.stderr}"
    return done


def c2c(*arguments, **options):
    return run(C2C, *arguments, **options)


def limited(resource_name, most):
    """Options for `run` that set one of the command's resource limits, such as "CPU"."""
    return dict(preexec_fn=lambda: resource.setrlimit(getattr(resource, f"RLIMIT_{resource_name}"), (most, most)))


def need(program):
    """The path of a program, or a skipped test."""
    return shutil.which(program) or pytest.skip(f"{program} is not installed")


def compile_to(output, source, *flags, compiler="gcc"):
    run(need(compiler), "-g", "-o", output, source, *flags)
    return output


def perf(*arguments, **options):
    """Runs perf with at most 4 GiB, since it would take all the memory that there is."""
    if arguments[0] == "record":  # its thread for BPF's events takes a second to end
        arguments = ("record", "--no-bpf-event", *arguments[1:])
    return run("prlimit", f"--as={4 << 30}", need("perf"), *arguments, **options)


def shared_recording(name):
    """A real recording, which is not part of the project, or a skipped test."""
    path = ROOT.parent / "shared" / "recordings" / name
    return path if path.exists() else pytest.skip(f"../shared/recordings/{name} is absent")
