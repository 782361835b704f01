"""Java's padding, as the advice words it, really parts the fields. The JVM says where they end up."""

import re
from pathlib import Path

import pytest

from support.findings import run_program
from support.machine import once_more, two_cpus
from support.run import need, run
from support.workloads import DIRECTORY

PROGRAM = """public class Pair {{
    {classes}
    static void left(Both b) {{ for (int i = 0; i < 10_000; i++) b.first++; }}
    static void right(Both b) {{ for (int i = 0; i < 10_000; i++) b.second++; }}

    public static void main(String[] args) throws Exception {{
        if (args.length > 0) {{
            java.lang.reflect.Field field = sun.misc.Unsafe.class.getDeclaredField("theUnsafe");
            field.setAccessible(true);
            sun.misc.Unsafe unsafe = (sun.misc.Unsafe) field.get(null);
            System.out.println(unsafe.objectFieldOffset(Both.class.getField("second"))
                               - unsafe.objectFieldOffset(Both.class.getField("first")));
            return;
        }}
        // A line may end between the fields, but not in both of two neighbours.
        for (Both both : new Both[] {{ new Both(), new Both() }})
            Workers.race(() -> left(both), () -> right(both));
    }}
}}
"""


def build(classes):
    Path("Pair.java").write_text(PROGRAM.format(classes=classes))
    run(need("javac"), "-d", ".", "Pair.java", DIRECTORY / "managed" / "Workers.java")


@pytest.mark.live
@once_more("the JVM's threads cannot be pinned, and may be left on one CPU")
def test_padding_by_superclass_leaves_no_hole_and_the_finding_goes():
    two_cpus()
    build("static class Both { public volatile long first; public volatile int second; }")
    advice = " ".join(one["advice"] for one in run_program("java", "-Dpercent=15", "Pair")["findings"])
    count, kind = re.search(r"in a base class, (\d+) unused (\w+) fields", advice).groups()
    padding = ", ".join(f"p{number}" for number in range(int(count)))
    build(f"""static class Base {{ public volatile long first; }}
        static class Padding extends Base {{ {kind} {padding}; }}
        static class Both extends Padding {{ public volatile int second; }}""")
    assert int(run("java", "Pair", "distance").stdout) >= 64 + 8
    after = run_program("java", "-Dpercent=15", "Pair")
    assert not {"first", "second"} & {access["field"] for one in after["findings"] for access in one["accesses"]}
