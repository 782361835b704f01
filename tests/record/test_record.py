"""`c2c record` on this machine, with perf as the judge of its files."""

import functools
import os
import pty
import re
import resource
import shutil
import signal
import tempfile
from pathlib import Path

import pytest
from support.accesses import accesses, column
from support.recorder import (build_spinner, need_privilege, need_recording, record, script, started, started_recorder,
                              threads_and_symbols, wait_for_size, wait_until)
from support.run import C2C, PROGRAMS, c2c, compile_to, need, perf, run

pytestmark = pytest.mark.records

BOTH_THREADS = {("left", "spin_left"), ("right", "spin_right")}
PAGE = resource.getpagesize()


@pytest.fixture(autouse=True)
def can_record():
    need_recording()


@pytest.fixture(scope="module")
def spinner(tmp_path_factory):
    return build_spinner(tmp_path_factory.mktemp("programs") / "spinner")


def header(*arguments):
    return perf("report", "--header-only", "-I", *arguments).stdout


def symbols_in_c2c(*arguments):
    return set(column("symbol", *arguments))


def thread_names(pid):
    """Those of a process and its descendants."""
    tasks = list(Path(f"/proc/{pid}/task").iterdir())
    children = [child for task in tasks for child in (task / "children").read_text().split()]
    return {(task / "comm").read_text().strip() for task in tasks}.union(*map(thread_names, children))


def reported_count(done):
    return int(re.search(r"recorded (\d+) sample", done.stderr)[1])


@pytest.mark.parametrize("flags", [[], ["-z"], ["-z9", "-g"], ["--", "-g"], ["-F", "4000", "--all-user"],
                                   ["-c", "250000"], ["-m", "64K"], ["--call-graph", "dwarf,512", "-d", "-W"]])
def test_a_command_opens_in_perf_with_its_threads_and_symbols(spinner, flags):
    done = record(*flags, spinner, 0.08)
    assert threads_and_symbols() >= BOTH_THREADS
    assert reported_count(done) == len(script("tid", "-G"))
    report = perf("report", "--stdio", "--no-children", "-g", "none")
    assert re.search(r"left +spinner +\[\.\] spin_left", report.stdout)
    assert "WARNING" not in report.stderr
    assert os.stat("perf.data").st_mode & 0o777 == 0o600


def test_the_rate_is_the_one_asked_for(spinner):
    record("-F", 500, spinner, 0.05)
    assert {words[0] for words in script("period")} == {"2000000"}


def test_call_chains_lead_to_the_callers(spinner):
    record("-g", spinner, 0.05)
    assert re.search(r"spin_left\n\s+\w+ run_left\n", perf("script", "-F", "ip,sym").stdout)


@pytest.mark.live
def test_compression_shrinks_the_file(spinner):
    plain = reported_count(record("-o", "plain.data", spinner, 0.2)) / os.path.getsize("plain.data")
    assert reported_count(record("-z", spinner, 0.2)) / os.path.getsize("perf.data") > 3 * plain
    assert "spin_left" in symbols_in_c2c()


def test_forks_and_execs_are_followed(spinner):
    other = build_spinner("other", "-DSPIN_LEFT=spin_other")
    record(spinner, 0.05, "fork", other, 0.12)
    assert threads_and_symbols() >= {("spinner", "spin_child"), ("left", "spin_other")}


def test_attaching_finds_old_threads_and_data_mappings_and_follows_new_threads(spinner):
    with started(spinner, 0, "late") as program:
        program.stdout.readline()
        with started_recorder("-p", program.pid) as recorder:
            wait_for_size("perf.data", 0)
            print(file=program.stdin, flush=True)
            wait_until(lambda: "spin_right" in symbols_in_c2c())
            program.kill()
            assert recorder.wait(60) == 0
    assert threads_and_symbols() >= BOTH_THREADS
    assert re.search(r"rw-p \[stack\]", perf("script", "--show-mmap-events").stdout)


