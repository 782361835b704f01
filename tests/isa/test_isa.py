"""The instruction decoders, against the assemblers and disassemblers of binutils."""

import json
import random
import re
from pathlib import Path

import pytest
from support.run import C2C, need, run

READ, WRITE, ATOMIC = 1, 2, 4
UPDATE = READ | WRITE
NO_REGISTER = 255
X86_REGISTERS = "rax rdx rcx rbx rsi rdi rbp rsp r8 r9 r10 r11 r12 r13 r14 r15".split()


def tool(arch, name):
    return need(f"{arch}-linux-gnu-{name}")


def decode(arch, path):
    listing = run(need(C2C.parent / "tests" / "list_instructions"), arch, path).stdout
    return [json.loads(line) for line in listing.splitlines()]


def text_of(arch, binary):
    run(tool(arch, "objcopy"), "-O", "binary", "-j", ".text", binary, "code.bin")
    return "code.bin"


def assemble(arch, lines):
    dialect = ".arch armv8.6-a+sve" if arch == "aarch64" else ".intel_syntax noprefix"
    Path("code.s").write_text("\n".join([dialect, *lines, ""]))
    run(tool(arch, "as"), "-o", "code.o", "code.s")
    return decode(arch, text_of(arch, "code.o"))


def disassemble(arch, path):
    """Each instruction's address, mnemonic and operands."""
    machine = ["-m", "aarch64"] if arch == "aarch64" else ["-m", "i386:x86-64", "-M", "intel"]
    listing = run(tool(arch, "objdump"), "-Dz", "-b", "binary", "--no-show-raw-insn", *machine, path).stdout
    return [(int(at, 16), name, rest.strip())
            for at, name, rest in re.findall(r"^ *(\w+):\t(\S+)[ \t]*(.*?)(?:[ \t]+(?://|# |;).*)?$", listing, re.M)]


def library_code(arch):
    """A part of the C library's code, in a file."""
    path = run(tool(arch, "gcc"), "-print-file-name=libc.so.6").stdout.strip()
    if not Path(path).is_file():
        pytest.skip(f"no C library for {arch}")
    code = Path(text_of(arch, path))
    start = code.stat().st_size // 3 & ~0xfff if arch == "aarch64" else 0  # with the string functions
    code.write_bytes(code.read_bytes()[start:start + 200_000] + b"\x90" * 16)
    return code


def x86_address(memory):
    if memory["unknowable"]:
        return "?"
    parts = [X86_REGISTERS[memory["base"]]] if memory["base"] != NO_REGISTER else []
    if memory["index"]:
        parts.append(f"{X86_REGISTERS[memory['index'][0]]}*{1 << memory['index'][3]}")
    return "+".join(parts) + (f"{memory['displacement']:+#x}" if memory["displacement"] else "")


X86_MEMORY = {
    "mov rax, [rbx+rcx*8+0x10]": [(READ, 8, "rbx+rcx*8+0x10")],
    "mov byte ptr [r13-0x1], 0": [(WRITE, 1, "r13-0x1")],
    "add dword ptr [r8*4+0x1000], 1": [(UPDATE, 4, "r8*4+0x1000")],
    "cmp word ptr [rdi], 3": [(READ, 2, "rdi")],
    "cmovne rax, [rdi]": [(READ, 8, "rdi")],
    "lock xadd [rdi], eax": [(UPDATE | ATOMIC, 4, "rdi")],
    "lock cmpxchg16b [rsi]": [(UPDATE | ATOMIC, 16, "rsi")],
    "xchg [rdx], rax": [(UPDATE | ATOMIC, 8, "rdx")],
    "lock bts dword ptr [rdi], 3": [(UPDATE | ATOMIC, 4, "rdi")],
    "lock bts [rdi], rax": [(UPDATE | ATOMIC, 8, "?")],
    "rep movsq": [(WRITE, 8, "rdi"), (READ, 8, "rsi")],
    "stosb": [(WRITE, 1, "rdi")],
    "movsd xmm0, [rax]": [(READ, 8, "rax")],
    "vmovdqu [rax+0x20], ymm1": [(WRITE, 32, "rax+0x20")],
    "vaddpd zmm0, zmm1, [rax+0x80]": [(READ, 64, "rax+0x80")],
    "vaddpd zmm0, zmm1, [rax+0x8]{1to8}": [(READ, 8, "rax+0x8")],
    "vmovdqu8 [rdi]{k1}, ymm16": [(WRITE, 0, "rdi")],
    "vpgatherdd ymm0, [rax+ymm1*4], ymm2": [(READ, 4, "?")],
    "fld tbyte ptr [rax]": [(READ, 10, "rax")],
    "mov rax, fs:[0x28]": [(READ, 8, "?")],
    "mov eax, [edi]": [(READ, 4, "?")],
    "push qword ptr [rbx]": [(READ, 8, "rbx"), (WRITE, 8, "rsp-0x8")],
    "pop rbx": [(READ, 8, "rsp")],
    "call qword ptr [rax+0x18]": [(READ, 8, "rax+0x18"), (WRITE, 8, "rsp-0x8")],
    "leave": [(READ, 8, "rbp")],
    "lea rax, [rbx+rcx]": [],
    "nop dword ptr [rax+rax]": [],
    "prefetcht0 [rax]": [],
    "prefetchw [rax]": [],
    "clflush [rax]": [],
}


