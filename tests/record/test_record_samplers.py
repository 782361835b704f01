"""The hardware samplers, on made-up sysfs trees and a stand-in for the kernel's drivers."""

import contextlib
import errno
import json
import os
import re
import resource
import struct
from pathlib import Path

import pytest
from support import spe, sysfs
from support.accesses import accesses
from support.recorder import (attribute_blocks, build_spinner, need_privilege, need_recording, script, started,
                              wait_for_size)
from support.run import C2C, ROOT, c2c, need, perf, run

SPE_EVENT = "arm_spe_{}/ts_enable=1,pa_enable=1,jitter=1,load_filter=1,store_filter=1,min_latency=30/"
CPU_MAGIC = 0x1010101010101010
WITH_SPE = f"spe={sysfs.SPE_TYPE}"


@pytest.fixture(scope="module")
def fake_kernel(tmp_path_factory):
    library = tmp_path_factory.mktemp("fake") / "fake_kernel.so"
    run(need("gcc"), "-shared", "-fPIC", "-o", library, ROOT / "tests/support/fake_kernel.c", "-ldl")
    return library


@pytest.fixture
def on(fake_kernel):
    """The environment of a made-up machine, whose kernel behaves as `words` say."""
    need_recording()
    if not {0, 1} <= os.sched_getaffinity(0):
        pytest.skip("needs CPUs 0 and 1")
    return lambda machine, words="": os.environ | {
        "SYSFS_PATH": str(sysfs.make(".", machine)), "LD_PRELOAD": str(fake_kernel), "FAKE_KERNEL": words,
        "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"}


def dry_run(machine, *arguments, status=0, **tree):
    environment = os.environ | {"SYSFS_PATH": str(sysfs.make(".", machine, **tree))}
    return c2c("record", "--dry-run", *arguments, env=environment, status=status)


def planned(machine, *arguments, **tree):
    return attribute_blocks(dry_run(machine, *arguments, **tree).stdout, "event:")


def opened(environment, *arguments):
    """The events as they were opened, and all of stderr."""
    done = c2c("record", "-v", "-N", *arguments, "true", env=environment)
    return attribute_blocks(done.stderr, "event:"), done.stderr


def encoding(event):
    def number(name):
        return next((int(value, 0) for key, value in event.items() if re.search(rf"\b{name}\b", key)), 0)

    fields = set(event["sample_type"].split("|")) - {"ID", "IDENTIFIER"}
    return {name: number(name) for name in ("type", "config", "config1", "config2")} | {"fields": fields}


@pytest.mark.records
@pytest.mark.parametrize("machine, events", [
    ("nehalem", ["cpu/mem-loads,ldlat=30/P"]),
    ("skylake", ["cpu/mem-loads,ldlat=30/P", "cpu/mem-stores/P"]),
    ("sapphire-rapids", ["cpu/mem-loads-aux/", "cpu/mem-loads,ldlat=30/P", "cpu/mem-stores/P"]),
    ("alder-lake", ["cpu_core/mem-loads-aux/", "cpu_core/mem-loads,ldlat=30/P", "cpu_atom/mem-loads,ldlat=30/P",
                    "cpu_core/mem-stores/P", "cpu_atom/mem-stores/P"]),
    ("zen2", ["ibs_op//"]),
    ("zen5", ["ibs_op//"]),
    ("power9", ["cpu/mem-loads/", "cpu/mem-stores/"]),
    ("neoverse", [SPE_EVENT.format(0)]),
    ("big-little", [SPE_EVENT.format(0), SPE_EVENT.format(1)]),
])
def test_each_machines_events_equal_perfs(on, machine, events):
    ours = [encoding(event) for event in planned(machine) if event["name"] != "dummy:u"]
    assert len(ours) == len(events)
    for our, event in zip(ours, events):
        done = perf("record", "-vv", "-W", "-d", "--phys-data", "--sample-cpu", "-N", "-e", event, "true",
                    env=on(machine), status=None)
        blocks = attribute_blocks(done.stderr, "perf_event_attr:")  # some are only perf's probes of the kernel
        theirs = encoding(next(block for block in blocks if "ADDR" in block.get("sample_type", "")))
        if "ldlat" in event:
            assert theirs["config1"] in (30, 31)
            theirs["config1"] = 30
        assert our == theirs


