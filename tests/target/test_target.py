"""Threads, mappings and nodes over time, and the filters."""

import random

import pytest

from support import pebs, tables
from support.accesses import accesses, column
from support.perfdata import MISC_FORK_EXEC, MISC_KERNEL, NODE_BYTES, Feature, Machine, Record, Writer, padded
from support.run import c2c, perf

HITM = pebs.SOURCES["local-hitm"]
CODE, DATA, KERNEL = 0x40_0000, 0x7000_0000, 0xFFFF_FFFF_8100_0000


def writer(machine=Machine()):
    return Writer("perf.data", pebs.events(), machine)


def code(out, pid, name, time, start=CODE, size=0x4000):
    out.mmap(pid, start, size, f"/absent/{name}", inode=sum(name.encode()), prot="rx", time=time)


def touch(out, pid, time, addr=DATA, ip=CODE, **others):
    out.sample(pid=pid, time=time, addr=addr, ip=ip, data_src=HITM, **others)


def seen():
    return [(access["comm"], access["object"]) for access in accesses()]


def lines(*options):
    return tables.parse(c2c("report", "--stdio", "--no-source", *options).stdout).lines


def line_sizes():
    return [int(line.cells["LclHitm"]) for line in lines()]


def test_a_child_has_what_its_parent_had_at_the_fork_and_no_more():
    with writer() as out:
        for pid, ip in [(2, CODE), (2, CODE + 0x4000), (1, CODE), (3, CODE)]:  # before their records in the file
            touch(out, pid, 50, ip=ip)
        out.fork(3, 3, 2, time=40)
        code(out, 1, "later", 30, size=0x8000)
        out.comm(1, "renamed", time=30)
        out.fork(2, 2, 1, time=20)
        code(out, 1, "parent", 10)
        out.comm(1, "parent", time=10)
    assert seen() == [("parent", "parent"), ("parent", None), ("renamed", "later"), ("parent", "parent")]


@pytest.mark.parametrize("seed, timed", [(1, True), (2, True), (3, False)])
def test_long_lines_of_forks_and_execs_hand_down_what_a_copy_of_the_mappings_would(seed, timed):
    rng, pages = random.Random(seed), 400
    views, ever, expected, rejects = {1: {}}, {1: set()}, [], 0
    with writer() as out:
        for step in range(1, 900):
            pid = max(views) - (rng.randrange(min(len(views), 30)) if timed and rng.random() < 0.1 else 0)
            time, choice = step * timed, rng.random()
            if choice < 0.4:
                child = len(views) + 1
                out.fork(child, child, pid, time=time)
                views[child], ever[child] = dict(views[pid]), set(ever[pid])
            elif choice < 0.41 and timed:
                out.comm(pid, "new", time=time, is_exec=True)
                views[pid] = {}
            else:
                first, count = rng.randrange(pages), rng.randint(1, 3)
                code(out, pid, str(step), time, CODE + 4096 * first, 4096 * count)
                views[pid] |= dict.fromkeys(range(first, first + count), str(step))
                ever[pid] |= set(range(first, first + count))
        for pid in views:
            for page in rng.sample(range(pages), 10):
                touch(out, pid, 1000, addr=CODE + 4096 * page, ip=CODE + 4096 * page)
                expected.append(views[pid].get(page))
                rejects += page not in ever[pid]
    assert [name for _, name in seen()] == expected
    assert tables.parse(c2c("report", "--stats").stdout).summary["No Page Map Rejects"] == rejects


def test_a_fork_that_the_recorder_made_up_copies_no_mappings():
    with writer() as out:
        code(out, 1, "shell", 0)
        out.fork(2, 2, 1, misc=MISC_FORK_EXEC)
        touch(out, 2, 5)
    assert column("object") == [None]


