// The fields for sizes and values. A size that was not typed follows those that it is tied to.

/** Null for what is no whole number. */
function readNumber(typed, isValue) {
  const text = typed.trim().toLowerCase();
  if (isValue && ["true", "false"].includes(text)) return BigInt(text === "true");
  const digits = /^-?\d{1,3}([,_' \u00a0\u202f]\d{3})+$/.test(text)
    ? text.replace(/[^-\d]/g, "")
    : text;
  return (isValue ? /^-?\d{1,18}$/ : /^\d{1,18}$/).test(digits) ? BigInt(digits) : null;
}

class Fields {
  constructor(page) {
    this.page = page;
    this.fields = page.graph.data.fields.map((field) => ({ ...field }));
    this.typed = new Map(); // the text of each field that the user, the link or the command has set
    this.reset(new Map());
    refill("fields", ...this.fields.map((field) => this.element(field)));
  }

  reset(texts) {
    const pairs = this.fields.map(({ name, given }) => [name, texts.get(name) ?? given]);
    this.typed = new Map(pairs.filter(([, text]) => text !== null));
  }

  element(field) {
    const { name, isValue } = field;
    const events = {
      input: ({ target }) => this.page.setSize(name, target.value),
      keydown: (event) => this.onKey(field, event),
      // A size that is left empty goes back to what it was at first, or to following.
      blur: ({ target }) =>
        !isValue && !target.value.trim() && this.typed.delete(name) && this.page.update(),
    };
    const looks = {
      id: `size-${name}`,
      inputmode: "numeric",
      autocomplete: "off",
      placeholder: isValue ? "any" : null,
    };
    field.input = html("input", { ...looks, ...events });
    field.hint = span("hint");
    return html("label", {}, span("name", name), field.input, field.hint);
  }

  numberOf({ name, usual, isValue, most = null }) {
    const number = readNumber(this.typed.get(name) ?? usual ?? "", isValue);
    return most !== null && !(number >= 0n && number <= most) ? null : number;
  }

  /** The values that were typed, but are no numbers. */
  get unreadable() {
    const isBad = (field) =>
      field.isValue && this.typed.get(field.name)?.trim() && this.numberOf(field) === null;
    return this.fields.filter(isBad).map(({ name }) => name);
  }

  /** Of each tie, the last size that is not `fixed` follows the others, unless it would follow itself. */
  followers(fixed) {
    const follows = new Map();
    const restsOn = (names, size) =>
      names.some((name) => name === size || restsOn(follows.get(name)?.names ?? [], size));
    for (const options of this.page.graph.data.ties) {
      const tie = options.findLast(
        ({ name, names }) => !fixed.has(name) && !follows.has(name) && !restsOn(names, name),
      );
      if (tie) follows.set(tie.name, tie);
    }
    return new Map([...follows].map(([name, { formula }]) => [name, formula]));
  }

  trial(fixed = new Set(this.typed.keys())) {
    const pairs = this.fields.map((field) => [field.name, this.numberOf(field)]);
    const numbers = new Map(pairs.filter(([, number]) => number !== null));
    const following = new Trial(this.page.graph, numbers, this.followers(fixed));
    if (following.runs || !following.follows.size) return following;
    const apart = new Trial(this.page.graph, numbers);
    return apart.runs ? apart : following;
  }

  /** The next number that runs. If only tied sizes stand in its way, they are let go to follow it. */
  step(name, step) {
    const now = this.page.trial.sizeOf(name);
    const start = now === null ? (step > 0 ? 0 : LARGEST_SIZE) : Number(now) + step;
    const tied = this.page.graph.data.ties.filter((tie) =>
      tie.some(({ names }) => names.includes(name)),
    );
    const partners = tied
      .flat()
      .map((tie) => tie.name)
      .filter((other) => other !== name);
    for (const freed of [[], partners]) {
      const fixed = new Set([...this.typed.keys(), name].filter((other) => !freed.includes(other)));
      const trial = new Trial(
        this.page.graph,
        this.page.trial.pinned().numbers,
        this.followers(fixed),
      );
      const number = now === null && step < 0 ? null : trial.next(name, start, step);
      if (number !== null) return { number, freed };
    }
    return null;
  }

  move(name, step) {
    const found = this.step(name, step);
    if (!found) return;
    for (const other of found.freed) this.typed.delete(other);
    this.page.setSize(name, found.number);
  }

  onKey({ name }, event) {
    const step = { ArrowUp: 1, ArrowDown: -1 }[event.key];
    if (step === undefined) return;
    event.preventDefault();
    this.move(name, step);
  }

  draw({ trial, failure }) {
    for (const { name, input, hint } of this.fields) {
      const text = this.typed.get(name) ?? String(trial.sizeOf(name) ?? "");
      if (input.value !== text) input.value = text;
      const formula = trial.data.texts[trial.follows.get(name)];
      hint.textContent = formula ? `= ${cut(formula, 40)}` : "";
      const isBad =
        failure?.sizes.includes(name) || trial.missing.some((size) => size.name === name);
      input.setAttribute("aria-invalid", Boolean(isBad));
    }
  }
}
