// The names in the byte map. Each box stands exactly over its bytes, and a name that no box can hold is listed below.

const SHOWN_FIELD_ROWS = 4;

const overlap = (a, b) => a.offset < b.offset + b.size && b.offset < a.offset + a.size;

function usedFields(finding) {
  const named = costliest(finding.accesses).filter((access) => access.label);
  return [...groupBy(named, (access) => `${access.offset} ${access.label}`).values()]
    .map(([{ offset, size, label }]) => ({ offset, size: size ?? 1, label }))
    .sort((a, b) => a.offset - b.offset);
}

// "slots[2-15]" names only those of its elements that lie in the part.
function nameOfPart({ name, size }, offset, part) {
  return name.replace(/\[(\d+)-(\d+)\]$/, (_, first, last) => {
    const indexAt = (byte) => Number(first) + Math.floor((byte * (last - first + 1)) / size);
    return `[${byteRange(indexAt(offset), indexAt(offset + part - 1) - indexAt(offset) + 1)}]`;
  });
}

// The members that no thread was seen to use, if it is certain which line of the object this is.
function idleFields({ layout, line_count }) {
  const fields = (layout?.fields ?? []).map((field) => ({ ...field, offset: layout.start + field.offset }));
  const used = fields.filter((field) => field.readers || field.writers);
  const size = report.line_size;
  const first = Math.floor(largest(used.map((field) => field.offset)) / size);
  const last = Math.floor(Math.min(...used.map((field) => field.offset + field.size - 1)) / size);
  if (first !== last || line_count > 1) return [];
  const start = first * size;
  return fields
    .filter((field) => field.name && !field.elided && !used.includes(field) && overlap(field, { offset: start, size }))
    .map((field) => {
      const offset = Math.max(field.offset - start, 0);
      const part = Math.min(field.offset + field.size - start, size) - offset;
      return { offset, size: part, label: nameOfPart(field, start + offset - field.offset, part), idle: true };
    });
}

// Splits "marks[3]" into its array and its index.
function elementOf({ label }) {
  const [, array = label, index] = /^(.*)\[(\d+)\]$/.exec(label) ?? [];
  return { array, index: Number(index) };
}

function continuesRun(last, next) {
  if (last.label === next.label) return last.offset + last.size === next.offset;
  const steps = elementOf(next).index - elementOf(last).index;
  return last.size === next.size && last.offset + steps * last.size === next.offset;
}

// Elements of one array, or neighbours of one name, share a box unless each has room for its name.
function joinRuns(fields, holds) {
  const runs = [...groupBy(fields, (field) => elementOf(field).array).values()].flatMap((alike) => {
    let run = 0;
    const runOf = (field, index) => (index && !continuesRun(alike[index - 1], field) ? ++run : run);
    return [...groupBy(alike, runOf).values()];
  });
  const joined = runs.flatMap((run) => {
    if (run.every((field) => holds(field, field.label))) return run;
    const [first, last] = [run[0], run.at(-1)];
    const { array, index } = elementOf(first);
    const label = first.label === last.label ? first.label : `${array}[${index}-${elementOf(last).index}]`;
    return { offset: first.offset, size: last.offset + last.size - first.offset, label, array };
  });
  const covers = ({ array, offset, size }, field) =>
    field.label === `${array}[]` && offset <= field.offset && field.offset + field.size <= offset + size;
  return joined.filter((field) => !joined.some((run) => covers(run, field)));
}

// "a[0].b.c" gives itself, "[0].b.c", "b.c" and "c", as far as no other name ends so. An index alone is no name.
function shortNames(label, labels) {
  const ends = [...label.matchAll(/(?<=\.)\w|\[\d+\]\./g)].map((match) => label.slice(match.index));
  return [label, ...ends.filter((end) => labels.every((other) => other === label || !other.endsWith(end)))];
}

// a to z, and then aa, ab and so on.
const keyAt = (index) => (index < 26 ? "" : keyAt(Math.floor(index / 26) - 1)) + String.fromCharCode(97 + (index % 26));

// `holds` tells whether a field's box has room for a text. Gives the `rows` of boxes, each with its `text`, and the
// names that are `listed` instead, each with its `key` and its `fields`.
function placeFields(finding, holds) {
  const used = joinRuns(usedFields(finding), holds);
  const idle = idleFields(finding).filter((field) => !used.some((other) => overlap(field, other)));
  const fields = [...used, ...idle].sort((a, b) => a.offset - b.offset);
  const labels = [...new Set(fields.map((field) => field.label))];
  const rows = [];
  for (const field of fields) {
    let row = rows.find((others) => !others.some((other) => overlap(field, other)));
    if (!row && rows.length < SHOWN_FIELD_ROWS) rows.push((row = []));
    row?.push(field);
    field.boxed = Boolean(row);
    field.text = row && shortNames(field.label, labels).find((text) => holds(field, text));
  }
  const unnamed = fields.filter((field) => !field.text);
  const listed = [...groupBy(unnamed, (field) => field.label)].map(([label, same], index) => {
    const key = keyAt(index);
    for (const field of same) field.key = field.boxed && holds(field, key) && key;
    return { label, key: same.some((field) => field.key) && key, fields: same };
  });
  return { rows, listed };
}
