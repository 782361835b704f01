"""Names for data that no debug information describes: the GOT, and a stripped binary's variables."""

import json

from support.assembly import PID, Program
from support.run import C2C, c2c, need, run
from support.timer import PERIOD


def test_a_stripped_binarys_zeroed_data_is_named_by_its_linked_address():
    program = Program("a_f: nop; lock inc qword ptr [rdi]; here: ret; .data; .quad 1; .bss; .skip 20000; .p2align 6;"
                      "counts: .skip 64; .text")
    run(need("strip"), program.path)
    counts = program.labels["counts"]
    (segment,) = [line.split() for line in run(need("readelf"), "-lW", program.path).stdout.splitlines()
                  if line.split()[:1] == ["LOAD"] and "RW" in line]
    offset, address = int(segment[1], 16), int(segment[2], 16)
    with program.recording() as out:
        out.mmap(PID, address, 4096, program.path, offset, inode=1, prot="rw")
        out.mmap(PID, address + 4096, 6 * 4096)
        for number in range(2000):
            side = number % 2
            program.tick(out, "here", dict(rdi=counts + 8 * side), tid=PID + side, cpu=side, time=number * PERIOD // 2)
    (finding,) = json.loads(c2c("explain", "--format", "json").stdout)["findings"]
    assert finding["object"]["kind"] == "global"
    assert f"program+{counts:#x} (global)" in c2c("explain").stdout


def test_a_slot_of_the_got_is_named_after_its_function():
    with open("a.c", "w") as source:
        source.write("#include <stdio.h>\nint main(int n, char **words) { return puts(words[0]); }\n")
    run(need("gcc"), "-o", "a", "a.c")
    (slot,) = [int(line.split()[0], 16) for line in run(need("readelf"), "-rW", "a").stdout.splitlines()
               if "puts" in line]
    assert run(need(C2C.parent / "tests" / "describe"), "variable", "a", slot).stdout.split()[0] == "puts@GOT"