def test_one_thread_is_recorded_alone(spinner):
    with started(spinner, 0, "late") as program:
        program.stdout.readline()
        [left] = set(os.listdir(f"/proc/{program.pid}/task")) - {str(program.pid)}
        print(file=program.stdin, flush=True)
        with started_recorder("-t", left) as recorder:
            wait_for_size("perf.data", 50000)
            recorder.terminate()
            assert recorder.wait(60) == 0
    assert {words[0] for words in script("tid")} == {left}
    assert ("left", "spin_left") in threads_and_symbols()


def test_many_threads_need_more_descriptors_than_the_soft_limit():
    idlers = ("import threading, time\n"
              "for _ in range(100): threading.Thread(target=time.sleep, args=[99]).start()\nprint()")
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    with started(need("python3"), "-uc", idlers) as program:
        program.stdout.readline()
        done = record("-p", program.pid, "sh", "-c", "ulimit -n",
                      preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (50, hard)))
    assert done.stdout == "50\n"
    assert perf("script", "--show-task-events").stdout.count("PERF_RECORD_COMM") == 101


@pytest.mark.live
@pytest.mark.parametrize("flags", [["-a"], ["-ag"], ["--", "-g", "-a"], ["-F", "3000", "-a", "--all-user"]])
def test_the_whole_machine_includes_what_ran_before(spinner, flags):
    need_privilege()
    with started(build_spinner("earlier", "-DSPIN_LEFT=spin_earlier"), 0, "late") as earlier:
        earlier.stdout.readline()
        record("-N", *flags, spinner, 0.1)
    assert threads_and_symbols() >= BOTH_THREADS | {("left", "spin_earlier")}


@pytest.mark.live
def test_chosen_cpus_are_recorded_alone_and_absent_ones_skipped(spinner):
    need_privilege()
    cpu = max(os.sched_getaffinity(0))
    done = record("-N", "-C", f"{cpu},16000", need("taskset"), "-c", cpu, spinner, 0.05)
    assert "skipped" in done.stderr
    assert {int(words[0].strip("[]")) for words in script("cpu")} == {cpu}
    assert threads_and_symbols() >= BOTH_THREADS


def test_a_delay_skips_the_start_but_not_its_mappings(spinner):
    record("-o", "late.data", "--", "--delay", 60000, spinner, 0.02)
    assert not script("ip", "-i", "late.data")
    with started_recorder("-D", 100, spinner, 0) as recorder:
        wait_for_size("perf.data", 200000)
        recorder.terminate()
        recorder.wait(60)
    assert threads_and_symbols() & BOTH_THREADS


def test_a_duration_ends_the_command_without_failure():
    record("--duration", 0.05, "sleep", 1000)
    assert "data size" in header()


def test_the_command_keeps_its_priority():
    show = ["sh", "-c", "sleep 0.05; nice; chrt -p $$ | cut -d: -f2"]
    assert record(*show).stdout == run(*show).stdout


@pytest.mark.parametrize("flags, expected", [([], BOTH_THREADS), (["--no-children"], set())])
def test_attaching_takes_the_descendants_that_run_already(spinner, flags, expected):
    with started("sh", "-c", f"sh -c '{spinner} 0; :' & read line", start_new_session=True) as server:
        try:
            wait_until(lambda: "right" in thread_names(server.pid))
            with started(build_spinner("stranger", "-DSPIN_LEFT=spin_stranger"), 0):
                record("-p", server.pid, *flags, "--duration", 0.5)
        finally:
            os.killpg(server.pid, signal.SIGKILL)
    found = threads_and_symbols()
    assert found & BOTH_THREADS == expected and ("left", "spin_stranger") not in found


def test_attaching_to_an_ancestor_leaves_the_recorder_out():
    run("sh", "-c", f"{C2C} record -N -e page-faults -c 1 -p $$ sh -c 'sleep 0.1'; :")
    assert not re.search("c2c|sleep", perf("script", "--show-task-events").stdout)