def test_exec_begins_a_new_name_and_new_memory():
    with writer() as out:
        out.comm(1, "shell")
        code(out, 1, "shell", 0)
        out.comm(1, "app", time=20, is_exec=True)
        code(out, 1, "app", 22)
        for time in (10, 21, 30):
            touch(out, 1, time)
    assert seen() == [("shell", "shell"), ("app", None), ("app", "app")]
    assert line_sizes() == [2, 1]


def test_a_rename_is_one_threads_and_keeps_its_memory():
    with writer() as out:
        out.comm(1, "main")
        code(out, 1, "app", 0)
        out.fork(1, 2, 1, time=10)
        out.comm(1, "worker", tid=2, time=20)
        for tid, time in [(2, 15), (2, 25), (1, 25)]:
            touch(out, 1, time, tid=tid)
    assert seen() == [("main", "app"), ("worker", "app"), ("main", "app")]
    assert line_sizes() == [3]


def test_a_reused_pid_is_another_process():
    with writer() as out:
        for parent, time in [(1, 10), (2, 30)]:
            out.comm(parent, f"parent-{parent}")
            code(out, parent, f"app-{parent}", 0)
            out.fork(9, 9, parent, time=time)
            touch(out, 9, time + 1)
            out.exit(9, 9, time=time + 5)
            touch(out, 9, time + 6)  # a task still runs for a moment after its EXIT record
    assert seen() == [("parent-1", "app-1")] * 2 + [("parent-2", "app-2")] * 2
    assert line_sizes() == [2, 2]


