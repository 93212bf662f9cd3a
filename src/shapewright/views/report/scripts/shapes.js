// Writes a tensor's shape, at the typed sizes and as formulas.

const LONGEST_LINK = 72;

class Shapes {
  constructor(trial) {
    this.trial = trial;
    this.known = new Map();
  }

  /** Numbers are given only for a tensor that the run reaches. */
  of(tensor) {
    const isReached = this.trial.reaches(tensor.maker);
    const number = isReached && this.trial.failure ? tensor.rawShape : tensor.shape;
    const key = number === tensor.shape ? 2 * number + isReached : `${number} ${tensor.shape}`;
    return entry(this.known, key, () => this.spelled(number, isReached, tensor.shape));
  }

  /** The formulas of the `plainest` shape are written wherever they give the same number. */
  spelled(number, isReached, plainest = number) {
    const { trial } = this;
    const [dtype, container, dims, hasElements, values, cases] = trial.data.shapes[number];
    const isFirst = cases && isReached && !trial.missing.length ? trial.holds(cases[0]) : null;
    if (isFirst !== null) return this.spelled(cases[isFirst ? 1 : 2], isReached);
    const kindOf = (formula) => trial.data.formulas[formula]?.[0];
    const spell = (formula, plain = formula) => {
      const text = trial.spell(formula, isReached);
      const isSame = kindOf(plain) !== "integer" && trial.spell(plain, isReached) === text;
      return {
        text,
        formula: trial.spell(isSame ? plain : formula, false),
        isFixed: kindOf(formula) === "integer",
      };
    };
    const isTelling = values?.some(
      (value) => kindOf(value) !== "unknown" || trial.value(value) !== null,
    );
    const shape = {
      dtype,
      container,
      hasElements,
      values: isTelling ? values.map((value) => spell(value)) : null,
    };
    shape.dims =
      dims?.map((dim, axis) => spell(dim, trial.data.shapes[plainest][2]?.[axis])) ?? null;
    return { ...shape, text: shapeText(shape, "text"), formula: shapeText(shape, "formula") };
  }
}

/** As the terminal has it. `form` is "text" or "formula". */
function shapeText({ dtype, container, hasElements, dims }, form) {
  if (dims === null) return container ? `${container} handle` : `${dtype}[...]`;
  const texts = dims.map((dim) => dim[form]);
  const inner = `${dtype}[${hasElements ? texts.slice(container ? 1 : 0).join(", ") : "..."}]`;
  return container ? `${container} of ${texts[0]} \u00d7 ${inner}` : inner;
}

const valuesText = ({ values }, form) => values.map((value) => value[form]).join(", ");

/** The axes on which a failing node's operand has one of the numbers that do not meet. */
function clashingAxes(page, tensor) {
  const { failure, shapes } = page;
  if (!failure?.operands.includes(tensor)) return [];
  const dims = shapes.of(tensor).dims ?? [];
  const axes = [...dims.keys()].filter((axis) => failure.clashing.includes(dims[axis].text));
  // A number that the other operands have at the same place is not the one at fault.
  const others = failure.operands
    .filter((other) => other !== tensor)
    .map((other) => shapes.of(other).dims ?? []);
  const differs = (axis) =>
    others.some((own) => own.at(axis - dims.length)?.text !== dims[axis].text);
  return others.length ? axes.filter(differs) : axes;
}

/** A shape at the typed sizes, above its formulas. Each dim is a button that lights its path. */
function shapeView(page, tensor, key) {
  const shape = page.shapes.of(tensor);
  const clashing = clashingAxes(page, tensor);
  const dim = ({ text, isFixed }, axis) => {
    const isLit = page.chosen.tensor === tensor && page.chosen.axis === axis;
    const look = `dim${isFixed ? " fixed" : ""}${clashing.includes(axis) ? " clash" : ""}`;
    const element = button(
      `${key}-${tensor.number}-${axis}`,
      look,
      () => page.choose({ tensor, axis: isLit ? null : axis }),
      text,
    );
    return [
      axis > 0 && ", ",
      filled(element, { "aria-pressed": isLit, title: `Where axis ${axis} comes from` }, []),
    ];
  };
  const isPlain = shape.dims && !shape.container;
  const parts = isPlain
    ? [span("dtype", shape.dtype), "[", ...shape.dims.flatMap(dim), "]"]
    : [shape.text];
  const values = shape.values && [
    ...new Set(["formula", "text"].map((form) => valuesText(shape, form))),
  ];
  return html(
    "div",
    {},
    html("div", { class: "shape" }, ...parts),
    shape.formula !== shape.text && html("div", { class: "formula" }, shape.formula),
    values && html("div", { class: "formula" }, `holds ${values.join(" = ")}`),
  );
}

function tensorLink(page, tensor, key, label = tensor.name) {
  const link = button(
    `${key}-${tensor.number}`,
    "link name",
    () => page.choose({ tensor }),
    ...wrapping(page.graph.shortTensor(label, LONGEST_LINK)),
  );
  return filled(link, { title: tensor.name }, []);
}

/** A tensor's name above its shape. */
function tensorView(page, tensor, key, label = tensor.name, ...more) {
  return html(
    "div",
    { class: "entry" },
    tensorLink(page, tensor, key, label),
    shapeView(page, tensor, key),
    ...more,
  );
}
