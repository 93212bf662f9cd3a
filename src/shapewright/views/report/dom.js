// Makes elements. Strings become text nodes, so nothing from a model is ever read as markup.

const byId = (id) => document.getElementById(id);

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else element.setAttribute(name, value);
  }
  element.append(...children);
  return element;
}

function html(tag, attributes = {}, ...children) {
  return filled(document.createElement(tag), attributes, children);
}

function svg(tag, attributes = {}, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

const span = (className, ...children) => html("span", { class: className }, ...children);

function table(rows) {
  const cells = (row) => row.map((cell) => html("td", {}, cell));
  return html("table", {}, ...rows.map((row) => html("tr", {}, ...cells(row))));
}

/** Such as "1.93 MB", in powers of 1,000. */
function scaled(amount, unit) {
  if (amount === null) return "\u2013";
  const prefixes = ["", "k", "M", "G", "T", "P", "E"];
  let [number, power] = [Number(Number(amount).toPrecision(3)), 0];
  for (; number >= 1000 && power < prefixes.length - 1; power++) number /= 1000;
  return `${Number(number.toPrecision(3))} ${prefixes[power]}${unit}`.trim();
}

const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