def test_the_header_describes_the_machine_as_perf_does():
    def machine(path):
        keys = r"hostname|os release|arch|nrcpus|cpudesc|cpuid|total memory|sibling|CPU \d|node\d+ cpu| +L\d| +\d+ \["
        return sorted(re.findall(rf"^# (?:{keys}).*", header("-i", path), re.MULTILINE))

    record("true")
    perf("record", "-o", "perf's.data", "-e", "cpu-clock:u", "true")
    assert len(machine("perf.data")) > 8
    assert set(machine("perf.data")) >= set(machine("perf's.data"))


@pytest.fixture
def nobody(spinner):
    """Runs c2c without privilege, in a directory that holds the spinner."""
    if Path("/proc/sys/kernel/perf_event_paranoid").read_text() != "2\n":
        pytest.skip("needs kernel.perf_event_paranoid=2")
    with tempfile.TemporaryDirectory() as directory:
        os.chmod(directory, 0o777)
        os.chdir(directory)
        shutil.copy(C2C, "c2c")
        shutil.copy(spinner, "spinner")
        yield lambda *arguments, locked_bytes=65536, **options: run(
            "./c2c", "record", *arguments, env=os.environ | {"HOME": directory}, **options,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_MEMLOCK, (locked_bytes, locked_bytes)),
            **({"user": 65534, "group": 65534, "extra_groups": []} if os.getuid() == 0 else {}))


@pytest.mark.parametrize("options", [[], ["-u"]])
def test_an_ordinary_user_records_callers(nobody, options):
    nobody("--sampler", "timer", "-g", *options, "./spinner", 0.05)
    assert "CALLCHAIN" in perf("evlist", "-fv").stdout


def test_an_ordinary_user_records_without_the_kernel(nobody):
    assert "the kernel is left out" in nobody("--sampler", "timer", "./spinner", 0.05).stderr
    assert threads_and_symbols() >= BOTH_THREADS
    assert "kernel and physical addresses are left out" in nobody("-e", "page-faults", "true").stderr


def test_a_descendant_that_may_not_be_watched_is_left_out_with_a_warning(nobody):
    if os.getuid():
        pytest.skip("needs root, to start processes of two users")
    script = "sleep 1000 & exec setpriv --reuid 65534 --regid 65534 --clear-groups ./spinner 0 late"
    with started("sh", "-c", script, start_new_session=True) as server:
        try:
            server.stdout.readline()
            done = nobody("--sampler", "timer", "-p", server.pid, "--duration", 0.3)
        finally:
            os.killpg(server.pid, signal.SIGKILL)
    assert "not allowed to watch 1 of the descendant" in done.stderr
    assert ("left", "spin_left") in threads_and_symbols()


@pytest.mark.live
@pytest.mark.parametrize("threads, rounds, least", [(500, 300000, 100), (5000, 30000, 1)])
@pytest.mark.parametrize("is_ordinary", [False, True])
def test_a_crowd_of_busy_threads_loses_no_sample(request, threads, rounds, least, is_ordinary):
    """Each of the 5,000 ends within a period of the timer, so how many of them get a sample is a matter of chance."""
    recorder = request.getfixturevalue("nobody") if is_ordinary else functools.partial(c2c, "record")
    compile_to("crowd", PROGRAMS / "many_threads.c", "-O2", "-pthread")
    done = recorder("--sampler", "timer", "-N", "./crowd", threads, rounds,
                    **({"locked_bytes": resource.getrlimit(resource.RLIMIT_MEMLOCK)[0]} if is_ordinary else {}))
    assert "lost" not in done.stderr
    assert reported_count(done) == len(script("tid")) >= least


