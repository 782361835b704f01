"""`c2c run` on real programs. `scripts/bench accuracy` is the long form: every build, many times."""

import re
import zlib

import pytest

from support.findings import run_contended, run_program, verdicts
from support.workloads import workloads

pytestmark = pytest.mark.live

SCALE = 0.5
# A twin is several times as fast, and must still run long enough to be judged. control_rare_reader loses 0.75% where a
# transfer takes 140 ns, and it takes thousands of samples to tell that from 1%.
CLEAN_SCALE = 2
BLIND_BY_DESIGN = {"control_one_cpu": "never-at-once"}


def build(workload, directory, fixed=False):
    """One of its builds, so that the programs together use them all."""
    chosen = workload.builds[zlib.crc32(workload.name.encode()) % len(workload.builds)]
    if not workload.can_build(chosen):
        pytest.skip(f"no compiler for {workload.language}")
    return workload.build(directory, chosen, fixed)


@pytest.mark.parametrize("name", [name for name, workload in workloads().items() if workload.verdict])
def test_a_contended_program_gets_its_verdict_and_names(name, tmp_path):
    workload = workloads()[name]
    finding, *_ = run_program(build(workload, tmp_path), SCALE)["findings"]
    assert finding["verdict"] == workload.verdict
    given = [finding["object"]["name"], *(access["field"] for access in finding["accesses"])]
    assert set(workload.names) <= set(re.findall(r"\w+", " ".join(filter(None, given))))


@pytest.mark.parametrize("name", workloads())
def test_a_control_or_a_fixed_twin_gets_no_finding(name, tmp_path):
    workload = workloads()[name]
    program = build(workload, tmp_path, fixed=bool(workload.verdict))
    assert verdicts(run_program(program, CLEAN_SCALE, blindness=BLIND_BY_DESIGN.get(name))) == []


SHAPES = {name: workload for folder in ("hard", "light") for name, workload in workloads(folder).items()}
SECONDS = 0.8
# A twin's queue or barrier still moves its line now and then, which costs about so many percent.
REMNANT = 5


def report_on(workload, directory, fixed=False):
    if not workload.can_build():
        pytest.skip(f"no compiler for {workload.language}")
    program = workload.build(directory, fixed=fixed)
    if workload.verdict and not fixed:
        return run_contended(program, seconds=SECONDS)
    return run_program(program, options=["--duration", SECONDS])


@pytest.mark.parametrize("name", [name for name, workload in SHAPES.items() if workload.verdict])
def test_a_shape_of_real_software_gets_its_verdict(name, tmp_path):
    assert SHAPES[name].verdict in verdicts(report_on(SHAPES[name], tmp_path))[:2]


@pytest.mark.parametrize("name", [name for name, one in SHAPES.items() if one.has_twin or not one.verdict])
def test_its_twin_or_a_control_is_not_accused(name, tmp_path):
    for finding in report_on(SHAPES[name], tmp_path, fixed=SHAPES[name].has_twin)["findings"]:
        assert SHAPES[name].has_twin and finding["verdict"] == "true-sharing" and finding["cost_percent"] < REMNANT
