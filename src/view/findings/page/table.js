// Tables that sort and filter.

const TABLE_PAGE = 200;

const withoutGrouping = (text) => text.toLowerCase().replace(/(?<=\d),(?=\d{3})/g, "");

// What an element reads, with a gap between its blocks.
function shownText(node) {
  if (node.nodeType === Node.TEXT_NODE) return node.data;
  const text = [...node.childNodes].map(shownText).join("");
  return node.matches("a, wbr") ? text : ` ${text} `;
}

// A number in a term is a whole number in the text: "0-3" is in neither "70-3" nor "0-31", and "7" is not in "0.7%".
function holdsTerm(text, term) {
  const words = withoutGrouping(text);
  for (let at = words.indexOf(term); at >= 0; at = words.indexOf(term, at + 1)) {
    const goesOnBefore = /^\d/.test(term) && /\d\.?$/.test(words.slice(Math.max(at - 2, 0), at));
    const goesOnAfter =
      /(^|[^\w])\d+$/.test(term) && /^\.?\d/.test(words.slice(at + term.length, at + term.length + 2));
    if (!goesOnBefore && !goesOnAfter) return true;
  }
  return false;
}

// Words, but a count stays with what it counts.
const termsOf = (typed) =>
  withoutGrouping(typed)
    .replace(/\s+/g, " ")
    .match(/\d+ th(?:r(?:e(?:a(?:ds?)?)?)?)?(?!\S)|\S+/g) ?? [];

// A column has a `title` and a `value` to sort by. It may have a `kind` (its class), `show`, `keywords`, which the
// filter seeks in no other column, and `others`: further texts of an item, which its cell shows if the filter needs
// them. Rows are made as they are scrolled to, and then kept, so what was opened in them stays open.
class Table {
  constructor(name, wantedColumns, items, { decorate = () => {}, changed = () => {} } = {}) {
    const columns = wantedColumns.filter(Boolean);
    Object.assign(this, { columns, decorate, changed, order: null, wanted: () => true });
    this.entries = items.map((item) => ({ item, values: columns.map((column) => column.value(item) ?? "") }));
    this.filter = html("input", {
      type: "search",
      placeholder: `Filter ${name}`,
      "aria-label": `Filter ${name}`,
      oninput: () => this.update(),
    });
    this.count = html("span.faint.small", { role: "status" });
    this.heads = columns.map((column, index) =>
      html(
        "th",
        { scope: "col", class: column.kind === "number" && "number" },
        html("button", { onclick: () => this.sortBy(index) }, column.title),
      ),
    );
    this.body = html("tbody");
    this.node = html(
      "div.scroll.table.unfolds",
      { onscroll: () => this.scrolled(), onunfold: () => this.rowAt(this.shown.length) },
      html("table", { "aria-label": name }, html("thead", {}, html("tr", {}, this.heads)), this.body),
    );
  }

  sortBy(index) {
    const first = this.columns[index].descending ? -1 : 1;
    this.order = { index, sign: this.order?.index === index ? -this.order.sign : first };
    this.heads.forEach((head) => head.removeAttribute("aria-sort"));
    this.heads[index].setAttribute("aria-sort", this.order.sign > 0 ? "ascending" : "descending");
    this.update();
  }

  // The filter reads the row itself, so it finds all that is shown and nothing else.
  matches(entry, terms) {
    entry.others?.remove();
    if (!terms.length) return true;
    const cells = [...this.row(entry).cells];
    const texts = cells.map(shownText);
    const columnOf = (term) => this.columns.findIndex((column) => column.keywords?.includes(term));
    const missing = terms.filter((term) => !holdsTerm(texts[columnOf(term)] ?? texts.join(" "), term));
    if (!missing.length) return true;
    const index = this.columns.findIndex((column) => column.others);
    const others = this.columns[index]?.others(entry.item) ?? [];
    const found = missing.map((term) => others.find((text) => holdsTerm(text, term)));
    if (!found.every(Boolean)) return false;
    entry.others = html("div.others.faint", {}, `also ${[...new Set(found)].join("; ")}`);
    cells[index].append(entry.others);
    return true;
  }

  update() {
    const terms = termsOf(this.filter.value);
    this.shown = this.entries.filter((entry) => this.wanted(entry.item) && this.matches(entry, terms));
    if (this.order) {
      const { index, sign } = this.order;
      const compare = (a, b) => (typeof a === "number" ? a - b : collator.compare(a, b));
      this.shown.sort((a, b) => sign * compare(a.values[index], b.values[index]));
    }
    this.count.textContent =
      this.shown.length < this.entries.length ? `${this.shown.length} of ${this.entries.length}` : "";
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
      for (const entry of this.shown.slice(this.body.rows.length, position + TABLE_PAGE))
        this.body.append(this.row(entry));
    return this.body.rows[position];
  }

  row(entry) {
    if (entry.row) return entry.row;
    const cells = this.columns.map((column, index) =>
      html(
        "td",
        { class: column.kind ?? null, "data-title": column.title },
        column.show ? column.show(entry.item) : entry.values[index],
      ),
    );
    cells.filter((cell) => cell.matches(".long") && !cell.querySelector(".cut")).forEach(breakable);
    entry.row = html("tr", {}, cells);
    this.decorate(entry.row, entry.item);
    return entry.row;
  }
}

function numberColumn(title, value, show = (item) => numbers.format(value(item))) {
  return { title, kind: "number", descending: true, value, show };
}

// A percentage, with a bar that is full for the largest among `items`.
function percentColumn(title, items, value, remark = () => null) {
  const most = largest(items.map(value));
  return numberColumn(title, value, (item) => [percent(value(item)), remark(item), meter(value(item), most)]);
}
