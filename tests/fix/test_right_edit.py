"""The edit that a finding gets is the one that helps, and its advice can be followed to the letter."""

import re
import shutil
from pathlib import Path

import pytest

from support.edited import HEADERS, Program
from support.findings import explain, step_program, step_workload
from support.library import access_in, record, symbols_of, updates
from support.machine import once_more
from support.patches import apply_patch
from support.pebs import HEAP
from support.run import c2c, need, run
from support.workloads import DIRECTORY, workloads

COMPILERS = {".c": ["gcc"], ".cc": ["g++", "-std=c++17"], ".F90": ["gfortran", "-fopenmp"]}


def findings_of(source, *flags):
    if source.endswith(".rs"):
        # From 2021 on a closure borrows the field alone, and whether any code knows its struct is up to the optimiser.
        edition = 2018 if source == "rust_fields.rs" else 2021
        run(need("rustc"), "-O", "-g", f"--edition={edition}", "-D", "warnings", *flags, "-o", "app", source)
    else:
        compiler, *options = COMPILERS[Path(source).suffix]
        run(need(compiler), *options, "-O2", "-g", "-pthread", "-Wall", "-Werror", *flags, "-o", "app", source)
    return step_program("./app")["findings"]


def workload(name):
    return Path(shutil.copy(DIRECTORY / "fixes" / name, ".")).name


def parted(findings):
    return [finding for finding in findings if finding["verdict"] != "true-sharing"]


@pytest.mark.parametrize("name, flags, edited", [
    ("fix_drags_neighbours.cc", [], {"taken", "sent"}),
    ("generator_pool.cc", [], {"busy", "seeds"}),
    ("generator_pool.cc", ["-std=gnu++11", "-Wno-aligned-new"], {"busy", "seeds"}),
    ("old_standard.cc", ["-std=gnu++98"], {"right"}),
    ("rust_fields.rs", [], {"received"}),
    ("shared_object_on_stack.cc", [], {"Desk"}),
    ("template_member.cc", [], {"spare"}),
    ("two_written_globals.c", [], {"backlog", "generation"}),
])
def test_the_patch_edits_what_the_twin_does(name, flags, edited):
    source = workload(name)
    before = findings_of(source, *flags)
    edits = [edit for finding in before for edit in finding["fix"]["edits"]]
    assert {edit["name"] for edit in edits if edit["kind"] in ("field", "type", "variable")} == edited
    assert not any("by value" in finding["advice"] for finding in before)
    apply_patch()
    assert parted(findings_of(source, *flags)) == []


def test_a_stamp_stays_with_its_payload_and_is_not_copied():
    [finding] = findings_of(workload("slot_handover.c"))
    assert finding["fix"]["edits"] == [] and "job of a queue" in finding["advice"]
    assert "`payload`" not in finding["advice"] and "copy" not in finding["advice"]


def test_rusts_wrapper_compiles_as_printed():
    source = workload("rust_fields.rs")
    [finding] = findings_of(source)
    line, new, wrapper = re.search(r"rust_fields.rs:(\d+) .*`(Padded<T>)`, after `(.*?)`", finding["advice"]).groups()
    lines = Path(source).read_text().replace("received.0", "received.0.0").splitlines()
    lines[int(line) - 1] = lines[int(line) - 1].replace("received: Apart", "received: " + new.replace("T", "Apart"))
    Path(source).write_text("\n".join([wrapper, *lines]))
    assert findings_of(source) == []


def test_a_crate_with_crossbeam_gets_its_cache_padded():
    source = workload("rust_fields.rs")
    Path(source).write_text(Path(source).read_text().replace(
        "Link::default()", "{ let sent = Apart::default(); Link { sent, received: Apart::default() } }"))
    Path("Cargo.toml").write_text('[package]\nname = "link"\n[dependencies]\ncrossbeam-utils = "0.8"\n')
    [finding] = findings_of(source)
    patch = apply_patch().decode()
    assert "crossbeam_utils::CachePadded<T>" in finding["advice"] and "struct CachePadded" not in patch
    assert "received: crossbeam_utils::CachePadded<Apart>" in patch
    assert "received: crossbeam_utils::CachePadded::new(Apart::default()) }" in patch


def test_what_a_librarys_lock_holds_gets_a_line_of_its_own(built):
    program = workloads("verdicts")["vocabulary_lock"].copied_to(".")
    assert [finding["verdict"] for finding in step_workload(built, program)["findings"]] == ["mixed"]
    assert "+#[repr(align(64))]\n struct Vocabulary {" in apply_patch().decode()
    assert [finding["verdict"] for finding in step_workload(built, program)["findings"]] == ["true-sharing"]


SHARDS = """use std::sync::Mutex;
pub struct Table {{ pub shards: Vec<{}> }}
fn main() {{
    let shards{} = (0..2).map(|_| Mutex::new(0u64)).collect();
    {}
    std::thread::scope(|scope| for shard in &shards {{
        scope.spawn(move || for n in 0..3_000_000 {{ *shard.lock().unwrap() += n }});
    }});
}}
"""