def test_a_hybrid_cpus_events_stay_on_their_cores_and_a_tracker_covers_all():
    events = planned("alder-lake")
    assert [event["cpus"] for event in events] == ["0", "0", "1", "0", "1", "0-1"]
    assert [event.get("leader") for event in events] == [None, "cpu_core/mem-loads-aux/", None, None, None, None]
    assert [event["name"] for event in events if "mmap_data" in event] == ["dummy:u"]
    assert [event["name"].split("/")[0] for event in planned("alder-lake", "-C", 1)] == ["cpu_atom"] * 2 + ["dummy:u"]


def test_offline_cpus_are_skipped():
    assert {event["cpus"] for event in planned("skylake", online="0,2-3")} == {"0,2-3"}
    assert "online CPUs are 0,2-3" in dry_run("skylake", "-C", 1, online="0,2-3", status=1).stderr


@pytest.mark.records
def test_loads_open_under_their_leader(on):
    events, _ = opened(on("sapphire-rapids", "leader=0x8203"), "--sampler", "pmu")
    assert [event["config"] for event in events] == ["0x8203", "0x1cd", "0x2cd"]
    assert "{cpu/mem-loads-aux/,cpu/mem-loads,ldlat=30/}" in perf("evlist", "-g").stdout
    assert accesses()


def test_only_intel_asks_for_precision():
    assert [planned(machine)[0].get("precise_ip") for machine in ("skylake", "zen2", "power9", "neoverse")] == [
        "2", None, None, None]


@pytest.mark.parametrize("machine", ["sapphire-rapids", "alder-lake"])
def test_events_of_one_pmu_do_not_compete_for_counter_0(machine):
    """Precision 3 means that counter: spr_get_event_constraints and tnt_get_event_constraints in Linux."""
    assert {event["precise_ip"] for event in planned(machine) if event["name"] != "dummy:u"} == {"2"}


def test_an_event_alone_or_one_that_asks_for_it_has_precision_3():
    assert [event["precise_ip"] for event in planned("alder-lake", "-e", "ldlat-stores")[:2]] == ["3", "3"]
    assert [event["precise_ip"] for event in planned("skylake", "-e", "mem-loads:ppp,mem-stores:P")] == ["3", "2"]


def test_ldlat_replaces_the_drivers_default():
    assert planned("skylake", "-l", 100)[0]["config1"] == hex(100)
    assert planned("neoverse", "--ldlat", 100)[0]["config2"] == hex(100)
    assert "config2" not in planned("neoverse", "-l", 0)[0]


def test_ibs_gets_only_what_its_driver_takes():
    [event] = planned("zen5", "-u", "-l", 256, "-c", 1001)
    assert (event["config1"], event["config2"], event["sample_period"]) == ("0x100", "0x1", "992")
    assert not {"exclude_guest", "exclude_idle"} & set(event)
    assert planned("zen2", "-c", 1)[0]["sample_period"] == str(0x90)
    assert "128 to 2048" in dry_run("zen5", "--sampler", "pmu", "-l", 30, status=1).stderr
    assert "cannot filter by latency" in dry_run("zen2", "--sampler", "pmu", "-l", 256, status=1).stderr


@pytest.mark.parametrize("model, filters", [(0x02, False), (0x44, False), (0x50, True)])
def test_ldlat_is_left_out_on_zen_5_where_it_keeps_only_l3_misses(model, filters):
    done = dry_run("zen5", "-l", 256, amd_family=0x1A, amd_model=model)
    [event] = attribute_blocks(done.stdout, "event:")
    assert ("config1" in event) == filters and "only L3 misses" in done.stderr
    assert dry_run("zen5", amd_family=0x1A, amd_model=model).stderr == ""


