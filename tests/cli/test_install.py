"""What `meson install` leaves: the program, its man page and its completion."""

import re
from pathlib import Path

import pytest

from support import pebs, tables
from support.machine import need_sampling
from support.run import C2C, ROOT, c2c, need, run


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    if not (C2C.parent / "build.ninja").exists():
        pytest.skip("C2C is not in a build directory")
    stage = tmp_path_factory.mktemp("stage")
    run(need("meson"), "install", "-C", C2C.parent, "--no-rebuild", "--destdir", stage)
    [program] = stage.glob("**/bin/c2c")
    return program.parents[1]


def commands():
    return re.findall(r"^  (\w+)", c2c("--help").stdout.split("\n\n")[2], re.M)


def long_options(command):
    return re.findall(r"^  (?:-\w, | {4})(--[\w-]+)", c2c(command, "--help").stdout, re.M)


def test_the_installed_program_reports_from_anywhere(prefix):
    pebs.write("perf.data", samples=500, hot_lines=3, cold_lines=0)
    assert len(tables.parse(run(prefix / "bin/c2c", "report", "--stdio").stdout).lines) == 3
    assert (prefix / "share/doc/c2c/docs/limits.md").is_file()


@pytest.mark.records
def test_the_installed_program_preloads_the_installed_library(prefix):
    need_sampling()
    [library] = prefix.glob("**/libc2c-heap.so")
    assert str(library) in run(prefix / "bin/c2c", "record", "--heap", "--", "cat", "/proc/self/maps").stdout


def test_the_man_page_is_well_formed_and_has_every_word_of_every_help(prefix):
    page = prefix / "share/man/man1/c2c.1"
    done = run(need("groff"), "-man", "-ww", "-Tascii", "-rHY=0", "-rLL=200n", "-P-cbou", page)
    assert done.stderr == "" and "@" not in done.stdout
    sections = dict(re.findall(r"^C2C (\w+)\n(.*?)(?=^\S)", done.stdout, re.M | re.S))
    assert [name.lower() for name in sections] == commands()
    for command in commands():
        words = re.findall(r"[\w-]+", c2c(command, "--help").stdout)
        assert re.findall(r"[\w-]+", sections[command.upper()]) == words[1:]


def test_without_a_program_to_run_there_is_still_a_page():
    page = run(ROOT / "packaging/manual.py", ROOT / "packaging/c2c.1.in").stdout
    assert ".SH EXIT STATUS" in page and "@SECTIONS@" not in page


@pytest.fixture
def complete(prefix):
    """What Tab offers after some words, of which the last is unfinished. Bash's own offers are named."""
    script = '''source "$1"; shift; compopt() { echo "<$2>"; }
                COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)); _c2c; echo "${COMPREPLY[@]}"'''
    completion = prefix / "share/bash-completion/completions/c2c"
    return lambda *words: run("bash", "-c", script, "bash", completion, C2C, *words).stdout.split()


def test_completion_offers_every_command_and_option(complete):
    assert complete("") == [*commands(), "--help", "--version"]
    for command in commands():
        assert complete(command, "--") == [*long_options(command), "--help"]
    assert complete("report", "--stdio", "--no-s") == ["--no-source"]
    assert complete("nonsense", "--x") == []


@pytest.mark.parametrize("words, offers", [
    (["report", "-d", ""], ["tot", "lcl", "rmt", "peer"]),
    (["report", "--display", "=", "p"], ["peer"]),
    (["report", "-c", "pid,i"], ["pid,iaddr"]),
    (["report", "--fields", "dcacheline,lcl_h"], ["dcacheline,lcl_hitm"]),
    (["dump", "--format", ""], ["text", "csv", "jsonl"]),
    (["explain", "--format", ""], ["text", "json", "csv", "html", "pprof", "folded", "prometheus", "patch", "sarif"]),
    (["explain", "--fail-on", "mixed,t"], ["mixed,true-sharing"]),
    (["record", "-c", ""], []),
    (["report", "-i", ""], ["<default>"]),
    (["explain", "--source-dir", ""], ["<dirnames>"]),
    (["record", "--", "./app", "--d"], ["<default>"]),
])
def test_completion_knows_the_values_of_options(complete, words, offers):
    assert complete(*words) == offers


def test_the_debian_package_has_the_programs_version_and_the_builds_libraries():
    version = re.match(r"c2c \((.*?)\)", Path(ROOT, "debian/changelog").read_text())[1]
    assert c2c("--version").stdout == f"c2c {version}\n"
    group = re.search(r'\[build\]="(.*?)"', Path(ROOT, "scripts/packages").read_text(), re.S)[1]
    needed = set(group.split()) - {"gcc", "libc6-dev", "ninja-build"}  # implied in a package's build
    assert needed <= set(re.findall(r"^ ([\w.+-]+)", Path(ROOT, "debian/control").read_text(), re.M))
