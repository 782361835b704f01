"""Fixtures for the tests of whole commands. C2C names the program under test; the default is build/c2c."""

import os

import pytest

pytest.register_assert_rewrite("support")


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    from support import machine
    machine.test_is_live = item.get_closest_marker("live") is not None
    if machine.test_is_live:
        machine.need_sampling()


@pytest.fixture(autouse=True)
def private_environment(tmp_path, monkeypatch):
    """Each test runs in a directory of its own, with its own build-id cache and no debuginfod server."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("RUSTUP_HOME", os.environ.get("RUSTUP_HOME", os.path.expanduser("~/.rustup")))
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in ("DEBUGINFOD_URLS", "PERF_BUILDID_DIR", "SYSFS_PATH", "NO_COLOR"):
        monkeypatch.delenv(name, raising=False)
