"""`c2c diff`: matching findings, telling change from noise, and its gate."""

import json
import shutil
from pathlib import Path

import pytest

from support import lockstep, pebs
from support.run import c2c
from support.saved import access, finding, save
from support.workloads import Workload, workloads


def diff(*arguments):
    return json.loads(c2c("diff", "--format", "json", *arguments).stdout)["changes"]


def files(before, after, before_keys={}, after_keys={}):
    return save("before.json", *before, **before_keys), save("after.json", *after, **after_keys)


def changes(*arguments, **keys):
    return [(change["change"], change["name"]) for change in diff(*files(*arguments, **keys))]


def hiding(percent):
    return {"min_percent": percent, "left_out": {"too_cheap": 1}}


BLIND = {"blindness": "never-at-once"}


def test_each_kind_of_change_is_listed_with_the_worst_first():
    before = [finding("gone", 20), finding("eased", 30), finding("same", 10), finding("grown", 5)]
    after = [finding("eased", 8), finding("same", 11), finding("grown", 25), finding("come", 15)]
    assert changes(before, after) == [
        ("new", "come"), ("worse", "grown"), ("better", "eased"), ("fixed", "gone"), ("unchanged", "same")]
    text = c2c("diff", "before.json", "after.json").stdout
    assert ["worse", "5.0%", "25%", "False", "sharing:", "grown"] in [line.split() for line in text.splitlines()]
    assert "1 new, 1 worse, 1 better, 1 fixed, 1 unchanged." in text


def sides(before, after):
    """Arguments for runs in which one finding has these shares; 0 is a run without it."""
    return [word for side, shares in (("before", before), ("after", after)) for number, share in enumerate(shares)
            for word in (f"--{side}", save(f"{side}{number}.json", *[finding(percent=share)] * bool(share)))]


@pytest.mark.parametrize("before, after, kind", [
    ([39, 40, 41], [51, 52, 53], "worse"),  # t = 14.7
    ([51, 52, 53], [39, 40, 41], "better"),
    ([40], [52], "unchanged"),
    ([40], [51, 52, 53], "worse"),  # t = 10.4, with two degrees of freedom
    ([36, 40, 44], [38, 42, 46], "unchanged"),  # t = 0.6
    ([30, 40, 50], [42, 52, 62], "unknown"),  # t = 1.5, but 30 to 62 is worse
    ([40, 40, 40], [44, 44, 44], "unchanged"),
    ([2], [14], "worse"),
    ([2, 4, 12], [3, 10, 14], "unknown"),
    ([0, 0, 0], [0, 0, 9], "new"),
    ([0, 0, 0], [99, 99, 0], "new"),
    ([0, 0, 0], [10, 30, 60], "new"),  # t = 2.3, but no run is close
    ([10, 30, 60], [0, 0], "fixed"),
])
def test_several_runs_on_a_side_are_judged_by_their_spread(before, after, kind):
    change, = diff(*sides(before, after))
    assert change["change"] == kind
    assert change["after_range"] == ([min(after), max(after)] if any(after) else None)
    c2c("diff", "--fail-over", 5, *sides(before, after), status={"new": 3, "worse": 3, "unknown": 1}.get(kind, 0))


def test_findings_that_no_name_tells_apart_are_compared_as_their_sum():
    def locks(*shares):
        return [finding(None, share, "true-sharing", place={"type": "mutex"},
                        accesses=[access(percent=share, function=None, file=None)]) for share in shares]
    assert changes(locks(14, 12, 2), locks(24, 2, 2)) == [("unchanged", "mutex")]
    assert changes(locks(4, 3), locks(20, 4, 3)) == [("worse", "mutex")]


def test_the_shares_of_a_side_are_shown_with_their_range():
    text = " ".join(c2c("diff", *sides([39, 41], [51, 52, 53])).stdout.split())
    assert "worse 40% 52%" in text and "after range from 51% to 53%" in text and "of 2 and 3 runs" in text


def test_one_blind_run_keeps_the_gate_from_passing():
    arguments = [*sides([10, 11], [10, 11]), "--after", save("blind.json", **BLIND)]
    assert "blind.json" in c2c("diff", "--fail-over", 5, *arguments, status=1).stderr


