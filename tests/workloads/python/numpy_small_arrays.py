# expect: true-sharing ufunc smooth
# Two threads work on small arrays of their own, but each call counts references on objects of numpy's, such as
# the ufunc (after numpy's issues 27786 and 30494). `fixed`: a process for each.
import multiprocessing
import sys
import threading

import numpy


def smooth(count):
    values, step = numpy.arange(4.0), numpy.full(4, 0.5)
    for _ in range(count):
        values = numpy.sin(values + step)
    return values


worker = multiprocessing.get_context("fork").Process if "fixed" in sys.argv else threading.Thread
threads = [worker(target=smooth, args=(700_000,)) for _ in range(2)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
