// Lays the page out, and draws it again whenever a size changes.

const data = JSON.parse(byId("data").textContent);
const tensorList = new TensorList(data);
const MOST_ENDS = 8; // inputs or outputs, before the rest is folded away
const MOST_CARDS = 12;
const MOST_LARGEST = 6;
const MOST_OPEN = 4;
const MOST_LISTED = 200;

const fieldOf = (name) => byId(`size-${name}`);

function typedModel() {
  const typed = data.sizes.map(({ name }) => [name, fieldOf(name).value.trim()]);
  const numbers = typed.filter(([, text]) => /^\d{1,18}$/.test(text));
  return new Model(data, new Map(numbers.map(([name, text]) => [name, BigInt(text)])));
}

function setSize(name, number) {
  fieldOf(name).value = number;
  draw();
}

function field({ name, value }) {
  // The arrow keys go to the next size that runs.
  const keydown = (event) => {
    const [step, model] = [{ ArrowUp: 1n, ArrowDown: -1n }[event.key], typedModel()];
    if (step === undefined) return;
    event.preventDefault();
    const start = (model.sizes.get(name) ?? 0n) + step;
    setSize(name, model.next(name, start, step) ?? larger(start, 0n));
  };
  const attributes = { id: `size-${name}`, value, inputmode: "numeric", autocomplete: "off" };
  return html("label", {}, span("name", name), html("input", { ...attributes, input: draw, keydown }));
}

function verdict({ missing, broken }) {
  if (broken.length) {
    const { formula, node, reason } = broken[0];
    const text = data.texts[formula];
    const cause = text === "False" ? `${node} ${reason}` : `it breaks ${text}, which ${node} needs`;
    return ["fails", `Does not run: ${cause.trim()}.`];
  }
  if (missing.length) {
    return ["open", `Give ${missing[0].name} a whole number, from ${missing[0].least} on.`];
  }
  if (data.unproven.length) {
    const [{ node, message }] = data.unproven;
    return ["open", `Not proven. Nothing is known to fail, but at ${node}: ${message}.`];
  }
  return ["runs", data.sizes.length ? "Runs at these sizes." : "Runs. Every size is fixed."];
}

function tensorLink(label, tensor, group) {
  const attributes = { id: `${group}-${tensor.number}`, class: "link name" };
  return html("button", { ...attributes, click: () => tensorList.reveal(tensor) }, label);
}

function drawEnds(id) {
  const rows = data[id].map(([key, number]) => {
    const tensor = tensorList.tensors[number];
    const [shape, formula] = [tensorList.shapeOf(tensor), tensorList.formulas[tensor.shape]];
    const below = shape === formula ? "" : html("div", { class: "formula muted small" }, formula);
    return [tensorLink(key, tensor, id), html("div", {}, span("shape", shape), below)];
  });
  const summary = html("summary", {}, `${rows.length - MOST_ENDS} more`);
  const rest = html("details", {}, summary, table(rows.slice(MOST_ENDS)));
  rest.open = byId(id).querySelector("details")?.open ?? false;
  byId(id).replaceChildren(table(rows.slice(0, MOST_ENDS)), rows.length > MOST_ENDS ? rest : "");
}

function drawConditions(model) {
  const items = data.conditions.slice(0, MOST_LISTED).map(({ formula, node }) => {
    const holds = model.value(formula);
    const [state, word] = holds === null ? ["open", "open"] : holds ? ["runs", "holds"] : ["fails", "broken"];
    const parts = [span(`tag ${state}`, word), span("shape", data.texts[formula])];
    return html("li", {}, ...parts, span("muted name", node && `at ${node}`));
  });
  const none = html("li", { class: "muted" }, "No condition on the sizes is known.");
  byId("conditions").replaceChildren(...(items.length ? items : [none]));
}

