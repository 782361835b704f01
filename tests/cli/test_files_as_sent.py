"""Files that were packed, or went through another system, give what the clean ones give."""

import gzip
import io
import os
import re
import shutil
import tarfile
from pathlib import Path

import pytest

from support import pebs, scene
from support.accesses import accesses, column
from support.findings import explain
from support.images import BASE, build_id, load
from support.perfdata import MISC_KERNEL, Writer
from support.recorder import build_spinner, need_recording, record
from support.run import c2c, limited, need, perf, run

KERNEL, MODULE = 0xFFFF_FFFF_8100_0000, 0xFFFF_FFFF_C000_0000
PID = 0x4000_0000 + os.getpid()  # no real process has it
PACKERS = {"gzip": ".gz", "bzip2": ".bz2", "xz": ".xz", "zstd": ".zst"}
FORMS = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "bom": lambda text: "\ufeff" + text,
    "tabs": lambda text: re.sub(r"(?m)^(\S+) (\S+) ", r"\1\t\2\t", text),
    "spaces": lambda text: re.sub(r"(?m)^(\S+) (\S+) (.*)", r"  \1  \2  \3 ", text.expandtabs()),
    "blank lines and no last end": lambda text: "\n" + text.replace("\n", "\n\n").rstrip(),
}
FAULTS = [
    (lambda text: text.encode("utf-16"), "UTF-16"),
    (lambda text: text.encode("utf-16-be"), "UTF-16"),
    (lambda text: re.sub(r"(?m)^\w+", "0" * 16, text).encode(), "addresses are zero"),
    (lambda text: bytes(len(text)), "zero bytes"),
    (lambda text: gzip.compress(text.encode(), mtime=1 << 24 | 0x10101), "no line"),
]
KALLSYMS = f"{KERNEL:x} T _text\n{KERNEL + 0x100:x} t second\n{MODULE:x} t probe\t[driver]\n"
PERF_MAP = f"{BASE:x} 20 Map::get (int)\n{BASE + 0x40:x} 20 Map::put\n"


def names(*options):
    return [name and name.rsplit("+", 1)[0] for name in column("symbol", *options)]


def record_kernel(identity=None):
    with Writer("perf.data", pebs.events()) as out:
        out.mmap(-1, KERNEL, 0x1000, "[kernel.kallsyms]_text", KERNEL, prot="rx", mode=MISC_KERNEL, build_id=identity)
        out.mmap(-1, MODULE, 0x1000, "/absent/driver.ko", prot="rx", mode=MISC_KERNEL)
        for address in (KERNEL, KERNEL + 0x100, MODULE):
            out.sample(ip=address, addr=0x1000, data_src=pebs.SOURCES["local-hitm"], misc=MISC_KERNEL)


@pytest.fixture
def perf_map():
    with Writer("perf.data", pebs.events()) as out:
        out.mmap(PID, BASE, 0x1000, prot="rx")
        for address in (BASE, BASE + 0x40):
            out.sample(pid=PID, ip=address, addr=0x1000, data_src=pebs.SOURCES["local-hitm"])
    path = Path(f"/tmp/perf-{PID}.map")
    yield path
    path.unlink()


@pytest.mark.parametrize("form", FORMS)
def test_symbol_lists_give_the_same_names_in_any_form(form, perf_map):
    perf_map.write_bytes(FORMS[form](PERF_MAP).encode())
    assert names() == ["Map::get (int)", "Map::put"]
    record_kernel()
    Path("kallsyms").write_bytes(FORMS[form](KALLSYMS).encode())
    assert names("--kallsyms", "kallsyms") == ["_text", "second", "probe"]


@pytest.mark.parametrize("spoil, cause", FAULTS)
def test_a_useless_symbol_list_gets_its_cause(spoil, cause, perf_map):
    perf_map.write_bytes(spoil(PERF_MAP))
    assert re.search(f"{perf_map}.*{cause}", c2c("report", "--stdio").stderr)
    Path("list").write_bytes(spoil(KALLSYMS))
    assert re.search(f"list: .*{cause}", c2c("report", "--stdio", "--kallsyms", "list", status=1).stderr)


@pytest.mark.parametrize("pipe", [False, True])
@pytest.mark.parametrize("packer", PACKERS)
def test_a_compressed_recording_opens_directly(packer, pipe):
    pebs.write("perf.data", samples=2000, pipe=pipe)
    packed = run(need(packer), "-c", "perf.data", text=False).stdout
    Path("sent").write_bytes(packed)
    assert accesses("-i", "sent") == accesses() and len(accesses()) == 2000
    assert explain("-i", "-", input=packed, text=False)["findings"] == explain()["findings"]


