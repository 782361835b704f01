// Draws the findings page from the JSON in #data. Names come from a recording, so they only ever become text
// nodes and attribute values. Only the chosen finding is drawn, which keeps a long list quick.
"use strict";

const { report, summary, evidence, verdicts, sources, shared } = JSON.parse(document.getElementById("data").textContent);
const SHOWN_THREAD_ROWS = 12;
const SHOWN_FIELD_ROWS = 4;
const CHARACTERS_A_LINE = 136; // of the drawing, in a wide window
const SHOWN_SOURCE_LINES = 12;
const SHOWN_STACKS = 5;
const TABLE_PAGE = 200;
const MOST_CPUS_BY_DEFAULT = 128;

// Elements and words

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value !== null && value !== false) node.setAttribute(name, value);
  }
  for (const child of children.flat(2)) if (child || child === 0) node.append(child);
  return node;
}

// `tag` may carry classes, as in "div.card.warning".
function html(tag, attributes = {}, ...children) {
  const [name, ...classes] = tag.split(".");
  return fill(document.createElement(name), { class: classes.join(" ") || null, ...attributes }, children);
}

function svg(name, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", name), attributes, children);
}

function section(title, controls, ...children) {
  return html("section", {}, html("div.bar", {}, html("h3", {}, title), controls), ...children);
}

const numbers = new Intl.NumberFormat("en");
const collator = new Intl.Collator("en", { numeric: true });
const counted = (count, noun) => `${numbers.format(count)} ${noun}${count === 1 ? "" : "s"}`;
const basename = (path) => path.slice(path.lastIndexOf("/") + 1);
const share = (finding) => (finding.stores_alone ? finding.store_percent : finding.cost_percent);
const shareName = (finding) => (finding.stores_alone ? "sampled stores" : report.cost_name);
const byteRange = (first, size) => (size > 1 ? `${first}–${first + size - 1}` : `${first}`);
const largest = (values) => values.reduce((a, b) => Math.max(a, b), 0);
const costliest = (items) => [...items].sort((a, b) => b.cost_percent - a.cost_percent);

function percent(value) {
  if (value > 0 && value < 0.05) return "<0.1%";
  return `${value.toFixed(value > 0 && value < 9.95 ? 1 : 0)}%`;
}

function place(code) {
  const where = code.file ? `${basename(code.file)}${code.line ? `:${code.line}` : ""}` : code.binary;
  if (code.function) return where ? `${code.function}, ${where}` : code.function;
  return code.file ? where : [where, code.binary_offset].filter(Boolean).join("+") || "unknown code";
}

function operation(access) {
  if (access.atomic && access.writes) return "atomic write";
  if (access.writes) return access.reads ? "read, write" : "write";
  return access.reads ? "read" : "unknown";
}

function meter(value, most) {
  return html("span.meter", {}, html("span", { style: `width:${(100 * value) / (most || 1)}%` }));
}

// Advice marks names with backticks.
function withCode(text) {
  return text.split("`").map((part, index) => (index % 2 ? html("code", {}, part) : part));
}

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return groups;
}

// Tables

// A column has a title and a value to sort by, and may have a `kind` (its class) and `show`. Rows are made as they
// are scrolled to.
class Table {
  constructor(name, columns, items, { decorate = () => {}, words = () => "", changed = () => {} } = {}) {
    Object.assign(this, { columns, decorate, changed, order: null, wanted: () => true });
    this.entries = items.map((item) => {
      const values = columns.map((column) => column.value(item) ?? "");
      return { item, values, text: `${values.filter((value) => typeof value === "string").join(" ")} ${words(item)}`.toLowerCase() };
    });
    this.filter = html("input", { type: "search", placeholder: `Filter ${name}`, "aria-label": `Filter ${name}`, oninput: () => this.update() });
    this.count = html("span.faint.small", { role: "status" });
    this.heads = columns.map((column, index) =>
      html("th", { scope: "col", class: column.kind === "number" && "number" }, html("button", { onclick: () => this.sortBy(index) }, column.title)));
    this.body = html("tbody");
    this.node = html("div.scroll.table", { onscroll: () => this.scrolled() },
      html("table", { "aria-label": name }, html("thead", {}, html("tr", {}, this.heads)), this.body));
  }

