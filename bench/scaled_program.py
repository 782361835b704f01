"""A C++ server of any size, for `features`. It is compiled but never run: `scaled_recording` makes up its samples."""

import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

LINES_A_FILE = 2000
LOCKS_A_FUNCTION = 10

HEADER = """\
#pragma once
#include <pthread.h>

struct shard {
    pthread_mutex_t mutex;
    long entries;
    char name[16];
};

template <class Derived> struct counted {
    long uses;
    Derived *next;
};
"""

COUNTERS = """
struct counters_{n} {{
    long hits;
    long misses;
}};
extern counters_{n} totals_{n}[512];
"""

COUNTING = """
counters_{n} totals_{n}[512];

extern "C" void hit_{n}(counters_{n} *own)
{{
    __atomic_fetch_add(&own->hits, 1, __ATOMIC_RELAXED);
}}

extern "C" void miss_{n}(counters_{n} *own)
{{
    __atomic_fetch_add(&own->misses, 1, __ATOMIC_RELAXED);
}}
"""

LOCKING = """
extern "C" void insert_{n}(shard *shard)
{{
    pthread_mutex_lock(&shard->mutex);
    shard->entries += {n} + 1;
    pthread_mutex_unlock(&shard->mutex);
}}
"""

CLASS = """
class session_{n} : public counted<session_{n}> {{
    long state[{n} % 5 + 1];
public:
    void step();
}};

void session_{n}::step() {{ state[0] += next->uses + {n}; }}
"""

FILLER = """
long audit_{n}(const long *values, long count)
{{
    long sum = totals_{counters}[0].hits;
    for (long at = 0; at < count; at++) {{
        sum += values[at] * {n};
        sum ^= sum >> 7;
    }}
    return sum;
}}
"""


def write_sources(directory: Path, counters: int, locks: int, classes: int, lines: int) -> list[Path]:
    """A tenth of the `lines` are in the file that has the contended code. The classes come on top of them."""
    def filler(first: int, count: int) -> str:
        step = FILLER.count("\n")
        return "".join(FILLER.format(n=n, counters=n // step % counters) for n in range(first, first + count, step))

    (directory / "server.h").write_text(HEADER + "".join(COUNTERS.format(n=n) for n in range(counters)))
    texts = {"server.cc": "".join([
        f"shard shards[{locks}];\n", filler(0, lines // 10), *(COUNTING.format(n=n) for n in range(counters)),
        *(LOCKING.format(n=n) for n in range(locks // LOCKS_A_FUNCTION)), *(CLASS.format(n=n) for n in range(classes)),
        "\nint main() {}\n"])}
    for first in range(lines // 10, lines, LINES_A_FILE):
        texts[f"audit_{first}.cc"] = filler(first, LINES_A_FILE)
    for name, text in texts.items():
        (directory / name).write_text('#include "server.h"\n' + text)
    return [directory / name for name in texts]


def build(directory: Path, counters: int, locks: int, classes: int, lines: int) -> Path:
    """In a directory of its own, which is a git repository for `c2c fix`."""
    home = directory / f"server-{counters}-{locks}-{classes}-{lines}"
    program = home / "server"
    if program.exists():
        return program

    def run(*command: str | Path) -> None:
        subprocess.run(command, cwd=home, check=True)

    home.mkdir(exist_ok=True)
    sources = write_sources(home, counters, locks, classes, lines)
    run("git", "init", "-q")
    run("git", "add", "server.h", *sources)
    run("git", "-c", "user.name=bench", "-c", "user.email=bench@localhost", "commit", "-qm", "Add it", "--allow-empty")
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(lambda source: run("g++", "-g", "-c", "-O1" if source == sources[0] else "-O0", source), sources))
    run("g++", "-o", program, *(source.with_suffix(".o") for source in sources))
    return program
