"""Formulas as data, for `formulas.js`."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeAlias

from shapewright.algebra import Condition, Expr, Size, Symbol
from shapewright.algebra.conditions import Compare, Junction
from shapewright.algebra.division import Floor
from shapewright.algebra.piecewise import Choice, Extreme
from shapewright.algebra.polynomial import Monomial
from shapewright.graph.records import ShapeEnvironment
from shapewright.rules.floats import Real

Sides: TypeAlias = Mapping[Symbol, Sequence[tuple[Condition, Size]]]


class Formulas:
    """A table in which each row is an operation and the numbers of earlier rows."""

    def __init__(self, environment: ShapeEnvironment, sides: Sides | None = None) -> None:
        self.sides = sides or {}
        self.rows: list[list[Any]] = []
        self.texts: dict[int, str] = {}
        self._numbers: dict[tuple[type, object], int] = {}
        self._products: dict[tuple[Monomial, int], int] = {}  # the sums of a peak share most
        self._computed = {found: key for key, found in environment.computed.items()}

    def shown(self, formula: Size | Condition) -> int:
        """The number of its row. The page also gets its text."""
        number = self.add(formula)
        if number not in self.texts:
            self.texts[number] = str(formula)
        return number

    def add(self, formula: Size | Condition | Real | float) -> int:
        key = type(formula), formula
        if key not in self._numbers:
            self._numbers[key] = self._append(self._row(formula))
        return self._numbers[key]

    def _append(self, row: list[Any]) -> int:
        self.rows.append(row)
        return len(self.rows) - 1

    def _row(self, formula: Size | Condition | Real | float) -> list[Any]:
        match formula:
            case int():
                return ["integer", str(int(formula))]  # as text, which holds all 64 bits
            case float():
                return ["float", repr(formula)]
            case Real(operation, operands, bits):
                return ["real", operation, bits, *map(self.add, operands)]
            case Symbol() if formula in self._computed:
                value, rounding = self._computed[formula]  # type: ignore[misc]
                return ["rounded", rounding, self.add(value)]  # type: ignore[has-type]
            case Symbol() if formula.is_input:
                return ["size", formula.name]
            case Symbol():
                ends = (
                    None if end is None else self.add(end) for end in (formula.low, formula.high)
                )
                cases = (self.add(part) for side in self.sides.get(formula, ()) for part in side)
                return ["unknown", formula.name, *ends, *cases]
            case Floor():
                return ["//", self.add(formula.dividend), self.add(formula.divisor)]
            case Extreme():
                return ["max" if formula.sign > 0 else "min", *map(self.add, formula.options)]
            case Choice():
                return ["if", self.add(formula.condition), *map(self.add, formula.options)]
            case Compare():
                return [formula.relation, self.add(formula.size)]
            case Junction():
                return [formula.word, *map(self.add, formula.parts)]
        assert isinstance(formula, Expr)
        return ["+", *self._terms(formula)]

    def _terms(self, size: Expr) -> Iterator[int]:
        for term in size.terms.items():
            if term not in self._products:
                monomial, factor = term
                row = ["*", self.add(factor), *map(self.add, monomial)]
                self._products[term] = self._append(row)
            yield self._products[term]
