"""Timer samples as accesses, on generated recordings of small pieces of code for either architecture."""

import json

import pytest
from support.accesses import accesses
from support.assembly import DATA, PID, Program
from support.perfdata import CONTEXT_USER, MISC_KERNEL, Field
from support.run import c2c, limited, perf, run
from support.timer import AARCH64, PERIOD, X86_64
from support.workloads import Build, workloads

ZERO_FLAG = 0x40


def certain(op, address):
    return "registers", op, address


UNKNOWN, NO_ACCESS = ("unknown-instruction", None, None), ("no-access", None, None)


def test_the_time_belongs_to_the_instruction_before_the_sample():
    program = Program("a_f: nop; stalled: lock add qword ptr [rdi+rsi*8+8], 1; here: mov [rdx], eax; ret")
    program.seen(("here", dict(rdi=DATA, rsi=2, rdx=DATA + 64)))
    assert [[access[key] for key in ("ip", "op", "address", "size", "cost", "nearby")] for access in accesses()] == [
        [program.labels["stalled"], "atomic", DATA + 24, 8, PERIOD, False],
        [program.labels["here"], "write", DATA + 64, 4, 0, True]]


@pytest.mark.parametrize("code, registers, stack", [
    ("lea rax, [rdi+16]; mov rax, [rax]", dict(rdi=DATA), []),
    ("movsxd rax, esi; shl rax, 3; mov rax, [rdi+rax]", dict(rdi=DATA + 24, rsi=0x5_ffff_ffff), []),
    ("mov rax, [rsp+8]; mov rax, [rax+16]", {}, [0, DATA]),
    ("mov [rsp-8], rdi; mov rax, [rsp-8]; mov rax, [rax+16]", dict(rdi=DATA), []),
    ("mov rax, [rip+constant]; mov rax, [rax+16]", {}, []),
], ids=["forwards", "through-extension", "from-the-stack", "through-the-red-zone", "from-read-only-data"])
def test_an_overwritten_address_is_recomputed(code, registers, stack):
    program = Program(f"a_f: {code}; here: ret; constant: .quad {DATA}")
    assert program.seen(("here", dict(registers, rax=77), stack))[0] == certain("read", DATA + 16)


def test_later_arithmetic_is_undone():
    program = Program("a_f: mov [rdi+rcx*8], eax; add rdi, rdx; sub rcx, 3; here: ret")
    assert program.seen(("here", dict(rdi=DATA + 100, rdx=100, rcx=-1))) == [NO_ACCESS, certain("write", DATA + 16)]


def test_memory_that_others_can_write_is_never_trusted():
    program = Program("a_f: mov rax, [rdi]; mov rbx, [rdi]; mov rax, [rax]; here: ret")
    assert program.seen(("here", dict(rdi=DATA, rbx=DATA + 64)))[0] == ("lost-register", "read", None)


def test_a_register_that_was_not_recorded_is_lost():
    program = Program("a_f: mov [rdi], eax; here: mov [rsi], eax; ret")
    assert program.seen(("here", dict(rsi=DATA)), only=["rip", "rsi"]) == [("lost-register", "write", None),
                                                                           certain("write", DATA)]


def test_a_string_instruction_under_way_is_the_sampled_one():
    program = Program("a_f: mov eax, [rbx]; here: rep movsb; ret")
    registers = dict(rdi=DATA, rsi=DATA + 64, rbx=DATA + 128)
    assert program.seen(("here", dict(registers, rcx=5))) == [certain("write", DATA), certain("read", DATA + 64)]
    assert program.seen(("here", dict(registers, rcx=0))) == [certain("read", DATA + 128)]


def test_a_counter_tells_a_first_round_from_a_later_one():
    program = Program("a_f: xor eax, eax; here: inc rax; mov [rdi+rax*8], esi; cmp rax, rdx; jb here; ret")
    assert program.seen(("here", dict(rdi=DATA, rax=3, rdx=9, eflags=1))) == [NO_ACCESS, certain("write", DATA + 24)]
    assert program.seen(("here", dict(rdi=DATA, rax=0, rdx=0))) == [NO_ACCESS, certain("write", DATA + 8)]


def test_the_flags_tell_whether_a_branch_was_taken():
    program = Program("a_f: cmp dword ptr [rsp+512], 0; je here; mov [rdi], eax; here: ret")
    assert program.seen(("here", dict(rdi=DATA))) == [certain("write", DATA)]
    assert program.seen(("here", dict(rdi=DATA, eflags=ZERO_FLAG))) == [NO_ACCESS]


EITHER_FIELD = "first: lock inc qword ptr [rdx]; jmp here; second: lock inc qword ptr [rdx+8]; here: dec eax; ret"