def test_a_compressed_recording_that_is_cut_off_gives_its_start_and_cannot_pass():
    pebs.write("perf.data", samples=10_000, pipe=True)
    packed = gzip.compress(Path("perf.data").read_bytes())
    Path("sent").write_bytes(packed[:len(packed) // 2])
    found = accesses("-i", "sent")
    assert len(found) > 1000 and found == accesses()[:len(found)]
    assert "cut off" in c2c("explain", "-i", "sent", "--fail-over", 100, status=1).stderr


def test_a_compressed_recording_may_not_expand_without_limit():
    Path("bomb").write_bytes(gzip.compress(gzip.compress(b"PERFILE2" + bytes(1 << 20)) * 200))
    assert "limit of 1000 times" in c2c("report", "--stdio", "-i", "bomb", status=1).stderr


@pytest.mark.records
def test_a_compressed_recording_keeps_its_heap_log():
    need_recording()
    record("--heap", build_spinner("program"), 0.05)
    run("gzip", "perf.data")
    assert "heap blocks are unknown" not in c2c("explain", "-i", "perf.data.gz").stderr
    os.unlink("perf.data.heap")
    assert "heap blocks are unknown" in c2c("explain", "-i", "perf.data.gz").stderr


def write_bundle(files):
    with tarfile.open("bundle", "w:bz2") as bundle:
        for name, contents in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(contents)
            bundle.addfile(entry, io.BytesIO(contents))


@pytest.mark.records
def test_symfs_takes_what_perf_archive_wrote():
    need_recording()
    record(build_spinner("program"), 0.05)
    perf("archive")
    shutil.rmtree(".debug")
    os.unlink("program")
    assert "spin_left" not in names()
    assert "spin_left" in names("--symfs", "perf.data.tar.bz2")


def test_a_bundle_gives_the_kernel_its_names():
    record_kernel(bytes(range(20)))
    write_bundle({f"[kernel.kallsyms]/{bytes(range(20)).hex()}/kallsyms": KALLSYMS.encode()})
    assert names("--symfs", "bundle") == ["_text", "second", "probe"]


def test_no_name_in_a_bundle_reaches_the_file_system(tmp_path):
    library, code = scene.compile_library()
    with Writer("perf.data", pebs.events()) as out:
        address = load(out, library, "/absent/library") + code["produce"] - pebs.TEXT
        out.sample(pid=1, ip=address, addr=0x1000, data_src=pebs.SOURCES["local-hitm"])
    write_bundle({f"{start}/{build_id(library).hex()}/elf": library.read_bytes() for start in (tmp_path, "..")})
    os.mkdir("scratch")
    before = set(tmp_path.rglob("*"))
    assert names("--symfs", "bundle") == ["produce"]
    c2c("dump", "--symfs", "bundle", env={**os.environ, "TMPDIR": "scratch"})
    assert set(tmp_path.rglob("*")) == before


def test_a_bundle_may_have_more_files_in_use_than_there_are_descriptors():
    library, code = scene.compile_library()
    contents, files = library.read_bytes(), {}
    with Writer("perf.data", pebs.events()) as out:
        for pid in range(1, 301):
            own_id = pid.to_bytes(20, "big")
            files[f"absent/{pid}/{own_id.hex()}/elf"] = contents.replace(build_id(library), own_id)
            out.mmap(pid, pebs.TEXT, 1 << 20, f"/absent/{pid}", prot="rx", build_id=own_id)
            out.sample(pid=pid, ip=code["produce"], addr=0x1000, data_src=pebs.SOURCES["local-hitm"])
    write_bundle(files)
    assert c2c("dump", "--symfs", "bundle", **limited("NOFILE", 64)).stdout.count("produce") == 300


def test_a_bundle_that_is_cut_off_or_holds_no_cache_is_refused():
    record_kernel()
    write_bundle({"notes.txt": b"text"})
    assert "no file under a build id" in c2c("dump", "--symfs", "bundle", status=1).stderr
    write_bundle({f"app/{'ab' * 20}/elf": os.urandom(100_000)})
    os.truncate("bundle", 50_000)
    assert "not a whole bundle" in c2c("dump", "--symfs", "bundle", status=1).stderr
