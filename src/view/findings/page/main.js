// The page. Only the chosen finding is drawn, which keeps a long list quick.

// Threads and frames repeat, so the data has each once, and its index wherever it is used.
function resolveShared(finding) {
  const resolve = (indexes) => indexes.map((index) => shared[index]);
  for (const access of finding.accesses) {
    access.threads = resolve(access.threads);
    for (const stack of access.stacks) stack.frames = resolve(stack.frames);
  }
}

function drawFinding(finding) {
  const source = new Source(finding);
  return html(
    `article.card.${finding.verdict}`,
    {},
    html(
      "h2",
      {},
      `${finding.rank}. `,
      html("span.verdict", {}, headings[finding.rank - 1]),
      finding.one_core ? ", cost unknown" : `, ${percent(share(finding))} of ${shareName(finding)}`,
      waits(finding) ? `, ${percent(finding.wait_percent)} asleep ` : " ",
      breakable(html("span.mono", {}, finding.object.title)),
    ),
    bursts[finding.rank - 1] && html("p.burst", {}, withCode(bursts[finding.rank - 1])),
    gains[finding.rank - 1] && html("p.gain", {}, gains[finding.rank - 1]),
    fixSection(finding),
    byteMap(finding),
    html("p.faint.evidence", {}, evidence[finding.rank - 1]),
    lockSection(finding, source),
    accessTable(finding, source),
    html("div.pair", {}, html("div", {}, source.node, timeline(finding)), matrixSection(finding)),
    layoutSection(finding),
  );
}

// On paper every finding is drawn, whole, whatever was chosen or filtered.
function preparePrinting() {
  const paper = html("div", { id: "paper" });
  const begin = () => {
    if (paper.firstChild) return;
    const list = new Table("findings", findingColumns(), report.findings).update();
    fill(paper, {}, [findingsCard(list), report.findings.map(drawFinding)]);
    tell(paper, "unfold");
  };
  window.addEventListener("beforeprint", begin);
  window.addEventListener("afterprint", () => paper.replaceChildren());
  matchMedia("print").addEventListener("change", ({ matches }) => matches && begin()); // a preview without printing
  return paper;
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

function accountState({ title, rows }) {
  const placeLine = (at) =>
    html("div", {}, at.percent !== null && `${percent(at.percent)} `, html("code", {}, at.words));
  const line = (row) =>
    html(
      "div.row",
      {},
      html("span", {}, row.words),
      html("span.number", {}, row.percent !== null && [percent(row.percent), meter(row.percent, 100)]),
      html("div.faint.small", {}, row.places.map(placeLine)),
    );
  return html("div", {}, html("h3", {}, title), rows.map(line));
}

function drawPage() {
  const subject = report.command ?? report.source;
  const some = report.findings.length > 0;
  report.findings.forEach((finding, index) => (finding.rank = index + 1));
  report.findings.forEach(resolveShared);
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
    some && [browser.node, preparePrinting()],
    hotCode(
      "unexplained",
      "Slower at once, with no finding behind it",
      (report.gain?.unexplained ?? []).map((slower) => ({ ...slower, cost_percent: slower.percent })),
    ),
    ["no-code", "undecoded"].includes(report.blindness) &&
      hotCode("undecoded", "The hottest code that was not decoded", report.undecoded),
    account.length > 0 && html("div.card", { id: "account" }, account.map(accountState)),
    html(
      "footer.faint.small",
      {},
      `${report.source}, ${report.sampler} sampler, ${report.line_size}-byte lines. Made by c2c ${report.version}.`,
      some && html("span.keys", {}, " Keys: j and k for the next and the previous finding, / to filter."),
    ),
  ]);
  if (some) browser.followAddress();
}

drawPage();
