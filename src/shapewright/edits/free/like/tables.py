"""Finds the readings of a folded table that give it as every export has it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import PurePath

from shapewright.edits.free.like.export import Matched
from shapewright.edits.free.questions import Question, Reading
from shapewright.edits.free.solution import Solution
from shapewright.edits.free.system import Table
from shapewright.edits.free.tabulation import cuts, is_same, table_at, with_numbers
from shapewright.edits.functions import Array


class TableEvidence:
    """`arrays` are the model's table, and then that of each other export."""

    def __init__(
        self, solution: Solution, table: Table, others: Sequence[Matched], arrays: Sequence[Array]
    ) -> None:
        self._solution, self._table, self._others, self._arrays = solution, table, others, arrays
        traced = solution.system.plan.traced_by_name
        self._sizes = [traced, *(other.sizes for other in others)]
        self._longest = max(range(len(arrays)), key=lambda at: arrays[at].size)

    def readings(self, question: Question) -> list[Reading]:
        """A formula that the values bear out, or else a cut, which claims nothing beyond them."""
        fit = [reading for reading in question.readings if self._gives(reading)]
        if any(reading.is_borne_out for reading in fit):
            return sorted(fit, key=lambda reading: not reading.is_borne_out)
        if self._longest:  # which may show more, such as the width of a band
            theirs = self._others[self._longest - 1].readings(self._table)
            for reading in (own for own in theirs if own.is_borne_out and not own.keeps_numbers):
                if self._gives(reading):
                    return [reading]
        return [*self._cuts()][:1] or fit or [*islice(self._theirs(), 1)]

    def _theirs(self) -> Iterator[Reading]:
        """Another export may have a learned grid at its own size, which the model has lost."""
        for other in self._others:
            found = (own for own in other.readings(self._table) if not own.keeps_numbers)
            yield from filter(self._gives, found)

    def _gives(self, reading: Reading) -> bool:
        """Once the few numbers that it leaves to other questions are each file's own."""
        system, node, at = self._solution.system, self._table.node, self._table.operand
        numbers = [n for n in system.numbers if n.node is node and n.operand == at]
        dtype, others = node.input(at).dtype, (None, *self._others)
        for other, sizes, wanted in zip(others, self._sizes, self._arrays, strict=True):
            found = table_at(system.model, node, at, reading.value, sizes)
            if found is not None and other and reading.keeps_numbers:
                found = with_numbers(found, [(n.traced, other.number(n)) for n in numbers])
            if found is None or not is_same(found, wanted, dtype, is_stored=reading.value is None):
                return False
        return True

    def _cuts(self) -> Iterator[Reading]:
        at, longest = self._longest, self._arrays[self._longest]
        name = PurePath(self._others[at - 1].name).name if at else "the model"
        for program, is_centred in cuts(self._solution, self._table, longest, self._sizes[at]):
            part = "middle" if is_centred else "start"
            reading = Reading(program, f"the {part} of the {list(longest.shape)} in {name}")
            if self._gives(reading):
                yield reading
