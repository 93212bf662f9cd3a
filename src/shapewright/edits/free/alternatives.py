"""What else an answer might be, and whether one run at another size can tell."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from functools import cached_property

import numpy as np

from shapewright.algebra import Expr, Size, symbols_of
from shapewright.edits import kinds
from shapewright.edits.described import Operation
from shapewright.edits.free.candidates import ONE_CONSTANT, Observation, Sizes, formulas, shares
from shapewright.edits.free.formulas import Formula, Real, value_of
from shapewright.edits.free.questions import SIDES, Answer, Reading
from shapewright.edits.free.resolution import Resolution
from shapewright.edits.free.rivals import deciding, distinct, probes
from shapewright.edits.free.tabulation import cuts, is_same, table_at
from shapewright.edits.functions import Array
from shapewright.edits.plan import spelled

_TABLE_PROBES, _FEWEST_PROBES = 3, 32
UNDECIDED = "Other readings reproduce the data too, so it cannot decide"


class Alternatives:
    """`sizes` are those of the run."""

    def __init__(self, resolution: Resolution, sizes: Sizes) -> None:
        solution, self._answers = resolution.solution, resolution.answers.values()
        self._solution, self._plan = solution, solution.system.plan
        self._traced = self._plan.traced_by_name
        self._sizes = {name: sizes[name] for name in self._traced}
        self._tables = {table.address: table for table in solution.system.tables}

    @cached_property
    def _probes(self) -> list[Sizes]:
        return probes(self._solution, [self._traced, self._sizes])

    @cached_property
    def _rules(self) -> set[Hashable]:
        """The rules for pads, such as SAME, that have given some amount anew in this run."""
        return {
            answer.reading.key
            for answer in self._answers
            if answer.question.address.parameter in SIDES and answer.reading.name
            if self._is_computable(formula := _formula(answer, answer.reading))
            if value_of(formula, self._sizes) != answer.question.traced
        }

    def rivals(self, answer: Answer) -> list[Reading]:
        """The other readings that give something else at some size at which the model runs."""
        question, chosen, *_ = answer
        others = question.others(chosen)
        if question.kind == "table":
            return [reading for reading in others if self._parting(answer, reading)]
        readings = {_formula(answer, reading): reading for reading in reversed(others)}
        found = [_formula(answer, chosen), *reversed(readings)]
        if others and self._is_computable(*found):
            found = distinct(found, [self._sizes, *self._probes])
            # A rule that the graph suggests, and that the run bears out, beats a mere fit.
            if chosen.key in self._rules:
                found[1:] = [own for own in found[1:] if deciding([found[0], own], [self._sizes])]
        return [readings[formula] for formula in found[1:]]

    def reason(self, answer: Answer) -> str:
        """Why no run at these sizes has a bearing on it. The question's id ends the sentence."""
        question, chosen, *_ = answer
        inputs = self._plan.traced.keys() - {self._plan.batch}
        along = question.along if symbols_of(question.along) <= inputs else 1
        own = sorted(symbols_of(along) or inputs, key=str)
        if unmoved := [s.name for s in own if self._sizes[s.name] == self._traced[s.name]]:
            return f"Data at another {' and '.join(unmoved)} would decide"
        if question.address.parameter == "side":
            return "A run does not show which side it took, so it cannot decide"
        if question.kind == "table" and self._is_only_shorter(answer):
            return "A shorter run shows nothing beyond the end of the table, so it cannot decide"
        if chosen.key in self._rules:
            return ""
        found = self._unlisted(
            answer, [along] * bool(symbols_of(along)) + [s for s in own if symbols_of(along) <= {s}]
        )
        sizes = found and deciding([_formula(answer, chosen), *found], self._probes)
        return self._advice(sizes) if sizes else ""

    def _unlisted(self, answer: Answer, bases: Sequence[Size]) -> list[Formula]:
        """The formulas that are as simple as the answer and agree with it, though no readings."""
        question, chosen, *_ = answer
        if question.traced is None or not self._is_computable(formula := _formula(answer, chosen)):
            return []
        number, is_size = value_of(formula, self._sizes), question.kind == "size"
        observed = [Observation(self._traced, question.traced), Observation(self._sizes, number)]
        if number == question.traced:
            return [own for base in bases for own in shares(base, observed, is_size=is_size)]
        if question.listed(chosen).convention:
            return []
        fits = (fit for base in bases[:1] for fit in formulas(base, observed, None))
        return [fit.formula for fit in fits if fit.cost <= ONE_CONSTANT]

    def differs(self, answer: Answer, rival: Reading, solved: Resolution) -> bool:
        """Whether a rival gives another size anywhere that the model runs, once `solved` with it.

        If not, the answer is right at every size that the source takes, whichever it has.
        """
        pair = [_formula(answer, reading) for reading in (answer.reading, rival)]
        if answer.question.kind != "size" or not self._is_computable(*pair):
            return True
        running = probes(solved.solution, [self._traced, self._sizes])
        return len(running) < _FEWEST_PROBES or deciding(pair, [self._sizes, *running]) is not None

    def tie(self, answer: Answer, rival: Reading) -> str:
        """For a rival that reproduces the outputs too."""
        if answer.question.kind == "table":
            sizes = self._parting(answer, rival)
        else:
            pair = [_formula(answer, reading) for reading in (answer.reading, rival)]
            is_computable = self._is_computable(*pair)
            sizes = deciding(pair, [self._sizes, *self._probes]) if is_computable else None
        return self._advice(sizes) if sizes and sizes != self._sizes else UNDECIDED

    def _advice(self, sizes: Sizes) -> str:
        return f"Data at {spelled(sizes, self._plan)} would decide"

    def ends_before(self, answer: Answer) -> bool:
        """Whether it is a table that is cut, and that has no values for the run's sizes."""
        is_cut = answer.question.listed(answer.reading).convention == "shorter"
        return is_cut and self._table(answer, answer.reading, self._sizes) is None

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
        # No window may reach what is added to a pad.
        step = -1 if question.address.parameter in SIDES and number > 0 else 1
        return Reading(int(number) + step if number % 1 == 0 else 1.5 * number, "upset")

    def _is_computable(self, *given: Formula) -> bool:
        try:
            for formula in given:
                value_of(formula, self._sizes)
        except KeyError:
            return False
        return True

    def _table(self, answer: Answer, reading: Reading, sizes: Sizes) -> Array | None:
        table = self._tables.get(answer.question.address)
        model = self._solution.system.model
        return table and table_at(model, table.node, table.operand, reading.value, sizes)

    def _is_only_shorter(self, answer: Answer) -> bool:
        """Whether the run uses just a part of a table whose values do not show how it goes on."""
        question, chosen, *_ = answer
        is_fixed = self._plan.traced.keys() <= self._plan.numbers.keys()
        if is_fixed and all(
            self._sizes[s.name] == self._plan.numbers[s] for s in self._plan.traced
        ):
            return False  # no other size is asked for
        chosen = question.listed(chosen)
        if chosen.is_borne_out:
            return False
        table, made = self._tables[question.address], self._table(answer, chosen, self._sizes)
        stored = self._solution.system.model.array(table.node, table.operand)
        if made is None or stored is None:
            return False
        programs = (program for program, _ in cuts(self._solution, table, stored, self._traced))
        parts = (self._table(answer, Reading(program), self._sizes) for program in programs)
        dtype = table.node.input(table.operand).dtype
        is_cut = chosen.convention == "shorter"
        return is_cut or any(part is not None and is_same(part, made, dtype) for part in parts)

    def _parting(self, answer: Answer, rival: Reading) -> Sizes | None:
        """The first sizes, from those of the run on, at which two readings of a table differ."""
        table = self._tables[answer.question.address]
        dtype = table.node.input(table.operand).dtype
        for sizes in (self._sizes, *self._probes[:_TABLE_PROBES]):
            ours, theirs = (self._table(answer, r, sizes) for r in (answer.reading, rival))
            if ours is None or theirs is None:
                continue
            if ours.shape == theirs.shape and self._is_added_to_scores(table.node):
                ours, theirs = (own - own.max(-1, keepdims=True) for own in (ours, theirs))
            if not is_same(ours, theirs, dtype):
                return sizes
        return None

    def _is_added_to_scores(self, node: Operation) -> bool:
        """A softmax over the last axis takes out whatever is added to a whole row."""
        model = self._solution.system.model
        readers = [*model.after(node, lambda other: other.function in ("add", "where", "cast"))]
        softmax = kinds.Along("softmax", (len(node.outputs[0].dims or ()) - 1,))
        return node.function == "add" and {reader.kind for reader, _ in readers} == {softmax}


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
