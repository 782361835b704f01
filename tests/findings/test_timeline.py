"""When a finding came: its bursts, its cost and sleep over time, and the seconds of --time."""

import os
import random
import struct
import time
from datetime import datetime

import pytest

from support import pebs
from support.assembly import PID, Program
from support.findings import explain
from support.machine import need_sampling
from support.perfdata import Feature, Machine, Writer
from support.run import c2c, perf
from support.waits import MS, Waits

SECOND = 1000 * MS
UPTIME = 5000 * SECOND
CODE = """futex_f: syscall; asleep: ret
          __lll_lock_wait_f: call futex_f; in_lock: ret
          take_f: call __lll_lock_wait_f; in_take: ret
          work_f: nop; working: nop; ret"""
NOON = 1_700_049_600  # 2023-11-15 12:00:00 UTC


def recording(share, seconds=12, rate=lambda second: 500, seed=0, start=UPTIME, latency=lambda rng: 100):
    """Two threads, of whose loads `share(second)` are on a line that both write. `rate` is of each one's samples."""
    rng, events, now = random.Random(seed), pebs.events(), 0
    with Writer("perf.data", events, Machine.even(2, 1)) as out:
        out.feature(Feature.CLOCK_DATA, struct.pack("<IIQQ", 1, 1, (NOON + 7) * SECOND, start + 7 * SECOND))
        out.comm(pebs.PID, "server")
        out.mmap(pebs.PID, pebs.HEAP, 1 << 20)
        while now < seconds:
            for cpu in 0, 1:
                fights = rng.random() < share(now)
                sample = dict(pid=pebs.PID, tid=pebs.PID + cpu, cpu=cpu, time=start + round(now * SECOND) + cpu,
                              ip=pebs.TEXT + 16 * cpu, addr=pebs.HEAP + (8 * cpu if fights else 4096 << cpu))
                out.sample(events[0], weight=latency(rng), **sample,
                           data_src=pebs.SOURCES["local-hitm" if fights else "l1"])
                if fights:
                    out.sample(events[1], weight=0, data_src=pebs.SOURCES["store-hit"], **sample)
            now += 1 / rate(now)


def during(*spans, share=.47, otherwise=0):
    return lambda second: share if any(first <= second < end for first, end in spans) else otherwise


def bursts(*options):
    [found] = explain(*options)["findings"]
    return [(burst["from_seconds"], burst["to_seconds"], burst["cost_percent"]) for burst in found["bursts"]]


def near(first, end, percent):
    return pytest.approx(first, abs=.06), pytest.approx(end, abs=.06), pytest.approx(percent, rel=.1)


def test_a_grave_burst_is_shown_though_its_mean_is_under_the_limit():
    recording(during((60, 62)), seconds=150, rate=lambda second: 100)
    [found] = explain()["findings"]
    assert found["cost_percent"] == pytest.approx(47 * 2 / 150, rel=.2) and len(found["bursts"]) == 1
    assert not explain("--min-percent", 10)["findings"]


def test_a_burst_has_its_seconds_its_wall_clock_and_its_share():
    recording(during((5.5, 7.5)))
    [found] = explain()["findings"]
    assert found["cost_percent"] == pytest.approx(47 * 2 / 12, rel=.1) and bursts() == [near(5.5, 7.5, 47)]
    assert found["bursts"][0]["from_unix_ms"] == pytest.approx(1000 * NOON + 5500, abs=60)
    c2c("explain", "--output-report", "saved.json")
    for source in "perf.data", "saved.json":
        text = " ".join(c2c("explain", "-i", source, env=os.environ | {"TZ": "EST5"}).stdout.split())
        assert "A burst: from 5.5 to 7.5 s (2023-11-15 07:00:05 to 07:00:08 EST) it was 4" in text
        assert "`--time 5.5s,7.5s`" in text
    assert bursts("-i", "saved.json", "-i", "saved.json") == []


@pytest.mark.parametrize("spans, otherwise", [([(0, 2)], 0), ([(10, 12)], .05), ([(2, 3), (5, 6), (10, 10.5)], .01)])
def test_bursts_are_found_at_the_ends_above_a_steady_share_and_apart(spans, otherwise):
    recording(during(*spans, otherwise=otherwise))
    assert bursts() == [near(*span, 47) for span in spans]


def test_the_share_of_a_burst_is_of_the_load_then():
    recording(during((4, 6), share=.6), rate=lambda second: 1500 if 3 <= second < 7 else 300)
    assert bursts() == [near(4, 6, 60)]


