// Bounds on the table of formulas, for what the data decides and for whole stretches of sizes.

const ANY = [-Infinity, Infinity];
const MAYBE = [0, 1];
const LARGEST_SIZE = 2 ** 52;
const MOST_TRIES = 20000;

const hull = (numbers) =>
  numbers.some(Number.isNaN) ? ANY : [Math.min(...numbers), Math.max(...numbers)];
const corners = (operation) => (a, b) => hull(a.flatMap((x) => b.map((y) => operation(x, y))));
const eachEnd =
  (operation) =>
  (a, b = a) =>
    hull([operation(a[0], b[0]), operation(a[1], b[1])]);
const holdsZero = ([low, high]) => low <= 0 && high >= 0;
const truth = (always, never) => (always ? [1, 1] : never ? [0, 0] : MAYBE);
const quotient = (a, b) => (holdsZero(b) ? ANY : corners((x, y) => x / y)(a, b));

const ON_RANGES = {
  "+": eachEnd((a, b) => a + b),
  "-": corners((a, b) => a - b),
  "*": corners((a, b) => (a && b ? a * b : 0)),
  "/": quotient,
  "//": (a, b) => quotient(a, b).map(Math.floor),
  max: eachEnd(Math.max),
  min: eachEnd(Math.min),
  and: eachEnd(Math.min),
  or: eachEnd(Math.max),
};

const ON_ONE_RANGE = {
  ">=": ([low, high]) => truth(low >= 0, high < 0),
  "==": (a) => truth(a[0] === 0 && a[1] === 0, !holdsZero(a)),
  "!=": (a) => truth(!holdsZero(a), a[0] === 0 && a[1] === 0),
  ...Object.fromEntries(
    ["cast", "sqrt", "floor", "ceil", "trunc", "round"].map((name) => [
      name,
      eachEnd(ON_FLOATS[name]),
    ]),
  ),
};

/** As `evaluator`, but it gives the least and the greatest value. `spanOf` gives those of a name. */
function ranger(rows, spanOf, follows) {
  const known = new Map();

  function applied(operation, operands) {
    const values = operands.map(range);
    if (operation === "if" || operation === "pick") {
      const [[low, high], then, otherwise] = values;
      return low > 0 ? then : low === 0 && high === 0 ? otherwise : hull([...then, ...otherwise]);
    }
    if (Object.hasOwn(ON_ONE_RANGE, operation)) return ON_ONE_RANGE[operation](values[0]);
    return Object.hasOwn(ON_RANGES, operation)
      ? values.reduce((a, b) => ON_RANGES[operation](a, b))
      : ANY;
  }

  function compute([kind, ...rest]) {
    switch (kind) {
      case "integer":
      case "float":
        return hull([Number(rest[0])]);
      case "size":
        return follows.has(rest[0])
          ? range(follows.get(rest[0]))
          : (spanOf(rest[0]) ?? [0, Infinity]);
      case "unknown":
        return spanOf(rest[0]) ?? [range(rest[1])[0], range(rest[2])[1]];
      case "real":
        return applied(rest[0], rest.slice(2)).map(rest[1] === 32 ? Math.fround : Number);
      case "rounded":
        return applied(rest[0], rest.slice(1));
      default:
        return applied(kind, rest);
    }
  }

  const range = (number) =>
    number === null ? ANY : entry(known, number, () => compute(rows[number]));
  return range;
}

/**
 * The first number from `start` to `end` that `allows` takes, or null.
 * It leaps over every stretch for which `mayAllow(low, high)` is false.
 */
function firstAllowed(start, end, step, mayAllow, allows) {
  let [at, width] = [start, 1];
  for (let tries = 0; tries < MOST_TRIES && (end - at) * step >= 0; tries++) {
    const last = at + step * Math.min(width - 1, Math.abs(end - at));
    if (!mayAllow(Math.min(at, last), Math.max(at, last))) [at, width] = [last + step, width * 2];
    else if (width > 1) width /= 2;
    else if (allows(at)) return at;
    else at += step;
  }
  return null;
}
