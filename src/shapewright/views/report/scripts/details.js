// What is chosen: a node with its attributes and neighbours, a block with its cost, or a tensor.

const MOST_LINKS = 8;
const BLOCK_WORDS = {
  scope: "Name scope",
  call: "Function",
  branch: "Branch",
  loop: "Loop",
  side: "Nested graph",
  layer: "A pattern that repeats",
  part: "A piece of a long graph",
  stack: "Layers with the same operators and shapes",
  others: "Layers with the same operators and shapes",
  ends: "Inputs or outputs",
};
const VERTEX_WORDS = {
  input: "Input",
  output: "Output",
  constant: "Constant",
  port: "Input of a nested graph",
};

function itemLink(page, item, key, label = null, name = item.name) {
  const own = label ?? (item.reads ? page.graph.shortNode(name, LONGEST_LINK) : labelOf(item));
  const link = button(
    `${key}-${item.start}`,
    label ? "link" : "link name",
    () => page.choose({ item }),
    ...wrapping(own),
  );
  return filled(link, { title: item.name ?? null }, []);
}

function drawDetails(page) {
  const { tensor, item } = page.chosen;
  byId("details").hidden = !tensor && !item;
  if (!tensor && !item) return refill("details");
  const [word, name, ...parts] = tensor
    ? tensorDetails(page, tensor)
    : (item.reads ? vertexDetails : blockDetails)(page, item);
  const close = filled(
    button("close", "close", () => page.choose({}), "\u00d7"),
    { "aria-label": "Close" },
    [],
  );
  const around = ancestorsOf(item ?? tensor.maker).filter(
    (block) => block.name && block.kind !== "stack",
  );
  const path = around.flatMap((block, at) => [
    at > 0 && " \u203a ",
    itemLink(page, block, `around-${at}`),
  ]);
  const heading = html(
    "header",
    {},
    close,
    span("kind", word),
    html("h2", { class: "name" }, ...wrapping(name)),
  );
  refill("details", heading, path.length > 0 && muted("in ", ...path), ...parts);
}

/** Why a vertex does not run at the typed sizes, if it does not. */
function absenceView({ trial, failure }, vertex) {
  const { state, broken } = trial.sideOf(vertex.frame);
  const note = (text) => html("p", { class: "notice" }, text);
  if (vertex === failure?.vertex)
    return html("p", { class: "notice fails" }, `It fails here: it ${failure.message}.`);
  if (trial.reaches(vertex)) return vertex.role === "idle" && note("No output needs it.");
  if (state === "not taken")
    return note(
      vertex.frame.isDead
        ? "It never runs."
        : "It does not run at these sizes: its side is not taken.",
    );
  return note(
    broken && !failure
      ? "Its side cannot run at these sizes."
      : "It does not run at these sizes: an earlier node fails.",
  );
}

function linksView(page, vertices, key) {
  const link = (vertex) =>
    html(
      "div",
      {},
      itemLink(page, vertex, key),
      " ",
      span("muted", bareOp(vertex.op) || vertex.kind),
    );
  return listing(key, vertices, MOST_LINKS, link);
}

function sharesView({ costs }, item, isComplete) {
  const shares = MEASURES.map((measure) => ({ ...measure, ...costs.share(item, measure.key) }));
  const rows = shares
    .filter(
      ({ amount, bound, key }) => isComplete || amount || (key === "macs" && bound !== "exact"),
    )
    .map((share) => [
      share.key === "peak" ? "Alive at the peak" : share.label,
      meter(share.key, share.part),
      `${figure(share.amount, share.unit, share.bound)} (${percentage(share)})`,
    ]);
  return rows.length > 0 && html("section", { class: "shares" }, table(rows));
}

/** Names go without the `scope` that they share with what is chosen. */
function flowViews(page, inputs, outputs, scope = "") {
  const short = ({ name }) =>
    name.startsWith(scope) && name !== scope ? name.slice(scope.length) : name;
  const line = (word, vertex, key) =>
    html(
      "div",
      { class: "tagged" },
      span("muted", word),
      itemLink(page, vertex, key, null, short(vertex)),
    );
  const maker = (tensor) => tensor.maker.op && line("from", tensor.maker, `maker-${tensor.number}`);
  const readers = (tensor) => {
    const link = (vertex) => line("to", vertex, `reader-${tensor.number}`);
    return listing(`readers-${tensor.number}`, readersOf(tensor), MOST_LINKS / 2, link);
  };
  const input = (tensor) => tensorView(page, tensor, "read", short(tensor), maker(tensor));
  const output = (tensor) => tensorView(page, tensor, "made", short(tensor), ...readers(tensor));
  return [
    inputs.length > 0 && section("Inputs", ...listing("reads", inputs, MOST_LINKS, input)),
    outputs.length > 0 && section("Outputs", ...listing("makes", outputs, MOST_LINKS, output)),
  ];
}