@pytest.mark.live
def test_the_default_rings_outlast_a_long_wait_for_a_cpu(spinner):
    if os.getuid() or os.cpu_count() > 16:
        pytest.skip("needs root, and few enough CPUs for rings of 2 MiB")
    command = f"read line; {need('taskset')} -c {min(os.sched_getaffinity(0))} {spinner} 0.35; echo"
    with started_recorder("-N", "sh", "-c", command) as recorder:
        wait_for_size("perf.data", 0)
        recorder.send_signal(signal.SIGSTOP)
        print(file=recorder.stdin, flush=True)
        recorder.stdout.readline()
        recorder.send_signal(signal.SIGCONT)
        assert "lost" not in recorder.stderr.read()
    assert os.path.getsize("perf.data") > 512 << 10


@pytest.mark.parametrize("flags, advice", [(["-a"], "perf_event_paranoid=0"), (["-C", 0], "perf_event_paranoid=0"),
                                           (["-k"], "perf_event_paranoid=1"), (["-m", "64M"], "ulimit -l")])
def test_an_ordinary_user_is_told_what_more_would_need(nobody, flags, advice):
    assert advice in nobody(*flags, "touch", "ran", status=1).stderr
    assert sorted(os.listdir()) == ["c2c", "spinner"]


def test_page_faults_take_the_path_of_hardware_samples(spinner):
    start = int(c2c("record", "-e", "page-faults", "-c", 1, spinner, 0, "touch").stdout.split()[0], 16)
    expected = [start + page * PAGE + 24 for page in range(2000)]
    addresses = sorted(int(word, 16) for [word] in script("addr"))
    assert [address for address in addresses if 0 <= address - start < 2000 * PAGE] == expected
    assert set(column("address")) >= set(expected)


def test_what_a_full_ring_loses_is_counted(spinner):
    with started(C2C, "record", "-e", "page-faults", "-c", 1, "-m", 4, spinner, 0, "touch") as recorder:
        start = int(recorder.stdout.readline(), 16)
        recorder.send_signal(signal.SIGSTOP)
        wait_until(lambda: ") T" in Path(f"/proc/{recorder.pid}/stat").read_text())
        print(file=recorder.stdin, flush=True)
        recorder.stdout.readline()
        recorder.send_signal(signal.SIGCONT)
        message = recorder.stderr.read()
    kept = sum(0 <= access["address"] - start < 2000 * PAGE for access in accesses())
    lost = int(re.search(r"(\d+) samples lost", message)[1])
    assert kept < 2000 <= kept + lost < 2300
    assert sum(map(int, re.findall(r"lost (\d+)", perf("script", "--show-lost-events").stdout))) == lost


@pytest.mark.live
def test_records_survive_the_wrapping_of_a_small_ring(spinner):
    done = record("-m", 4, "-F", 1000, spinner, 0.15)
    assert os.path.getsize("perf.data") > 5 * 4 * 4096
    assert {words[0] for words in script("period")} == {"1000000"}
    assert reported_count(done) == len(script("period"))


@pytest.mark.parametrize("link", ["-Wl,--build-id", "-Wl,--build-id=none"])
def test_a_program_rebuilt_in_place_keeps_its_symbols(link):
    record(build_spinner("program", link), 0.05)
    Path("program").write_bytes(build_spinner("other", link, "-DSPIN_LEFT=spin_other").read_bytes())
    assert symbols_in_c2c() & {"spin_left", "spin_other"} == {"spin_left"}
    assert "none" in link or threads_and_symbols() >= BOTH_THREADS


def test_two_programs_at_one_path_keep_their_own_symbols():
    build_spinner("program")
    build_spinner("other", "-DSPIN_LEFT=spin_other")
    record("sh", "-c", "./program 0.3; mv other program; ./program 0.1")
    assert symbols_in_c2c() >= {"spin_left", "spin_other"}
    assert threads_and_symbols() >= {("left", "spin_left"), ("left", "spin_other")}


