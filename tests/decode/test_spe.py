"""Arm SPE recordings: beside perf where that is right, and beside what the generator put in where it is not."""

import json
import re

import pytest

from support import spe, tables
from support.accesses import accesses, column
from support.pebs import HEAP, PID, TEXT
from support.run import c2c, perf, shared_recording
from support.spe import NON_SECURE, STORE, SpeWriter, packet, record

KERNEL = 0xFFFF_8000_0800_0000


def recording(*records, cpu=0, tid=PID, **options):
    """A recording of one buffer, of a process with three threads."""
    with SpeWriter("perf.data", **options) as out:
        process(out)
        out.buffer(b"".join(records), cpu, tid)


def process(out):
    out.comm(PID, "server")
    out.mmap(PID, TEXT, 1 << 20, "/absent/server", inode=5, prot="rx")
    out.mmap(PID, HEAP, 1 << 30)
    for tid in (PID + 1, PID + 2):
        out.fork(PID, tid, PID)


def numbered(count):
    """Records whose addresses tell their numbers."""
    return [record(HEAP + 8 * n, context=PID, source=9, ticks=1000 + n) for n in range(count)]


def numbers():
    return [(address - HEAP) // 8 for address in column("address")]


def summary():
    return tables.parse(c2c("report", "--stdio").stdout).summary


def warnings(*options):
    """What a report says about the SPE data."""
    return "".join(re.findall(".*SPE.*\n", c2c("report", "--stdio", *options).stderr))


# The report


@pytest.mark.parametrize("core, cpus, nodes, options", [
    (spe.N1, 8, 2, []),
    (spe.N2, 4, 1, ["-c", "tid,iaddr", "-N"]),
    (spe.V1, 64, 4, ["-NN", "-c", "pid,dso"]),
    (spe.V1, 6, 2, ["-d", "peer", "--show-all"]),
    (spe.N1, 8, 2, ["-d", "tot"]),
])
def test_every_number_equals_perfs(core, cpus, nodes, options):
    spe.write("perf.data", core, samples=20000, hot_lines=30, cold_lines=300, cpus=cpus, nodes=nodes, seed=cpus)
    arguments = ["report", "--stdio", "--no-source", *options]
    ours = tables.parse(c2c(*arguments).stdout)
    tables.assert_same(ours, perf("c2c", *arguments).stdout)
    assert ours.summary["Total records"] == 20000
    assert bool(ours.lines) != ("tot" in options)


def test_accesses_equal_perfs_samples():
    untagged = KERNEL & ~(0xFF << 56)
    recording(record(HEAP | 0x5A << 56, context=PID + 1, latency=77, phys=0x1234 | 0xC5 << 56, source=9, ticks=10**12),
              record(untagged, pc=untagged | 0xA0 << 56, context=PID, source=0, ticks=10**13),
              record(KERNEL + 8, pc=untagged | 0xC0 << 56, context=PID + 2, subclass=STORE, ticks=10**14),
              cpu=3, clock=(22, 167772160, 5 * 10**9, 0, 0, 0))
    script = perf("script", "--itrace=M", "--ns", "-F", "pid,tid,cpu,time,addr,weight,ip").stdout
    theirs = [re.split(r"[\s/\[\]:]+", line.strip()) for line in script.splitlines()]
    assert theirs == [[str(a["pid"]), str(a["tid"]), f"{a['cpu']:03}", "%d.%09d" % divmod(a["time_ns"], 10**9),
                       f"{a['address']:x}", str(a["cost"]), f"{a['ip']:x}"] for a in accesses()]
    assert column("address") == [HEAP, KERNEL, KERNEL + 8]
    assert column("phys") == [0x1234, None, None]


@pytest.mark.parametrize("layout", [dict(pipe=True), dict(order=">")])
def test_the_layout_changes_nothing(layout):
    shape = dict(samples=500, hot_lines=5, cold_lines=20, cpus=4, cores={cpu: spe.V2 for cpu in range(4)})
    assert accesses("-i", spe.write("other.data", **shape, **layout)) == accesses("-i", spe.write("a.data", **shape))


def test_atomics_are_updates_and_other_operations_are_no_accesses():
    subclasses = {0x00: "read", 0x01: "write", 0x12: "read", 0x13: "write", 0x0C: "read", 0x06: "atomic",
                  0x07: "atomic", 0x0A: "atomic", 0x1B: "atomic"}
    others = [packet(0xB0, TEXT | NON_SECURE) + packet(header, 1) + spe.END for header in (0x48, 0x4A)]
    recording(*others, *(record(subclass=subclass, source=0) for subclass in subclasses))
    assert column("op") == list(subclasses.values())
    counts = summary()
    assert (counts["Load Operations"], counts["Store Operations"], counts["Locked Load/Store Operations"]) == (5, 4, 0)


@pytest.mark.parametrize("subclass, spacing, verdict", [
    (0x06, 8, "false-sharing"), (0x06, 0, "true-sharing"), (0x0A, 8, "false-sharing"), (STORE, 8, "false-sharing"),
])
@pytest.mark.parametrize("per_thread, timed", [(False, True), (True, True), (True, False)])
def test_findings_take_atomics_for_writes_in_any_kind_of_buffer(subclass, spacing, verdict, per_thread, timed):
    with SpeWriter("perf.data", timeless=not timed) as out:
        process(out)
        for n in range(2):
            packets = b"".join(record(HEAP + n * spacing, subclass=subclass, source=9, latency=200, context=PID + n,
                                      ticks=10**9 + 10**4 * turn + n if timed else None) for turn in range(2000))
            out.buffer(packets, *((-1, PID + n) if per_thread else (n, -1)))
    [finding] = json.loads(c2c("explain", "--format", "json").stdout)["findings"]
    assert finding["verdict"] == verdict


# Data sources. The words are put together from the fields of <linux/perf_event.h>.

LOAD_OP, STORE_OP, HIT, MISS, REMOTE, PEER = 2, 4, 2 << 5, 4 << 5, 1 << 37, 2 << 38
NO_INFO, NO_SNOOP, SNOOP_HIT, HITM = 1 << 19, 2 << 19, 4 << 19, 16 << 19
NOWHERE, L1, FILL, L2, L3, RAM, FAR_RAM, NEAR_CACHE, FAR_CACHE, IO = (level << 5 | number << 33 for level, number in [
    (1, 15), (8, 1), (0x10, 12), (0x20, 2), (0x40, 3), (0x80, 13), (0x100, 13), (0x400, 3), (0x800, 11), (0x1000, 10)])
NEOVERSE = {0: L1 | HIT | NO_SNOOP, 8: L2 | HIT | NO_SNOOP, 9: L2 | HIT | PEER | NO_INFO, 10: L3 | HIT | PEER | NO_INFO,
            11: L3 | HIT | SNOOP_HIT, 12: L3 | HIT | PEER | NO_INFO, 13: NOWHERE | REMOTE | PEER | NO_INFO,
            14: RAM | HIT | NO_SNOOP}
AMPERE = {theirs: NEOVERSE[common] for theirs, common in {8: 0, 9: 8, 0: 9, 3: 11, 5: 13, 7: 14}.items()}
HISILICON = {0: NEOVERSE[9], 1: L2 | HIT | PEER | HITM, 2: NEOVERSE[11], 3: L3 | HIT | HITM,
             4: NEAR_CACHE | HIT | PEER | NO_INFO, 5: NEAR_CACHE | HIT | PEER | HITM,
             6: FAR_CACHE | REMOTE | PEER | NO_INFO, 7: FAR_CACHE | REMOTE | PEER | HITM, 8: NEOVERSE[14],
             9: FAR_RAM | HIT | REMOTE | NO_INFO, 13: IO | HIT | NO_SNOOP, 16: NEOVERSE[8], 17: L2 | HIT | HITM,
             18: NEOVERSE[0]}
ARM_PARTS = [0xD0C, 0xD49, 0xD40, 0xD4F, 0xD84, 0xD4B, 0xD4D, 0xD81, 0xD89, 0xD87, 0xD44, 0xD4C, 0xD4E, 0xD82, 0xD85]


@pytest.mark.parametrize("core, table", [
    *((0x412F0003 | part << 4, NEOVERSE) for part in ARM_PARTS),
    (0x4E0F0100, NEOVERSE), (spe.AMPERE_ONE, AMPERE), (spe.HIP12, HISILICON),
], ids=lambda value: hex(value) if isinstance(value, int) else "")
def test_each_family_has_its_own_data_sources(core, table):
    sources = [*range(40), 255, None]
    recording(*(record(source=source, events=0x0E, context=PID) for source in sources),
              record(subclass=STORE, events=0x0E, context=PID), cores=core)
    loads = [LOAD_OP | table.get(source, L1 | MISS | NO_INFO) for source in sources]
    assert column("data_src") == [*loads, STORE_OP | NOWHERE | NO_INFO]
    assert not warnings()


def test_neoverse_v3ae_has_the_common_data_sources():
    recording(record(source=9, events=0x0E, context=PID), cores=0x410FD830)
    assert [(access["level"], access["snoop"]) for access in accesses()] == [("L2", "peer")]
    assert not warnings()


def test_an_unknown_core_falls_back_on_the_event_bits_and_says_so():
    l1, l2, llc, missed = 1 << 2, 1 << 19, 1 << 8, 3  # a level's miss bit follows its access bit
    cases = [
        (0, NOWHERE | NO_INFO, NOWHERE | NO_INFO),
        (l1, L1 | HIT | NO_INFO, L1 | HIT | NO_INFO),
        (l1 | llc, L1 | HIT | NO_INFO, L3 | HIT | NO_INFO),
        (l1 * missed, L1 | MISS | NO_INFO, L1 | MISS | NO_INFO),
        (l1 * missed | 1 << 22, FILL | HIT | NO_INFO, L1 | MISS | NO_INFO),
        (l1 * missed | l2, L2 | HIT | NO_INFO, L2 | HIT | NO_INFO),
        (l1 * missed | l2 * missed, L2 | MISS | NO_INFO, L2 | MISS | NO_INFO),
        (l1 * missed | llc * missed | 1 << 10, L3 | MISS | REMOTE | NO_INFO, L3 | MISS | REMOTE | NO_INFO),
        (llc | 1 << 23, L3 | HIT | SNOOP_HIT, L3 | HIT | SNOOP_HIT),
        (llc | 1 << 23 | 1 << 21, L3 | HIT | HITM, L3 | HIT | HITM),
        (1 << 4, NOWHERE | NO_INFO | 0x22 << 26, NOWHERE | NO_INFO | 0x22 << 26),
        (3 << 4, NOWHERE | NO_INFO | 0x24 << 26, NOWHERE | NO_INFO | 0x24 << 26),
    ]
    recording(*(record(subclass=subclass, events=case[0], source=9) for case in cases for subclass in (0, 1)),
              cores=spe.UNLISTED)
    assert column("data_src") == [word for _, load, store in cases for word in (LOAD_OP | load, STORE_OP | store)]
    assert re.search("MIDR 0x410fd8e0.*peer snoops may be invisible", warnings())


def test_a_core_that_can_see_snoops_tells_their_absence():
    recording(record(events=4), cores={0: spe.UNLISTED}, filterable=1 << 23)
    assert column("data_src") == [LOAD_OP | L1 | HIT | NO_SNOOP]


@pytest.mark.parametrize("filterable", [None, 0])
def test_each_cpu_is_decoded_by_its_own_kind_of_core(filterable):
    with SpeWriter("perf.data", {7: spe.AMPERE_ONE, 2: spe.V2}, cpus=8, filterable=filterable) as out:
        process(out)
        for cpu in (2, 7):
            out.buffer(record(source=9, events=0, context=PID) + record(source=0, events=0, context=PID), cpu)
    assert column("data_src") == [LOAD_OP | word for word in (NEOVERSE[9], NEOVERSE[0], AMPERE[9], AMPERE[0])]
    assert summary()["Load HIT Local Peer"] == 2


@pytest.mark.parametrize("other, word", [(spe.N2, NEOVERSE[9]), (spe.AMPERE_ONE, NOWHERE | NO_INFO)])
def test_a_threads_buffer_uses_only_a_table_that_all_cpus_share(other, word):
    recording(record(source=9, events=0), cpu=-1, cores={0: spe.V2, 1: other})
    assert column("data_src") == [LOAD_OP | word]


def test_damaged_metadata_is_refused():
    path = spe.write("perf.data", {0: spe.V2}, samples=10, cold_lines=0, cpus=2)
    with open(path, "r+b") as file:
        file.seek(file.read().index(b"\x10" * 8) + 16)
        file.write(b"\xff" * 8)
    assert "SPE metadata is damaged" in c2c("report", status=1).stderr


# Threads and time


def threads():
    return [(access["pid"], access["tid"]) for access in accesses()]


def test_ticks_become_perfs_time_without_overflow():
    recording(record(ticks=1 << 60), clock=(31, 3 << 30, 7))
    assert column("time_ns") == [7 + (3 << 59)]


def test_a_short_counter_is_unwrapped():
    recording(record(ticks=0xFFF0), record(ticks=0x0010), clock=(0, 2, 100, 0x5FF00, 0xFFFF, 1))
    assert column("time_ns") == [100 + 2 * 0x5FFF0, 100 + 2 * 0x60010]


def test_a_tasks_own_switches_name_the_thread_that_came_and_not_the_one_that_left():
    first, second = (PID, PID + 1), (PID, PID + 2)
    with SpeWriter("perf.data") as out:
        process(out)
        out.buffer(b"".join(record(ticks=time) for time in (110, 210, 310, 150)), cpu=1, tid=PID)
        out.buffer(record(ticks=210), cpu=2, tid=PID)
        for time, thread, leaves in [(300, first, False), (290, second, True), (100, first, False),
                                     (190, first, True), (200, second, False)]:
            out.switch(1, time, thread, leaves)
        out.switch(2, 200, first, False)
    assert threads() == [first, second, first, first, first]
    assert not warnings()


def test_cpu_wide_switches_tell_the_thread_before_and_after_and_a_context_packet_overrules_them():
    ours, stranger = (PID, PID + 1), (77, 78)
    with SpeWriter("perf.data") as out:
        process(out)
        out.switch(0, 200, ours, True, stranger)
        out.switch(0, 202, stranger, False, ours)
        out.buffer(record(ticks=100) + record(ticks=201) + record(ticks=300, context=PID + 2) + record(ticks=400))
    assert threads() == [ours, stranger, (PID, PID + 2), stranger]


HOST_TID = 3_000_000


@pytest.mark.parametrize("contexts", [[HOST_TID + 1, HOST_TID + 2, HOST_TID + 1], [HOST_TID, PID + 1, HOST_TID],
                                      [PID + 1, HOST_TID, PID + 1]])
def test_in_a_container_the_switches_name_the_threads_and_not_the_hosts_tids(contexts):
    ours = [(PID, PID + 1), (PID, PID + 2), (PID, PID + 1)]
    with SpeWriter("perf.data") as out:
        process(out)
        for time, thread, context in zip((100, 200, 300), ours, contexts):
            out.switch(0, time, thread, False)
            out.buffer(record(ticks=time + 1, context=context))
    assert threads() == ours
    assert column("object") == ["server"] * 3


def test_in_a_container_a_threads_buffer_overrules_the_hosts_tid():
    recording(record(context=HOST_TID), cpu=-1, tid=PID + 2)
    assert threads() == [(PID, PID + 2)]


def test_threads_outside_the_container_stay_apart():
    with SpeWriter("perf.data") as out:
        process(out)
        out.switch(0, 100, (PID, PID), True, (0, 0))
        out.buffer(record(ticks=101, context=HOST_TID) + record(ticks=102, context=HOST_TID + 1))
    assert column("tid") == [HOST_TID, HOST_TID + 1]


def test_a_reused_tid_belongs_to_the_process_of_its_time():
    with SpeWriter("perf.data") as out:
        process(out)
        out.exit(PID, PID + 1, time=150)
        out.fork(99, PID + 1, 99, time=160)
        out.buffer(record(context=PID + 1, ticks=100) + record(context=PID + 1, ticks=200))
    assert threads() == [(PID, PID + 1), (99, PID + 1)]


@pytest.mark.parametrize("timeless, ticks", [(False, 500), (False, None), (True, None)])
def test_a_threads_buffer_is_that_threads(timeless, ticks):
    with SpeWriter("perf.data", timeless=timeless, clock=ticks and (0, 1, 0)) as out:
        process(out)
        out.mmap(PID, TEXT, 4096, "/absent/late.so", inode=6, prot="rx", time=300)
        for tid in (PID + 1, PID + 2):
            out.buffer(record(HEAP + tid % 8, source=9, ticks=ticks), cpu=-1, tid=tid)
    assert [(a["pid"], a["tid"], a["cpu"], a["time_ns"], a["object"]) for a in accesses()] == [
        (PID, tid, None, ticks, "late.so") for tid in (PID + 1, PID + 2)]
    assert len(tables.parse(c2c("report", "--stdio").stdout).lines) == 1
    assert not warnings()


def test_context_packets_count_without_times_too():
    recording(record(context=PID + 2), timeless=True, clock=None, tid=-1)
    assert threads() == [(PID, PID + 2)]


@pytest.mark.parametrize("tid, warning", [(-1, "of no known thread"), (PID, "taken for the first thread's")])
def test_a_guessed_or_unknown_thread_is_reported(tid, warning):
    recording(record(ticks=5, source=9), record(ticks=6), tid=tid)
    for options in ([], ["--time", "0%-100%"]):
        assert re.findall(rf"(\d+) SPE records? {warning}", warnings(*options)) == ["2"]


# Bad input


@pytest.mark.parametrize("jobs", [1, 3])
def test_bad_packets_cost_their_records_alone_and_are_counted(jobs):
    records = numbered(12000)  # several windows long
    headers = [0, 9, 14, 16, 21, 24, 33, 35]
    damaged = {n: headers[n % len(headers)] for n in range(5, len(records), 7)}
    for n, at in damaged.items():
        records[n] = records[n][:at] + b"\xff" + records[n][at + 1:]
    with SpeWriter("perf.data") as out:
        process(out)
        out.buffer(b"".join(records[:9000]), 0)
        out.buffer(b"".join(records[9000:]), 1)
    assert numbers() == [n for n in range(len(records)) if n not in damaged]
    assert re.findall(r"(\d+) SPE records skipped for a bad packet", warnings("-j", jobs)) == [str(len(damaged))]


def test_decoding_resumes_after_any_length_of_noise_or_padding():
    first, second, third, fourth = numbered(4)
    recording(first, b"\xff" * 300000, second, bytes(300001), third, b"\x01\xb0\x71" * 50000, fourth)
    assert numbers() == [0, 1, 2, 3]


def test_records_need_not_begin_with_their_pc():
    records = [whole[9:-9] + whole[:9] + whole[-9:] for whole in numbered(3)]
    recording(records[0], b"\xff" + records[1][1:], records[2])
    assert numbers() == [0, 2]


@pytest.mark.parametrize("cut", [1, 9, 16, 20, 27, 35, 37])
def test_a_cut_record_is_completed_only_from_the_next_bytes_of_its_ring(cut):
    before, split, after = numbered(3)

    def decode(rest, padding=-(len(before) + cut) % 8, **where):
        with SpeWriter("perf.data") as out:
            process(out)
            out.buffer(before + bytes(padding) + split[:cut])
            out.buffer(rest + after, **where)
        return numbers(), warnings()

    assert decode(split[cut:]) == decode(split[cut:], padding=0) == ([0, 1, 2], "")
    for rest, where in [(split[cut:], dict(cpu=1)), (split[cut:], dict(gap=4096)), (b"", {})]:
        found, said = decode(rest, **where)
        assert found == [0, 2]
        assert "1 SPE record cut off by the end of a buffer" in said


def test_truncated_and_collided_buffers_are_reported():
    with SpeWriter("perf.data") as out:
        process(out)
        for flags in (0, 1, 1 | 4, 8, 8, 8 | 1, 8):
            out.aux(flags)
        out.buffer(record(context=PID))
    assert re.search("3 truncated SPE buffers.*\n.* 4 SPE buffers with collisions", warnings())


@pytest.mark.parametrize("name", ["coresight.data", "intel-pt.data"])
def test_another_kind_of_trace_is_not_taken_for_spe(name):
    assert "holds no Arm SPE data" in c2c("dump", "--packets", "-i", shared_recording(name), status=1).stderr
