"""The result of an edit."""

from __future__ import annotations

from collections.abc import Iterable

from shapewright.errors import ExplainedError
from shapewright.result.records import Note, Record, Requirement
from shapewright.result.tensors import Tensor


class Comparison(Record):
    """One check of an edit in the real runtime."""

    runtime: str
    against: str  # what the result was held against
    sizes: dict[str, int]
    difference: float | None  # the largest, over all outputs; None if no numbers were compared
    random: tuple[str, ...]  # outputs that differ from run to run, and so were left out


class Question(Record):
    """Alike numbers that may have been computed from a size, which the file does not show."""

    id: str
    nodes: tuple[str, ...]
    op: str
    subject: str  # what the number is, for a reader
    traced: float | None  # None for a table
    readings: tuple[str, ...]  # that fit it
    by_convention: str | None  # the reading that `assume` takes
    convention: str | None  # and its name
    answer: str | None
    source: str | None  # of the answer: "answer", "like", "data" or "convention"


class OpenQuestionsError(ExplainedError):
    """An edit is refused until these questions are answered."""

    def __init__(self, lines: Iterable[str], questions: Iterable[Question]) -> None:
        super().__init__(lines)
        self.questions = tuple(questions)


class Edit(Record):
    """What an edit did, and the model that it made."""

    changes: tuple[str, ...]
    assumptions: tuple[str, ...]  # all that was not proven, in words
    questions: tuple[Question, ...]  # with their answers
    inputs: dict[str, Tensor]
    outputs: dict[str, Tensor]
    requires: tuple[Requirement, ...]
    unproven: tuple[Note, ...]
    comparisons: tuple[Comparison, ...]
    written: str | None  # the path
