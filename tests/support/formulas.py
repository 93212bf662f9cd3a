"""Random formulas as plain trees, read three ways: by the algebra, as integers and by z3."""

import operator

import z3
from hypothesis import strategies as st

from shapewright import algebra

NAMES = ("a", "b", "c")
SYMBOLS = {name: algebra.symbol(name, order=at) for at, name in enumerate(NAMES)}


def trees(names=NAMES, linear=False, leaves=7):
    def grow(size):
        forms = [
            st.tuples(st.sampled_from(["+", "-", "min", "max"]), size, size),
            st.tuples(st.just("*"), size, st.integers(-4, 8)),
            st.tuples(st.sampled_from(["//", "%"]), size, st.sampled_from([2, 3, 4, 8, -2, 6])),
            st.tuples(st.just("//"), size, st.integers(2, 5)),
            st.tuples(st.just("if"), comparisons(size), size, size),
        ]
        if not linear:
            divisor = st.tuples(st.just("+"), st.sampled_from(names), st.integers(1, 3))
            forms.append(st.tuples(st.just("*"), size, size))
            forms.append(st.tuples(st.sampled_from(["//", "%"]), size, divisor))
        return st.one_of(forms)

    leaf = st.one_of(st.sampled_from(names), st.sampled_from(names), st.integers(-3, 9))
    return st.recursive(leaf, grow, max_leaves=leaves)


def comparisons(size):
    return st.tuples(st.sampled_from(["==", "==", "!=", "<", ">="]), size, size)


def conditions(size):
    simple = comparisons(size)
    return st.one_of(simple, simple, st.tuples(st.sampled_from(["and", "or"]), simple, simple))


COMMON = {"+": operator.add, "-": operator.sub, "*": operator.mul}
COMMON |= {"<": operator.lt, ">=": operator.ge, "//": operator.floordiv, "%": operator.mod}
PLAIN = COMMON | {
    "min": min,
    "max": max,
    "==": operator.eq,
    "!=": operator.ne,
    "and": operator.and_,
    "or": operator.or_,
    "if": lambda c, a, b: a if c else b,
}
ALGEBRA = COMMON | {
    "min": algebra.minimum,
    "max": algebra.maximum,
    "==": algebra.equal,
    "!=": algebra.unequal,
    "and": algebra.all_of,
    "or": algebra.any_of,
    "if": algebra.choice,
}


def _floor(a, b):
    return z3.If(b > 0, a / b, -a / -b)


Z3 = PLAIN | {
    "min": lambda a, b: z3.If(a < b, a, b),
    "max": lambda a, b: z3.If(a < b, b, a),
    "//": _floor,
    "%": lambda a, b: a - b * _floor(a, b),
    "and": z3.And,
    "or": z3.Or,
    "if": z3.If,
}


def _read(tree, table, names, number):
    if isinstance(tree, tuple):
        return table[tree[0]](*(_read(part, table, names, number) for part in tree[1:]))
    return names[tree] if isinstance(tree, str) else number(tree)


def formula(tree):
    return _read(tree, ALGEBRA, SYMBOLS, int)


def value(tree, sizes):
    return _read(tree, PLAIN, sizes, int)


def term(tree):
    return _read(tree, Z3, {name: z3.Int(name) for name in NAMES}, z3.IntVal)
