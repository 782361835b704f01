"""Findings as Prometheus's metrics."""

import json
import re
from pathlib import Path

import pytest

from support.run import ROOT, c2c, need, run
from support.saved import HOSTILE, finding, held_lock, hostile_recording, save

ACCOUNT = [{"state": "running", "kind": "contended", "seconds": 3},
           {"state": "running", "kind": "kernel", "seconds": 1}, {"state": "waiting", "kind": "lock", "seconds": 4}]


def exposition(source):
    return c2c("explain", "-i", source, "--format", "prometheus", "--min-percent", 0).stdout


def series(text, metric):
    """Its values by their labels, without the program and those that are empty."""
    found = [(" ".join(json.loads(value) for key, value in re.findall(r'(\w+)=("(?:\\.|[^"\\])+")', labels)
                       if key != "program"), float(number))
             for labels, number in re.findall(rf"^c2c_{metric}{{(.*)}} (\S+)$", text, re.M)]
    assert len(dict(found)) == len(found)
    return dict(found)


def test_shares_are_ratios_and_the_account_is_in_seconds():
    text = exposition(save("saved.json", finding("stats", 40), held_lock(), account=ACCOUNT, command="server",
                           active_ns=8 * 10**9, lock_wait_ns=4 * 10**9))
    assert series(text, "finding_cost_ratio") == {"false-sharing global stats": .4, "true-sharing global journal": .02}
    assert series(text, "finding_wait_ratio") == {"true-sharing global journal": .49}
    assert series(text, "cost_ratio") == {"false-sharing": .4, "true-sharing": .02, "mixed": 0, "unknown": 0}
    assert series(text, "lock_wait_ratio") == {"": .5} and series(text, "examined_ratio") == {"": .75}
    assert {key: value for key, value in series(text, "account_seconds").items() if value} == {
        "running contended": 3, "running kernel": 1, "waiting lock": 4}
    assert all('{program="server"' in line for line in text.splitlines() if not line.startswith("#"))
    assert not any(series(text, "blind").values())


def test_what_was_not_seen_is_no_zero():
    text = exposition(save("saved.json", finding("near", one_core=True), blindness="lost-samples",
                           left_out={"too_few_samples": 3}))
    assert [reason for reason, value in series(text, "blind").items() if value] == ["lost-samples"]
    assert series(text, "findings_left_out")["too-few-samples"] == 3
    assert series(text, "finding_samples") and not series(text, "finding_cost_ratio")
    assert not re.search("account_seconds|examined_ratio|lock_wait_ratio", text)


def test_labels_survive_a_restart():
    def labels(number):
        address = f"0x7f{number}c01240"
        typed = finding(None, 30, fields=None, functions=("fill", "drain"), place={"type": "queue"})
        typed["accesses"][number % 2]["cost_percent"] /= 2
        bare = finding(None, 20, fields=None, functions=(None, None), place={"title": address}, address=address)
        for access in bare["accesses"]:
            access.update(binary=f"jitted-{number}.so", binary_offset=address, tids=[number])
        closure = finding(None, 10, functions=[f"Main$$Lambda${number}/{address}.run"] * 2)
        return list(series(exposition(save("saved.json", typed, bare, closure)), "finding_cost_ratio"))
    assert labels(4021) == labels(518) == [
        "false-sharing heap queue drain", "false-sharing heap jitted-*.so", "false-sharing heap Main$$Lambda$*/*.run"]


def test_many_findings_make_few_series_that_add_up():
    alike = [finding("x" + "é" * 500 + end, 5) for end in "ab"]
    many = [finding(f"v{i}", .25, ("false-sharing", "true-sharing")[i % 2]) for i in range(200)]
    costs = series(exposition(save("saved.json", *alike, *many)), "finding_cost_ratio")
    assert len(costs) == 22 and sum(costs.values()) == pytest.approx(.6)
    assert costs["false-sharing global x" + "é" * 49] == .1 and costs["true-sharing rest"] == pytest.approx(91 * .0025)


def test_promtool_accepts_it_whatever_the_names():
    odd = save("odd.json", finding('a"} 1\n\\'), finding("\\" * 101, 5), held_lock(), account=ACCOUNT, active_ns=9)
    hostile = exposition(hostile_recording("perf.data"))
    assert any(HOSTILE.printable in labels for labels in series(hostile, "finding_samples"))
    for text in hostile, *map(exposition, (odd, save("none.json"), ROOT / "tests" / "data" / "schema-1.json")):
        assert not run(need("promtool"), "check", "metrics", input=text).stderr


def test_a_file_is_known_by_its_suffix_and_can_be_replaced():
    for name in "first", "second":
        c2c("explain", "-i", save("saved.json", finding(name)), "--output-report", "c2c.prom")
        assert f'object="{name}"' in Path("c2c.prom").read_text()
