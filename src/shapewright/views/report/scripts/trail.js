// Where a dim comes from: the changes that led to it, and the tensors that carry it on the way.

const MOST_STEPS = 200;
const MOST_NESTED = 6;

/** Of these tensors or else those before them, the nearest with an axis that this change made. */
function carriersOf(tensors, change) {
  const seen = new Set();
  for (let next = tensors; next.length; next = next.flatMap(({ maker }) => maker.reads)) {
    next = next.filter((tensor) => !seen.has(tensor) && seen.add(tensor));
    const found = next.filter((tensor) => tensor.changes.includes(change));
    if (found.length) return found;
  }
  return [];
}

/** Each tensor on a dim's way from the inputs, with its `axes` and `readers` on that way. */
function pathOf(graph, last, lastAxis) {
  const path = new Map();
  const stop = (tensor) => entry(path, tensor, () => ({ axes: new Set(), readers: new Set() }));
  const pending = [[last, lastAxis]];
  for (const [tensor, axis] of pending) {
    if (stop(tensor).axes.has(axis)) continue;
    stop(tensor).axes.add(axis);
    const change = tensor.changes[axis];
    const operands = tensor.operands[axis]?.map((at) => graph.tensors[at]) ?? tensor.maker.reads;
    // A size that is computed is an element of a tensor for a while, and no dim.
    const wanted = new Set(change === undefined ? [] : [change]);
    for (const own of wanted) {
      const [, , sources, origin] = graph.data.changes[own];
      const carriers = origin === tensor.number ? [] : carriersOf(operands, own);
      for (const source of carriers.length ? [] : sources) wanted.add(source);
      for (const earlier of carriers) {
        stop(earlier).readers.add(tensor.maker);
        earlier.changes.forEach((other, at) => other === own && pending.push([earlier, at]));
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
