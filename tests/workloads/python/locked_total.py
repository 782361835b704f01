# expect: true-sharing guard tally
# Two threads add to one total under a threading.Lock, for each item (after the free-threading guide's issue 151).
# `fixed`: once for each batch of a thousand.
import sys
import threading

guard = threading.Lock()
total = 0


def tally(count, batch):
    global total
    pending = 0
    for i in range(count):
        pending += len(f"item {i}")
        if i % batch == 0:
            with guard:
                total += pending
            pending = 0


threads = [threading.Thread(target=tally, args=(2_000_000, 1000 if "fixed" in sys.argv else 1)) for _ in range(2)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
