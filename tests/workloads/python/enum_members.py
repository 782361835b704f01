# expect: true-sharing Status classify
# Two threads return members of one enum, and so count references on them (after CPython's issue 139103).
# `fixed`: each takes the members' numbers into local names first.
import enum
import sys
import threading


class Status(enum.Enum):
    OK = 1
    RETRY = 2


def classify(count):
    retries = 0
    for i in range(count):
        status = Status.RETRY if i % 7 == 0 else Status.OK
        retries += status is Status.RETRY
    return retries


def classify_by_numbers(count):
    ok, retry, retries = Status.OK.value, Status.RETRY.value, 0
    for i in range(count):
        status = retry if i % 7 == 0 else ok
        retries += status == retry
    return retries


work = classify_by_numbers if "fixed" in sys.argv else classify
threads = [threading.Thread(target=work, args=(6_000_000,)) for _ in range(2)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
