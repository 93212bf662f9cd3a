// The list of tensors and the search in it. Only the rows in view exist.

const ROW_HEIGHT = 48;

/** So that `1×3×224`, `1x3x224` and `1, 3, 224` are the same. */
const plainShape = (text) =>
  text
    .toLowerCase()
    .replace(/\u00d7|(?<=\d)\s*x\s*(?=\d)/g, ",")
    .replace(/\s+/g, "");

function shapePattern(query) {
  // An edge writes `int64 1×8` for `int64[1, 8]`.
  const plain = plainShape(query.trim().replace(/^([a-z]+\d+|bool|string) +(?=\w)/i, "$1["));
  const escaped = plain.replace(/[.*+?^${}()|[\]\\]/g, "\\$&");
  return new RegExp(
    `${/^\d/.test(plain) ? "(?<!\\w)" : ""}${escaped}${/\d$/.test(plain) ? "(?!\\d)" : ""}`,
  );
}

class Search {
  constructor(page) {
    this.page = page;
    this.tensors = page.graph.tensors.filter(({ isListed }) => isListed);
    this.operators = new Set(page.graph.data.calls.flatMap(([op]) => [op, bareOp(op)]));
    this.found = this.tensors;
    this.list = byId("list");
    this.list.addEventListener("scroll", () => this.draw());
    this.list.addEventListener("keydown", (event) => this.onKey(event));
    new ResizeObserver(() => this.draw()).observe(this.list);
    byId("search").addEventListener("input", () => page.onSearch());
    byId("search").addEventListener("keydown", (event) =>
      this.onKey(event, ["ArrowDown", "ArrowUp", "Enter"]),
    );
  }

  get query() {
    return byId("search").value;
  }

  /** A word that is an operator, letter for letter, finds just that. Any other is a part of a text. */
  find() {
    const words = this.query.split(/\s+/).filter(Boolean);
    this.found = this.tensors;
    if (!words.length) return;
    const fits = (query) => {
      const [pattern, known] = [shapePattern(query), new Map()];
      const has = (shape) =>
        [shape.text, shape.formula].some((text) => pattern.test(plainShape(text)));
      return (tensor) => {
        const shape = this.page.shapes.of(tensor);
        return entry(known, shape, () => has(shape));
      };
    };
    const tests = words.map((word) => {
      if (this.operators.has(word))
        return ({ maker }) => maker.op === word || bareOp(maker.op) === word;
      const [lower, isInShape] = [word.toLowerCase(), fits(word)];
      const textOf = ({ name, maker }) => `${name} ${maker.op} ${maker.name}`.toLowerCase();
      return (tensor) => (tensor.text ??= textOf(tensor)).includes(lower) || isInShape(tensor);
    });
    const shaped = /[,[\u00d7]|\dx\d/.test(this.query) ? this.tensors.filter(fits(this.query)) : [];
    const found = shaped.length
      ? shaped
      : this.tensors.filter((tensor) => tests.every((test) => test(tensor)));
    const wanted = this.query.trim().toLowerCase();
    const isExact = ({ name, maker }) =>
      [name, maker.name, maker.op].some((own) => own.toLowerCase() === wanted);
    this.found = [...found.filter(isExact), ...found.filter((tensor) => !isExact(tensor))];
  }

  choose(at) {
    const { list } = this;
    this.page.choose({ tensor: this.found[at] });
    list.scrollTop = clamp(
      list.scrollTop,
      (at + 1) * ROW_HEIGHT - list.clientHeight,
      at * ROW_HEIGHT,
    );
    this.draw();
  }

  onKey(event, keys = null) {
    const page = Math.floor(this.list.clientHeight / ROW_HEIGHT);
    const moves = {
      ArrowDown: 1,
      Enter: 1,
      ArrowUp: -1,
      PageDown: page,
      PageUp: -page,
      Home: -Infinity,
      End: Infinity,
    };
    const move = moves[event.key];
    if (move === undefined || !this.found.length || (keys && !keys.includes(event.key))) return;
    event.preventDefault();
    this.choose(
      clamp(this.found.indexOf(this.page.chosen.tensor) + move, 0, this.found.length - 1),
    );
  }

  draw() {
    const { list, found, tensors } = this;
    const whole = counted(tensors.length, "tensor");
    const text =
      found.length < tensors.length ? `${found.length.toLocaleString("en")} of ${whole}` : whole;
    if (byId("count").textContent !== text) byId("count").textContent = text;
    if (!list.clientWidth) return;
    byId("rows").style.height = `${found.length * ROW_HEIGHT}px`;
    const first = Math.max(Math.floor(list.scrollTop / ROW_HEIGHT) - 4, 0);
    const count = Math.ceil(list.clientHeight / ROW_HEIGHT) + 8;
    const room = Math.floor(((list.clientWidth - 32) / textWidth("0".repeat(100), "dims")) * 100);
    list.removeAttribute("aria-activedescendant");
    refill(
      "rows",
      ...found.slice(first, first + count).map((tensor, at) => this.row(tensor, first + at, room)),
    );
  }

  row(tensor, at, room) {
    const { graph, shapes, trial, chosen } = this.page;
    const [id, isChosen] = [`tensor-${tensor.number}`, tensor === chosen.tensor];
    const place = {
      "aria-posinset": at + 1,
      "aria-setsize": this.found.length,
      "aria-selected": isChosen,
    };
    const row = html(
      "div",
      { id, role: "option", title: tensor.name, ...place, click: () => this.choose(at) },
      span("name", html("bdi", {}, graph.shortTensor(tensor.name, room))),
      span("shape", shapes.of(tensor).text),
      span(
        "muted",
        trial.reaches(tensor.maker) ? bareOp(tensor.maker.op) || tensor.maker.kind : "does not run",
      ),
    );
    row.style.top = `${at * ROW_HEIGHT}px`;
    if (isChosen) this.list.setAttribute("aria-activedescendant", id);
    return row;
  }
}
