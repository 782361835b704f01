"""Recordings of IBS whose filters hide contention inside one L3."""

import pytest

from support import pebs
from support.findings import explain
from support.perfdata import Event, Writer
from support.run import c2c


@pytest.mark.parametrize("event, is_blind", [(Event("ibs_op//", pmu=11), False),
                                             (Event("ibs_op/ldlat=256/", pmu=11, config1=256), True),
                                             (Event("ibs_op/l3missonly=1/", pmu=11, config=1 << 16), True)])
def test_l3_misses_alone_do_not_pass_the_gate(event, is_blind):
    with Writer("perf.data", [event]) as out:
        out.mmap(1, pebs.HEAP, 1 << 20)
        for number in range(2000):
            thread = number % 2
            out.sample(pid=1, tid=1 + thread, cpu=thread, time=pebs.START_NS + 20_000 * number, ip=pebs.TEXT,
                       addr=pebs.HEAP + 4096 * thread, data_src=pebs.SOURCES["l1"], weight=300)
    assert ("only L3 misses" in (explain()["blindness_reason"] or "")) == is_blind
    c2c("explain", "--fail-over", 5, status=int(is_blind))
