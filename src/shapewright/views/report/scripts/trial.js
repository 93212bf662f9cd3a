// The model at one set of sizes: which conditions hold, what runs, and which sizes near it do.

class Trial {
  /** `numbers` is a Map by name. A size in `follows` takes the value of that formula instead. */
  constructor(graph, numbers, follows = new Map()) {
    Object.assign(this, { graph, data: graph.data, numbers, follows });
    this.value = evaluator(graph.data.formulas, numbers, follows);
    this.range = this.ranger();
    this.sides = new Map();
  }

  /** As if the size `name` were anywhere in `span`. */
  ranger(name = null, span = null) {
    const spanOf = (other) => {
      if (other === name) return span;
      return this.numbers.has(other) ? hull([Number(this.numbers.get(other))]) : null;
    };
    return ranger(this.data.formulas, spanOf, this.follows);
  }

  sizeOf(name) {
    return this.follows.has(name)
      ? this.value(this.follows.get(name))
      : (this.numbers.get(name) ?? null);
  }

  withSize(name, number) {
    const follows = new Map(this.follows);
    follows.delete(name);
    return new Trial(this.graph, new Map(this.numbers).set(name, BigInt(number)), follows);
  }

  /** The same sizes, of which none follows another any more, and `without` some. */
  pinned(without = []) {
    const pairs = this.data.fields.map(({ name }) => [name, this.sizeOf(name)]);
    return new Trial(
      this.graph,
      new Map(pairs.filter(([name, n]) => n !== null && !without.includes(name))),
    );
  }

  /** True, false, or null where it rests on what is not known. */
  holds(formula) {
    const exact = this.value(formula);
    if (exact !== null) return exact !== 0n;
    const [low, high] = this.range(formula);
    return low === high ? low !== 0 : null;
  }

  breaks = ({ formula }) => this.holds(formula) === false;

  /** The sizes that have no number for which the formulas hold. */
  get missing() {
    const isMissing = ({ name, least, isValue }) =>
      !isValue && !((this.sizeOf(name) ?? -1n) >= least);
    return (this.knownMissing ??= this.data.fields.filter(isMissing));
  }

  /** The first requirement that is broken, or false. */
  get failure() {
    if (this.knownFailure === undefined) {
      const { requirements, constraints } = this.data;
      const all = [
        ...constraints.filter(({ vertex }) => vertex === null),
        ...requirements,
        ...constraints,
      ];
      this.knownFailure = (!this.missing.length && this.onLastSide(all.find(this.breaks))) || false;
    }
    return this.knownFailure;
  }

  /** Where the data picks a side and none can run, the last one's failure is the model's. */
  onLastSide(failure) {
    for (
      let frame = this.graph.vertices[failure?.vertex]?.frame;
      frame?.outer;
      frame = frame.outer
    ) {
      const last = frame.holder.frames.findLast((side) => this.sideOf(side).state !== "not taken");
      const broken =
        frame.kind === "branch" &&
        last?.number > frame.number &&
        last.requirements.find(this.breaks);
      if (broken) return this.onLastSide(broken);
    }
    return failure;
  }

  get runs() {
    return !this.missing.length && !this.failure && !this.data.conflicts.length;
  }

  /** The constraints, and the requirements of which they say only a part. */
  get tests() {
    const { data } = this;
    return (data.tests ??= [
      ...data.constraints,
      ...data.requirements.filter(({ isOnData }) => isOnData),
    ]);
  }

  /** Those that bear on a size, or on the sizes that follow it. */
  testsOn(name) {
    const moved = new Set([name]);
    for (const size of moved) {
      for (const tie of this.data.ties.flat()) {
        if (this.follows.get(tie.name) === tie.formula && tie.names.includes(size))
          moved.add(tie.name);
      }
    }
    const isValue = this.data.fields.some((field) => field.name === name && field.isValue);
    return this.tests.filter(({ names, isOnData }) =>
      isValue ? isOnData : names.some((n) => moved.has(n)),
    );
  }

  /** The first number from `start` on, going by `step`, that this size may have. */
  next(name, start, step, tests = this.testsOn(name), end = null) {
    const { least = 0, most = null } = this.data.fields.find((field) => field.name === name);
    const base = this.withSize(name, 0);
    const mayAllow = (low, high) => {
      const range = base.ranger(name, [low, high]);
      return tests.every(({ formula }) => range(formula)[1] !== 0);
    };
    const allows = (number) => !tests.some(base.withSize(name, number).breaks);
    const last = end ?? (step > 0 ? (most ?? LARGEST_SIZE) : least);
    return firstAllowed(step > 0 ? Math.max(start, least) : start, last, step, mayAllow, allows);
  }

  /**
   * A nested graph "runs", "may run" as the data decides, is "not taken", or "cannot run".
   * With the last comes the requirement that it breaks.
   */
  sideOf(frame) {
    if (!frame.outer) return { state: "runs" };
    return entry(this.sides, frame, () => {
      const outer = this.sideOf(frame.outer);
      const isTaken = frame.isDead ? false : this.missing.length ? null : this.holds(frame.guard);
      if (isTaken === false || outer.state === "not taken") return { state: "not taken" };
      const broken = !this.missing.length && frame.requirements.find(this.breaks);
      if (broken || outer.broken) return { state: "cannot run", broken: outer.broken ?? broken };
      return { state: isTaken && outer.state === "runs" ? "runs" : "may run" };
    });
  }

  /** Whether the run can get as far as the outputs of this vertex. */
  reaches(vertex) {
    const { state, broken } = this.sideOf(vertex.frame);
    if (state === "not taken") return false;
    if (broken && !this.failure) return false;
    const stops = [this.failure, broken].filter(Boolean);
    return vertex.kind === "input" || stops.every((stop) => vertex.order < stop.vertex);
  }

  /** What is not proven at these sizes. */
  get doubts() {
    return this.data.doubts.filter(({ vertex, formulas }) => {
      if (formulas) return !formulas.every((formula) => this.holds(formula));
      return (
        vertex === null || this.sideOf(this.graph.vertices[vertex].frame).state !== "not taken"
      );
    });
  }

  /** A number where the formula holds. One with an unknown gets what numbers there are. */
  spell(formula, isReached = true) {
    if (formula === null) return "?";
    const text = this.data.texts[formula];
    if (!isReached || this.missing.length) return text;
    return String(
      this.value(formula) ?? text.replace(/[A-Za-z_]\w*/g, (name) => this.sizeOf(name) ?? name),
    );
  }

  message({ message }) {
    return message.map((piece) => (typeof piece === "string" ? piece : this.spell(piece))).join("");
  }
}
