"""The rarer shapes of perf.data: compressed, a directory, and samples with every field."""

import ctypes
from pathlib import Path

from . import pebs
from .perfdata import CONTEXT_USER, Event, Feature, Field, Machine, Record, Writer


class Zstd:
    """One stream that is flushed and never ended, as perf writes it."""

    class Buffer(ctypes.Structure):
        _fields_ = [("bytes", ctypes.c_char_p), ("size", ctypes.c_size_t), ("position", ctypes.c_size_t)]

    def __init__(self):
        self.library = ctypes.CDLL("libzstd.so.1")
        self.library.ZSTD_createCCtx.restype = ctypes.c_void_p
        self.context = ctypes.c_void_p(self.library.ZSTD_createCCtx())

    def __del__(self):
        self.library.ZSTD_freeCCtx(self.context)

    def compress(self, raw):
        room = ctypes.create_string_buffer(2 * len(raw) + 128)
        source, target = self.Buffer(raw, len(raw)), self.Buffer(ctypes.cast(room, ctypes.c_char_p), len(room))
        flush = 1
        assert self.library.ZSTD_compressStream2(self.context, ctypes.byref(target), ctypes.byref(source), flush) == 0
        return room[:target.position]


class CompressedWriter(Writer):
    """Compresses what is written after `compress` is called, in pieces that take no notice of records."""

    kind = None

    def compress(self, kind=Record.COMPRESSED, piece=1000):
        self.feature(Feature.COMPRESSED, self.pack("5I", 0, 1, 1, 10, 1 << 20))
        self.kind, self.piece, self.stream = kind, piece, Zstd()

    def write(self, raw):
        if not self.kind:
            return super().write(raw)
        for at in range(0, len(raw), self.piece):
            body = self.stream.compress(raw[at:at + self.piece])
            if self.kind == Record.COMPRESSED2:
                body = self.words([len(body)]) + body + bytes(-len(body) % 8)
            self.file.write(self.pack("IHH", self.kind, 0, 8 + len(body)) + body)

    def finish_round(self):
        self.file.write(self.pack("IHH", Record.FINISHED_ROUND, 0, 8))


def write_compressed(path, kind, order="<", pipe=False, **shape):
    """The recording of pebs.write, compressed."""
    workload = pebs.Workload(**shape)
    machine = Machine.even(workload.cpus, workload.nodes)
    with CompressedWriter(path, pebs.events(workload.callchains), machine, order, pipe) as out:
        out.compress(kind)
        workload.write_process(out)
        pebs.write_samples(out, workload)
    return path


def write_directory(path, files=3, kind=None, **shape):
    """The recording of pebs.write, as `perf record --threads` leaves it. The mappings are in the last file."""
    workload = pebs.Workload(**shape)
    Path(path).mkdir()
    with CompressedWriter(f"{path}/data", pebs.events(), Machine.even(workload.cpus, workload.nodes)) as out:
        out.feature(Feature.DIR_FORMAT, out.words([1]))
        out.finish_round()
        header, buffers = out.file, []
        out.write = buffers.append
        pebs.write_samples(out, workload)
        del out.write
        for number in range(files):
            with open(f"{path}/data.{number}", "wb") as out.file:
                if kind:
                    out.compress(kind)
                out.write(b"".join(buffers[number::files]))
                if number == files - 1:
                    workload.write_process(out)
        out.file = header
    return path


def event_with(fields, **others):
    """An event whose fields of varying size are those that `filling` fills."""
    hardware_index, group_with_everything = 1 << 17, 0x1F
    return Event("cpu/mem-loads/P", fields, read_format=group_with_everything, branch_type=hardware_index | 8,
                 regs_user=0b10101, stack_user=64, regs_intr=0b11, **others)


def filling(out):
    """Keywords for Writer.sample that put something in each field that c2c steps over."""
    noise = 0x5A5A_5A5A_5A5A_5A5A
    return dict(
        read=out.words([2, noise, noise, noise, 1, noise, noise, 1, noise]), callchain=[CONTEXT_USER, noise, noise],
        raw=out.pack("I", 12) + b"\x5a" * 12, branch_stack=out.words([2] + [noise] * 7),
        regs_user=out.words([2] + [noise] * 3), stack_user=out.words([16, noise, noise, 8]),
        regs_intr=out.words([2, noise, noise]), aux=out.words([8, noise]), stream_id=noise, transaction=noise,
        cgroup=noise, data_page_size=noise, code_page_size=noise)


EVERY_FIELD = Field(sum(Field)) & ~Field.WEIGHT
