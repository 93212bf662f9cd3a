// Makes elements, and writes numbers. Strings become text nodes, so nothing from a model is ever read as markup.

const byId = (id) => document.getElementById(id);

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== null) element.setAttribute(name, value);
  }
  for (const child of children) if (child) element.append(child);
  return element;
}

function html(tag, attributes = {}, ...children) {
  return filled(document.createElement(tag), attributes, children);
}

function svg(tag, attributes = {}, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

const span = (className, ...children) => html("span", { class: className }, ...children);

const muted = (...children) => html("p", { class: "muted" }, ...children);

const section = (title, ...children) => html("section", {}, html("h3", {}, title), ...children);

/** Its `key` lets it keep the focus when the page is drawn again. */
function button(key, className, click, ...children) {
  return html("button", { type: "button", "data-key": key, class: className, click }, ...children);
}

function table(rows) {
  const cells = (row) => row.map((cell) => html("td", {}, cell));
  return html("table", {}, ...rows.map((row) => html("tr", {}, ...cells(row))));
}

const unfolded = new Set(); // the keys of the folds that are open

/** Its inside is made when it is first opened, since there may be thousands. */
function fold(key, title, inside) {
  const details = html("details", {}, html("summary", { "data-key": key }, ...title));
  const fill = () => details.children.length === 1 && filled(details, {}, inside());
  details.addEventListener("toggle", () => {
    unfolded[details.open ? "add" : "delete"](key);
    if (details.open) fill();
  });
  details.open = unfolded.has(key);
  if (details.open) fill();
  return details;
}

/** The first `most` items, and the others a hundred at a time when asked for. */
function listing(key, items, most, draw) {
  const count = items.length > most + 1 ? most : items.length;
  const title = [span("muted", `${(items.length - count).toLocaleString("en")} more`)];
  const rest = () => listing(`${key}+`, items.slice(count), 100, draw);
  return [...items.slice(0, count).map(draw), count < items.length && fold(key, title, rest)];
}

const refill = (id, ...children) => byId(id).replaceChildren(...children.filter(Boolean));

/** Draws. If the focused element goes, its successor or what was around it gets the focus. */
function keepingFocus(draw) {
  const focused = document.activeElement;
  const around = [];
  for (let part = focused; (part = part?.parentElement?.closest("[id]"));) around.push(part.id);
  draw();
  const isSeen = (element) => element?.getBoundingClientRect().width > 0;
  if (isSeen(focused)) return;
  const same = document.querySelector(`[data-key="${CSS.escape(focused.dataset.key ?? "")}"]`);
  const heir = [same, ...around.map(byId)].find(isSeen);
  if (heir && heir.tabIndex < 0) heir.tabIndex = -1;
  heir?.focus({ preventScroll: true });
}

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);
const greatest = (numbers, least = 0) => numbers.reduce((a, b) => Math.max(a, b), least);

/** What a Map has for a key, after giving it `make()` if it has nothing. */
function entry(map, key, make) {
  if (!map.has(key)) map.set(key, make());
  return map.get(key);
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
