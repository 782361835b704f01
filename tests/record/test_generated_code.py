"""Copying generated code out of running processes."""

import itertools
import os
import platform
import stat
from pathlib import Path

import pytest

from support.accesses import accesses
from support.code_log import logged_classes
from support.recorder import PROGRAMS, build_spinner, need_recording, record
from support.run import C2C, c2c, compile_to, need, perf, run

pytestmark = pytest.mark.records


@pytest.fixture(scope="module")
def rewriter(tmp_path_factory):
    need_recording()
    if platform.machine() != "x86_64":
        pytest.skip("the program generates x86-64")
    return compile_to(tmp_path_factory.mktemp("rewriter") / "rewriter", PROGRAMS / "rewrites_code.c")


def in_turn(key):
    """The values that the generated loop's atomic accesses have, in the order of time."""
    atomic = sorted((access["time_ns"], access[key]) for access in accesses()
                    if access["op"] == "atomic" and access["object"].startswith("[JIT]") and access["address"])
    return [value for value, _ in itertools.groupby(value for _, value in atomic)]


def test_code_that_replaces_other_code_is_decoded_as_it_was(rewriter):
    words = [int(word, 16) for word in record(rewriter).stdout.split()]
    assert in_turn("address") == words


def test_a_jitdump_file_gives_the_names_and_need_not_stay(rewriter):
    words = [int(word, 16) for word in record(rewriter, "jitdump").stdout.split()]
    next(Path().glob("jit-*.dump")).unlink()
    assert (in_turn("address"), in_turn("symbol")) == (words, ["first", "second"])


def test_the_log_has_the_recordings_mode_and_follows_it(rewriter):
    record(rewriter, "once")
    assert stat.S_IMODE(os.stat("perf.data.jit").st_mode) == stat.S_IMODE(os.stat("perf.data").st_mode) == 0o600
    log = Path("perf.data.jit").read_bytes()
    record(build_spinner("program"), 0.1)
    assert sorted(map(str, Path().glob("perf.data*"))) == ["perf.data", "perf.data.old", "perf.data.old.jit"]
    assert Path("perf.data.old.jit").read_bytes() == log


def test_a_foreign_file_in_the_logs_place_is_kept(rewriter):
    Path("perf.data.jit").write_text("mine")
    assert "generated code is not kept" in record(rewriter, "once").stderr
    assert Path("perf.data.jit").read_text() == "mine"


def test_where_the_kernel_refuses_it_says_what_to_change(rewriter):
    without_ptrace = [need("setpriv"), "--bounding-set", "-sys_ptrace"] if os.geteuid() == 0 else []
    done = run(*without_ptrace, C2C, "record", "--sampler", "timer", rewriter, "closed")
    assert "does not let c2c read the generated code" in done.stderr and "root" in done.stderr


def test_without_registers_the_displacement_gives_the_object():
    need_recording()
    run(need("javac"), "-d", ".", PROGRAMS / "Faulting.java")
    c2c("record", "-e", "page-faults:u", "-c", 1, "java", "-XX:+UseSerialGC", "-Xmx16m", "Faulting")
    assert "Faulting$Target" in logged_classes("perf.data.jit")


@pytest.mark.parametrize("place, flags", [("stack", ["-zexecstack"]), ("thread", ["-zexecstack"]), ("page", [])])
def test_the_log_takes_no_data_from_beside_the_code(rewriter, place, flags):
    key = "sk_live_Zq7-correct/Horse+battery"
    compile_to("program", PROGRAMS / "key_beside_code.c", "-pthread", *flags)
    record("-N", "./program", place, env=os.environ | {"KEY": key})
    kept = b"".join(path.read_bytes() for path in Path().glob("perf.data.jit"))
    assert [key[at:at + 4] for at in range(len(key) - 3) if key[at:at + 4].encode() in kept] == []
    assert bool(kept) == (place == "page")


def test_in_perfs_place_the_log_is_inside_the_recording(rewriter):
    words = [int(word, 16) for word in c2c("c2c", "record", "--sampler", "timer", "-Nz", rewriter).stdout.split()]
    assert os.listdir() == ["perf.data"] and in_turn("address") == words
    assert perf("script", "-F", "ip").stdout


def test_jmh_finds_nothing_but_its_own_file_after_two_forks(rewriter):
    Path("jmh123perf-c2c-bin").touch()
    for command in "true", rewriter:
        record("-N", "-o", "jmh123perf-c2c-bin", command, "once")
    assert os.listdir() == ["jmh123perf-c2c-bin"]
