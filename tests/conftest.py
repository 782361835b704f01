"""Fixtures for the tests of whole commands. C2C names the program under test; the default is build/c2c."""

import os

import pytest

pytest.register_assert_rewrite("support")


def pytest_collection_modifyitems(items):
    """Sampling a real program is a matter of chance, and a verdict is promised in 19 runs of 20. Hundreds of tests do
    that, so each may run three times. `scripts/bench` measures how often a single run is right."""
    for item in items:
        if any(hasattr(item.module, name) for name in ("need_sampling", "run_program", "record")):
            item.add_marker(pytest.mark.flaky(reruns=2))


@pytest.fixture(autouse=True)
def private_environment(tmp_path, monkeypatch):
    """Each test runs in a directory of its own, with its own build-id cache and no debuginfod server."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("RUSTUP_HOME", os.environ.get("RUSTUP_HOME", os.path.expanduser("~/.rustup")))
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in ("DEBUGINFOD_URLS", "PERF_BUILDID_DIR", "SYSFS_PATH", "NO_COLOR"):
        monkeypatch.delenv(name, raising=False)
