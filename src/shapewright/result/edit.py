"""The result of an edit."""

from __future__ import annotations

from shapewright.result.records import Note, Record, Requirement
from shapewright.result.tensors import Tensor


class Comparison(Record):
    """One check of an edit in the real runtime."""

    runtime: str
    against: str  # what the result was held against
    sizes: dict[str, int]
    difference: float | None  # the largest, over all outputs; None if no numbers were compared
    random: tuple[str, ...]  # outputs that differ from run to run, and so were left out


class Edit(Record):
    """What an edit did, and the model that it made."""

    changes: tuple[str, ...]
    assumptions: tuple[str, ...]  # the conventions that `assume` allowed
    inputs: dict[str, Tensor]
    outputs: dict[str, Tensor]
    requires: tuple[Requirement, ...]
    unproven: tuple[Note, ...]
    comparisons: tuple[Comparison, ...]
    written: str | None  # the path
