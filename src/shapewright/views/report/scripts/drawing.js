// Draws boxes that have been laid out, and the edges between them, as SVG.

const CORNER = 7;
const ARRIVAL_GAP = 14;

const text = (x, y, className, ...children) => svg("text", { x, y, class: className }, ...children);
const rectangle = (x, y, width, height, className, rx = CORNER) =>
  svg("rect", { x, y, width, height, rx, class: className });
const curve = (x1, y1, x2, y2) => `C${x1} ${(y1 + y2) / 2} ${x2} ${(y1 + y2) / 2} ${x2} ${y2}`;
const pieces = (line) =>
  line.map(({ text: own, look, axis = null }) =>
    svg("tspan", { class: look, "data-axis": axis }, own),
  );

class Drawing {
  /** Gives each box `x`, its middle, and `y`, its top, and each box and net its `elements`. */
  constructor(view) {
    this.owners = new WeakMap(); // the box or the net of each element
    this.layers = { frames: svg("g"), edges: svg("g"), lights: svg("g"), boxes: svg("g") };
    for (const net of view.nets) net.legs = [];
    Object.assign(view.root, { x: 0, y: 0, elements: [] });
    this.inside(view.root);
    for (const net of view.nets) this.net(net);
  }

  add(layer, owner, element) {
    this.owners.set(element, owner);
    owner.elements.push(this.layers[layer].appendChild(element));
  }

  inside(frame) {
    for (const [box, cell] of frame.grid.cellOf) {
      Object.assign(box, { x: frame.x + cell.x, y: frame.y + cell.y, elements: [] });
      if (box.children) this.frame(box);
      else this.closed(box);
    }
    for (const link of frame.grid.links) this.link(frame, link);
    for (const link of frame.grid.backLinks) this.backLink(frame, link);
  }

  group(box, className, ...children) {
    const transform = `translate(${box.x - box.width / 2} ${box.y})`;
    return svg("g", { class: `${box.look} ${className}`, transform }, ...children);
  }

  frame(box) {
    const outline = rectangle(0, 0, box.width, box.height, "outline", 10);
    this.add("frames", box, this.group(box, `frame ${box.depth % 2 ? "odd" : "even"}`, outline));
    const note = [box.badge, ...box.notes].filter(Boolean).join("  ");
    const width = 36 + textWidth(box.title, "title") + textWidth(note, "note");
    const label = text(22, 19, "title", box.title, svg("tspan", { class: "note", dx: 8 }, note));
    const parts = [
      rectangle(3, 3, width, 24, "plate"),
      svg("path", { class: "sign", d: "M9 14.5h8" }),
      label,
    ];
    this.inside(box);
    const heading = this.group(box, `heading ${box.depth % 2 ? "odd" : "even"}`, ...parts);
    this.add("boxes", box, filled(heading, this.access(box), []));
  }

  access(box) {
    const isBlock = !box.item.reads;
    const label = [box.title, box.badge, ...box.notes, box.problem].filter(Boolean).join(", ");
    const place = {
      id: `box-${box.item.start}-${box.depth}`,
      role: "treeitem",
      "aria-level": box.depth,
    };
    return {
      ...place,
      "aria-label": label,
      "aria-expanded": isBlock ? Boolean(box.children) : null,
    };
  }

  closed(box) {
    const { width, height, item } = box;
    const isBlock = !item.reads;
    const [x, align] = isBlock ? [12, ""] : [width / 2, " middle"];
    const sheets = box.badge
      ? [8, 4].map((by) => rectangle(by, -by / 1.4, width - 2 * by, height, "outline"))
      : [];
    const parts = [
      ...sheets,
      rectangle(0, 0, width, height, "outline", box.look.startsWith("round") ? 14 : CORNER),
    ];
    parts.push(text(x, isBlock ? 20 : 18.5, `title${align}`, box.title));
    if (isBlock) parts.push(svg("path", { class: "sign", d: `M${width - 20} 15.5h8m-4 -4v8` }));
    if (box.badge) parts.push(text(width - 28, 20, "title badge", box.badge));
    let y = isBlock ? 21 : 18;
    for (const note of box.notes) parts.push(text(x, (y += LINE), `note${align}`, note));
    if (box.shares) parts.push(...this.meters(box, (y += 24)));
    if (box.problem) {
      parts.push(text(x, (y += LINE + 4), `note problem${align}`, box.problem));
      for (const line of box.operands)
        parts.push(text(x, (y += LINE + 2), `dims${align}`, ...pieces(line)));
    }
    parts.push(svg("title", {}, item.name ?? ""));
    this.add("boxes", box, filled(this.group(box, "closed", ...parts), this.access(box), []));
  }