function drawCost(model) {
  const figure = (amount, unit, bound) => (bound === "exact" || amount === null ? "" : `${bound} `) + scaled(amount, unit);
  const rows = [
    ["Weights", figure(data.weights, "B", data.bounds.weights)],
    ["Multiply-accumulates", figure(model.total(data.macs, "+"), "", data.bounds.macs)],
    ["Peak activation memory", figure(model.peak, "B", data.bounds.peak)],
  ];
  byId("cost").replaceChildren(table(rows));
  const largest = [];
  for (const tensor of model.runs ? tensorList.tensors : []) {
    const bytes = model.number(tensor.bytes);
    if (bytes === null || bytes <= (largest[MOST_LARGEST - 1]?.bytes ?? -1n)) continue;
    largest.push({ tensor, bytes });
    largest.sort((a, b) => Number(b.bytes - a.bytes)).splice(MOST_LARGEST);
  }
  const bound = (tensor) => (data.atMost.includes(tensor.name) ? "at most" : "exact");
  const row = ({ tensor, bytes }) => [tensorLink(tensor.name, tensor, "largest"), figure(bytes, "B", bound(tensor))];
  const none = html("p", { class: "muted" }, "They show at sizes that run.");
  byId("largest").replaceChildren(model.runs ? table(largest.map(row)) : none);
}

function draw() {
  const [model, focused] = [typedModel(), document.activeElement.id];
  const [state, text] = verdict(model);
  byId("verdict").className = state;
  byId("verdict").textContent = text;
  tensorList.update(model);
  ["inputs", "outputs"].forEach(drawEnds);
  drawConditions(model);
  const cards = data.sizes.slice(0, MOST_CARDS).map((size) => sizeCard(model, size, setSize));
  byId("cards").replaceChildren(...cards);
  drawCost(model);
  if (focused) byId(focused)?.focus({ preventScroll: true });
}

/** Its inside is made when it is first opened, since there may be thousands. */
function region({ kind, node, op, nodes, inputs, trips, carried, parts }, outer = "") {
  const name = node.startsWith(outer) ? node.slice(outer.length) : node;
  const size = span("muted", `${op}, ${counted(nodes, "node")}`);
  const title = [span("tag", kind), span("name", name), size];
  const details = html("details", {}, html("summary", {}, ...title));
  const line = (label, text) => html("p", {}, span("muted", label), span("shape", text));
  const inside = () => [
    inputs.length ? line("depends on", inputs.join(", ")) : "",
    trips === null ? "" : line("trips", String(trips)),
    ...Object.entries(carried).map(([name, { dtype, shape }]) =>
      line(`carries ${name}`, `${dtype ?? "?"}[${shape?.join(", ") ?? "..."}]`),
    ),
    ...parts.flatMap(({ label, condition, is_dead: isDead, regions }) => {
      const when = isDead ? "never runs" : condition === "True" ? "always" : `if ${condition}`;
      const nested = isDead ? [] : regions.map((inner) => region(inner, `${node}/${label}/`));
      return [condition === null ? "" : line(label, when), ...nested];
    }),
  ];
  details.addEventListener("toggle", () => details.append(...inside()), { once: true });
  return details;
}

function finding({ severity, message, mend }, at, findings) {
  const tag = span(`tag ${severity === "error" ? "fails" : "open"}`, severity);
  const advice = findings[at + 1]?.mend === mend ? "" : mend.replaceAll("`", "");
  return html("li", {}, tag, html("div", {}, message, html("div", { class: "muted" }, advice)));
}

function layOut() {
  byId("summary").textContent = data.summary.join(" \u00b7 ");
  byId("fields").append(...data.sizes.map(field));
  byId("sizes-section").hidden = !data.sizes.length;
  byId("cost-note").textContent = [
    "The peak is that of the tensors alive at once, in the file's order of nodes, with the inputs and outputs held to the end; runtimes plan otherwise.",
    "Convolutions, matrix products, attention and recurrent layers are counted.",
    data.isExact ? "" : "Where the data decides, the worst case is taken.",
    data.unbounded ? `Left out, for want of a formula: ${data.unbounded} nodes and tensors.` : "",
  ].join(" ");
  const findings = data.findings.slice(0, MOST_LISTED).map(finding);
  const rest = data.findings.length - findings.length;
  const last = rest ? `And ${rest} more: see shapewright check.` : findings.length ? "" : "No problems found.";
  byId("findings").append(...findings, last && html("li", { class: "muted" }, last));
  byId("flow-section").hidden = !data.regions.length;
  for (const [at, each] of data.regions.entries()) {
    byId("flow").appendChild(region(each)).open = at < MOST_OPEN;
  }
  byId("assumes").textContent = data.assumes.length ? `Assumed: ${data.assumes.join("; ")}.` : "";
  draw();
}

layOut();
