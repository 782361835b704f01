"""`c2c record --heap`: the library inside real programs, and the reader of its log."""

import os
import random
import resource
import shutil
import signal
from collections import namedtuple
from pathlib import Path

import pytest
from support import heap_log
from support.heap_log import chunk
from support.perfdata import Event, Writer
from support.recorder import PROGRAMS, need_recording, record, script
from support.run import C2C, need, run

FIND_BLOCKS = C2C.parent / "tests" / "find_blocks"
NEVER = 2**64 - 1
REAL_HOME = str(Path.home())  # where rustup keeps its compilers

Told = namedtuple("Told", "label pid tid address size time")
Block = namedtuple("Block", "start size allocated freed pid tid callers")


def ask(queries, recording="perf.data"):
    """A Block or None for each (pid, address, time), and the reader's notes."""
    done = run(FIND_BLOCKS, recording, input="".join("%d %d %d\n" % query for query in queries))
    rows = [line.split("\t") for line in done.stdout.splitlines()]
    return [Block(*map(int, row[:6]), row[6:]) if row != ["-"] else None for row in rows], done.stderr


def compile_program(output, *flags):
    run(need("g++"), "-std=c++17", "-pthread", *flags, "-o", output, PROGRAMS / "allocations.cc")
    return output


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    directory = tmp_path_factory.mktemp("programs")
    return {level: compile_program(directory / f"allocations{level}", level) for level in ("-O0", "-O2")}


@pytest.fixture
def program(programs):
    need_recording()
    return programs["-O2"]


def track(*command, **options):
    """What the program told, each with the block that the log has at its last byte."""
    lines = record("--heap", *command, **options).stdout.splitlines()
    told = [Told(words[0], *map(int, words[1:])) for words in map(str.split, lines)]
    return list(zip(told, ask((one.pid, one.address + one.size - 1, one.time) for one in told)[0], strict=True))


def assert_exact(told, block):
    assert (block.start, block.size, block.pid, block.tid) == (told.address, told.size, told.pid, told.tid), told.label
    assert block.allocated < told.time < block.freed


@pytest.mark.records
@pytest.mark.parametrize("allocator", [None, "libjemalloc.so.2"])
@pytest.mark.parametrize("mode, count", [("c", 10), ("new", 4)])
def test_every_way_to_allocate_gives_bounds_lifetime_and_caller(program, allocator, mode, count):
    preload = ["sh", "-c", f'LD_PRELOAD=$LD_PRELOAD:{allocator} exec "$@"', "-"] if allocator else []
    if allocator and run(*preload, "true").stderr:
        pytest.skip(f"{allocator} is not installed")
    found = track(*preload, program, mode)
    assert len(found) == count
    for told, block in found:
        assert_exact(told, block)
        assert block.callers[:2] == [f"use_{mode}", "allocate"]
    assert ask((told.pid, told.address, block.freed) for told, block in found)[0] == [None] * count


@pytest.mark.records
def test_the_users_own_preload_stays(program):
    environment = os.environ | {"LD_PRELOAD": "libm.so.6", "ASAN_OPTIONS": "verify_asan_link_order=0"}
    assert record("--heap", "printenv", "LD_PRELOAD", env=environment).stdout.endswith("libc2c-heap.so:libm.so.6\n")


@pytest.mark.records
@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_callers_reach_through_the_librarys_wrappers(program, programs, level):
    for told, block in track(programs[level], "containers"):
        assert_exact(told, block)
        assert "use_containers" in block.callers and "operator new" not in block.callers


@pytest.mark.records
def test_callers_reach_through_rusts_wrappers():
    need_recording()
    Path("boxes.rs").write_text("""fn main() { let v: Vec<u64> = Vec::with_capacity(9);
                                   println!("{} {}", std::process::id(), v.as_ptr() as usize); std::mem::forget(v) }""")
    run(need("rustc"), "boxes.rs", env=os.environ | {"HOME": REAL_HOME})
    pid, address = map(int, record("--heap", "./boxes").stdout.split())
    [block], _ = ask([(pid, address, NEVER - 1)])
    assert block.size == 72 and any("boxes::main" in caller for caller in block.callers)


@pytest.mark.records
def test_threads_that_reuse_a_stack_and_an_address_are_told_apart(program):
    found = track(program, "threads")
    assert len({told.tid for told, _ in found}) == len({block.allocated for _, block in found}) == 3
    for told, block in found:
        assert_exact(told, block)


@pytest.mark.records
def test_blocks_pass_through_fork_and_tracking_through_exec(program):
    found = {told.label: (told, block) for told, block in track(program, "fork")}
    parent, child = found["parent"][0].pid, found["child"][0].pid
    assert (found["inherited"][0].pid, found["inherited"][1].pid) == (child, parent)
    assert found["freed-by-child"][1] is None
    for label in ("parent", "child", "calloc"):
        assert_exact(*found[label])
    assert found["calloc"][0].pid == child
    assert ask([(child, found["inherited"][0].address, found["calloc"][0].time)])[0] == [None]


