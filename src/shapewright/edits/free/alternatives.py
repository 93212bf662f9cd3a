"""What else an answer might be, and whether one run at another size can tell."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from shapewright.algebra import Expr, symbols_of
from shapewright.edits.free.fitting import Seen, Sizes, shares
from shapewright.edits.free.formulas import Formula, Real, value_of
from shapewright.edits.free.questions import Answer, Reading
from shapewright.edits.free.rivals import deciding, distinct, probes
from shapewright.edits.free.solution import Solution
from shapewright.edits.free.tabulation import is_same, table_at
from shapewright.edits.functions import Array
from shapewright.edits.plan import spelled

_TABLE_PROBES = 3


class Alternatives:
    """`sizes` are those of the run."""

    def __init__(self, solution: Solution, sizes: Sizes) -> None:
        self._solution, self._plan = solution, solution.system.plan
        self._traced = {size.name: old for size, old in self._plan.resized.items()}
        self._sizes = {name: sizes[name] for name in self._traced}
        self._tables = {table.address: table for table in solution.system.tables}

    @cached_property
    def _probes(self) -> list[Sizes]:
        return probes(self._solution, [self._traced, self._sizes])

    def rivals(self, answer: Answer) -> list[Reading]:
        """The other readings that give something else at some size at which the model runs."""
        question, chosen, *_ = answer
        others = [reading for reading in question.readings if reading.text != chosen.text]
        if question.kind == "table":
            return [reading for reading in others if self._differs(answer, reading)]
        readings = {_formula(answer, reading): reading for reading in reversed(others)}
        found = [_formula(answer, chosen), *reversed(readings)]
        if others and self._is_computable(*found):
            found = distinct(found, [self._sizes, *self._probes])
        return [readings[formula] for formula in found[1:]]

    def doubt(self, answer: Answer) -> str:
        """Why no run at these sizes has a bearing on it. The question's id ends the sentence."""
        question, chosen, *_ = answer
        inputs = self._plan.resized.keys() - {self._plan.batch}
        along = question.along if symbols_of(question.along) <= inputs else 1
        own = sorted(symbols_of(along) or inputs, key=str)
        if unmoved := [s.name for s in own if self._sizes[s.name] == self._traced[s.name]]:
            return f"Data at another {' and '.join(unmoved)} would decide"
        if question.address.parameter == "side":
            return "No run shows that every side has run, for"
        if question.kind == "table" and self._is_limited(answer):
            return (
                "The file holds no longer table, so only --assume or --answer accepts the limit of"
            )
        if question.traced is None or chosen.value is not None:
            return ""
        seen = [Seen(sizes, question.traced) for sizes in (self._traced, self._sizes)]
        bases = [along, *own] if symbols_of(along) else own
        found = [f for base in bases for f in shares(base, seen, is_size=question.kind == "size")]
        sizes = found and deciding([question.traced, *found], self._probes)
        return f"Data at {spelled(sizes, self._plan)} would decide" if sizes else ""

    def tie(self, answer: Answer, rival: Reading) -> str:
        """For a rival that reproduces the outputs too."""
        if answer.question.kind != "table":
            pair = [_formula(answer, reading) for reading in (answer.reading, rival)]
            is_equal = self._is_computable(*pair) and not deciding(pair, [self._sizes])
            if is_equal and (sizes := deciding(pair, self._probes)):
                return f"Data at {spelled(sizes, self._plan)} would decide"
        return "Other readings reproduce the data too, of"

    def upset(self, answer: Answer) -> Reading | None:
        """A wrong answer, which shows whether the outputs depend on the question at all."""
        question = answer.question
        if question.kind == "table":
            array = self._table(answer, answer.reading, self._sizes)
            if array is None:
                return None
            table = self._tables[question.address]
            wrong, dtype = _upset(array), table.node.input(table.operand).dtype
            return Reading(lambda build: build.constant(wrong, dtype), "upset")
        formula = _formula(answer, answer.reading)
        if question.traced is None or not self._is_computable(formula):
            return None
        number = value_of(formula, self._sizes)
        return Reading(int(number) + 1 if number % 1 == 0 else 1.5 * number, "upset")

    def _is_computable(self, *formulas: Formula) -> bool:
        try:
            for formula in formulas:
                value_of(formula, self._sizes)
        except KeyError:
            return False
        return True

    def _table(self, answer: Answer, reading: Reading, sizes: Sizes) -> Array | None:
        table = self._tables.get(answer.question.address)
        model = self._solution.system.model
        return table and table_at(model, table.node, table.operand, reading.value, sizes)

    def _is_limited(self, answer: Answer) -> bool:
        """Whether a table ends at some size. A shorter run says nothing of what lay beyond."""
        farther = [{name: 2 * old for name, old in self._traced.items()}, *self._probes[:1]]
        is_made = answer.reading.value is not None
        return is_made and all(self._table(answer, answer.reading, s) is None for s in farther)

    def _differs(self, answer: Answer, rival: Reading) -> bool:
        table = self._tables[answer.question.address]
        dtype = table.node.input(table.operand).dtype
        for sizes in (self._sizes, *self._probes[:_TABLE_PROBES]):
            ours, theirs = (self._table(answer, r, sizes) for r in (answer.reading, rival))
            if ours is not None and theirs is not None and not is_same(ours, theirs, dtype):
                return True
        return False


def _formula(answer: Answer, reading: Reading) -> Formula:
    value = reading.value
    return value if isinstance(value, int | float | Expr | Real) else answer.question.traced or 0


def _upset(array: Array) -> Array:
    """Indices stay in range, and no softmax or norm takes the change out again."""
    if array.dtype.kind == "f":
        return np.asarray(array + np.random.default_rng(0).normal(size=array.shape), array.dtype)
    return (
        np.where(array == array.min(), array.max(), array.min())
        if array.dtype.kind != "b"
        else ~array
    )