NEWER_FILTERS = "arm_spe_0/inv_event_filter=0x20,inv_data_src_filter=0x4001/"


def test_spes_newer_filters_are_in_config3_and_config4():
    for terms in NEWER_FILTERS, "arm_spe_0/config3=0x20,config4=0x4001/":
        event = planned("newer-spe", "-e", terms)[0]
        assert (event["config3"], event["config4"]) == ("0x20", "0x4001")


@pytest.mark.records
def test_the_kernel_gets_those_filters_and_perf_opens_the_recording(on):
    opened(on("newer-spe", f"{WITH_SPE} config3=0x20 config4=0x4001"), "-e", NEWER_FILTERS)
    assert NEWER_FILTERS in perf("evlist").stdout


@pytest.mark.parametrize("model, sampler", [(0x01, "timer"), (0x11, "pmu"), (0x21, "timer"), (0x5F, "timer"),
                                            (0x61, "pmu")])
def test_ibs_is_not_used_on_zen_3(model, sampler):
    done = dry_run("zen2", amd_model=model)
    assert done.stdout.startswith(f"sampler: {sampler}\n")
    assert ("Zen 3" in done.stderr) == (sampler == "timer")


def test_spe_has_a_fixed_period_and_tracks_context_switches():
    big, little, tracker = planned("big-little", "-F", 999)
    assert (big["sample_period"], little["sample_period"], tracker["context_switch"]) == ("1024", "256", "1")


@pytest.mark.parametrize("machine", ["none", "no-pebs"])
def test_without_a_pmu_the_timer_is_used_and_one_line_says_why(machine):
    done = dry_run(machine)
    [timer] = attribute_blocks(done.stdout, "event:")
    assert timer["sample_type"] == "IP|TID|TIME|CALLCHAIN|CPU|PERIOD|REGS_USER|STACK_USER|REGS_INTR"
    assert timer["mmap_data"] == "1"
    assert re.fullmatch(r"c2c: note: using the timer sampler: .*no PMU.*\n", done.stderr)
    assert "-e list" in dry_run(machine, "--sampler", "pmu", status=1).stderr
    assert dry_run("skylake", "--sampler", "timer").stderr == ""


def test_the_list_says_what_is_there_and_how_to_get_the_rest():
    listing = dry_run("nehalem", "-e", "list").stdout
    assert re.findall(r"^(\S+) +available", listing, re.MULTILINE) == ["ldlat-loads", "cpu-clock", "page-faults"]
    assert "modprobe arm_spe_pmu" in listing


@pytest.mark.parametrize("text, configs", [
    ("ldlat-stores", ["0x82d0"]), ("ldlat-loads,ldlat-stores", ["0x1cd", "0x82d0"]), ("mem-stores:pp", ["0x82d0"]),
    ("cpu/event=0x12,umask=3,period=77/u,page-faults", ["0x312", "0x2"]), ("{cpu/config=5/,faults}:k", ["0x5", "0x2"]),
])
def test_events_are_named_as_for_perf(text, configs):
    assert [event["config"] for event in planned("skylake", "-e", text)] == configs


@pytest.mark.parametrize("text, complaint", [
    ("cpu/event=0x100/", "too large"), ("cpu/colour=1/", "no event or field"), ("gpu//", "no PMU named"),
    ("cpu/event=1", "closing '/'"), ("{faults", "closing '}'"), ("faults:x", "modifiers"), ("", "no event named"),
    ("spe-ldst", "no arm_spe"), ("cpu/event=x/", "not a number"), ("{{faults}}", "closing"), ("{}", "no event named"),
])
def test_a_bad_event_is_named(text, complaint):
    assert complaint in dry_run("skylake", "-e", text, status=1).stderr


@pytest.mark.records
def test_precision_steps_down_until_the_event_opens(on):
    events, _ = opened(on("skylake", "precise=1"))
    assert [event["precise_ip"] for event in events] == ["1", "1"]


