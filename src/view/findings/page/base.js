// The data, and making elements and words of it. The scripts are joined into one, which begins with this.
// Names come from a recording, so they only ever become text nodes and attribute values.
"use strict";

const pageData = JSON.parse(document.getElementById("data").textContent);
const { report, account, summary, evidence, gains, briefGains, bursts, namedLines, verdicts, headings } = pageData;
const { briefNames, sources, shared } = pageData;

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value !== null && value !== false) node.setAttribute(name, value);
  }
  for (const child of children.flat(2)) if (child || child === 0) node.append(child);
  return node;
}

// `tag` may carry classes, as in "div.card.warning".
function html(tag, attributes = {}, ...children) {
  const [name, ...classes] = tag.split(".");
  return fill(document.createElement(name), { class: classes.join(" ") || null, ...attributes }, children);
}

function svg(name, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", name), attributes, children);
}

// Sends an event to the parts of `root` that take it. On "fit" a part adapts to the width that it now has, and on
// "unfold" it draws what it held back.
function tell(root, event) {
  for (const part of root.querySelectorAll(`.${event}s`)) part.dispatchEvent(new Event(event));
}

function section(title, controls, ...children) {
  return html("section", {}, html("div.bar", {}, html("h3", {}, title), controls), ...children);
}

const numbers = new Intl.NumberFormat("en");
const collator = new Intl.Collator("en", { numeric: true });
const counted = (count, noun) => `${numbers.format(count)} ${noun}${count === 1 ? "" : "s"}`;
const brief = (name) => (Object.hasOwn(briefNames, name) ? briefNames[name] : name);
const basename = (path) => path.slice(path.lastIndexOf("/") + 1);
const share = (finding) => (finding.stores_alone ? finding.store_percent : finding.cost_percent);
const shareName = (finding) => (finding.stores_alone ? "sampled stores" : report.cost_name);
const byteRange = (first, size) => (size > 1 ? `${first}-${first + size - 1}` : `${first}`);
const largest = (values) => values.reduce((a, b) => Math.max(a, b), 0);
const waits = (finding) => finding.wait_percent >= 0.05;
const sum = (values) => values.reduce((a, b) => a + b, 0);
const lineCount = (finding) => `${finding.line_count_estimated ? "about " : ""}${numbers.format(finding.line_count)}`;
const costliest = (items) => [...items].sort((a, b) => b.cost_percent - a.cost_percent);

function percent(value) {
  if (value > 0 && value < 0.05) return "<0.1%";
  return `${value.toFixed(value > 0 && value < 9.95 ? 1 : 0)}%`;
}

function place(code) {
  const where = code.file ? `${basename(code.file)}${code.line ? `:${code.line}` : ""}` : code.binary;
  if (code.function) return where ? `${brief(code.function)}, ${where}` : brief(code.function);
  return code.file ? where : [where, code.binary_offset].filter(Boolean).join("+") || "unknown code";
}

function operation(access) {
  if (access.atomic && access.writes) return "atomic write";
  if (access.writes) return access.reads ? "read, write" : "write";
  return access.reads ? "read" : "unknown";
}

// The waiters and holders of a finding's lock, each with its `role` in words.
function lockParties({ lock }) {
  const named = (verb) => (party) => ({
    ...party,
    role: `${verb}${party.asleep ? ", asleep" : party.preempted ? ", preempted" : ""}${party.inferred ? " (inferred)" : ""}`,
  });
  return lock ? [...lock.waiters.map(named("waits")), ...lock.holders.map(named("holds"))] : [];
}

const threadNames = (threads) => threads.map((thread) => `${thread.name ?? "thread"} ${thread.tid}`).join(", ");

// Lets the names in an element break between their parts, and within a part only if that is very long.
function breakable(node) {
  for (const child of [...node.childNodes]) {
    if (child.nodeType !== Node.TEXT_NODE) breakable(child);
    else if (child.length > 20) {
      const parts = child.data.split(/(?<=::|[<(/])|(?=\.\w{4})/).flatMap((part) => part.match(/.{1,40}/gsu) ?? []);
      child.replaceWith(...parts.flatMap((part, index) => (index ? [html("wbr"), part] : part)));
    }
  }
  return node;
}

function meter(value, most) {
  return html("span.meter", {}, html("span", { style: `width:${(100 * value) / (most || 1)}%` }));
}

// Advice marks names with backticks.
function withCode(text) {
  return text.split("`").map((part, index) => (index % 2 ? html("code", {}, part) : part));
}

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const [index, item] of items.entries()) {
    const key = keyOf(item, index);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return groups;
}
