"""`c2c fix`, on a generated recording. The build only copies the source to `built`, and the command goes by that."""

import json
import os
import signal
import stat
from pathlib import Path

import pytest

from support.library import access_in, record, symbols_of, updates
from support.recorder import started, wait_until
from support.run import C2C, ROOT, c2c, compile_to, need, run

SOURCE = """\
struct pair {
    long a;
    long b;
};
_Alignas(128) struct pair all = { 1, 2 };
void bump_a(struct pair *pair) { pair->a++; }
void bump_b(struct pair *pair) { pair->b++; }
"""
BUILD = "cp pair.c built"
EDITED = "! cmp -s built original"


def git(*arguments):
    return run(need("git"), "-c", "user.name=test", "-c", "user.email=test@example.invalid", *arguments).stdout


def make_project(source=SOURCE):
    Path("pair.c").write_bytes(source.encode())
    Path("original").write_bytes(source.encode())
    os.chmod("pair.c", 0o750)
    compile_to("libdata.so", "pair.c", "-O1", "-shared", "-fPIC")
    data = symbols_of()["all"]
    record(updates(0, data, access_in("bump_a")) + updates(1, data + 8, access_in("bump_b")))
    git("init", "-q")
    git("add", "pair.c")
    git("commit", "-qm", "Begin")


def words(*options, build=BUILD, command="true"):
    return ["fix", "-i", "perf.data", "--runs", 2, "--build", build, *options, "--", "sh", "-c", command]


def trials(*options, **scripts):
    report = json.loads(c2c(*words("--format", "json", *options, **scripts)).stdout)
    assert report["complete"]
    return report["trials"]


def outcomes(*options, **scripts):
    return [(trial["width"], trial["outcome"], trial["reason"]) for trial in trials(*options, **scripts)]


def assert_as_it_was():
    assert Path("pair.c").read_bytes() == Path("built").read_bytes() == Path("original").read_bytes()
    assert not os.path.exists(".git/c2c-fix") and not list(Path().glob("*.c2c-new"))


