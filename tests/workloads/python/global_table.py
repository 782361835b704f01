# expect: true-sharing WEIGHTS score
# Two threads look up a global list that nobody changes (after CPython's issue 123619).
# `fixed`: each takes a copy.
import sys
import threading

WEIGHTS = [i % 9 for i in range(64)]


def score(count):
    total = 0
    for i in range(count):
        total += WEIGHTS[i & 63]
    return total


def score_locally(count):
    total, weights = 0, list(WEIGHTS)
    for i in range(count):
        total += weights[i & 63]
    return total


work = score_locally if "fixed" in sys.argv else score
threads = [threading.Thread(target=work, args=(9_000_000,)) for _ in range(2)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
