"""Formulas of the sizes whose values need not be whole, such as `1/sqrt(length)`."""

from __future__ import annotations

import ast
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from shapewright.algebra import Expr, Size, evaluate
from shapewright.algebra.parsing import MAX_LENGTH, parse_size
from shapewright.edits.builder import Builder
from shapewright.edits.functions import BUILT
from shapewright.edits.patch import Value

_SIGNS = {"add": " + ", "subtract": " - ", "multiply": "*", "divide": "/", "power": "**"}
_OPERATORS = dict(zip((ast.Add, ast.Sub, ast.Mult, ast.Div, ast.Pow), _SIGNS, strict=True))
_CALLS = ("sqrt", "log", "exp", "floor")
_LOGARITHMS = {"log2": 2, "log10": 10}
_TOLERANCE = {"float16": 1e-3, "bfloat16": 8e-3}


@dataclass(frozen=True)
class Real:
    function: str  # a key of `edits.functions.BUILT`
    operands: tuple[Formula, ...]

    def __str__(self) -> str:
        if self.function not in _SIGNS:
            return f"{self.function}({self.operands[0]})"
        return _SIGNS[self.function].join(map(_enclosed, self.operands))


Formula: TypeAlias = Size | float | Real


def _enclosed(formula: Formula) -> str:
    text = f"{formula:.6g}" if isinstance(formula, float) else str(formula)
    is_call = isinstance(formula, Real) and formula.function not in _SIGNS
    return (
        text
        if is_call or text.replace(".", "_").isidentifier() or _is_number(text)
        else f"({text})"
    )


def _is_number(text: str) -> bool:
    return text.replace(".", "", 1).isdecimal()


def inverse(formula: Formula) -> Real:
    return Real("divide", (1, formula))


def value_of(formula: Formula, sizes: Mapping[str, int]) -> float:
    if not isinstance(formula, Real):
        return formula if isinstance(formula, float) else evaluate(formula, sizes)
    with np.errstate(all="ignore"):
        operands = (np.float64(value_of(operand, sizes)) for operand in formula.operands)
        return float(BUILT[formula.function](*operands))


def is_near(a: float, b: float, dtype: str | None = None) -> bool:
    """To the rounding of a constant of this dtype."""
    is_close = math.isclose(a, b, rel_tol=_TOLERANCE.get(dtype or "", 2e-6))
    return is_close or (math.isnan(a) and math.isnan(b))


def built(formula: Formula, build: Builder, dtype: str | None) -> Value:
    """As a scalar."""
    if isinstance(formula, int | Expr):
        return build.scalar(formula, dtype)
    if isinstance(formula, float):
        return build.constant(formula, dtype)
    wide = "float64" if dtype == "float64" else "float32"
    operands = (built(operand, build, wide) for operand in formula.operands)
    return build.cast(build.apply(formula.function, *operands), dtype)


def parse_formula(text: str, lookup: Callable[[str], Size]) -> Formula | None:
    """None if `text` is no formula, or `lookup` raises KeyError."""

    def read(node: ast.expr) -> Formula:
        if (size := parse_size(ast.unparse(node), lookup)) is not None:
            return size
        match node:
            case ast.Constant(value=float() as number):
                return number
            case ast.UnaryOp(ast.USub(), operand):
                return Real("multiply", (-1, read(operand)))
            case ast.BinOp(left, sign, right):
                return Real(_OPERATORS[type(sign)], (read(left), read(right)))
            case ast.Call(ast.Name(name), [operand], []) if name in _CALLS:
                return Real(name, (read(operand),))
            case ast.Call(ast.Name(name), [operand], []):
                base = Real("log", (_LOGARITHMS[name],))
                return Real("divide", (Real("log", (read(operand),)), base))
        raise ValueError

    try:
        return read(ast.parse(text.strip(), mode="eval").body) if len(text) < MAX_LENGTH else None
    except (SyntaxError, ValueError, KeyError, RecursionError, MemoryError):
        return None