@pytest.mark.parametrize("branches", [
    "test ebx, ebx; jne second",
    "cmp ebx, 1; jge second",
    "test ecx, ecx; js other; test ebx, ebx; jne second; jmp first; other: test ebx, ebx; jne second",
], ids=["test", "compare", "copied-branch"])
def test_an_earlier_comparison_tells_the_way_into_a_join(branches):
    program = Program(f"a_f: {branches}; {EITHER_FIELD}")
    assert program.seen(("here", dict(rdx=DATA, rbx=0))) == [NO_ACCESS, certain("atomic", DATA)]
    assert program.seen(("here", dict(rdx=DATA, rbx=1))) == [certain("atomic", DATA + 8)]


def test_an_undecided_join_gives_only_what_the_thread_was_seen_to_do():
    program = Program(f"a_f: comisd xmm0, xmm1; jne second; {EITHER_FIELD}")
    at_join, before = ("here", dict(rdx=DATA)), ("second", dict(rdx=DATA))
    assert program.seen(*[at_join] * 20) == [UNKNOWN]
    assert program.seen(before, *[at_join] * 20) == [("inferred", "atomic", DATA + 8)]


def test_an_arm_that_may_have_been_skipped_is_never_charged():
    program = Program("a_f: cmp qword ptr [rsi], 0; je here; rare: lock inc qword ptr [rdx]; here: ret")
    registers = dict(rdx=DATA, eflags=ZERO_FLAG)
    assert program.seen(("rare", dict(rdx=DATA)), *[("here", registers)] * 20) == [UNKNOWN]


def test_a_store_is_seen_beyond_branches_only_if_all_their_ways_lead_to_it():
    code = "a_f: nop; here: test edx, edx; je store; inc eax; js {}; inc eax; store: mov [rdi], eax; out: ret"
    for target, expected in {"store": [certain("write", DATA)], "out": [], "here": []}.items():
        assert Program(code.format(target)).seen(("here", dict(rdi=DATA)))[1:] == expected


def test_a_sample_after_a_return_or_a_call_sees_into_the_other_function():
    program = Program("""callee_f: nop; mov [rdi], eax; ret
                         caller_f: mov [rbx], eax; call callee_f; back: ret""")
    registers = dict(rdi=DATA, rbx=DATA + 64)
    assert certain("write", DATA) in program.seen(("back", registers))
    assert certain("write", DATA + 64) in program.seen(("callee_f", registers, [program.labels["back"]]))
    assert program.seen(("callee_f", registers, [0x1234])) == [UNKNOWN, certain("write", DATA)]


def test_a_lost_address_is_inferred_only_if_the_thread_always_aims_at_one_place():
    program = Program("a_f: mov rax, [rsp+512]; before: mov rax, [rax]; here: ret")
    usual, other, lost = ("before", dict(rax=DATA)), ("before", dict(rax=DATA + 64)), ("here", dict(rax=5))
    assert program.seen(*[usual] * 20, lost) == [("inferred", "read", DATA)]
    assert program.seen(*[usual] * 20, other, lost) == [("lost-register", "read", None)]
    assert program.seen(usual, lost) == [("lost-register", "read", None)]


def test_a_loop_with_very_many_branches_to_its_head_is_read_in_linear_time():
    program = Program("a_f: nop; top: add qword ptr [rdi], 1; here: .rept 100000; dec rax; je top; .endr; ret")
    with program.recording() as out:
        program.tick(out, "here", dict(rdi=DATA), time=1)
    assert accesses(**limited("CPU", 10))[0]["address"] == DATA


def test_samples_without_code_say_why():
    with Program("a_f: ret").recording() as out:
        out.mmap(PID, 0x1000, 4096, "/no/such/file", inode=2, prot="rx")
        out.mmap(PID, 0x2000, 4096, prot="rwx")
        out.tick(dict(rip=0x1000), pid=PID, time=1)
        out.tick(dict(rip=0x2000), pid=PID, time=2)
        out.tick(dict(rip=0xffffffff81000000), pid=PID, time=3, misc=MISC_KERNEL)
    assert [access["origin"] for access in accesses()] == ["no-binary", "generated-code", "kernel"]


@pytest.mark.parametrize("code, op, address", [
    ("ldr x1, [x0], #8", "read", DATA - 8),
    ("stp x1, x2, [x0, #-16]!", "write", DATA),
    ("add x1, x0, w2, sxtw #3; ldr x1, [x1, #8]", "read", DATA + 32),
    ("mov x1, #0x70000000; movk x1, #0x40; ldaxr x1, [x1]", "atomic-read", DATA + 0x40),
    (".arch armv8.1-a; ldaddal x2, x2, [x0]", "atomic", DATA),
    ("cbz w2, here; str x1, [x0]", "write", DATA),
    ("tbz w2, #1, here; str x1, [x0]", "write", DATA),
    ("cmp w2, #4; b.hs here; str x1, [x0]", "write", DATA),
])
def test_aarch64_samples(code, op, address):
    program = Program(f"a_f: nop; {code}; here: ret", AARCH64)
    assert program.seen(("here", dict(x0=DATA, x1=99, x2=3)))[0] == certain(op, address)


