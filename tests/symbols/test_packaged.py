"""Programs that were built as packagers build them."""

import os
from pathlib import Path

import pytest

from support.findings import explain
from support.library import access_in, record, symbols_of, updates
from support.run import compile_to

SOURCE = """\
struct pair { long a, b; };
_Alignas(64) struct pair all = { 1 };
void bump_a(struct pair *pair) { pair->a++; }
void bump_b(struct pair *pair) { pair->b++; }
"""


def finding_built_under(prefix):
    Path("pair.c").write_text(SOURCE)
    compile_to("libdata.so", "pair.c", "-O1", "-shared", "-fPIC", f"-ffile-prefix-map={os.getcwd()}={prefix}")
    data = symbols_of()["all"]
    record(updates(0, data, access_in("bump_a")) + updates(1, data + 8, access_in("bump_b")))
    [finding] = explain("--source-dir", ".")["findings"]
    return finding


@pytest.mark.parametrize("prefix", ["/usr/src/debug/app", "/usr/src/debug/gcc-tuner-1.2-3.fc42", ".", "/build/app"])
def test_a_mapped_prefix_leaves_the_code_the_users_own(prefix):
    finding = finding_built_under(prefix)
    assert {access["label"]: access["function"] for access in finding["accesses"]} == {
        "a": "bump_a", "b": "bump_b"}
    assert [edit["name"] for edit in finding["fix"]["edits"] if edit["kind"] == "field"] == ["b"]


def test_a_distributions_c_library_that_is_linked_in_is_not():
    assert finding_built_under("/usr/src/debug/glibc-2.41-3.fc42.x86_64/misc")["fix"]["edits"] == []
