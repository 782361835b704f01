"""Which access a timer sample's stall is laid to, where the instruction before the sample does not simply tell."""

import platform
import struct

import pytest
from support.accesses import accesses
from support.assembly import DATA, PID, Program
from support.machine import need_sampling
from support.run import ROOT, c2c, need, run
from support.stepping import loaded_code
from support.timer import AARCH64

A, B, C = DATA, DATA + 64, DATA + 128
POINTERS = dict(rdi=A, rsi=B, rdx=C)
ZERO = dict(eflags=0x40)


@pytest.mark.parametrize("code, culprits", [
    ("mov [rdi], eax; inc eax; inc eax; inc eax; inc eax; mfence", [A]),
    ("mov [rdi], eax; mov ecx, [rsi]; lock or qword ptr [rsp], 0", [A]),
    ("mov [rdi], eax; mov [rsi], eax; lock inc qword ptr [rdx]", [C, B, A]),
    ("mov [rdi], eax; mfence; mov [rsi], eax; mfence", [B]),
    ("mov [rdi], eax; inc eax; inc eax; inc eax; mfence; nop; nop", [A]),
    ("mov [rdi], eax; test ecx, ecx; je over; inc r8; over: .rept 20; nop; .endr; mfence", [A]),
    ("mov [rdi], eax; mov ecx, [rdx]; mov [rsi], eax", [B, A]),
    ("lock inc qword ptr [rdi]; mov [rsi], eax", [B]),
    ("mov [rdi], eax; mov ecx, [rsi]", [B]),
    ("mov ecx, [rdi]; nop; nop; nop", [A]),
    ("mov ecx, [rdi]; nop; nop; nop; nop", []),
    ("mov ecx, [rdi]; push rcx", [A]),
])
def test_the_culprits_come_in_order(code, culprits):
    assert Program(f"a_f: nop; {code}; here: ret").blamed(("here", POINTERS)) == culprits


@pytest.mark.parametrize("barrier, culprits", [("dmb ish", [A]), ("dsb sy", [A]), ("dmb ishld", [])])
def test_an_aarch64_barrier_waits_for_earlier_stores(barrier, culprits):
    program = Program(f"a_f: nop; str x1, [x0]; nop; nop; nop; nop; {barrier}; here: ret", AARCH64)
    assert program.blamed(("here", dict(x0=A))) == culprits


def test_a_fence_waits_for_the_stores_of_the_caller():
    program = Program("""lock_f: .rept 8; nop; .endr; lock inc qword ptr [rsi]; here: ret
                         a_f: mov [rbx], eax; call lock_f; back: ret""")
    assert program.blamed(("here", dict(rbx=A, rsi=B), [program.labels["back"]])) == [B, A]


@pytest.mark.parametrize("entry, culprits", [("nop", [A]), ("mov r8, [rdx]", [])])
def test_the_end_of_a_loop_is_blamed_unseen_unless_the_way_in_can_stall(entry, culprits):
    program = Program(f"""a_f: {entry}; jmp here
                          poll: mov rax, [rdi]; here: mov ecx, [rsi]; test ecx, ecx; je poll; ret""")
    stalls = [("here", dict(POINTERS, **ZERO))] * 30
    assert program.blamed(*stalls) == culprits
    assert program.blamed(("poll", dict(POINTERS, **ZERO)), *stalls) == [A]


def test_an_arm_of_a_branch_is_blamed_only_once_it_was_seen_to_run():
    program = Program("a_f: jrcxz arm; div rbx; jmp here; arm: mov rax, [rdi]; here: ret")
    stalls = [("here", POINTERS)] * 300
    assert program.blamed(*stalls) == []
    assert program.blamed(("arm", POINTERS), *stalls) == [A]


def test_a_thread_that_spins_is_not_taken_to_repeat_its_first_try():
    program = Program("""a_f: lock dec dword ptr [rdi]; js spin; ret
                         spin: pause; here: cmp dword ptr [rdi], 0; jmp spin""")
    assert {op for _, op, _ in program.seen(("here", dict(POINTERS, eflags=0x80)))} <= {"read", None}


def test_one_of_many_ways_into_a_join_is_chosen():
    others = "".join(f"cmp rcx, {number}; je here; " for number in range(1, 6))
    assert Program(f"a_f: {others} lock inc qword ptr [rdi]; here: ret").blamed(("here", dict(POINTERS, rcx=9))) == [A]


def test_a_stall_in_an_indirect_call_is_sampled_in_the_callee():
    program = Program("callee_f: ret; a_f: call qword ptr [rbx+8]; back: ret")
    assert program.seen(("callee_f", dict(rbx=A), [program.labels["back"]])) == [("inferred", "read", A + 8)]


def test_a_call_of_some_other_function_says_nothing():
    program = Program("callee_f: ret; other_f: ret; a_f: mov eax, [rbx]; call other_f; back: ret")
    assert program.blamed(("callee_f", dict(rbx=A), [program.labels["back"]])) == []