@pytest.mark.parametrize("arguments, words", [
    ("--before a", "both --before and --after"), ("--before a b --after c", "b is on neither side"),
    ("--before a --before a --after b", "given twice")])
def test_sides_that_are_unclear_are_refused(arguments, words):
    assert words in c2c("diff", *arguments.split(), status=2).stderr


def test_long_names_are_wrapped():
    text = c2c("diff", *files([], [finding("x" * 300, functions=("f" * 300, "g"))])).stdout
    assert text.count("x") >= 300 and max(map(len, text.splitlines())) <= 100


def test_addresses_lines_offsets_threads_and_directories_do_not_matter():
    moved = finding(address="0x7000")
    for one in moved["accesses"]:
        one.update(line=one["line"] + 90, offset=one["offset"] + 16, tids=[7], file="/other/queue.c")
    assert changes([finding(address="0x1000")], [moved]) == [("unchanged", "stats")]


def heap(kind, **others):
    return finding(None, **{"functions": ("push", "pop"), "place": {"type": kind}, **others})


@pytest.mark.parametrize("before, after", [
    (finding(), finding(functions=("renamed", "too"))),
    (finding(fields=("slots[1]", "slots[2]")), finding(fields=("slots[40]", "slots[]"))),
    (finding("count.0", fields=None), finding("count.3", fields=None)),
    (finding("a, b", fields=None, functions="fg"), finding("b, a", fields=None, functions="fg")),
    (heap("struct queue"), heap(None, fields=None)),
    (heap("struct queue"), heap("struct pool", fields=("queue.head", "queue.tail"))),
    (heap(None, fields=None), heap(None, fields=None, functions=("push.constprop.0", "pop.isra.1"))),
    (finding(verdict="mixed", false_share=0.3), finding(verdict="true-sharing", false_share=0.1)),
    (finding(verdict="unknown"), finding(false_share=1)),
])
def test_these_are_one_finding(before, after):
    assert [kind for kind, _ in changes([before], [after]) + changes([after], [before])] == ["unchanged"] * 2


@pytest.mark.parametrize("before, after", [
    (finding("a", functions="fg"), finding("b", functions="fg")),
    (finding(), finding(fields=("hits", "misses"))),
    (heap("struct queue"), heap("struct ring", fields=("first", "last"))),
    (heap("struct queue"), heap("struct ring", functions=("put", "get"))),
    (heap("map<int, long>"), heap("map<char, long>", functions="fg")),
    (heap(None, fields=None), heap(None, fields=None, functions=("lock", "unlock"))),
    (finding(place={"declaration": {"file": "a.c"}}), finding(place={"declaration": {"file": "b.c"}}, functions="fg")),
])
def test_these_are_two_findings(before, after):
    assert [kind for kind, _ in changes([before], [after])] == ["new", "fixed"]


def built(found, **code):
    return {**found, "accesses": [{**access, **code} for access in found["accesses"]]}


def stripped(binary="app", **others):
    return built(heap(None, fields=None, **others), function=None, file=None, binary=binary)


@pytest.mark.parametrize("rich, poor", [
    ([finding()], [stripped(place={"kind": "global"})]),
    ([built(heap("struct queue"), binary="app.debug")], [stripped()]),
    ([built(heap("struct queue"), binary="libq.so.1")], [stripped("libq.so.2")]),
    ([heap("struct queue")], [built(heap(None, fields=None), function="inlined_into", file=None)]),
    ([finding(), stripped(percent=0.5)], [stripped()]),
])
def test_a_finding_that_lost_its_names_is_neither_fixed_nor_new(rich, poor):
    for before, after in (rich, poor), (poor, rich):
        assert [kind for kind, _ in changes(before, after)] == ["unknown"] * 2
        done = c2c("diff", "before.json", "after.json")
        assert "cannot be compared" in done.stderr and "other names" in done.stdout
        assert "cannot tell" in c2c("diff", "--fail-over", 5, "before.json", "after.json", status=1).stderr


