#!/usr/bin/env python3
"""Stores items in a memcached over two connections, until it ends. Usage: memcached_load.py SOCKET"""

import contextlib
import random
import socket
import sys
import threading


def store_items(address: str, seed: int) -> None:
    """The requests come in large batches, so that the client takes little CPU time."""
    rng = random.Random(seed)
    batch = b"".join(b"set key%d 0 0 8 noreply\r\n12345678\r\n" % rng.randrange(100_000) for _ in range(50_000))
    with socket.socket(socket.AF_UNIX) as client, contextlib.suppress(ConnectionError):
        client.connect(address)
        while True:
            client.sendall(batch)


if __name__ == "__main__":
    for number in range(2):
        threading.Thread(target=store_items, args=(sys.argv[1], number)).start()
