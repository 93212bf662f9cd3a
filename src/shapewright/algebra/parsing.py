"""Reads a printed formula back."""

from __future__ import annotations

import ast
import operator
import re
from collections.abc import Callable
from itertools import pairwise
from typing import Any

from shapewright.algebra.conditions import Condition, equal, junction, negate, unequal
from shapewright.algebra.piecewise import choice, maximum, minimum
from shapewright.algebra.polynomial import Size, TooLargeError

MAX_LENGTH = 2000

_OPERATORS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Eq: equal,
    ast.NotEq: unequal,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
# Keeps out strings and numbers such as `1if`, about which Python's parser prints warnings.
_FOREIGN = re.compile(r"[^\w +\-*/%(),<>=!]|\b\d+[^\W\d]")
_FUNCTIONS = {"min": minimum, "max": maximum, "Min": minimum, "Max": maximum}


def parse_size(text: str, lookup: Callable[[str], Size]) -> Size | None:
    """The size that `text` spells, or None if it is no formula or `lookup` raises KeyError."""
    if len(text) > MAX_LENGTH or _FOREIGN.search(text):
        return None
    try:
        return _size(ast.parse(text.strip(), mode="eval").body, lookup)
    except (
        SyntaxError,
        ValueError,
        KeyError,
        ZeroDivisionError,
        RecursionError,
        MemoryError,
        TooLargeError,
    ):
        return None


def _size(node: ast.expr, lookup: Callable[[str], Size]) -> Size:
    match node:
        case ast.Constant(value=int() as value) if not isinstance(value, bool):
            return value
        case ast.Name(id=name):
            return lookup(name)
        case ast.UnaryOp(ast.USub(), operand):
            return -_size(operand, lookup)
        case ast.BinOp(left, sign, right):
            result: Size = _OPERATORS[type(sign)](_size(left, lookup), _size(right, lookup))
            return result
        case ast.Call(ast.Name(id=name), [_, _, *_] as options, []):
            return _FUNCTIONS[name](*(_size(option, lookup) for option in options))
        case ast.IfExp(test, then, otherwise):
            return choice(_condition(test, lookup), _size(then, lookup), _size(otherwise, lookup))
    raise ValueError


def _condition(node: ast.expr, lookup: Callable[[str], Size]) -> Condition:
    match node:
        case ast.UnaryOp(ast.Not(), operand):
            return negate(_condition(operand, lookup))
        case ast.BoolOp(word, parts):
            joined = "and" if isinstance(word, ast.And) else "or"
            return junction(joined, [_condition(part, lookup) for part in parts])
        case ast.Compare(first, signs, others):
            pairs = pairwise(_size(side, lookup) for side in (first, *others))
            tests = zip(signs, pairs, strict=True)
            return junction("and", [_OPERATORS[type(sign)](*pair) for sign, pair in tests])
    raise ValueError
