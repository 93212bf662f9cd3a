"""Computes, in NumPy, the operators whose kind does not say all about their values."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from shapewright.analysis.node_context import NodeContext
from shapewright.edits.functions import Array

_UNARY: dict[str, Any] = {
    "Ceil": np.ceil,
    "Round": np.rint,
    "Rint": np.rint,
    "Sign": np.sign,
    "ZerosLike": np.zeros_like,
    "OnesLike": np.ones_like,
}


def compute(node: NodeContext, operands: Mapping[int, Array]) -> Array | None:
    """None for any other operator."""
    result = _result(node, operands) if 0 in operands else None
    return None if result is None else np.asarray(result)


def _result(node: NodeContext, operands: Mapping[int, Array]) -> Any:
    x, shape = operands[0], node.outputs[0].fixed_shape
    match node.op:
        case op if op in _UNARY:
            return _UNARY[op](x)
        case "Sum" | "Mean" | "Max" | "Min" | "Prod" | "All" | "Any":
            return getattr(x, node.op.lower())(tuple(operands[1].flat)).reshape(shape)
        case "Fill":
            return np.full(shape, operands[1])
        case "ReverseV2":
            return np.flip(x, tuple(operands[1].flat))
        case "MatrixBandPart":
            below, above = operands[1].item(), operands[2].item()
            x = x if below < 0 else np.triu(x, -below)
            return x if above < 0 else np.tril(x, above)
        case "Cumsum" if not (node.attribute("exclusive") or node.attribute("reverse")):
            return x.cumsum(operands[1].item())
        case "Pad" | "PadV2":
            return np.pad(x, operands[1], constant_values=operands.get(2, 0))
    return None
