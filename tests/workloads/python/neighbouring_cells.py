# expect: false-sharing float scale
# The main thread makes a factor for each of two threads, so that the two lie side by side. `fixed`: each makes its own.
import sys
import threading

factors = [1.5 + number for number in range(64)]
first = next(i for i in range(63) if id(factors[i]) // 64 == (id(factors[i + 1]) + 16) // 64
             or (id(factors[i]) + 16) // 64 == id(factors[i + 1]) // 64)


def scale(factor):
    box = [factor + 0.0 if "fixed" in sys.argv else factor]
    total = 0.0
    for _ in range(8_000_000):
        total += box[0]
    return total


threads = [threading.Thread(target=scale, args=(factors[first + side],)) for side in range(2)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
