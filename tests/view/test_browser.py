"""The browser of `c2c report`, driven through tmux at 80 by 24."""

import os
import signal
from pathlib import Path

import pytest

from support import pebs, scene, timer
from support.perfdata import Writer
from support.run import C2C, run
from support.saved import finding, held_lock, save
from support.terminal import Terminal

LINE = [f"{scene.address(line):#x}" for line in range(scene.LINES)]


def browse(flags="", **options):
    return Terminal(f"{C2C} report {flags}", **options)


@pytest.fixture
def screen():
    scene.make()
    with browse() as terminal:
        terminal.press(see="Shared Data Cache Line Table  (40 entries, sorted on Total HITMs)", on=LINE[0])
        yield terminal
        terminal.press("Tab", "BTab", "q")
        terminal.assert_ended()


def test_moving(screen):
    screen.press("Down", "j", "Down", "Up", on=LINE[2])
    screen.press("k", on=LINE[1])
    screen.press("NPage", on=LINE[20], gone=LINE[18])
    screen.press("Space", on=LINE[39])
    screen.press("PPage", on=LINE[20])
    screen.press("Home", "Up", on=LINE[0])
    screen.press("End", "Down", on=LINE[39], see=LINE[21])


def test_the_address_stays_while_the_columns_scroll(screen):
    assert screen.selected().split() == ["+", "0", LINE[0], "1", "1", "4.88%", "80", "80", "0"]
    screen.press(*["Right"] * 30, see=["Load Dram", LINE[0]], gone="PA cnt")
    screen.press(*["Left"] * 30, see="PA cnt", gone="Load Dram")


def test_sorting_by_each_column(screen):
    screen.press(*">" * 6, see="sorted on Total Stores)", on=LINE[39])
    screen.press("r", see="sorted on Total Stores, reversed)", on=LINE[0])
    screen.press(*"<" * 3, see="sorted on Load Hitm RmtHitm)", on=LINE[1])
    screen.press(*"<" * 8, see=["sorted on Load Dram Rmt)", "Lcl       Rmt"], on=LINE[1])


def test_filtering(screen):
    screen.press("/", "POLL_thx", see=["/POLL_thx_", "(0 entries"])
    screen.press("BSpace", "Enter", see=["Filter: POLL_th", "(1 entry"], on=LINE[1])
    screen.press("Escape", see="(40 entries", on=LINE[1])
    screen.press("/", LINE[7][2:], see="(1 entry", on=LINE[7])
    screen.press("Escape", see="(40 entries")


@pytest.mark.parametrize("key", ["d", "Enter"])
def test_a_lines_offsets(screen, key):
    lines = screen.press("Down", key, see=f"Cacheline {LINE[1]}  (3 entries")
    assert [line.split()[1:7] for line in lines[4:7]] == [
        ["0x0", "0.00%", "0.00%", "100.00%", "0.00%", "0.00%"],
        ["0x8", "0.00%", "100.00%", "0.00%", "0.00%", "0.00%"],
        ["0x10", "100.00%", "0.00%", "0.00%", "0.00%", "0.00%"]]
    screen.press(">", see="sorted on HITM RmtHitm", on="0x10")
    screen.press("/", "consume", "Enter", see="(1 entry", on="0x8")
    screen.press("q", see="Line Table", on=LINE[1])


def test_call_chains(screen):
    screen.press("e", see=["offset 0x8", "---consume", "serve"])
    screen.press("Down", "Down", "+", gone="serve", on=LINE[0])
    screen.press("d", "Enter", see="---produce", gone="---consume")
    screen.press("E", see=["---produce", "---consume"])
    screen.press("C", gone="serve")


def test_nodes_and_whole_symbols(screen):
    screen.press("n", see="That key is for a line's offsets.")
    screen.press("Down", "d", "n", see=["Node{cpus %hitms %stores}", "0{ 1    n/a 100.0%}", "1{ 1 100.0%    n/a}"])
    assert len({line.index("{ 1") for line in screen.lines()[4:7]}) == 1, "no room is left for absent nodes"
    screen.press("n", see=["Node{cpu list}", "1{33}"])
    screen.press("n", see="Node", gone="Node{")
    screen.press("s", see=f"[.] {scene.LONG_NAME}")
    screen.press("s", see=scene.LONG_NAME[:26], gone=scene.LONG_NAME[:27])


def test_source_and_instructions(screen):
    screen.press("d", "a", see=["produce  libscene.so", "->        2      return *slot = 7; /* the store */"],
                 on="=>")
    assert "scene.c:2" in screen.selected()
    screen.press("End", see="->        3  }", on="ret")
    screen.press("q", "Escape", see="Line Table")
    screen.press("a", see="consume  libscene.so", on="=>")