@pytest.mark.records
def test_failures_are_passed_on(program):
    found = track(program, "failures")
    assert [told.label for told, _ in found] == ["kept", "after-throw"]
    for told, block in found:
        assert_exact(told, block)


@pytest.mark.records
@pytest.mark.parametrize("mode, count", [("new", 4), ("failures", 2)])
def test_cpp_that_a_c_program_loads_works(program, mode, count):
    library = compile_program("./allocations.so", "-shared", "-fPIC")
    Path("loader.c").write_text("""#include <dlfcn.h>
        int main(int argc, char **argv) {
            return ((int (*)(char *, char *))dlsym(dlopen(argv[1], RTLD_NOW), "allocate"))(argv[2], 0); }""")
    run(need("gcc"), "-o", "loader", "loader.c", "-ldl")
    found = track("./loader", library, mode)
    assert len(found) == count
    for told, block in found:
        assert_exact(told, block)


@pytest.mark.records
def test_the_heap_keeps_its_layout(program):
    assert record("--heap", program, "layout").stdout == run(program, "layout").stdout != ""


@pytest.mark.records
def test_a_killed_program_loses_nothing(program):
    [(told, block)] = track(program, "killed", status=128 + signal.SIGKILL)
    assert_exact(told, block)


@pytest.mark.records
def test_blocks_that_live_on_among_short_lived_ones_are_exact(program):
    found = track(program, "survivors")
    assert len(found) == 5
    for index, (told, block) in enumerate(found):
        assert_exact(told, block)
        assert block.callers[:3] == ["make", "keep", "use_survivors"]
        assert (block.freed == NEVER) == (index % 2 == 0)


@pytest.mark.records
def test_a_block_that_comes_back_from_another_thread_is_seen_to_be_freed(program):
    [(_, gone), stays] = track(program, "return-trip")
    assert gone is None
    assert_exact(*stays)


@pytest.mark.records
def test_a_log_that_cannot_grow_keeps_its_blocks_and_gives_no_stale_answer(program):
    [(_, dropped), (late, late_block), (kept, block)] = track(
        "-N", "-F", 10, program, "small-hoard",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2000000, 2000000)))
    assert dropped is None and late_block is None
    assert_exact(kept, block)
    assert block.freed < NEVER
    assert "could not log all its heap blocks: File too large" in ask([(late.pid, late.address, late.time)])[1]


@pytest.mark.records
def test_the_log_and_the_samples_share_a_clock(program):
    done = run(C2C, "record", "--heap", "-e", "page-faults", "-c", 1, program, "c")
    [huge] = [Told(words[0], *map(int, words[1:])) for words in map(str.split, done.stdout.splitlines())
              if words[0] == "huge"]
    [block], _ = ask([(huge.pid, huge.address, huge.time)])
    # malloc writes this block's size, on a fresh page, just before it returns.
    [fault] = [int(time.strip(":").replace(".", "")) for time, address in script("time,addr", "--ns")
               if 0 < huge.address - int(address, 16) <= 16]
    assert ask([(huge.pid, huge.address, fault)])[0] == [None]
    assert max(int(line.split()[5]) for line in done.stdout.splitlines()[:7]) < fault < block.allocated


@pytest.mark.records
def test_a_static_program_gets_a_warning(program):
    assert "saw no allocation" in record("--heap", compile_program("./static", "-static"), "c").stderr


@pytest.mark.records
def test_a_log_stays_with_its_recording(program):
    [(told, block), *_] = track(program, "c")
    query = [(told.pid, told.address, told.time)]
    record("--heap", "no-such-program", status=127)
    assert sorted(Path().glob("perf.*")) == [Path("perf.data"), Path("perf.data.heap")]
    record("--heap", program, "c")
    assert ask(query, "perf.data.old")[0] == [block]
    assert os.stat("perf.data.heap").st_mode & 0o777 == 0o600
    shutil.copy("perf.data.old.heap", "perf.data.heap")
    assert "belongs to another recording" in ask(query)[1]
    record("true")
    assert not Path("perf.data.heap").exists() and ask(query) == ([], "")


@pytest.mark.records
def test_the_library_is_found_when_installed_and_missed_with_a_message(program):
    run(need("meson"), "install", "-C", C2C.parent, "--no-rebuild", "--quiet", "--destdir", Path("root").resolve())
    [installed] = Path("root").glob("**/bin/c2c")
    [library] = Path("root").resolve().glob("**/libc2c-heap.so")
    assert run(installed, "record", "--heap", "printenv", "LD_PRELOAD").stdout == f"{library}\n"
    library.unlink()
    if not ("/" / library.relative_to(Path("root").resolve())).exists():
        assert "--heap needs libc2c-heap.so" in run(installed, "record", "--heap", "true", status=1).stderr


# The reader alone, on logs written from docs/formats/heap-log.md.


