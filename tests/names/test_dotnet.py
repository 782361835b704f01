""".NET's monitors, in a stand-in for its runtime. `scripts/bench lock_names --dotnet` runs the real one."""

import os

from support.findings import step_program
from support.run import PROGRAMS, compile_to


def test_a_stripped_runtime_gives_the_monitor_its_functions_and_the_caller():
    source = PROGRAMS / "stand_in_clr.c"
    compile_to("libcoreclr.so", source, "-O2", "-shared", "-fPIC", "-s")
    compile_to("app", source, "-O2", "-DPROGRAM", "-pthread", os.path.abspath("libcoreclr.so"))
    finding, = step_program("./app")["findings"]
    assert finding["object"]["title"] == "the .NET monitor that count_sessions takes"
    assert (finding["verdict"], finding["fix"]["pattern"]) == ("true-sharing", "contended-lock")
    assert {access["stacks"][0]["frames"][0]["function"] for access in finding["accesses"]} == {
        "TryEnter_FastPath", "Exit_FastPath"}
