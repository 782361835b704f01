"""Each pattern gets its advice, and false sharing is gone once the advice is applied as given."""

import re
import shutil
from pathlib import Path

import pytest

from support import heap_log
from support.assembly import DATA, PID, STACK, Program
from support.findings import explain, step_program, verdicts
from support.patches import apply_patch
from support.run import c2c, need, run
from support.timer import PERIOD
from support.workloads import DIRECTORY, workloads

PROGRAM = """#include "workload.h"
#include <stdalign.h>
#include <stdint.h>
{data}

static void work(int id, long rounds)
{{
    for (long i = 0; i < rounds; i++) {{
        {step}
    }}
}}

int main(void)
{{
    {setup}
    run_pair(work, work, 1000000);
}}
"""

PATTERNS = {
    "struct-fields": dict(data="""
        static struct ends { atomic_long head;
                             atomic_long tail; } *ends;""",
                          setup="ends = aligned_alloc(64, 128);", step="if (id) ends->head++; else ends->tail++;"),
    "array-elements": dict(data="""
        static LINE_ALIGNED struct slot {
            atomic_long hits;
        } slots[2];""", step="slots[id].hits++;"),
    "neighbouring-globals": dict(data="""
        atomic_long before = 1; LINE_ALIGNED char anchor = 1;
        atomic_long sent = 1;
        atomic_long received = 1;""", step="if (id) sent++; else received++;"),
    "neighbouring-blocks": dict(data="""
        struct meter {
            atomic_long bytes;
        };
        static struct meter *meters[3], **pair;""", setup="""
        for (int i = 0; i < 3; i++)
            meters[i] = malloc(sizeof(struct meter));
        pair = meters + ((uintptr_t)meters[0] / 64 != (uintptr_t)meters[1] / 64);""", step="pair[id]->bytes++;"),
    "padded-not-aligned": dict(data="""
        static struct peer {
            atomic_long first;
            char name[48];
            atomic_long last;
        } *peers, *tries[2];""", setup="""
        for (int i = 0; i < 2; i++)
            tries[i] = malloc(2 * sizeof(struct peer));
        peers = tries[(uintptr_t)tries[0] % 64 == 0];""", step="peers[id].first++, peers[id].last++;"),
    "read-mostly": dict(data="""
        static LINE_ALIGNED struct { volatile long mask;
                                     atomic_long lookups; } table;""",
                        step="if (id) table.lookups++; else (void)table.mask;"),
    "lock-and-data": dict(data="""
        static LINE_ALIGNED struct { pthread_spinlock_t lock;
                                     atomic_long total; } guarded;""",
                          setup="pthread_spin_init(&guarded.lock, 0);", step="""
        pthread_spin_lock(&guarded.lock);
        for (long n = 0; n < rounds; n++)
            guarded.total++;
        pthread_spin_unlock(&guarded.lock);"""),
}

TRUE_PATTERNS = {
    "contended-counter": dict(data="static atomic_long requests;", step="requests++;"),
    "contended-flag": dict(data="static atomic_long epoch;", step="if (id) epoch++; else (void)(long)epoch;"),
    "contended-lock": dict(data="static LINE_ALIGNED pthread_spinlock_t lock;", setup="pthread_spin_init(&lock, 0);",
                           step="pthread_spin_lock(&lock); pthread_spin_unlock(&lock);"),
}


def write_program(data, step, setup=""):
    Path("program.c").write_text(PROGRAM.format(data=data, step=step, setup=setup))


def build_and_run(flags=("-g",), **options):
    run("gcc", "-O2", *flags, "-fno-toplevel-reorder", "-pthread", "-I", DIRECTORY, "-o", "program", "program.c")
    return step_program("./program", **options)


@pytest.mark.parametrize("pattern", PATTERNS)
def test_false_sharing_is_gone_after_the_advice(pattern):
    write_program(**PATTERNS[pattern])
    [finding] = build_and_run(heap=True)["findings"]
    assert (finding["verdict"], finding["fix"]["pattern"]) == ("false-sharing", pattern)
    for edit in finding["fix"]["edits"]:
        assert edit["kind"] not in ("field", "variable") or f"program.c:{edit['line']}" in finding["advice"]
    apply_patch()
    assert verdicts(build_and_run()) == []


def test_an_array_of_numbers_is_cured_by_the_wrapper_that_the_advice_spells_out():
    write_program(data="static LINE_ALIGNED atomic_long counts[2];", step="counts[id]++;")
    [finding] = build_and_run()["findings"]
    old, new = re.search("replace `(.*?)` with `(.*?)`", finding["advice"]).groups()
    write_program(data=f"static LINE_ALIGNED {old} counts[2];".replace(old, new), step="counts[id].value++;")
    assert verdicts(build_and_run()) == []


