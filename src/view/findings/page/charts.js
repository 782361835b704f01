// A finding's cost over time, and its CPUs.

const MOST_CPUS_BY_DEFAULT = 128;
const FAINTEST_CELL = 0.15;
const LETTER_WIDTH = 6.8; // of a label, in pixels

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

// Each pair has one cell, below the diagonal, so the cells add up to the count of samples.
function drawMatrix({ ids, nodes, cells }, level, whose) {
  const noun = level === "cpus" ? "CPU" : "node";
  const margin = 52;
  const step = Math.min(64, 400 / ids.length);
  const side = step * ids.length;
  const gap = step > 6 ? 1 : 0;
  const at = new Map(ids.map((id, index) => [id, index * step]));
  const describe = ({ ends: [a, b], count }) =>
    `${a === b ? `within ${noun} ${a}` : `${noun}s ${a} and ${b}`} (${numbers.format(count)})`;
  const square = (cell) => {
    const strength = FAINTEST_CELL + ((1 - FAINTEST_CELL) * cell.count) / cells[0].count;
    const [x, y] = cell.ends.map((id) => at.get(id)).sort((a, b) => a - b);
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
          numbers.format(cell.count),
        ),
    ];
  };
  const ground = ids.map((id) =>
    svg("rect", { class: "ground", x: 0, y: at.get(id), width: at.get(id) + step - gap, height: step - gap }),
  );
  const labels = ids
    .filter((_, index) => index % Math.ceil(28 / step) === 0)
    .map((id) => [
      svg("text", { x: at.get(id) + step / 2, y: side + 14 }, id),
      svg("text", { class: "row", x: -6, y: at.get(id) + step / 2 + 4 }, id),
    ]);
  const bands = [...groupBy(ids, (id) => (level === "cpus" ? nodes.get(id) : null))].map(([node, own]) => {
    const [from, length] = [at.get(own[0]), own.length * step];
    const names = node === null ? [noun] : [`CPUs of node ${node}`, `node ${node}`, `n${node}`];
    const name = names.find((text) => (text.length + 1) * LETTER_WIDTH <= length);
    const fits = name !== undefined;
    return [
      fits && svg("text", { class: "band", x: from + length / 2, y: side + 32 }, name),
      fits && svg("text", { class: "band", transform: `translate(-38 ${from + length / 2}) rotate(-90)` }, name),
      from > 0 && svg("path", { d: `M${-margin} ${from}h18M0 ${from}H${from}V${side}m0 20v16` }),
    ];
  });
  const words =
    `${numbers.format(sum(cells.map((cell) => cell.count)))} of ${whose} came when another CPU was the last seen on ` +
    `their line. Most often: ${cells.slice(0, 3).map(describe).join(", ")}.`;
  const [width, height] = [margin + side + 8, side + 40];
  return [
    svg(
      "svg",
      { class: "matrix", width, viewBox: `${-margin} 0 ${width} ${height}`, role: "img", "aria-label": words },
      ground,
      cells.map(square),
      labels,
      bands,
    ),
    html(
      "div.scale.faint.small",
      { style: `--faintest:${FAINTEST_CELL}` },
      "0",
      html("span"),
      counted(cells[0].count, "sample"),
    ),
    html("p.faint.small", {}, words),
  ];
}

const matrixChoice = { nodes: report.cpu_count > MOST_CPUS_BY_DEFAULT, all: false };

function matrixSection(finding) {
  const area = html("div");
  const draw = () => {
    const level = matrixChoice.nodes ? "nodes" : "cpus";
    const findings = matrixChoice.all ? report.findings : [finding];
    const tally = tallyPairs(findings, level);
    const samples = counted(sum(findings.map((one) => one.samples)), "sample");
    const whose = `${findings.length > 1 ? "all findings'" : "the finding's"} ${samples}`;
    area.replaceChildren(
      ...(tally.cells.length ? drawMatrix(tally, level, whose) : [html("p.faint", {}, "The recording does not tell.")]),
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
