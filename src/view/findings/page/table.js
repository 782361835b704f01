// Tables that sort and filter.

const TABLE_PAGE = 200;

// A column has a title and a value to sort by, and may have a `kind` (its class) and `show`. Rows are made as they
// are scrolled to.
class Table {
  constructor(name, columns, items, { decorate = () => {}, words = () => "", changed = () => {} } = {}) {
    Object.assign(this, { columns, decorate, changed, order: null, wanted: () => true });
    this.entries = items.map((item) => {
      const values = columns.map((column) => column.value(item) ?? "");
      return {
        item,
        values,
        text: `${values.filter((value) => typeof value === "string").join(" ")} ${words(item)}`.toLowerCase(),
      };
    });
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
      "div.scroll.table",
      { onscroll: () => this.scrolled() },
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

  update() {
    const terms = this.filter.value.toLowerCase().split(/\s+/);
    this.shown = this.entries.filter(
      (entry) => this.wanted(entry.item) && terms.every((term) => entry.text.includes(term)),
    );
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

  row({ item, values }) {
    const cells = this.columns.map((column, index) =>
      html("td", { class: column.kind ?? null }, column.show ? column.show(item) : values[index]),
    );
    const row = html("tr", {}, cells);
    this.decorate(row, item);
    return row;
  }
}