def test_the_cache_can_be_moved_or_turned_off(spinner):
    record("-N", spinner, 0.02)
    assert not Path(".debug").exists()
    assert str(spinner) in perf("buildid-list").stdout
    record(spinner, 0.02, env=os.environ | {"PERF_BUILDID_DIR": "elsewhere"})
    [copy] = Path(f"elsewhere/{spinner}").glob("*/elf")
    assert copy.read_bytes() == spinner.read_bytes() and copy.stat().st_nlink == 1


def test_an_unwritable_cache_is_only_a_warning(spinner):
    done = record(spinner, 0.02, env=os.environ | {"PERF_BUILDID_DIR": "/dev/null"})
    assert "cannot keep the binaries" in done.stderr


def contained(script):
    """A command in mount and pid namespaces of its own, with the current directory's program at /tmp/inside."""
    unshare = [need("unshare"), "--mount", "--pid", "--fork", "--kill-child", "sh", "-c"]
    if run(*unshare, "mount -t tmpfs none /tmp", status=None).returncode:
        pytest.skip("namespaces are refused here")
    return [*unshare, f"mount -t tmpfs none /tmp && cp program /tmp/inside && {script}"]


@pytest.mark.parametrize("mode, symbol", [("", "spin_contained"), ("jit", "generated_loop")])
def test_a_container_that_is_gone_keeps_its_symbols(mode, symbol):
    build_spinner("program", "-DSPIN_LEFT=spin_contained")
    record(*contained(f"/tmp/inside 0.4 {mode}"))
    os.remove("program")
    assert symbol in symbols_in_c2c()


def test_attaching_to_a_container_finds_its_files():
    build_spinner("program", "-DSPIN_LEFT=spin_contained")
    with started(*contained("exec /tmp/inside 0 late")) as container:
        container.stdout.readline()
        inside = Path(f"/proc/{container.pid}/task/{container.pid}/children").read_text().strip()
        record("-p", inside, "--duration", 0.3)
    os.remove("program")
    assert "spin_contained" in symbols_in_c2c()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_reaches_the_command_and_finishes_the_file(spinner, number):
    with started_recorder(spinner, 0, preexec_fn=lambda: signal.signal(number, signal.SIG_DFL)) as recorder:
        wait_for_size("perf.data", 100000)
        recorder.send_signal(number)
        assert recorder.wait(60) == 128 + number
    assert threads_and_symbols() & BOTH_THREADS


def test_ctrl_c_reaches_the_command_once():
    counter = ("import signal\nsignal.pthread_sigmask(signal.SIG_BLOCK, [2])\nprint('ready', flush=True)\n"
               "signal.sigwait([2])\nraise SystemExit(9 if signal.sigtimedwait([2], 0.3) else 7)")
    pid, terminal = pty.fork()
    if pid == 0:
        os.execv(C2C, [C2C, "record", "-q", need("python3"), "-c", counter])
    with open(terminal, "r+b", buffering=0) as stream:
        while b"ready" not in stream.readline():
            pass
        stream.write(b"\x03")
        assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == 7
    assert "data size" in header()


def assert_readable_with_its_machine():
    assert symbols_in_c2c() & {"spin_left", "spin_right"}
    assert re.search(r"FEATURE\D+\d\d", c2c("dump", "--stats").stdout)
    cpuid = re.search(r"cpuid : (.*)", header("-i", "perf.data.old"))[1]
    assert cpuid.encode() in Path("perf.data").read_bytes()[:20000]


def test_what_a_killed_recorder_wrote_still_opens(spinner):
    record("true")
    with started(spinner, 0) as program, started_recorder("-p", program.pid):
        wait_for_size("perf.data", 100000)
    assert_readable_with_its_machine()


def test_a_full_disk_keeps_what_was_written_and_leaves_the_command_alone(spinner):
    record("true")
    done = record("-N", "sh", "-c", f"{spinner} 0.3; echo finished", status=1,
                  preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (150001, 150001)))
    assert done.stdout == "finished\n"
    assert "perf.data: cannot write" in done.stderr
    assert_readable_with_its_machine()


