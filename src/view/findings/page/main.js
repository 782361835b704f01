// The page. Only the chosen finding is drawn, which keeps a long list quick.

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
  return html(
    `article.card.${finding.verdict}`,
    { id: "finding" },
    html(
      "h2",
      {},
      `${finding.rank}. `,
      html("span.verdict", {}, verdicts[finding.verdict]),
      `, ${percent(share(finding))} of ${shareName(finding)} `,
      html("span.mono", {}, finding.object.title),
    ),
    gains[finding.rank - 1] && html("p", { id: "gain" }, gains[finding.rank - 1]),
    html("p.faint", {}, evidence[finding.rank - 1]),
    byteMap(finding),
    fixSection(finding),
    accessTable(finding),
    html("div.pair", {}, html("div", {}, sourceSection(finding), timeline(finding)), matrixSection(finding)),
    layoutSection(finding),
  );
}

function findingColumns() {
  const most = largest(report.findings.map(share));
  const count = (title, key) => ({
    title,
    kind: "number",
    descending: true,
    value: (finding) => finding[key],
    show: (finding) => numbers.format(finding[key]),
  });
  const text = (title, value) => ({
    title,
    kind: "mono long",
    value,
    show: (finding) => html("span", { title: value(finding) }, value(finding)),
  });
  return [
    { title: "#", kind: "number", value: (finding) => finding.rank },
    { title: "Verdict", kind: "verdict", value: (finding) => verdicts[finding.verdict] },
    {
      title: "Cost",
      kind: "number",
      descending: true,
      value: share,
      show: (finding) => [percent(share(finding)), finding.stores_alone && " of stores", meter(share(finding), most)],
    },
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
      words: (finding) =>
        [
          finding.verdict,
          finding.object.type,
          finding.accesses.map((access) => [access.field, place(access), access.thread_summary]),
        ]
          .flat(2)
          .join(" "),
      decorate: (row, finding) =>
        fill(
          row,
          { class: finding.verdict, tabindex: -1, onclick: () => this.choose(this.positionOf(finding), true) },
          [],
        ),
      changed: () => this.choose(Math.max(this.positionOf(this.finding), 0)),
    });
    this.node = html(
      "main",
      {},
      html(
        "div.card",
        { id: "findings" },
        html(
          "div.bar",
          {},
          html("h3", {}, counted(report.findings.length, "finding")),
          this.table.count,
          this.verdictChoice(),
          this.table.filter,
        ),
        this.table.node,
      ),
      this.detail,
    );
    this.table.body.addEventListener("keydown", (event) => this.moveByKey(event));
    this.table.filter.addEventListener(
      "keydown",
      (event) => ["Enter", "ArrowDown"].includes(event.key) && this.step(0, event),
    );
    document.addEventListener("keydown", (event) => this.shortcut(event));
    window.addEventListener("hashchange", () => this.followAddress());
  }

  verdictChoice() {
    const groups = groupBy(report.findings, (finding) => finding.verdict);
    const onchange = ({ target }) => {
      this.table.wanted = (finding) => !target.value || finding.verdict === target.value;
      this.table.update();
    };
    return (
      groups.size > 1 &&
      html(
        "select",
        { "aria-label": "Verdict", onchange },
        html("option", { value: "" }, "All verdicts"),
        [...groups].map(([key, group]) => html("option", { value: key }, `${verdicts[key]} (${group.length})`)),
      )
    );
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
    this.detail.replaceChildren(
      finding ? drawFinding(finding) : html("p.card.faint", {}, "No finding matches the filter."),
    );
    // A narrow window shows only a part of the line: let it be a part that is used.
    const marks = [...this.detail.querySelectorAll(".bytes .mark")];
    if (marks.length)
      marks[0].closest(".scroll").scrollLeft = marks.reduce(
        (least, mark) => Math.min(least, mark.offsetLeft),
        Infinity,
      );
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
    node.scrollTop = Math.max(
      Math.min(node.scrollTop, top),
      this.row.offsetTop + this.row.offsetHeight - node.clientHeight,
    );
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
  const button = html("button", {
    id: "theme",
    onclick: () => apply(document.documentElement.dataset.theme !== "dark"),
  });
  const apply = (dark) => {
    document.documentElement.dataset.theme = dark ? "dark" : "light";
    button.textContent = dark ? "Light" : "Dark";
  };
  system.addEventListener("change", () => apply(system.matches));
  apply(system.matches);
  return button;
}

function hotCode(id, title, list) {
  const row = (hot) => html("p", {}, html("b", {}, percent(hot.cost_percent)), " ", html("code", {}, place(hot)));
  return list.length > 0 && html("div.card", { id }, html("h3", {}, title), list.map(row));
}

function drawPage() {
  const subject = report.command ?? report.source;
  const some = report.findings.length > 0;
  const browser = some && new Browser();
  document.title = `c2c: ${subject}`;
  fill(document.body, {}, [
    html("header.bar", {}, html("h1", {}, "c2c ", html("code", {}, subject)), themeButton()),
    html(report.blindness ? "p.card.warning" : some ? "p.faint" : "p.card", { id: "summary" }, summary),
    report.notes.length > 0 &&
      html(
        "div.card.warning.small",
        {},
        report.notes.map((note) => html("p", {}, note)),
      ),
    some && browser.node,
    hotCode(
      "unexplained",
      "Slower at once, with no finding behind it",
      (report.gain?.unexplained ?? []).map((slower) => ({ ...slower, cost_percent: slower.percent })),
    ),
    (!some || report.blindness) && [
      hotCode("undecoded", "The hottest code that was not decoded", report.undecoded),
      hotCode("atomics", "The hottest atomic instructions that no finding explains", report.unexplained_atomics),
    ],
    html(
      "footer.faint.small",
      {},
      `${report.source}, ${report.sampler} sampler, ${report.line_size}-byte lines. Made by c2c ${report.version}.`,
      some && " Keys: j and k for the next and the previous finding, / to filter.",
    ),
  ]);
  if (some) browser.followAddress();
}

drawPage();
