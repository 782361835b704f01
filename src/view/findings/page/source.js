// Lines of source, and the links that lead to them.

const SHOWN_SOURCE_LINES = 12;

const hasSource = ({ file, line }) => Object.hasOwn(sources, file ?? "") && line in sources[file];
const sourceKey = ({ file, line }) => `${line} ${file}`;

// `spots` have a file, a line and a remark, and one may be `sought`. Each file gives one excerpt.
function excerpts(spots, context) {
  const known = spots.filter(hasSource);
  return [...groupBy(known, (spot) => spot.file)].map(([file, own]) => {
    const remarks = groupBy(own, (spot) => spot.line);
    const near = Object.keys(sources[file])
      .map(Number)
      .filter((line) => own.some((spot) => Math.abs(spot.line - line) <= context));
    const remarkOf = (spot) => spot.remark;
    const draw = (line, index) =>
      html(
        `div.line${remarks.has(line) ? ".hot" : ""}${index && near[index - 1] !== line - 1 ? ".gap" : ""}`,
        remarks.get(line)?.some((spot) => spot.sought) ? { "aria-current": "location", tabindex: -1 } : {},
        html("span", {}, line),
        html("span", {}, sources[file][line]),
        remarks.get(line)?.some(remarkOf) &&
          html("span.remark", {}, `← ${remarks.get(line).map(remarkOf).join("; ")}`),
      );
    return html(
      "div.excerpt",
      {},
      html("div.name", { title: file }, basename(file)),
      html("div.scroll", {}, html("div.lines", {}, near.map(draw))),
    );
  });
}

function verbOf(access) {
  if (access.writes) return access.reads && !access.atomic ? "reads and writes" : "writes";
  return access.reads ? "reads" : "accesses";
}

// Each line of source with what it does, and what each of those costs.
function costlyLines(finding) {
  const uses = finding.accesses.flatMap((access) =>
    access.stacks.map((stack) => {
      const caller = stack.caller ? stack.frames[stack.caller] : null;
      const { file, line } = caller?.file ? caller : access;
      return { file, line, verb: verbOf(access), cost_percent: stack.cost_percent };
    }),
  );
  const totals = (items, keyOf) =>
    costliest(
      [...groupBy(items, keyOf).values()].map((parts) => ({
        ...parts[0],
        parts,
        cost_percent: sum(parts.map((part) => part.cost_percent)),
      })),
    );
  const placed = uses.filter((use) => use.file);
  return totals(placed, sourceKey).map((spot) => ({
    ...spot,
    remark: totals(spot.parts, (use) => use.verb)
      .filter((use, index, [first]) => !index || use.cost_percent > 0 || !first.verb.includes(use.verb))
      .map((use) => `${use.verb}, ${percent(use.cost_percent)}`)
      .join("; "),
  }));
}

const lockLines = (finding) =>
  lockParties(finding)
    .filter((party) => party.file)
    .map(({ file, line, role, ...party }) => ({ file, line, remark: `${role}, share ${percent(party.percent)}` }));

// A finding's source: its costliest lines, where its lock is waited for and held, and the line that a link last led to.
class Source {
  constructor(finding) {
    this.finding = finding;
    this.lists = [costlyLines(finding), lockLines(finding)];
    this.area = html("div");
    this.node = section("Source", null, this.area);
    this.draw();
  }

  draw(sought) {
    const isSought = (spot) => sought && sourceKey(spot) === sourceKey(sought);
    const shown = this.lists
      .flatMap((spots) => spots.filter(hasSource).filter((spot, index) => index < SHOWN_SOURCE_LINES || isSought(spot)))
      .map((spot) => ({ ...spot, sought: isSought(spot) }));
    if (sought && !shown.some(isSought)) shown.push({ ...sought, remark: "on the stack", sought: true });
    const why = this.lists.flat().length
      ? "The source files were not found when this page was made."
      : "This code has no line information.";
    this.area.replaceChildren(...(shown.length ? excerpts(shown, 2) : [html("p.faint", {}, why)]));
  }

  // The words for some code. Its file and line are a link, if the page has that source.
  link(code) {
    const onclick = (event) => {
      event.preventDefault();
      history.pushState(null, ""); // so that Back returns to the link
      this.draw(code);
      const line = this.area.querySelector("[aria-current]");
      line.scrollIntoView({ block: "center" });
      line.focus({ preventScroll: true });
    };
    if (!hasSource(code)) return place(code);
    const href = `#${this.finding.rank}`;
    return [code.function && `${brief(code.function)}, `, html("a", { href, onclick }, place({ ...code, function: null }))];
  }
}
