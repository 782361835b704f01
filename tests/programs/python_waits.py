"""Threads that wait in several ways, on any number of CPUs. It prints for how many seconds, by the clock."""

import gc
import queue
import sys
import threading
import time


class Ledger:
    def __init__(self):
        self.guard = threading.RLock() if sys.argv[1] == "rlock" else threading.Lock()
        self.accounts = {"key-of-a-secret": "value-of-a-secret"}


books = {"another_secret": Ledger()}
waits, stop = [], time.monotonic() + float(sys.argv[2])


def réserve():
    for ledger in books.values():
        while time.monotonic() < stop:
            began = time.monotonic()
            with ledger.guard:  # waits here
                waits.append(time.monotonic() - began)
                time.sleep(0.01)
            sum(range(20_000))


def crunch():
    began, ran = time.monotonic(), time.thread_time()
    while time.monotonic() < stop: pass  # noqa: E701, computes here
    waits.append(time.monotonic() - began - (time.thread_time() - ran))


def collect():
    kept = [[number] for number in range(200_000)]
    while kept and time.monotonic() < stop:
        time.sleep(0.005)
        began = time.monotonic()
        gc.collect()
        waits.append(time.monotonic() - began)


def spin():
    while time.monotonic() < stop:
        pass


def produce():
    while time.monotonic() < stop:
        time.sleep(0.005)
        for jobs in queues:
            jobs.put(True)
    for jobs in queues:
        jobs.put(False)


def consume(jobs):
    while jobs.get():
        sum(range(20_000))


queues = [queue.Queue(), queue.SimpleQueue()]
work = {"lock": [réserve] * 3, "rlock": [réserve] * 3, "gil": [crunch] * 2, "pause": [collect, spin],
        "idle": [produce, lambda: consume(queues[0]), lambda: consume(queues[1])]}[sys.argv[1]]
threads = [threading.Thread(target=target, name=f"clerk number {number} of the ledger")
           for number, target in enumerate(work)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
print(sum(waits))
