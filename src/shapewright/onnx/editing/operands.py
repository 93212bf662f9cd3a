"""Reads and writes what was an attribute in early opsets, and is an input in later ones."""

from __future__ import annotations

from collections.abc import Sequence

from shapewright.algebra import Size
from shapewright.analysis.steps import Step
from shapewright.errors import ModelError
from shapewright.graph.tensor import Tensor, vector
from shapewright.onnx.editing.writer import OnnxWriter, set_attribute


def operand(step: Step, at: int, name: str) -> Tensor | None:
    value = step.attribute(name)
    if value is None:
        return step.input(at) if step.has(at) else None
    return vector(value if isinstance(value, tuple) else [value])


def assign(
    writer: OnnxWriter,
    step: Step,
    at: int,
    name: str,
    sizes: Sequence[Size],
    dtype: str | None = None,
) -> None:
    if step.attribute(name) is None:
        x = step.input(at)
        made = writer.cast(writer.vector(sizes), x.dtype or dtype or "int64")
        writer.feed(
            step.node, at, made if x.dims is None or x.rank == 1 else writer.reshape(made, x.dims)
        )
    elif all(isinstance(size, int) for size in sizes):
        is_list = isinstance(step.attribute(name), tuple)
        set_attribute(step.node.source, name, list(sizes) if is_list else sizes[0])
    else:
        raise ModelError(
            f"{step} would need {name} of {list(sizes)}, which opset {writer.opset} cannot "
            "compute. Convert the model to a later opset first"
        )
