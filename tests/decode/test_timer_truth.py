"""The timer sampler against single-stepped programs, with a sample before every instruction."""

import platform

import pytest
from support import stepping
from support.run import C2C, ROOT, need, run

SOURCE = ROOT / "tests" / "programs" / "varied.c"
STEPS = 12_000


def check(least_share):
    counts = stepping.judge(need(C2C.parent / "tests" / "check_steps"), "steps.data")
    assert counts["faults"] == ""
    assert counts["uses_memory"] > 500 and counts["effects_right"] > 1000 and counts["callers_right"] > 1000
    assert counts["sampled_right"] >= least_share * counts["uses_memory"]
    assert counts["inferred_wrong"] <= (counts["sampled_right"] + counts["nearby_right"]) / 500


def step_natively(command, **options):
    if platform.machine() != "x86_64":
        pytest.skip("ptrace steps only this machine's own code")
    try:
        stepping.step_x86_64("steps.data", command, **options)
    except stepping.CannotTrace:
        pytest.skip("ptrace is forbidden")


@pytest.mark.parametrize("flags", ["gcc -O0", "gcc -O2", "gcc -O3 -fno-pie -no-pie", "clang -O0", "clang -O2"])
def test_no_address_or_caller_is_wrong_on_x86_64(flags):
    compiler, *options = flags.split()
    run(need(compiler), *options, "-Wl,-z,now", "-o", "varied", SOURCE)
    step_natively(["./varied"], steps=STEPS)
    check(0.8)


@pytest.mark.parametrize("flags", ["-O0", "-O2", "-O2 -march=armv8.3-a -mbranch-protection=standard"])
def test_no_address_or_caller_is_wrong_on_aarch64(flags, tmp_path):
    need("qemu-aarch64")
    run(need("aarch64-linux-gnu-gcc"), *flags.split(), "-static", "-o", "varied", SOURCE)
    stepping.step_aarch64("steps.data", tmp_path / "varied", STEPS)
    check(0.8)
