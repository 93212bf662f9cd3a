"""The result of `diff`."""

from __future__ import annotations

from shapewright.result.edit import Comparison
from shapewright.result.records import Record


class Difference(Record):
    """One way in which the new model differs, or may differ. Names are the old model's."""

    kind: str  # "input", "output", "dtype", "sizes", "values", "shape", "numbers" or "run"
    name: str | None  # of the input or output
    node: str | None  # in the new model
    message: str
    sizes: dict[str, int]  # every free size, at which it shows; empty if they do not matter
    values: dict[str, list[int]]  # of inputs that matter; a single one fills its input


class CostChange(Record):
    """One figure of `cost`, for both models."""

    old: int
    new: int
    is_exact: bool  # if not, one at least is a bound


class Diff(Record):
    """Whether a new model can replace an old one."""

    ok: bool  # the command's exit status is 0
    status: str  # "compatible", "incompatible" or "not decided"
    differences: tuple[Difference, ...]  # that a caller of the old model would meet
    undecided: tuple[Difference, ...]
    notes: tuple[Difference, ...]  # changes that break no caller
    is_complete: bool  # if not, there are more differences than are listed
    sample: dict[str, int]  # sizes that both take, at which `cost` is given
    cost: dict[str, CostChange]  # "weight_bytes", "macs" and "peak_bytes"; none without such sizes
    assumes: tuple[str, ...]
    comparisons: tuple[Comparison, ...]  # the runs in the real runtimes
