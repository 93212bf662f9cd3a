"""Computes, in NumPy, the operators whose kind does not say all about their values."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from shapewright.analysis.node_context import NodeContext
from shapewright.edits.functions import Array
from shapewright.formats.onnx.editing.parameters import axes_of, ints_of

_UNARY = {"Ceil": np.ceil, "Round": np.rint, "Sign": np.sign}
_REDUCTIONS = {f"Reduce{name}": name.lower() for name in ("Sum", "Mean", "Max", "Min", "Prod")}


def compute(node: NodeContext, operands: Mapping[int, Array]) -> Array | None:
    """None for any other operator."""
    result = _result(node, operands) if 0 in operands else None
    return None if result is None else np.asarray(result)


def _result(node: NodeContext, operands: Mapping[int, Array]) -> Any:
    x, shape = operands[0], node.outputs[0].fixed_shape
    match node.op:
        case op if op in _UNARY:
            return _UNARY[op](x)
        case op if op in _REDUCTIONS and not node.attribute("noop_with_empty_axes"):
            return getattr(x, _REDUCTIONS[op])(axes_of(node, 1, x.ndim) or None).reshape(shape)
        case "Mod":
            return (np.fmod if node.attribute("fmod") else np.mod)(x, operands[1])
        case "ConstantOfShape":
            value = node.attribute("value")
            number = 0 if value is None else value.uniform
            return None if number is None else np.full(shape, number)
        case "Trilu":
            triangle = np.triu if node.attribute("upper", 1) else np.tril
            return triangle(x, operands[1].item() if 1 in operands else 0)
        case "CumSum" if not (node.attribute("exclusive") or node.attribute("reverse")):
            return x.cumsum(operands[1].item())
        case "Pad" if node.attribute("mode", "constant") == "constant" and 3 not in operands:
            fill = operands[2].item() if 2 in operands else node.attribute("value", 0)
            amounts = np.reshape(ints_of(node, 1, "pads"), (2, -1)).T
            return np.pad(x, amounts, constant_values=fill)
        case "ScatterND" if node.attribute("reduction", "none") == "none":
            rows = operands[1].reshape(-1, operands[1].shape[-1])
            if rows.min() < 0 or len(np.unique(rows, axis=0)) < len(rows):
                return None  # which update wins is the runtime's choice
            result = x.copy()
            result[tuple(np.moveaxis(operands[1], -1, 0))] = operands[2]
            return result
    return None