@pytest.mark.records
def test_an_old_kernel_gets_the_old_fields_at_full_precision(on):
    [loads, _], _ = opened(on("skylake", "old"))
    assert "WEIGHT" in loads["sample_type"].split("|") and loads["precise_ip"] == "2"
    assert script("addr")


@pytest.mark.records
@pytest.mark.parametrize("machine, changed", [("skylake", {"config": "0x1cd"}), ("zen5", {"config2": "0x1"}),
                                              ("neoverse", {"config": "0x600010001"})])
def test_what_needs_privilege_is_dropped_with_a_note(on, machine, changed):
    [event, *_], messages = opened(on(machine, f"paranoid {WITH_SPE}"))
    assert event.items() >= (changed | {"exclude_kernel": "1"}).items() and "PHYS_ADDR" not in event["sample_type"]
    assert "the kernel and physical addresses are left out" in messages


@pytest.mark.records
def test_ibs_watches_cpus_where_it_cannot_follow_a_task(on):
    need_privilege()
    [event, side_band], messages = opened(on("zen2", "cpu_only"))
    assert event["name"] == "ibs_op//" and "inherit" not in event and "inherit" in side_band
    assert "cannot follow a task" in messages


@pytest.mark.live
@pytest.mark.parametrize("attaches", [False, True])
def test_ibs_that_watches_cpus_keeps_to_the_targets_tree_and_ends_with_it(on, attaches):
    need_privilege()
    command = ["sh", "-c", f"read line; {build_spinner('spinner')} 0 touch; true"]
    recording = [C2C, "record", "-N", "-e", "ibs_op//", "-c", 0x90]
    with contextlib.ExitStack() as stack:
        stack.enter_context(started("sh", "-c", "while :; do cat /dev/null; done"))
        target = stack.enter_context(started(*command)) if attaches else None
        recorder = stack.enter_context(started(*recording, *(["-p", target.pid] if target else command),
                                               env=on("zen2", "cpu_only")))
        wait_for_size("perf.data", 0)
        start = int((target or recorder).communicate("\n\n", timeout=60)[0].split()[0], 16)
        assert recorder.wait(10) == 0
    samples = script("comm,addr")
    assert {name for name, _ in samples} - {"sh"} == {"spinner"}
    # The stand-in samples one page fault in 0x90 on each CPU.
    touched = sum(0 <= int(address, 16) - start < 2000 * resource.getpagesize() for _, address in samples)
    assert touched >= 2000 // 0x90 // 2
    assert not re.search(r"\bcat\b", perf("script", "--show-task-events", "--show-mmap-events").stdout)


@pytest.mark.records
@pytest.mark.parametrize("words, name", [("no_latency", "arm_spe_0/ts_enable=1,jitter=1,load_filter=1,store_filter=1/"),
                                         ("no_latency no_types", "arm_spe_0/ts_enable=1,jitter=1/")])
def test_spe_drops_the_filters_that_its_core_lacks(on, words, name):
    [event, _], messages = opened(on("neoverse", f"{WITH_SPE} paranoid {words}"))
    assert event["name"] == name and "config2" not in event
    assert "cannot filter by latency" in messages


@pytest.mark.records
@pytest.mark.parametrize("number", [errno.EINVAL, errno.EACCES, errno.EOPNOTSUPP, errno.ENOENT])
def test_a_pmu_that_never_opens_gives_way_to_the_timer(on, number):
    environment = on("skylake", f"pmu_errno={number}")
    [event], messages = opened(environment)
    assert event["name"] == "cpu-clock"
    assert re.search(f"using the timer sampler: .*mem-loads.*{os.strerror(number)}", messages)
    assert os.strerror(number) in c2c("record", "--sampler", "pmu", "true", env=environment, status=1).stderr


