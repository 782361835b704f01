"""A binary that is overwritten in place during a recording never gets another build's names."""

import pytest

from support.accesses import accesses
from support.recorder import build_spinner, need_recording, record

pytestmark = pytest.mark.records

LINKS = ["-Wl,--build-id", "-Wl,--build-id=none"]
RUN_BOTH = "./program 0.2; cp new program; ./program 0.1"


def build(link):
    need_recording()
    build_spinner("program", link)
    build_spinner("new", link, "-DSPIN_LEFT=spin_other")


def names_by_process():
    """For each process that ran the program, oldest first, which of the two names its samples have."""
    found = {}
    for access in sorted(accesses(), key=lambda access: access["time_ns"]):
        if access["comm"] == "left":
            found.setdefault(access["pid"], set()).add((access["symbol"] or "").split("+")[0])
    return [names & {"spin_left", "spin_other"} for names in found.values()]


@pytest.mark.parametrize("link", LINKS)
def test_the_new_build_has_its_own_names(link):
    build(link)
    record("sh", "-c", RUN_BOTH)
    assert names_by_process() == [set(), {"spin_other"}]


@pytest.mark.parametrize("link", LINKS)
def test_the_old_build_has_its_own_if_the_cache_holds_it(link):
    build(link)
    record("./program", 0.05)
    record("sh", "-c", RUN_BOTH)
    assert names_by_process() == [{"spin_left"}, {"spin_other"}]


def test_the_builds_are_told_apart_without_the_cache():
    build(LINKS[0])
    record("-N", "sh", "-c", RUN_BOTH)
    assert names_by_process() == [set(), {"spin_other"}]


@pytest.mark.parametrize("flags", [[], ["-N"]])
def test_a_build_without_an_id_does_not_get_the_names_of_one_that_never_ran(flags):
    build(LINKS[1])
    record(*flags, "sh", "-c", "./program 0.2; cp new program")
    assert names_by_process() == [set()]


def test_a_build_that_is_gone_before_the_recorder_looks_has_no_names():
    build(LINKS[0])
    record("sh", "-c", "sleep 0.1; kill -STOP $PPID; ./program 0.2; cp new program; kill -CONT $PPID; ./program 0.1")
    assert names_by_process() == [set(), {"spin_other"}]
