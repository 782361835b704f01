"""What a recording and a report must not give away."""

import os
import random
import struct
from pathlib import Path

import pytest
from support import pebs, scene
from support.findings import explain
from support.images import build_id
from support.perfdata import Writer
from support.recorder import need_recording, record
from support.run import PROGRAMS, c2c, compile_to, need, perf
from support.saved import access, finding, save

TEXT = b"Zq7-correct/Horse+battery_Staple=9xK2mW4pL8vB1nR5tY3u"
RANDOM = bytes(random.Random(1).choices(range(1, 256), k=63))
ACCENTED = "pässwörd-ünïcödé-ßß".encode()


def pieces_recorded(key, *flags):
    """The runs of four bytes of a key that are in the recording of a program that has it on its stack."""
    need_recording()
    compile_to("key_on_stack", PROGRAMS / "key_on_stack.c", "-O2")
    done = record("-N", *flags, "./key_on_stack", env={**os.environb, b"KEY": key})
    assert "recorded 0 " not in done.stderr
    recording = Path("perf.data").read_bytes()
    # The key is in every sample or in none; four bytes can also turn up by chance, in a time or a hash.
    return [key[at:at + 4] for at in range(len(key) - 3) if recording.count(key[at:at + 4]) > 2]


@pytest.mark.records
@pytest.mark.parametrize("key", [TEXT, TEXT[:46], TEXT[:44], TEXT[:6], RANDOM[:56], ACCENTED[:24]],
                         ids=["text", "ends like an address", "ends like an index", "short", "random", "utf-8"])
def test_a_key_on_the_stack_stays_out_of_the_recording(key):
    assert pieces_recorded(key, "-g") == []


@pytest.mark.records
@pytest.mark.parametrize("number, others", [(0x1234_9e37_79b9, {}), (15_551_234_567, {}),
                                            (0x9e37_79b9, {"RESERVE": str(2**33)})],
                         ids=["48 bits", "telephone", "32 bits after another program's large mapping"])
def test_a_number_that_points_nowhere_stays_out_of_the_recording(number, others):
    compile_to("number_on_stack", PROGRAMS / "number_on_stack.c", "-O2", "-fPIE", "-pie")
    done = record("-N", "./number_on_stack", env={**os.environ, "NUMBER": str(number), **others})
    assert "recorded 0 " not in done.stderr
    assert struct.pack("=Q", number) not in Path("perf.data").read_bytes()


@pytest.mark.records
def test_the_arguments_of_the_command_stay_out_of_the_recording():
    record("-N", "-F", 999, "--", "true", "--password", "hunter2")
    assert b"hunter2" not in Path("perf.data").read_bytes()
    assert "-N -F 999 -- true \n" in perf("report", "--header-only").stdout


@pytest.mark.records
def test_dwarf_call_graphs_keep_the_whole_stack():
    assert len(pieces_recorded(TEXT, "--call-graph", "dwarf,512")) == len(TEXT) - 3


def page(*options, **others):
    return c2c("explain", "--format", "html", *options, **others).stdout


@pytest.mark.records
@pytest.mark.parametrize("words", ["-- PROGRAM hunter2", "PROGRAM --key hunter2", "-F 999 PROGRAM -- hunter2"])
@pytest.mark.parametrize("recorder", [record, lambda *words: perf("record", "-operf.data", "-decpu-clock:u", *words)],
                         ids=["c2c", "perf"])
def test_a_report_names_the_program_and_none_of_its_arguments(recorder, words):
    need_recording()
    name = "a_program_with_a_long_name"
    os.symlink(need("true"), name)
    recorder("-N", *words.replace("PROGRAM", f"./{name}").split())
    assert explain()["command"] == name
    assert "hunter2" not in str(explain()) + page()


def test_a_page_leaves_out_the_arguments_of_an_old_report():
    assert "hunter2" not in page("-i", save("old.json", finding(), command="./server --key hunter2"))


def quotes(path, *options):
    """Whether the page of a saved report that names `path`, made in work/, quotes from it."""
    saved = save(Path("saved.json").resolve(), finding(accesses=[access(file=str(path), line=1)]))
    return "hunter2" in page("-i", saved, *options, cwd="work")


def test_a_saved_report_gets_only_source_files_of_the_chosen_directories_quoted(tmp_path):
    for path in map(Path, ["work/src/own.c", "work/.env", "work-other/src/other.c", "work-other/id_rsa"]):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("hunter2\n")
    other = tmp_path / "work-other"
    os.symlink(other / "src/other.c", "work/link.c")
    os.symlink(".env", "work/env.c")
    assert quotes("src/own.c") and quotes(tmp_path / "work/src/own.c")
    for path in [".env", "env.c", "link.c", other / "src/other.c", "../work-other/src/other.c"]:
        assert not quotes(path), path
    assert not quotes("/src/other.c", "--symfs", other)
    assert quotes(other / "src/other.c", "--source-dir", other) and quotes("/ci/src/other.c", "--source-dir", other)
    assert not quotes(other / "id_rsa", "--source-dir", other)


@pytest.mark.parametrize("verified", [True, False])
def test_a_source_file_elsewhere_is_quoted_only_on_the_word_of_a_verified_binary(verified):
    library, code = scene.compile_library()
    events = pebs.events()
    with Writer("perf.data", events) as out:
        out.mmap(1, pebs.TEXT, 1 << 20, library, inode=5, prot="rx", build_id=verified and build_id(library))
        out.mmap(1, pebs.HEAP, 1 << 20)
        for number in range(1000):
            thread, store = number % 2, number // 2 % 2
            out.sample(events[store], pid=1, tid=1 + thread, cpu=thread, ip=code["produce"], weight=100 * (not store),
                       time=pebs.START_NS + 20_000 * number, addr=pebs.HEAP + 8 * thread,
                       data_src=pebs.SOURCES["store-hit" if store else "local-hitm"])
    os.mkdir("work")
    assert "the store */" in page()
    assert ("the store */" in page("-i", "../perf.data", cwd="work")) == verified
