# expect: true-sharing Random throw
# Two threads draw from the one generator behind the functions of `random`, which has a lock.
# `fixed`: a generator for each, in a threading.local.
import random
import sys
import threading

own = threading.local()


def throw(count):
    own.generator = random.Random()
    source = own.generator if "fixed" in sys.argv else random
    inside = 0
    for _ in range(count):
        x, y = source.random(), source.random()
        inside += x * x + y * y < 1
    return inside


threads = [threading.Thread(target=throw, args=(2_500_000,)) for _ in range(2)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
