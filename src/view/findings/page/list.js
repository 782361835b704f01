// The list of findings, and the choice among them.

const hasGain = (finding) => finding.gain_percent !== null;

function gainCell(finding) {
  const [figure, range] = briefGains[finding.rank - 1];
  return [figure, range && html("span.faint.small", {}, ` ${range}`)];
}

function findingColumns() {
  const { findings } = report;
  const text = (title, value, others) => ({
    title,
    kind: "mono long",
    value,
    others,
    show: (finding) => html("div.cut", { title: value(finding) }, value(finding)),
  });
  const remark = (finding) => (finding.one_core ? " on one core" : finding.stores_alone && " of stores");
  const verdict = (finding) => headings[finding.rank - 1] + (finding.bursts.length ? ", burst" : "");
  const asleep = (finding) => finding.wait_percent;
  const code = (finding) => [...lockParties(finding), ...costliest(finding.accesses)].slice(0, 1).map(place).join();
  const inside = (finding) =>
    finding.accesses
      .flatMap((access) => [access.label, place(access), ...callersOf(access), access.thread_summary, access.function])
      .concat(lockParties(finding).map(place), finding.object.type, finding.object.title)
      .filter(Boolean);
  return [
    { title: "#", kind: "number rank", value: (finding) => finding.rank },
    { title: "Verdict", kind: "verdict", value: verdict },
    percentColumn("Cost", findings, share, remark),
    findings.some(waits) && numberColumn("Asleep", asleep, (finding) => waits(finding) && percent(asleep(finding))),
    findings.some(hasGain) && numberColumn("Gain", (finding) => finding.gain_percent ?? -Infinity, gainCell),
    text("Data", (finding) => brief(finding.object.title)),
    text("Code", code, inside),
    findings.some((finding) => finding.line_count > 1) &&
      numberColumn("Lines", (finding) => finding.line_count, lineCount),
    numberColumn("Samples", (finding) => finding.samples),
    report.snoop_name && numberColumn(`${report.snoop_name}s`, (finding) => finding.snoops),
    report.snoop_name && numberColumn("Remote", (finding) => finding.remote_snoops),
  ];
}

function findingsCard(table, ...controls) {
  const title = html("h3", {}, counted(report.findings.length, "finding"));
  return html("div.card.list", {}, html("div.bar", {}, title, controls), table.node);
}

// The table of findings, and below it the chosen one. Its number is the address's fragment, so it can be linked to,
// and Back returns to the one before.
class Browser {
  constructor() {
    this.detail = html("div", { id: "finding" });
    this.table = new Table("findings", findingColumns(), report.findings, {
      decorate: (row, finding) =>
        fill(row, { class: finding.verdict, tabindex: -1, onclick: () => this.pick(this.positionOf(finding)) }, []),
      changed: () => this.choose(Math.max(this.positionOf(this.finding), 0), true),
    });
    this.verdict = this.verdictChoice();
    const card = findingsCard(this.table, this.table.count, this.verdict, this.table.filter);
    this.node = html("main", {}, fill(card, { id: "findings" }, []), this.detail);
    this.table.body.addEventListener("keydown", (event) => this.moveByKey(event));
    this.table.filter.addEventListener(
      "keydown",
      (event) => ["Enter", "ArrowDown"].includes(event.key) && this.step(0, event),
    );
    document.addEventListener("keydown", (event) => this.shortcut(event));
    window.addEventListener("popstate", () => this.followAddress());
    window.addEventListener("resize", () => matchMedia("print").matches || tell(this.detail, "fit"));
  }

  verdictChoice() {
    const groups = groupBy(report.findings, (finding) => finding.verdict);
    const choice = html(
      "select",
      { "aria-label": "Verdict", hidden: groups.size < 2, onchange: () => this.table.update() },
      html("option", { value: "" }, "All verdicts"),
      [...groups].map(([key, group]) => html("option", { value: key }, `${verdicts[key]} (${group.length})`)),
    );
    this.table.wanted = (finding) => !choice.value || finding.verdict === choice.value;
    return choice;
  }

  // The address wins over a filter that hides its finding.
  followAddress() {
    const wanted = report.findings[Number(location.hash.slice(1)) - 1] ?? report.findings[0];
    if (location.hash) history.replaceState(null, "", `#${wanted.rank}`);
    this.passing = false;
    this.show(wanted);
    if (this.table.shown && this.positionOf(wanted) >= 0) return this.choose(this.positionOf(wanted));
    this.table.filter.value = this.verdict.value = "";
    this.table.update();
  }

  // Of the findings that go by while a filter is typed or a key is held, only the last stays in the history.
  setAddress(passing) {
    const fragment = `#${this.finding?.rank ?? ""}`;
    if (passing && this.passing) history.replaceState(null, "", fragment);
    else history.pushState(null, "", fragment);
    this.passing = passing;
  }

  positionOf(finding) {
    return this.table.shown.findIndex((entry) => entry.item === finding);
  }

  // Returns whether it is another than before.
  show(finding) {
    if (finding === this.finding) return false;
    this.finding = finding;
    this.detail.replaceChildren(
      finding ? drawFinding(finding) : html("p.card.faint", {}, "No finding matches the filter."),
    );
    tell(this.detail, "fit");
    return true;
  }

  choose(position, passing = false) {
    if (this.row) fill(this.row, { "aria-current": "false", tabindex: -1 }, []);
    this.row = this.table.rowAt(position);
    if (this.show(this.table.shown[position]?.item)) this.setAddress(passing);
    if (!this.row) return;
    fill(this.row, { "aria-current": "true", tabindex: 0 }, []);
    if (!passing || !this.table.order) this.scrollToRow();
  }

  scrollToRow() {
    const { node, body } = this.table;
    const top = this.row.offsetTop - body.rows[0].offsetTop;
    node.scrollTop = Math.max(
      Math.min(node.scrollTop, top),
      this.row.offsetTop + this.row.offsetHeight - node.clientHeight,
    );
  }

  pick(position, held = false) {
    this.passing &&= held;
    this.choose(position, held);
    if (!this.row) return;
    this.scrollToRow();
    this.row.focus({ preventScroll: true });
  }

  step(distance, event) {
    event.preventDefault();
    const position = Math.min(this.positionOf(this.finding) + distance, this.table.shown.length - 1);
    this.pick(Math.max(0, position), event.repeat);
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
