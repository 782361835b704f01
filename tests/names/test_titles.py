"""What a finding is called, and that its layout agrees with its accesses."""

from pathlib import Path

import pytest

from support import lockstep
from support.findings import step_program, step_workload
from support.run import ROOT, compile_to
from support.workloads import workloads

WORKLOADS = ROOT / "tests" / "workloads"


def report_on(source):
    Path("program.c").write_text('#include "workload.h"\n' + source)
    return step_program(compile_to("./program", "program.c", "-O2", "-pthread", f"-I{WORKLOADS}"))


@pytest.fixture
def stacks_as_mapped(monkeypatch):
    """glibc maps a thread's stack without access, and then opens all of it but the guard."""
    step_through = lockstep.step_through

    def with_whole_guards(*arguments):
        steps, pids, mappings = step_through(*arguments)
        for own in mappings.values():
            for index, (guard, stack) in enumerate(zip(own, own[1:])):
                if not guard.prot and guard.size == 4096:
                    own[index] = guard._replace(size=guard.size + stack.size)
        return steps, pids, mappings
    monkeypatch.setattr(lockstep, "step_through", with_whole_guards)


@pytest.mark.parametrize("storage, kind", [("static _Thread_local", "thread-local"), ("", "stack")])
def test_a_thread_local_variable_is_not_called_stack(stacks_as_mapped, storage, kind):
    found, = report_on("""
        static atomic_long *_Atomic published;
        static void work(int id, long rounds) {
            %s atomic_long own;
            if (!id)
                published = &own;
            while (!published)
                ;
            for (atomic_long *count = published; rounds--;)
                ++*count;
        }
        int main(void) { run_pair(work, work, 1L << 40); }""" % storage)["findings"]
    assert f"({kind}" in found["object"]["title"]


def test_the_count_of_a_shared_pointer_is_called_that(built):
    found = step_workload(built, workloads()["shared_pointer"])["findings"][0]
    assert found["object"]["title"].startswith("the reference count of a shared pointer")


def test_the_layout_of_an_array_has_the_writers_of_all_its_like_lines():
    found, = report_on("""
        static struct { LINE_ALIGNED atomic_long takers; long items; } table[64];
        static void work(int id, long rounds) {
            for (unsigned long state = id + 1; rounds--;) {
                state = state * 6364136223846793005 + 1;
                table[state >> 58].takers++;
                if (state >> 58 > 32)
                    table[state >> 58].items++;
            }
        }
        int main(void) { run_pair(work, work, 1L << 40); }""")["findings"]
    written = {access["field"].rpartition(".")[2] for access in found["accesses"] if access["writes"]}
    assert written == {field["name"].rpartition(".")[2] for field in found["layout"]["fields"] if field["writers"]}
    assert written == {"takers", "items"}


def test_the_layout_has_the_writers_of_all_that_a_loop_writes():
    found, = report_on("""
        static LINE_ALIGNED volatile int cells[16];
        static void work(int id, long rounds) {
            while (rounds--)
                for (volatile int *cell = cells + 8 * id; cell < cells + 8 * id + 8; cell++)
                    ++*cell;
        }
        int main(void) { run_pair(work, work, 1L << 40); }""")["findings"]

    def covered(parts):
        return {byte for part in parts for byte in range(part["offset"], part["offset"] + part["size"])}
    assert covered(field for field in found["layout"]["fields"] if field["writers"]) == set(range(64))
    assert covered(access for access in found["accesses"] if access["writes"]) == set(range(64))
