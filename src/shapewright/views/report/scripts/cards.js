// The conditions on the sizes, and a card for each size: which values run, and the peak against it.

const STRIP_CELLS = 64;
const PLOT_POINTS = 32;
const MOST_CARDS = 12;
const MOST_CONDITIONS = 8;

function drawSizes(page) {
  const sizes = page.graph.data.fields.filter(({ isValue }) => !isValue);
  const none = muted("Every size is fixed.");
  refill(
    "sizes-tab",
    conditionsView(page),
    ...listing("cards", sizes, MOST_CARDS, (size) => sizeCard(page, size)),
    !sizes.length && none,
  );
}

function conditionsView(page) {
  const { trial, graph } = page;
  const doubted = new Set(graph.data.doubts.flatMap(({ formulas }) => formulas ?? []));
  const tests = trial.tests.filter(({ formula, isOnData }) => !isOnData || doubted.has(formula));
  const condition = ({ formula, node, vertex }, at) => {
    const holds = trial.missing.length ? null : trial.holds(formula);
    const [state, word] =
      holds === null ? ["open", "open"] : holds ? ["runs", "holds"] : ["fails", "broken"];
    const where =
      vertex === null
        ? span("name", node)
        : itemLink(page, graph.vertices[vertex], `condition-${at}`);
    const text = html(
      "div",
      {},
      html("div", { class: "shape" }, graph.data.texts[formula]),
      span("muted", "at "),
      where,
    );
    return html("div", { class: "tagged" }, span(`tag ${state}`, word), text);
  };
  const items = tests.length
    ? listing("conditions", tests, MOST_CONDITIONS, condition)
    : [muted("None is known.")];
  return filled(section("Conditions on the sizes", ...items), { id: "conditions" }, []);
}

function sizeCard(page, { name, least }) {
  const { trial, fields } = page;
  const current = Math.min(Number(trial.sizeOf(name) ?? least), LARGEST_SIZE / 2);
  const jump = (step, label) => {
    const found = fields.step(name, step);
    if (!found) return null;
    const own = step < 0 ? `\u2039 ${found.number}` : `${found.number} \u203a`;
    const element = button(`${label}-${name}`, "chip", () => fields.move(name, step), own);
    return filled(
      element,
      { id: `${label}-${name}`, "aria-label": `${found.number}, the ${label} ${name} that runs` },
      [],
    );
  };
  const title = html("h3", {}, span("name", name), jump(-1, "previous"), jump(1, "next"));
  const parts = [
    ...strip(page, name, Math.max(current - STRIP_CELLS / 2, least), current),
    ...plot(trial, name, current),
  ];
  return html("section", { class: "card", id: `card-${name}` }, title, ...parts);
}

const legend = (...texts) => html("div", { class: "legend" }, ...texts.map((own) => span("", own)));

function strip(page, name, first, current) {
  const tests = page.trial.testsOn(name);
  const cells = Array.from({ length: STRIP_CELLS }, (_, at) => {
    const number = first + at;
    const runs = !tests.some(page.trial.withSize(name, number).breaks);
    return html("span", {
      class: `${runs ? "runs" : "fails"}${number === current ? " current" : ""}`,
      title: `${name}=${number} ${runs ? "runs" : "does not run"}`,
      click: () => page.setSize(name, number),
    });
  });
  const last = first + STRIP_CELLS - 1;
  const running = cells.filter((cell) => cell.classList.contains("runs")).length;
  const label = `${running} of the sizes from ${first} to ${last} run`;
  return [
    html("div", { class: "strip", role: "img", "aria-label": label }, ...cells),
    legend(String(first), `${running} of these ${STRIP_CELLS} run`, String(last)),
  ];
}

function plot(trial, name, current) {
  if (!trial.runs) return [];
  const [end, tests] = [Math.max(2 * current, PLOT_POINTS), trial.testsOn(name)];
  const step = Math.floor(end / PLOT_POINTS);
  const starts = Array.from({ length: PLOT_POINTS + 1 }, (_, at) => at * step);
  const found = starts.map((start) =>
    trial.next(name, start, 1, tests, Math.min(start + step - 1, end)),
  );
  const points = [...new Set([...found, current])]
    .filter((number) => number !== null)
    .sort((a, b) => a - b)
    .map((number) => [number, peakOf(trial.withSize(name, number))])
    .filter(([, peak]) => peak !== null);
  if (points.length < 2) return [];
  const top = greatest(
    points.map(([, peak]) => peak),
    1,
  );
  const line = (own) =>
    own.map(([x, y]) => `${(100 * x) / end},${100 - (100 * y) / top}`).join(" ");
  const here = points.filter(([number]) => number === current);
  const caption = `Peak memory, which reaches ${figure(top, "B", trial.data.cost.bounds.peak)}`;
  const picture = svg(
    "svg",
    {
      viewBox: "0 0 100 100",
      preserveAspectRatio: "none",
      role: "img",
      "aria-label": `${caption}, against ${name}`,
    },
    svg("polygon", { points: line([[points[0][0], 0], ...points, [points.at(-1)[0], 0]]) }),
    svg("polyline", { points: line(points) }),
    svg("polyline", { class: "marker", points: line([...here, ...here]) }),
  );
  return [
    html("div", { class: "plot" }, picture, span("caption", caption)),
    legend("0", name, String(end)),
  ];
}
