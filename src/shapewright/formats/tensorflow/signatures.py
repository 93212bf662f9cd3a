"""The definitions of TensorFlow's operators, which a graph leaves unsaid."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from functools import cache
from itertools import pairwise
from types import MappingProxyType
from typing import Any, NamedTuple, TypeAlias

from shapewright.formats.tensorflow.dtypes import DTYPES
from shapewright.packaged import packaged

MAX_OUTPUTS = 1 << 16  # of all the wide nodes of a graph together
WIDE = 64  # a node with more outputs is wide


# A name, a dtype's code or the attribute that holds it, and the attribute with a count.
Argument: TypeAlias = tuple[str, int | str, str]


class Constraint(NamedTuple):
    """What an attribute must be."""

    kind: str  # such as "int" or "list(type)"
    is_required: bool
    allowed: Sequence[Any]  # texts, or the codes of dtypes; empty if any will do
    least: int | None  # value, or length of a list


class Signature(NamedTuple):
    outputs: Sequence[Argument]
    defaults: dict[str, Any]
    is_stateful: bool
    inputs: Sequence[Argument] | None = None
    ranks: Sequence[Sequence[int]] = ()  # that each input may have; empty where its rule decides
    constraints: Mapping[str, Constraint] = MappingProxyType({})
    removed_in: int | None = None  # the first graph version without the operator
    # The codes of the dtypes with a CPU kernel, for each attribute that allows others too.
    # None if the operator has no CPU kernel at all.
    kernel_types: Mapping[str, Sequence[int]] | None = MappingProxyType({})

    def expand(self, attributes: Mapping[str, Any]) -> tuple[list[str | None], dict[str, int]]:
        """The dtype of each output, and the port at which each output argument starts."""
        return _expanded(self.outputs, attributes)

    def operands(self, attributes: Mapping[str, Any]) -> tuple[list[str | None], dict[str, int]]:
        """The same of the inputs."""
        return _expanded(self.inputs or (), attributes)

    def operand_ranks(self, attributes: Mapping[str, Any]) -> list[tuple[int, str, Sequence[int]]]:
        """The position, name and possible ranks of the inputs that are held to some."""
        if not any(self.ranks):
            return []
        dtypes, starts = self.operands(attributes)
        places = pairwise([*starts.values(), len(dtypes)])
        rows = zip(starts, places, self.ranks, strict=True)
        return [(at, name, ranks) for name, ends, ranks in rows if ranks for at in range(*ends)]


def _expanded(
    arguments: Sequence[Argument], attributes: Mapping[str, Any]
) -> tuple[list[str | None], dict[str, int]]:
    dtypes: list[str | None] = []
    starts = {}
    for name, source, count in arguments:
        starts[name] = len(dtypes)
        dtype = DTYPES.get(source) if isinstance(source, int) else attributes.get(source)
        times = attributes.get(count) if count else 1
        found = dtype if isinstance(dtype, tuple) else [dtype] * _count(times)
        dtypes += [item if isinstance(item, str) else None for item in found]
    return dtypes, starts


def _count(times: object) -> int:
    return min(times, MAX_OUTPUTS + 1) if isinstance(times, int) else 0


@cache
def _rows() -> dict[str, str]:
    """`make schemas` writes the file. A row is parsed only when a model uses its operator."""
    lines = packaged(__file__, "signatures.txt").decode().splitlines()
    return dict(line.split(" ", 1) for line in lines)


def operator_names() -> list[str]:
    return list(_rows())


@cache
def signature_of(op: str) -> Signature | None:
    if op not in _rows():
        return None
    outputs, defaults, is_stateful, inputs, ranks, constraints, *rest = json.loads(_rows()[op])
    defaults = {name: _tuples(value) for name, value in defaults.items()}
    constraints = {name: Constraint(*fields) for name, fields in constraints.items()}
    return Signature(outputs, defaults, bool(is_stateful), inputs, ranks, constraints, *rest)


def _tuples(value: Any) -> Any:
    return tuple(map(_tuples, value)) if isinstance(value, list) else value
