// Keeps the typed sizes, the search and the choice in the address: `#height=1080&@tensor=mask`.
// No size has an `@` in its name.

function readAddress(graph) {
  const parameters = new Map(new URLSearchParams(location.hash.slice(1)));
  const find = (items, key) =>
    parameters.has(key) ? items.find(({ name }) => name === parameters.get(key)) : null;
  const tensor = find(
    graph.tensors.filter(({ isListed }) => isListed),
    "@tensor",
  );
  const axis = Number(parameters.get("@axis"));
  const item = find(graph.vertices, "@node") ?? graph.blocks[parameters.get("@block")];
  const isAxis = Number.isInteger(axis) && axis >= 0 && axis < tensor?.changes.length;
  const chosen = tensor ? { tensor, axis: isAxis ? axis : null } : item?.parent ? { item } : {};
  return { sizes: parameters, query: parameters.get("@search") ?? "", chosen };
}

function writeAddress({ fields, search, chosen: { tensor, axis, item } }) {
  const pairs = [
    ...fields.typed,
    ["@search", search.query || null],
    ["@tensor", tensor?.name],
    ["@axis", axis],
    item?.reads ? ["@node", item.name] : ["@block", item?.number],
  ];
  const encoded = (value) => encodeURIComponent(value).replaceAll("%2F", "/");
  const texts = pairs
    .filter(([, value]) => (value ?? null) !== null)
    .map(([key, value]) => `${key}=${encoded(value)}`);
  try {
    history.replaceState(
      null,
      "",
      `${location.href.split("#")[0]}${texts.length ? "#" : ""}${texts.join("&")}`,
    );
  } catch {
    // A page in a sandboxed frame has no address of its own.
  }
}