def test_a_stall_at_the_got_is_sampled_in_the_library(tmp_path):
    library = Program("nop; callee_f: ret")
    path, entry = library.path.rename(tmp_path / "library"), library.labels["callee_f"]
    program = Program("stub_f: jmp qword ptr [rip+slot]; a_f: call stub_f; back: ret; .data; slot: .quad 0; .text")
    moved = 0x5000_0000
    with program.recording() as out:
        for address, size, offset in loaded_code(path):
            out.mmap(PID, address + moved, size, path, offset, inode=2, prot="rx")
        out.tick(dict(rip=entry + moved, rsp=0x7fff_0000), struct.pack("<Q", program.labels["back"]), pid=PID, time=1)
    assert [(access["origin"], access["ip"], access["address"]) for access in accesses() if access["may_stall"]] == [
        ("inferred", program.labels["stub_f"], program.labels["slot"])]


SEARCH = "loop: dec ecx; jne loop; mov rdi, [rdi+40]; here: test rdi, rdi; jne out; call rax; out: ret"


def test_an_overwritten_base_is_found_in_the_callers_registers():
    program = Program(f"get_f: mov ecx, 8; {SEARCH}; a_f: mov rdi, r12; call get_f; back: ret")
    assert program.seen(("here", dict(ZERO, r12=A), [program.labels["back"]]))[0] == ("registers", "read", A + 40)


def test_an_overwritten_base_is_recalled_from_samples_in_an_earlier_loop():
    program = Program(f"get_f: mov ecx, 8; {SEARCH}")
    searching = [("loop", dict(rdi=A, rcx=3))] * 10
    assert program.seen(*searching, ("here", ZERO))[0] == ("inferred", "read", A + 40)
    assert program.seen(*searching, ("loop", dict(rdi=B, rcx=3)), ("here", ZERO))[0][0] == "lost-register"


@pytest.mark.parametrize("addresses, found", [([A] * 10, A), ([A] * 9 + [B], None), ([A] * 3, None)])
def test_many_short_threads_speak_for_one_another(addresses, found):
    program = Program("a_f: mov rax, [rsp+512]; before: mov rax, [rax]; here: ret")
    with program.recording() as out:
        for number, address in enumerate(addresses * 3):
            program.tick(out, "before", dict(rax=address), tid=100 + number % len(addresses), time=number + 1)
        program.tick(out, "here", {}, tid=99, time=5)
    assert [access["address"] for access in accesses() if access["tid"] == 99] == [found]


@pytest.mark.parametrize("loaded, found", [(B, ("inferred", "read", B + 8)), (0, ("lost-register", "read", None))])
def test_a_walk_along_a_list_is_seen_at_the_node_that_it_has_loaded(loaded, found):
    program = Program("a_f: nop; loop: mov rdi, [rdi+8]; here: test rdi, rdi; jne loop; ret")
    assert program.seen(("here", dict(rdi=loaded))) == [found]


def test_a_store_behind_a_branch_is_conditional():
    program = Program("a_f: nop; here: cmp [rdi], rsi; je out; mov [rdi], rsi; add rdx, 8; mov [rdx], rsi; out: ret")
    assert program.seen(("here", POINTERS))[1:] == [("registers", "read", A)]
    assert [(access["op"], access["address"], access["may_stall"]) for access in accesses()
            if access["conditional"]] == [("write", A, False)]


@pytest.mark.parametrize("stripped", [False, True])
def test_code_without_a_size_or_an_unwind_entry_is_decoded(stripped):
    program = Program("""ret; .byte 0x06, 0x06; .p2align 4; bump: lock inc qword ptr [rdi]; here: dec rsi; jnz bump; ret
                         a_f: ret""")
    if stripped:
        run(need("strip"), program.path)
    assert program.seen(("here", POINTERS))[0] == ("registers", "atomic", A)


def test_a_thread_pointer_that_one_sample_shows_serves_the_others():
    program = Program("a_f: mov rax, fs:0; loaded: ret; b_f: nop; inc qword ptr fs:-16; here: ret")
    assert program.seen(("here", {})) == [("lost-register", "update", None)]
    assert program.seen(("loaded", dict(rax=C)), ("here", {})) == [("inferred", "update", C - 16)]


@pytest.mark.live
@pytest.mark.parametrize("flags", ["-DALIGNMENT=8", "-DALIGNMENT=256", "-DALIGNMENT=8 -static"])
def test_thread_local_variables_have_the_addresses_that_the_program_prints(flags):
    if platform.machine() != "x86_64":
        pytest.skip("only x86-64 addresses them by a segment")
    run(need("gcc"), "-O2", "-pthread", *flags.split(), "-o", "local", ROOT / "tests" / "programs" / "thread_local.c")
    need_sampling()
    output = c2c("record", "--sampler", "timer", "--", "./local").stdout
    printed = {int(word, 16) for word in output.split() if word.startswith("0x")}
    assert len(printed) == 2
    counted = [access for access in accesses() if access["symbol"] == "count" and access["op"] == "atomic"]
    assert {access["address"] for access in counted} == printed
