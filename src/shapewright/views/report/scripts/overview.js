// The model as a whole: why it fails, its inputs and outputs, its cost, its findings and regions.

const MOST_ENDS = 4;
const MOST_LARGEST = 5;
const MOST_FINDINGS = 6;

const named = (id, element) => filled(element, { id }, []);

function drawOverview(page) {
  const { graph, failure } = page;
  const { regions } = graph.frames[0];
  const { assumes } = graph.data;
  refill(
    "model-tab",
    failure && failureView(page),
    endsView(page, "inputs", "Inputs"),
    endsView(page, "outputs", "Outputs"),
    costView(page),
    regions.length > 0 &&
      named("flow", section("Branches and loops", ...regionsView(page, regions, "regions"))),
    largestView(page),
    findingsView(page),
    assumes.length > 0 &&
      section("Assumes", ...listing("assumes", assumes, MOST_FINDINGS, (text) => muted(text))),
  );
}

function failureView(page) {
  const { vertex, node, message, operands, needs } = page.failure;
  const stated = needs.filter((text) => text !== "False");
  const all = stated
    .map((text) => (stated.length > 1 && text.includes(" or ") ? `(${text})` : text))
    .join(" and ");
  const view = section(
    "Why it does not run",
    html("p", {}, vertex ? itemLink(page, vertex, "failing") : span("name", node), ` ${message}.`),
    ...operands.map((tensor) => tensorView(page, tensor, "operand")),
    all && html("p", {}, "This model needs ", span("shape", all), "."),
  );
  return filled(view, { id: "failure", class: "card fails" }, []);
}

function endsView(page, id, title) {
  const end = ({ name, reads, makes }) => tensorView(page, [...makes, ...reads][0], id, name);
  const known = page.graph[id].filter(({ reads, makes }) => reads.length + makes.length);
  return named(id, section(title, ...listing(id, known, MOST_ENDS, end)));
}

function costView(page) {
  const { costs, graph } = page;
  const { bounds, unbounded } = graph.data.cost;
  const rows = MEASURES.map(({ key, label, unit }) => [
    html("span", {}, span(`swatch ${key}`), label),
    figure(costs.totals[key], unit, bounds[key]),
  ]);
  const isWorstCase = [bounds.macs, bounds.peak].some((bound) =>
    ["at most", "roughly"].includes(bound),
  );
  const notes = [
    isWorstCase && "Where the data decides, the worst case is taken.",
    unbounded > 0 &&
      `Left out, for want of a formula: ${unbounded.toLocaleString("en")} of the nodes and tensors.`,
  ];
  const about = () => [
    muted(
      "Convolutions, matrix products, attention and recurrent layers count as work. A weight counts for the first node that reads it.",
    ),
    muted(
      "The peak is that of the tensors alive at once, in the file's order of nodes, with the inputs and outputs held to the end; runtimes plan otherwise. A block's share is what it made of those.",
    ),
  ];
  const peak =
    costs.peakVertex?.op &&
    muted("The peak is reached at ", itemLink(page, costs.peakVertex, "peak"));
  const how = fold("about-cost", [span("muted", "How it is counted")], about);
  return named(
    "cost",
    section("Cost", table(rows), peak, ...notes.map((note) => note && muted(note)), how),
  );
}

function largestView(page) {
  const { costs, trial, graph } = page;
  const largest = [];
  for (const tensor of trial.runs ? graph.tensors : []) {
    const bytes =
      tensor.isListed && trial.reaches(tensor.maker) ? costs.number(tensor.bytes) : null;
    if (bytes === null || bytes <= (largest[MOST_LARGEST - 1]?.bytes ?? -1)) continue;
    largest.push({ tensor, bytes });
    largest.sort((a, b) => b.bytes - a.bytes).splice(MOST_LARGEST);
  }
  const link = (tensor) => tensorLink(page, tensor, "largest");
  const rows = largest.map(({ tensor, bytes }) => [
    link(tensor),
    figure(bytes, "B", tensor.isAtMost ? "at most" : "exact"),
  ]);
  return rows.length > 0 && named("largest", section("Largest tensors", table(rows)));
}

function findingsView(page) {
  const { findings } = page.graph.data;
  const finding = ({ severity, message, mend }, at, all) => {
    const advice = all[at + 1]?.mend === mend ? "" : mend.replaceAll("`", "");
    const tag = span(`tag ${severity === "error" ? "fails" : "open"}`, severity);
    return html("div", { class: "tagged" }, tag, html("div", {}, message, muted(advice)));
  };
  const items = findings.length
    ? listing("findings", findings, MOST_FINDINGS, finding)
    : [muted("No problems found.")];
  return named("findings", section("Findings", ...items));
}