def test_each_instruction_has_its_samples_from_all_lines(screen):
    loads = scene.LINES * (scene.LINES + 1)
    lines = screen.press("a", see=[f"consume  libscene.so  {loads} samples", "Cost Samples Snoops"], on="=>")
    assert screen.selected().split()[:3] == ["=>100.0%", str(loads), str(loads)]
    assert next(line for line in lines if " ret " in line).split()[1] == "ret", "only its address comes before"
    screen.press("q", "d", "a", see=f"produce  libscene.so  {loads // 2} samples")
    assert screen.selected().split()[:2] == ["=>", str(loads // 2)], "these stores have no latency and no snoop"
    screen.press("q", "q")


def test_the_code_is_the_whole_function_and_its_samples_pass_the_filter():
    Path("long.s").write_text(".globl long; .type long, @function; long: .fill 9000,1,0x90; ret; .size long, .-long\n")
    run("gcc", "-shared", "-nostdlib", "-o", "long.so", "long.s")
    start = pebs.TEXT + int(run("nm", "-D", "long.so").stdout.split()[0], 16)
    with Writer("perf.data", pebs.events()) as out:
        out.mmap(1, pebs.TEXT, 1 << 20, str(Path("long.so").resolve()), inode=5, prot="rx")
        for cpu, offset, source, weight in (0, 0, "local-hitm", 300), (0, 9000, "l1", 100), (1, 9000, "l1", 100):
            out.sample(pid=1, cpu=cpu, ip=start + offset, addr=64, data_src=pebs.SOURCES[source], weight=weight)
    with browse("--cpu 0") as screen:
        screen.press(see="Line Table")
        screen.press("a", see="long  long.so  2 samples", on="=> 75.0%")
        screen.press("End", on="ret")
        assert screen.selected().split()[:2] == ["25.0%", "1"]


def test_functions(screen):
    lines = screen.press("Tab", see="Shared Data Functions Table  (2 entries, sorted on Cycles %)")
    assert lines[3].split() == ["+", "99.94%", "820", "[.]", "consume"]
    assert lines[4].split()[:3] == ["+", "0.06%", "2"]
    screen.press("d", see="Select a cache line")
    screen.press("e", "Down", "Enter", "Down", see="820    - [.] produce", on=f"40        {LINE[39]}")
    screen.press("d", see=f"Cacheline {LINE[39]}")
    screen.press("q", "a", see="produce  libscene.so")
    screen.press("q", "C", ">", "r", see="sorted on Stores, reversed", on="poll_the_flag")
    screen.press("/", "consume", "Enter", see="(1 entry")


def test_findings(screen):
    screen.press("BTab", see=["Findings, by share of load latency", "false-sharing", "Fix:"], on="false-sharing")
    assert not any(line.endswith(">") for line in screen.lines()), "the text fits"
    assert not any("1. False sharing" in line for line in screen.lines()), "its row is the only heading"
    screen.press("e", gone="Fix:")
    screen.press("Enter", see=["sorted on Offset", "produce  scene.c:2", "consume  scene.c:5"], on="write")
    screen.press(">", ">", see="sorted on Cost", on="consume")
    screen.press("e", "Down", "Down", on="serve")
    screen.press("a", see="serve  libscene.so")
    screen.press("Tab", see="Line Table")


@pytest.mark.parametrize("key", ["?", "h"])
def test_help_has_the_notes(screen, key):
    screen.press(key, see=["Keys", "source and instructions", "Note: perf's counters overlap"])
    screen.press(key, ">", see="This page has only one order.")
    screen.press("q", see="Line Table")


def test_it_follows_a_resize(screen):
    screen.tmux("resize-window", "-x", 250, "-y", 50)
    screen.press(see=["Load Dram", LINE[39]])
    for width, height in (1, 1), (12, 3), (30, 6):
        screen.tmux("resize-window", "-x", width, "-y", height)
        screen.press("Tab", "Tab", "?", "q", "Tab", "d", "a", "Right", "q", "q")
    screen.tmux("resize-window", "-x", 80, "-y", 24)
    screen.press(see=["Line Table", "q quit"], gone="Load Dram")


def test_fields_and_sort_carry_over():
    scene.make(chains=False)
    with browse("--fields tot_loads,dcacheline --sort tot_stores -c tid") as screen:
        screen.press(see="sorted on Total Stores", on=LINE[39])
        assert screen.selected().split() == [LINE[39], "2", "40"]
        screen.press("e", see="record with -g")
        screen.press("a", see="There is no known code here.")
        screen.press("Tab", see="needs iaddr")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGQUIT, signal.SIGHUP, signal.SIGSEGV])
