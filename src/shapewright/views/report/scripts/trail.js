// Where a dim comes from: the changes that led to it, and the tensors that carry it on the way.

const MOST_STEPS = 200;
const MOST_NESTED = 6;

/** Each tensor on the dim's way from the inputs, with the axes that hold it or its sources. */
function pathOf(graph, tensor, axis) {
  const changes = new Set(tensor.changes.slice(axis, axis + 1));
  for (const change of changes) for (const source of graph.data.changes[change][2]) changes.add(source);
  const earlier = new Set([tensor]);
  for (const { maker } of earlier) for (const read of maker.reads) earlier.add(read);
  const path = new Map();
  for (const own of earlier) {
    const axes = [...own.changes.keys()].filter((at) => changes.has(own.changes[at]));
    if (axes.length) path.set(own, axes);
  }
  for (const change of changes) {
    const own = graph.tensors[graph.data.changes[change][3]];
    if (own) entry(path, own, () => []);
  }
  return path.set(tensor, [axis]);
}

/** The steps, the earliest first. Where several sources meet, each has a list of its own. */
function trailView(page, last, seen = new Set(), depth = 0) {
  const { changes } = page.graph.data;
  const items = [];
  for (let change = last; change !== undefined && seen.size < MOST_STEPS; ) {
    const isRepeated = seen.has(change);
    seen.add(change);
    items.push(stepView(page, change));
    const sources = isRepeated ? [] : changes[change][2];
    if (sources.length > 1 && depth < MOST_NESTED) {
      items.push(html("li", { class: "sources" }, ...sources.map((source) => trailView(page, source, seen, depth + 1))));
    } else if (sources.length > 1 || (sources.length && seen.size >= MOST_STEPS)) {
      items.push(html("li", { class: "muted" }, "Earlier steps: see shapewright why."));
    }
    change = sources.length === 1 ? sources[0] : undefined;
  }
  return html("ol", { class: "trail" }, ...items.reverse());
}

function stepView(page, change) {
  const { graph, trial } = page;
  const [formula, source, , number] = graph.data.changes[change];
  const tensor = graph.tensors[number];
  // A step's formula may rest on what later nodes require, so it has a number only if all of them run.
  const forms = [false, trial.runs && Boolean(tensor) && trial.reaches(tensor.maker)].map((has) => trial.spell(formula, has));
  const where = tensor ? button(`step-${change}`, "link muted", () => page.choose({ tensor }), source) : span("muted", source);
  return html("li", {}, span("shape", [...new Set(forms)].join(" = ")), where);
}
