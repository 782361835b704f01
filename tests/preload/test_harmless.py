"""`--heap` leaves the program as it is: its output, its disk, and the shares of its findings."""

import os
from pathlib import Path

import pytest
from support.findings import step_program
from support.recorder import PROGRAMS, record, script
from support.run import C2C, need, run
from support.timer import PERIOD

MIB = 1 << 20


def build(source, output, *flags):
    compiler = need("g++" if source.endswith(".cc") else "gcc")
    run(compiler, "-O2", "-g", "-pthread", "-o", output, PROGRAMS / source, *flags)
    return output


@pytest.mark.records
@pytest.mark.parametrize("flags", [[], ["-DOWN_ALLOCATOR"]])
def test_failed_look_ups_keep_their_errors(flags):
    program = build("loader_errors.c", "./errors", "-ldl", *flags)
    alone = run(program).stdout
    assert "optional_two" in alone and "libno-such-library.so" in alone
    assert record("--heap", program).stdout == alone


@pytest.mark.records
@pytest.mark.parametrize("flags, output", [
    (["-DOWN"], "own operator new called 1 time(s)\n"),
    (["-static-libstdc++"], "caught bad_alloc\n"),
    ([], "caught bad_alloc\n"),
])
def test_a_plugin_keeps_its_operator_new(flags, output):
    plugin = build("plugin_new.cc", "./plugin.so", "-shared", "-fPIC", *flags)
    command = build("plugin_host.c", "./host", "-ldl"), plugin
    assert record("--heap", *command).stdout == run(*command).stdout == output


@pytest.mark.records
@pytest.mark.parametrize("sanitizer", ["thread", "address", "leak"])
def test_a_sanitized_program_is_recorded_without_the_log(sanitizer):
    program = build("allocations.cc", "./sanitized", f"-fsanitize={sanitizer}")
    # Through a script that sets its own options; and without the randomisation that old sanitizers cannot bear.
    command = "env", "ASAN_OPTIONS=detect_leaks=0", need("setarch"), "-R", program, "new"
    if run(*command, status=None).returncode:
        pytest.skip(f"-fsanitize={sanitizer} does not work here")
    done = record("--heap", *command)
    assert len(done.stdout.splitlines()) == 4
    assert "recorded without --heap, since its sanitizer" in done.stderr


@pytest.mark.records
def test_short_lived_blocks_take_little_room():
    record("--heap", build("allocates_often.c", "./often"))
    assert os.path.getsize("perf.data.heap") < 24_000_000  # a byte for each allocation


@pytest.mark.records
def test_the_log_stops_at_its_limit():
    done = record("--heap", build("allocations.cc", "./allocations"), "hoard")
    assert os.path.getsize("perf.data.heap") <= 256 * MIB
    assert "reached its limit" in done.stderr
    os.remove("perf.data.heap")


@pytest.mark.records
def test_the_log_leaves_a_small_disk_to_the_program():
    program = Path(build("allocations.cc", "./allocations")).resolve()
    os.mkdir("disk")
    on_small_disk = need("unshare"), "-m", "sh", "-c", 'mount -t tmpfs -o size=100m none disk && cd disk && "$@"', "-"
    if run(*on_small_disk, "true", status=None).returncode:
        pytest.skip("a file system cannot be mounted here")
    done = run(*on_small_disk, C2C, "record", "--sampler", "timer", "-N", "--heap", "sh", "-c",
               f"{program} hoard && head -c {80 * MIB} /dev/zero >output")
    assert "of the free disk space" in done.stderr


def test_the_librarys_samples_are_in_no_share_and_a_block_among_them_is_named():
    report = step_program(build("allocates_often.c", "./often"), heap=True, steps=20_000)
    in_library = ["libc2c-heap" in line[-1] for line in script("ip,dso")]
    own, others = sum(in_library), in_library.count(False)
    assert own > others / 5
    assert 0.5 * others < report["samples"] <= others and report["cost"] == report["samples"] * PERIOD
    assert report["findings"][0]["object"]["allocated_at"].startswith("main, allocates_often.c")


def test_the_library_needs_nothing_newer_than_glibc_2_28():
    """But for what a build against that glibc finds in libpthread, or does without."""
    symbols = [line.split()[-1] for line in run(need("nm"), "-Du", C2C.parent / "libc2c-heap.so").stdout.splitlines()]
    newer = {name for name, _, version in (symbol.partition("@GLIBC_") for symbol in symbols)
             if version and [*map(int, version.split("."))] > [2, 28]}
    assert any(symbol.startswith("getenv@") for symbol in symbols)
    assert newer <= {"pthread_getcpuclockid", "_dl_find_object"}
