"""Fixtures for the tests of whole commands. C2C names the program under test; the default is build/c2c."""

import fcntl
import os
import signal
import zlib
from pathlib import Path

import pytest

pytest.register_assert_rewrite("support")

# Compilers do not share a test's own home. Without its cache, Go would compile its whole library for each program.
os.environ.setdefault("RUSTUP_HOME", os.path.expanduser("~/.rustup"))
os.environ.setdefault("GOCACHE", str(Path(os.environ.get("C2C", "build/c2c")).resolve().with_name("go-cache")))
# A run in the background or under nohup ignores these, and the programs that tests send them to would inherit that.
for number in signal.SIGINT, signal.SIGQUIT, signal.SIGHUP:
    if signal.getsignal(number) == signal.SIG_IGN:
        signal.signal(number, lambda *_: None)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    from support import machine
    machine.markers = {marker.name for marker in item.iter_markers()}
    if machine.markers & {"live", "records"}:
        machine.need_sampling()


def pytest_terminal_summary(terminalreporter):
    for report in terminalreporter.stats.get("rerun", []):
        terminalreporter.write_sep("_", f"the first try of {report.nodeid}")
        terminalreporter.write_line(report.longreprtext)


@pytest.fixture(scope="session")
def common_directory(tmp_path_factory):
    """One for all the tests of a run, also where several workers share them out."""
    own = tmp_path_factory.getbasetemp()
    return own.parent if "PYTEST_XDIST_WORKER" in os.environ else own


@pytest.fixture(scope="session")
def built(common_directory):
    """Gives the path of a workload's program, with the options of `Workload.build`. Each is compiled once."""
    def program(workload, **options):
        if not workload.can_build(*[options["build"]] if "build" in options else []):
            pytest.skip(f"no compiler for {workload.language}")
        directory = common_directory / f"built-{zlib.crc32(bytes(workload.source))}"
        directory.mkdir(exist_ok=True)
        with open(directory / "lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            return workload.build(directory, **options)
    return program


@pytest.fixture(autouse=True)
def private_environment(tmp_path, monkeypatch):
    """Each test runs in a directory of its own, with its own build-id cache and no debuginfod server."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in ("DEBUGINFOD_URLS", "PERF_BUILDID_DIR", "SYSFS_PATH", "NO_COLOR", "COLUMNS", "LINES"):
        monkeypatch.delenv(name, raising=False)
