// A line's bytes against the threads.

const SHOWN_THREAD_ROWS = 12;
const SHOWN_FIELD_ROWS = 4;
const CHARACTERS_A_LINE = 136; // of the drawing, in a wide window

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
  const ticks = Array.from({ length: Math.ceil(report.line_size / step) }, (_, i) =>
    span("span.tick", i * step, step, null, i * step),
  );
  return byteRow(html("span.faint", {}, "byte"), null, "div.track", ticks);
}

// The members that no thread was seen to use, if it is certain which of them lie on this line.
function idleFields({ layout, line_count }) {
  const lineOf = (field) => Math.floor((layout.start + field.offset) / report.line_size);
  const lines = new Set(layout?.fields.filter((field) => field.readers || field.writers).map(lineOf));
  if (lines.size !== 1 || line_count > 1) return [];
  return layout.fields
    .filter((field) => field.name && !field.elided && !field.readers && !field.writers && lines.has(lineOf(field)))
    .map((field) => ({
      offset: (layout.start + field.offset) % report.line_size,
      size: field.size,
      label: field.name,
      idle: true,
    }));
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
  const used = [...groupBy(named, (access) => `${access.offset} ${access.label}`).values()].map((same) =>
    fitField(same[0]),
  );
  const overlap = (a, b) => a.offset < b.offset + b.room && b.offset < a.offset + a.room;
  const rows = [];
  for (const field of [...used, ...idleFields(finding).map(fitField)]) {
    const row = rows.find((others) => !others.some((other) => overlap(field, other)));
    if (row) row.push(field);
    else if (!field.idle && rows.length < SHOWN_FIELD_ROWS) rows.push([field]);
  }
  const draw = ({ offset, bytes, label, idle, text, beside }) =>
    span(
      `span.field${idle ? ".idle" : ""}`,
      offset,
      bytes,
      `${label}: bytes ${byteRange(offset, bytes)}`,
      beside ? html("span.beside", {}, text) : text,
    );
  return rows.map((row, index) =>
    byteRow(html("span.faint", {}, index ? "" : "field"), null, "div.track", row.map(draw)),
  );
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
    title: group.map((thread) => `${thread.name ?? "thread"} ${thread.tid}`).join(", "),
    marks: [...group[0].marks.values()],
  }));
}

function threadRow({ who, title, marks }) {
  // Writes are drawn last, and narrow accesses after wide ones, so that they stay in sight.
  marks.sort(([a], [b]) => a.writes - b.writes || b.size - a.size || a.atomic - b.atomic);
  return byteRow(
    who,
    title,
    "div.track.cells",
    marks.map((same) => {
      const [access] = same;
      const [kind, letter] = markOf(access);
      const words = `${operation(access)} of bytes ${byteRange(access.offset, access.size)}\n${same.slice(0, 5).map(place).join("\n")}`;
      return span(`span.mark.${kind}`, access.offset, access.size ?? 1, words, letter);
    }),
  );
}

function byteMap(finding) {
  const groups = threadGroups(finding);
  const map = html(
    "div.bytes",
    {
      role: "img",
      "aria-label": "The bytes that each thread reads and writes. The table of accesses says the same.",
      style: `--byte:${100 / Math.min(report.line_size, 128)}%;--word:${800 / report.line_size}%`,
    },
    ruler(),
    fieldRows(finding),
    groups.slice(0, SHOWN_THREAD_ROWS).map(threadRow),
  );
  const more =
    groups.length > SHOWN_THREAD_ROWS &&
    html(
      "button",
      {
        onclick: () => {
          fill(map, {}, groups.slice(SHOWN_THREAD_ROWS).map(threadRow));
          more.remove();
        },
      },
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
  const title =
    finding.line_count > 1 ? `The ${counted(finding.line_count, "line")}, laid over each other` : "The cache line";
  return section(title, legend, html("div.scroll", {}, map), more);
}
