"""The benchmarks that scripts/bench runs.

Each module but `harness` is one: its docstring's first line describes it, and its `run(bench)` prints its figures.
If it has options of its own, its `add_options(group)` adds them.
"""
