# expect: none
# One thread collects garbage again and again, and so stops the other. It prints for how long, by the clock.
import gc
import threading
import time

kept = [[i] for i in range(300_000)]
pauses = []


def collect():
    for _ in range(20):
        time.sleep(0.02)
        began = time.monotonic()
        gc.collect()
        pauses.append(time.monotonic() - began)


def compute():
    while len(pauses) < 20:
        for i in range(100_000):
            i * i


threads = [threading.Thread(target=collect), threading.Thread(target=compute)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
print(sum(pauses))
