"""Which files a recording replaces, and what happens when others move or remove its own."""

import json
import os
import shutil
from pathlib import Path

import pytest
from support.machine import need_sampling
from support.recorder import build_spinner, record, started, threads_and_symbols, wait_for_size
from support.run import C2C, c2c, need

pytestmark = pytest.mark.records

SOURCE = "int main(void) { return 0; }\n"
RECORDING, HEAP_LOG = b"PERFILE2", b"C2CHEAP\n"


@pytest.fixture(autouse=True)
def can_record():
    need_sampling()


@pytest.fixture(scope="module")
def spinner(tmp_path_factory):
    return build_spinner(tmp_path_factory.mktemp("programs") / "spinner")


def contents():
    return {path.name: path.read_bytes() for path in Path().iterdir() if path.is_file()}


def magic(path):
    return Path(path).read_bytes()[:8]


@pytest.mark.parametrize("foreign", ["out", "out.old", "out.heap", "out.old.heap"])
def test_a_foreign_file_is_never_replaced(foreign):
    record("-N", "--heap", "-o", "out", "true")
    Path(foreign).write_text(SOURCE)
    before = contents()
    assert f"{foreign}: this is not a" in record("-N", "--heap", "-o", "out", "touch", "ran", status=1).stderr
    assert contents() == before


def test_run_does_not_replace_the_program():
    shutil.copy(need("true"), "app")
    before = contents()
    assert "app: this is not a recording" in c2c("run", "-o", "app", "./app", status=1).stderr
    assert contents() == before


def test_an_empty_file_is_replaced_and_a_foreign_file_that_is_not_in_the_way_stays():
    Path("perf.data").touch()
    Path("perf.data.heap").write_text(SOURCE)
    record("-N", "true")
    record("-N", "true")
    assert {name: data[:8] for name, data in contents().items()} == {
        "perf.data": RECORDING, "perf.data.old": RECORDING, "perf.data.heap": SOURCE[:8].encode()}


def test_a_link_is_written_through(spinner):
    os.mkdir("disk")
    os.symlink("disk/kept", "perf.data")
    record("--heap", "true")
    record("--heap", spinner, 0.02)
    assert os.readlink("perf.data") == "disk/kept"
    assert {name: magic(f"disk/{name}") for name in os.listdir("disk")} == {
        "kept": RECORDING, "kept.old": RECORDING, "kept.heap": HEAP_LOG, "kept.old.heap": HEAP_LOG}
    assert "heap blocks are unknown" not in c2c("explain").stderr


def test_a_link_to_a_foreign_file_is_refused():
    Path("app.c").write_text(SOURCE)
    os.symlink("app.c", "perf.data")
    record("true", status=1)
    assert contents() == {"app.c": SOURCE.encode(), "perf.data": SOURCE.encode()}


@pytest.mark.parametrize("script", ["rm -f perf.data*; {}", "{}; rm -f perf.data*"])
def test_a_command_may_remove_the_recording(spinner, script):
    done = record("--heap", "sh", "-c", script.format(f"{spinner} 0.05") + "; echo finished")
    assert done.stdout == "finished\n"
    assert ("left", "spin_left") in threads_and_symbols()
    assert sorted(contents()) == ["perf.data", "perf.data.heap"]
    assert "heap blocks are unknown" not in c2c("explain").stderr


def test_what_the_command_puts_in_the_recordings_place_stays(spinner):
    done = record("sh", "-c", f"{spinner} 0.1; rm perf.data; echo mine > perf.data")
    [other] = set(contents()) - {"perf.data"}
    assert Path("perf.data").read_text() == "mine\n" and other in done.stderr
    assert ("left", "spin_left") in threads_and_symbols("-i", other)


@pytest.mark.parametrize("later_runs", [1, 2])
def test_run_judges_its_own_recording_when_others_take_the_name(spinner, later_runs):
    with started(C2C, "run", "--sampler", "timer", "--heap", "--format", "json", "sh", "-c",
                 f"{spinner} 0.1; read line") as first:
        wait_for_size("perf.data", 100000)
        for _ in range(later_runs):
            record("--heap", "true")
        report, messages = first.communicate("\n", timeout=60)
    found = json.loads(report)
    assert first.returncode == 0 and "heap blocks are unknown" not in messages
    assert ("left", "spin_left") in threads_and_symbols("-i", found["source"])
    assert found["samples"] > 200