function attributesView({ attributes }) {
  const rows = attributes.map(([name, text]) => [span("muted", name), span("name", text)]);
  return rows.length > 0 && filled(section("Attributes", table(rows)), { class: "attributes" }, []);
}

function vertexDetails(page, vertex) {
  const scope = vertex.name.slice(0, vertex.name.lastIndexOf("/") + 1);
  const parts = [
    absenceView(page, vertex),
    attributesView(vertex),
    ...flowViews(page, vertex.reads, vertex.makes, scope),
  ];
  return [
    vertex.op || VERTEX_WORDS[vertex.kind],
    vertex.name,
    ...parts,
    sharesView(page, vertex, false),
  ];
}

function blockDetails(page, block) {
  const { graph } = page;
  const vertices = graph.within(block);
  const isData = ({ maker }) => maker.role === "data";
  const read = vertices
    .filter(({ isMain }) => isMain)
    .flatMap(({ reads }) => reads.map((tensor) => originOf(tensor)));
  const inputs = [...new Set(read)].filter(
    (tensor) => isData(tensor) && !contains(block, tensor.maker),
  );
  const leaves = (tensor) =>
    tensor.readers.some((reader) => reader.role === "data" && !contains(block, reader));
  const outputs = vertices
    .flatMap(({ makes }) => makes)
    .filter((tensor) => isData(tensor) && leaves(tensor));
  const layers = block.layers ?? (block.kind === "stack" ? block.children : []);
  const operators = operatorsOf(graph, block).map(
    ({ op, count }) => `${count.toLocaleString("en")} ${op}`,
  );
  const layerLinks = listing("layers", layers, 2 * MOST_LINKS, (layer) =>
    span("layer", itemLink(page, layer, "layer")),
  );
  return [
    BLOCK_WORDS[block.kind],
    block.name ?? block.parent.name,
    block.side?.kind === "branch" && sideView(page, block.side),
    block.kind === "loop" && muted(tripsText(page.trial, block.holder)),
    block.kind !== "ends" && sharesView(page, block, true),
    layers.length > 0 && section(counted(layers.length, "layer"), ...layerLinks),
    block.holder && attributesView(block.holder),
    ...flowViews(page, inputs, outputs),
    operators.length > 0 && section("Operators", muted(operators.join(", "))),
  ];
}

function tensorDetails(page, tensor) {
  const { axis: lit = null } = page.chosen;
  const bytes = page.trial.reaches(tensor.maker) ? page.costs.number(tensor.bytes) : null;
  const trail = (change, axis) => {
    if (lit !== null && lit !== axis) return null;
    const isLit = lit === axis;
    const choose = () => page.choose({ tensor, axis: isLit ? null : axis });
    const light = button(
      `axis-${axis}`,
      "chip",
      choose,
      isLit ? "Show all axes" : "Light its path",
    );
    return html(
      "section",
      { class: "axis" },
      html("h3", {}, span("", `Axis ${axis}`), light),
      trailView(page, change),
    );
  };
  const readers = readersOf(tensor);
  const links = [
    section("Made by", ...linksView(page, [tensor.maker], "maker")),
    readers.length > 0 && section("Read by", ...linksView(page, readers, "readers")),
  ];
  const trails = tensor.changes.map(trail);
  return [
    bytes === null
      ? "Tensor"
      : `Tensor, ${figure(bytes, "B", tensor.isAtMost ? "at most" : "exact")}`,
    tensor.name,
    html("div", { class: "entry large" }, shapeView(page, tensor, "chosen")),
    absenceView(page, tensor.maker),
    tensor.loss && muted(`Its rank is not known: ${tensor.loss}.`),
    ...(lit === null ? [...links, ...trails] : [...trails, ...links]),
  ];
}