  meters({ shares, width }, y) {
    const labels = shares.map((share) => `${share.short} ${percentage(share)}`);
    const weights = shares.map(({ short }) => short.length + 7);
    let x = 12;
    return shares.flatMap(({ key, part }, at) => {
      const own = ((width - 24 - 8 * (shares.length - 1)) * weights[at]) / sum(weights);
      const bars = [
        rectangle(x, y - 3, own, 3, "track", 1.5),
        rectangle(x, y - 3, own * (part ?? 0), 3, `bar ${key}`, 1.5),
      ];
      const label = text(x, y - 7, "share", labels[at]);
      x += own + 8;
      return [label, ...bars];
    });
  }

  /** Edges reach a closed box side by side, in the order in which they come. */
  arrival(link) {
    const { box, above } = link.bottom;
    if (!box || box.children || above.length < 2) return endOf(link);
    link.bottom.arrivals ??= above.toSorted((a, b) => startOf(a) - startOf(b));
    const { arrivals } = link.bottom;
    const straight = arrivals.findIndex(({ isStraight }) => isStraight);
    const middle = straight < 0 ? (arrivals.length - 1) / 2 : straight;
    const step = Math.min(
      ARRIVAL_GAP,
      (box.width / 2 - 12) / Math.max(middle, arrivals.length - 1 - middle),
    );
    return link.bottom.x + step * (arrivals.indexOf(link) - middle);
  }

  /** Where an edge sets out from a cell: under a frame, or behind its label. */
  departure(frame, link) {
    const { box, y } = link.top;
    return [
      frame.x + startOf(link),
      frame.y + y + (box ? box.height + (box.children ? 0 : box.stem) : 0),
    ];
  }

  /** Where the line stops, and the head of the arrow if the edge ends there. */
  end(frame, { bottom: { box, y } }, x) {
    if (!box || box.children) return [frame.y + y, ""];
    const top = frame.y + y - (box.badge ? 6 : 0);
    return [top - 6, `M${x - 3.5} ${top - 6.5}h7l-3.5 6z`];
  }

  link(frame, link) {
    const [[x1, y1], x2] = [this.departure(frame, link), frame.x + this.arrival(link)];
    const [floor, [y2, head]] = [frame.y + link.top.floor, this.end(frame, link, x2)];
    link.net.legs.push({
      frame,
      link,
      head,
      line: `M${x1} ${y1}V${floor}${curve(x1, floor, x2, y2)}`,
    });
  }

  /** It goes around the right side of both its ends. */
  backLink(frame, link) {
    const [[x1, y1], { top, bottom }] = [this.departure(frame, link), link];
    const x2 = frame.x + (bottom.box.children ? endOf(link) : bottom.x + bottom.box.width / 2 - 14);
    const [y2, head] = this.end(frame, link, x2);
    const side = frame.x + Math.max(top.x + top.width / 2, bottom.x + bottom.width / 2) + 9;
    const low = frame.y + top.y + top.box.footprint.height;
    const turns = `C${x1} ${low + 16} ${side} ${low + 16} ${side} ${low}V${y2}C${side} ${y2 - 16} ${x2} ${y2 - 16} ${x2} ${y2}`;
    link.net.legs.push({ frame, link, head, back: `M${x1} ${y1}V${low}${turns}` });
  }

  strokes(net, legs) {
    const joined = (key) => legs.map((leg) => leg[key] ?? "").join("");
    const line = net.stem + joined("line");
    const strokes = { reach: line, line, back: joined("back"), head: joined("head") };
    return Object.entries(strokes).map(([name, d]) => d && svg("path", { class: name, d }));
  }

  /** Draws over the parts of an edge that lead to these boxes. */
  light(net, targets) {
    const leads = (frame, { bottom }) => {
      if (bottom.box) return targets.some(({ item }) => contains(bottom.box.item, item));
      if (bottom.isEnd) return targets.some(({ item }) => !contains(frame.item, item));
      return bottom.below.some((link) => leads(frame, link));
    };
    const legs = net.legs.filter(({ frame, link }) => leads(frame, link));
    this.layers.lights.append(svg("g", { class: "edge lit" }, ...this.strokes(net, legs)));
  }

  net(net) {
    const { source, width, height } = net;
    const [x, bottom] = [source.x + net.offset, source.y + source.height];
    const from = source.x + clamp(net.offset, 14 - source.width / 2, source.width / 2 - 14);
    const y = bottom + source.stem;
    net.stem = `M${from} ${bottom}${curve(from, bottom, x, y)}`;
    const look = net.isReached ? "" : " unreached";
    net.elements = [];
    this.add(
      "edges",
      net,
      svg(
        "g",
        { class: `edge${look}` },
        ...this.strokes(net, net.legs),
        svg("title", {}, net.hint),
      ),
    );
    const label = svg(
      "g",
      {
        class: `label ${source.depth % 2 ? "even" : "odd"}${look}`,
        transform: `translate(${x} ${y})`,
      },
      rectangle(-width / 2, 0, width, height, "plate", 4),
      text(0, 13, "dims middle", ...pieces(net.line)),
      net.note && text(0, 26, "formula middle", net.note),
      svg("title", {}, net.hint),
    );
    this.add("boxes", net, label);
  }
}
