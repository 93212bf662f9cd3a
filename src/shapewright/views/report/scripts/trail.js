// Where a dim comes from: the changes that led to it, and the tensors that carry it on the way.

const MOST_STEPS = 200;
const MOST_NESTED = 6;

/** The nearest tensors before a vertex with an axis that this change made. */
function carriersOf(vertex, change) {
  const seen = new Set();
  for (let reads = vertex.reads; reads.length; reads = reads.flatMap(({ maker }) => maker.reads)) {
    reads = reads.filter((tensor) => !seen.has(tensor) && seen.add(tensor));
    const found = reads.filter((tensor) => tensor.changes.includes(change));
    if (found.length) return found;
  }
  return [];
}

/** Each tensor on a dim's way from the inputs: its `axes` on that way, and the `readers` that it goes to. */
function pathOf(graph, last, axis) {
  const path = new Map();
  const stop = (tensor) =>
    entry(path, tensor, () => ({ axes: new Set(), readers: new Set(), changes: new Set() }));
  stop(last).axes.add(axis);
  const pending = last.changes.slice(axis, axis + 1).map((change) => [last, change]);
  for (const [tensor, change] of pending) {
    if (stop(tensor).changes.has(change)) continue;
    stop(tensor).changes.add(change);
    const [, , sources, origin] = graph.data.changes[change];
    for (const wanted of origin === tensor.number ? sources : [change]) {
      const carriers = carriersOf(tensor.maker, wanted);
      // A size that is computed is first an element of a tensor, and no dim.
      for (const earlier of carriers.length
        ? carriers
        : [graph.tensors[graph.data.changes[wanted][3]]].filter(Boolean)) {
        earlier.changes.forEach((own, at) => own === wanted && stop(earlier).axes.add(at));
        stop(earlier).readers.add(tensor.maker);
        pending.push([earlier, wanted]);
      }
    }
  }
  return path;
}

/** The steps, the earliest first. Where several sources meet, each has a list of its own. */
function trailView(page, last, seen = new Set(), depth = 0) {
  const { changes } = page.graph.data;
  const items = [];
  for (let change = last; change !== undefined && seen.size < MOST_STEPS;) {
    const isRepeated = seen.has(change);
    seen.add(change);
    items.push(stepView(page, change));
    const sources = isRepeated ? [] : changes[change][2];
    if (sources.length > 1 && depth < MOST_NESTED) {
      items.push(
        html(
          "li",
          { class: "sources" },
          ...sources.map((source) => trailView(page, source, seen, depth + 1)),
        ),
      );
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
  const forms = [false, trial.runs && Boolean(tensor) && trial.reaches(tensor.maker)].map((has) =>
    trial.spell(formula, has),
  );
  const where = tensor
    ? button(`step-${change}`, "link muted", () => page.choose({ tensor }), source)
    : span("muted", source);
  return html("li", {}, span("shape", [...new Set(forms)].join(" = ")), where);
}