@pytest.mark.parametrize("options", [
    dict(share=lambda second: .3),
    dict(share=lambda second: .3, rate=lambda second: 2000 if 4 <= second < 6 else 20),
    dict(share=lambda second: .2 + second / 60),
    dict(share=during((1, 9))),
    dict(share=lambda second: .5 * (second % 1 < .2)),
], ids=["steady", "with the load", "growing", "most of the run", "a rhythm"])
def test_what_is_no_burst(options):
    recording(**options)
    assert bursts() == []


@pytest.mark.parametrize("seed", range(10))
def test_noise_in_few_samples_and_a_few_long_loads_are_no_burst(seed):
    recording(lambda second: .1, seconds=.5, seed=seed, latency=lambda rng: min(int(100 / rng.random()), 60000))
    assert bursts() == []


def test_time_takes_the_seconds_of_the_axis_or_of_the_recordings_clock():
    recording(during((5, 7)))
    reports = [explain("--time", span) for span in ("5,7", "5s,7s", "5005,5007")]
    assert reports[0] == reports[1] == reports[2]
    assert reports[0]["findings"][0]["cost_percent"] == pytest.approx(47, rel=.1)
    assert reports[0]["start_ns"] == pytest.approx(5 * SECOND, abs=3 * MS)
    assert bursts("--time", "4,") == bursts("--time", "4s,12s") == [near(5, 7, 47)]
    whole = explain()["samples"]
    assert explain("--time", "4999,")["samples"] == whole and explain("--time", ",4999")["samples"] == 0


def test_in_report_bare_seconds_are_perfs():
    recording(during((5, 7)))
    stats = {span: c2c("report", "--stats", "--time", span).stdout for span in ("5,7", "5s,7s", "5005,5007", "1,2")}
    assert stats["5s,7s"] == stats["5005,5007"] != stats["5,7"] == stats["1,2"]


def test_seconds_that_fit_both_are_the_recordings_and_it_is_said():
    recording(during((5, 7)), start=SECOND)
    assert explain("--time", "6,8")["findings"] == explain("--time", "5s,7s")["findings"] != []
    assert "recording's clock" in c2c("explain", "--time", "6,8").stderr
    assert "recording's clock" not in c2c("explain", "--time", "5s,7s").stderr


def sleeping(sleeps):
    """Of two threads that run for 6 s, one sleeps on a lock for 8 ms of each 10 in which `sleeps(second)`."""
    with Waits(Program(CODE)) as waits:
        for tid in PID, PID + 1:
            waits.arrive(tid, UPTIME)
        for step in range(600):
            start, asleep = UPTIME + 10 * MS * step, sleeps(step / 100)
            for offset in range(0, 10, 2):
                for cpu in range(1 if asleep and offset else 2):
                    waits.tick(PID + cpu, start + offset * MS, "working", cpu=cpu)
                if asleep and not offset:
                    waits.sleep(PID + 1, start + MS)
                    waits.poll(PID + 1, start + MS, "asleep", ["in_lock", "in_take"])
            if asleep:
                waits.arrive(PID + 1, start + 9 * MS)
    [found] = explain()["findings"]
    return found


def test_sleep_has_a_timeline_and_bursts_of_its_own():
    found = sleeping(lambda second: 2 <= second < 3)
    [burst] = found["bursts"]
    assert (burst["from_seconds"], burst["to_seconds"], burst["wait_percent"]) == near(2, 3, 40)
    steps = found["lock"]["timeline"]
    assert sum(steps) == pytest.approx(found["wait_percent"]) == pytest.approx(sum(steps[19:31]))
    assert burst["from_unix_ms"] is None


def test_steady_sleep_is_level():
    found = sleeping(lambda second: True)
    assert not found["bursts"] and found["lock"]["timeline"] == pytest.approx([40 / 60] * 60, rel=.15)


@pytest.mark.live
@pytest.mark.parametrize("options", [[], ["--heap"]])
def test_a_recording_has_the_wall_clock_as_perf_reads_it(options):
    need_sampling()
    before = time.time()
    c2c("record", "--sampler", "timer", *options, "--", "sh", "-c", "for i in $(seq 50000); do :; done")
    after = time.time()
    shown = perf("script", "-f", "-F", "tod", env=os.environ | {"TZ": "UTC"}).stdout.splitlines()
    assert shown and all(before <= datetime.fromisoformat(line.strip() + "+00:00").timestamp() <= after
                         for line in shown)
