// Evaluates the table that formulas.py writes. Integers are BigInts; null stands for unknown.

function floorDivide(a, b) {
  if (b === 0n) return 0n; // such a division never runs
  const quotient = a / b;
  return a % b !== 0n && a < 0n !== b < 0n ? quotient - 1n : quotient;
}

const larger = (a, b) => (a > b ? a : b);
const smaller = (a, b) => (a < b ? a : b);
const flag = (holds) => (holds ? 1n : 0n);

function roundToEven(x) {
  return Math.abs(x % 1) === 0.5 ? 2 * Math.round(x / 2) : Math.round(x);
}

const ON_INTEGERS = {
  "+": (values) => values.reduce((a, b) => a + b),
  "*": (values) => values.reduce((a, b) => a * b),
  "//": ([a, b]) => floorDivide(a, b),
  max: (values) => values.reduce(larger),
  min: (values) => values.reduce(smaller),
  ">=": ([a]) => flag(a >= 0n),
  "==": ([a]) => flag(a === 0n),
  "!=": ([a]) => flag(a !== 0n),
};

const ON_FLOATS = {
  cast: (a) => a,
  "+": (a, b) => a + b,
  "-": (a, b) => a - b,
  "*": (a, b) => a * b,
  "/": (a, b) => a / b,
  min: Math.min,
  max: Math.max,
  sqrt: Math.sqrt,
  floor: Math.floor,
  ceil: Math.ceil,
  trunc: Math.trunc,
  round: roundToEven,
  pick: (chosen, a, b) => (chosen ? a : b),
};

/**
 * Gives a function from the number of a row to its value at these sizes, a Map by name.
 * `follows` has the row of each size that follows from others.
 */
function evaluator(rows, sizes, follows = new Map()) {
  const known = new Map();

  function onFloats(operation, operands) {
    const values = operands.map(value);
    if (values.includes(null) || !Object.hasOwn(ON_FLOATS, operation)) return null;
    const result = ON_FLOATS[operation](...values.map(Number));
    return Number.isFinite(result) ? result : null;
  }

  function compute([kind, ...rest]) {
    switch (kind) {
      case "integer":
        return BigInt(rest[0]);
      case "float":
        return Number(rest[0]);
      case "size":
        return follows.has(rest[0]) ? value(follows.get(rest[0])) : (sizes.get(rest[0]) ?? null);
      case "unknown": {
        // After its name and its bounds come the condition and the size of each side of a branch.
        const side = rest.findIndex((condition, at) => at >= 3 && at % 2 && value(condition));
        return side < 0 ? (sizes.get(rest[0]) ?? null) : value(rest[side + 1]);
      }
      case "real": {
        const result = onFloats(rest[0], rest.slice(2));
        return result !== null && rest[1] === 32 ? Math.fround(result) : result;
      }
      case "rounded": {
        const result = onFloats(rest[0], rest.slice(1));
        return result === null ? null : BigInt(result);
      }
      case "if": {
        const holds = value(rest[0]);
        return holds === null ? null : value(rest[holds ? 1 : 2]);
      }
      case "and":
      case "or": {
        const [values, decisive] = [rest.map(value), flag(kind === "or")];
        if (values.includes(decisive)) return decisive;
        return values.includes(null) ? null : 1n - decisive;
      }
      default: {
        const values = rest.map(value);
        return values.includes(null) ? null : ON_INTEGERS[kind](values);
      }
    }
  }

  function value(number) {
    if (number === null) return null;
    if (!known.has(number)) known.set(number, compute(rows[number]));
    return known.get(number);
  }

  return value;
}
