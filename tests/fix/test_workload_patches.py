"""Real programs: the patch ends their false sharing, and the advice is in their own code."""

import re
from pathlib import Path

import pytest

from support.findings import run_contended, run_program
from support.patches import apply_patch
from support.run import need, run
from support.workloads import NEEDS_HEAP_LOG, Build, patchable, workloads

pytestmark = pytest.mark.live

SECONDS = 0.6
REMNANT = 3  # percent, as in a twin


def false_sharing(report):
    return [one for one in report["findings"] if one["verdict"] in ("false-sharing", "mixed")]


@pytest.mark.parametrize("name", patchable())
def test_false_sharing_is_gone_after_the_patch(name):
    workload = patchable()[name].copied_to(".")
    need(workload.command("")[0])
    program = workload.build(".")
    assert false_sharing(run_contended(program, seconds=SECONDS, options=["--heap"] * (name in NEEDS_HEAP_LOG)))
    apply_patch()
    if workload.language in ("C", "C++"):
        # Two programs use an attribute that only gcc knows.
        clang = workload.command("/dev/null", Build("clang"))
        run(need(clang[0]), *clang[1:], "-Wall", "-Werror", "-Wno-unknown-attributes")
    patched = workload.build(".", flags=["-Wall", "-Werror"] * (workload.language in ("C", "C++")))
    left = false_sharing(run_program(patched, options=["--duration", SECONDS]))
    assert sum(one["cost_percent"] for one in left) < REMNANT


ADVICE = {
    ("libc_internals",): r"a stdio stream, (probably )?through `fprintf` in work at libc_internals.c:\d+.*snprintf",
    ("libc_internals", "t"): r"time zone, through `localtime_r` in work at libc_internals.c:\d+",
    ("library_random",): r"through `rand` in shade at library_random.cc:\d+.*rand_r",
    ("member_mutex",): r"`(Accounts::mu`.* Accounts::add|Sessions::mu`.* Sessions::touch)",
    ("count_beside_object",): r"make_shared .* alignas\(64\) on `Settings` at count_beside_object.cc",
    ("vec_of_mutex",): r"replace `Mutex<u64>` with `#\[repr\(align\(64\)\)\] struct Padded\(Mutex<u64>\)`",
    ("rwlock_readers",): "Readers write the lock's count",
    ("omp_dynamic",): r"the `schedule` clause at omp_dynamic.c:16\b",
    ("omp_interleaved",): r"schedule\(static\) at omp_interleaved.c:19\b",
    # Where an index is polled a lot, its owner's copy of the other index gets a line too, as in the twin.
    ("ring_ends",): "group the fields by who uses them, with a new line at `put_at`.* `take_at`",
    ("scratch_slab",): "`struct effect` grows from 24 to 64 bytes",
    ("recycled_blocks",): r"two .*heap blocks.* on one line, used in scribble at recycled_blocks.c:\d+",
    ("one_producer_at_a_time",): "an end of a queue, `tail`",
}


@pytest.mark.parametrize("command", ADVICE, ids=" ".join)
def test_the_advice_is_in_the_programs_own_code(command, tmp_path):
    workload = workloads("hard")[command[0]]
    need(workload.command("")[0])
    program = workload.build(tmp_path, Build(level=0 if command[0] == "recycled_blocks" else 2))
    findings = run_contended(program, *command[1:], seconds=SECONDS)["findings"]
    for finding in findings:
        assert set(re.findall(r"([\w.-]+):\d", finding["advice"])) <= {workload.source.name}
        assert {Path(edit["file"]) for edit in finding["fix"]["edits"]} <= {workload.source}
    assert re.search(ADVICE[command], "\n".join(finding["advice"] for finding in findings))
