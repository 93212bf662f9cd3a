// The tree of branches and loops, with the side that each takes at the typed sizes.

const MOST_REGIONS = 6;
const MOST_CARRIED = 4;
const SIDE_LOOKS = { runs: "runs", "may run": "open", "cannot run": "fails", "not taken": "" };

function regionsView(page, holders, key) {
  return listing(key, holders, MOST_REGIONS, (holder) => regionView(page, holder));
}

function regionView(page, holder) {
  const { trial, graph } = page;
  const [{ kind, inputs, carried }] = holder.frames;
  const taken = holder.frames.find((frame) => trial.sideOf(frame).state === "runs");
  const outcome = kind === "loop" ? tripsText(trial, holder) : taken ? `takes ${taken.label}` : "";
  const title = [
    span("tag", kind),
    span("name", cutFront(holder.ownName, 32)),
    span("muted", cut(outcome, 40)),
  ];
  const key = `region-${holder.order}`;
  return fold(key, title, () => [
    html("div", {}, itemLink(page, holder.block, key, "Show it in the drawing")),
    inputs.length > 0 && muted("Depends on ", span("name", inputs.join(", "))),
    kind === "loop" && muted("Trips: ", span("shape", graph.data.texts[holder.frames[0].trips])),
    carried.length > 0 && muted("Carries"),
    ...listing(`${key}-carried`, carried, MOST_CARRIED, (tensor) =>
      tensorView(page, tensor, key, tensor.name.slice(tensor.maker.frame.prefix.length)),
    ),
    ...holder.frames.flatMap((frame) => [
      kind === "branch" && sideView(page, frame),
      ...(frame.isDead ? [] : regionsView(page, frame.regions, `regions-${frame.number}`)),
    ]),
  ]);
}

function sideView(page, frame) {
  const { trial, graph } = page;
  const { state, broken } = trial.sideOf(frame);
  const guard = graph.data.texts[frame.guard];
  const key = `side-${frame.number}`;
  const why =
    broken && muted(`${graph.shortNode(broken.node, LONGEST_NODE)} ${trial.message(broken)}`);
  const when = frame.isDead ? "never runs" : guard === "True" ? "always" : `if ${guard}`;
  const body = html(
    "div",
    {},
    itemLink(page, frame.block, key, frame.label),
    " ",
    span("shape", when),
    why,
  );
  return html("div", { class: "tagged side" }, span(`tag ${SIDE_LOOKS[state]}`, state), body);
}