  sortBy(index) {
    const first = this.columns[index].descending ? -1 : 1;
    this.order = { index, sign: this.order?.index === index ? -this.order.sign : first };
    this.heads.forEach((head) => head.removeAttribute("aria-sort"));
    this.heads[index].setAttribute("aria-sort", this.order.sign > 0 ? "ascending" : "descending");
    this.update();
  }

  update() {
    const terms = this.filter.value.toLowerCase().split(/\s+/);
    this.shown = this.entries.filter((entry) => this.wanted(entry.item) && terms.every((term) => entry.text.includes(term)));
    if (this.order) {
      const { index, sign } = this.order;
      const compare = (a, b) => (typeof a === "number" ? a - b : collator.compare(a, b));
      this.shown.sort((a, b) => sign * compare(a.values[index], b.values[index]));
    }
    this.count.textContent = this.shown.length < this.entries.length ? `${this.shown.length} of ${this.entries.length}` : "";
    this.body.replaceChildren();
    this.node.scrollTop = 0;
    this.rowAt(0);
    this.changed();
    return this;
  }

  scrolled() {
    if (this.node.scrollTop + 3 * this.node.clientHeight > this.node.scrollHeight) this.rowAt(this.body.rows.length);
  }

  rowAt(position) {
    if (position >= this.body.rows.length)
      for (const entry of this.shown.slice(this.body.rows.length, position + TABLE_PAGE)) this.body.append(this.row(entry));
    return this.body.rows[position];
  }

  row({ item, values }) {
    const cells = this.columns.map((column, index) =>
      html("td", { class: column.kind ?? null }, column.show ? column.show(item) : values[index]));
    const row = html("tr", {}, cells);
    this.decorate(row, item);
    return row;
  }
}

// The line's bytes against the threads

function span(tag, first, size, title, text) {
  const scale = 100 / report.line_size;
  const width = Math.min(size, report.line_size - first);
  return html(tag, { style: `left:${first * scale}%;width:${width * scale}%`, title }, text);
}

function byteRow(who, title, tag, children) {
  return html("div.row", {}, html("div.who", { title }, who), html(tag, {}, children));
}

function ruler() {
  const step = Math.max(8, report.line_size / 16);
  const ticks = Array.from({ length: Math.ceil(report.line_size / step) }, (_, i) => span("span.tick", i * step, step, null, i * step));
  return byteRow(html("span.faint", {}, "byte"), null, "div.track", ticks);
}

// The members that no thread was seen to use, if it is certain which of them lie on this line.
function idleFields({ layout, line_count }) {
  const lineOf = (field) => Math.floor((layout.start + field.offset) / report.line_size);
  const lines = new Set(layout?.fields.filter((field) => field.readers || field.writers).map(lineOf));
  if (lines.size !== 1 || line_count > 1) return [];
  return layout.fields
    .filter((field) => field.name && !field.elided && !field.readers && !field.writers && lines.has(lineOf(field)))
    .map((field) => ({ offset: (layout.start + field.offset) % report.line_size, size: field.size, label: field.name, idle: true }));
}