def test_x86_64_memory_operands_of_every_kind():
    found = [[(memory["use"], memory["size"], x86_address(memory)) for memory in instruction["memory"]]
             for instruction in assemble("x86_64", X86_MEMORY)]
    assert dict(zip(X86_MEMORY, found)) == X86_MEMORY


def test_x86_64_registers_that_are_written_without_being_named():
    written = {"mul rbx": "rax rdx", "lock cmpxchg [rdi], rsi": "rax", "rep movsb": "rcx rsi rdi", "cmpsb": "rsi rdi",
               "repne scasb": "rcx rdi", "cpuid": "rax rdx rcx rbx", "syscall": "rax rcx r11", "sete ah": "rax"}
    found = [" ".join(name for number, name in enumerate(X86_REGISTERS) if instruction["written"] >> number & 1)
             for instruction in assemble("x86_64", written)]
    assert dict(zip(written, found)) == written


def test_x86_64_agrees_with_objdump_on_the_c_library():
    sizes = dict(BYTE=1, WORD=2, DWORD=4, QWORD=8, TBYTE=10, XMMWORD=16, YMMWORD=32, ZMMWORD=64)
    code = library_code("x86_64")
    ours = {instruction["address"]: instruction for instruction in decode("x86_64", code)}
    compared = 0
    for address, name, operands in disassemble("x86_64", code):
        instruction, operand = ours[address], re.search(r"([A-Z]+) PTR \[(.*?)\]", operands)
        if re.fullmatch("j.*|call", name) and operands.startswith("0x"):
            assert instruction["target"] % (1 << 64) == int(operands, 16)
        if not operand or re.search("nop|prefetch|rip", name + operands) or instruction["memory"][0]["unknowable"]:
            continue
        memory = instruction["memory"][0]
        assert x86_address(memory) == operand[2].removesuffix("+0x0"), (name, operands)
        assert memory["size"] == sizes[operand[1]] or "{k" in operands, (name, operands)
        compared += 1
    assert compared > 5000


AARCH64_MEMORY = {
    "ldr x0, [x1, #32760]": (READ, 8), "strb w0, [sp, #3]": (WRITE, 1), "ldrsh x0, [x1], #-2": (READ, 2),
    "ldrsw x3, [x2, w4, sxtw #2]": (READ, 4), "str q0, [x1, x2, lsl #4]": (WRITE, 16), "ldr h0, [x1, x2]": (READ, 2),
    "stur d0, [x29, #-8]": (WRITE, 8), "ldtrb w0, [x1]": (READ, 1), "str wzr, [x1, #4]!": (WRITE, 4),
    "stp x29, x30, [sp, #-32]!": (WRITE, 16), "ldp q0, q1, [x2], #32": (READ, 32), "ldpsw x0, x1, [x2]": (READ, 8),
    "stnp w0, w1, [x2, #8]": (WRITE, 8), "ldaxr x0, [x1]": (READ | ATOMIC, 8), "ldxrb w0, [x1]": (READ | ATOMIC, 1),
    "stlxr w2, w0, [x1]": (WRITE | ATOMIC, 4), "ldaxp x0, x1, [x2]": (READ | ATOMIC, 16),
    "stxp w3, w0, w1, [x2]": (WRITE | ATOMIC, 8), "ldar w0, [x1]": (READ, 4), "stlrh w0, [x1]": (WRITE, 2),
    "ldapr x0, [x1]": (READ, 8), "ldapursb x0, [x1, #-3]": (READ, 1), "stlur x0, [x1, #9]": (WRITE, 8),
    "casal x0, x1, [x2]": (UPDATE | ATOMIC, 8), "casb w0, w1, [x2]": (UPDATE | ATOMIC, 1),
    "caspa x0, x1, x2, x3, [x4]": (UPDATE | ATOMIC, 16), "ldaddal w0, w1, [x2]": (UPDATE | ATOMIC, 4),
    "ldumaxlh w0, w1, [sp]": (UPDATE | ATOMIC, 2), "swpa x0, x1, [x2]": (UPDATE | ATOMIC, 8),
}

