"""Sizes as formulas: normal form, bounds, conditions, solving, printing and parsing."""

from shapewright.algebra.polynomial import (  # isort: skip  (the others build on it)
    Expr,
    Size,
    Symbol,
    TooLargeError,
    product,
    symbol,
    total,
)
from shapewright.algebra.conditions import (
    Cond,
    Condition,
    all_of,
    any_of,
    equal,
    implies,
    negate,
    unequal,
)
from shapewright.algebra.division import ceil_div
from shapewright.algebra.evaluation import evaluate, substitute, substitute_in, symbols_of
from shapewright.algebra.facts import Facts
from shapewright.algebra.piecewise import choice, maximum, minimum

__all__ = [
    "Cond",
    "Condition",
    "Expr",
    "Facts",
    "Size",
    "Symbol",
    "TooLargeError",
    "all_of",
    "any_of",
    "ceil_div",
    "choice",
    "equal",
    "evaluate",
    "implies",
    "maximum",
    "minimum",
    "negate",
    "product",
    "substitute",
    "substitute_in",
    "symbol",
    "symbols_of",
    "total",
    "unequal",
]
