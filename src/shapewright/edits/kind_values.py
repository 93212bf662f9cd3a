"""Computes a node on constants in NumPy, from its kind alone."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from shapewright.edits import kinds
from shapewright.edits.functions import FUNCTIONS, Array


def results_of(
    description: kinds.Description, data: Sequence[Array], shapes: Sequence[tuple[int, ...]]
) -> Sequence[Any]:
    """A node's outputs, of these `shapes`. Empty if its kind does not say all about them."""
    match kind := description.kind:
        case _ if description.numbers:
            return ()
        case kinds.Identity():
            return data
        case kinds.Reshape() | kinds.Regroup():
            return [data[0].reshape(shapes[0])]
        case kinds.Transpose(order):
            return [data[0].transpose(order)]
        case kinds.Slice():
            return [_sliced(data[0], kind).reshape(shapes[0])]
        case kinds.Split(axis, _, drops_axis):
            ends = np.cumsum([1 if drops_axis else shape[axis] for shape in shapes])
            return [*map(np.reshape, np.split(data[0], ends[:-1], axis), shapes)]
        case kinds.Concat(axis, adds_axis):
            return [np.stack(data, axis) if adds_axis else np.concatenate(data, axis)]
        case kinds.Broadcast():
            return [np.broadcast_to(data[0], shapes[0])]
        case kinds.Tile():
            return [np.tile(data[0], np.floor_divide(shapes[0], data[0].shape))]
        case kinds.Range(int(start), _, int(step)):
            return [start + step * np.arange(shapes[0][0])]
        case kinds.Gather(form, axis, 0, False) if data[1].min() >= 0:
            return [_gathered(form, axis, data[0], data[1])]
        case kinds.MatMul((False, False), True) if len(data) == 2:
            return [data[0] @ data[1]]
        case kinds.Elementwise(function, broadcasts) if function:
            is_plain = broadcasts or all(x.size == 1 for x in data[1:])
            is_long = function == "divide" and data[0].dtype == "int64"  # NumPy goes by float64
            is_exact = not is_long or np.abs(data[0]).max() < 1 << 52
            return [FUNCTIONS[function](*data)] if is_plain and is_exact else ()
    return ()


def estimates_of(
    description: kinds.Description, data: Sequence[Array], shapes: Sequence[tuple[int, ...]]
) -> Sequence[Any]:
    """For more kinds, but only to recognise a constant: they may round, or miss an option."""
    match description.kind:
        case kinds.Sized() if not data and "value" in description.numbers:
            return [np.full(shapes[0], description.numbers["value"])]
        case kinds.Resize() if [x.shape for x in data] == [*shapes]:
            return data
        case kinds.Reduce(function, axes) if function:
            return [getattr(data[0], function)(axes).reshape(shapes[0])]
        case kinds.Along("sum", (axis,)):
            return [data[0].cumsum(axis)]
        case kinds.Einsum(equation):
            return [np.einsum(equation, *data)]
        case kinds.Gather("coordinates", 0, 0, True) if len(data) == 3:
            result = data[0].copy()
            result[tuple(np.moveaxis(data[1], -1, 0))] = data[2]
            return [result]
    return results_of(description, data, shapes)


def _sliced(x: Array, kind: kinds.Slice) -> Any:
    index: list[Any] = [
        (own.start or 0) if axis in kind.dropped else slice(*own)
        for axis, own in enumerate(kind.bounds)
    ]
    return np.asarray(x[tuple(index)])


def _gathered(form: str, axis: int, x: Array, indices: Array) -> Any:
    if form == "slices":
        return x.take(indices, axis)
    if form == "coordinates":
        return x[tuple(np.moveaxis(indices, -1, 0))]
    index: list[Any] = list(np.indices(indices.shape))
    index[axis] = indices
    return x[tuple(index)]
