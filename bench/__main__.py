"""Runs the named benchmarks, or all. Measure on an idle machine."""

import argparse
import importlib
import os
import pkgutil
import tempfile
from pathlib import Path

from .harness import ROOT, Bench, cap_memory

NO_BENCHMARKS = ("__main__", "harness", "scaled_program", "scaled_recording", "servers")


def main() -> None:
    found = pkgutil.iter_modules([str(ROOT / "bench")])
    names = [module.name for module in found if module.name not in NO_BENCHMARKS]
    modules = {name: importlib.import_module(f"bench.{name}") for name in names}
    titles = {name: str(module.__doc__).splitlines()[0] for name, module in modules.items()}
    parser = argparse.ArgumentParser(
        prog="scripts/bench", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter,
        epilog="benchmarks:\n" + "".join(f"  {name:12}{title}\n" for name, title in titles.items()))
    parser.add_argument("names", nargs="*", metavar="NAME")
    parser.add_argument("--data", type=Path, metavar="DIR", help="keep the generated files here, and use them again")
    parser.add_argument("--runs", type=int, default=5, help="how many runs a median is taken of (default: 5)")
    for name, module in modules.items():
        if hasattr(module, "add_options"):
            module.add_options(parser.add_argument_group(f"options of {name}"))
    options = parser.parse_args()
    if unknown := set(options.names) - set(names):
        parser.error(f"no such benchmark: {', '.join(sorted(unknown))}")
    if options.runs < 1:
        parser.error("--runs must be at least 1")

    c2c = Path(os.environ.get("C2C", ROOT / "build" / "c2c")).resolve()
    cap_memory()
    for name in options.names or names:
        with tempfile.TemporaryDirectory(prefix="c2c-bench-") as scratch:
            data = (options.data or Path(scratch)).resolve()
            data.mkdir(parents=True, exist_ok=True)
            print(f"## {name}: {titles[name]}\n", flush=True)
            modules[name].run(Bench(c2c, data, options.runs, options))


if __name__ == "__main__":
    main()