@pytest.mark.live
@once_more("its threads may be left on one CPU")
@pytest.mark.parametrize("parts", [("u8", ": Vec<Mutex<u64>>", ""),
                                   ("Mutex<u64>", "", "let shards = Table { shards }.shards;")],
                         ids=["local", "field"])
def test_a_vector_of_locks_is_wrapped_where_a_check_backs_it(parts):
    Path("shards.rs").write_text(SHARDS.format(*parts))
    for command in ["init", "-q"], ["add", "."], ["-c", "user.name=t", "-c", "user.email=t@t", "commit", "-qm."]:
        run("git", *command)
    c2c("fix", "--build", f"{need('rustc')} -g -O shards.rs",
        "--check", "! grep -q Padded shards.rs || ! cp shards.rs tried.rs", "./shards")
    assert findings_of("tried.rs") == []


def on_heap(findings):
    """The vector itself may also share a line of the stack with what its thread writes there."""
    return [finding for finding in findings if finding["object"]["kind"] == "heap"]


VECTORS = """#include <cstdio>
#include <numeric>
#include <thread>
#include <vector>
__attribute__((noipa)) static long next(long n) {{ return n + 1; }}
int main(int argc, char **)
{{
    {}
    auto work = [&](int id) {{ for (long i = 0; i < 3000000; i++) {{ {} }} }};
    std::thread other(work, argc);
    work(argc - 1);
    other.join();
    long total = 0;
    {}
    std::printf("%ld\\n", total);
}}
"""


@pytest.mark.parametrize("declaration, step, end", [
    ("std::vector<long> sums(2, 5);", "sums[id] = next(sums[id]);",
     "for (auto sum : sums) total += sum;\nfor (long sum : sums) total += sum;\n"
     "total += std::accumulate(sums.begin(), sums.end(), 0L) + sums.at(0) + sums.size();"),
    ("std::vector<std::vector<long>> bins(2);\nfor (auto &bin : bins) bin.reserve(4096);",
     "bins[id].push_back(next(i)); if (i % 512 == 511) bins[id].clear();",
     "for (const std::vector<long> &bin : bins) total += bin.size() + bin[0];"),
], ids=["numbers", "vectors"])
def test_a_vector_with_an_element_for_each_thread_is_patched(declaration, step, end, request):
    if "bins" in step and int(run(need("g++"), "-dumpversion").stdout.split(".")[0]) >= 14:
        request.applymarker(pytest.mark.xfail(reason="in g++ 14's code, c2c loses the outer vector's name"))
    Path("m.cc").write_text(VECTORS.format(declaration, step, end))
    assert on_heap(findings_of("m.cc"))
    before = run("./app").stdout
    apply_patch()
    assert on_heap(findings_of("m.cc")) == [] and run("./app").stdout == before


def test_a_vector_whose_data_is_handed_on_is_left_alone():
    Path("m.cc").write_text(VECTORS.format("std::vector<long> sums(2);", "sums[id] = next(sums[id]);",
                                           "total = sums.data()[1];"))
    [finding] = on_heap(findings_of("m.cc"))
    assert finding["fix"]["edits"] == [] and "m.cc:14 uses `sums`" in finding["fix"]["left_out"]


def test_fortran_gets_advice_in_fortran():
    source = workload("partial_sums.F90")
    finding = findings_of(source)[0]
    assert finding["object"]["kind"] == "heap"
    assert "`reduction(" in finding["advice"] and "align" not in finding["advice"]
    assert "`partial`" in finding["advice"] and finding["accesses"][0]["label"] == "total"
    more = int(re.search(r"first dimension (\d+) elements longer", finding["advice"])[1])
    Path(source).write_text(Path(source).read_text().replace("partial(1, 2))", f"partial({1 + more}, 2))"))
    assert parted(findings_of(source)) == []


def test_the_index_of_a_queue_is_not_copied():
    program = Program({"m.c": HEADERS + """struct work_queue { long sequence; };
        void bump(struct work_queue *q) { q->sequence++; }\nint main(void) {}\n"""})
    program.write()
    record(updates(0, HEAP, access_in("bump")) + updates(1, HEAP, access_in("bump")))
    [finding] = explain()["findings"]
    assert finding["fix"]["pattern"] == "contended-queue" and "copy" not in finding["advice"]


def test_fields_that_travel_together_are_not_parted_from_each_other():
    Program({"m.c": "struct { long stamp; long payload; long own; } all __attribute__((aligned(64))) = { 1 };\n"
             "int main(void) {}\n"}).write()
    start = symbols_of()["all"]
    record([use for thread in (0, 1) for at in (0, 8) for use in updates(thread, start + at)]
           + 2 * updates(2, start + 16))
    assert re.findall(r"alignas\(64\) long (\w+)", c2c("explain", "--format", "patch").stdout) == ["own"]
