// A finding's accesses, source, fix and layout.

const SHOWN_SOURCE_LINES = 12;
const SHOWN_STACKS = 5;

function codeCell(access) {
  if (access.stacks.every((stack) => stack.frames.length < 2)) return place(access);
  const caller = access.stacks.find((stack) => stack.caller);
  const draw = (stack) => [
    access.stacks.length > 1 && html("div.faint", {}, percent(stack.cost_percent)),
    html(
      "ol.faint",
      {},
      stack.frames.map((frame) => html("li", {}, place(frame))),
    ),
  ];
  const hidden = access.stacks.length - SHOWN_STACKS;
  const details = html(
    "details",
    {},
    html(
      "summary",
      {},
      place(access),
      caller && html("span.faint", {}, ` from ${place(caller.frames[caller.caller])}`),
    ),
  );
  const open = () =>
    fill(details, {}, [
      access.stacks.slice(0, SHOWN_STACKS).map(draw),
      hidden > 0 && `and ${counted(hidden, "more stack")}`,
    ]);
  details.addEventListener("toggle", open, { once: true });
  return details;
}

function accessTable(finding) {
  const most = largest(finding.accesses.map((access) => access.cost_percent));
  const table = new Table(
    "accesses",
    [
      { title: "Bytes", kind: "mono", value: (access) => byteRange(access.offset, access.size) },
      finding.accesses.some((access) => access.label) && {
        title: "Field",
        kind: "mono long",
        value: (access) => access.label,
      },
      { title: "Access", value: operation },
      finding.verdict === "mixed" && { title: "Sharing", value: (access) => access.sharing.replace("-sharing", "") },
      { title: "Threads", value: (access) => access.thread_summary },
      {
        title: "Cost",
        kind: "number",
        descending: true,
        value: (access) => access.cost_percent,
        show: (access) => [percent(access.cost_percent), meter(access.cost_percent, most)],
      },
      {
        title: "Samples",
        kind: "number",
        descending: true,
        value: (access) => access.samples,
        show: (access) => numbers.format(access.samples),
      },
      { title: "Code", kind: "mono long", value: place, show: codeCell },
    ].filter(Boolean),
    finding.accesses,
    { words: (access) => access.threads.map((thread) => `${thread.name ?? ""} ${thread.tid}`).join(" ") },
  );
  return section("Accesses", [table.count, table.filter], table.update().node);
}

// `spots` have a file, a line and a remark. Each file gives one excerpt.
function excerpts(spots, context) {
  const known = spots.filter((spot) => Object.hasOwn(sources, spot.file ?? "") && spot.line in sources[spot.file]);
  return [...groupBy(known, (spot) => spot.file)].map(([file, own]) => {
    const remarks = groupBy(own, (spot) => spot.line);
    const near = Object.keys(sources[file])
      .map(Number)
      .filter((line) => own.some((spot) => Math.abs(spot.line - line) <= context));
    const draw = (line, index) =>
      html(
        `div.line${remarks.has(line) ? ".hot" : ""}${index && near[index - 1] !== line - 1 ? ".gap" : ""}`,
        {},
        html("span", {}, line),
        html("span", {}, sources[file][line]),
        remarks.has(line) &&
          html(
            "span.remark",
            {},
            `← ${remarks
              .get(line)
              .map((spot) => spot.remark)
              .join("; ")}`,
          ),
      );
    return html(
      "div.excerpt",
      {},
      html("div.name", { title: file }, basename(file)),
      html("div.scroll", {}, html("div.lines", {}, near.map(draw))),
    );
  });
}

function sourceSection(finding) {
  const uses = finding.accesses.flatMap((access) =>
    access.stacks.map((stack) => {
      const caller = stack.caller ? stack.frames[stack.caller] : null;
      const { file, line } = caller?.file ? caller : access;
      return { file, line, access, cost_percent: stack.cost_percent };
    }),
  );
  const spots = [
    ...groupBy(
      uses.filter((use) => use.file),
      (use) => `${use.line} ${use.file}`,
    ).values(),
  ].map((same) => {
    const cost = same.reduce((sum, use) => sum + use.cost_percent, 0);
    const verb = same.some((use) => use.access.writes) ? "writes" : "reads";
    return { ...same[0], cost_percent: cost, remark: `${verb}, ${percent(cost)}` };
  });
  const drawn = excerpts(costliest(spots).slice(0, SHOWN_SOURCE_LINES), 2);
  const why = spots.length
    ? "The source files were not found when this page was made."
    : "This code has no line information.";
  return section("Source", null, drawn.length ? drawn : html("p.faint", {}, why));
}

function fixSection({ verdict, advice, fix }) {
  const spots = fix.edits.map((edit) => ({ ...edit, remark: edit.insert ?? edit.kind }));
  return html(
    "section.fix",
    {},
    html("p", {}, html("strong", {}, verdict === "unknown" ? "Next: " : "Fix: "), withCode(advice)),
    fix.more && html("p.faint", {}, withCode(fix.more)),
    excerpts(spots, 1),
  );
}

function layoutSection({ layout }) {
  if (!layout) return null;
  const table = new Table(
    "fields",
    [
      { title: "Offset", kind: "mono", value: (field) => byteRange(field.offset, field.size) },
      { title: "Line", kind: "number", value: (field) => Math.floor((layout.start + field.offset) / report.line_size) },
      { title: "Field", kind: "mono long", value: (field) => field.name ?? "(hole)" },
      { title: "Type", kind: "mono long", value: (field) => field.type },
      { title: "Read by", value: (field) => field.readers },
      { title: "Written by", value: (field) => field.writers },
    ],
    layout.fields,
  );
  return section(
    "Layout",
    [table.count, table.filter],
    html(
      "p.faint.small",
      {},
      html("code", {}, layout.name),
      `, ${counted(layout.size, "byte")}, began at byte ${layout.start} of a line in this run.`,
    ),
    table.update().node,
  );
}
