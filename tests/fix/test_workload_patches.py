"""Real programs: the patch ends their false sharing, and the advice is in their own code."""

import re
from pathlib import Path

import pytest

from support.findings import assert_found, run_program, step_workload
from support.machine import once_more
from support.patches import apply_patch
from support.run import need, run
from support.workloads import NEEDS_HEAP_LOG, Build, patchable, workloads

STEPPED = {name: workload for name, workload in patchable().items() if workload.language != "Go"}
del STEPPED["short_threads"]  # it goes by the clock


def false_sharing(report):
    return [one for one in report["findings"] if one["verdict"] in ("false-sharing", "mixed")]


@pytest.mark.parametrize("name", STEPPED)
def test_false_sharing_is_gone_after_the_patch(name, built):
    workload = STEPPED[name].copied_to(".")
    assert_found(workload, step_workload(built, workload, heap=name in NEEDS_HEAP_LOG))
    apply_patch()
    strict = ["-Wall", "-Werror"] * (workload.language in ("C", "C++"))
    if strict:
        # Two programs use an attribute that only gcc knows.
        compiler, *arguments = workload.command("/dev/null", Build("clang"))
        run(need(compiler), *arguments, *strict, "-fsyntax-only", "-Qunused-arguments", "-Wno-unknown-attributes")
    after = step_workload(built, workload, flags=strict)
    assert after["blindness"] is None and false_sharing(after) == []


@pytest.mark.live
@once_more("goroutines cannot be pinned, and may be left on one CPU")
def test_a_go_program_is_patched(built):
    """Its threads do nothing but atomic updates, which any CPU shows. Go's runtime cannot be stepped."""
    workload = workloads()["goroutine_fields"].copied_to(".")

    def shared_fields():
        report = run_program(built(workload), 1000, options=["--duration", 0.4])
        return {access["field"] for finding in false_sharing(report) for access in finding["accesses"]}

    assert shared_fields() >= set(workload.names)
    apply_patch()
    assert not shared_fields() & set(workload.names)


ADVICE = {
    ("libc_internals",): r"a stdio stream, (probably )?through `fprintf` in work at libc_internals.c:\d+.*snprintf",
    ("libc_internals", "t"): r"time zone, through `localtime_r` in work at libc_internals.c:\d+",
    ("library_random",): r"through `rand` in shade at library_random.cc:\d+.*rand_r",
    ("member_mutex",): r"`(Accounts::mu`.* Accounts::add|Sessions::mu`.* Sessions::touch)",
    ("count_beside_object",): r"make_shared .* alignas\(64\) on `Settings` at count_beside_object.cc",
    ("vec_of_mutex",): r"replace `Mutex<u64>` with `Padded<Mutex<u64>>`, after `.*align\(64\).* struct Padded<T>",
    ("rwlock_readers",): "Readers write the lock's count",
    ("omp_dynamic",): r"the `schedule` clause at omp_dynamic.c:16\b",
    ("omp_interleaved",): r"schedule\(static\) at omp_interleaved.c:19\b",
    # Where an index is polled a lot, its owner's copy of the other index gets a line too, as in the twin.
    ("ring_ends",): "group the fields by who uses them, with a new line at `put_at`.* `take_at`",
    ("scratch_slab",): "`struct effect` grows from 24 to 64 bytes",
    # It must turn its blocks over within the steps.
    ("recycled_blocks", "0.02"): r"two .*heap blocks.* on one line, used in scribble at recycled_blocks.c:\d+",
    ("one_producer_at_a_time",): "an end of a queue, `tail`",
}


@pytest.mark.parametrize("command", ADVICE, ids=" ".join)
def test_the_advice_is_in_the_programs_own_code(command, built):
    workload = workloads("hard")[command[0]]
    build = Build(level=0 if command[0] == "recycled_blocks" else 2)
    findings = step_workload(built, workload, *command[1:], build=build)["findings"]
    for finding in findings:
        assert set(re.findall(r"([\w.-]+):\d", finding["advice"])) <= {workload.source.name}
        assert {Path(edit["file"]) for edit in finding["fix"]["edits"]} <= {workload.source}
    assert re.search(ADVICE[command], "\n".join(finding["advice"] for finding in findings))
