"""The programs in tests/workloads/managed: what each one's first lines state, building it, and judging its report."""

import functools
import json
import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

DIRECTORY = Path(__file__).resolve().parents[1] / "workloads" / "managed"
JARS = Path("/usr/share/java")
ASSEMBLIES = ["Private.CoreLib", "Runtime", "Console", "Threading", "Threading.Thread", "Runtime.InteropServices",
              "Collections.Concurrent", "Threading.ThreadPool"]


@dataclass(frozen=True)
class Managed:
    source: Path
    verdict: str | None  # None for a control; "any" where both kinds of sharing are there
    names: tuple
    flags: tuple  # that the JVM needs for it
    jars: tuple

    @property
    def name(self):
        return self.source.stem

    @property
    def has_twin(self):
        return "ixed" in self.source.read_text()

    def build_java(self, directory):
        """The class path. Every JDK from 11 on can run the classes."""
        classes = Path(directory, f"{self.name}-classes").resolve()
        path = os.pathsep.join(map(str, [classes, *self.jars]))
        if not classes.exists():
            subprocess.run(["javac", "-J-XX:TieredStopAtLevel=1", "--release", "11", "-cp", path, "-d", classes,
                            self.source, DIRECTORY / "Workers.java"], check=True)
        return path

    def java_command(self, directory, java="java", flags=None, percent=100):
        return [java, *(self.flags if flags is None else flags), f"-Dpercent={percent}", "-cp",
                self.build_java(directory), self.name]

    def dotnet_command(self, directory, root):
        """Compiles with the SDK's own compiler, which needs no project and no network."""
        program = Path(directory, f"{self.name}.dll").resolve()
        framework = max(Path(root).glob("shared/Microsoft.NETCore.App/*"))
        if not program.exists():
            subprocess.run([Path(root, "dotnet"), max(Path(root).glob("sdk/*/Roslyn/bincore/csc.dll")), "-nologo",
                            "-optimize", f"-out:{program}", self.source,
                            *(f"-r:{framework}/System.{name}.dll" for name in ASSEMBLIES)], check=True)
            program.with_suffix(".runtimeconfig.json").write_text(json.dumps(
                {"runtimeOptions": {"framework": {"name": "Microsoft.NETCore.App", "version": framework.name}}}))
        return ["env", "DOTNET_PerfMapEnabled=1", Path(root, "dotnet"), program]

    def missing(self, report):
        """What the report lacks of the verdict and the names. A program of the project's own has one problem, so all
        must be in the first finding; a library's may be spread over several."""
        findings = report["findings"][:None if self.jars or self.verdict == "any" else 1]
        given = set().union(*(names_in(finding) for finding in findings if self.verdict in ("any", finding["verdict"])))
        return sorted(set(self.names) - given)


def names_in(finding):
    """The pattern, each field with its class, and the words of each function."""
    title = finding["object"]["type"] or finding["object"]["title"].split()[0]
    classes = [re.split(r"[.$]", name)[-1] for name in title.split(", ")]
    names = {finding["fix"]["pattern"]}
    for access in finding["accesses"]:
        field = access["field"] or ""
        names |= {field, *(name + "." * (field[:1] != "[") + field for name in classes)}
        names |= set(re.findall(r"\w+", access["function"] or ""))
    return names


@functools.cache
def managed_workloads(suffix=".java", folder="managed"):
    found = {}
    for source in sorted(DIRECTORY.with_name(folder).glob(f"*{suffix}")):
        stated = {key: words.split() for key, words in re.findall(r"^// (\w+): (.*)", source.read_text(), re.M)}
        if "expect" in stated:
            verdict, *names = stated["expect"]
            found[source.stem] = Managed(source, None if verdict == "none" else verdict, tuple(names),
                                         tuple(stated.get("flags", [])),
                                         tuple(JARS / f"{jar}.jar" for jar in stated.get("jar", [])))
    return found
