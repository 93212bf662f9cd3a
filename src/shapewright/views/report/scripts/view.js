// Which blocks are open and which nodes are asked for, and the boxes and edges that this gives.

const WRAPPERS = ["scope", "call", "layer", "part", "ends", "stack"];
const MOST_LABELS = 4; // under one box, before tensors with the same readers share an edge

class View {
  constructor(graph) {
    this.graph = graph;
    this.open = new Set([graph.root]);
    this.layers = new Map(); // the one that each stack shows
    this.asked = { data: true, weight: false, size: false, idle: false };
    this.pinned = []; // vertices that are drawn although their role is not asked for
    this.count();
  }

  isShown = (vertex) =>
    (this.asked[vertex.role] && (!vertex.isAlias || this.asked.idle)) ||
    this.pinned.includes(vertex);

  count() {
    this.shownIn = this.graph.summing(this.isShown);
  }

  partsOf(block) {
    return block.children.filter(this.shownIn);
  }

  /** A block with one part is drawn as that part. */
  unwrapped(item, names = []) {
    const parts = WRAPPERS.includes(item.kind) ? this.partsOf(item) : [];
    if (parts.length !== 1) return { item, names };
    return this.unwrapped(
      parts[0],
      ["scope", "call"].includes(item.kind) ? [...names, item.name] : names,
    );
  }

  reveal(item) {
    for (let inner = item; inner.parent; inner = inner.parent) {
      this.open.add(inner.parent);
      if (inner.parent.kind === "stack") this.layers.set(inner.parent, inner);
    }
  }

  /** Shows another layer of a stack, with the same blocks open in it. */
  showLayer(stack, layer) {
    const blocksOf = ({ children = [] }) =>
      children.filter((child) => child.children && this.shownIn(child));
    const mirror = (from, to) => {
      const twins = blocksOf(to);
      for (const [at, block] of blocksOf(from).slice(0, twins.length).entries()) {
        this.open[this.open.has(block) ? "add" : "delete"](twins[at]);
        mirror(block, twins[at]);
      }
    };
    mirror(this.layers.get(stack) ?? stack.children[0], layer);
    this.layers.set(stack, layer);
  }

  /** The tree of boxes. A box that is open has `children`, and the `routes` of the edges in it. */
  build() {
    this.count();
    this.boxes = [];
    this.boxAt = new Array(this.graph.leaves.length);
    this.root = this.box(this.graph.root, null);
    this.nets = this.gatherNets();
    for (const net of this.nets) for (const target of net.targets) route(net, target);
    return this.root;
  }

  box(wrapped, parent, isOpen = false) {
    const { item, names } = this.unwrapped(wrapped);
    const box = { item, names, parent, depth: parent ? parent.depth + 1 : 0, nets: [] };
    this.boxes.push(box);
    if (item.children && (isOpen || this.open.has(item))) {
      box.routes = new Map();
      box.children =
        item.kind === "stack"
          ? this.layerBoxes(box)
          : this.partsOf(item).map((part) => this.box(part, box));
    } else {
      this.boxAt.fill(box, item.start, item.end);
    }
    return box;
  }

  /** One layer in full, between a box for those before it and one for those after. */
  layerBoxes(box) {
    const stack = box.item;
    const at = Math.max(stack.children.indexOf(this.layers.get(stack)), 0);
    const others = (layers, next) => {
      if (!layers.length) return [];
      const item = {
        kind: "others",
        parent: stack,
        layers,
        next,
        start: layers[0].start,
        end: layers.at(-1).end,
      };
      return [this.box(item, box)];
    };
    return [
      ...others(stack.children.slice(0, at), stack.children[at - 1]),
      this.box(stack.children[at], box, true),
      ...others(stack.children.slice(at + 1), stack.children[at + 1]),
    ];
  }

  /** The innermost box that holds an item. */
  boxOf(item) {
    const { item: own } = this.unwrapped(item);
    return (
      this.boxes.findLast((box) => box.item === own) ??
      this.boxes.findLast((box) => contains(box.item, own))
    );
  }

  /** A net is one edge: a label under its source, which branches to its targets. */
  gatherNets() {
    const targets = new Map();
    const isPassed = (vertex) => !this.isShown(vertex);
    for (const vertex of this.graph.vertices.filter(this.isShown)) {
      const box = this.boxAt[vertex.start];
      if (box.item === vertex)
        for (const tensor of vertex.makes) entry(targets, tensor, () => new Set());
      for (const read of vertex.reads) {
        const tensor = originOf(read, isPassed);
        if (isPassed(tensor.maker) || this.boxAt[tensor.maker.start] === box) continue;
        entry(targets, tensor, () => new Set()).add(box);
      }
    }
    const sources = new Map();
    for (const [tensor, own] of targets) {
      const source = this.boxAt[tensor.maker.start];
      entry(sources, source, () => []).push({ source, tensors: [tensor], targets: own });
    }
    const readers = (net) =>
      [...net.targets]
        .map(({ item }) => item.start)
        .sort()
        .join();
    for (const [source, nets] of sources) {
      const read = nets.filter(({ targets: own }) => own.size);
      source.nets = bundled(
        read.length ? read : nets,
        (net) => `${net.tensors[0].shape} ${readers(net)}`,
      );
      if (source.nets.length > MOST_LABELS) source.nets = bundled(source.nets, readers);
    }
    return [...sources.keys()].flatMap(({ nets }) => nets);
  }
}

function bundled(nets, keyOf) {
  const bundles = new Map();
  for (const net of nets) {
    const { tensors } = entry(bundles, keyOf(net), () => ({ ...net, tensors: [] }));
    for (const tensor of net.tensors) tensors.push(tensor);
  }
  return [...bundles.values()];
}

/** Enters the net in each open box on its way: out of those around its source, and into the others. */
function route(net, target) {
  const leg = (around, from) =>
    entry(around.routes, net, () => ({ from, to: new Set(), leaves: false }));
  let [from, to] = [net.source, target];
  while (from.parent !== to.parent) {
    if (from.depth >= to.depth) {
      leg(from.parent, from).leaves = true;
      from = from.parent;
    } else {
      leg(to.parent, null).to.add(to);
      to = to.parent;
    }
  }
  leg(from.parent, from).to.add(to);
}