@pytest.mark.parametrize("seed", range(3))
def test_the_newest_mapping_of_the_moment_wins(seed):
    rng = random.Random(seed)
    mappings = [(10 * n, rng.randrange(60), rng.randint(1, 20)) for n in range(1, 80)]
    probes = [(rng.randrange(820), rng.randrange(80 * 4096)) for _ in range(3000)]
    with writer() as out:
        for time, page, pages in rng.sample(mappings, len(mappings)):
            code(out, 1, f"at-{time}", time, CODE + page * 4096, pages * 4096)
        for time, offset in probes:
            touch(out, 1, time, ip=CODE + offset)
    assert column("object") == [
        next((f"at-{made}" for made, page, pages in reversed(mappings)
              if made <= time and page <= offset // 4096 < page + pages), None) for time, offset in probes]


def test_each_of_many_thousand_mappings_is_found_and_the_gaps_are_not():
    rng = random.Random(1)
    pages = [rng.randrange(-2, 10_010) for _ in range(20_000)]
    with writer() as out:
        for page in range(0, 10_000, 2):
            code(out, 1, f"page-{page}", 1, CODE + page * 4096, 4096)
        for page in pages:
            touch(out, 1, 2, addr=CODE + page * 4096, ip=CODE + page * 4096 + rng.choice([0, 4095]))
    assert column("object") == [f"page-{page}" if page in range(0, 10_000, 2) else None for page in pages]


@pytest.mark.parametrize("first, last", [(0, 0), (3, 62), (63, 64), (1, 191), (64, 127), (65, 199)])
def test_a_range_of_cpus_keeps_just_those(first, last):
    with writer(Machine.even(200, 1)) as out:
        for cpu in range(200):
            touch(out, 1, 1, cpu=cpu)
    assert [access["cpu"] for access in accesses("--cpu", f"{first}-{last}")] == list(range(first, last + 1))


def test_lines_that_are_too_many_to_show_still_count_as_shared():
    hot, cold = 20, 30_000
    with writer() as out:
        for line in [*range(hot)] * 100 + [*range(hot, hot + cold)]:
            touch(out, 1, 1, addr=DATA + 64 * line)
        for line in range(hot + 2 * cold):
            out.sample(pid=1, time=1, addr=DATA + 64 * line, data_src=pebs.SOURCES["l1"])
    report = tables.parse(c2c("report", "--stdio", "--no-source").stdout)
    assert [int(line.cells["LclHitm"]) for line in report.lines] == [100] * hot
    assert report.shared["Total Shared Cache Lines"] == report.shared["L1D hits on shared lines"] == hot + cold


@pytest.mark.parametrize("memory, is_one_line", [
    (dict(), False),
    (dict(path="/absent/app", inode=5), False),
    (dict(path="/absent/app", inode=5, prot="r"), True),
    (dict(path="/dev/shm/ring", inode=5, shared=True), True),
    (dict(path="/dev/zero (deleted)", inode=5, shared=True), True),
    (dict(path="/absent/ring", build_id=b"\1" * 20, shared=True), True),
], ids=["anonymous", "private file", "read-only file", "shared file", "shared anonymous", "by build id"])
def test_a_line_is_one_only_if_its_memory_is(memory, is_one_line):
    with writer() as out:
        out.mmap(1, DATA, 0x4000, **memory)
        out.fork(2, 2, 1, time=5)
        out.mmap(3, 2 * DATA, 0x1000, offset=0x1000, **memory)
        for pid, address in [(1, DATA + 0x1000), (2, DATA + 0x1008), (3, 2 * DATA + 0x10)]:
            touch(out, pid, 10, address)
    assert line_sizes() == ([3] if is_one_line else [1, 1, 1])


def test_the_kernel_and_its_modules_are_in_every_process():
    module = KERNEL + (1 << 29)
    with writer() as out:
        for start, size, path in [(KERNEL, 1 << 24, "[kernel.kallsyms]_text"), (module, 4096, "/lib/snd-hda.ko.xz"),
                                  (module + 4096, 4096, "[ext4]")]:
            out.stamped(Record.MMAP, out.pack("iiQQQ", -1, 0, start, size, start) + padded(path), MISC_KERNEL)
        for pid, ip in enumerate([KERNEL + 8, module + 8, module + 4104, module + 9000]):
            touch(out, pid, 5, KERNEL + 64, ip, misc=MISC_KERNEL)
    assert column("object") == ["[kernel.kallsyms]", "[snd_hda]", "[ext4]", None]
    assert line_sizes() == [4]


def test_a_line_is_one_in_user_and_in_kernel_mode():
    with writer() as out:
        touch(out, 1, 5)
        touch(out, 1, 6, ip=KERNEL, misc=MISC_KERNEL)
    assert line_sizes() == [2]


# Topologies


def spread(machine, cpus, positions):
    with writer(machine) as out:
        code(out, 1, "app", 0)
        out.mmap(1, DATA, 4096)
        for time, cpu in enumerate(cpus):
            touch(out, 1, time + 1, cpu=cpu, phys_addr=positions[time % len(positions)] * NODE_BYTES + 4096)


@pytest.mark.parametrize("nodes, cpus, positions, memory, cpu_nodes", [
    ({0: "0,2", 1: "5-6"}, [0, 5, 6], [1], "1", "0{0} 1{5-6}"),
    ({0: "0-3", 1: "", 2: "4-7"}, [1, 7], [1], "1", "0{1} 2{7}"),
    ({0: "0-3", 8: "4-7"}, [4, 5], [0, 1], "0,8", "8{4-5}"),
], ids=["offline CPUs", "a node without CPUs", "a gap in the numbers"])
def test_odd_machines_have_their_nodes_right(nodes, cpus, positions, memory, cpu_nodes):
    spread(Machine(8, nodes), cpus, positions)
    [line] = lines("-NN")
    assert line.cells["Node"] == memory
    assert " ".join(line.rows[0]["CPU nodes"].split()) == cpu_nodes


def test_a_recording_without_topology_is_one_node():
    spread(Machine(8, {}), [1, 7], [0])
    [line] = lines("-NN")
    assert (line.cells["Node"], line.rows[0]["cnt"], line.rows[0]["CPU nodes"]) == ("N/A", "2", "0{1,7}")


def test_a_cpu_in_no_node_is_still_counted():
    spread(Machine(4, {0: "0-1"}), [1, 3, 900], [0])
    [line] = lines("-NN")
    assert (line.cells["LclHitm"], line.rows[0]["cnt"], line.rows[0]["CPU nodes"]) == ("3", "3", "0{1}")


# Filters


@pytest.fixture
def mixed():
    """A sample each millisecond from 1 s on, whose address tells its number."""
    rng = random.Random(1)
    with writer() as out:
        for pid, name in [(10, "server"), (20, "client")]:
            out.comm(pid, name)
            out.fork(pid, pid + 1, pid)
        out.comm(10, "worker", tid=11, time=1_100_500_000)
        for number in range(201):
            tid = rng.choice([10, 11, 20, 21])
            touch(out, tid // 10 * 10, 10**9 + number * 10**6, DATA + number, tid=tid, cpu=rng.randrange(4))
        out.feature(Feature.SAMPLE_TIME, out.words([10**9, 10**9 + 200 * 10**6]))


@pytest.mark.parametrize("options", [
    "--pid 20", "--pid 10,20", "--tid 11,21", "--cpu 1", "--cpu 0,2-3", "--comms worker", "--comms client,server",
    "--time 1.05,1.06", "--time ,1.01", "--time 1.1905,", "--time 1.01,1.02_1.1,1.11", "--time 10%/2",
    "--time 10%/1,10%/10", "--time 0%-10%,55%-60%", "--pid 10 --cpu 2 --time 1.1,",
])
def test_filters_keep_what_perfs_keep(mixed, options):
    words = [word.replace("_", " ") for word in options.split()]
    kept = [int(address, 16) for address in perf("script", "-F", "addr", *words).stdout.split()]
    assert kept and column("address", *words) == kept
    summary = tables.parse(c2c("report", "--stats", *words).stdout).summary
    assert summary["Total records"] == summary["Load Local HITM"] == len(kept)


def test_a_filter_that_keeps_nothing_says_so(mixed):
    done = c2c("report", "--stdio", "--comm", "absent")
    assert tables.parse(done.stdout).summary["Total records"] == 0
    assert "filter" in done.stderr


@pytest.mark.parametrize("options", ["--pid x", "--pid -1", "--tid 1,,2", "--cpu 3-1", "--cpu 99999999", "--comm a,,b",
                                     "--time 2,1", "--time soon", "--time 10%/11", "--time 50%-150%", "--time 1,2,3"])
def test_a_malformed_filter_is_wrong_usage(options):
    assert options in c2c("report", *options.split(), status=2).stderr


def load_library(out, name, time, start=DATA):
    """As the loader does: the whole span, then the data, then .bss."""
    inode = sum(name.encode())
    out.mmap(1, start, 0x8000, f"/absent/{name}", inode=inode, prot="r", time=time)
    out.mmap(1, start + 0x2000, 0x2000, f"/absent/{name}", 0x2000, inode, time=time + 1)
    out.mmap(1, start + 0x4000, 0x4000, time=time + 2)


@pytest.mark.parametrize("offset", [0x3000, 0x7000], ids=["data", "bss"])
def test_libraries_loaded_at_one_address_in_turn_have_a_line_each(offset):
    with writer() as out:
        for time, name, start, count in [(10, "a.so", DATA, 3), (20, "b.so", DATA, 2), (30, "a.so", DATA, 4),
                                         (40, "a.so", DATA + 0x1000, 1)]:
            load_library(out, name, time, start)
            for _ in range(count):
                touch(out, 1, time + 5, DATA + offset)
    assert line_sizes() == [7, 2, 1]


def test_memory_that_the_kernel_joins_to_a_bss_keeps_its_lines():
    with writer() as out:
        out.mmap(1, DATA + 0x8000, 0x1000, time=1)
        touch(out, 1, 5, DATA + 0x8000)
        load_library(out, "a.so", 10)
        touch(out, 1, 15, DATA + 0x4000)
        out.mmap(1, DATA + 0x4000, 0x5000, time=20)
        for address in (DATA + 0x4000, DATA + 0x8000, DATA + 0x8000):
            touch(out, 1, 25, address)
    assert line_sizes() == [3, 2]
