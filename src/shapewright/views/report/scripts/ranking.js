// Puts the boxes of one open block in rows, and each row in an order in which few edges cross.

const SWEEPS = 8;
const MOST_STARTS = 16;
const LINKS_TO_TRY = 800;

/** The row of each box, from 1 on. Where edges form a circle, one of them leads back. */
function rowsOf({ children, routes }) {
  const [before, after] = [new Map(), new Map()];
  for (const box of children) [before, after].forEach((map) => map.set(box, []));
  for (const { from, to } of routes.values())
    for (const box of from ? to : []) before.get(box).push(from);
  const rows = new Map();
  const order = [];
  const place = (box) => {
    if (rows.has(box)) return rows.get(box);
    rows.set(box, 0);
    const sources = before.get(box).filter((source) => place(source) > 0);
    for (const source of sources) after.get(source).push(box);
    rows.set(box, 1 + greatest(sources.map((source) => rows.get(source))));
    order.push(box);
    return rows.get(box);
  };
  children.toReversed().forEach(place);
  // A box moves down to its first reader, unless that lengthens more edges than it shortens.
  for (const box of order.toReversed()) {
    const readers = after.get(box);
    const isFree = readers.length && before.get(box).length <= Math.max(box.nets.length, 1);
    if (isFree)
      rows.set(
        box,
        -greatest(
          readers.map((reader) => -rows.get(reader)),
          -Infinity,
        ) - 1,
      );
  }
  return rows;
}

/**
 * Rows of cells, joined by links. A cell is a box, or a point at which an edge passes a row.
 * Edges come in at the first row and leave at the last.
 */
function gridOf(frame) {
  const rowOf = rowsOf(frame);
  const last = greatest([...rowOf.values()]) + 1;
  const rows = Array.from({ length: last + 1 }, () => []);
  const grid = { rows, links: [], backLinks: [], cellOf: new Map() };
  const cell = (row, own) =>
    rows[row][rows[row].push({ row, width: 0, above: [], below: [], ...own }) - 1];
  const link = (net, top, bottom) => {
    const made = { net, top, bottom };
    for (const list of [grid.links, top.below, bottom.above]) list.push(made);
    return bottom;
  };
  for (const box of frame.children)
    grid.cellOf.set(box, cell(rowOf.get(box), { box, width: box.footprint.width }));
  for (const [net, { from, to, leaves }] of frame.routes) {
    // One trunk serves all the readers of a tensor.
    const trunk = [from ? grid.cellOf.get(from) : cell(0, { net, isEnd: true })];
    const reach = (row) => {
      while (trunk.at(-1).row < row)
        trunk.push(link(net, trunk.at(-1), cell(trunk.at(-1).row + 1, { net })));
      return trunk[row - trunk[0].row];
    };
    for (const target of [...to].map((box) => grid.cellOf.get(box))) {
      if (target.row > trunk[0].row) link(net, reach(target.row - 1), target);
      else grid.backLinks.push({ net, top: trunk[0], bottom: target });
    }
    if (leaves) reach(last).isEnd = true;
  }
  return grid;
}

// Where a link meets a cell, from the cell's middle.
const outOffset = ({ net, top }) => (top.box ? (top.box.exits?.get(net) ?? net.offset) : 0);
const inOffset = ({ net, bottom }) => bottom.box?.entries?.get(net) ?? 0;
const startOf = (link) => link.top.x + outOffset(link);
const endOf = (link) => link.bottom.x + inOffset(link);
const mean = (numbers) => sum(numbers) / numbers.length;

function pack(row) {
  let x = -sum(row.map(({ width }) => width + CELL_GAP)) / 2;
  for (const [at, cell] of row.entries()) {
    Object.assign(cell, { at, x: x + cell.width / 2 });
    x += cell.width + CELL_GAP;
  }
}

function crossingsBelow(row) {
  const ends = row.flatMap(({ below }) => below).map((link) => [startOf(link), endOf(link)]);
  let count = 0;
  for (const [a, b] of ends) for (const [c, d] of ends) count += a < c && b > d;
  return count;
}

/** Moves each cell to the middle of its neighbours in the row above, or in the row below. */
function sweep(rows, isDown, turnsTies) {
  const pull = (link) => (isDown ? startOf(link) - inOffset(link) : endOf(link) - outOffset(link));
  for (const row of isDown ? rows : rows.toReversed()) {
    for (const cell of row) {
      const links = isDown ? cell.above : cell.below;
      cell.aim = links.length ? mean(links.map(pull)) : cell.x;
    }
    pack(row.sort((a, b) => a.aim - b.aim || (turnsTies ? b.at - a.at : a.at - b.at)));
  }
}

/** Sweeps settle on an order that no single move improves, so a small graph gets several starts. */
function orderRows({ rows, links }) {
  let [best, seed] = [{ count: Infinity }, 1];
  const random = () => (seed = (seed * 48271) % 2147483647); // the same picture every time
  for (
    let start = 0;
    start < clamp(LINKS_TO_TRY / links.length, 1, MOST_STARTS) && best.count;
    start++
  ) {
    for (const row of rows) {
      for (const cell of row) cell.aim = start && random();
      pack(row.sort((a, b) => a.aim - b.aim));
    }
    for (let at = 0; at < SWEEPS && best.count; at++) {
      sweep(rows, (at + start) % 2 === 0, at % 4 > 1);
      const count = sum(rows.map(crossingsBelow));
      if (count < best.count) best = { count, rows: rows.map((row) => [...row]) };
    }
  }
  for (const [at, row] of best.rows.entries()) pack((rows[at] = row));
}