@pytest.fixture
def takes(monkeypatch, tmp_path):
    """Gives a shell command that takes so many hundred seconds by c2c's clock."""
    clock = compile_to(tmp_path / "clock.so", ROOT / "tests" / "support" / "fake_clock.c", "-shared", "-fPIC")
    monkeypatch.setenv("LD_PRELOAD", str(clock))
    monkeypatch.setenv("FAKE_CLOCK", str(tmp_path / "clock"))
    monkeypatch.setenv("ASAN_OPTIONS", os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0")
    return lambda hundreds: f"printf %{hundreds}s >>clock"


@pytest.mark.records
@pytest.mark.parametrize("source", [SOURCE, "\ufeff" + SOURCE.replace("\n", "\r\n")], ids=["plain", "windows"])
def test_an_edit_that_helps_is_kept_and_is_the_patch(source, takes):
    make_project(source)
    patch = c2c("explain", "--format", "patch", text=False).stdout
    check = "test $(grep -c 128 built) = 1"
    printed = c2c(*words("--check", check, command=f"echo noise; {EDITED} || {takes(3)}")).stdout.splitlines()
    assert printed[0].startswith("1. kept      pair.c: `b` on a line of its own    30") and "runs each)" in printed[0]
    assert "Kept 1 edit." in "".join(printed) and "noise" not in printed
    assert Path("built").read_bytes() == Path("pair.c").read_bytes() != source.encode()
    assert stat.S_IMODE(os.stat("pair.c").st_mode) == 0o750
    assert git("status", "--porcelain", "-uno") == " M pair.c\n" and git("rev-list", "--count", "HEAD") == "1\n"
    run("git", "apply", "-R", input=patch, text=False)
    assert Path("pair.c").read_bytes() == source.encode()


@pytest.mark.records
@pytest.mark.parametrize("one_line, first", [(3, "reverted"), (1, "replaced")])
def test_two_lines_are_tried_where_one_is_not_enough(one_line, first, takes):
    make_project()
    command = f"test $(grep -c 128 built) -gt 1 && exit; if {EDITED}; then {takes(one_line)}; else {takes(2)}; fi"
    assert [(width, outcome) for width, outcome, _ in outcomes(command=command)] == [(64, first), (128, "kept")]
    assert "64" not in Path("pair.c").read_text()


@pytest.mark.records
def test_an_edit_that_is_slower_is_taken_back(takes):
    make_project()
    assert outcomes(command=f"if {EDITED}; then {takes(1)}; fi") == [
        (width, "reverted", "no faster") for width in (64, 128)]
    assert_as_it_was()


@pytest.mark.parametrize("options, scripts, reason", [
    ([], dict(build=f"{BUILD}; if {EDITED}; then exit 2; fi"), "the build failed with status 2"),
    (["--check", f"if {EDITED}; then exit 3; fi"], {}, "the check failed with status 3"),
    ([], dict(command=f"if {EDITED}; then kill -SEGV $$; fi"), "the command failed with status 139"),
    ([], dict(command=f"{EDITED} || exit 4"), "the command ended with status 0"),
])
def test_an_edit_that_breaks_something_is_taken_back(options, scripts, reason):
    make_project()
    assert outcomes(*options, **scripts) == [(64, "reverted", reason), (128, "reverted", reason)]
    assert_as_it_was()


def test_make_sees_each_edit_and_its_taking_back():
    make_project()
    like_make = f"if [ ! -e built ] || [ pair.c -nt built ]; then {BUILD}; fi"
    assert {reason for _, _, reason in outcomes("--check", "cmp -s built original", build=like_make)} == {
        "the check failed with status 1"}
    assert_as_it_was()


def test_a_likely_edit_needs_a_check_and_says_why():
    make_project(SOURCE + "void ship(const void *, long);\nvoid save(void) { ship(&all, 16); }\n")
    untried = trials()
    assert {(trial["outcome"], trial["reason"]) for trial in untried} == {("skipped", "it needs --check")}
    assert "pair.c:9" in untried[0]["doubt"]
    printed = c2c(*words("--check", "cmp -s built original")).stdout
    assert "1. reverted " in printed and f"not proven harmless: {untried[0]['doubt']}" in printed
    assert_as_it_was()


@pytest.mark.parametrize("prepare, reason", [
    (["rm", "-q", "--cached", "pair.c"], "pair.c is not tracked by git"),
    (["update-ref", "-d", "HEAD"], "pair.c has uncommitted changes"),
    (["update-index", "--assume-unchanged", "pair.c"], "pair.c is hidden from `git status`"),
])
def test_a_file_that_git_could_not_bring_back_is_not_edited(prepare, reason):
    make_project()
    git(*prepare)
    written = os.stat("pair.c").st_mtime_ns
    assert {(outcome, why) for _, outcome, why in outcomes()} == {("skipped", reason)}
    assert os.stat("pair.c").st_mtime_ns == written


def test_a_dry_run_lists_the_trials_and_writes_nothing():
    make_project()
    written = os.stat("pair.c").st_mtime_ns
    assert c2c(*words("--dry-run", command="touch ran")).stdout.splitlines()[:2] == [
        "1. would try pair.c: `b` on a line of its own", "2. would try pair.c: `b` on a line of its own, at 128 bytes"]
    assert os.stat("pair.c").st_mtime_ns == written and not os.path.exists("ran")


def stuck_in_a_trial():
    script = f"if {EDITED}; then echo $$ >stuck.new; mv stuck.new stuck; exec sleep 100; fi"
    return started(C2C, *words("--format", "json", command=script), start_new_session=True)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_takes_the_edit_back_and_builds_again(number):
    make_project()
    with stuck_in_a_trial() as process:
        wait_until(lambda: os.path.exists("stuck"))
        assert "another `c2c fix`" in c2c(*words(), status=1).stderr
        process.send_signal(number)
        report = json.loads(process.communicate(timeout=60)[0])
    assert process.returncode == 130 and not report["complete"]
    assert [(trial["outcome"], trial["reason"]) for trial in report["trials"]] == [("reverted", "interrupted")]
    assert not os.path.exists(f"/proc/{int(Path('stuck').read_text())}")
    assert_as_it_was()


def kill_in_a_trial():
    make_project()
    with stuck_in_a_trial() as process:
        wait_until(lambda: os.path.exists("stuck"))
        os.killpg(process.pid, signal.SIGKILL)
        assert "trying pair.c: `b`" in process.communicate(timeout=60)[1]
    assert Path("pair.c").read_text() != SOURCE


def test_after_a_kill_the_next_run_takes_the_edit_back():
    kill_in_a_trial()
    assert "without --dry-run" in c2c(*words("--dry-run"), status=1).stderr
    assert "was killed while it tried an edit; taking it back (pair.c: `b`" in c2c(*words("--check", "false"),
                                                                                   status=1).stderr
    assert_as_it_was()


def test_what_the_user_wrote_meanwhile_is_never_overwritten():
    kill_in_a_trial()
    mine = Path("pair.c").read_text() + "/* mine */\n"
    Path("pair.c").write_text(mine)
    assert ".git/c2c-fix/0.before" in c2c(*words(), status=1).stderr
    assert Path("pair.c").read_text() == mine and Path(".git/c2c-fix/0.before").read_text() == SOURCE


@pytest.mark.parametrize("options, scripts, message", [
    ([], dict(build=f"{BUILD}; echo no compiler; false"), "no compiler\nc2c: the build fails with status 1"),
    (["--check", "exit 5"], {}, "the check fails with status 5"),
    ([], dict(command="mkdir once"), "status 0 in one run and 1 in another"),
])
def test_what_fails_without_an_edit_is_an_error(options, scripts, message):
    make_project()
    assert message in c2c(*words(*options, **scripts), status=1).stderr
    assert_as_it_was()


def test_it_needs_a_checkout_a_build_and_a_command(tmp_path):
    outside = os.environ | {"GIT_CEILING_DIRECTORIES": str(tmp_path.parent)}
    assert "git checkout" in c2c("fix", "--build", "touch built", "true", status=1, env=outside).stderr
    assert "--build make" in c2c("fix", "true", status=2).stderr
    assert "nothing to time" in c2c("fix", "--build", "touch built", status=2).stderr
    assert not os.path.exists("built")
