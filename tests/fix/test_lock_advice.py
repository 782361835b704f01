"""Locks that are the program's own or a library's, in real programs that are stepped on a modelled machine."""

import pytest

from support import lockstep
from support.findings import explain
from support.run import PROGRAMS, compile_to, need


def findings_of(source, *flags):
    lockstep.record(compile_to("./program", PROGRAMS / source, "-O2", "-pthread", *flags))
    return explain()["findings"]


@pytest.mark.parametrize("way, pattern", [
    ("test_and_set", "contended-lock"), ("compare_and_set", "contended-lock"),
    ("multiply", "contended-counter"), ("draw_numbers", "contended-counter"),
])
def test_a_spin_lock_is_told_from_a_counter_by_its_loop(way, pattern):
    finding = findings_of("own_locks.c", f"-DWAY={way}")[0]
    assert finding["object"]["name"] == "word" and finding["fix"]["pattern"] == pattern
    assert ("its own copy" in finding["advice"]) == (pattern == "contended-counter")


def test_a_librarys_own_lock_is_shown_with_the_users_call_and_nothing_is_to_be_padded():
    need("sqlite3")
    findings = findings_of("library_lock.c", "-l:libsqlite3.so.0")
    lock, = [finding for finding in findings if finding["fix"]["pattern"] == "contended-lock"]
    assert "a lock inside libsqlite3" in lock["advice"] and "in work at library_lock.c:10" in lock["advice"]
    assert "sqlite3_free" in lock["advice"] and "libsqlite3" in lock["object"]["title"]
    assert not any("padding" in finding["advice"] or "own copy" in finding["advice"] for finding in findings)