def test_aarch64_data_tags_are_no_part_of_the_address():
    program = Program("a_f: nop; str x1, [x0, 8]; here: ldr x2, [x3]; ret", AARCH64)
    assert program.seen(("here", dict(x0=0xB4 << 56 | DATA, x3=0x0A << 56 | DATA + 64))) == [
        certain("write", DATA + 8), certain("read", DATA + 64)]


SIGNATURE = 0x5A << 48
SIGNING = "hint 25; .cfi_negate_ra_state"  # paciasp


@pytest.mark.parametrize("prologue", [
    SIGNING, f"{SIGNING}; stp x29, x30, [sp, -16]!; .cfi_def_cfa_offset 16; .cfi_offset 29, -16; .cfi_offset 30, -8"])
def test_a_signed_return_address_leads_to_the_caller(prologue):
    program = Program(f"leaf_f: {prologue}; str x1, [x0]; here: ret; middle_f: bl leaf_f; back: ret", AARCH64)
    signed = SIGNATURE | program.labels["back"]
    with program.recording() as out:
        for number in range(4000):
            side = number % 2
            program.tick(out, "here", dict(x0=side + 1 << 56 | DATA + 8 * side, x30=signed), [0, signed],
                         tid=PID + side, cpu=side, time=number * PERIOD // 2)
    (finding,) = json.loads(c2c("explain", "--format", "json").stdout)["findings"]
    assert finding["verdict"] == "false-sharing"
    assert "middle_f" in json.dumps(finding)


@pytest.mark.parametrize("rest, in_link", [("", True), ("; stp x29, x30, [sp, -16]!; mov x30, 0", False)])
def test_a_sample_in_a_signed_prologue_sees_into_the_caller(rest, in_link):
    program = Program(f"a_f: {SIGNING}{rest}; here: ret; b_f: nop; str x1, [x19]; bl a_f; back: ret", AARCH64)
    signed = SIGNATURE | program.labels["back"]
    assert certain("write", DATA) in program.seen(("here", dict(x19=DATA, x30=signed * in_link), [0, signed]))


def test_a_return_that_leaves_the_link_register_signed_is_followed_back():
    program = Program(f".arch armv8.3-a; a_f: {SIGNING}; str x1, [x0]; retaa; b_f: bl a_f; here: ret", AARCH64)
    assert certain("write", DATA) in program.seen(("here", dict(x0=DATA, x30=SIGNATURE | program.labels["here"])))


LEAF_AND_CALLERS = {
    "x86_64": ("leaf_f: lock inc qword ptr [rdi]; here: ret; middle_f: call leaf_f", X86_64),
    "aarch64": ("leaf_f: str x1, [x0]; here: ret; middle_f: bl leaf_f", AARCH64),
}


@pytest.mark.parametrize("with_chains", [False, True])
@pytest.mark.parametrize("name", LEAF_AND_CALLERS)
def test_the_caller_of_a_leaf_without_a_frame_is_found(name, with_chains):
    code, architecture = LEAF_AND_CALLERS[name]
    program = Program(code + "; back: nop; outer_f: nop; far: ret", architecture)
    here, back, far = (program.labels[label] for label in ("here", "back", "far"))
    with program.recording(fields=Field.CALLCHAIN if with_chains else 0) as out:
        for number in range(4000):
            side = number % 2
            program.tick(out, "here", dict(rdi=DATA + 8 * side, x0=DATA + 8 * side, x30=back), [back, far],
                         tid=PID + side, cpu=side, time=number * PERIOD // 2, callchain=[CONTEXT_USER, here, far])
    (finding,) = json.loads(c2c("explain", "--format", "json").stdout)["findings"]
    assert finding["verdict"] == "false-sharing"
    assert "middle_f" in json.dumps(finding)


@pytest.mark.live
@pytest.mark.parametrize("option", ["--user-regs", "--call-graph=dwarf"])
def test_recordings_by_perf_have_addresses(option, tmp_path):
    program = workloads()["struct_fields"].build(tmp_path, Build(pie=False))
    perf("record", "-o", "perf.data", "-e", "cpu-clock", "-d", "--sample-cpu", option, "--", program, 0.2)
    stats = next(int(line.split()[0], 16) for line in run("nm", program).stdout.splitlines() if line.endswith(" stats"))
    assert {stats, stats + 8} <= {access["address"] for access in accesses() if access["op"] == "atomic"}
