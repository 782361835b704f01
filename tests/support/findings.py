"""The findings of a recording, or of a program that is run for them."""

import json
import re
from collections import Counter, defaultdict
from pathlib import Path

import pytest

from . import lockstep
from .machine import need_sampling, two_cpus
from .run import c2c, perf
from .workloads import workloads

# Their threads meet on many lines, and seldom on each. So they get more steps, and less work of their own.
POOLS = {"list_chase", "list_walk", "matrix_columns", "node_references", "odd_records", "session_pool", "striped_locks"}
LEAST_MILLISECONDS_AT_ONCE = 100


def explain(*arguments, **options):
    return json.loads(c2c("explain", "--format", "json", *arguments, **options).stdout)


def verdicts(report):
    return [finding["verdict"] for finding in report["findings"]]


def step_program(*command, **options):
    """The report on a program on the modelled machine. The options are those of `lockstep.record`."""
    lockstep.record(*command, **options)
    return explain("-i", options.get("path", "perf.data"))


def step_workload(built, workload, *arguments, heap=False, flags=(), **options):
    """The same for a workload, which is compiled by the fixture `built` with these options."""
    is_pool = workload.name in POOLS
    program = built(workload, flags=[*flags, *["-DSHORT_CHORES"] * is_pool], **options)
    return step_program(program, *arguments, heap=heap, steps=lockstep.STEPS * (4 if is_pool else 1))


def names_in(findings):
    given = [name for finding in findings for name in (finding["object"]["name"], finding["object"]["type"],
                                                       *(access["field"] for access in finding["accesses"]))]
    return set(re.findall(r"\w+", " ".join(filter(None, given))))


def assert_found(workload, report):
    """A simple program has one problem. A shape of real software may have it on several lines."""
    findings = report["findings"][:1 if workload.name in workloads() else 3]
    assert workload.verdict in verdicts(report)[:len(findings)]
    assert set(workload.names) <= names_in(findings)


def skip_unless_at_once(report, recording="perf.data"):
    """No test can make a machine run two threads at once. If c2c doubts it, perf says whether this one did. It goes by
    the two that are busiest in the second half of the run, since a runtime has threads of its own while it starts."""
    if not report["blindness"]:
        return
    samples = [(int(1000 * float(time.rstrip(":"))), tid, cpu) for tid, cpu, time in
               map(str.split, perf("script", "-f", "-G", "-F", "tid,cpu,time", "-i", recording).stdout.splitlines())]
    assert samples, "there are no samples"
    middle = (min(samples)[0] + max(samples)[0]) / 2
    workers = dict(Counter(tid for time, tid, _ in samples if time >= middle).most_common(2))
    cpus = defaultdict(set)
    for time, tid, cpu in samples:
        cpus[time] |= {cpu} if tid in workers else set()
    if sum(len(busy) > 1 for busy in cpus.values()) < LEAST_MILLISECONDS_AT_ONCE:
        pytest.skip("the machine did not run the threads at once")


def run_program(*command, options=()):
    """The report on one live run of threads that are meant to run at once. On a busy machine it may be blind."""
    need_sampling()
    two_cpus()
    c2c("run", "--sampler", "timer", "--format", "json", "--output-report", "report.json", *options, "--", *command)
    report = json.loads(Path("report.json").read_text())
    skip_unless_at_once(report, report["source"])
    return report
