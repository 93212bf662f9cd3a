"""Cuts a table that no formula gives from the export that has the longest."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import product

from shapewright.algebra import Size, evaluate
from shapewright.edits.builder import Builder
from shapewright.edits.free.factors import new_of
from shapewright.edits.free.questions import Program
from shapewright.edits.free.solution import Solution
from shapewright.edits.free.system import Table
from shapewright.edits.functions import Array
from shapewright.edits.patch import Value

_MOST_CENTRED = 2  # axes


def cuts(
    solution: Solution, table: Table, array: Array, sizes: Mapping[str, int]
) -> Iterator[tuple[Program, bool]]:
    """The ways to cut every shorter table from this one, which was exported at these sizes.

    Positions start at the front. Distances have 0 in the middle, and such a cut comes with True.
    """
    axes = [solution.layout(axis) for axis in table.axes]
    dims = [solution.value(new_of(axis)) for axis in table.axes]
    factors = [size.new for axis in axes for size in axis]
    try:
        whole = array.reshape([evaluate(size, sizes) for size in factors])
    except (KeyError, ValueError):
        return
    moving = [at for at, size in enumerate(factors) if solution.changes(size)]
    dtype = table.node.input(table.operand).dtype
    ways = product((False, True), repeat=len(moving)) if len(moving) <= _MOST_CENTRED else ()
    for way in ways or [(False,) * len(moving)]:
        centred = dict(zip(moving, way, strict=True))
        yield partial(_cut, whole, dtype, factors, centred, dims), any(way)


def _cut(
    whole: Array,
    dtype: str | None,
    factors: Sequence[Size],
    centred: Mapping[int, bool],
    dims: Sequence[Size],
    build: Builder,
) -> Value:
    """A gather fails beyond the last row, where a slice would give too few."""
    made = build.constant(whole, dtype)
    for at, is_centred in centred.items():
        rows = build.range(factors[at])
        if is_centred:
            margin = build.apply("absolute", build.size((whole.shape[at] - factors[at]) // 2))
            rows = build.apply("add", rows, margin)
        made = build.gather(made, rows, at)
    return made if list(factors) == list(dims) else build.reshape(made, dims)
