// The model at the sizes that were typed: whether it runs, its shapes, and a card for each size.

const SEARCH_REACH = 4096n; // how far to look for the next size that runs
const STRIP_CELLS = 96;
const PLOT_POINTS = 32;

class Model {
  /** `sizes` is a Map by name; a size that was not typed properly is missing from it. */
  constructor(data, sizes) {
    this.data = data;
    this.sizes = sizes;
    this.value = evaluator(data.formulas, sizes);
    this.missing = data.sizes.filter(({ name, least }) => !(sizes.get(name) >= least));
    this.broken = data.conditions.filter(({ formula }) => this.value(formula) === 0n);
    this.runs = !this.missing.length && !this.broken.length;
  }

  withSize(name, number) {
    return new Model(this.data, new Map(this.sizes).set(name, number));
  }

  /** Whether this size is fine, whatever is wrong with the others. */
  allows(name) {
    const isAtFault = ({ names }) => !names.length || names.includes(name);
    return !this.missing.some((size) => size.name === name) && !this.broken.some(isAtFault);
  }

  /** Formulas hold only where the model runs. */
  number(formula) {
    return this.runs ? this.value(formula) : null;
  }

  dim(formula) {
    return formula === null ? "?" : String(this.number(formula) ?? this.data.texts[formula]);
  }

  total(formulas, operation) {
    const values = formulas.map((formula) => this.number(formula));
    return this.runs && !values.includes(null) ? ON_INTEGERS[operation]([0n, ...values]) : null;
  }

  get peak() {
    return this.total(this.data.peaks, "max");
  }

  /** The first size from `start` on, going by `step`, that is allowed. */
  next(name, start, step, reach = SEARCH_REACH) {
    for (let number = start, left = reach; number >= 0n && left > 0n; number += step, left--) {
      if (this.withSize(name, number).allows(name)) return number;
    }
    return null;
  }
}

function shapeText([dtype, isSequence, dims], spell) {
  if (dims === null) return `${dtype}[...]`;
  const texts = dims.map(spell);
  const shape = `${dtype}[${texts.slice(isSequence ? 1 : 0).join(", ")}]`;
  return isSequence ? `sequence of ${texts[0]} \u00d7 ${shape}` : shape;
}

function sizeCard(model, { name, least }, choose) {
  const current = model.sizes.get(name) ?? BigInt(least);
  const jump = (step, label) => {
    const number = model.next(name, current + step, step);
    if (number === null) return "";
    const attributes = { id: `${label}-${name}`, click: () => choose(name, number) };
    attributes["aria-label"] = `${number}, the ${label} ${name} that runs`;
    return html("button", attributes, step < 0n ? `\u2039 ${number}` : `${number} \u203a`);
  };
  const title = html("h3", {}, span("name", name), jump(-1n, "previous"), jump(1n, "next"));
  const first = larger(current - BigInt(STRIP_CELLS / 2), BigInt(least));
  const parts = [...strip(model, name, first, choose), ...plot(model, name, current)];
  return html("div", { class: "card" }, title, ...parts);
}

const legend = (...texts) => html("div", { class: "legend" }, ...texts.map((t) => span("", t)));

function strip(model, name, first, choose) {
  const cells = Array.from({ length: STRIP_CELLS }, (_, at) => {
    const number = first + BigInt(at);
    const runs = model.withSize(name, number).allows(name);
    const isCurrent = number === model.sizes.get(name);
    return html("span", {
      class: `${runs ? "runs" : "fails"}${isCurrent ? " current" : ""}`,
      title: `${name}=${number} ${runs ? "runs" : "does not run"}`,
      click: () => choose(name, number),
    });
  });
  const last = first + BigInt(STRIP_CELLS - 1);
  const running = cells.filter((cell) => cell.classList.contains("runs")).length;
  const label = `${running} of the sizes from ${first} to ${last} run`;
  return [
    html("div", { class: "strip", role: "img", "aria-label": label }, ...cells),
    legend(String(first), `${running} of these ${STRIP_CELLS} run`, String(last)),
  ];
}

function plot(model, name, current) {
  const end = larger(2n * current, BigInt(PLOT_POINTS));
  const step = end / BigInt(PLOT_POINTS);
  const starts = Array.from({ length: PLOT_POINTS + 1 }, (_, at) => BigInt(at) * step);
  const found = starts.map((start) => model.next(name, start, 1n, smaller(step, 256n)));
  const points = [...new Set([...found, current])]
    .filter((number) => number !== null && number <= end)
    .sort((a, b) => Number(a - b))
    .map((number) => [number, model.withSize(name, number).peak])
    .filter(([, peak]) => peak !== null);
  if (points.length < 2) return [];
  const top = points.map(([, peak]) => peak).reduce(larger, 1n);
  const place = ([x, y]) => [(100 * Number(x)) / Number(end), 100 - (100 * Number(y)) / Number(top)];
  const line = (own) => own.map((point) => place(point).join(",")).join(" ");
  const here = points.filter(([number]) => number === current);
  const label = `Peak activation memory against ${name}, up to ${scaled(top, "B")}`;
  const picture = svg(
    "svg",
    { viewBox: "0 0 100 100", preserveAspectRatio: "none", role: "img", "aria-label": label },
    svg("polygon", { points: line([[points[0][0], 0n], ...points, [points.at(-1)[0], 0n]]) }),
    svg("polyline", { points: line(points) }),
    svg("polyline", { class: "marker", points: line([...here, ...here]) }),
  );
  const caption = span("caption", `Peak memory, up to ${scaled(top, "B")}`);
  return [html("div", { class: "plot" }, picture, caption), legend("0", name, String(end))];
}
