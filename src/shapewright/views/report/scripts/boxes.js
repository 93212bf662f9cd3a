// What each box and each edge's label says, and how large that makes it.

const LONGEST_TITLE = 36;
const LONGEST_FORMULA = 56;
const CARD_WIDTH = 228;
const LINE = 14;

// An operator's colour. The first that matches counts.
const FAMILIES = [
  ["control", /^(Stateless)?(If|While|Case)$|^(Loop|Scan)$/i],
  ["product", /conv(?!ert)|mat_?mul|gemm|einsum|attention|lstm|gru|rnn|fully_?connected|moe/i],
  ["norm", /norm|lrn/i],
  ["activation", /elu|sigmoid|tanh|soft|swish|logistic|^erf$|^clip|mish/i],
  ["pool", /pool|resize|upsample|reduce|^(mean|sum|arg_?m..|top_?k.*)$/i],
  [
    "layout",
    /shape|transpose|squeeze|concat|split|slice|gather|scatter|expand|tile|pad|pack|flatten|cast|array|list|sequence/i,
  ],
];

const STYLES = {
  title: [600, 13, "sans"],
  note: [400, 11, "sans"],
  dims: [600, 12, "mono"],
  formula: [400, 10.5, "mono"],
};

const ruler = document.createElement("canvas").getContext("2d");
const widths = new Map();

function textWidth(text, style) {
  return entry(widths, `${style} ${text}`, () => {
    const [weight, size, family] = STYLES[style];
    ruler.font = `${weight} ${size}px ${getComputedStyle(document.body).getPropertyValue(`--${family}`)}`;
    return Math.ceil(ruler.measureText(text).width);
  });
}

const bareOp = (op) => op.slice(op.lastIndexOf(".") + 1);
const familyOf = ({ op }) =>
  FAMILIES.find(([, pattern]) => pattern.test(bareOp(op)))?.[0] ?? "plain";
const labelOf = (item) =>
  item.children ? item.name || labelOf(item.children.at(-1)) : item.ownName.split("/").at(-1);

/** Its operators, those that multiply first and then the most frequent. */
function operatorsOf(graph, block) {
  return (block.operators ??= (() => {
    const counts = new Map();
    for (const { op, work } of graph.within(block).filter((vertex) => vertex.isMain && vertex.op)) {
      entry(counts, bareOp(op), () => ({ op: bareOp(op), count: 0, works: Boolean(work) })).count++;
    }
    return [...counts.values()].sort((a, b) => b.works - a.works || b.count - a.count);
  })());
}

function sideText(trial, frame) {
  const { state } = trial.sideOf(frame);
  const guard = trial.data.texts[frame.guard];
  if (frame.isDead) return "never runs";
  const when = frame.kind === "branch" && guard !== "True" ? `if ${guard}` : "";
  return [{ runs: when && "taken", "may run": "" }[state] ?? state, when]
    .filter(Boolean)
    .join(" \u00b7 ");
}

function tripsText(trial, holder) {
  const { trips } = holder.frames[0];
  const text = trial.spell(trips, trial.reaches(holder));
  return `${text} ${text === "1" ? "trip" : "trips"}`;
}

/** What sets a block apart from a plain scope. */
function blockNote({ trial }, block) {
  if (block.side) return sideText(trial, block.side);
  if (block.kind === "loop") return `loop, ${tripsText(trial, block.holder)}`;
  if (block.kind === "call") return `function ${bareOp(block.holder.op)}`;
  return block.kind === "branch" ? "branch" : "";
}

function describeBlock(page, box) {
  const { item } = box;
  const layers = item.layers ?? (item.kind === "stack" ? item.children : null);
  const ends = layers && [...new Set([layers[0], layers.at(-1)].map(labelOf))];
  const name = ends
    ? ends.map((end) => cutFront(end, LONGEST_TITLE / 2)).join(" \u2026 ")
    : item.name;
  box.title = cutFront([...box.names, name].join("/"), LONGEST_TITLE + 4);
  box.look = `block ${item.kind}`;
  const vertices = page.diagram.view.shownIn(item);
  box.badge = layers
    ? `\u00d7${layers.length.toLocaleString("en")}`
    : item.kind === "ends"
      ? `\u00d7${vertices}`
      : "";
  box.notes = [cut(blockNote(page, item), 52)].filter(Boolean);
  if (box.children) {
    box.width =
      44 + textWidth(box.title, "title") + textWidth([box.badge, ...box.notes].join("  "), "note");
    return;
  }
  if (item.kind !== "ends")
    box.shares = MEASURES.map(({ key, short }) => ({ key, short, ...page.costs.share(item, key) }));
  if (!["ends", "others"].includes(item.kind)) {
    const operators = operatorsOf(page.graph, item)
      .slice(0, 3)
      .map(({ op }) => op);
    while (operators.length > 1 && operators.join(", ").length > 25) operators.pop();
    box.notes.push(
      cut([counted(vertices, "node"), operators.join(", ")].filter(Boolean).join(" \u00b7 "), 44),
    );
  }
  const title =
    44 + textWidth(box.title, "title") + (box.badge ? 16 + textWidth(box.badge, "title") : 0);
  box.width = Math.max(title, box.shares ? CARD_WIDTH : 0);
  box.height = 30 + LINE * box.notes.length + (box.shares ? 24 : 0);
}

