"""Verdicts, names and advice for real Java and JavaScript. `scripts/bench managed` is the long form."""

import os
import shutil
from pathlib import Path

import pytest

from support.findings import explain, run_program, skip_unless_at_once
from support.machine import once_more, two_cpus
from support.managed import managed_workloads
from support.recorder import record, started, wait_until
from support.run import C2C, c2c, need, run

pytestmark = pytest.mark.live

PERCENT = 20
JAVA = managed_workloads()
# Their threads do little but update one line, which any CPU shows. So do those of the tests further down.
BLATANT = ["ArraySlots", "SmallObjects", "SharedMonitor", "JctoolsQueue", "CardTable"]


@pytest.fixture(scope="module")
def java(tmp_path_factory):
    """The command of a workload."""
    need("javac")
    two_cpus()
    directory = tmp_path_factory.mktemp("classes")

    def command(name, flags=None, percent=PERCENT):
        if not all(jar.exists() for jar in JAVA[name].jars):
            pytest.skip("its library is not installed")
        return JAVA[name].java_command(directory, flags=flags, percent=percent)
    return command


@pytest.mark.parametrize("name", BLATANT)
@once_more("the JVM's threads cannot be pinned, and may be left on one CPU")
def test_a_java_program_gets_its_verdict_and_names(java, name):
    assert JAVA[name].missing(run_program(*java(name))) == []


def accused(report):
    """The functions of the program's own that findings have. What the JVM itself contends for is a matter of chance."""
    return {access["function"] for finding in report["findings"] for access in finding["accesses"]
            if (access["function"] or "").partition(".")[0] in JAVA}


@pytest.mark.parametrize("name, arguments", [("InheritedField", ["fixed"]), ("ReusedEden", [])])
def test_a_java_twin_or_control_is_not_accused(java, name, arguments):
    assert accused(run_program(*java(name), *arguments)) == set()


@pytest.mark.parametrize("flags", ["-XX:+UseSerialGC", "-XX:+UseZGC -Xmx256m", "-Xmx40g -XX:ObjectAlignmentInBytes=16",
                                   "-XX:-UseCompressedOops -XX:-UseCompressedClassPointers", "-XX:TieredStopAtLevel=1"])
@once_more("the JVM's threads cannot be pinned, and may be left on one CPU")
def test_fields_are_named_under_each_form_of_heap_and_compiler(java, flags):
    # Its threads do a fixed amount of work, and must still be at it once both have started.
    assert JAVA["MovingStatics"].missing(run_program(*java("MovingStatics", flags.split(), 2 * PERCENT))) == []


def test_the_counters_of_code_that_is_warming_up_are_no_finding(java):
    report = run_program(*java("ArraySlots", ["-XX:TieredStopAtLevel=3"]), "fixed")
    assert accused(report) == set() and any("warming up" in note for note in report["notes"])


def costliest(finding):
    access = max(finding["accesses"], key=lambda access: access["cost"])
    return access["function"], access["file"], access["line"]


@pytest.mark.parametrize("flags", [[], ["-XX:CompileCommand=quiet", "-XX:CompileCommand=dontinline,*AtomicLong::*"]])
@once_more("the JVM's threads cannot be pinned, and may be left on one CPU")
def test_a_jdk_class_is_shown_by_the_users_call_whether_or_not_it_is_inlined(java, flags):
    exact = ["-XX:+UnlockDiagnosticVMOptions", "-XX:+DebugNonSafepoints"]
    finding, *_ = run_program(*java("SharedCounter", [*exact, *flags]))["findings"]
    lines = JAVA["SharedCounter"].source.read_text().splitlines()
    line, = (number for number, text in enumerate(lines, 1) if "total.incrementAndGet" in text)
    assert costliest(finding) == ("SharedCounter.countShared", "SharedCounter.java", line)
    assert "LongAdder" in finding["advice"]


@once_more("the JVM's threads cannot be pinned, and may be left on one CPU")
def test_the_recording_and_its_log_are_all_that_explain_needs(java):
    report = run_program(*java("InheritedField"))
    assert JAVA["InheritedField"].missing(report) == []
    os.mkdir("elsewhere")
    for name in "perf.data", "perf.data.jit":
        shutil.move(name, "elsewhere")
    shutil.rmtree(".debug")
    moved = explain("--symfs", ".", cwd="elsewhere")
    summary = [[(finding["verdict"], finding["object"], finding["advice"], costliest(finding))
                for finding in each["findings"]] for each in (report, moved)]
    assert summary[0] == summary[1] != []


def sharing_of(report):
    return {(finding["object"]["type"], access["field"]) for finding in report["findings"]
            for access in finding["accesses"]}


COUNTER = ("java.util.concurrent.atomic.AtomicLong", "value")


def thread_names(pid):
    return run("sh", "-c", f"cat /proc/{pid}/task/*/comm", status=None).stdout


@once_more("the JVM's threads cannot be pinned, and may be left on one CPU")
def test_attaching_to_a_running_jvm(java):
    with started(*java("SharedCounter", percent=10_000)) as jvm:
        wait_until(lambda: "worker-1" in thread_names(jvm.pid))
        record("-p", jvm.pid, "--duration", 0.6)
    report = explain()
    skip_unless_at_once(report)
    assert COUNTER in sharing_of(report)


@once_more("the JVM's threads cannot be pinned, and may be left on one CPU")
def test_a_jvm_in_a_container(java):
    unshare = [need("unshare"), "--mount", "--pid", "--fork", "--mount-proc"]
    if run(*unshare, "true", status=None).returncode:
        pytest.skip("namespaces are refused here")
    assert COUNTER in sharing_of(run_program(*unshare, *java("SharedCounter")))


@once_more("the JVM's threads cannot be pinned, and may be left on one CPU")
def test_the_commands_of_jmhs_profiler_end_in_findings(java):
    Path("perf").symlink_to(C2C)
    Path("jmh.bin").touch()
    run("./perf", "c2c", "record", "-o", "jmh.bin", "--", "--delay", 200, *java("SharedCounter"))
    printed = run("./perf", "c2c", "report", "--stats", "-i", "jmh.bin").stdout
    skip_unless_at_once(explain("-i", "jmh.bin"), "jmh.bin")
    assert "True sharing" in printed and "AtomicLong" in printed and "jmh.bin" not in printed


def test_the_log_has_no_contents_of_the_heap(java):
    secret = "correct horse battery staple"
    c2c("record", *java("SharedCounter", [f"-Dkey={secret}"]))
    log = Path("perf.data.jit").read_bytes()
    assert b"AtomicLong" in log and secret.encode() not in log


@once_more("Node's workers cannot be pinned, and may be left on one CPU")
def test_node_gets_the_offsets_in_its_shared_buffer():
    workload = managed_workloads(".js")["shared_buffer"]
    report = run_program(need("node"), workload.source)
    assert workload.missing(report) == []
    finding, *_ = report["findings"]
    assert "bytes 128 and 132" in finding["advice"] and "-g" not in (finding["fix"]["more"] or "")


def test_the_mutexes_on_which_a_jvm_parks_its_threads_are_no_finding(java):
    c2c("record", "javac", "-d", ".", *(workload.source for workload in JAVA.values() if not workload.jars),
        JAVA["TwoVolatiles"].source.with_name("Workers.java"))
    assert [finding["object"]["title"] for finding in explain()["findings"]
            if any(access["binary"].startswith("libc") for access in finding["accesses"])] == []
