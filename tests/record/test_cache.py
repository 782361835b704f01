"""What goes into the build-id cache, and where that is."""

import os
import pwd
import re
import shutil
import tempfile
from pathlib import Path

import pytest
from support.machine import need_sampling
from support.recorder import build_spinner, need_privilege, record, started
from support.run import C2C, compile_to, need, run

pytestmark = pytest.mark.records

LARGE = 120 << 20


@pytest.fixture(autouse=True)
def can_record():
    need_sampling()


def enlarged(program):
    os.truncate(program, LARGE)
    return Path(program).resolve()


def is_cached(program):
    return Path(f".debug/{program}").exists()


def large_program_that_runs_briefly():
    """It takes a millisecond of CPU time on any CPU, once it has read from the file that its argument names."""
    Path("brief.c").write_text("""#include <stdio.h>
        #include <time.h>
        int main(int argc, char **argv) {
            fgetc(fopen(argv[1], "r"));
            for (clock_t end = clock() + 1000; clock() < end;) {} }""")
    return enlarged(compile_to("brief", "brief.c"))


def test_a_large_program_with_few_samples_is_not_copied():
    program = large_program_that_runs_briefly()
    assert "copied" not in record(program, "/dev/null").stderr
    assert not is_cached(program)


def test_a_large_copy_is_made_for_enough_samples_and_is_told_once():
    program = enlarged(build_spinner("program"))
    megabytes = int(re.search(r"copied (\d+) MB", record(program, 0.1).stderr)[1])
    assert is_cached(program) and 0 <= megabytes - LARGE // 10**6 < 10
    assert "copied" not in record(program, 0.1).stderr


@pytest.mark.live
def test_a_bystander_of_the_whole_machine_is_not_copied():
    need_privilege()
    os.mkfifo("begun")
    idler, busy = large_program_that_runs_briefly(), build_spinner("busy")
    with started(idler, "begun"):
        record("-a", "sh", "-c", f"echo >begun; {busy} 0.1")
    assert is_cached(busy) and not is_cached(idler)


def test_a_program_counts_what_its_forked_workers_spend_in_libraries():
    Path("server.c").write_text("""#include <string.h>
        #include <sys/wait.h>
        #include <time.h>
        #include <unistd.h>
        char data[1 << 20];
        int main(void) { if (!fork()) while (clock() < 150000) memset(data, 1, sizeof data); wait(0); }""")
    server = enlarged(compile_to("server", "server.c"))
    record(server)
    assert is_cached(server)


@pytest.mark.parametrize("home", [{}, {"HOME": ""}])
@pytest.mark.parametrize("user", [65534, 1234567])
def test_without_home_the_cache_is_in_the_users_own_or_nowhere(home, user):
    if os.getuid() or int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2:
        pytest.skip("needs root, to record as other users")
    homes = {entry.pw_uid: entry.pw_dir for entry in pwd.getpwall()}
    with tempfile.TemporaryDirectory() as directory:
        os.chmod(directory, 0o777)
        shutil.copy(C2C, directory)
        done = run("./c2c", "run", "--sampler", "timer", need("true"), cwd=directory, user=user, env=home)
        assert sorted(os.listdir(directory)) == ["c2c", "perf.data"]
    assert (f"{homes[user]}/.debug" if user in homes else "there is no home") in done.stderr