// A long name is cut to the end of its path, which tells the most. If that is too long for a few bytes too, it
// stands beside them. `room` is how many bytes both take.
function fitField({ offset, size, label, idle }) {
  const bytes = size ?? 1;
  const needed = (text) => Math.ceil(((text.length + 1) * report.line_size) / CHARACTERS_A_LINE);
  const text = (needed(label) > bytes && /(\[\d+\])?\.?[^.[]*$/.exec(label)[0]) || label;
  const beside = !idle && needed(text) > bytes && bytes < report.line_size / 8;
  return { offset, bytes, label, idle, text, beside, room: bytes + (beside ? needed(text) : 0) };
}

// Names that would overlap go into rows of their own, the costliest first.
function fieldRows(finding) {
  const named = costliest(finding.accesses).filter((access) => access.label);
  const used = [...groupBy(named, (access) => `${access.offset} ${access.label}`).values()].map((same) => fitField(same[0]));
  const overlap = (a, b) => a.offset < b.offset + b.room && b.offset < a.offset + a.room;
  const rows = [];
  for (const field of [...used, ...idleFields(finding).map(fitField)]) {
    const row = rows.find((others) => !others.some((other) => overlap(field, other)));
    if (row) row.push(field);
    else if (!field.idle && rows.length < SHOWN_FIELD_ROWS) rows.push([field]);
  }
  const draw = ({ offset, bytes, label, idle, text, beside }) =>
    span(`span.field${idle ? ".idle" : ""}`, offset, bytes, `${label}: bytes ${byteRange(offset, bytes)}`, beside ? html("span.beside", {}, text) : text);
  return rows.map((row, index) => byteRow(html("span.faint", {}, index ? "" : "field"), null, "div.track", row.map(draw)));
}

function markOf(access) {
  if (access.writes) return ["write", access.atomic ? "A" : "W"];
  return access.reads ? ["read", "R"] : ["untold", "?"];
}

// Threads that use the same bytes in the same way share a row.
function threadGroups(finding) {
  const uses = finding.accesses.flatMap((access) => access.threads.map((thread) => ({ thread, access })));
  const pattern = (access) => `${access.offset} ${access.size} ${markOf(access)}`;
  const threads = [...groupBy(uses, (use) => use.thread.tid).values()].map((own) => ({
    ...own[0].thread, marks: groupBy(own.map((use) => use.access), pattern),
  }));
  const alike = threads.length > SHOWN_THREAD_ROWS ? (thread) => [...thread.marks.keys()].sort().join() : (thread) => thread.tid;
  const names = groupBy(threads, (thread) => thread.name);
  const nameOf = (thread) => (thread.name && names.get(thread.name).length === 1 ? thread.name : `thread ${thread.tid}`);
  return [...groupBy(threads, alike).values()].map((group) => ({
    who: group.length > 1 ? counted(group.length, "thread") : nameOf(group[0]),
    title: group.map((thread) => `${thread.name ?? "thread"} ${thread.tid}`).join(", "),
    marks: [...group[0].marks.values()],
  }));
}

function threadRow({ who, title, marks }) {
  // Writes are drawn last, and narrow accesses after wide ones, so that they stay in sight.
  marks.sort(([a], [b]) => a.writes - b.writes || b.size - a.size || a.atomic - b.atomic);
  return byteRow(who, title, "div.track.cells", marks.map((same) => {
    const [access] = same;
    const [kind, letter] = markOf(access);
    const words = `${operation(access)} of bytes ${byteRange(access.offset, access.size)}\n${same.slice(0, 5).map(place).join("\n")}`;
    return span(`span.mark.${kind}`, access.offset, access.size ?? 1, words, letter);
  }));
}

function byteMap(finding) {
  const groups = threadGroups(finding);
  const map = html("div.bytes", {
    role: "img", "aria-label": "The bytes that each thread reads and writes. The table of accesses says the same.",
    style: `--byte:${100 / Math.min(report.line_size, 128)}%;--word:${800 / report.line_size}%`,
  }, ruler(), fieldRows(finding), groups.slice(0, SHOWN_THREAD_ROWS).map(threadRow));
  const more = groups.length > SHOWN_THREAD_ROWS && html("button", {
    onclick: () => {
      fill(map, {}, groups.slice(SHOWN_THREAD_ROWS).map(threadRow));
      more.remove();
    },
  }, `Show ${counted(groups.length - SHOWN_THREAD_ROWS, "more row")}`);
  const key = (kind, letter, words) => html("span", {}, html(`span.mark.${kind}`, {}, letter), words);
  const legend = html("div.legend", {}, key("write", "W", "write"), key("write", "A", "atomic write"), key("read", "R", "read"));
  const title = finding.line_count > 1 ? `The ${counted(finding.line_count, "line")}, laid over each other` : "The cache line";
  return section(title, legend, html("div.scroll", {}, map), more);
}

// Accesses, source, fix and layout

function codeCell(access) {
  if (access.stacks.every((stack) => stack.frames.length < 2)) return place(access);
  const caller = access.stacks.find((stack) => stack.caller);
  const draw = (stack) => [
    access.stacks.length > 1 && html("div.faint", {}, percent(stack.cost_percent)),
    html("ol.faint", {}, stack.frames.map((frame) => html("li", {}, place(frame)))),
  ];
  const hidden = access.stacks.length - SHOWN_STACKS;
  const details = html("details", {}, html("summary", {}, place(access), caller && html("span.faint", {}, ` from ${place(caller.frames[caller.caller])}`)));
  const open = () => fill(details, {}, [access.stacks.slice(0, SHOWN_STACKS).map(draw), hidden > 0 && `and ${counted(hidden, "more stack")}`]);
  details.addEventListener("toggle", open, { once: true });
  return details;
}

function accessTable(finding) {
  const most = largest(finding.accesses.map((access) => access.cost_percent));
  const table = new Table("accesses", [
    { title: "Bytes", kind: "mono", value: (access) => byteRange(access.offset, access.size) },
    finding.accesses.some((access) => access.label) && { title: "Field", kind: "mono long", value: (access) => access.label },
    { title: "Access", value: operation },
    finding.verdict === "mixed" && { title: "Sharing", value: (access) => access.sharing.replace("-sharing", "") },
    { title: "Threads", value: (access) => access.thread_summary },
    { title: "Cost", kind: "number", descending: true, value: (access) => access.cost_percent,
      show: (access) => [percent(access.cost_percent), meter(access.cost_percent, most)] },
    { title: "Samples", kind: "number", descending: true, value: (access) => access.samples, show: (access) => numbers.format(access.samples) },
    { title: "Code", kind: "mono long", value: place, show: codeCell },
  ].filter(Boolean), finding.accesses, { words: (access) => access.threads.map((thread) => `${thread.name ?? ""} ${thread.tid}`).join(" ") });
  return section("Accesses", [table.count, table.filter], table.update().node);
}

// `spots` have a file, a line and a remark. Each file gives one excerpt.
function excerpts(spots, context) {
  const known = spots.filter((spot) => Object.hasOwn(sources, spot.file ?? "") && spot.line in sources[spot.file]);
  return [...groupBy(known, (spot) => spot.file)].map(([file, own]) => {
    const remarks = groupBy(own, (spot) => spot.line);
    const near = Object.keys(sources[file]).map(Number).filter((line) => own.some((spot) => Math.abs(spot.line - line) <= context));
    const draw = (line, index) =>
      html(`div.line${remarks.has(line) ? ".hot" : ""}${index && near[index - 1] !== line - 1 ? ".gap" : ""}`, {},
        html("span", {}, line), html("span", {}, sources[file][line]),
        remarks.has(line) && html("span.remark", {}, `← ${remarks.get(line).map((spot) => spot.remark).join("; ")}`));
    return html("div.excerpt", {}, html("div.name", { title: file }, basename(file)), html("div.scroll", {}, html("div.lines", {}, near.map(draw))));
  });
}

function sourceSection(finding) {
  const uses = finding.accesses.flatMap((access) => access.stacks.map((stack) => {
    const caller = stack.caller ? stack.frames[stack.caller] : null;
    const { file, line } = caller?.file ? caller : access;
    return { file, line, access, cost_percent: stack.cost_percent };
  }));
  const spots = [...groupBy(uses.filter((use) => use.file), (use) => `${use.line} ${use.file}`).values()].map((same) => {
    const cost = same.reduce((sum, use) => sum + use.cost_percent, 0);
    const verb = same.some((use) => use.access.writes) ? "writes" : "reads";
    return { ...same[0], cost_percent: cost, remark: `${verb}, ${percent(cost)}` };
  });
  const drawn = excerpts(costliest(spots).slice(0, SHOWN_SOURCE_LINES), 2);
  const why = spots.length ? "The source files were not found when this page was made." : "This code has no line information.";
  return section("Source", null, drawn.length ? drawn : html("p.faint", {}, why));
}

function fixSection({ verdict, advice, fix }) {
  const spots = fix.edits.map((edit) => ({ ...edit, remark: edit.insert ?? edit.kind }));
  return html("section.fix", {},
    html("p", {}, html("strong", {}, verdict === "unknown" ? "Next: " : "Fix: "), withCode(advice)),
    fix.more && html("p.faint", {}, withCode(fix.more)), excerpts(spots, 1));
}

function layoutSection({ layout }) {
  if (!layout) return null;
  const table = new Table("fields", [
    { title: "Offset", kind: "mono", value: (field) => byteRange(field.offset, field.size) },
    { title: "Line", kind: "number", value: (field) => Math.floor((layout.start + field.offset) / report.line_size) },
    { title: "Field", kind: "mono long", value: (field) => field.name ?? "(hole)" },
    { title: "Type", kind: "mono long", value: (field) => field.type },
    { title: "Read by", value: (field) => field.readers },
    { title: "Written by", value: (field) => field.writers },
  ], layout.fields);
  return section("Layout", [table.count, table.filter],
    html("p.faint.small", {}, html("code", {}, layout.name), `, ${counted(layout.size, "byte")}, began at byte ${layout.start} of a line in this run.`),
    table.update().node);
}

// Time and CPUs

function timeline(finding) {
  const peak = largest(finding.timeline);
  if (!peak || !report.duration_ns) return section("Cost over time", null, html("p.faint", {}, "Not known for this finding."));
  const time = (step) => `${Number(((report.duration_ns / 1e9) * (step / finding.timeline.length)).toPrecision(3))} s`;
  const words = `The highest step holds ${percent(peak)} of the run's ${report.cost_name}.`;
  const bars = finding.timeline.map((value, step) =>
    html("span", { style: `height:${(100 * value) / peak}%`, title: `${time(step)} to ${time(step + 1)}: ${percent(value)}` }));
  return section("Cost over time", null, html("div.timeline", { role: "img", "aria-label": words }, bars),
    html("div.axis.faint.small", {}, [0, bars.length / 2, bars.length].map((step) => html("span", {}, time(step)))),
    html("p.faint.small", {}, words));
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
  const describe = ({ ends: [a, b], count }) => `${a === b ? `within ${noun} ${a}` : `${noun}s ${a} and ${b}`} (${numbers.format(count)})`;
  const square = (cell, row, column) => {
    const strength = 0.15 + (0.85 * cell.count) / cells[0].count;
    const [x, y] = [at.get(column), at.get(row)];
    return [
      svg("rect", { class: "cell", x, y, width: step - gap, height: step - gap, opacity: strength }, svg("title", {}, describe(cell))),
      step > 44 && svg("text", { class: strength > 0.7 ? "count strong" : "count", x: x + step / 2, y: y + step / 2 + 4 }, cell.count),
    ];
  };
  const squares = cells.flatMap((cell) => [square(cell, ...cell.ends), cell.ends[0] !== cell.ends[1] && square(cell, cell.ends[1], cell.ends[0])]);
  const labels = ids.filter((_, index) => index % Math.ceil(28 / step) === 0).map((id) => [
    svg("text", { x: at.get(id) + step / 2, y: margin - 7, "text-anchor": "middle" }, id),
    svg("text", { x: margin - 6, y: at.get(id) + step / 2 + 4, "text-anchor": "end" }, id),
  ]);
  const borders = ids.filter((id, index) => level === "cpus" && index && nodes.get(id) !== nodes.get(ids[index - 1])).map((id) => [
    svg("line", { x1: at.get(id), x2: at.get(id), y1: margin, y2: margin + side }),
    svg("line", { y1: at.get(id), y2: at.get(id), x1: margin, x2: margin + side }),
  ]);
  const words = `How often a line was sampled on one ${noun} and next on the other. Most often: ${cells.slice(0, 3).map(describe).join(", ")}.`;
  const size = margin + side + 8;
  return [
    svg("svg", { class: "matrix", width: size, viewBox: `0 0 ${size} ${size}`, role: "img", "aria-label": words },
      svg("rect", { class: "ground", x: margin, y: margin, width: side - gap, height: side - gap }), squares, labels, borders),
    html("p.faint.small", {}, words, borders.length > 0 && " The lines divide NUMA nodes."),
  ];
}

const matrixChoice = { nodes: report.cpu_count > MOST_CPUS_BY_DEFAULT, all: false };

function matrixSection(finding) {
  const area = html("div");
  const draw = () => {
    const level = matrixChoice.nodes ? "nodes" : "cpus";
    const tally = tallyPairs(matrixChoice.all ? report.findings : [finding], level);
    area.replaceChildren(...(tally.cells.length ? drawMatrix(tally, level) : [html("p.faint", {}, "The recording does not tell.")]));
  };
  const toggle = (key, words) => html("button", {
    "aria-pressed": `${matrixChoice[key]}`,
    onclick: (event) => {
      matrixChoice[key] = !matrixChoice[key];
      event.currentTarget.setAttribute("aria-pressed", matrixChoice[key]);
      draw();
    },
  }, words);
  draw();
  return section("Who shares with whom", [toggle("nodes", "By node"), report.findings.length > 1 && toggle("all", "All findings")], area);
}

// The page

// Threads and frames repeat, so the data has each once, and its index wherever it is used.
function resolveShared(finding) {
  const resolve = (items) => items.map((item) => (typeof item === "number" ? shared[item] : item));
  for (const access of finding.accesses) {
    access.threads = resolve(access.threads);
    for (const stack of access.stacks) stack.frames = resolve(stack.frames);
  }
}

function drawFinding(finding) {
  resolveShared(finding);
  return html(`article.card.${finding.verdict}`, { id: "finding" },
    html("h2", {}, `${finding.rank}. `, html("span.verdict", {}, verdicts[finding.verdict]),
      `, ${percent(share(finding))} of ${shareName(finding)} `, html("span.mono", {}, finding.object.title)),
    html("p.faint", {}, evidence[finding.rank - 1]),
    byteMap(finding), fixSection(finding), accessTable(finding),
    html("div.pair", {}, html("div", {}, sourceSection(finding), timeline(finding)), matrixSection(finding)),
    layoutSection(finding));
}

function findingColumns() {
  const most = largest(report.findings.map(share));
  const count = (title, key) => ({ title, kind: "number", descending: true, value: (finding) => finding[key], show: (finding) => numbers.format(finding[key]) });
  const text = (title, value) => ({ title, kind: "mono long", value, show: (finding) => html("span", { title: value(finding) }, value(finding)) });
  return [
    { title: "#", kind: "number", value: (finding) => finding.rank },
    { title: "Verdict", kind: "verdict", value: (finding) => verdicts[finding.verdict] },
    { title: "Cost", kind: "number", descending: true, value: share,
      show: (finding) => [percent(share(finding)), finding.stores_alone && " of stores", meter(share(finding), most)] },
    text("Data", (finding) => finding.object.title),
    text("Code", (finding) => costliest(finding.accesses).slice(0, 1).map(place).join()),
    count("Samples", "samples"),
    report.snoop_name && count(`${report.snoop_name}s`, "snoops"),
    report.snoop_name && count("Remote", "remote_snoops"),
  ].filter(Boolean);
}

// The table of findings, and below it the chosen one. Its number is the address's fragment, so it can be linked to.
class Browser {
  constructor() {
    report.findings.forEach((finding, index) => (finding.rank = index + 1));
    this.detail = html("div");
    this.table = new Table("findings", findingColumns(), report.findings, {
      words: (finding) => [finding.verdict, finding.object.type, finding.accesses.map((access) => [access.field, place(access), access.thread_summary])].flat(2).join(" "),
      decorate: (row, finding) => fill(row, { class: finding.verdict, tabindex: -1, onclick: () => this.choose(this.positionOf(finding), true) }, []),
      changed: () => this.choose(Math.max(this.positionOf(this.finding), 0)),
    });
    this.node = html("main", {},
      html("div.card", { id: "findings" },
        html("div.bar", {}, html("h3", {}, counted(report.findings.length, "finding")), this.table.count, this.verdictChoice(), this.table.filter),
        this.table.node),
      this.detail);
    this.table.body.addEventListener("keydown", (event) => this.moveByKey(event));
    this.table.filter.addEventListener("keydown", (event) => ["Enter", "ArrowDown"].includes(event.key) && this.step(0, event));
    document.addEventListener("keydown", (event) => this.shortcut(event));
    window.addEventListener("hashchange", () => this.followAddress());
  }

  verdictChoice() {
    const groups = groupBy(report.findings, (finding) => finding.verdict);
    const onchange = ({ target }) => {
      this.table.wanted = (finding) => !target.value || finding.verdict === target.value;
      this.table.update();
    };
    return groups.size > 1 && html("select", { "aria-label": "Verdict", onchange }, html("option", { value: "" }, "All verdicts"),
      [...groups].map(([key, group]) => html("option", { value: key }, `${verdicts[key]} (${group.length})`)));
  }

  followAddress() {
    const wanted = report.findings[Number(location.hash.slice(1)) - 1];
    if (wanted && wanted === this.finding) return;
    this.show(wanted ?? report.findings[0]);
    this.table.update();
  }

  positionOf(finding) {
    return this.table.shown.findIndex((entry) => entry.item === finding);
  }

  show(finding) {
    if (finding === this.finding) return;
    this.finding = finding;
    this.detail.replaceChildren(finding ? drawFinding(finding) : html("p.card.faint", {}, "No finding matches the filter."));
  }

  choose(position, byUser = false) {
    if (this.row) fill(this.row, { "aria-current": "false", tabindex: -1 }, []);
    this.row = this.table.rowAt(position);
    this.show(this.table.shown[position]?.item);
    if (!this.row) return;
    fill(this.row, { "aria-current": "true", tabindex: 0 }, []);
    if (!byUser && this.table.order) return;
    const { node, body } = this.table;
    const top = this.row.offsetTop - body.rows[0].offsetTop;
    node.scrollTop = Math.max(Math.min(node.scrollTop, top), this.row.offsetTop + this.row.offsetHeight - node.clientHeight);
    if (!byUser) return;
    this.row.focus({ preventScroll: true });
    history.replaceState(null, "", `#${this.finding.rank}`);
  }

  step(distance, event) {
    event.preventDefault();
    this.choose(Math.max(0, Math.min(this.positionOf(this.finding) + distance, this.table.shown.length - 1)), true);
  }

  moveByKey(event) {
    const distance = { ArrowDown: 1, ArrowUp: -1, PageDown: 8, PageUp: -8, End: Infinity, Home: -Infinity }[event.key];
    if (distance) this.step(distance, event);
  }

  shortcut(event) {
    if (event.target.matches("input, select") || event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key === "j" || event.key === "k") this.step(event.key === "j" ? 1 : -1, event);
    if (event.key === "/") {
      event.preventDefault();
      this.table.filter.focus();
    }
  }
}

function themeButton() {
  const system = matchMedia("(prefers-color-scheme: dark)");
  const button = html("button", { id: "theme", onclick: () => apply(document.documentElement.dataset.theme !== "dark") });
  const apply = (dark) => {
    document.documentElement.dataset.theme = dark ? "dark" : "light";
    button.textContent = dark ? "Light" : "Dark";
  };
  system.addEventListener("change", () => apply(system.matches));
  apply(system.matches);
  return button;
}

function drawPage() {
  const subject = report.command ?? report.source;
  const some = report.findings.length > 0;
  const browser = some && new Browser();
  document.title = `c2c: ${subject}`;
  fill(document.body, {}, [
    html("header.bar", {}, html("h1", {}, "c2c ", html("code", {}, subject)), themeButton()),
    html(report.blindness ? "p.card.warning" : some ? "p.faint" : "p.card", { id: "summary" }, summary),
    report.notes.length > 0 && html("div.card.warning.small", {}, report.notes.map((note) => html("p", {}, note))),
    some && browser.node,
    html("footer.faint.small", {}, `${report.source}, ${report.sampler} sampler, ${report.line_size}-byte lines. Made by c2c ${report.version}.`,
      some && " Keys: j and k for the next and the previous finding, / to filter."),
  ]);
  if (some) browser.followAddress();
}

drawPage();
