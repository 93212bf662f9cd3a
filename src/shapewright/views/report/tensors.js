// The searchable list of tensors, of which only the rows in view exist, and the trace of one.

const MOST_STEPS = 200;

class TensorList {
  constructor(data) {
    this.data = data;
    this.tensors = data.tensors.map(([name, shape, op, node, bytes, changes, note], number) => {
      return { number, name, shape, op, node, bytes, changes, note };
    });
    const spell = (dim) => data.texts[dim] ?? "?";
    this.formulas = data.shapes.map((shape) => shapeText(shape, spell));
    this.shown = this.tensors;
    this.chosen = null;
    this.list = byId("list");
    this.list.addEventListener("scroll", () => this.drawRows());
    this.list.addEventListener("keydown", (event) => this.onKey(event));
    window.addEventListener("resize", () => this.drawRows());
    byId("search").addEventListener("input", () => this.search());
  }

  get rowHeight() {
    return parseFloat(getComputedStyle(this.list).getPropertyValue("--row"));
  }

  shapeOf(tensor) {
    return shapeText(this.data.shapes[tensor.shape], (dim) => this.model.dim(dim));
  }

  update(model) {
    this.model = model;
    this.drawRows();
    this.drawTrace();
  }

  search() {
    const words = byId("search").value.toLowerCase().split(/\s+/).filter(Boolean);
    this.shown = this.tensors.filter((tensor) => {
      const { name, op, node, shape } = tensor;
      tensor.text ??= `${name} ${op} ${node} ${this.formulas[shape]}`.toLowerCase();
      return words.every((word) => tensor.text.includes(word));
    });
    this.list.scrollTop = 0;
    this.drawRows();
  }

  /** Chooses a tensor that is named elsewhere on the page. */
  reveal(tensor) {
    byId("search").value = "";
    this.search();
    this.choose(tensor.number);
    byId("tensors-section").scrollIntoView();
    this.list.focus({ preventScroll: true });
  }

  choose(at) {
    const [list, height] = [this.list, this.rowHeight];
    this.chosen = this.shown[at];
    const lowest = (at + 1) * height - list.clientHeight;
    list.scrollTop = Math.min(Math.max(list.scrollTop, lowest), at * height);
    this.drawRows();
    this.drawTrace();
  }

  onKey(event) {
    const page = Math.floor(this.list.clientHeight / this.rowHeight);
    const moves = { ArrowDown: 1, ArrowUp: -1, PageDown: page, PageUp: -page };
    const move = { ...moves, Home: -Infinity, End: Infinity }[event.key];
    if (move === undefined || !this.shown.length) return;
    event.preventDefault();
    const wanted = this.shown.indexOf(this.chosen) + move;
    this.choose(Math.min(Math.max(wanted, 0), this.shown.length - 1));
  }

  drawRows() {
    const { list, rowHeight, shown, tensors } = this;
    const rows = byId("rows");
    rows.style.height = `${shown.length * rowHeight}px`;
    const first = Math.max(Math.floor(list.scrollTop / rowHeight) - 4, 0);
    const count = Math.ceil(list.clientHeight / rowHeight) + 8;
    list.removeAttribute("aria-activedescendant");
    rows.replaceChildren(...shown.slice(first, first + count).map((x, at) => this.row(x, first + at)));
    const whole = counted(tensors.length, "tensor");
    const text = shown.length < tensors.length ? `${shown.length.toLocaleString("en")} of ${whole}` : whole;
    if (byId("count").textContent !== text) byId("count").textContent = text;
  }

  row(tensor, at) {
    const [id, isChosen] = [`tensor-${tensor.number}`, tensor === this.chosen];
    const row = html(
      "div",
      { id, role: "option", "aria-selected": isChosen, click: () => this.choose(at) },
      html("span", { class: "name", title: tensor.name }, html("bdi", {}, tensor.name)),
      span("shape", this.shapeOf(tensor)),
      span("muted", tensor.op),
    );
    row.setAttribute("aria-posinset", at + 1);
    row.setAttribute("aria-setsize", this.shown.length);
    row.style.top = `${at * this.rowHeight}px`;
    if (isChosen) this.list.setAttribute("aria-activedescendant", id);
    return row;
  }

  /** The changes that led to one, the earliest first. Of a long history, the latest ones. */
  history(last) {
    const [order, reached, path] = [[], new Set([last]), [last]];
    while (path.length) {
      const earlier = this.data.changes[path.at(-1)][2].find((change) => !reached.has(change));
      if (earlier === undefined) {
        order.push(path.pop());
      } else {
        reached.add(earlier);
        path.push(earlier);
      }
    }
    return order.slice(-MOST_STEPS).map((change) => this.data.changes[change]);
  }

  drawTrace() {
    const tensor = this.chosen;
    if (!tensor) {
      const hint = "Choose a tensor to see where each of its dims comes from.";
      return byId("trace").replaceChildren(html("p", { class: "muted" }, hint));
    }
    const step = ([formula, source]) => {
      const [text, number] = [this.data.texts[formula] ?? "?", this.model.dim(formula)];
      return html("li", {}, span("shape", text === number ? text : `${text} = ${number}`), span("muted", source));
    };
    const maker = tensor.op ? `made by ${tensor.node} (${tensor.op})` : "";
    byId("trace").replaceChildren(
      html("h3", { class: "name" }, tensor.name),
      html("p", { class: "shape" }, this.formulas[tensor.shape]),
      ...[maker, tensor.note].filter(Boolean).map((text) => html("p", { class: "muted" }, text)),
      ...tensor.changes.flatMap((change, axis) => [
        html("h4", {}, `Axis ${axis}`),
        html("ol", {}, ...this.history(change).map(step)),
      ]),
    );
  }
}