function describeVertex(page, box) {
  const vertex = box.item;
  const isNamed = !vertex.op;
  box.title = cutFront(
    isNamed ? vertex.ownName : bareOp(vertex.op),
    isNamed ? LONGEST_TITLE - 10 : LONGEST_TITLE,
  );
  const isRound = isNamed && vertex.kind !== "constant";
  box.look = isRound
    ? `round ${vertex.kind === "port" ? "port" : "end"}`
    : `node ${vertex.isMain ? familyOf(vertex) : "aside"}`;
  // A node names its largest weight, which is not drawn unasked.
  const weights = vertex.reads.filter(({ maker }) => maker.role === "weight" && vertex.isMain);
  const dims = weights
    .map((tensor) => page.shapes.of(tensor).dims ?? [])
    .sort((a, b) => b.length - a.length)[0];
  const kernel =
    dims?.length > 1 || (dims?.length && dims[0].text !== "1")
      ? dims.map(({ text }) => text).join("\u00d7")
      : "";
  box.notes = [
    [cutFront(box.names.join("/"), 28), cut(kernel, 24)].filter(Boolean).join(" \u00b7 "),
  ].filter(Boolean);
  box.width = Math.max(textWidth(box.title, "title") + 28, 64);
  box.height = 28 + (LINE - 2) * box.notes.length;
}

/** The box with the node that fails says why, with the shapes that do not meet. */
function describeFailure(page, box) {
  const { message, operands } = page.failure;
  box.look += " fails";
  box.problem = cut(message, 60);
  box.operands = operands.slice(0, 3).map((tensor) => dimsLine(page, tensor));
  const lines = box.operands.map((line) => textWidth(lineText(line), "dims"));
  box.width = Math.max(box.width, 24 + greatest([textWidth(box.problem, "note"), ...lines]));
  box.height += 6 + LINE + (LINE + 2) * lines.length;
}

function describeBox(page, box) {
  box.shares = box.problem = null;
  (box.item.reads ? describeVertex : describeBlock)(page, box);
  if (!box.children)
    box.width = Math.max(
      box.width,
      24 + greatest(box.notes.map((note) => textWidth(note, "note"))),
    );
  const failing = page.failure?.vertex;
  if (failing && !box.children && contains(box.item, failing)) describeFailure(page, box);
  else if (box.item.side && !failing && page.trial.sideOf(box.item.side).broken)
    box.look += " blocked";
  else if (box.depth && !page.diagram.reachedIn(box.item)) box.look += " unreached";
}

const lineText = (pieces) => pieces.map(({ text }) => text).join("");

/** A shape as an edge has it: `1×3×224×224`, with the dtype unless it is float32. */
function dimsLine(page, tensor) {
  const shape = page.shapes.of(tensor);
  if (!shape.dims || shape.container)
    return [{ text: cut(shape.text, LONGEST_FORMULA), look: "fixed" }];
  const clashing = clashingAxes(page, tensor);
  const isNumbers = shape.dims.every(({ text }) => /^\w+$/.test(text));
  const isLong = lineText(shape.dims).length > LONGEST_FORMULA;
  const room = isLong ? Math.max(Math.floor(LONGEST_FORMULA / shape.dims.length), 14) : Infinity;
  const dims = shape.dims.flatMap(({ text, isFixed }, axis) => [
    { text: axis ? (isNumbers ? "\u00d7" : ", ") : "", look: "between" },
    {
      text: cut(text, room),
      axis,
      look: clashing.includes(axis) ? "clash" : isFixed ? "fixed" : "free",
    },
  ]);
  const dtype = {
    text: shape.dims.length ? `${shape.dtype} ` : `${shape.dtype} scalar`,
    look: "between",
  };
  return shape.dtype === "float32" && dims.length ? dims : [dtype, ...dims];
}

function describeNet(page, net, withFormulas) {
  const [tensor] = net.tensors;
  const shape = page.shapes.of(tensor);
  const isOneShape = net.tensors.every((other) => other.shape === tensor.shape);
  const count =
    net.tensors.length > 1 ? [{ text: ` (${net.tensors.length})`, look: "between" }] : [];
  net.line = isOneShape
    ? [...dimsLine(page, tensor), ...count]
    : [{ text: counted(net.tensors.length, "tensor"), look: "fixed" }];
  const formula = shape.container
    ? shape.formula
    : shape.dims?.map((dim) => dim.formula).join(", ");
  const note = shape.values
    ? `holds ${valuesText(shape, "text")}`
    : shape.formula === shape.text
      ? ""
      : formula;
  net.note = isOneShape && withFormulas ? cut(note, LONGEST_FORMULA) : "";
  net.hint = net.tensors
    .slice(0, 12)
    .map((own) => `${own.name}  ${page.shapes.of(own).formula}`)
    .join("\n");
  net.width = 8 + Math.max(textWidth(lineText(net.line), "dims"), textWidth(net.note, "formula"));
  net.height = net.note ? 30 : 17;
}
