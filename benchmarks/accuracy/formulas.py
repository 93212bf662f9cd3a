"""Evaluates a tool's formulas, in exact arithmetic and with none of shapewright's code."""

import ast
import math
from fractions import Fraction
from functools import cache
from types import CodeType
from typing import Any

from accuracy.cases import Sizes

# Python's names, and SymPy's.
_FUNCTIONS = {
    "min": min,
    "max": max,
    "Min": min,
    "Max": max,
    "floor": math.floor,
    "ceiling": math.ceil,
    "Mod": lambda a, b: a % b,
    "Fraction": Fraction,
    "broadcast": max,  # tract's
}
_ARITHMETIC = (
    *(ast.Expression, ast.Constant, ast.Name, ast.Load, ast.Call, ast.IfExp, ast.Compare),
    *(ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.operator, ast.unaryop, ast.boolop, ast.cmpop),
)


def evaluate(formula: int | str | None, sizes: Sizes) -> Any:
    """None if it is no formula of these sizes, and so claims nothing."""
    if not isinstance(formula, str):
        return formula
    code = _compiled(formula)
    try:
        return None if code is None else eval(code, {"__builtins__": _FUNCTIONS}, sizes)
    except NameError:
        return None
    except ZeroDivisionError:
        return math.nan


@cache
def _compiled(formula: str) -> CodeType | None:
    try:
        tree = ast.parse(formula, mode="eval")
    except SyntaxError:
        return None
    if not all(isinstance(node, _ARITHMETIC) for node in ast.walk(tree)):
        return None
    for node in ast.walk(tree):
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Div):
            node.left = ast.Call(ast.Name("Fraction", ast.Load()), [node.left], [])
    return compile(ast.fix_missing_locations(tree), "<formula>", "eval")