@pytest.mark.records
@pytest.mark.parametrize("machine, words, events", [
    ("skylake", "no_addresses", "ldlat-loads,ldlat-stores"), ("skylake", "no_samples", "ldlat-loads,ldlat-stores"),
    ("sapphire-rapids", "no_addresses leader=0x8203", "ldlat-loads,ldlat-stores"),
    ("alder-lake", "no_addresses", "ldlat-loads,ldlat-stores"), ("zen5", "no_addresses paranoid", "mem-ldst"),
    ("zen2", "no_addresses cpu_only", "mem-ldst"),
])
def test_a_pmu_that_opens_but_gives_no_addresses_gives_way_to_the_timer(on, machine, words, events):
    if "cpu_only" in words:
        need_privilege()
    environment = on(machine, words)
    [event], messages = opened(environment)
    assert event["name"] == "cpu-clock" and re.search("using the timer sampler: .*no data addresses", messages)
    assert f"`-e {events}`" in c2c("record", "--sampler", "pmu", "true", env=environment, status=1).stderr
    assert opened(environment, "-e", events)[0][0]["name"] != "cpu-clock"


@pytest.mark.records
@pytest.mark.parametrize("machine, flags", [("skylake", ["-k"]), ("skylake", ["-c", 10**9]), ("alder-lake", ["-C", 1]),
                                            ("zen5", ["-l", 2048]), ("power9", [])])
def test_a_pmu_that_gives_addresses_is_kept_whatever_the_options_leave_out(on, machine, flags):
    need_privilege()
    assert "timer" not in opened(on(machine), *flags)[1]


@pytest.mark.records
def test_the_trial_leaves_the_command_and_the_recorder_their_cpus(on):
    done = c2c("record", "-N", "sh", "-c", "grep -h Cpus_allowed: /proc/$$/status /proc/$PPID/status",
               env=on("skylake"))
    assert done.stdout == 2 * run("grep", "Cpus_allowed:", "/proc/self/status").stdout


@pytest.mark.records
def test_ibs_that_cannot_leave_out_the_kernel_needs_root(on):
    environment = on("zen2", "paranoid no_exclude")
    assert "using the timer sampler: IBS needs root" in opened(environment)[1]
    assert "IBS needs root" in c2c("record", "--sampler", "pmu", "true", env=environment, status=1).stderr
    assert "without -u" in c2c("record", "--sampler", "pmu", "-u", "true", env=environment, status=1).stderr


@pytest.mark.records
@pytest.mark.parametrize("level, words, cause, advice", [
    (3, f"errno={errno.EACCES}", "perf_event_paranoid is 3", "perf_event_paranoid=2`, or record as root"),
    (4, f"errno={errno.EACCES}", "perf_event_paranoid is 4", "perf_event_paranoid=2`, or record as root"),
    (4, f"errno={errno.EACCES} seccomp", "perf_event_paranoid is 4", "perf_event_paranoid=2`, or record as root"),
    (3, f"errno={errno.EPERM}", "perf_event_paranoid is 3", "perf_event_paranoid=2`, or record as root"),
    (2, f"errno={errno.EACCES}", "perf_event_paranoid is 2", "SELinux"),
    (3, f"errno={errno.EACCES} seccomp", "perf_event_paranoid is 3", "CAP_SYS_ADMIN"),
    (3, f"errno={errno.EPERM} seccomp", "seccomp filter", "with `--cap-add SYS_ADMIN`"),
    (2, f"errno={errno.ENODEV}", "gVisor", "no flag"),
    (2, f"errno={errno.EPERM}", "seccomp filter", "--cap-add PERFMON"),
    (2, f"errno={errno.ENOSYS}", "CONFIG_PERF_EVENTS", "seccomp=unconfined"),
])
def test_a_total_refusal_names_the_setting_to_change(on, level, words, cause, advice):
    Path("level").write_text(f"{level}\n")
    done = c2c("record", "touch", "ran", env=on("skylake", words) | {"FAKE_PARANOID": "level"}, status=1)
    first, second = done.stderr.splitlines()
    assert cause in first and advice in second
    assert sorted(os.listdir()) == ["level", "sys-skylake"]


