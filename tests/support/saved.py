"""Saved findings, made up: what `c2c explain --format json` writes, with the keys that must be there."""

import json
from pathlib import Path
from types import SimpleNamespace

from . import pebs
from .perfdata import Machine, Writer

SAMPLES = 100_000
NS_A_SAMPLE = 500_000
HOSTILE = SimpleNamespace(raw=b'=<b>",\x1b[2J\xff', printable='=<b>",\\x1b[2J\\xff')


def access(offset=0, percent=10.0, function="produce", field=None, tids=(101,), **others):
    samples = round(percent * SAMPLES / 100)
    return {"offset": offset, "size": 8, "writes": True, "tids": list(tids), "cost_percent": percent,
            "samples": samples, "cost": samples * NS_A_SAMPLE, "function": function, "file": "/src/queue.c",
            "line": 10 + offset, "field": field, **others}


def finding(name="stats", percent=40.0, verdict="false-sharing", fields=("head", "tail"), functions=None, place=None,
            **others):
    """Two threads, each with a field and a function of its own. `place` has further keys of the object."""
    functions = functions or (f"fill_{name}", f"drain_{name}")
    accesses = [access(8 * i, percent / 2, functions[i], fields and ".".join(filter(None, [name, fields[i]])),
                       [101 + i], variable=name) for i in range(2)]
    return {"verdict": verdict, "cost_percent": percent, "samples": sum(one["samples"] for one in accesses),
            "cost": sum(one["cost"] for one in accesses), "advice": "separate them.", "accesses": accesses,
            "object": {"name": name, "kind": "global" if name else "heap", **(place or {})}, **others}


def held_lock(source="/src/queue.c"):
    """A lock that is cheap in CPU time, but is waited for at line 2 while line 5 holds it."""
    def party(function, line, **others):
        code = {"function": function, "file": source, "line": line}
        frames = [code, {"function": "serve"}]
        return {**code, "percent": 100, "thread_summary": "2 threads", "frames": frames, **others}
    return finding("journal", 2, "true-sharing", wait_percent=49, lock={
        "cause": "held-long", "waiters": [party("append", 2)], "holders": [party("checksum", 5, asleep=True)]})


def whole_access(one):
    frame = {key: one.get(key) for key in ("function", "file", "line", "binary", "binary_offset")}
    return {"reads": not one["writes"], "label": one["field"], "threads": [{"tid": tid} for tid in one["tids"]],
            "thread_summary": ", ".join(map(str, one["tids"])),
            "stacks": [{"frames": [frame], **{key: one[key] for key in ("samples", "cost", "cost_percent")}}], **one}


def whole(found):
    """With the keys that follow from the others, as they stand after a test has changed them."""
    place = found["object"]
    return {**found, "object": {"title": place["name"] or place.get("type") or place["kind"], **place},
            "accesses": [whole_access(one) for one in found["accesses"]]}


def save(path, *findings, samples=SAMPLES, **others):
    unit, name = ("ns", "CPU time") if others.get("sampler", "timer") == "timer" else ("cycles", "load latency")
    report = {"schema": 1, "sampler": "timer", "samples": samples, "cost": samples * NS_A_SAMPLE, "cost_unit": unit,
              "cost_name": name, "line_size": 64, "findings": [whole(found) for found in findings], **others}
    Path(path).write_text(json.dumps(report))
    return path


def hostile_recording(path):
    """False sharing whose first thread and whose binary are named HOSTILE."""
    events = pebs.events()
    with Writer(path, events, Machine.even(2, 1)) as out:
        out.comm(pebs.PID, "server")
        out.mmap(pebs.PID, pebs.TEXT, 1 << 20, b"/opt/absent/" + HOSTILE.raw, inode=7, prot="rx")
        out.mmap(pebs.PID, pebs.HEAP, 1 << 20)
        out.fork(pebs.PID, pebs.PID + 1, pebs.PID)
        out.comm(pebs.PID, HOSTILE.raw, time=1)
        for number in range(1000):
            thread, store = number % 2, number // 2 % 2
            out.sample(events[store], pid=pebs.PID, tid=pebs.PID + thread, cpu=thread, ip=pebs.TEXT + 16 * thread,
                       time=pebs.START_NS + 20_000 * number, addr=pebs.HEAP + 8 * thread, weight=0 if store else 100,
                       data_src=pebs.SOURCES["store-hit" if store else "local-hitm"])
    return path
