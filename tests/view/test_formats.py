"""Findings as JSON, CSV, pprof and folded stacks; reading saved JSON; merging; and writing reports to files."""

import csv
import io
import json
import os
import re
import resource
import signal
import subprocess
from pathlib import Path

import pytest

from support import pebs
from support.findings import explain
from support.run import C2C, ROOT, c2c, need, run
from support.saved import HOSTILE, finding, held_lock, hostile_recording, save

SCHEMA_1 = ROOT / "tests" / "data" / "schema-1.json"  # as release 0.1.0 wrote it: never write it anew


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    path = tmp_path_factory.mktemp("formats") / "perf.data"
    return pebs.write(path, samples=10_000, hot_lines=12, cold_lines=1000, cpus=8, callchains=True)


def total(report, key):
    return sum(found[key] for found in report["findings"])


def keys_of(value):
    if isinstance(value, dict):
        return set(value).union(*map(keys_of, value.values()))
    return set().union(*map(keys_of, value)) if isinstance(value, list) else set()


def holds(new, old):
    """Whether `new` has all that `old` has. Keys may have been added."""
    if isinstance(old, dict):
        return all(key in new and holds(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


def test_the_first_schema_is_read_and_written_without_loss():
    old = json.loads(SCHEMA_1.read_text())
    del old["source"], old["version"]
    assert holds(explain("-i", SCHEMA_1), old)


def test_every_key_is_documented(recording):
    documented = set(re.findall(r"`([\w-]+)`", "".join(map(Path.read_text, ROOT.glob("docs/formats/*.md")))))
    changes = json.loads(c2c("diff", "--format", "json", SCHEMA_1, SCHEMA_1).stdout)
    columns = c2c("explain", "-i", recording, "--format", "csv").stdout.splitlines()[0].split(",")
    assert keys_of([explain("-i", SCHEMA_1), changes]).union(columns) <= documented


def test_saved_findings_give_the_text_of_their_recording(recording):
    c2c("explain", "-i", recording, "--output-report", "saved.json")
    for options in (["--layout"], ["--top", 2], ["--min-percent", 5]):
        assert c2c("explain", "-i", "saved.json", *options).stdout == c2c("explain", "-i", recording, *options).stdout


def test_what_is_unknown_is_null_and_an_allocation_is_a_string():
    place = {"allocation": {"function": "queue_new", "file": "/src/queue.c", "line": 18}}
    known, unknown = explain("-i", save("saved.json", finding(place=place), finding(None, 5, fields=None)))["findings"]
    assert known["object"]["allocated_at"] == "queue_new, queue.c:18"
    assert [unknown["object"][key] for key in ("name", "type", "size", "allocated_at", "allocation")] == [None] * 5
    assert unknown["accesses"][0]["field"] is None and unknown["layout"] is None


def test_either_kind_of_input_may_come_through_a_pipe(recording):
    for path in (SCHEMA_1, recording):
        piped = c2c("explain", "-i", "-", "--format", "json", input=path.read_bytes(), text=False).stdout
        assert json.loads(piped)["findings"] == explain("-i", path)["findings"]


def test_a_byte_order_mark_line_ends_and_unknown_keys_do_no_harm():
    text = SCHEMA_1.read_text().replace('"verdict"', '"later": [1], "verdict"').replace("\n", "\r\n")
    Path("saved").write_text(text, encoding="utf-8-sig")
    assert explain("-i", "saved")["findings"] == explain("-i", SCHEMA_1)["findings"]


@pytest.mark.parametrize("old, new, cause", [
    ('"schema": 1', '"schema": 2', "a newer c2c wrote it"),
    ('"schema": 1,', "", ".schema: expected the number 1, but it is missing"),
    ('"findings"', '"results"', ".findings: expected an array, but it is missing"),
    ('"findings": [', '"findings": [7,', ".findings[0]: expected an object"),
    ('"verdict": "', '"verdict": "x', '.findings[0].verdict: expected one of "false-sharing"'),
    ('"cost_percent": ', '"cost_percent": -', ".findings[0].cost_percent: expected a number from 0 to 100"),
    ('"samples": ', '"samples": -', ".samples: expected a whole number"),
    ('"offset": 0', '"offset": 64', ".findings[0].accesses[0].offset: expected a byte within the line, but found 64"),
    ('"writes": true', '"writes": "yes"', 'writes: expected true or false, but found "yes"'),
    ('"stacks"', '"other"', ".accesses[0].stacks: expected at least one stack, but it is missing"),
    ('"title"', '"other"', ".findings[0].object.title: expected a string, but it is missing"),
    ('"line_size": 64', '"line_size": 0', ".line_size: expected the size of a cache line"),
    ('"caller": 0', '"caller": 99', "stacks[0]: expected frames"),
    ('"timeline": [', '"timeline": [0,', "timeline: expected an array of 60 numbers"),
    ('"schema": 1,', '"schema": 1', "saved.json:3:"),
    ('"notes": [', '"notes": ' + "[" * 5000, "not valid JSON"),
], ids=lambda value: value[:20])
def test_a_damaged_file_is_refused_with_the_place_and_the_cause(old, new, cause):
    Path("saved.json").write_text(SCHEMA_1.read_text().replace(old, new, 1))
    done = c2c("explain", "-i", "saved.json", status=1)
    assert cause in done.stderr and "saved.json" in done.stderr and len(done.stderr.splitlines()) == 2


def test_an_empty_or_utf16_file_is_refused():
    Path("empty.json").touch()
    Path("wide.json").write_text(SCHEMA_1.read_text(), encoding="utf-16")
    assert "not valid JSON" in c2c("explain", "-i", "empty.json", status=1).stderr
    assert "UTF-16" in c2c("explain", "-i", "wide.json", status=1).stderr


def test_a_recording_merged_with_itself_has_the_same_shares_of_twice_the_samples(recording):
    one, two = explain("-i", recording), explain("-i", recording, "-i", recording)
    assert two["samples"] == 2 * one["samples"] and len(two["findings"]) == len(one["findings"])
    for single, double in zip(one["findings"], two["findings"]):
        assert (double["verdict"], double["cost"]) == (single["verdict"], 2 * single["cost"])
        assert double["cost_percent"] == pytest.approx(single["cost_percent"])
        assert double["timeline"] == pytest.approx(single["timeline"])
        assert sum(access["cost"] for access in double["accesses"]) == double["cost"]
        assert {(*access["tids"],) for access in double["accesses"]} == {(*a["tids"],) for a in single["accesses"]}


def test_merged_shares_are_of_the_cost_of_all_inputs():
    small = save("small.json", finding("both", 40), finding("one", 20), finding("slight", 2), samples=100_000)
    large = save("large.json", finding("both", 8), finding("one", 4, "true-sharing"), samples=300_000)
    merged = explain("-i", small, "-i", large)
    assert [(found["object"]["name"], found["verdict"], found["cost_percent"]) for found in merged["findings"]] == [
        ("both", "false-sharing", 16), ("one", "false-sharing", 5), ("one", "true-sharing", 3)]
    assert merged["left_out"]["too_cheap"] == 1


def test_sqlite_gives_the_totals_of_the_json(recording):
    c2c("explain", "-i", recording, "--output-report", "findings.csv")
    query = "select finding, verdict, sum(samples), sum(cost), sum(cost_percent) from t group by 1 order by 0 + finding"
    done = run(need("sqlite3"), "-csv", ":memory:", ".import --csv findings.csv t", query)
    rows = [(verdict, int(samples), int(cost), float(percent))
            for _, verdict, samples, cost, percent in csv.reader(done.stdout.splitlines())]
    assert rows and not done.stderr
    assert rows == [(found["verdict"], found["samples"], found["cost"], pytest.approx(found["cost_percent"]))
                    for found in explain("-i", recording)["findings"]]


def pprof(source, *options):
    c2c("explain", "-i", source, "--output-report", "findings.pb.gz")
    done = run(need("go"), "tool", "pprof", *options, "findings.pb.gz", timeout=600)
    assert not done.stderr
    return done.stdout


def test_pprof_gives_the_totals_of_the_json(recording):
    report = explain("-i", recording)
    assert f"of {total(report, 'cost')}cycles total" in pprof(recording, "-top")
    assert f"of {total(report, 'samples')} total" in pprof(recording, "-top", "-sample_index=samples")


def test_pprof_has_the_stacks_and_labels():
    traces = pprof(SCHEMA_1, "-traces", "-lines")
    for found in json.loads(SCHEMA_1.read_text())["findings"]:
        access = max(found["accesses"], key=lambda access: access["cost"])
        frames = r".*\s+".join(re.escape(frame["function"]) for frame in access["stacks"][0]["frames"])
        name = found["object"]["name"] or found["object"]["type"]
        assert re.search(rf"field: +{re.escape(access['field'])}\s+access: +write\s+object: +{name}"
                         rf"\s+verdict: +{found['verdict']}\s+\S+ +{frames}", traces)


def sleepers(**others):
    """Of 8 s asleep, 6 s are in `append`. The cost is 2% of 50 s, or of as many cycles."""
    lock = held_lock()
    lock["lock"]["wait_ns"] = 8 * 10**9
    lock["lock"]["waiters"][0]["percent"] = 75
    return save("sleepers.json", lock, **others)


def test_pprof_has_the_time_asleep_at_the_waiters_but_opens_at_the_cost():
    assert "Type: contended_cpu" in pprof(sleepers(), "-top")
    asleep = pprof(sleepers(), "-top", "-sample_index=asleep")
    assert "of 8s total" in asleep and re.search(r"^ +6s +75.* append$", asleep, re.M)


def folded(source):
    lines = [line.rsplit(" ", 1) for line in c2c("explain", "-i", source, "--format", "folded").stdout.splitlines()]
    assert len(dict(lines)) == len(lines)
    return {frames: int(weight) for frames, weight in lines}


def test_folded_stacks_have_the_cost_and_the_time_asleep(recording):
    assert sum(folded(recording).values()) == total(explain("-i", recording), "cost")
    assert folded(sleepers()) == {
        "asleep;serve;append;[true-sharing: journal]": 6 * 10**9, "asleep;[true-sharing: journal]": 2 * 10**9,
        "running;fill_journal;[true-sharing: journal]": 5 * 10**8,
        "running;drain_journal;[true-sharing: journal]": 5 * 10**8}


def test_beside_latencies_sleep_is_as_wide_as_its_share():
    stacks = folded(sleepers(sampler="pmu", active_ns=16 * 10**9))
    assert sum(weight for frames, weight in stacks.items() if frames.startswith("asleep")) == 25 * 10**9


def test_a_name_is_one_frame_and_folded_stacks_can_be_replaced():
    for function in "f<[u8; 4]>", "g" * 3000, "h":
        source = save("saved.json", finding("a;b 7", functions=[function] * 2))
        c2c("explain", "-i", source, "--output-report", "stacks.folded")
        assert Path("stacks.folded").read_text().split(";") == [
            "running", function.replace(";", ":"), "[false-sharing: a:b 7] 20000000000\n"]


@pytest.mark.parametrize("options", [[], ["--output-report", "-"]])
def test_a_profile_is_not_written_to_a_terminal(options):
    ends = os.openpty()
    done = c2c("explain", "-i", SCHEMA_1, "--format", "pprof", *options, stdout=ends[1], status=2)
    for end in ends:
        os.close(end)
    assert "not for a terminal" in done.stderr


def test_hostile_names_stay_text():
    hostile_recording("perf.data")
    for command in (["explain", "--layout"], ["diff", "perf.data", "perf.data"], ["explain", "--format", "csv"]):
        text = c2c(*command, text=False).stdout.decode()
        assert "\\x1b" in text and not re.search("[\0-\t\v-\x1f]", text)
    rows = list(csv.DictReader(io.StringIO(text)))
    assert {row["threads"] for row in rows} >= {"'" + HOSTILE.printable}
    assert not any(cell.startswith("=") for row in rows for cell in row.values())
    assert explain()["findings"][0]["accesses"][0]["threads"][0]["name"] == HOSTILE.printable
    assert HOSTILE.printable in pprof("perf.data", "-raw")


def test_hostile_names_in_a_saved_file_stay_text():
    text = c2c("explain", "-i", save("saved.json", finding("\x1b[2J\n"), notes=["\x1b[2J"]))
    assert "\\x1b[2J\\x0a" in text.stdout and "\x1b" not in text.stdout + text.stderr


def test_a_failure_leaves_the_old_report_whole():
    def little_room():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
    Path("report.json").write_text(old := SCHEMA_1.read_text())
    c2c("explain", "-i", "absent.data", "--output-report", "report.json", status=1)
    done = c2c("explain", "-i", SCHEMA_1, "--output-report", "report.json", preexec_fn=little_room, status=1)
    assert "nothing was replaced" in done.stderr
    assert Path("report.json").read_text() == old and os.listdir() == ["report.json"]


def test_a_report_keeps_its_link_and_permissions():
    Path("report").touch(0o640)
    Path("link").symlink_to("report")
    c2c("explain", "-i", SCHEMA_1, "--output-report", "link")
    assert Path("link").is_symlink() and "Fix:" in Path("report").read_text()
    assert Path("report").stat().st_mode & 0o777 == 0o640


def test_a_report_may_go_to_a_device_or_a_fifo():
    command = ["explain", "-i", SCHEMA_1, "--output-report"]
    text = c2c(*command, "/dev/stdout").stdout
    with open("log", "w") as log:
        print("earlier", file=log, flush=True)
        c2c(*command, "/dev/stdout", stdout=log)
    assert Path("log").read_text() == "earlier\n" + text
    os.mkfifo("fifo")
    with subprocess.Popen([C2C, *command, "fifo"]):
        assert Path("fifo").read_text() == text
    with open("/dev/full", "w") as full:
        assert "No space" in c2c(*command, f"/dev/fd/{full.fileno()}", pass_fds=[full.fileno()], status=1).stderr