def test_the_streams_signals_and_status_are_the_commands_own():
    show = ["sh", "-c", "cat; grep -E 'Sig(Blk|Ign)' /proc/self/status; ls /proc/self/fd; echo oops >&2; exit 42"]
    done = record("-q", *show, input="hello\n", status=42)
    assert (done.stdout, done.stderr) == (run(*show, input="hello\n", status=42).stdout, "oops\n")
    record("sh", "-c", "kill -USR1 $$", status=128 + signal.SIGUSR1)


def test_an_earlier_recording_becomes_old_only_once_recording_has_started():
    record("-N", "true")
    earlier = Path("perf.data").read_bytes()
    assert "no-such-program: cannot start" in record("no-such-program", status=127).stderr
    assert "Permission denied" in record("./perf.data", status=127).stderr
    assert "no process" in record("-p", 2**31 - 1, status=1).stderr
    assert "no event named" in c2c("record", "-e", "nonsense", "true", status=1).stderr
    assert os.listdir() == ["perf.data"]
    record("true")
    assert Path("perf.data.old").read_bytes() == earlier


@pytest.mark.parametrize("output", [".", "missing/perf.data", "fifo"])
def test_a_bad_output_is_refused_before_the_command_runs(output):
    os.mkfifo("fifo")
    assert f"{output}: cannot write" in record("-o", output, "touch", "ran", status=1).stderr
    assert os.listdir() == ["fifo"]


def test_a_link_to_a_standard_stream_is_not_replaced():
    os.symlink("/proc/self/fd/1", "stdout")
    with open("redirected", "w") as stream:
        assert "not a regular file" in record("-o", "stdout", "touch", "ran", stdout=stream, status=1).stderr
    assert sorted(os.listdir()) == ["redirected", "stdout"] and os.path.islink("stdout")


@pytest.mark.parametrize("arguments", ["record -z 3 true", "record -gz 3 -u true", "record --compression-level 3 true",
                                       "record -- -z 3 true", "record -p 1 -z 3", "run -z 3 -- true"])
def test_a_compression_level_after_a_space_is_not_taken_for_the_command(arguments):
    assert "-z3 or --compression-level=3" in c2c(*arguments.split(), status=2).stderr
    assert not os.listdir()


@pytest.mark.parametrize("flags", [["-z", "--"], ["-z1"], []])
def test_a_command_may_be_named_by_a_number(flags):
    os.symlink(need("true"), "3")
    record(*flags, "3", env=os.environ | {"PATH": "."})


@pytest.mark.parametrize("option, value", [("--symfs", "absent"), ("--vmlinux", __file__), ("--kallsyms", "absent"),
                                           ("-o", "/dev/null")])
def test_run_refuses_what_it_could_not_explain_before_the_command_runs(option, value):
    assert value in c2c("run", option, value, "--", "touch", "ran", status=1).stderr
    assert not os.listdir()


def test_run_takes_usable_symbol_files():
    Path("symbols").write_text("ffffffff81000000 T _text\n")
    c2c("run", "--symfs", ".", "--vmlinux", C2C, "--kallsyms", "symbols", "--", "touch", "ran")
    assert Path("ran").exists()


@pytest.mark.parametrize("arguments", [
    "", "-F 0 true", "-F 9 -c 9 true", "-u -k true", "-a -p 1", "-p 1,x", "-C 3-1 true", "-m 2G true", "-z99 true",
    "--sampler best true", "--duration 0 true", "-o - true", "--heap -p 1", "-- --nonsense true",
    "--call-graph lbr true", "--no-children true",
])
def test_wrong_usage_is_refused(arguments):
    assert "--help" in c2c("record", *arguments.split(), status=2).stderr
    assert not os.listdir()