def test_a_signal_restores_the_terminal(number):
    scene.make()
    with browse() as screen:
        screen.press(see="Line Table")
        os.kill(int(Path("pid").read_text()), number)
        screen.assert_ended(128 + number)


def test_the_recording_may_come_from_standard_input():
    scene.make()
    with browse("-i - < perf.data") as screen:
        screen.press(see="Line Table")
        screen.press("d", see="Cacheline 0x")
        screen.press("q", "q")
        screen.assert_ended()


@pytest.mark.parametrize("flags, terminal", [("--stdio", "screen"), ("", "dumb"), ("", "no-such-terminal")])
def test_the_tables_are_printed_instead(flags, terminal):
    scene.make(chains=False)
    with browse(flags, TERM=terminal) as screen:
        screen.assert_ended()
        assert any("Trace Event Information" in line for line in screen.lines("-S", "-"))


def test_no_color_is_honoured():
    scene.make()
    for environment, coloured in ({}, True), ({"NO_COLOR": "1"}, False):
        with browse(**environment) as screen:
            screen.press(see="Line Table")
            assert any("\x1b[32m" in line for line in screen.lines("-e")) == coloured
        Path("tmux.socket").unlink(missing_ok=True)


def test_a_recording_without_snoops_says_so():
    with Writer("perf.data", pebs.events()) as out:
        out.sample(addr=64, data_src=pebs.SOURCES["l1"])
    with browse() as screen:
        screen.press(see="No sample has the kind of snoop")
        screen.press(*"dae>rE", "Tab", *"dae>rE", "Tab", *"dae>rE", see="No contention was seen")
        screen.press("q")
        screen.assert_ended()


def test_a_timer_recording_opens_on_the_findings():
    with timer.TimerWriter("perf.data", timer.X86_64) as out:
        out.tick({"rip": 0x1000}, pid=1, time=1)
    with browse() as screen:
        screen.press(see="Findings, by share of CPU time", gone="Lines")
        screen.press("Tab", see="which the timer does not see")
        screen.press("q")
        screen.assert_ended()


def test_saved_findings_show_their_pools_and_gains():
    save("saved.json", finding("sessions", 40, line_count=2048, line_count_estimated=True, gain_percent=12, gain_low=9,
                               gain_high=14), finding("total", 20, line_count=1, gain_percent=18, gain_low=17,
                                                      gain_high=19),
         gain={"percent": 33, "low": 30, "high": 38, "pairs": 3}, notes=["from the recording"])
    with browse("-i saved.json") as screen:
        screen.press(see=["Cost    Gain  Verdict", "12% less CPU time (9 to 14%)"], on="sessions")
        assert screen.selected().split()[1:] == ["40.0%", "12%", "false-sharing", "40000", "~2048", "sessions"]
        screen.press(">", see="sorted on Gain", on="total")
        screen.press("a", see="Saved findings hold no code")
        screen.press("Enter", "/", "queue.c:18", "Enter", see="(1 entry", on="drain_total")
        screen.press("?", "End", see="Note: from the recording")
        screen.press("q", "q", "q")
        screen.assert_ended()


def test_a_lock_shows_its_time_asleep_its_waiters_and_its_holders():
    save("saved.json", held_lock())
    with browse("-i saved.json") as screen:
        screen.press(see="Cost  Asleep  Verdict", on="2.0%     49%  true-sharing")
        screen.press("Enter", "End", see=["Waits for the lock", "append  queue.c:2"], gone="serve",
                     on="checksum  queue.c:5  2 threads, asleep")
        screen.press("e", see="serve")


def test_hostile_names_stay_text():
    library, code = scene.compile_library(os.fsdecode(b"lib\x1b[2J\xff.so"), "=\x1b[31m.c")
    run("objcopy", "--redefine-sym", "consume=\x1b]0;x\x07%n<b>", library)
    scene.write(library, code, threads=(b"\x1b[H\xfe", "日本語"))
    with browse("-c tid,iaddr --full-symbols", width=250) as screen:
        screen.press(see="Line Table")
        screen.press("d", see=[r"\x1b]0;x\x07%n<b>", r"lib\x1b[2J\xff.so", r"=\x1b[31m.c:2", r"\x1b[H\xfe", "日本語"])
        screen.press("Down", "a", see=r"\x1b]0;x\x07%n<b>  lib\x1b[2J\xff.so")
        screen.press("Tab", see=r"[.] \x1b]0;x\x07%n<b>")
        screen.press("Tab", "Enter", see=[r"\x1b[H\xfe", r"\x1b]0;x\x07%n<b>"])
