"""The watchpoints of `c2c record`, on a program whose every access is known."""

import os
import platform
import resource
import shutil
import struct
import tempfile
from pathlib import Path

import pytest
from support.accesses import accesses, bursts
from support.recorder import need_recording, record, started
from support.run import C2C, PROGRAMS, ROOT, c2c, compile_to, perf, run

pytestmark = pytest.mark.live

SECRET = 0x9E37_79B9_7F4A_7C15
SECONDS = 0.3
# The program's loop: each instruction's label, and its operation, offset in the word, size and origin.
CIRCLE = [("at_atomic", "atomic", 0, 8, "registers"), ("at_read", "read", 4, 4, "registers"),
          ("at_write", "write", 6, 2, "registers"), ("at_wide", "read", 0, 16, "registers"),
          ("at_lost", "read", 0, 8, "inferred"), ("at_call", "read", 0, 8, "inferred")]


@pytest.fixture(scope="module")
def program():
    """In a place that any user can reach. perf tells whether this machine has watchpoints."""
    if platform.machine() != "x86_64":
        pytest.skip("the program is written for x86-64")
    need_recording()
    with tempfile.TemporaryDirectory() as directory:
        os.chmod(directory, 0o777)
        path = compile_to(Path(directory, "one_word"), PROGRAMS / "one_word.c", "-O2", "-pthread", "-no-pie")
        counted = perf("stat", "-x,", "-e", f"mem:{labels(path)['secret']:#x}/8:rw:u", "timeout", "0.1", path,
                       "threads", "1", status=None).stderr.split(",")[0]
        if not counted.isdigit() or not int(counted):
            pytest.skip("this machine has no watchpoints")
        yield path


def labels(path):
    return {words[2]: int(words[0], 16) for words in map(str.split, run("nm", path).stdout.splitlines()) if words[2:]}


def check_hits(program, printed, *arguments):
    """Both users are watched, and each one's hits go round the loop without a gap. Until a thread's stack has
    been seen, the hit of its call is given to the callee."""
    users = {int(tid): (int(word, 16), int(code, 16)) for tid, word, code in map(str.split, printed.splitlines())}
    where = labels(program)
    on_word = [burst for burst in bursts(*arguments) if burst["words"][0] in (word for word, _ in users.values())]
    assert any(len(burst["hits"]) >= len(CIRCLE) and set(users) <= set(burst["tids"]) for burst in on_word)
    for burst in on_word:
        assert len({word // 64 for word in burst["words"]}) == 1 and len(set(burst["words"])) == 4
        for tid, (word, code) in users.items():
            circle = [(code + where[label] - where["circle"], op, word + offset, size, origin)
                      for label, op, offset, size, origin in CIRCLE]
            call = {code + where["callee"] - where["circle"]: circle[-1][0]}
            hits = [(call.get(hit["ip"], hit["ip"]), hit["op"], hit["address"], hit["size"], hit["origin"])
                    for hit in burst["hits"] if hit["tid"] == tid]
            first = circle.index(hits[0]) if hits else 0
            assert hits == [circle[(first + step) % len(circle)] for step in range(len(hits))]
            assert len(hits) * burst["hit_cost_ns"] <= 500_000


@pytest.mark.parametrize("mode, flags", [("threads", []), ("threads", ["-z", "-g"]), ("threads", ["--heap"]),
                                         ("processes", []), ("generated", [])])
def test_each_use_of_a_watched_word_is_one_hit(program, mode, flags):
    check_hits(program, record("-N", *flags, "--duration", SECONDS, program, mode, SECRET).stdout)


def test_a_sampler_that_gives_addresses_leads_the_watchpoints_too(program):
    done = c2c("record", "-N", "-e", "page-faults", "-c", 1, "--duration", SECONDS, program, "faulting", SECRET)
    check_hits(program, done.stdout)


def test_a_process_that_runs_already_is_watched(program):
    with started(program, "threads", SECRET) as process:
        printed = process.stdout.readline() + process.stdout.readline()
        record("-N", "-p", process.pid, "--duration", SECONDS)
    check_hits(program, printed)
    assert labels(program)["at_call"] in {hit["ip"] for burst in bursts() for hit in burst["hits"]}


def test_an_ordinary_user_with_little_locked_memory_watches(program):
    if os.getuid() or int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2:
        pytest.skip("it takes root to become another user, who must be allowed to record")
    output = program.with_name("ordinary.data")
    done = run(shutil.copy(C2C, program.parent), "record", "--sampler", "timer", "-N", "-o", output, "--duration",
               SECONDS, program, "threads", SECRET, user=65534, group=65534, extra_groups=[], cwd=program.parent,
               preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_MEMLOCK, (64 << 10, 64 << 10)))
    check_hits(program, done.stdout, "-i", shutil.copy(output, "copy.data"))


def test_hits_are_few_and_no_samples_and_hold_no_data(program):
    record("-N", "--duration", SECONDS, program, "threads", SECRET)
    samples = [access for access in accesses() if not access["nearby"]]
    assert len(perf("script", "-F", "ip").stdout.splitlines()) == len(samples)
    assert struct.pack("=Q", SECRET) not in Path("perf.data").read_bytes()
    # A hundredth of two threads' time, the head start, and the last burst.
    span = max(sample["time_ns"] for sample in samples) - min(sample["time_ns"] for sample in samples)
    assert 0 < sum(len(burst["hits"]) * burst["hit_cost_ns"] for burst in bursts()) <= 2 * span / 100 + 5_000_000


def test_watching_can_be_turned_off(program):
    assert "watched" not in record("-N", "--no-watch", "--duration", 0.1, program, "threads", SECRET).stderr
    assert bursts() == []


@pytest.mark.parametrize("number, cause", [(28, "a debugger has"), (2, "has no watchpoints")])
def test_where_it_is_refused_the_recording_goes_on_and_says_so(program, number, cause):
    kernel = compile_to("kernel.so", ROOT / "tests" / "support" / "fake_kernel.c", "-shared", "-fPIC")
    environment = {**os.environ, "LD_PRELOAD": os.path.abspath(kernel), "FAKE_KERNEL": f"watch_errno={number}",
                   "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"}
    said = record("-N", "--duration", 0.1, program, "threads", SECRET, env=environment).stderr
    assert "memory is not watched" in said and cause in said
    assert accesses() and bursts() == []
