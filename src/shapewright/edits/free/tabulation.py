"""Holds a table against another at other sizes: computes a reading, compares, and cuts."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import product

import numpy as np

from shapewright.algebra import Size, evaluate
from shapewright.edits.builder import Builder
from shapewright.edits.described import DescribedModel, Operation
from shapewright.edits.evaluation import NotComputableError, run_program
from shapewright.edits.free.factors import new_of
from shapewright.edits.free.formulas import Formula, built
from shapewright.edits.free.questions import Program, Reading
from shapewright.edits.free.solution import Solution
from shapewright.edits.free.system import Table
from shapewright.edits.functions import Array
from shapewright.edits.patch import Value
from shapewright.engine.frame import Frame

_FEW = 32  # elements
_MOST_CENTRED = 2  # axes
_ROUNDING = {"float16": 2e-3, "bfloat16": 1.6e-2}
_STORED, _COMPUTED = 4e-6, 2e-4  # an angle in float32 is off by this much after 2,000 positions


def table_at(
    model: DescribedModel, node: Operation, at: int, program: object, sizes: Mapping[str, int]
) -> Array | None:
    """What a reading's value makes of a constant operand. None if it has no elements there."""
    if not callable(program):
        return model.array(node, at)

    def stored(frame: Frame, name: str) -> Array | None:
        is_own = name == node.node.inputs[at]
        return model.array(node, at) if is_own else model.editor.array(frame, name)

    try:
        return run_program(program, sizes, node.frame, stored)
    except NotComputableError:
        return None


def is_few(size: Size) -> bool:
    """Whether each element of a constant of this size may get a formula of its own."""
    return isinstance(size, int) and size <= _FEW


def listed(formulas: Sequence[Formula], dims: Sequence[Size], dtype: str | None) -> Reading:
    def program(build: Builder) -> Value:
        elements = [build.reshape(built(own, build, dtype), [1]) for own in formulas]
        return build.reshape(build.concat(elements, 0), dims)

    texts = (f"{own:.6g}" if isinstance(own, float) else str(own) for own in formulas)
    return Reading(program, f"[{', '.join(texts)}]")


def with_numbers(array: Array, pairs: Iterable[tuple[float | None, float | None]]) -> Array:
    """With the second number of each pair in the place of the first."""
    result = array
    for old, new in pairs:
        if old is not None and new is not None and old != new:
            result = np.where(array == old, new, result)
    return result


def is_same(a: Array, b: Array, dtype: str | None, *, is_stored: bool = False) -> bool:
    """To rounding, of which a table that is computed anew has more than one that is stored."""
    if a.shape != b.shape:
        return False
    if np.array_equal(a, b):
        return True
    if "float" not in (dtype or ""):
        return False
    share = _ROUNDING.get(dtype or "", _STORED if is_stored else _COMPUTED)
    with np.errstate(all="ignore"):
        scale = 0 if b.size == 1 else float(np.abs(b[np.abs(b) < 1e4]).max(initial=0))
        return bool(np.allclose(a, b, share, share * min(scale, 1), equal_nan=True))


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
