"""What a code log's Python objects and frames make of a finding. The recordings are made up, so all is arithmetic."""

from pytest import approx

from support import fake_python
from support.code_log import HEAP
from support.findings import explain
from support.run import c2c


def test_one_functions_counts_are_one_finding_and_a_lock_is_another():
    fake_python.write_shared_objects("perf.data", 1000)
    counts, lock = explain()["findings"]
    assert counts["object"]["title"] == "the reference counts of shared (a Tariff) and shared.floor (a float)"
    assert (counts["verdict"], counts["fix"]["pattern"]) == ("true-sharing", "reference-count")
    assert [(access["label"], access["field"], access["function"], access["line"], round(access["cost_percent"]))
            for access in counts["accesses"]] == [("shared (Tariff)", "ob_ref_shared", "Tariff.price", 9, 60),
                                                  ("shared.floor (float)", "ob_ref_shared", "Tariff.price", 9, 20)]
    assert lock["object"]["title"] == "the lock of seen (a dict)" and lock["cost_percent"] == approx(20, abs=1)
    [access] = lock["accesses"]
    assert (access["field"], access["function"], access["line"]) == ("ob_mutex", "check", 30)
    assert [frame["function"] for frame in access["stacks"][0]["frames"][1:]] == ["Mapping.get", "check", "serve"]


def test_a_line_is_said_to_be_inferred_only_if_it_is():
    for polled in False, True:
        fake_python.write_shared_objects("perf.data", 1000, polled)
        access = explain()["findings"][0]["accesses"][0]
        assert access.get("inferred_line", False) == polled
        first = " ".join(c2c("explain", "--top", 1).stdout.split())
        assert ("For 100% of the cost the Python line is inferred" in first) == polled
        assert "worker-0, worker-1" in first


def test_objects_of_a_thread_each_share_their_line_falsely():
    log = fake_python.ScriptLog()
    frame = log.frame("count", 5)
    for side in 0, 1:
        log.object(HEAP + 32 * side, "Counter")
    fake_python.write_accesses("perf.data", log, [(HEAP + 32 * (index % 2) + 16, True, frame) for index in range(400)])
    [finding] = explain()["findings"]
    assert finding["verdict"] == "false-sharing" and "in the thread that uses it" in finding["advice"]


def test_a_saved_report_reads_the_same():
    fake_python.write_shared_objects("perf.data", 1000, polled=True)
    c2c("explain", "--output-report", "saved.json")
    assert c2c("explain", "-i", "saved.json").stdout == c2c("explain").stdout
