"""What the gate compares, what it says of the rest, and that more runs never get a change past it."""

import random

import pytest

from support.run import c2c
from support.saved import finding, save


def true(percent, **others):
    return finding(percent=percent, verdict="true-sharing", **others)


def mixed(percent, false_points):
    return finding(percent=percent, verdict="mixed", false_share=false_points / percent)


def gate(before, after, *options, status):
    return c2c("diff", "--fail-over", 5, *options, save("before.json", *before), save("after.json", *after),
               status=status)


@pytest.mark.parametrize("before, after, options, status", [
    (true(60), finding(percent=30), [], 3),
    (true(90), finding(percent=10), [], 3),
    (true(60), finding(percent=4), [], 0),
    (mixed(50, 10), mixed(50, 40), [], 3),
    (mixed(95, 10), mixed(95, 40), [], 3),
    (mixed(90, 10), mixed(45, 40), [], 3),
    (mixed(50, 20), mixed(50, 24), [], 0),
    (mixed(50, 40), mixed(50, 10), [], 0),
    (mixed(20, 18), mixed(60, 6), [], 0),
    (mixed(20, 18), mixed(60, 6), ["--fail-on", "mixed,true-sharing"], 3),
    (true(40, false_share=0.1), mixed(40, 12), [], 0),
    (finding(percent=60), true(30), [], 0),
    (finding(percent=60), true(30), ["--fail-on", "true-sharing"], 3),
    (true(60), finding(percent=30), ["--fail-on", "false-sharing,true-sharing"], 3),
    (finding(percent=2, wait_percent=50), finding(percent=20, wait_percent=50), [], 3),
    (finding(percent=40, verdict="unknown"), finding(percent=40), [], 0),
])
def test_the_part_that_is_gated_is_what_is_compared(before, after, options, status):
    gate([before], [after], *options, status=status)


def test_true_sharing_that_turns_into_less_false_sharing_is_not_called_better():
    text = " ".join(gate([true(60)], [finding(percent=30)], status=3).stdout.split())
    assert "worse 60% 30%" in text and "false sharing went from 0% to 30%" in text


@pytest.mark.parametrize("percent, words", [(20, "adding 25.0%"), (75, "making the run 4.0 times as costly")])
def test_a_large_growth_is_given_as_a_factor(percent, words):
    assert words in gate([], [finding(percent=percent)], status=3).stderr


def random_run(chance, name, level):
    """Most runs are near their side's level, as they are when the spread alone decides."""
    percent = chance.choice([level + chance.uniform(-1, 1)] * 5 + [0, 40, chance.uniform(1, 99)])
    found = chance.choice([finding(percent=percent)] * 6 + [true(percent), mixed(percent or 1, percent / 2)])
    return save(name, *[found] * bool(percent))


@pytest.mark.parametrize("seed", range(40))
def test_adding_a_run_never_turns_a_failure_into_a_pass(seed):
    chance = random.Random(seed)
    levels = {"before": 40, "after": chance.choice([40, 52, 52, 70])}
    arguments, passed = [], []
    for number, side in enumerate(["before", "after", *chance.sample(["before", "after"] * 4, 8)]):
        arguments += [f"--{side}", random_run(chance, f"{number}.json", levels[side])]
        if number:
            status = c2c("diff", "--fail-over", 5, *arguments, status=None).returncode
            assert status in (0, 1, 3)
            passed.append(status == 0)
    assert passed == sorted(passed, reverse=True)


def test_a_run_that_widens_the_spread_does_not_undo_what_the_others_show():
    runs = [word for side, shares in (("before", [39, 40, 41]), ("after", [51, 52, 53, 40]))
            for share in shares for word in (f"--{side}", save(f"{side}{share}.json", finding(percent=share)))]
    c2c("diff", "--fail-over", 5, *runs[:-2], status=3)
    assert "runs that disagree: from before" in c2c("diff", "--fail-over", 5, *runs, status=1).stderr


@pytest.mark.parametrize("found, options, remedy", [
    (true(40), [], "with --fail-on false-sharing,true-sharing,mixed"),
    (finding(verdict="unknown"), [], "with --fail-on false-sharing,mixed,unknown"),
    (finding(), ["--fail-on", "true-sharing"], "with --fail-on false-sharing,true-sharing"),
    (finding(), ["--ignore", "stats"], "without --ignore"),
    (true(40), ["--ignore", "stats"], "with --fail-on false-sharing,true-sharing,mixed and without --ignore"),
])
def test_the_gate_names_what_it_did_not_count_and_the_flag_that_would(found, options, remedy):
    flags = remedy.split()[1:3] if "--fail-on" in remedy else []
    for command in ["explain", "-i", save("after.json", found)], ["diff", save("before.json"), "after.json"]:
        said = c2c(*command, "--fail-over", 5, *options).stderr
        assert "not counted" in said and "stats" in said and said.endswith(f"it would fail {remedy}\n")
        c2c(*command, "--fail-over", 5, *flags, status=3)


@pytest.mark.parametrize("found", [mixed(40, 4), finding(percent=2, wait_percent=40)])
def test_the_gate_names_a_part_that_it_did_not_count(found):
    said = c2c("explain", "-i", save("run.json", found), "--fail-over", 5).stderr
    assert "40%" in said and "with --fail-on false-sharing,true-sharing,mixed" in said


def test_what_could_not_fail_is_not_named():
    assert not c2c("explain", "-i", save("run.json", true(4)), "--fail-over", 5).stderr
    assert not c2c("explain", "-i", save("run.json", true(40))).stderr
