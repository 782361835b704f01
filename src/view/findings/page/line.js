// A line's bytes against the threads. The whole line is in sight at any width.

const SHOWN_THREAD_ROWS = 12;
const PRINTED_TRACK = { width: 500, character: 7.3 }; // in pixels; the least that common paper leaves
const FIELD_BORDERS = 3; // pixels

function span(tag, first, size, title, text) {
  const scale = 100 / report.line_size;
  const width = Math.min(size, report.line_size - first);
  return html(tag, { style: `left:${first * scale}%;width:${width * scale}%`, title }, text);
}

function byteRow(who, title, tag, children) {
  return html("div.row", {}, html("div.who", { title }, who), html(tag, {}, children));
}

function ruler() {
  const step = Math.max(8, report.line_size / 8);
  const ticks = Array.from({ length: Math.ceil(report.line_size / step) }, (_, i) =>
    span("span.tick", i * step, step, null, i * step),
  );
  return byteRow(html("span.faint.aside", {}, "byte"), null, "div.track.ruler", ticks);
}

// The rows of names, and the list of those that did not fit, for a track of some width.
function fieldNames(finding, { width, character }) {
  const holds = (field, text) => text.length * character + FIELD_BORDERS <= (width * field.size) / report.line_size;
  const { rows, listed } = placeFields(finding, holds);
  const bytesOf = ({ offset, size }) => byteRange(offset, size);
  const box = (field) =>
    span(
      `span.field${field.idle ? ".idle" : ""}`,
      field.offset,
      field.size,
      `${field.label}: bytes ${bytesOf(field)}`,
      field.text || (field.key && html("i", {}, field.key)),
    );
  const entry = ({ label, key, fields }) =>
    html(
      `li${fields[0].idle ? ".faint" : ""}`,
      {},
      key && [html("i", {}, key), " "],
      label,
      html("span.faint", {}, ` ${fields.map(bytesOf).join(", ")}`),
    );
  return [
    rows.map((row, index) =>
      byteRow(html("span.faint.aside", {}, index ? "" : "field"), null, "div.track", row.map(box)),
    ),
    listed.map(entry),
  ];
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
    ...own[0].thread,
    marks: groupBy(
      own.map((use) => use.access),
      pattern,
    ),
  }));
  const alike =
    threads.length > SHOWN_THREAD_ROWS ? (thread) => [...thread.marks.keys()].sort().join() : (thread) => thread.tid;
  const names = groupBy(threads, (thread) => thread.name);
  const nameOf = (thread) =>
    thread.name && names.get(thread.name).length === 1 ? thread.name : `thread ${thread.tid}`;
  return [...groupBy(threads, alike).values()].map((group) => ({
    who: group.length > 1 ? counted(group.length, "thread") : nameOf(group[0]),
    threads: group,
    marks: [...group[0].marks.values()],
  }));
}

// The longest stretch of an access's bytes that those drawn after it leave in sight.
function uncovered({ offset, size }, later) {
  let [best, from] = [{ offset, size: 0 }, offset];
  for (let byte = offset; byte < Math.min(offset + (size ?? 1), report.line_size); byte++) {
    if (later.some((other) => byte >= other.offset && byte < other.offset + (other.size ?? 1))) from = byte + 1;
    else if (byte + 1 - from > best.size) best = { offset: from, size: byte + 1 - from };
  }
  return best;
}

function threadRow({ who, threads, marks }) {
  // Writes are drawn last, and narrow accesses after wide ones, so that they stay in sight.
  marks.sort(([a], [b]) => a.writes - b.writes || b.size - a.size || a.atomic - b.atomic);
  const drawn = marks.map(([access]) => access);
  const row = byteRow(
    who,
    threadNames(threads),
    "div.track.cells",
    marks.map((same, index) => {
      const [access] = same;
      const [kind, letter] = markOf(access);
      const code = same.slice(0, 5).map(place).join("\n");
      const words = `${operation(access)} of bytes ${byteRange(access.offset, access.size)}\n${code}`;
      const [free, size] = [uncovered(access, drawn.slice(index + 1)), access.size ?? 1];
      const mark = span(`span.mark.${kind}`, access.offset, size, words, free.size > 0 && letter);
      const end = Math.min(access.offset + size, report.line_size);
      const padding = (bytes) => `${(100 * bytes) / report.line_size}%`;
      if (free.size) mark.style.paddingLeft = padding(free.offset - access.offset);
      if (free.size) mark.style.paddingRight = padding(end - free.offset - free.size);
      return mark;
    }),
  );
  if (threads.length < 2) return row;
  const names = html("p.faint.small", { hidden: true }, threadNames(threads));
  const onclick = ({ target }) => target.setAttribute("aria-expanded", !(names.hidden = !names.hidden));
  row.firstChild.replaceChildren(html("button.opens", { onclick, "aria-expanded": "false" }, who));
  return html("div", {}, row, names);
}

function byteMap(finding) {
  const groups = threadGroups(finding);
  const [boxes, names, probe] = [html("div"), html("ul.names"), html("span.probe", {}, "0")];
  const label = (track) => {
    const [rows, listed] = fieldNames(finding, track);
    boxes.replaceChildren(...rows);
    names.replaceChildren(...listed);
  };
  const widthOf = (node) => node.getBoundingClientRect().width;
  const map = html(
    "div.bytes.fits",
    {
      role: "group",
      "aria-label": "The bytes that each thread reads and writes. The table of accesses says the same.",
      style: `--byte:${100 / Math.min(report.line_size, 128)}%;--word:${800 / report.line_size}%`,
      onfit: () => label({ width: widthOf(map.querySelector(".ruler")), character: widthOf(probe) }),
    },
    probe,
    ruler(),
    boxes,
    groups.slice(0, SHOWN_THREAD_ROWS).map(threadRow),
  );
  label(PRINTED_TRACK);
  const unfold = () => {
    fill(map, {}, groups.slice(SHOWN_THREAD_ROWS).map(threadRow));
    more.remove();
  };
  const more =
    groups.length > SHOWN_THREAD_ROWS &&
    html(
      "button.unfolds",
      { onclick: unfold, onunfold: unfold },
      `Show ${counted(groups.length - SHOWN_THREAD_ROWS, "more row")}`,
    );
  const key = (kind, letter, words) => html("span", {}, html(`span.mark.${kind}`, {}, letter), words);
  const legend = html(
    "div.legend",
    {},
    key("write", "W", "write"),
    key("write", "A", "atomic write"),
    key("read", "R", "read"),
  );
  const pool = `A pool of ${lineCount(finding)} lines, laid over each other`;
  return section(finding.line_count > 1 ? pool : "The cache line", legend, map, more, names);
}
