"""Verdicts and names for real programs. `scripts/bench` says how often a real CPU's samples give the same."""

import zlib

import pytest

from support.findings import assert_found, run_program, step_workload, verdicts
from support.workloads import Build, patchable, workloads

WORKLOADS = workloads() | workloads("hard") | workloads("light")
# What a few thousand instructions in lockstep cannot show, and why.
NOT_STEPPED = {
    "control_one_cpu": "it depends on the scheduler",
    "short_threads": "it depends on the clock",
    "long_critical_section": "it depends on time asleep",
    "two_causes": "its phases are long",
    "bucket_counts": "its threads seldom meet",
}
STEPPED = {name: one for name, one in WORKLOADS.items() if one.language != "Go" and name not in NOT_STEPPED}
HANDS_DATA_OVER = {"ring_ends"}  # so lines move in its twin too


def build_for(workload):
    """One of its builds, so that the simple programs together use them all."""
    is_simple = workload.name in workloads()
    return workload.builds[zlib.crc32(workload.name.encode()) % len(workload.builds)] if is_simple else Build()


# fix/test_workload_patches.py does the same for the others, before it patches them.
@pytest.mark.parametrize("name", [name for name, workload in STEPPED.items()
                                  if workload.verdict and (name not in patchable() or name in workloads())])
def test_a_contended_program_gets_its_verdict_and_names(name, built):
    workload = STEPPED[name]
    assert_found(workload, step_workload(built, workload, build=build_for(workload)))


# fix/test_workload_patches.py runs most programs with their data apart.
TWINS = [name for name, one in STEPPED.items() if one.has_twin and (name not in patchable() or name in HANDS_DATA_OVER)]


@pytest.mark.parametrize("name", TWINS + [name for name, one in STEPPED.items() if not one.verdict])
def test_a_control_or_a_fixed_twin_is_not_accused(name, built):
    workload = STEPPED[name]
    report = step_workload(built, workload, build=build_for(workload), fixed=workload.has_twin)
    assert report["blindness"] is None
    assert set(verdicts(report)) <= ({"true-sharing"} if name in HANDS_DATA_OVER else set())


# Their threads do nothing but atomic updates of one line, so that is where any CPU spends its time.
BLATANT = ["struct_fields", "one_counter", "two_processes", "goroutine_fields", "ticket_numbers"]
BRIEFLY = ["--duration", 0.4]
ENDLESSLY = 1000


@pytest.mark.live
@pytest.mark.parametrize("name", BLATANT)
def test_a_live_run_finds_what_any_cpu_shows(name, built):
    assert_found(WORKLOADS[name], run_program(built(WORKLOADS[name]), ENDLESSLY, options=BRIEFLY))


@pytest.mark.live
@pytest.mark.parametrize("name", ["struct_fields", "control_forked"])
def test_a_live_run_does_not_accuse_threads_that_share_nothing(name, built):
    program = built(WORKLOADS[name], fixed=WORKLOADS[name].has_twin)
    report = run_program(program, ENDLESSLY, options=BRIEFLY)
    assert report["findings"] == [] and report["samples"] > 100


@pytest.mark.parametrize("name", ["vocabulary_lock", "invented_writer", "writer_stalls_at_its_load"])
def test_what_lies_beside_a_written_word_is_told_from_that_word(name, built):
    workload = workloads("verdicts")[name]
    assert_found(workload, step_workload(built, workload))
