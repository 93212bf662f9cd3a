// Gives each box its place in the open block around it. Inner blocks go first, so each is one box.

const CELL_GAP = 22;
const ROW_GAP = 22;
const WIDEST_ROW_GAP = 72;
const MARGIN = 16;
const TITLE_HEIGHT = 22;
const STEM = 9; // from a box to the labels of its edges
const LABEL_GAP = 8;
const ROUNDS = 30;

/** Boxes and labels must have their sizes; an open box only the width of its title. */
function layOut(frame) {
  for (const box of frame.children) {
    if (box.children) layOut(box);
    placeLabels(box);
  }
  const grid = (frame.grid = gridOf(frame));
  // The labels under a box get their order last, from where their edges go.
  for (const net of frame.children.flatMap(({ nets }) => nets)) net.offset = 0;
  orderRows(grid);
  for (const [box, { below }] of grid.cellOf) {
    const aim = (net) => mean(below.filter((link) => link.net === net).map(endOf)) || 0;
    if (box.nets.length < 2) continue;
    box.nets.sort((a, b) => aim(a) - aim(b));
    placeLabels(box);
  }
  placeColumns(columnsOf(grid), grid);
  const cells = grid.rows.flat();
  const left = -greatest(
    cells.map(({ x, width }) => width / 2 - x),
    -Infinity,
  );
  const right = greatest(
    cells.map(({ x, width }) => x + width / 2),
    -Infinity,
  );
  for (const cell of cells) cell.x -= (left + right) / 2;
  frame.width = Math.max(right - left + 2 * MARGIN, frame.width);
  frame.height = placeRows(grid);
  const ports = (row) => new Map(row.map(({ net, x }) => [net, x]));
  [frame.entries, frame.exits] = [ports(grid.rows[0]), ports(grid.rows.at(-1))];
}

/** The labels of a box's edges stand side by side under it. */
function placeLabels(box) {
  const width = sum(box.nets.map((net) => net.width + LABEL_GAP)) - LABEL_GAP;
  let x = -width / 2;
  for (const net of box.nets) {
    net.offset = x + net.width / 2;
    x += net.width + LABEL_GAP;
  }
  box.stem = box.nets.length > 1 ? 2 * STEM : STEM;
  const below = box.nets.length ? box.stem + greatest(box.nets.map((net) => net.height)) : 0;
  box.footprint = { width: Math.max(box.width, width), height: box.height + below };
}

/** For each cell, the most boxes on a way that leads to it from one end. */
function chainLengths(rows, side, end) {
  const lengths = new Map();
  for (const cell of rows.flat()) {
    lengths.set(
      cell,
      Boolean(cell.box) + greatest(cell[side].map((link) => lengths.get(link[end]))),
    );
  }
  return lengths;
}

/** Joins cells to columns whose links run straight down. Long edges come first, then the main line. */
function columnsOf({ rows }) {
  const isSolid = (cell) => Boolean(cell.box || cell.isEnd);
  const offCentre = (link) => {
    const distance = (links, end) =>
      Math.abs(link[end].at - mean(links.map((other) => other[end].at)));
    return distance(link.top.below, "bottom") + distance(link.bottom.above, "top");
  };
  const priority = ({ top, bottom }) =>
    !top.box && !bottom.box ? 0 : isSolid(top) && isSolid(bottom) ? 1 : 2;
  const [before, after] = [
    chainLengths(rows, "above", "top"),
    chainLengths(rows.toReversed(), "below", "bottom"),
  ];
  const rank = (link) => [
    priority(link),
    -before.get(link.top) - after.get(link.bottom),
    offCentre(link),
    link,
  ];
  const columns = [];
  for (const row of rows) {
    const links = row.flatMap(({ above }) => above).map(rank);
    const straight = [];
    for (const [, , , link] of links.sort((a, b) => a[0] - b[0] || a[1] - b[1] || a[2] - b[2])) {
      const isClear = ({ top, bottom }) =>
        (top.at - link.top.at) * (bottom.at - link.bottom.at) > 0;
      if (!straight.every(isClear)) continue;
      straight.push(link);
      link.isStraight = true;
      link.bottom.column = link.top.column;
      // Blocks stand under each other, wherever the label between them is, or a chain would drift.
      const isCentred =
        link.top.box && !link.top.box.children && link.top.box.nets.length > 2 && link.bottom.box;
      link.bottom.shift = link.top.shift + (isCentred ? 0 : outOffset(link)) - inOffset(link);
    }
    for (const cell of row.filter(({ column }) => !column)) {
      Object.assign(cell, { shift: 0, column: { x: null, left: [], right: [], pulls: [] } });
      columns.push(cell.column);
    }
  }
  return columns;
}

/** Packs the columns to the left, and then lets each move towards those that it is linked to. */
function placeColumns(columns, { rows, links }) {
  for (const row of rows) {
    for (const [at, b] of row.slice(1).entries()) {
      const a = row[at];
      const gap = a.box || b.box ? CELL_GAP : CELL_GAP / 2;
      const distance = a.shift + a.width / 2 + gap + b.width / 2 - b.shift;
      b.column.left.push([a.column, distance]);
      a.column.right.push([b.column, distance]);
    }
  }
  for (const link of links.filter(({ top, bottom }) => top.column !== bottom.column)) {
    const distance = link.top.shift + outOffset(link) - link.bottom.shift - inOffset(link);
    link.bottom.column.pulls.push([link.top.column, distance]);
    link.top.column.pulls.push([link.bottom.column, -distance]);
  }
  const order = [];
  const packed = (column) => {
    if (column.x === null) {
      column.x = greatest(column.left.map(([other, distance]) => packed(other) + distance));
      order.push(column);
    }
    return column.x;
  };
  columns.forEach(packed);
  for (let round = 0; round < ROUNDS; round++) {
    for (const column of order.reverse().filter(({ pulls }) => pulls.length)) {
      const low = greatest(
        column.left.map(([other, distance]) => other.x + distance),
        -Infinity,
      );
      const high = -greatest(
        column.right.map(([other, distance]) => distance - other.x),
        -Infinity,
      );
      column.x = clamp(
        mean(column.pulls.map(([other, distance]) => other.x + distance)),
        low,
        high,
      );
    }
  }
  for (const cell of rows.flat()) cell.x = cell.column.x + cell.shift;
}

/** Gives the height. A gap in which edges go far to the side is wider. */
function placeRows({ rows }) {
  let y = 0;
  for (const [at, row] of rows.entries()) {
    const floor =
      y + (at ? greatest(row.map(({ box }) => box?.footprint.height ?? 0)) : TITLE_HEIGHT);
    for (const cell of row) Object.assign(cell, { y, floor });
    const swing = greatest(
      row.flatMap(({ below }) => below).map((link) => Math.abs(endOf(link) - startOf(link))),
    );
    const gap = at === rows.length - 2 ? MARGIN / 2 : ROW_GAP;
    if (at < rows.length - 1) y = floor + Math.min(gap + swing / 9, WIDEST_ROW_GAP);
  }
  return y;
}
