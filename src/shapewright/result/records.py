"""The small records in a result."""

from __future__ import annotations

from typing import Any

from shapewright.result.sizes import Condition, Dim, Size


class Record:
    """Named fields that print, compare and turn into JSON. More may be added in any release."""

    def __init__(self, **fields: Any) -> None:
        vars(self).update(fields)

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={value!r}" for name, value in vars(self).items())
        return f"{type(self).__name__}({fields})"

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and repr(other) == repr(self)

    def __hash__(self) -> int:
        return hash(repr(self))

    def to_dict(self) -> dict[str, Any]:
        return {name: as_json(value) for name, value in vars(self).items()}


def as_json(value: Any) -> Any:
    if isinstance(value, Size | Condition):
        return str(value)
    if isinstance(value, list | tuple):
        return list(map(as_json, value))
    if isinstance(value, dict):
        return {key: as_json(item) for key, item in value.items()}
    return value.to_dict() if hasattr(value, "to_dict") else value


class Unknown(Record):
    """A size that the input sizes do not decide, or that no integer formula matches."""

    node: str | None  # None for the value of an input
    op: str | None
    reason: str
    min: Dim | None
    max: Dim | None
    inputs: tuple[str, ...]  # whose values may decide it; if none do, those whose sizes may


class Quantization(Record):
    """Each code stands for `scale * (code - zero_point)`."""

    scale: float | tuple[float, ...]
    zero_point: int | tuple[int, ...]
    axis: int | None  # along which they vary, if they are tuples


class Values(Record):
    """The bounds on every element of an input, outside of which the model does not run."""

    min: Dim | None
    max: Dim | None
    truncated: bool  # the input holds floats, and these bound their whole parts

    def to_dict(self) -> dict[str, Any]:
        return {k: v for k, v in super().to_dict().items() if k != "truncated" or v}


class Requirement(Record):
    """A condition on the input sizes, without which the model does not run."""

    condition: Condition
    node: str
    op: str
    reason: str  # what goes wrong at the node otherwise
    first_sizes: tuple[int, ...]  # that meet it, if it allows bands of remainders


class Note(Record):
    """Something about a node that limits the result, or may surprise."""

    kind: str  # "no rule", "skipped", "bug", "departure", "fails", "overridden", "not proven"
    node: str | None
    op: str | None
    message: str


class Summary(Record):
    """What kind of model it is."""

    format: str
    details: dict[str, Any]  # versions, producer and the like
    parameters: int
    operators: dict[str, int]  # the number of nodes of each, the most frequent first
    without_rule: list[str]