def write_log(chunks, forks=(), version=1, lost_at=None):
    with Writer("perf.data", [Event("cpu/mem-loads/")]) as writer:
        writer.build_ids(heap_log.BUILD_ID)
        writer.mmap(1, 0x1000, 0x1000)
        for pid, parent, time in forks:
            writer.fork(pid, pid, parent, time=time)
            writer.mmap(pid, 0x1000, 0x1000, time=time + 1)
    heap_log.write(chunks, version, lost_at)


def test_a_log_of_version_1_opens_whole_up_to_its_loss():
    callers = (2 << 56 | 2, 0x7001, 0x7002)
    write_log([chunk(1, 5, [callers, (3 << 56 | 0x1000, 10, 8, 4096 + 32)])], lost_at=50)
    [block, later], notes = ask([(1, 0x1000, 49), (1, 0x1000, 50)])
    assert (block.start, block.size, block.allocated, block.tid) == (0x1000, 8, 10, 1001)
    assert block.callers == ["0x7001", "0x7002"]
    assert later is None and "No space left" in notes


def test_a_series_answers_where_no_block_does():
    freed, live = (6 << 56 | 0x1000, 40, 8, 0, 10), (5 << 56 | 0x1100, 40, 16, 0, 10)
    events = [freed, live, (3 << 56 | 0x1000, 20, 4, 0), (4 << 56 | 0x1000, 25), (4 << 56 | 0x1100, 90)]
    write_log([chunk(1, 5, events)], version=2)
    blocks, _ = ask([(1, address, time) for address in (0x1000, 0x110f) for time in (9, 22, 30, 60, 90)])
    assert [block and block[1:4] for block in blocks] == [None, (4, 20, 25), (8, 10, 40), None, None,
                                                          None, (16, 10, 40), (16, 10, 40), (16, 40, 90), None]


def test_series_that_overlap_are_blocks_that_threads_had_by_turns():
    write_log([chunk(1, 5, [(6 << 56 | 0x1000, 40, 8, 0, 10)]), chunk(1, 5, [(6 << 56 | 0x1000, 41, 8, 0, 11)])],
              version=2)
    first, second = ask([(1, 0x1000, 20), (1, 0x1000, 30)])[0]
    assert first.freed <= second.allocated


@pytest.mark.parametrize("seed, version", [(0, 1), (1, 1), (2, 2)])
def test_answers_equal_a_simulation_of_forking_processes(seed, version):
    chance = random.Random(seed)
    heaps, forks, events, queries, expected = {1: {}}, [], {1: []}, [], []
    for time in range(10, 30000, 10):
        pid = chance.choice(list(heaps))
        heap, address = heaps[pid], chance.randrange(0x1000, 0x1200)
        holder = next((block for block in heap.values() if 0 <= address - block[0] < block[1]), None)
        if chance.random() < 0.002:
            child = len(heaps) + 1
            heaps[child], events[child] = dict(heap), []
            forks.append((child, pid, time))
        elif chance.random() < 0.5:
            queries.append((pid, address, time))
            expected.append(holder)
        elif holder:
            events[pid].append((4 << 56 | heap.pop(holder[0])[0], time))
        else:
            room = min([start for start in heap if start > address] + [0x1200]) - address
            heap[address] = (address, chance.randint(1, room), time, pid)
            events[pid].append((3 << 56 | address, time, heap[address][1], 0))
    chunks = [bytes(4096)]
    for pid, own in events.items():
        chance.shuffle(own)
        chunks += [chunk(pid, own[at][1], own[at:at + 100]) for at in range(0, len(own), 100)]
    chance.shuffle(chunks)
    write_log(chunks, forks, version)
    blocks, _ = ask(queries)
    assert [block and (block.start, block.size, block.allocated, block.pid) for block in blocks] == expected
    assert len(forks) > 1 and 200 < sum(map(bool, expected)) < len(expected) - 200


@pytest.mark.parametrize("damage, note", [
    (lambda log: log[:100], "not a heap log"),
    (lambda log: log[:8] + b"\x09" + log[9:], "another version"),
    (lambda log: log[:8192], "cut off"),
    (lambda log: log[:8192] + b"junk" + log[8196:], "damaged after byte 8192"),
    (lambda log: log[:8200] + b"\xff" * 4 + log[8204:], "damaged"),
    (lambda log: log[:8216] + b"\xff" * 8 + log[8224:], "damaged"),
])
def test_a_damaged_log_gives_a_note_and_no_answer(damage, note):
    write_log([chunk(1, 5, [(3 << 56 | 0x1000, 10, 8, 2**63)]), chunk(1, 5, [(4 << 56 | 0x1000, 20)])])
    assert ask([(1, 0x1000, 15), (1, 0x1000, 30)])[0] == [Block(0x1000, 8, 10, 20, 1, 1001, []), None]
    Path("perf.data.heap").write_bytes(damage(Path("perf.data.heap").read_bytes()))
    blocks, notes = ask([(1, 0x1000, 30)])
    assert not any(blocks) and note in notes
