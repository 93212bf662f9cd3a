"""Splits the nodes that cannot keep samples apart into steps that can."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from shapewright.algebra import product
from shapewright.analysis.steps import Step, steps_of
from shapewright.edits.batching import reached
from shapewright.engine.frame import Frame
from shapewright.engine.inference import Inference
from shapewright.onnx.editing.folding import SHAPE_READERS, inner_frames
from shapewright.onnx.editing.writer import OnnxWriter
from shapewright.schemas import Proto


def decompose(model: Proto, inference: Inference, batched: set[str]) -> int:
    """Gives the number of nodes that were split."""

    def walk(frame: Frame, batched: set[str], outer: OnnxWriter | None) -> int:
        writer = OnnxWriter(model, frame.graph.source, inference.scope.facts, outer)
        batched, count = reached(frame.graph, batched, SHAPE_READERS), 0
        for name in frame.graph.inputs:
            writer.offer(name, frame[name] and frame[name].dims)
        for step in steps_of(inference, frame):
            count += sum(walk(f, batched | {*f.graph.inputs}, writer) for f in inner_frames(step))
            own = {at for at, name in enumerate(step.node.inputs) if name in batched}
            has_ranks = all(x is None or x.dims is not None for x in step.inputs)
            split = _SPLITS.get(step.op) if own and has_ranks else None
            if results := split and split(writer, step, own):
                for name, result in zip(step.node.outputs, results, strict=False):
                    writer.graph.node.add(op_type="Identity", input=[result], output=[name])
                del step.node.source.output[:]
                count += 1
            for name, y in zip(step.node.outputs, step.outputs, strict=True):
                writer.offer(name, y.dims)
        return count

    return walk(inference.frame, batched, None)


def _gemm(writer: OnnxWriter, step: Step, batched: set[int]) -> list[str]:
    """Gemm takes matrices only."""
    if batched == {0} or (batched == {0, 2} and step.input(2).dims == step.outputs[0].dims):
        return []

    def scaled(x: str, name: str) -> str:
        factor = np.array(step.attribute(name, 1), step.outputs[0].dtype)
        return x if factor == 1 else writer.op("Mul", x, writer.constant(factor))

    a, b = (
        writer.transpose(x, (1, 0)) if step.attribute(flag) else x
        for x, flag in zip(step.node.inputs, ("transA", "transB"), strict=False)
    )
    y = scaled(writer.op("MatMul", a, b), "alpha")
    return [writer.op("Add", y, scaled(step.node.inputs[2], "beta")) if step.has(2) else y]


def _vector_product(writer: OnnxWriter, step: Step, batched: set[int]) -> list[str]:
    (a, b), (left, right) = step.node.inputs, (step.input(at).shape for at in (0, 1))
    if len(left) > 1 < len(right):
        return []
    a = a if left[1:] else writer.reshape(a, (1, *left))
    b = b if right[1:] else writer.reshape(b, (*right, 1))
    return [writer.reshape(writer.op("MatMul", a, b), step.outputs[0].shape)]


def _convolution(writer: OnnxWriter, step: Step, batched: set[int]) -> list[str]:
    """With a kernel for each sample, it is a product with the patches of the image."""
    if batched == {0} or step.attribute("auto_pad", "NOTSET") not in ("NOTSET", "VALID"):
        return []
    x = step.node.inputs[0]
    count, channels, *_ = step.input(0).shape
    filters, _, *kernel = step.input(1).shape
    target, rank, groups = step.outputs[0].shape, len(kernel), step.attribute("group", 1)
    if any(pads := step.attribute("pads", ())):
        widths = [0, 0, *pads[:rank], 0, 0, *pads[rank:]]
        x = (
            writer.op("Pad", x, pads=widths)
            if writer.opset < 11
            else writer.op("Pad", x, writer.numbers(widths))
        )
    for at in reversed(range(rank)):
        stride, dilation = (
            writer.size((step.attribute(name) or [1] * rank)[at])
            for name in ("strides", "dilations")
        )
        taps = writer.op("Mul", writer.counting(kernel[at], 1), dilation)
        starts = writer.op("Mul", writer.counting(target[2 + at]), stride)
        x = writer.op("Gather", x, writer.op("Add", taps, starts), axis=2 + at)
    x = writer.transpose(x, (0, 1, *range(2, 2 + 2 * rank, 2), *range(3, 3 + 2 * rank, 2)))
    depth = channels // groups * product(kernel)
    patches = writer.reshape(x, (count, groups, depth, product(target[2:])))
    weights = writer.reshape(step.node.inputs[1], (1, groups, filters // groups, depth))
    y = writer.reshape(writer.op("MatMul", weights, patches), target)
    if step.has(2):
        y = writer.op("Add", y, writer.reshape(step.node.inputs[2], (1, filters, *[1] * rank)))
    return [y]


def _dynamic_quantize(writer: OnnxWriter, step: Step, batched: set[int]) -> list[str]:
    """Each sample needs a scale of its own."""
    x, op = step.node.inputs[0], writer.op
    zero, top = (writer.constant(np.array(n, np.float32)) for n in (0, 255))
    low = op("Min", op("ReduceMin", x, keepdims=0), zero)
    spread = op("Sub", op("Max", op("ReduceMax", x, keepdims=0), zero), low)
    is_flat = writer.cast(op("Equal", spread, zero), "float32", "bool")
    scale = op("Add", op("Div", spread, top), is_flat)
    offset = op("Round", op("Clip", op("Div", op("Neg", low), scale), zero, top))
    y = op("Clip", op("Add", op("Round", op("Div", x, scale)), offset), zero, top)
    return [writer.cast(y, "uint8", None), scale, writer.cast(offset, "uint8", None)]


def _integer_product(writer: OnnxWriter, step: Step, batched: set[int]) -> list[str]:
    """Runtimes take one zero point for all samples, so its share is taken off afterwards."""
    if 2 not in batched or not batched <= {0, 2} or step.input(2).dims != ():
        return []
    a, b, zero_point, *rest = step.node.inputs
    shape, dtype = step.input(0).shape, step.input(0).dtype
    shape = shape if step.op == "ConvInteger" else (1, shape[-1])[-len(shape) :]
    ones = writer.op("Expand", writer.constant(np.ones((), dtype)), writer.vector(shape))
    products = []
    for x in (a, ones):
        zero = writer.constant(np.zeros((), dtype))
        products.append(writer.op(step.op, x, b, zero, *rest, unique=True))
        writer.graph.node[-1].attribute.extend(step.node.source.attribute)
    share = writer.op("Mul", writer.cast(zero_point, "int32", None), products[1])
    return [writer.op("Sub", products[0], share)]


_SPLITS: dict[str, Callable[[OnnxWriter, Step, set[int]], list[str]]] = {
    "Conv": _convolution,
    "Gemm": _gemm,
    "MatMul": _vector_product,
    "DynamicQuantizeLinear": _dynamic_quantize,
    "MatMulInteger": _integer_product,
    "ConvInteger": _integer_product,
}