RUST = """use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

struct Slot { hits: AtomicU64 }
#[repr(align(128))]
struct Board([Slot; 2]);
static BOARD: Board = Board([Slot { hits: AtomicU64::new(0) }, Slot { hits: AtomicU64::new(0) }]);

fn main() {
    std::thread::scope(|scope| for slot in &BOARD.0 {
        scope.spawn(move || for _ in 0..1000000 { slot.hits.fetch_add(1, Relaxed); });
    });
}
"""


def test_rust_gets_advice_in_rust():
    def findings(source):
        Path("program.rs").write_text(source)
        run(need("rustc"), "-O", "-g", "--edition=2021", "program.rs")
        return step_program("./program")["findings"]

    [finding] = findings(RUST)
    [edit] = finding["fix"]["edits"]
    assert {Path(access["file"]).name for access in finding["accesses"]} == {"program.rs"}
    declaration = "struct " + edit["name"].rpartition("::")[2]
    assert findings(RUST.replace(declaration, f"{edit['insert']} {declaration}")) == []


@pytest.mark.parametrize("pattern", TRUE_PATTERNS)
def test_true_sharing_is_not_told_to_pad(pattern):
    write_program(**TRUE_PATTERNS[pattern])
    [finding] = build_and_run()["findings"]
    assert (finding["verdict"], finding["fix"]["pattern"], finding["fix"]["edits"]) == ("true-sharing", pattern, [])
    assert "program.c:4" in finding["advice"]


def test_the_caller_of_a_lock_function_is_shown():
    write_program(**TRUE_PATTERNS["contended-lock"])
    build_and_run()
    assert re.search(r"pthread_spin_lock .*\n +called from work  program.c:9", c2c("explain").stdout)


def test_without_debug_information_the_symbol_is_named_and_the_user_told_how_to_get_more():
    write_program(**PATTERNS["array-elements"])
    [finding] = build_and_run(flags=())["findings"]
    assert {(access["label"], access["field"]) for access in finding["accesses"]} == {
        ("slots+0", None), ("slots+8", None)}
    assert finding["object"]["name"] == "slots" and "with -g" in finding["fix"]["more"]


def test_the_layout_shows_lines_holes_and_users():
    write_program(data="static LINE_ALIGNED struct { atomic_int a; atomic_long b; char pad[48]; long c; } pair;",
                  step="if (id) pair.b++; else (void)(int)pair.a;")
    fields = build_and_run()["findings"][0]["layout"]["fields"]
    rows = [(one["name"], one["offset"], one["size"], bool(one["readers"]), bool(one["writers"])) for one in fields]
    assert rows == [
        ("a", 0, 4, True, False), (None, 4, 4, False, False), ("b", 8, 8, True, True), ("pad", 16, 48, False, False),
        ("c", 64, 8, False, False)]
    assert re.search(r"\(hole\).*---- line 1 ----\n +64-71 +c ", c2c("explain", "--layout").stdout, re.S)


def test_an_interpreters_own_line_is_called_so(built):
    shutil.copy(built(workloads()["one_counter"], flags=["-g0"]), "python3.13t")
    [finding] = step_program("./python3.13t")["findings"]
    assert finding["fix"]["pattern"] == "runtime-internal" and "Python interpreter" in finding["advice"]
    assert finding["fix"]["more"] is None


def test_a_reused_address_is_not_sharing_under_heap():
    """Two threads have a block at one address by turns, each for one sample."""
    program = Program("use_f: nop; lock inc qword ptr [rdi]; used: ret")
    turns = [(PID + turn % 2, PERIOD // 2 * (2 + turn)) for turn in range(800)]

    def report(build_ids):
        with program.recording() as out:
            out.build_ids(build_ids)
            for tid, time in turns:
                program.tick(out, "used", {"rdi": DATA + 8, "rsp": STACK + 0x8000 * tid}, tid=tid, cpu=tid % 2,
                             time=time)
        return explain()

    [finding] = report({})["findings"]
    assert finding["object"]["kind"] == "heap" and "--heap" in finding["fix"]["more"]
    heap_log.write([heap_log.chunk(PID, time - 9, [(heap_log.ALLOCATE | DATA, time - 9, 64, 0),
                                                   (heap_log.FREE | DATA, time + 9)], tid) for tid, time in turns])
    assert report(heap_log.BUILD_ID)["findings"] == []
