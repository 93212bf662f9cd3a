// Says what `shapewright check` says: whether the sizes run and, if not, why and which do.

const MOST_AT_FAULT = 4;
const MOST_OPERANDS = 8;
const LONGEST_NODE = 56;

/** The next sizes below and above that run, leaving aside sizes that fail for other reasons. */
function nearestSizes(trial, name, broken) {
  const together = broken.filter(({ names }) => names.includes(name)).flatMap(({ names }) => names);
  const apart = broken.flatMap(({ names }) => names).filter((other) => !together.includes(other));
  const [base, number] = [trial.pinned(apart), Number(trial.sizeOf(name))];
  const around = (tests) =>
    [-1, 1]
      .map((step) => base.next(name, number + step, step, tests))
      .filter((found) => found >= 1);
  // A size of 1 broadcasts with any other, but one that matches is what was meant.
  const unmatched = trial.data.requirements.filter(
    (r) => r.match !== null && r.names.includes(name),
  );
  const matches = unmatched.filter(trial.breaks).map(({ match }) => ({ formula: match }));
  const matching = matches.length ? around([...base.tests, ...matches]) : [];
  return matching.length ? matching : around(base.tests);
}

/** Null if nothing is known to fail. */
function explainFailure(trial) {
  const { failure, graph, data } = trial;
  if (!failure) return null;
  const vertex = graph.vertices[failure.vertex] ?? null;
  const stated = data.constraints.filter(trial.breaks);
  const broken = [...stated, ...(failure.isOnData || !stated.length ? [failure] : [])];
  const blamed = new Set(broken.flatMap(({ names }) => names));
  const sizes = data.fields.map(({ name }) => name).filter((name) => blamed.has(name));
  const met = failure.message.filter((piece) => typeof piece === "number").slice(0, 2);
  return {
    node: failure.node,
    vertex,
    message: trial.message(failure),
    sizes,
    needs: [
      ...new Set((stated.length ? stated : broken).map(({ formula }) => data.texts[formula])),
    ],
    operands: [...new Set(vertex?.reads)].slice(0, MOST_OPERANDS),
    clashing: met.map((formula) => trial.spell(formula)), // the numbers that do not meet
    nearest: sizes.slice(0, MOST_AT_FAULT).map((name) => [name, nearestSizes(trial, name, broken)]),
  };
}

function failureText({ trial, failure, graph }) {
  const given = failure.sizes
    .slice(0, MOST_AT_FAULT)
    .map((name) => `${name}=${trial.sizeOf(name)}`);
  const subject = `${given.join(", ") || "It"} ${given.length > 1 ? "do" : "does"} not run`;
  return `${subject}: ${graph.shortNode(failure.node, LONGEST_NODE)} ${failure.message}.`;
}

function nearestButtons(page) {
  const found = page.failure.nearest.filter(([, numbers]) => numbers.length);
  const jumps = found.map(([name, numbers]) => {
    const jump = (number, at) =>
      button(`nearest-${name}-${at}`, "chip", () => page.setSize(name, number), String(number));
    return html(
      "span",
      { class: "nearest", "data-size": name },
      page.failure.sizes.length > 1 && span("name", name),
      ...numbers.map(jump),
    );
  });
  return jumps.length ? [span("muted", "Nearest that run"), ...jumps] : [];
}

/** Its class, its text, and the buttons that go with it. */
function verdictOf(page) {
  const { trial, failure, graph } = page;
  const show = (vertex) =>
    vertex && button("show", "chip", () => page.choose({ item: vertex }), "Show the node");
  if (trial.data.conflicts.length) return ["fails", `It does not run: ${trial.data.conflicts[0]}.`];
  if (failure) return ["fails", failureText(page), show(failure.vertex), ...nearestButtons(page)];
  if (trial.missing.length) {
    const { name } = trial.missing[0];
    if (trial.sizeOf(name) !== 0n) return ["open", `Give ${name} a whole number.`];
    return [
      "open",
      `The formulas hold from ${name}=1 on. For 0, ask shapewright check --dim ${name}=0.`,
    ];
  }
  const unread = page.fields.unreadable[0];
  if (unread) return ["open", `Give ${unread} a whole number, or leave it empty.`];
  const [doubt, ...others] = trial.doubts;
  if (doubt) {
    const where = doubt.node === null ? "" : `at ${graph.shortNode(doubt.node, LONGEST_NODE)}: `;
    const more = others.length ? ` (and ${counted(others.length, "more node")})` : "";
    const message = doubt.message.replace(/ \(see --\w+\)/, ""); // the page has fields for those flags
    return ["open", `Not proven ${where}${message}${more}.`, show(graph.vertices[doubt.vertex])];
  }
  const isFree = trial.data.fields.some(({ isValue }) => !isValue);
  return ["runs", isFree ? "Runs at these sizes." : "Runs. Every size is fixed."];
}

function drawVerdict(page) {
  const [state, text, ...actions] = verdictOf(page);
  byId("status").className = state;
  if (byId("verdict").textContent !== text) byId("verdict").textContent = text;
  refill("actions", ...actions);
}
