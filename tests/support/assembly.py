"""Timer recordings of small pieces of assembly, with the registers that a test chooses."""

import struct
from pathlib import Path

from .accesses import accesses
from .run import need, run
from .stepping import loaded_code
from .timer import X86_64, TimerWriter

PID, DATA, STACK = 10, 0x7000_0000, 0x7fff_0000


class Program:
    """Linked assembly, whose lines may be joined with ";". A label that ends in `_f` begins a function."""

    def __init__(self, source, architecture=X86_64):
        self.architecture, self.path = architecture, Path("program").resolve()
        lines, function = [".intel_syntax noprefix"] * (architecture is X86_64), None
        for line in [*map(str.strip, source.replace("\n", ";").split(";")), "_start_f:"]:
            label = line.partition(":")[0]
            if label.endswith("_f") and ":" in line:
                lines += [".cfi_endproc", f".size {function}, .-{function}"] * bool(function)
                lines += [f".type {label}, %function", ".cfi_startproc"]
                function = label
            lines.append(line)
        Path("program.s").write_text("\n".join([*lines, ".cfi_endproc", ""]))
        prefix = f"{architecture.name}-linux-gnu-"
        run(need(prefix + "gcc"), "-nostdlib", "-static", "-Wl,-e,0", "-o", self.path, "program.s")
        symbols = map(str.split, run(need(prefix + "nm"), self.path).stdout.splitlines())
        self.labels = {name: int(address, 16) for address, _, name in symbols}

    def without_labels(self):
        """Leaves only the functions' symbols in the file, so that all code has its function's name."""
        run(need("strip"), "--wildcard", "--keep-symbol=*_f", self.path)
        return self

    def recording(self, **options):
        out = TimerWriter("perf.data", self.architecture, **options)
        out.comm(PID, "program")
        for address, size, offset in loaded_code(self.path):
            out.mmap(PID, address, size, self.path, offset, inode=1, prot="rx")
        out.mmap(PID, DATA, 4096)
        return out

    def tick(self, out, label, registers, stack=(), **values):
        registers = {self.architecture.pc: self.labels[label], "rsp": STACK, "sp": STACK, **registers}
        out.tick(registers, struct.pack(f"<{len(stack)}Q", *stack), **{"pid": PID, **values})

    def seen(self, *samples, **options):
        """What c2c makes of the last of some samples, each (label, registers[, stack]): the sampled access first.

        Of what may not have happened, nothing is given."""
        with self.recording(**options) as out:
            for time, sample in enumerate(samples, 1):
                self.tick(out, *sample, time=time)
        return [(access["origin"], access["op"], access["address"])
                for access in accesses() if access["time_ns"] == len(samples) and not access["conditional"]]

    def blamed(self, *samples):
        """The addresses that can have stalled the last of some samples, the likeliest first, but for the stack."""
        self.seen(*samples)
        return [access["address"] for access in accesses()
                if access["time_ns"] == len(samples) and access["may_stall"] and abs(access["address"] - STACK) > 4096]