@pytest.mark.records
def test_rings_shrink_to_the_locked_memory_that_is_left(on):
    environment = on("neoverse", f"{WITH_SPE} locked=140000")
    assert opened(environment)[0][0]["name"].startswith("arm_spe_0")
    assert "smaller -m" in c2c("record", "--sampler", "pmu", "-m", ",1M", "true", env=environment, status=1).stderr


@pytest.mark.records
@pytest.mark.parametrize("words, flags, advice", [("", ["-m", "4,4"], "a larger -m"),
                                                  ("locked=140000", [], "more locked memory")])
def test_a_full_aux_buffer_gets_advice_that_can_be_followed(on, words, flags, advice):
    [warning] = re.findall("SPE stopped.*", opened(on("neoverse", f"{WITH_SPE} overflow {words}"), *flags)[1])
    assert re.findall("a larger -m|more locked memory", warning) == [advice]


def record_packets(environment, packets, *flags):
    """Records until the stand-in has fed all packets through an AUX ring of 8 KiB."""
    Path("packets").write_bytes(packets)
    return c2c("record", "--sampler", "pmu", "-m", ",8K", *flags,
               "sh", "-c", "while [ -e packets ]; do sleep 0.01; done",
               env=environment | {"FAKE_PACKETS": "packets"})


@pytest.mark.records
@pytest.mark.parametrize("flags", [[], ["-z"]])
def test_packets_pass_through_a_wrapping_aux_ring_to_perf_and_c2c(on, flags):
    addresses = [0x7F0000001000 + 72 * number for number in range(750)]
    # 40 bytes each, so that whole records end each feed, and lie across the ring's end.
    packets = b"".join(spe.record(address, source=9, ticks=2**50 + address % 2**20).rjust(40, b"\0")
                       for address in addresses)
    assert len(packets) == 40 * len(addresses) > 3 * 8192
    done = record_packets(on("neoverse", WITH_SPE), packets, *flags)
    assert f"recorded {len(addresses)} samples" in done.stderr
    assert [int(words[0], 16) for words in script("addr", "--itrace=M")] == addresses
    assert [(access["address"], access["cpu"]) for access in accesses()] == [(address, 0) for address in addresses]
    assert f"cpuid : {spe.N1:#018x}" in perf("report", "--header-only").stdout


@pytest.mark.records
def test_top_reads_packets_that_come_in_a_later_interval(on):
    Path("later").write_bytes(b"".join(spe.record(0x7F0000001000 + 72 * number, source=9, ticks=2**50 + number)
                                       .rjust(40, b"\0") for number in range(20)))
    Path("source").touch()
    os.link("source", "packets")
    feed = ("until [ -s reports ]; do sleep 0.01; done; cat later >> source;"
            """for _ in $(seq 1000); do grep -q '"samples":[1-9]' reports && break; sleep 0.01; done""")
    with open("reports", "w") as out:
        c2c("top", "--sampler", "pmu", "--interval", 0.2, "--format", "json", "sh", "-c", feed,
            env=on("neoverse", WITH_SPE) | {"FAKE_PACKETS": "packets"}, stdout=out)
    reports = [json.loads(line) for line in Path("reports").read_text().splitlines()]
    assert {report["sampler"] for report in reports} == {"spe"}
    assert reports[0]["samples"] == 0 and sum(report["samples"] for report in reports) == 20


@pytest.mark.records
@pytest.mark.parametrize("machine, words", [
    ("neoverse", [sysfs.SPE_TYPE, 1]),
    ("big-little", [2, 4, 12, 2, CPU_MAGIC, 0, 3, spe.N1, 12, 1024, CPU_MAGIC, 1, 3, spe.V1, 13, 256]),
])
def test_spe_metadata_is_version_1_unless_the_cores_differ(on, machine, words):
    opened(on(machine, WITH_SPE), "--sampler", "pmu")
    info = struct.pack(f"IHHII{len(words)}Q", 70, 0, 16 + 8 * len(words), 4, 0, *words)
    assert info in Path("perf.data").read_bytes()
