"""What the equations leave open, as plain data."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from typing import Literal, NamedTuple, TypeAlias

from shapewright.algebra import Size
from shapewright.edits.builder import Builder
from shapewright.edits.free.formulas import Formula
from shapewright.edits.patch import Value

Program: TypeAlias = Callable[[Builder], Value]  # computes a table at any size
SIDES = ("before", "after")  # the parameters of a pad


class Address(NamedTuple):
    node: str
    parameter: str  # a field of the node's kind, an attribute, or an operand as "operand 1"
    element: int = 0  # most often an axis


class Reading(NamedTuple):
    """What a number or a table may have been in the source."""

    value: Formula | Program | None  # None if it stays as it is
    name: str = ""  # by which an answer picks it; a plain formula needs none
    convention: str = ""  # the one by which `--assume` takes it
    is_uniform: bool = False  # of a table: it only repeats along the sizes that change

    @property
    def key(self) -> Hashable:
        """Tells it from its rivals, and is the same in alike questions and in each attempt."""
        return self.name or self.value

    @property
    def text(self) -> str:
        return self.name or str(self.value)

    @property
    def is_borne_out(self) -> bool:
        """Of a table: whether its stored values show enough to go on to any size."""
        return self.convention not in ("", "interpolated", "shorter")

    @property
    def keeps_numbers(self) -> bool:
        """Of a table: whether the few numbers that it holds are still questions of their own."""
        return self.value is None or self.is_uniform


def stays(convention: str = "stays") -> Reading:
    return Reading(None, "stays", convention)


def formula(value: Formula, convention: str = "") -> Reading:
    return Reading(value, convention=convention)


def unique(readings: Iterable[Reading]) -> tuple[Reading, ...]:
    """The first of each."""
    found: dict[Hashable, Reading] = {}
    for reading in readings:
        found.setdefault(reading.key, reading)
    return tuple(found.values())


class Question(NamedTuple):
    """A number that may have been computed from a size.

    >>> from shapewright.algebra import symbol
    >>> readings = stays(), formula(symbol("length") // 4)
    >>> step = Question(Address("/head/Slice", "step", 1), "Slice", "size", "step 3", 3, readings)
    >>> [reading.text for reading in step.readings]
    ['stays', 'length//4']
    """

    address: Address
    op: str
    kind: Literal["size", "number", "table", "caveat"]  # only "size" takes part in equations
    subject: str  # for a reader, with the traced value
    traced: float | None
    readings: tuple[Reading, ...]  # that fit the traced value, the likeliest first
    along: Size = 1  # the new length of the axis on which it acts, if there is one

    def listed(self, answer: Reading) -> Reading:
        """An answer as it is among the readings, where it still has its convention."""
        return next((own for own in self.readings if own.key == answer.key), answer)

    def others(self, answer: Reading) -> list[Reading]:
        return [own for own in self.readings if own.key != answer.key]


class Verdict(NamedTuple):
    """What other exports say of a question."""

    question: Question  # with the readings that fit them too
    reading: Reading | None = None
    reason: str = ""  # why it stays open; the question's id ends the sentence


class Answer(NamedTuple):
    question: Question
    reading: Reading
    source: str  # the name of the resolver that gave it; "" while the question is open
    reason: str = ""
