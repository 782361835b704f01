# expect: true-sharing Generator walk
# Two threads draw single numbers from one numpy Generator, which has a lock (after numpy's pull request 4609).
# `fixed`: a generator for each.
import sys
import threading

import numpy

generator = numpy.random.default_rng(1)


def walk(count):
    source = numpy.random.default_rng() if "fixed" in sys.argv else generator
    position = 0.0
    for _ in range(count):
        position += source.random() - 0.5
    return position


threads = [threading.Thread(target=walk, args=(1_200_000,)) for _ in range(2)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