AARCH64_VECTOR_MEMORY = {
    "ld1 {v0.16b-v3.16b}, [x0], #64": (READ, 64), "st2 {v0.2s, v1.2s}, [x0], x2": (WRITE, 16),
    "ld3 {v0.h-v2.h}[1], [x0]": (READ, 6), "st1 {v0.d}[1], [x0]": (WRITE, 8), "ld2r {v0.4s, v1.4s}, [x0]": (READ, 8),
    "ld1d z0.d, p0/z, [x0, x1, lsl #3]": (READ, 0), "st1b z0.b, p0, [x0]": (WRITE, 0), "dc zva, x0": (WRITE, 0),
    "stadd x1, [x0]": (UPDATE | ATOMIC, 8), "ldr x0, .+8": (READ, 8),
}


def test_aarch64_loads_and_stores_of_every_class():
    expected = AARCH64_MEMORY | AARCH64_VECTOR_MEMORY
    found = assemble("aarch64", expected)
    assert {line: (memory["use"], memory["size"]) for line, one in zip(expected, found) for memory in one["memory"]
            if not memory["unknowable"]} == expected
    assert [instruction["text"] for instruction in found[:len(AARCH64_MEMORY)]] == list(AARCH64_MEMORY)


def test_aarch64_prefetches_use_no_memory():
    lines = ["prfm pldl1keep, [x0]", "prfum pstl1keep, [x0, #1]", "prfm pldl2keep, [x0, x1]", "prfm pldl1keep, ."]
    assert [instruction["memory"] for instruction in assemble("aarch64", lines)] == [[]] * len(lines)


def test_aarch64_text_assembles_to_the_same_code():
    code = Path(library_code("aarch64")).read_bytes()
    found = [one for one in decode("aarch64", "code.bin") if not re.match(r"adr|.*\{|mov .*#|ldr \w+, 0x", one["text"])
             and not one["target"] and not one["flow"]]
    assemble("aarch64", [instruction["text"] for instruction in found])
    again = Path("code.bin").read_bytes()
    assert [one["text"] for at, one in enumerate(found)
            if again[4 * at:4 * at + 4] != code[one["address"]:one["address"] + 4]] == []
    assert sum(one["text"].startswith(".inst") for one in found) < len(found) / 5


def aarch64_number(name):
    return 31 if name.endswith("sp") else int(name[1:])


def check_aarch64_address(instruction, base, inside, after):
    memory = instruction["memory"][0]
    offset = re.fullmatch(r", #(-?\d+)", inside)
    index = re.fullmatch(r", ([wx])(\d+)(?:, (\w+)(?: #(\d))?)?", inside)
    assert memory["base"] == aarch64_number(base)
    assert memory["displacement"] == (int(offset[1]) if offset else 0)
    assert memory["index"] == (index and [int(index[2]), 4 if index[1] == "w" else 8, (index[3] or "")[:1] == "s",
                                          int(index[4] or 0)])
    assert offset or index or not inside or "zr" in inside
    assert not after or instruction["written"] >> memory["base"] & 1


NO_RESULT = re.compile(r"st(?!l?x)|cm[pn]|ccm|tst|[ct]bn?z|bl?r|ret|msr|sys$|wf|cterm|rmif|setf|casp|tstart|gcs|"
                       r"mrrs|sysp")  # the last two are the kernel's


@pytest.mark.parametrize("source", ["library", "random"])
def test_aarch64_agrees_with_objdump(source):
    if source == "random":
        Path("code.bin").write_bytes(random.Random(1).randbytes(4 * 60_000))
    code = library_code("aarch64") if source == "library" else "code.bin"
    addresses = 0
    for instruction, (_, name, operands) in zip(decode("aarch64", code), disassemble("aarch64", code), strict=True):
        first = re.match(r"([wx]\d+|w?sp)\b", operands)
        if first and not NO_RESULT.match(name) and not re.match(r"ld(add|clr|eor|set|[su]m)|swp", name):
            assert instruction["written"] >> aarch64_number(first[1]) & 1, (name, operands)
        if re.fullmatch(r"bl?|b\..*|[ct]bn?z", name):
            assert instruction["target"] % (1 << 64) == int(operands.split()[-1], 16), (name, operands)
        address = re.search(r"\[(x\d+|sp)([^]]*)\](.*)", operands)
        if address and not re.match("prf|rprf", name):
            assert instruction["memory"], (name, operands)
            if not instruction["memory"][0]["unknowable"]:
                check_aarch64_address(instruction, *address.groups())
                addresses += 1
    assert addresses > 3000
