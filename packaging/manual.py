#!/usr/bin/env python3
"""Prints the man page: its template, with a section made from each command's --help.

Usage: manual.py TEMPLATE [C2C]

A cross build cannot run C2C, so its page has no such sections.
"""

import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

OPTION = re.compile(r"^  (?:(-\w), | {4})(--[\w-]+)(\S*| \S+)(?: {2,}|\n)((?:.|\n {8})*)", re.M)


def help_of(*command: str) -> str:
    return subprocess.run([*command, "--help"], check=True, stdout=subprocess.PIPE, text=True).stdout


def escape(text: str) -> str:
    text = text.replace("\\", r"\e").replace("-", r"\-").replace("'", r"\(aq")
    return re.sub(r"^\.", r"\\&.", re.sub(r"`([^`]+)`", r"\\fB\1\\fR", text), flags=re.M)


def options(block: str) -> Iterator[str]:
    for letter, name, value, description in OPTION.findall(block):
        names = ", ".join(rf"\fB{escape(word)}\fR" for word in (letter, name) if word)
        yield f".TP\n{names}\\fI{escape(value)}\\fR\n{escape(' '.join(description.split()))}"


def section(name: str, text: str) -> Iterator[str]:
    usage, *blocks = text.removeprefix("Usage: ").strip().split("\n\n")
    yield f".SH C2C {name.upper()}\n\\fB{escape(usage)}\\fR"
    for block in blocks:
        title, _, body = block.partition("\n")
        if re.fullmatch(r"[\w ]+:", title):
            yield f".SS {title[:-1]}"
            block = body
        if OPTION.match(block):
            yield from options(block)
        elif re.search("^ ", block, re.M):
            yield f".PP\n.EX\n{escape(block)}\n.EE"
        else:
            yield f".PP\n{escape(block)}"


def commands(c2c: str) -> Iterator[str]:
    listed = re.findall(r"^  (\w+) +(.*)", help_of(c2c).split("Commands:\n")[1].split("\n\n")[0], re.M)
    yield ".SH COMMANDS"
    yield from (f".TP\n.B {name}\n{escape(summary)}" for name, summary in listed)
    for name, _ in listed:
        yield from section(name, help_of(c2c, name))


def main() -> None:
    template, *c2c = sys.argv[1:]
    lines = commands(str(Path(c2c[0]).absolute())) if c2c else []
    print(Path(template).read_text().replace("@SECTIONS@\n", "".join(line + "\n" for line in lines)), end="")


if __name__ == "__main__":
    main()