@pytest.mark.parametrize("before, after, kinds", [
    ([finding()], [stripped("libc.so.6")], ["new", "fixed"]),
    ([finding()], [stripped(place={"kind": "kernel"})], ["new", "fixed"]),
    ([finding("a")], [built(finding("b"), file=None)], ["new", "fixed"]),
    ([finding(), stripped()], [stripped()], ["fixed", "unchanged"]),
])
def test_missing_names_elsewhere_cast_no_doubt(before, after, kinds):
    assert [kind for kind, _ in changes(before, after)] == kinds
    assert not c2c("diff", "before.json", "after.json").stderr


@pytest.mark.parametrize("before, after, status", [
    ([finding(percent=40), stripped(percent=2)], [stripped(percent=4.5)], 0),
    ([stripped(percent=1.2)], [finding(percent=40)], 3),
])
def test_a_small_nameless_finding_casts_no_doubt_on_a_large_change(before, after, status):
    assert ("new" if status else "fixed", "stats") in changes(before, after)
    c2c("diff", "--fail-over", 5, "before.json", "after.json", status=status)


@pytest.mark.parametrize("name, warned", [("x.html", True), ("x.csv", True), ("x.pb.gz", True), ("x.txt", False),
                                          ("x", False)])
def test_a_suffix_that_diff_cannot_honour_is_pointed_out(name, warned):
    paths = files([finding()], [])
    assert ("gets text" in c2c("diff", *paths, "--output-report", name).stderr) == warned
    assert "1 fixed" in Path(name).read_text()


def test_a_finding_that_one_run_shows_as_two_is_neither_new_nor_fixed():
    whole, parts = [finding(percent=60)], [finding(percent=35), finding(percent=25, verdict="mixed", false_share=0.6)]
    assert changes(whole, parts) == changes(parts, whole) == [("unchanged", "stats")]


def test_crossing_the_threshold_of_display_is_no_change():
    assert changes([finding(percent=1.4)], [finding(percent=0.7)]) == [("unchanged", "stats")]
    assert changes([finding(percent=1.4)], [], after_keys=hiding(1)) == [("unchanged", "stats")]
    assert changes([], [finding(percent=1.4)], before_keys=hiding(1)) == [("unchanged", "stats")]
    assert changes([finding(percent=4)], [], after_keys=hiding(1)) == [("better", "stats")]
    assert changes([finding(percent=40)], [], after_keys=hiding(1)) == [("fixed", "stats")]


def test_a_finding_that_was_cut_from_the_saved_file_is_not_fixed():
    cut = {"left_out": {"past_top": 1}}
    assert ("unknown", "stats") in changes([finding("top", 50), finding()], [finding("top", 50)], after_keys=cut)
    assert "saved without findings" in c2c("diff", "--fail-over", 5, "before.json", "after.json", status=1).stderr


def test_few_samples_widen_the_noise():
    few = {"samples": 150}
    assert changes([finding(percent=4)], [finding(percent=12)]) == [("worse", "stats")]
    assert changes([finding(percent=4)], [finding(percent=12)], few, few) == [("unchanged", "stats")]


def test_a_blind_run_fixes_nothing_and_makes_nothing_new():
    assert changes([finding()], [], after_keys=BLIND) == [("unknown", "stats")]
    assert "never ran at once" in " ".join(c2c("diff", "before.json", "after.json").stdout.split())
    c2c("diff", "--fail-over", 5, "before.json", "after.json", status=1)
    assert changes([finding()], [finding(percent=5)], after_keys=BLIND) == [("unknown", "stats")]
    assert changes([], [finding()], before_keys=BLIND) == [("unknown", "stats")]
    c2c("diff", "--fail-over", 5, "before.json", "after.json", status=1)
    c2c("diff", "--fail-over", 5, *files([], [], after_keys=BLIND), status=1)


def test_a_run_that_had_to_wait_for_cpus_is_pointed_out():
    paths = files([finding(percent=20)], [finding(percent=90)], {"duration_ns": 50e9}, {"duration_ns": 25e9})
    assert "kept 1.0 and 2.0 CPUs busy" in " ".join(c2c("diff", *paths).stdout.split())


