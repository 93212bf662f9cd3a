"""Writes out the quantised operators that take one scale for all samples."""

from __future__ import annotations

from collections.abc import Collection

import numpy as np

from shapewright.analysis.node_context import NodeContext, contexts_in
from shapewright.engine.frame import Frame
from shapewright.engine.inference import Inference
from shapewright.formats.onnx.editing.graphs import names_in
from shapewright.formats.onnx.editing.regions import inner_frames
from shapewright.formats.onnx.editing.writer import NodeWriter
from shapewright.graph.nodes import reads_of
from shapewright.schemas import Proto


def decompose(model: Proto, inference: Inference, batched: Collection[str]) -> int:
    """`batched` are the inputs that get a batch. Gives the number of nodes that were split."""
    names = names_in(model.graph)

    def walk(frame: Frame, reached: set[str]) -> int:
        writer, count = NodeWriter(model, frame.graph.source, names), 0
        for node in contexts_in(inference, frame):
            count += sum(walk(f, reached | {*f.graph.inputs}) for f in inner_frames(node))
            if node.op in ("Shape", "Size") or reached.isdisjoint(reads_of(node.node)):
                continue
            reached.update(filter(None, node.node.outputs))
            if node.op == "DynamicQuantizeLinear":
                results = _dynamic_quantize(writer, node)
            elif node.op.endswith("Integer") and node.has(2) and node.node.inputs[2] in reached:
                results = _integer_product(writer, node)
            else:
                continue
            for name, result in zip(node.node.outputs, results, strict=False):
                writer.name_as(result, name)
            del node.node.source.output[:]
            count += 1
        return count

    return walk(inference.frame, {*batched})


def _dynamic_quantize(writer: NodeWriter, node: NodeContext) -> list[str]:
    x, op = node.node.inputs[0], writer.op
    zero, top = (writer.constant(np.array(n, np.float32)) for n in (0, 255))
    low = op("Min", op("ReduceMin", x, keepdims=0), zero)
    spread = op("Sub", op("Max", op("ReduceMax", x, keepdims=0), zero), low)
    scale = op("Add", op("Div", spread, top), writer.cast(op("Equal", spread, zero), "float32"))
    offset = op("Round", op("Clip", op("Div", op("Neg", low), scale), zero, top))
    y = op("Clip", op("Add", op("Round", op("Div", x, scale)), offset), zero, top)
    return [writer.cast(y, "uint8"), scale, writer.cast(offset, "uint8")]


def _integer_product(writer: NodeWriter, node: NodeContext) -> list[str]:
    """The share of the zero point is taken off afterwards."""
    a, b, zero_point, *rest = node.node.inputs
    x = node.input(0)
    if node.op == "MatMulInteger" and x.dims and isinstance(x.dims[-1], int):
        ones = writer.constant(np.ones((1, x.dims[-1])[-x.rank :], x.dtype))
    else:
        ones = writer.op("Expand", writer.constant(np.ones((), x.dtype)), writer.op("Shape", a))
    products = []
    for factor in (a, ones):
        zero = writer.constant(np.zeros((), x.dtype))
        products.append(writer.op(node.op, factor, b, zero, *rest, unique=True))
        writer.graph.node[-1].attribute.extend(node.node.source.attribute)
    share = writer.op("Mul", writer.cast(zero_point, "int32"), products[1])
    return [writer.op("Sub", products[0], share)]
