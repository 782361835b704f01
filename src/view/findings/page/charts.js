// A finding's cost over time, and its CPUs.

const MOST_CPUS_BY_DEFAULT = 128;
const FAINTEST_CELL = 0.15;
const LETTER_WIDTH = 6.8; // of a label, in pixels

// Seconds since the recording's first sample, as --time takes them, to a step's width or better.
function axisTime(step, steps) {
  const width = report.duration_ns / 1e9 / steps;
  const decimals = Math.min(Math.max(Math.ceil(-Math.log10(width)), 0), 9);
  return `${Number((report.start_ns / 1e9 + width * step).toFixed(decimals))} s`;
}

function timeline(finding) {
  const series = [
    { name: "Cost", kind: "cost", steps: finding.timeline, whole: `the run's ${report.cost_name}` },
    { name: "Asleep", kind: "asleep", steps: finding.lock?.timeline ?? [], whole: "the time running or on locks" },
  ].filter(({ steps }) => largest(steps) > 0);
  const title = series.some(({ kind }) => kind === "asleep") ? "Cost and wait over time" : "Cost over time";
  if (!series.length || !report.duration_ns)
    return section(title, null, html("p.faint", {}, "Not known for this finding."));
  const count = finding.timeline.length;
  const position = (seconds) => (100 * (seconds * 1e9 - report.start_ns)) / report.duration_ns;
  const band = ({ from_seconds, to_seconds }) =>
    html("i", { style: `left:${position(from_seconds)}%;right:${100 - position(to_seconds)}%` });
  const chart = ({ name, kind, steps, whole }) => {
    const peak = largest(steps);
    const words = `${name}: the highest step holds ${percent(peak)} of ${whole}.`;
    const bar = (value, step) =>
      html("span", {
        style: `height:${(100 * value) / peak}%`,
        title: `${axisTime(step, count)} to ${axisTime(step + 1, count)}: ${percent(value)}`,
      });
    return [
      html("p.faint.small", {}, words),
      html(`div.timeline.${kind}`, { role: "img", "aria-label": words }, finding.bursts.map(band), steps.map(bar)),
    ];
  };
  const ticks = [0, 1, 2, 3, 4].map((quarter) => html("span", {}, axisTime((count * quarter) / 4, count)));
  return section(title, null, series.map(chart), html("div.axis.faint.small", {}, ticks));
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
