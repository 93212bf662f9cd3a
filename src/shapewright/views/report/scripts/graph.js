// The model's tensors, vertices, blocks and nested graphs, as objects that point at each other.

class Graph {
  constructor(data) {
    this.data = data;
    this.tensors = data.tensors.map((row, number) => {
      const [name, isListed, shape, rawShape, changes, operands, bytes, isAtMost, lastUse, loss] =
        row;
      return {
        number,
        name,
        isListed,
        shape,
        rawShape,
        changes,
        operands,
        bytes,
        isAtMost,
        lastUse,
        loss,
        readers: [],
      };
    });
    this.frames = data.frames.map((frame, number) => ({ ...frame, number, regions: [] }));
    this.vertices = data.vertices.map((row, order) => this.vertex(row, order));
    for (const frame of this.frames.slice(1)) this.link(frame);
    this.leaves = []; // the vertices in the order of the tree, so that each block has a stretch
    this.blocks = [];
    this.root = this.item(data.tree, null);
    this.inputs = this.vertices.filter(({ kind }) => kind === "input");
    this.outputs = this.vertices.filter(({ kind }) => kind === "output");
    this.shortNode = abridger(this.vertices.map(({ name }) => name));
    this.shortTensor = abridger(this.tensors.map(({ name }) => name));
  }

  vertex([kind, ownName, call, role, isAlias, at, reads, makes, weights, work], order) {
    const [frame, [op, attributes]] = [this.frames[at], this.data.calls[call] ?? ["", []]];
    const vertex = { order, kind, ownName, op, attributes, role, isAlias, frame, weights };
    vertex.work = work && { counted: work[0], own: work[1], isExact: work[2] };
    vertex.name = frame.prefix + ownName;
    vertex.isMain = role === "data" && !isAlias;
    vertex.reads = reads.map((number) => this.tensors[number]);
    vertex.makes = makes.map((number) => this.tensors[number]);
    for (const tensor of new Set(vertex.reads)) tensor.readers.push(vertex);
    for (const tensor of vertex.makes) tensor.maker = vertex;
    return vertex;
  }

  /** A function is no region: the branches and loops in it count as its caller's. */
  link(frame) {
    frame.outer = this.frames[frame.outer];
    frame.holder = this.vertices[frame.holder];
    frame.carried = frame.carried.map((number) => this.tensors[number]);
    if (frame.kind === "call") frame.regions = frame.outer.regions;
    else if (!frame.holder.frames) frame.outer.regions.push(frame.holder);
    (frame.holder.frames ??= []).push(frame);
  }

  item(row, parent) {
    const start = this.leaves.length;
    if (typeof row === "number") {
      const vertex = Object.assign(this.vertices[row], { parent, start, end: start + 1 });
      this.leaves.push(vertex);
      return vertex;
    }
    const [kind, name, holder, frame, children] = row;
    const block = { number: this.blocks.length, kind, name, parent, start };
    this.blocks.push(block);
    block.holder = this.vertices[holder] ?? null;
    block.side = this.frames[frame] ?? null;
    if (block.holder) block.holder.block = block;
    if (block.side) block.side.block = block;
    block.children = children.map((child) => this.item(child, block));
    block.end = this.leaves.length;
    return block;
  }

  within({ start, end }) {
    return this.leaves.slice(start, end);
  }

  /** Gives a function that sums `amountOf(vertex)` over any block in one step. */
  summing(amountOf) {
    const sums = new Float64Array(this.leaves.length + 1);
    this.leaves.forEach((vertex, at) => (sums[at + 1] = sums[at] + amountOf(vertex)));
    return ({ start, end }) => sums[end] - sums[start];
  }
}

const contains = (item, inner) => item.start <= inner.start && inner.end <= item.end;

function ancestorsOf(item) {
  return item.parent ? [...ancestorsOf(item.parent), item.parent] : [];
}

/** The tensor that this one is another name for, looking through the aliases that `isPassed`. */
function originOf(tensor, isPassed = () => true) {
  for (let maker; (maker = tensor.maker).isAlias && isPassed(maker); tensor = maker.reads[0]) {
    if (!(maker.reads[0]?.maker.order < maker.order)) break;
  }
  return tensor;
}

/** The nodes that read a tensor, in whichever nested graph it is handed into. */
function readersOf(tensor) {
  const found = new Set(tensor.readers);
  const isPort = ({ kind, isAlias }) => kind === "port" && isAlias;
  for (const reader of found) {
    if (isPort(reader)) for (const later of reader.makes[0].readers) found.add(later);
  }
  return [...found].filter((reader) => !isPort(reader));
}
