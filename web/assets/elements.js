// Builds elements and formats figures. A string only ever becomes a text node,
// so nothing that the server reports can be taken for markup.

const byId = (id) => document.getElementById(id);

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children.flat().filter(Boolean));
  return element;
}

const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const badge = (tone, text) => html("span", { class: `badge ${tone}` }, text);
const note = (text) => html("p", { class: "dim" }, text);

const textColumn = (title, cell) => ({ title, cell, attributes: {} });
const numberColumn = (title, cell) => ({ title, cell, attributes: { class: "number" } });

// table puts a row's detail on a line below it, which stays in sight however far the columns are scrolled.
function table(columns, rows, rowTone = () => "", detailOf = () => "") {
  const head = html("tr", {}, columns.map((c) => html("th", c.attributes, c.title)));
  const body = rows.flatMap((row) => {
    const tone = rowTone(row), detail = detailOf(row);
    return [
      html("tr", { class: tone }, columns.map((c) => html("td", c.attributes, c.cell(row)))),
      detail.length > 0 && html("tr", { class: `${tone} detail` }, html("td", { colspan: columns.length }, html("div", {}, detail))),
    ];
  });
  return html("div", { class: "scroll", tabindex: 0, role: "group", "aria-label": `Table by ${columns[0].title}` }, html("table", {}, head, body));
}

const unknown = "–";
const integers = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const count = (n) => (n === null ? unknown : integers.format(n));
const rate = (n) => (n === null ? unknown : `${n > 0 && n < 10 ? n.toFixed(1) : count(n)}/s`);
const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;
const clock = (date) => date.toLocaleTimeString("en-GB");

function duration(seconds) {
  if (seconds < 1) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 120) return `${seconds.toFixed(seconds < 10 ? 1 : 0)} s`;
  if (seconds < 7200) return `${Math.round(seconds / 60)} min`;
  return seconds < 172800 ? `${Math.round(seconds / 3600)} h` : `${Math.round(seconds / 86400)} d`;
}

// sum is null if none of the items knows its figure.
function sum(items, field) {
  const known = items.filter((item) => item[field] !== null);
  return known.length ? known.reduce((total, item) => total + item[field], 0) : null;
}
