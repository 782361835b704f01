"""Parsing the text of `perf c2c report --stdio` and `c2c report --stdio`, and comparing two such reports."""

import re
from dataclasses import dataclass, field

# The columns of the line table whose second header line is not unique, in order.
REPEATED = {"LclHitm": ["LclHitm", "LLC LclHitm"], "RmtHitm": ["RmtHitm", "RMT RmtHitm"], "Node": ["Node", "CPU nodes"]}
MEANS = {"rmt hitm", "lcl hitm", "rmt peer", "lcl peer", "load"}


@dataclass
class Line:
    """One cache line. Cells are strings, under the second line of their column's header."""

    cells: dict
    totals: list = field(default_factory=list)  # the Pareto's heading for it, without number and address
    rows: list = field(default_factory=list)  # of the Pareto; "graph" holds the lines of a row's call graph


@dataclass
class Report:
    summary: dict  # by label; counts are integers, percentages strings
    shared: dict
    details: dict  # lists of strings
    lines: list


def _sections(text):
    parts = re.split(r"^=+\n *(.*?) *\n=+\n", text, flags=re.M)
    return {title: body.splitlines() for title, body in zip(parts[1::2], parts[2::2])}


def _labelled(lines):
    values, label = {}, None
    for line in filter(str.strip, lines):
        name, value = (part.strip() for part in line.split(":", 1))
        label = name or label
        values.setdefault(label, []).append(value)
    return values


def _counts(lines):
    return {label: int(value) if value.isdigit() else value.replace("-nan", "0.0").replace("nan", "0.0")
            for label, [value] in _labelled(lines).items()}


def _columns(lines):
    """The names over the header's ruler of dots."""
    ruler = next(at for at, line in enumerate(lines) if line.startswith("# ."))
    names = []
    for dots in re.finditer(r"\.+", lines[ruler]):
        name = lines[ruler - 1][dots.start():dots.end()].strip()
        names.append(REPEATED[name][1] if name in names else name)
    return names


def _row(text, names):
    """perf fits the columns to each line anew, so the header does not tell where the cells are."""
    names = names[1:]
    *cells, nodes = re.split(r"  +", text.strip() + "  ", maxsplit=len(names) - 1)  # there may be no nodes
    return dict(zip(names, [*cells, " ".join(nodes.split())], strict=True), graph=[])


def _read_pareto(text, lines):
    columns, line, in_heading = _columns(text), None, False
    for row in text:
        if re.fullmatch(r"  -+", row):
            in_heading = not in_heading
        elif in_heading:
            number, *totals, address = row.split()
            line = lines[int(number)]
            assert address == line.cells.get("Address", address)
            line.totals = totals
        elif re.match(r" +[\d.]+% ", row):
            line.rows.append(_row(row, columns))
        elif row.strip() and not row.startswith("#"):
            line.rows[-1]["graph"].append(row.rstrip())


def parse(text):
    sections = _sections(text)
    table = sections.get("Shared Data Cache Line Table", [])
    rows = [row for row in table if row.strip() and not row.startswith("#")]
    columns = _columns(table) if rows else {}
    lines = [Line(dict(zip(columns, row.split(), strict=True))) for row in rows]
    if lines:
        _read_pareto(sections["Shared Cache Line Distribution Pareto"], lines)
    return Report(_counts(sections["Trace Event Information"]),
                  _counts(sections["Global Shared Cache Line Event Information"]),
                  _labelled(sections["c2c details"]), lines)


def _exact(cells, ignore):
    return {name: cell for name, cell in cells.items() if name not in MEANS and name not in ignore}


def assert_same(ours, perfs, ignore=()):
    """Every number must be equal, but for `PA cnt`, the order of ties and the columns in `ignore`. A mean may
    differ by 1. Takes the texts or the parsed reports."""
    ours, perfs = (parse(report) if isinstance(report, str) else report for report in (ours, perfs))
    ignore = {"Index", "PA cnt", "graph", *ignore}
    assert ours.summary == perfs.summary
    assert ours.shared == perfs.shared
    assert ours.details == perfs.details
    ranks = [[list(line.cells.values())[5] for line in report.lines] for report in (ours, perfs)]
    assert ranks[0] == ranks[1], "the lines are ordered by the displayed counter"

    def order(cells):
        return list(_exact(cells, ignore).values()), [int(cell) for name, cell in cells.items() if name in MEANS]

    for our, their in zip(*(sorted(report.lines, key=lambda line: order(line.cells)) for report in (ours, perfs))):
        assert _exact(our.cells, ignore) == _exact(their.cells, ignore)
        assert our.totals == their.totals
        assert [row["Offset"] for row in our.rows] == [row["Offset"] for row in their.rows], our.cells["Address"]
        for our_row, their_row in zip(sorted(our.rows, key=order), sorted(their.rows, key=order)):
            assert _exact(our_row, ignore) == _exact(their_row, ignore), our.cells["Address"]
            for name in MEANS & our_row.keys():
                assert abs(int(our_row[name]) - int(their_row[name])) <= 1, (our.cells["Address"], our_row, their_row)
