# expect: true-sharing GIL crunch
# Three threads compute in Python under the GIL. It prints how long they waited, by the clock. `fixed`: processes.
import multiprocessing
import sys
import threading
import time

waits = []


def crunch(count):
    began, ran = time.monotonic(), time.thread_time()
    total = 0
    for i in range(count):
        total += i * i % 7
    waits.append(time.monotonic() - began - (time.thread_time() - ran))


worker = multiprocessing.get_context("fork").Process if "fixed" in sys.argv else threading.Thread
threads = [worker(target=crunch, args=(8_000_000,)) for _ in range(3)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
print(sum(waits))
