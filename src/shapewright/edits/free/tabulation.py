"""Computes a reading of a table at given sizes, and compares tables."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

import numpy as np

from shapewright.edits.described import DescribedModel, Operation
from shapewright.edits.evaluation import NotComputableError, run_program
from shapewright.edits.functions import Array
from shapewright.engine.frame import Frame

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
