// The work, the weights and the peak at the typed sizes, of the model and of any block.

const MEASURES = [
  { key: "macs", short: "work", label: "Multiply-accumulates", unit: "" },
  { key: "weights", short: "weights", label: "Weights", unit: "B" },
  { key: "peak", short: "peak", label: "Peak activation memory", unit: "B" },
];

const figure = (amount, unit, bound) =>
  (bound === "exact" || amount === null ? "" : `${bound} `) + scaled(amount, unit);

function boundOf(isWorstCase, isPartial) {
  if (isPartial) return isWorstCase ? "roughly" : "at least";
  return isWorstCase ? "at most" : "exact";
}

class Costs {
  constructor(trial) {
    const { graph } = trial;
    const { weights, macs, peaks, bounds } = graph.data.cost;
    this.trial = trial;
    this.bounds = bounds;
    const highest = peaks.reduce((a, b) => (this.number(b[0]) > this.number(a[0]) ? b : a));
    this.peakVertex = trial.runs ? graph.vertices[highest[1]] : null;
    const known = (formulas, total) =>
      trial.runs && !formulas.some((f) => this.number(f) === null) ? total : null;
    this.totals = {
      weights,
      macs: known(macs, sum(macs.map((formula) => this.number(formula)))),
      peak: known(
        peaks.map(([formula]) => formula),
        this.number(highest[0]),
      ),
    };
    const atPeak = (vertex) => {
      const isAlive = ({ bytes, lastUse }) =>
        bytes !== null && vertex.order <= highest[1] && highest[1] <= lastUse;
      return vertex.makes.filter(isAlive);
    };
    const workOf = (vertex) => (vertex.work && trial.reaches(vertex) ? vertex.work : null);
    this.amounts = {
      weights: graph.summing((vertex) => vertex.weights),
      macs: graph.summing((vertex) => this.number(vertex.work?.counted ?? null) ?? 0),
      peak: graph.summing((vertex) => sum(atPeak(vertex).map(({ bytes }) => this.number(bytes)))),
    };
    // Of a branch on data only the costlier side counts. Within a side, each node does.
    this.ownWork = graph.summing((vertex) => this.number(workOf(vertex)?.own ?? null) ?? 0);
    this.worstCases = graph.summing(({ work }) => work?.isExact === false && work.own !== null);
    this.uncounted = graph.summing((vertex) => workOf(vertex)?.own === null);
  }

  /** Formulas hold only where the model runs. */
  number(formula) {
    const value = this.trial.runs ? this.trial.value(formula) : null;
    return value === null ? null : Number(value);
  }

  /** What a block or a vertex has of one measure: the amount, its bound, and the part of the whole. */
  share(item, key) {
    const total = this.totals[key];
    const isInSide = key === "macs" && [item, ...ancestorsOf(item)].some(({ side }) => side);
    const amount = total === null ? null : (isInSide ? this.ownWork : this.amounts[key])(item);
    const bound =
      key === "macs" ? boundOf(this.worstCases(item), this.uncounted(item)) : this.bounds[key];
    return {
      amount,
      bound,
      part: total ? Math.min(amount / total, 1) : null,
      isExact: this.bounds[key] === "exact",
    };
  }
}

/** The peak alone, for a plot. */
function peakOf(trial) {
  const values = trial.data.cost.peaks.map(([formula]) => trial.value(formula));
  return values.includes(null) ? null : Number(values.reduce(larger));
}

/** A part of a bound is no more than a guide, and what was left out is not 0. */
function percentage({ part, isExact, amount, bound }) {
  if (amount === 0 && ["at least", "roughly"].includes(bound)) return "?";
  if (part === null) return "\u2013";
  if (part > 0 && part < 0.005) return "<1%";
  return `${isExact || !part ? "" : "~"}${Math.round(100 * part)}%`;
}

function meter(key, part) {
  const bar = html("span");
  bar.style.width = `${100 * (part ?? 0)}%`;
  return html("span", { class: `meter ${key}` }, bar);
}
