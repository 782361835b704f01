"""The findings of a recording, or of a program that is run for them."""

import json
import os

import pytest

from .run import c2c

ATTEMPTS = 4
LEAST_OVERLAP = 1.3  # CPUs that were busy on average


def explain(*arguments, **options):
    return json.loads(c2c("explain", "--format", "json", *arguments, **options).stdout)


def verdicts(report):
    return [finding["verdict"] for finding in report["findings"]]


def run_program(*command, options=(), needs_overlap=True):
    """The report of a run in which the threads ran at once. A busy machine gets further tries, and then a skip."""
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("needs two CPUs")
    for _ in range(ATTEMPTS):
        done = c2c("run", "--sampler", "timer", "--format", "json", "--output-report", "report.json", *options, "--",
                   *command, status=None)
        if done.returncode and "perf_event" in done.stderr:
            pytest.skip("this machine does not allow sampling")
        assert done.returncode == 0, done.stderr
        with open("report.json") as file:
            report = json.load(file)
        if not needs_overlap or (not report["blindness"] and report["cost"] > LEAST_OVERLAP * report["duration_ns"]):
            return report
    pytest.skip("the machine is too busy for threads to run at once")
