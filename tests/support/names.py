"""What symbols/ says of a binary, through build/tests/describe, and two other opinions: pahole's and gcc's."""

import re
import struct
import subprocess
from collections import Counter, defaultdict
from pathlib import Path
from typing import NamedTuple


class Access(NamedTuple):
    """What is unknown is "-". The type of an array's element ends in "[]"."""

    address: int
    function: str
    position: str
    instruction: str
    type: str
    path: str
    offset: str
    reach: str
    variable: str


def output(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, errors="replace", **options).stdout


class Describer:
    def __init__(self, c2c):
        self.program = Path(c2c).parent / "tests" / "describe"

    def rows(self, *arguments, **options):
        return [line.split("\t") for line in output(self.program, *map(str, arguments), **options).splitlines()]

    def accesses(self, binary, *arguments, **options):
        return [Access(int(row[0], 16), *row[1:]) for row in self.rows("accesses", binary, *arguments, **options)]

    def layouts(self, binary, **options):
        """For each name, the layouts that go by it. One is a size and a set of (member, first bit, bits)."""
        found = defaultdict(lambda: defaultdict(set))
        for number, name, size, member, offset, length, bit, bits in self.rows("layouts", binary, **options):
            members = found[name.split()[-1] if name.startswith(("struct ", "union ")) else name][number, int(size)]
            if member != "-":
                members.add((member, 8 * int(offset) + int(bit), int(bits) or 8 * int(length)))
        return {name: [(size, members) for (_, size), members in each.items()] for name, each in found.items()}


PAHOLE_TYPE = re.compile(r"^(?:struct|class|union) (\w+) [^\n]*\{\n(.*?)^\}", re.M | re.S)
PAHOLE_MEMBER = re.compile(r"^\t(?!\t|/\*)(.*?)(?::(\d+))?(?: __attribute__\S+)*;"
                           r" +/\* +(\d+)(?:: *(\d+))? +(\d+) \*/", re.M)


def pahole_layouts(debug_file):
    """(name, size, members) of each type, in the form of Describer.layouts. pahole gives no size for a union."""
    for name, body in PAHOLE_TYPE.findall(output("pahole", debug_file, stderr=subprocess.DEVNULL)):
        members = set()
        for declaration, bits, offset, bit, length in PAHOLE_MEMBER.findall(body):
            member = re.search(r"\(\*+([\w.]+)[\[)]", declaration) or re.search(r"([\w.]+)(\[\d*\])*$", declaration)
            if member:
                members.add((member[1], 8 * int(offset) + int(bit or 0), int(bits or 8 * int(length))))
        size = re.search(r"^\t/\* size: (\d+)", body, re.M)
        yield name, size and int(size[1]), members


def compare_layouts(ours, debug_file):
    """The number of types and of members that agree with pahole, and the names of the types that do not."""
    types, members, different = 0, 0, []
    for name, size, theirs in pahole_layouts(debug_file):
        if any(mine == theirs and size in (None, my_size) for my_size, mine in ours.get(name, [])):
            types, members = types + 1, members + len(theirs)
        elif name in ours:
            different.append(name)
    return types, members, different


def without_groups(text):
    text = text.replace("->", ".")
    while (shorter := re.sub(r"\([^()]*\)|\[[^\[\]]*\]|<[^<>]*>", "@", text)) != text:
        text = shorter
    return text


def annotated_fields(line):
    """The fields in -fverbose-asm's comment on a memory operand: ["next", "count"] for `p_3->next.count`."""
    code, _, comment = line.partition("\t#")
    operands, remarks = without_groups(code).split(","), without_groups(comment).split(",")
    in_memory = [remark for operand, remark in zip(operands, remarks) if "@" in operand]
    if len(operands) != len(remarks) or len(in_memory) != 1 or code.startswith("\tlea"):
        return []
    return [field for field in re.findall(r"\.([A-Za-z_]\w*)", in_memory[0]) if field != "D"]


def build_annotated(compiler, source, library, *flags):
    """Builds a library with gcc or g++, and returns the fields that the compiler means at each address."""
    lines, fields = [], []
    for line in output(compiler, "-g", "-fPIC", "-fverbose-asm", "-S", "-o", "-", source, *flags).splitlines():
        if re.match(r"\t[a-z]", line) and (named := annotated_fields(line)):
            lines.append(f'.Lprobe{len(fields)}:\n.pushsection .probes, ""\n.quad .Lprobe{len(fields)}\n.popsection')
            fields.append(named)
        lines.append(line)
    output(compiler, "-shared", "-x", "assembler", "-o", library, "-", input="\n".join(lines) + "\n")
    output("objcopy", f"--dump-section=.probes={library}.probes", library)
    addresses = struct.iter_unpack("<Q", Path(f"{library}.probes").read_bytes())
    return {address: named for (address,), named in zip(addresses, fields)}


def judge(access, fields):
    """Either may stop sooner than the other: c2c at a union or a library's leaf, gcc at a struct that it copies."""
    ours = re.findall(r"[A-Za-z_]\w*", access.path)
    if access.type == "-":
        return "untyped"
    if ours and (ours[-1] in fields or fields[-1] in ours):
        return "same"
    return "no field" if not ours or all(field.startswith("_") for field in fields) else "different"


def compare_fields(accesses, meant):
    """How many accesses got each verdict of `judge`, and those that differ."""
    judged = [(judge(access, meant[access.address]), access) for access in accesses if access.address in meant]
    return Counter(verdict for verdict, _ in judged), [access for verdict, access in judged if verdict == "different"]
