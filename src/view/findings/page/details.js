// A finding's accesses, lock, fix and layout.

const SHOWN_STACKS = 5;
const SHOWN_CALLERS = 3;
const SHOWN_NAMED_LINES = 2;

// Where a summary only counts the threads, it opens to their names. They are drawn only while it is open.
function threadList(summary, threads) {
  if (!/^\d+ threads$/.test(summary) || !threads.length) return summary;
  const ontoggle = ({ target }) => {
    target.firstChild.nextSibling?.remove();
    if (target.open) target.append(html("div.threads.faint.small", {}, threadNames(threads)));
  };
  return html("details", { ontoggle }, html("summary", {}, summary));
}

const threadsColumn = {
  title: "Threads",
  value: (item) => item.thread_summary,
  show: (item) => threadList(item.thread_summary, item.threads),
};

// The places in the user's own code that reach an access in a library.
function callersOf(access) {
  return [...new Set(access.stacks.filter((stack) => stack.caller).map((stack) => place(stack.frames[stack.caller])))];
}

// Some code, which opens to its `stacks`. They are drawn only while it is open.
function codeCell(source, code, stacks, callers = []) {
  if (stacks.every((stack) => stack.frames.length < 2)) return source.link(code);
  const draw = (stack) => [
    stacks.length > 1 && html("div.faint", {}, percent(stack.cost_percent)),
    html(
      "ol.faint",
      {},
      stack.frames.map((frame) => breakable(html("li", { title: frame.function }, source.link(frame)))),
    ),
  ];
  const hidden = stacks.length - SHOWN_STACKS;
  const more = () =>
    html(
      "button",
      { onclick: ({ target }) => target.replaceWith(...stacks.slice(SHOWN_STACKS).flatMap(draw)) },
      `Show ${counted(hidden, "more stack")}`,
    );
  const summary = html(
    "summary",
    { title: code.function },
    place(code),
    callers.slice(0, SHOWN_CALLERS).map((caller) => html("div.caller.faint", {}, `from ${caller}`)),
  );
  const ontoggle = ({ target }) => {
    summary.nextSibling?.remove();
    if (target.open) target.append(html("div", {}, stacks.slice(0, SHOWN_STACKS).map(draw), hidden > 0 && more()));
  };
  return html("details", { ontoggle }, summary);
}

function accessTable(finding, source) {
  const table = new Table(
    "accesses",
    [
      { title: "Bytes", kind: "mono", value: (access) => byteRange(access.offset, access.size) },
      finding.accesses.some((access) => access.label) && {
        title: "Field",
        kind: "mono long",
        value: (access) => access.label,
      },
      { title: "Access", value: operation, keywords: ["read", "write"] },
      finding.verdict === "mixed" && { title: "Sharing", value: (access) => access.sharing.replace("-sharing", "") },
      threadsColumn,
      percentColumn("Cost", finding.accesses, (access) => access.cost_percent),
      numberColumn("Samples", (access) => access.samples),
      {
        title: "Code",
        kind: "mono long code",
        value: place,
        show: (access) => codeCell(source, access, access.stacks, callersOf(access)),
      },
    ],
    finding.accesses,
  );
  return section("Accesses", [table.count, table.filter], table.update().node);
}

function lockSection(finding, source) {
  const parties = lockParties(finding);
  if (!parties.length) return null;
  const table = new Table(
    "waiters and holders",
    [
      { title: "Lock", value: (party) => party.role },
      threadsColumn,
      percentColumn("Share", parties, (party) => party.percent),
      { title: "Seen", value: (party) => party.sightings ?? "" },
      { title: "Code", kind: "mono long code", value: place, show: (party) => codeCell(source, party, [party]) },
    ],
    parties,
  );
  return section(
    "Who waits, and who holds the lock",
    [table.count, table.filter],
    table.update().node,
    html("p.faint.small", {}, "A share is of all the waiting, or of all the times that a holder was seen."),
  );
}

function fixSection({ rank, verdict, advice, fix }) {
  const edited = fix.edits.map((edit) => ({ ...edit, remark: edit.insert ?? edit.kind }));
  const named = namedLines[rank - 1].filter((spot) => !edited.some((edit) => sourceKey(edit) === sourceKey(spot)));
  const spots = [...edited, ...named.slice(0, SHOWN_NAMED_LINES)];
  return html(
    "section.fix",
    {},
    html("p", {}, html("strong", {}, verdict === "unknown" ? "Next: " : "Fix: "), withCode(advice)),
    fix.left_out && html("p.faint", {}, withCode(`A patch cannot make all of this change: ${fix.left_out}.`)),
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
      { title: "Type", kind: "mono long", value: (field) => brief(field.type) },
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
      html("code", { title: layout.name }, brief(layout.name)),
      `, ${counted(layout.size, "byte")}, began at byte ${layout.start} of a line in this run.`,
    ),
    table.update().node,
  );
}
