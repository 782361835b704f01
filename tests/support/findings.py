"""The findings of a recording, or of a program that is run for them."""

import json

import pytest

from .machine import need_sampling, two_cpus, two_cpus_are_free
from .run import c2c

ATTEMPTS = 4
LEAST_OVERLAP = 1.3  # CPUs that were busy on average


def explain(*arguments, **options):
    return json.loads(c2c("explain", "--format", "json", *arguments, **options).stdout)


def verdicts(report):
    return [finding["verdict"] for finding in report["findings"]]


def run_program(*command, options=(), blindness=None, or_else=None):
    """The report of a run on two free CPUs, which must have this `blindness`, `or_else` that one. A run that may have
    been disturbed is tried again. Only the machine's own word that it is busy skips the test."""
    need_sampling()
    two_cpus()
    always_free = True
    for _ in range(ATTEMPTS):
        c2c("run", "--sampler", "timer", "--format", "json", "--output-report", "report.json", *options, "--", *command)
        with open("report.json") as file:
            report = json.load(file)
        fits = report["blindness"] in (blindness, or_else or blindness)
        if fits and (blindness or report["cost"] > LEAST_OVERLAP * report["duration_ns"]):
            return report
        always_free = always_free and two_cpus_are_free()
    if not always_free:
        pytest.skip("the machine is too busy for threads to run at once")
    assert fits, report["blindness"]
    return report


def run_contended(*command, seconds, options=()):
    """The report on the first seconds of a contended program, or on all of it if those cannot be judged. A load that
    overwrites its only pointer shows it between stalls, and where transfers are slow, few rounds fit in that time."""
    report = run_program(*command, options=["--duration", seconds, *options], or_else="undecoded")
    if report["blindness"] and not report["findings"]:
        return run_program(*command, options=options, or_else="undecoded")
    return report