def test_fixing_one_finding_does_not_make_the_other_worse():
    kept = finding("kept", 20)
    assert changes([finding("gone", 70), kept], [{**kept, "cost_percent": 66}]) == [
        ("fixed", "gone"), ("unchanged", "kept")]


@pytest.mark.parametrize("before, after, kind, ratio", [
    (60, 90, "worse", 6), (90, 60, "better", 1 / 6), (60, 70, "unchanged", 14 / 9), (97, 99, "unchanged", 297 / 97)])
def test_a_large_share_is_compared_beside_the_other_work(before, after, kind, ratio):
    paths = files([finding(percent=before)], [finding(percent=after)])
    [change] = diff(*paths)
    assert (change["change"], change["cost_ratio"]) == (kind, pytest.approx(ratio))
    c2c("diff", "--fail-over", 5, *paths, status=3 * (kind == "worse"))


def test_true_sharing_that_gains_a_bystander_is_worse():
    paths = files([finding(verdict="true-sharing")], [finding(verdict="mixed", false_share=0.6)])
    text = c2c("diff", "--fail-over", 5, *paths, status=3).stdout
    assert "false sharing went from 0% to 24%" in " ".join(text.split())


@pytest.mark.parametrize("before, after, options, status", [
    ([], [finding()], [], 3),
    ([], [finding()], ["--ignore", "stats"], 0),
    ([], [finding(verdict="true-sharing")], [], 0),
    ([], [finding(verdict="true-sharing")], ["--fail-on", "true-sharing"], 3),
    ([finding()], [], [], 0),
    ([finding()], [finding(percent=52)], [], 0),
    ([finding(percent=2)], [finding(percent=9)], [], 0),
    ([finding(percent=2)], [finding(percent=13)], [], 3),
])
def test_the_gate_stops_what_is_new_or_much_worse(before, after, options, status):
    done = c2c("diff", "--fail-over", 10, *options, *files(before, after), status=status)
    assert ("over the limit" in done.stderr) == (status == 3)


@pytest.mark.parametrize("keys, cause", [({"sampler": "pmu"}, "different things"), ({"line_size": 128}, "lines of")])
def test_runs_that_cannot_be_compared_are_refused(keys, cause):
    assert cause in c2c("diff", *files([], [], after_keys=keys), status=1).stderr
    assert cause in c2c("explain", "-i", "before.json", "-i", "after.json", status=1).stderr


def test_wrong_usage_is_refused():
    before, after = files([], [])
    c2c("diff", before, status=2)
    c2c("diff", before, after, "--format", "html", status=2)
    c2c("diff", before, after, "--output-report", before, status=2)
    assert "absent.json" in c2c("diff", before, "absent.json", status=1).stderr


def test_a_recording_and_its_saved_findings_do_not_differ():
    pebs.write("perf.data", samples=20_000, hot_lines=30, cold_lines=1000, cpus=8)
    c2c("explain", "--output-report", "saved.json")
    found = diff("saved.json", "perf.data")
    assert len(found) > 5 and {change["change"] for change in found} == {"unchanged"}
    assert all(change["before_percent"] == pytest.approx(change["after_percent"]) for change in found)


@pytest.mark.parametrize("name", ["struct_fields", "heap_struct", "per_thread_array"])
def test_a_rebuilt_program_matches_and_its_twin_is_fixed(name, tmp_path):
    workload = workloads()[name]
    shutil.copy(workload.source.with_name("workload.h"), tmp_path)
    moved = Workload(tmp_path / f"moved_{name}.c", workload.verdict, workload.names)
    moved.source.write_text("\n" * 30 + workload.source.read_text())
    for path, program in [("first", workload.build(tmp_path)), ("second", moved.build(tmp_path)),
                          ("twin", moved.build(tmp_path, fixed=True))]:
        lockstep.record(program, path=path)
    assert [change["change"] for change in diff("first", "twin")] == ["fixed"]
    assert [change["change"] for change in diff("twin", "first")] == ["new"]
    assert [change["change"] for change in diff("first", "second")] in (["unchanged"], ["better"], ["worse"])
