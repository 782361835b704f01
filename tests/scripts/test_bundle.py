"""The archive of scripts/bundle, away from the machine's libraries."""

import json
import os
import re
import shutil
import tempfile
from pathlib import Path

import pytest

from support.machine import two_cpus
from support.run import C2C, ROOT, c2c, compile_to, need, run

pytestmark = pytest.mark.live  # all of them, so that the archive is made once

# Its threads do nothing but atomic updates of one line, which any CPU shows.
WORKLOAD = ROOT / "tests" / "workloads" / "heap_struct.c"
BRIEFLY = ["--duration", 0.4, "--"]
ENDLESSLY = 1000
ORDINARY_USER = {"user": 65534, "group": 65534, "extra_groups": []} if os.getuid() == 0 else {}
RUN = ["run", "--sampler", "timer", "--format", "json"]


@pytest.fixture(scope="module")
def archive():
    need("dpkg-query")
    if not (C2C.parent / "build.ninja").exists() or "libasan" in run("ldd", C2C).stdout:
        pytest.skip("needs a build directory without sanitizers")
    return run(ROOT / "scripts" / "bundle", env=os.environ | {"BUILD_DIR": str(C2C.parent)}, timeout=900).stdout.strip()


def unpack(archive, directory):
    Path(directory).mkdir(parents=True)
    run("tar", "-xf", archive, "-C", directory, "--strip-components=1")
    return Path(directory).resolve() / "bin" / "c2c"


def in_root(root, *command, proc=True):
    """Runs a command that sees no files but those under `root`, and perhaps /proc and /sys."""
    unshare = [need("unshare"), "--mount", *(["--map-root-user"] if os.getuid() else [])]
    if run(*unshare, "true", status=None).returncode:
        pytest.skip("needs a mount namespace")
    mounts = 'for one in proc sys; do mkdir -p "$0/$one"; mount --rbind "/$one" "$0/$one"; done;' if proc else ""
    return run(*unshare, "sh", "-ec", mounts + 'PATH=$PATH:/usr/sbin HOME=/ exec chroot "$0" "$@"', root, *command)


def first_finding(output):
    found, *_ = json.loads(output)["findings"]
    assert found["verdict"] == "false-sharing" and {"head", "tail"} <= {access["field"] for access in found["accesses"]}
    return found


def test_it_runs_and_explains_in_an_empty_root(archive):
    two_cpus()
    unpack(archive, "root/c2c")
    compile_to("root/app", WORKLOAD, "-O2", "-pthread", "-static")
    first_finding(in_root("root", "/c2c/bin/c2c", *RUN, "-o", "/perf.data", *BRIEFLY, "/app", ENDLESSLY).stdout)
    first_finding(in_root("root", "/c2c/bin/c2c", "explain", "--format", "json", proc=False).stdout)


def test_an_ordinary_user_gets_heap_blocks_and_top_through_a_link_to_an_odd_path(archive):
    two_cpus()
    if ORDINARY_USER and int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2:
        pytest.skip("an ordinary user may not sample here")
    with tempfile.TemporaryDirectory() as directory:
        os.chmod(directory, 0o777)
        os.chdir(directory)
        Path("link").symlink_to(unpack(archive, "my tools: $LIB; 2"))
        compile_to("app", WORKLOAD, "-O2", "-pthread")
        done = run("./link", *RUN, "--heap", *BRIEFLY, "./app", ENDLESSLY, env={"HOME": directory}, **ORDINARY_USER)
        watched = run("./link", "top", *RUN[1:], *BRIEFLY, "./app", ENDLESSLY, env={}, **ORDINARY_USER)
    first_finding(watched.stdout)
    assert first_finding(done.stdout)["object"]["allocation"]["function"] == "main"


def test_the_command_gets_nothing_of_the_archive(archive):
    program = unpack(archive, "unpacked")
    environment = {"PATH": os.defpath, "HOME": os.getcwd(), "LD_LIBRARY_PATH": "/mine"}
    assert run(program, "record", "env", env=environment).stdout == run("env", env=environment).stdout
    mapped = run(program, "record", "--heap", "cat", "/proc/self/maps").stdout
    assert set(re.findall(r"/unpacked/(.*)", mapped)) == {"lib/libc2c-heap.so"}


def test_a_copy_of_the_launcher_alone_says_what_to_do(archive):
    shutil.copy(unpack(archive, "unpacked"), "alone")
    assert "link to bin/c2c" in run("./alone", status=1).stderr


def test_every_library_has_its_licence(archive):
    root = unpack(archive, "unpacked").parents[1]
    licences = root / "share/doc/c2c/licences"
    packages = dict(re.findall(r"^(lib\S+) (\S+) \S+=\S+$", (licences / "README").read_text(), re.M))
    assert {path.name for path in root.glob("lib/lib*")} - set(packages) == {"libc2c-heap.so"}
    assert all((licences / f"{package}.copyright").stat().st_size for package in packages.values())


def test_the_heap_library_asks_for_nothing_after_glibc_2_17():
    symbols = run(need("objdump"), "-T", C2C.parent / "libc2c-heap.so").stdout
    assert max(int(minor) for minor in re.findall(r"GLIBC_2\.(\d+)", symbols)) <= 17


def test_heap_blocks_are_named_under_glibc_2_28(archive):
    """The root has no library but that glibc's. The second caller shows that the stack was unwound."""
    if run("timeout", 30, need("micromamba"), "create", "-qy", "-p", Path("conda").resolve(), "-c", "conda-forge",
           "sysroot_linux-64=2.28", status=None).returncode:
        pytest.skip("conda-forge is out of reach")
    [root] = Path("conda").resolve().glob("*/sysroot")
    unpack(archive, root / "c2c")
    Path("allocate.c").write_text("#include <stdlib.h>\n#include <string.h>\n"
                                  "void *allocate(size_t n, size_t size) { return memset(malloc(size), 0, size); }")
    flags = [f"--sysroot={root}", f"-B{root}/usr/lib64", f"-L{root}/usr/lib64"]
    run("gcc", *flags, "-shared", "-fPIC", "-fno-builtin", "-s", "-o", root / "lib64/liballocate.so", "allocate.c")
    compile_to(root / "app", WORKLOAD, "-O2", "-pthread", "-Daligned_alloc=allocate", *flags, f"-L{root}/lib64",
               "-lallocate")
    in_root(root, "/c2c/bin/c2c", "record", "--sampler", "timer", "--heap", *BRIEFLY, "/app", ENDLESSLY)
    dump = c2c("dump", "--format", "jsonl", "-i", root / "perf.data", "--symfs", root).stdout.splitlines()
    access = next(one for one in map(json.loads, dump) if one["symbol"] == "push" and one["op"] == "atomic")
    block = run(C2C.parent / "tests" / "find_blocks", root / "perf.data", env={"PERF_BUILDID_DIR": root / ".debug"},
                input=f"{access['pid']} {int(access['address'], 16)} {access['time_ns']}\n").stdout.split()
    assert (block[1], block[7]) == ("256", "main")
