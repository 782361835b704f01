"""The programs in tests/workloads: what each one's first line states, and building it."""

import functools
import os
import re
import shutil
import subprocess
from dataclasses import dataclass, replace
from pathlib import Path

DIRECTORY = Path(__file__).resolve().parents[1] / "workloads"
LANGUAGES = {".c": "C", ".cc": "C++", ".rs": "Rust", ".go": "Go"}
CXX = {"gcc": "g++", "clang": "clang++"}


@dataclass(frozen=True)
class Build:
    """How to compile. Rust and Go have one compiler and one kind of executable each, and are always optimised."""

    compiler: str = "gcc"
    level: int = 2
    pie: bool = True

    def __str__(self):
        return f"{self.compiler}-O{self.level}{'' if self.pie else '-no-pie'}"


ALL_BUILDS = [Build(compiler, level, pie) for compiler in CXX for level in (2, 0) for pie in (True, False)]


def crate_flags(crate, directory):
    """Builds Debian's package of a crate, and gives what rustc needs to use it."""
    project = directory / f"crate-{crate}"
    (project / "src").mkdir(parents=True, exist_ok=True)
    (project / "src" / "lib.rs").touch()
    (project / "Cargo.toml").write_text(f'[package]\nname = "user"\nversion = "0.1.0"\n[dependencies]\n{crate} = "*"\n'
                                        "[profile.release]\ndebug = true\n[workspace]\n")
    subprocess.run(["cargo", "build", "-q", "--release", "--offline", "--target-dir", "target",
                    "--config", 'source.crates-io.replace-with="debian"',
                    "--config", 'source.debian.directory="/usr/share/cargo/registry"'], check=True, cwd=project)
    libraries = project / "target" / "release" / "deps"
    return ["-L", libraries, "--extern", f"{crate}={next(libraries.glob(f'lib{crate}-*.rlib'))}"]


@dataclass(frozen=True)
class Workload:
    source: Path
    verdict: str | None  # None for a control, which has no twin
    names: tuple

    @property
    def name(self):
        return self.source.stem

    @property
    def language(self):
        return LANGUAGES[self.source.suffix]

    @property
    def has_twin(self):
        return bool(self.verdict) and re.search(r"FIXED|APART|fixed|apart", self.source.read_text()) is not None

    def stated(self, key):
        """What a comment such as `// cost: 1` says, or None."""
        found = re.search(rf"^// {key}: (.*)", self.source.read_text(), re.M)
        return found[1] if found else None

    @property
    def stated_cost(self):
        """In percent, where it follows from arithmetic, and is too small to time."""
        return float(self.stated("cost")) if self.stated("cost") else None

    @property
    def builds(self):
        """Those that make a difference to it."""
        return ALL_BUILDS if self.language in ("C", "C++") else [Build()]

    def command(self, output, build=Build(), fixed=False):
        if self.language == "Rust":
            return ["rustc", "-O", "-g", "--edition=2021", *(["--cfg", "fixed"] * fixed), "-o", output, self.source]
        if self.language == "Go":
            helpers = [self.source.with_name(f"workload_{name}.go")
                       for name in ("scaled", "fixed" if fixed else "faulty")]
            return ["go", "build", "-o", output, self.source, *filter(Path.exists, helpers)]
        standard = "-std=c++20" if "<barrier>" in self.source.read_text() else "-std=c++17"
        compiler = [build.compiler] if self.language == "C" else [CXX[build.compiler], standard]
        return [*compiler, f"-O{build.level}", "-g", "-pthread", *(["-DFIXED"] * fixed),
                *(["-fPIE", "-pie"] if build.pie else ["-fno-PIE", "-no-pie"]),
                *(["-fopenmp"] * ("#pragma omp" in self.source.read_text())), "-o", output, self.source, "-lm",
                *(self.stated("link") or "").split()]

    def copied_to(self, directory):
        """The same program in a copy of all the workloads, where it may be changed."""
        shutil.copytree(DIRECTORY, directory, dirs_exist_ok=True)
        return replace(self, source=Path(directory).resolve() / self.source.relative_to(DIRECTORY))

    def can_build(self, build=Build()):
        return shutil.which(self.command("", build)[0]) is not None

    def build(self, directory, build=Build(), fixed=False, flags=()):
        """The program's path in `directory`. It is compiled unless it is there already, and newer than its source."""
        directory = Path(directory).resolve()
        output = directory / "".join([self.name, f"-{build}" * (len(self.builds) > 1), "-fixed" * fixed, *flags])
        if not output.exists() or output.stat().st_mtime < self.source.stat().st_mtime:
            environment = {"GOCACHE": str(directory / "go-cache"), "GO111MODULE": "off", **os.environ}
            flags = [*flags, *(crate_flags(self.stated("crate"), directory) if self.stated("crate") else [])]
            subprocess.run([*self.command(output, build, fixed), *flags], check=True, env=environment)
        return output


@functools.cache
def workloads(folder="."):
    """All of a folder, by name. Those of "hard" are shapes from real software, and take no scale."""
    found = {}
    for source in sorted((DIRECTORY / folder).iterdir()):
        stated = source.suffix in LANGUAGES and re.match(r"/[*/] expect: ([\w -]+)", source.read_text())
        if stated:
            verdict, *names = stated[1].split()
            found[source.stem] = Workload(source, None if verdict == "none" else verdict, tuple(names))
    return found


# False sharing that no layout mends, or no patch, and why.
NO_LAYOUT_MENDS = {name: "the work must be divided differently" for name in ("byte_marks", "matrix_columns")}
UNPATCHED = {
    "vec_of_mutex": "a wrapper changes the code that uses it",
    "scratch_slab": "its objects are cut from an untyped block, so no edit is proven harmless",
    **NO_LAYOUT_MENDS,
}
NEEDS_HEAP_LOG = {"scratch_slab", "recycled_blocks"}  # nothing in the source links the allocation to the data


def patchable():
    """The programs whose false sharing a patch should mend, by name."""
    return {name: workload for folder in (".", "hard", "light") for name, workload in workloads(folder).items()
            if workload.verdict in ("false-sharing", "mixed") and name not in UNPATCHED}
