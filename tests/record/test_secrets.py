"""What a recording and a report must not give away."""

import os
import random
from pathlib import Path

import pytest
from support.recorder import need_recording, record
from support.run import PROGRAMS, compile_to

TEXT = b"Zq7-correct/Horse+battery_Staple=9xK2mW4pL8vB1nR5tY3u"
RANDOM = bytes(random.Random(1).choices(range(1, 256), k=63))


def pieces_recorded(key, *flags):
    """The runs of four bytes of a key that are in the recording of a program that has it on its stack."""
    need_recording()
    compile_to("key_on_stack", PROGRAMS / "key_on_stack.c", "-O2")
    done = record("-N", *flags, "./key_on_stack", env={**os.environb, b"KEY": key})
    assert "recorded 0 " not in done.stderr
    recording = Path("perf.data").read_bytes()
    # The key is in every sample or in none; four bytes can also turn up by chance, in a time or a hash.
    return [key[at:at + 4] for at in range(len(key) - 3) if recording.count(key[at:at + 4]) > 2]


@pytest.mark.parametrize("key", [TEXT, TEXT[:46], TEXT[:44], TEXT[:6], RANDOM[:56], "pässwörd-ünïcödé-ßß".encode()[:24]],
                         ids=["text", "ends like an address", "ends like an index", "short", "random", "utf-8"])
def test_a_key_on_the_stack_stays_out_of_the_recording(key):
    assert pieces_recorded(key, "-g") == []


def test_dwarf_call_graphs_keep_the_whole_stack():
    assert len(pieces_recorded(TEXT, "--call-graph", "dwarf,512")) == len(TEXT) - 3
