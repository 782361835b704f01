"""Recordings with a sample before every instruction of a real program, for check_steps.c to judge.

x86-64 programs are stepped with ptrace, and AArch64 programs through the debugger stub of qemu."""

import ctypes
import json
import os
import signal
import socket
import struct
import subprocess
import time
from collections import namedtuple
from pathlib import Path

from support.timer import AARCH64, STACK_BYTES, X86_64, TimerWriter

PTRACE_TRACEME, PTRACE_CONT, PTRACE_SINGLESTEP, PTRACE_GETREGS = 0, 7, 9, 12
USER_REGS = """r15 r14 r13 r12 rbp rbx r11 r10 r9 r8 rax rcx rdx rsi rdi orig_rax rip cs eflags rsp ss fs_base gs_base
    ds es fs gs""".split()
BURST_TIME = 1 << 32

libc = ctypes.CDLL(None, use_errno=True)
libc.ptrace.argtypes = [ctypes.c_long] * 2 + [ctypes.c_void_p] * 2


class CannotTrace(Exception):
    """The system forbids ptrace."""


def trace_me():
    if libc.ptrace(PTRACE_TRACEME, 0, None, None) != 0:
        raise CannotTrace


Mapping = namedtuple("Mapping", "start size path offset inode prot shared")  # as Writer.mmap takes them


def mappings_of(pid):
    for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
        span, rights, offset, _, inode, *path = line.split(maxsplit=5)
        start, end = (int(part, 16) for part in span.split("-"))
        yield Mapping(start, end - start, path[0] if path else "//anon", int(offset, 16), int(inode),
                      rights[:3].replace("-", ""), rights[3] == "s")


class Tracee:
    """The main thread of a program, stopped before its first instruction."""

    def __init__(self, command):
        try:
            self.process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL,
                                            preexec_fn=trace_me)
        except subprocess.SubprocessError:
            raise CannotTrace from None
        self.pid = self.process.pid
        self.alive = self.wait()
        self.memory = os.open(f"/proc/{self.pid}/mem", os.O_RDONLY)
        self.words = (ctypes.c_uint64 * len(USER_REGS))()

    def wait(self):
        self.alive = os.WIFSTOPPED(os.waitpid(self.pid, 0)[1])
        return self.alive

    def step(self):
        libc.ptrace(PTRACE_SINGLESTEP, self.pid, None, None)
        return self.wait()

    def run(self, seconds):
        """Lets it run for a time, or with None until it stops itself."""
        libc.ptrace(PTRACE_CONT, self.pid, None, None)
        if seconds is not None:
            time.sleep(seconds)
            os.kill(self.pid, signal.SIGSTOP)
        return self.wait()

    def state(self):
        libc.ptrace(PTRACE_GETREGS, self.pid, None, self.words)
        registers = dict(zip(USER_REGS, self.words))
        return registers, os.pread(self.memory, STACK_BYTES, registers["rsp"])

    def close(self):
        os.close(self.memory)
        if self.alive:
            os.kill(self.pid, signal.SIGKILL)
            self.wait()
        self.process.returncode = 0


def step_x86_64(path, command, steps, pauses=(None,)):
    """Records a burst of `steps` instructions after each of the pauses, which are as for Tracee.run."""
    tracee = Tracee(command)
    try:
        with TimerWriter(path, X86_64) as out:
            for burst, pause in enumerate(pauses, 1):
                if not tracee.alive or not tracee.run(pause):
                    break
                for mapping in mappings_of(tracee.pid):
                    out.mmap(tracee.pid, **mapping._asdict(), time=burst * BURST_TIME - 1)
                for step in range(steps):
                    out.tick(*tracee.state(), pid=tracee.pid, time=burst * BURST_TIME + step)
                    if not tracee.step():
                        break
    finally:
        tracee.close()


class Stub:
    """A connection to qemu, in the remote protocol of gdb."""

    def __init__(self, path):
        self.socket = socket.socket(socket.AF_UNIX)
        deadline = time.monotonic() + 60
        while self.socket.connect_ex(path):
            assert time.monotonic() < deadline, "qemu does not listen"
            time.sleep(0.01)

    def ask(self, request):
        self.socket.sendall(f"${request}#{sum(request.encode()) % 256:02x}".encode())
        reply = b""
        while reply[-3:-2] != b"#":
            reply += self.socket.recv(4096) or b"$W#00"
        if b"$W" not in reply:
            self.socket.sendall(b"+")
        return reply[reply.index(b"$") + 1:-3].decode()


def loaded_code(program, flag=1):
    """The address, size and file offset of each executable segment of an ELF file; or with flag 2, each writable."""
    raw = Path(program).read_bytes()
    (table,), (size, count) = struct.unpack_from("<Q", raw, 32), struct.unpack_from("<HH", raw, 54)
    for index in range(count):
        kind, flags, offset, address, _, _, length = struct.unpack_from("<IIQQQQQ", raw, table + index * size)
        if kind == 1 and flags & flag:
            yield address, length, offset


def step_aarch64(path, program, steps):
    """Records up to `steps` instructions of a static program, from where it raises SIGTRAP."""
    with subprocess.Popen(["qemu-aarch64", "-g", "stub.socket", program], stdout=subprocess.DEVNULL) as qemu:
        try:
            stub = Stub("stub.socket")
            stub.ask("c")
            with stub.socket, TimerWriter(path, AARCH64) as out:
                for address, size, offset in loaded_code(program):
                    out.mmap(1, address, size, program, offset, inode=1, prot="rx")
                for address, size, _ in loaded_code(program, flag=2):
                    out.mmap(1, address, size)
                for step in range(steps):
                    registers = dict(zip(AARCH64.registers, struct.unpack_from("<33Q", bytes.fromhex(stub.ask("g")))))
                    if step == 0:
                        out.mmap(1, registers["sp"] - (1 << 20), 2 << 20, "[stack]")
                    stack = bytes.fromhex(stub.ask(f"m{registers['sp']:x},{STACK_BYTES:x}"))
                    out.tick(registers, stack, pid=1, time=BURST_TIME + step)
                    if not stub.ask("s").startswith("T"):
                        break
        finally:
            qemu.kill()


def judge(checker, path):
    """The checker's counts, and under "faults" what it said. It leaves the recording redacted."""
    done = subprocess.run([checker, path], capture_output=True, text=True, check=True)
    return {**json.loads(done.stdout), "faults": done.stderr}
