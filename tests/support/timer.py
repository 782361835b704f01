"""Writing timer recordings: samples of cpu-clock with the user registers and a copy of the stack."""

from dataclasses import dataclass, replace

from support.perfdata import BASIC_FIELDS, MISC_KERNEL, TRACKING, Event, Field, Machine, Writer

PERIOD = 500_000
STACK_BYTES = 256
REGISTERS_64 = 2
KERNEL = 0xffff_ffff_8100_0000
KERNEL_TICK = {"ip": KERNEL + 16, "misc": MISC_KERNEL}  # for `tick`; the registers stay those of user code


@dataclass
class Architecture:
    name: str
    registers: dict  # the bit in sample_regs_user of each one that perf records
    pc: str


X86_64 = Architecture("x86_64", {
    **{name: bit for bit, name in enumerate("rax rbx rcx rdx rsi rdi rbp rsp rip eflags".split())},
    **{f"r{number}": 8 + number for number in range(8, 16)}}, "rip")
AARCH64 = Architecture("aarch64", {**{f"x{number}": number for number in range(31)}, "sp": 31, "pc": 32}, "pc")


class TimerWriter(Writer):
    """`only` names the registers to record, if not all. `fields` and `flags` are added to the event's."""

    def __init__(self, path, architecture, only=None, fields=0, flags=0, machine=Machine(), **options):
        self.architecture = architecture
        self.names = [name for name in architecture.registers if only is None or name in only]
        event = Event("cpu-clock", BASIC_FIELDS | Field.PERIOD | Field.REGS_USER | Field.STACK_USER | fields, pmu=1,
                      period=PERIOD, regs_user=sum(1 << architecture.registers[name] for name in self.names),
                      stack_user=STACK_BYTES, flags=TRACKING | flags)
        event.regs_intr = event.regs_user if fields & Field.REGS_INTR else 0
        super().__init__(path, [event], replace(machine, arch=architecture.name), **options)

    def map_kernel(self):
        self.mmap(-1, KERNEL, 1 << 24, "[kernel.kallsyms]_text", KERNEL, prot="rx", mode=MISC_KERNEL)

    def tick(self, registers, stack=b"", **values):
        """A sample with the named registers, the others being 0. Further keywords are those of Writer.sample."""
        block = self.words([REGISTERS_64, *(registers.get(name, 0) % (1 << 64) for name in self.names)])
        copy = self.words([STACK_BYTES]) + stack.ljust(STACK_BYTES, b"\0") + self.words([len(stack)])
        self.sample(regs_user=block, stack_user=copy, **{"ip": registers[self.architecture.pc], **values})
