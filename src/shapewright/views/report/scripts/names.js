// Shortens long names where they are alike, so that what is left of them still differs.

const cut = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}\u2026` : text);
const cutFront = (text, most) => (text.length > most ? `\u2026${text.slice(1 - most)}` : text);

const piecesOf = (name) => name.split(name.includes("/") ? /(?<=\/)/ : /(?<=[._:;])/);

/** A name that wraps after its slashes. */
const wrapping = (name) => name.split(/(?<=[/;])/).flatMap((piece) => [piece, html("wbr")]);

/** Gives a function that shortens any of these names to about `most` characters. */
function abridger(names) {
  // Names with other endings differ anyway. Those with the same one form a tree of their pieces.
  const families = new Map();
  const trees = new Map();
  const endOf = (name) => piecesOf(name).at(-1);

  function treeOf(end) {
    if (!families.size) for (const name of names) entry(families, endOf(name), () => []).push(name);
    const root = new Map();
    for (const name of families.get(end) ?? []) {
      piecesOf(name).reduce((node, piece) => entry(node, piece, () => new Map()), root);
    }
    return root;
  }

  return function abridged(name, most) {
    if (name.length <= most) return name;
    // TensorFlow Lite names a fused node's output after all the nodes that went into it.
    if (/;[^\u2026]/.test(name)) return abridged(`${name.split(";")[0]};\u2026`, most);
    const pieces = piecesOf(name);
    let node = entry(trees, pieces.at(-1), () => treeOf(pieces.at(-1)));
    const alike = []; // the pieces at which no other name parts from this one
    for (const [at, piece] of pieces.slice(0, -1).entries()) {
      if ((node?.size ?? 1) === 1) alike.push(at);
      node = node?.get(piece);
    }
    const dropped = new Set();
    const gap = (at) => (dropped.has(at - 1) ? "" : "\u2026");
    const text = () => pieces.map((piece, at) => (dropped.has(at) ? gap(at) : piece)).join("");
    for (const at of alike) if (text().length > most) dropped.add(at);
    // The pieces that tell names apart are then cut, but keep both their ends.
    for (let room = 24; room >= 12 && text().length > most; room -= 4) {
      for (const [at, piece] of pieces.slice(0, -1).entries()) {
        if (piece.length > room) pieces[at] = `${piece.slice(0, room - 4)}\u2026${piece.slice(-3)}`;
      }
    }
    return text();
  };
}
