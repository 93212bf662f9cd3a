"""The multiply-accumulates of TFLite's operators. A bias or a scale adds none."""

from __future__ import annotations

import re
from collections.abc import Callable

from shapewright.algebra import Size, product, total
from shapewright.analysis.node_context import NodeContext
from shapewright.engine.frame import Frame
from shapewright.formats.tensorflow import costs as tensorflow
from shapewright.formats.tflite.calls import FLEX
from shapewright.graph.nodes import Node
from shapewright.graph.tensor import Tensor

ALIASES = ()
READERS = ()
PRODUCTS = re.compile(f"LSH_PROJECTION|CONVOLUTION|DOT_GENERAL|{tensorflow.PRODUCTS.pattern}")


def stored(node: Node, frame: Frame) -> Tensor | None:
    """No node holds weights: they are all constants of a subgraph."""
    return None


def _filtered(image: int | None, axes: slice) -> Callable[[NodeContext], Size]:
    """Each element of an input, or else of the output, takes these axes of the filter."""

    def count(context: NodeContext) -> Size:
        y = context.outputs[0] if image is None else context.input(image)
        return y.size * product(context.input(1).shape[axes])

    return count


def _transposed(image: int) -> Callable[[NodeContext], Size]:
    return _filtered(image, slice(-1))


def _cells(*matrices: int) -> Callable[[NodeContext], Size]:
    """Each step of each sample takes all these matrices."""

    def count(context: NodeContext) -> Size:
        sizes = (context.input(at).size for at in matrices if context.has(at))
        return product(context.input(0).shape[:-1]) * total(sizes)

    return count


_GATES = (*range(1, 9), 16)
_BOTH_WAYS = (*_GATES, *(at + 17 for at in _GATES), *range(40, 48))


def _lstm(context: NodeContext) -> Size:
    return (_cells(2) if context.attribute("kernel_type") else _cells(*_GATES))(context)


COUNTERS: dict[str, Callable[[NodeContext], Size]] = {
    **{FLEX + op: count for op, count in tensorflow.COUNTERS.items()},
    "CONV_2D": _filtered(None, slice(1, None)),
    "DEPTHWISE_CONV_2D": _filtered(None, slice(1, 3)),
    "CONV_3D": _filtered(None, slice(-1)),
    "FULLY_CONNECTED": _filtered(None, slice(-1, None)),
    "TRANSPOSE_CONV": _transposed(2),
    "CONV_3D_TRANSPOSE": _transposed(2),
    "Convolution2DTransposeBias": _transposed(0),
    "BATCH_MATMUL": tensorflow.COUNTERS["BatchMatMul"],
    **dict.fromkeys(("RNN", "UNIDIRECTIONAL_SEQUENCE_RNN", "SVDF"), _cells(1, 2)),
    "BIDIRECTIONAL_SEQUENCE_RNN": _cells(1, 2, 5, 6, 10, 11),
    "LSTM": _lstm,
    "UNIDIRECTIONAL_SEQUENCE_LSTM": _cells(*_GATES),
    "BIDIRECTIONAL_SEQUENCE_LSTM": _cells(*_BOTH_WAYS),
}
