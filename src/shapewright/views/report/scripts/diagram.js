// The drawing as something to work with: opening blocks, choosing, and moving about by keyboard.

const READABLE = 0.72; // the least scale at which the page opens
const LEGIBLE = 0.62; // or this, if it shows the whole
const MOST_OPENED = 8;
const FEW_BOXES = 60;
const PAN_STEP = 80;
const ZOOM_STEP = 1.25;
const DIRECTIONS = { ArrowUp: [0, -1], ArrowDown: [0, 1], ArrowLeft: [-1, 0], ArrowRight: [1, 0] };

class Diagram {
  constructor(page) {
    this.page = page;
    this.view = new View(page.graph);
    this.camera = new Camera(byId("canvas"), byId("world"));
    this.withFormulas = true;
    byId("canvas").addEventListener("click", (event) => this.onClick(event));
    byId("canvas").addEventListener("keydown", (event) => this.onKey(event));
    byId("zoom-in").addEventListener("click", () => this.camera.zoom(ZOOM_STEP));
    byId("zoom-out").addEventListener("click", () => this.camera.zoom(1 / ZOOM_STEP));
    byId("fit").addEventListener("click", () => this.camera.fit(this.view.root));
    for (const toggle of byId("toggles").children)
      toggle.addEventListener("click", () => this.flip(toggle));
  }

  /** Opens the largest blocks while all stays in sight, and any block that hides most of the model. */
  start() {
    const { view, camera } = this;
    const share = (item) => this.reachedIn(item) / this.reachedIn(view.root.item);
    this.arrange();
    for (let tries = 0; tries < MOST_OPENED; tries++) {
      const closed = view.boxes.filter(
        ({ item, children }) => item.children && !children && item.kind !== "ends",
      );
      const [block] = closed.map(({ item }) => item).sort((a, b) => share(b) - share(a));
      if (!block || !(share(block) > 0.1)) break;
      view.open.add(block);
      this.arrange();
      const hidesMost =
        share(block) > 0.7 && block.kind !== "stack" && view.boxes.length <= FEW_BOXES;
      if (camera.scaleFor(view.root) >= READABLE || hidesMost) continue;
      view.open.delete(block);
      break;
    }
    this.draw();
    const [first] = view.root.children.toSorted((a, b) => a.y - b.y);
    camera.fit(view.root, camera.scaleFor(view.root) >= LEGIBLE ? LEGIBLE : READABLE, first?.x);
  }

  flip(toggle) {
    const isOn = toggle.getAttribute("aria-pressed") !== "true";
    toggle.setAttribute("aria-pressed", isOn);
    if (toggle.value === "formulas") this.withFormulas = isOn;
    else this.view.asked[toggle.value] = isOn;
    this.redraw();
  }

  arrange() {
    const { page, view } = this;
    const chosen = page.chosen.tensor?.maker ?? page.chosen.item;
    const hidden = chosen?.children && !page.graph.within(chosen).some(({ isMain }) => isMain);
    view.pinned = [
      hidden ? (chosen.holder ?? page.graph.leaves[chosen.start]) : chosen,
      page.failure?.vertex,
    ];
    view.build();
    this.reachedIn = page.graph.summing(
      (vertex) =>
        view.isShown(vertex) && (page.trial.reaches(vertex) || vertex === page.failure?.vertex),
    );
    for (const box of view.boxes) describeBox(page, box);
    for (const net of view.nets) {
      describeNet(page, net, this.withFormulas);
      net.isReached = page.trial.reaches(net.tensors[0].maker);
    }
    layOut(view.root);
  }

  draw() {
    this.arrange();
    this.drawing = new Drawing(this.view);
    byId("world").replaceChildren(...Object.values(this.drawing.layers));
    this.mark();
  }

  /** Draws again. The box of `item`, or else the one in the middle, stays where it is. */
  redraw(item = null) {
    const { camera, view } = this;
    const [x, y] = [
      (camera.size.width / 2 - camera.x) / camera.scale,
      (camera.size.height / 3 - camera.y) / camera.scale,
    ];
    const distance = (box) => Math.hypot(box.x - x, box.y - y);
    const closed = view.boxes
      .filter((box) => !box.children)
      .sort((a, b) => distance(a) - distance(b));
    const before = item
      ? view.boxOf(item)
      : (closed.find((box) => box.item.isMain !== false) ?? closed[0]);
    this.draw();
    const after = before && view.boxOf(item ?? before.item);
    if (after) camera.pan((before.x - after.x) * camera.scale, (before.y - after.y) * camera.scale);
  }

  /** Opens what it takes to see an item, and brings it into view. */
  reveal(item) {
    if (!item) return this.redraw();
    this.view.reveal(item);
    this.redraw(item);
    const [box, { camera }] = [this.view.boxOf(item), this];
    if (!camera.sees(box) || camera.scale < READABLE / 2)
      camera.centre(box, clamp(camera.scale, 0.85, 1));
    else camera.show({ ...box, height: box.footprint?.height ?? box.height });
  }

