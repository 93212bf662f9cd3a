"""Computes the values of a builder in NumPy, as a runtime would."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import numpy as np

from shapewright.algebra import Facts, Size, evaluate
from shapewright.edits.builder import Builder
from shapewright.edits.functions import BUILT, Array
from shapewright.edits.patch import Patch, Value
from shapewright.engine.frame import Frame

Stored: TypeAlias = Callable[[Frame, str], "Array | None"]  # the elements of a graph's tensor


class NotComputableError(ValueError):
    """A runtime would fail here too, or the elements of a tensor are not known."""


def run_program(
    program: Callable[[Builder], Value],
    sizes: Mapping[str, int],
    frame: Frame,
    stored: Stored = lambda frame, name: None,
) -> Array:
    """What a program gives in this frame, with a number for each freed size, by its name.

    Raises:
        NotComputableError: It fails at these sizes, as a table does beyond its last row.
    """
    return computed(program(_AtSizes(frame, sizes)), stored)


class _AtSizes(Builder):
    def __init__(self, frame: Frame, sizes: Mapping[str, int]) -> None:
        super().__init__(Patch("int64"), frame, Facts(), None)
        self._numbers = sizes

    def size(self, size: Size) -> Value:
        try:
            return self.indices([evaluate(size, self._numbers)])
        except (KeyError, ZeroDivisionError):
            raise NotComputableError(f"{size} has no value") from None


def computed(value: Value, stored: Stored = lambda frame, name: None) -> Array:
    """Each value is computed once, and dropped after its last use."""
    order: list[Value] = []
    uses: dict[Value, int] = {}

    def visit(own: Value) -> None:
        uses[own] = uses.get(own, 0) + 1
        if uses[own] == 1:
            for x in own.inputs:
                visit(x)
            order.append(own)

    visit(value)
    arrays: dict[Value, Array] = {}
    for own in order:
        try:
            with np.errstate(all="ignore"):
                array = np.asarray(_primitive(own, [arrays[x] for x in own.inputs], stored))
                dtype = own.dtype if hasattr(np, own.dtype or "") else "float32"
                arrays[own] = array.astype(dtype, copy=False)
        except (ValueError, IndexError) as error:
            raise NotComputableError(str(error)) from None
        for x in own.inputs:
            uses[x] -= 1
            if not uses[x]:
                del arrays[x]
    return arrays[value]


def _primitive(value: Value, inputs: list[Array], stored: Stored) -> Any:
    settings = value.settings
    match value.primitive, inputs:
        case "constant", []:
            return settings["array"]
        case "tensor", [] if (array := stored(value.frame, settings["name"])) is not None:
            return array
        case "shape", [x]:
            return x.shape
        case "cast", [x]:
            return x
        case "reshape", [x, target]:
            return x.reshape(target.tolist())
        case "transpose", [x]:
            return x.transpose(settings["order"])
        case "concat", _:
            return np.concatenate(inputs, settings["axis"])
        case "gather", [x, indices]:
            if indices.size and indices.min() < 0:
                raise IndexError("an index is negative")
            return x.take(indices, settings["axis"])
        case "range", [limit]:
            return np.arange(limit.item(), dtype=limit.dtype)
        case "tile", [x, repeats]:
            return np.tile(x, repeats.tolist())
        case "pad", [x, amounts]:
            return np.pad(x, amounts.reshape(-1, 2))
        case "reduce", [x]:
            return getattr(x, settings["function"])(settings["axes"], keepdims=True)
        case "matmul", [a, b]:
            return a @ b
        case "elementwise", _:
            return BUILT[settings["function"]](*inputs)
    raise ValueError("the elements of a tensor are not known")
