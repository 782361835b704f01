// A finding's cost over time, and its CPUs.

const MOST_CPUS_BY_DEFAULT = 128;

function timeline(finding) {
  const peak = largest(finding.timeline);
  if (!peak || !report.duration_ns)
    return section("Cost over time", null, html("p.faint", {}, "Not known for this finding."));
  const time = (step) => `${Number(((report.duration_ns / 1e9) * (step / finding.timeline.length)).toPrecision(3))} s`;
  const words = `The highest step holds ${percent(peak)} of the run's ${report.cost_name}.`;
  const bars = finding.timeline.map((value, step) =>
    html("span", {
      style: `height:${(100 * value) / peak}%`,
      title: `${time(step)} to ${time(step + 1)}: ${percent(value)}`,
    }),
  );
  return section(
    "Cost over time",
    null,
    html("div.timeline", { role: "img", "aria-label": words }, bars),
    html(
      "div.axis.faint.small",
      {},
      [0, bars.length / 2, bars.length].map((step) => html("span", {}, time(step))),
    ),
    html("p.faint.small", {}, words),
  );
}

// `level` is "cpus" or "nodes". CPUs stand in the order of their nodes.
function tallyPairs(findings, level) {
  const nodes = new Map();
  const cells = new Map();
  for (const pair of findings.flatMap((finding) => finding.cpu_pairs)) {
    if (pair[level].includes(null)) continue;
    pair[level].forEach((id, side) => nodes.set(id, pair.nodes[side]));
    const ends = [Math.min(...pair[level]), Math.max(...pair[level])];
    cells.set(`${ends}`, { ends, count: pair.count + (cells.get(`${ends}`)?.count ?? 0) });
  }
  const ids = [...nodes.keys()].sort((a, b) => nodes.get(a) - nodes.get(b) || a - b);
  return { ids, nodes, cells: [...cells.values()].sort((a, b) => b.count - a.count) };
}

function drawMatrix({ ids, nodes, cells }, level) {
  const noun = level === "cpus" ? "CPU" : "node";
  const margin = 30;
  const step = Math.min(72, 448 / ids.length);
  const side = step * ids.length;
  const gap = step > 6 ? 1 : 0;
  const at = new Map(ids.map((id, index) => [id, margin + index * step]));
  const describe = ({ ends: [a, b], count }) =>
    `${a === b ? `within ${noun} ${a}` : `${noun}s ${a} and ${b}`} (${numbers.format(count)})`;
  const square = (cell, row, column) => {
    const strength = 0.15 + (0.85 * cell.count) / cells[0].count;
    const [x, y] = [at.get(column), at.get(row)];
    return [
      svg(
        "rect",
        { class: "cell", x, y, width: step - gap, height: step - gap, opacity: strength },
        svg("title", {}, describe(cell)),
      ),
      step > 44 &&
        svg(
          "text",
          { class: strength > 0.7 ? "count strong" : "count", x: x + step / 2, y: y + step / 2 + 4 },
          cell.count,
        ),
    ];
  };
  const squares = cells.flatMap((cell) => [
    square(cell, ...cell.ends),
    cell.ends[0] !== cell.ends[1] && square(cell, cell.ends[1], cell.ends[0]),
  ]);
  const labels = ids
    .filter((_, index) => index % Math.ceil(28 / step) === 0)
    .map((id) => [
      svg("text", { x: at.get(id) + step / 2, y: margin - 7, "text-anchor": "middle" }, id),
      svg("text", { x: margin - 6, y: at.get(id) + step / 2 + 4, "text-anchor": "end" }, id),
    ]);
  const borders = ids
    .filter((id, index) => level === "cpus" && index && nodes.get(id) !== nodes.get(ids[index - 1]))
    .map((id) => [
      svg("line", { x1: at.get(id), x2: at.get(id), y1: margin, y2: margin + side }),
      svg("line", { y1: at.get(id), y2: at.get(id), x1: margin, x2: margin + side }),
    ]);
  const words = `How often a line was sampled on one ${noun} and next on the other. Most often: ${cells.slice(0, 3).map(describe).join(", ")}.`;
  const size = margin + side + 8;
  return [
    svg(
      "svg",
      { class: "matrix", width: size, viewBox: `0 0 ${size} ${size}`, role: "img", "aria-label": words },
      svg("rect", { class: "ground", x: margin, y: margin, width: side - gap, height: side - gap }),
      squares,
      labels,
      borders,
    ),
    html("p.faint.small", {}, words, borders.length > 0 && " The lines divide NUMA nodes."),
  ];
}

const matrixChoice = { nodes: report.cpu_count > MOST_CPUS_BY_DEFAULT, all: false };

function matrixSection(finding) {
  const area = html("div");
  const draw = () => {
    const level = matrixChoice.nodes ? "nodes" : "cpus";
    const tally = tallyPairs(matrixChoice.all ? report.findings : [finding], level);
    area.replaceChildren(
      ...(tally.cells.length ? drawMatrix(tally, level) : [html("p.faint", {}, "The recording does not tell.")]),
    );
  };
  const toggle = (key, words) =>
    html(
      "button",
      {
        "aria-pressed": `${matrixChoice[key]}`,
        onclick: (event) => {
          matrixChoice[key] = !matrixChoice[key];
          event.currentTarget.setAttribute("aria-pressed", matrixChoice[key]);
          draw();
        },
      },
      words,
    );
  draw();
  return section(
    "Who shares with whom",
    [toggle("nodes", "By node"), report.findings.length > 1 && toggle("all", "All findings")],
    area,
  );
}