  /** Marks what is chosen, the edges at it, and the path of a chosen dim. */
  mark() {
    const { tensor, item, axis = null } = this.page.chosen;
    const box = item ? this.view.boxOf(item) : null;
    const lit = axis === null ? null : pathOf(this.page.graph, tensor, axis);
    const litIn =
      lit &&
      this.page.graph.summing(({ kind, reads, makes }) =>
        (kind === "output" ? reads : makes).some((own) => lit.has(own)),
      );
    // An edge leads past the aliases that are not drawn, to the box of what reads them.
    const feeds = (reader, target) => {
      if (this.view.isShown(reader) || !reader.isAlias) return contains(target.item, reader);
      return reader.makes.some((made) =>
        [...(lit.get(made)?.readers ?? [])].some((later) => feeds(later, target)),
      );
    };
    this.drawing.layers.lights.replaceChildren();
    const set = ({ elements }, name, isOn) =>
      elements.forEach(({ classList }) => classList.toggle(name, Boolean(isOn)));
    for (const other of this.view.boxes) {
      set(other, "chosen", other === box);
      set(other, "lit", litIn?.(other.item));
    }
    for (const net of this.view.nets) {
      set(net, "chosen", net.tensors.includes(tensor));
      set(net, "near", net.source === box || net.targets.has(box));
      const stops = net.tensors.map((own) => lit?.get(own)).filter(Boolean);
      const readers = stops.flatMap((stop) => [...stop.readers]);
      const targets = [...net.targets].filter((target) =>
        readers.some((reader) => feeds(reader, target)),
      );
      const isLit = targets.length > 0 || (lit && net.tensors.includes(tensor));
      const [, label] = net.elements;
      label.classList.toggle("lit", Boolean(isLit));
      if (isLit) this.drawing.light(net, targets);
      for (const dim of label.querySelectorAll("[data-axis]")) {
        dim.classList.toggle(
          "traced",
          Boolean(isLit) && stops.some(({ axes }) => axes.has(Number(dim.dataset.axis))),
        );
      }
    }
    byId("world").classList.toggle("tracing", Boolean(lit));
    byId("canvas").setAttribute("aria-activedescendant", box?.elements.at(-1)?.id ?? "");
  }

  /** Opens or closes a block in place. The one layer that a stack shows closes with its stack. */
  toggle(box) {
    let { item } = box;
    if (item.kind === "others") {
      this.view.showLayer(item.parent, item.next);
      item = item.parent;
    } else if (!item.reads) {
      if (box.children && box.parent.item.kind === "stack") item = box.parent.item;
      this.view.open[box.children ? "delete" : "add"](item);
    }
    this.page.choose({ item }, false);
    this.redraw(item);
    this.camera.show(this.view.boxOf(item));
  }

  onClick({ target }) {
    if (this.camera.hasDragged) return;
    const element = target.closest("#world > g > g");
    const owner = this.drawing.owners.get(element);
    if (owner?.item && !element.classList.contains("frame")) return this.toggle(owner);
    const axis = target.dataset.axis === undefined ? null : Number(target.dataset.axis);
    this.page.choose(owner?.tensors ? { tensor: owner.tensors[0], axis } : {}, false);
    this.redraw();
  }

  /** The nearest box that way. Up and down follow the edges, where there are any. */
  neighbour(box, [right, down]) {
    const { boxes, nets } = this.view;
    const linked =
      down > 0
        ? box.nets.flatMap(({ targets }) => [...targets])
        : nets.filter(({ targets }) => targets.has(box)).map(({ source }) => source);
    const along = (other) => (other.x - box.x) * right + (other.y - box.y) * down;
    const across = (other) =>
      Math.abs((other.x - box.x) * down) + Math.abs((other.y - box.y) * right);
    const options =
      down && linked.length ? linked : boxes.filter((other) => other.depth && along(other) > 1);
    const cost = (other) => Math.abs(along(other)) + (down ? 1 : 4) * across(other);
    return options.toSorted((a, b) => cost(a) - cost(b))[0];
  }

  onKey(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const { camera, view, page } = this;
    const { tensor, item = tensor?.maker } = page.chosen;
    const [box, direction] = [item && view.boxOf(item), DIRECTIONS[event.key]];
    const move = () => {
      const next = box ? this.neighbour(box, direction) : view.root.children[0];
      if (!next) return;
      page.choose({ item: next.item }, false);
      this.mark();
      camera.show(next.children ? { ...next, height: TITLE_HEIGHT } : next);
    };
    const action = {
      Enter: () => box && this.toggle(box),
      " ": () => box && this.toggle(box),
      Escape: () =>
        box?.children
          ? this.toggle(box)
          : box?.depth > 1
            ? this.toggle(box.parent)
            : page.choose({}),
      "+": () => camera.zoom(ZOOM_STEP),
      "=": () => camera.zoom(ZOOM_STEP),
      "-": () => camera.zoom(1 / ZOOM_STEP),
      0: () => camera.fit(view.root),
    }[event.key];
    if (direction && event.shiftKey) camera.pan(-PAN_STEP * direction[0], -PAN_STEP * direction[1]);
    else if (direction) move();
    else if (action) action();
    else return;
    event.preventDefault();
  }
}
