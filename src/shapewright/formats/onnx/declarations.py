"""What an ONNX file claims of its tensors."""

from __future__ import annotations

from collections.abc import Iterator

from shapewright.engine.frame import Frame
from shapewright.formats.onnx.tensors import read_declared
from shapewright.graph.nodes import Declared


def declarations(frame: Frame) -> Iterator[tuple[str, Declared]]:
    """With the names `None` and `?`, which the runtime takes as names like any other."""
    graph = frame.graph.source
    is_function = not hasattr(graph, "initializer")
    inputs = graph.input if frame.outer is None else ()
    for value in () if is_function else (*inputs, *graph.output, *graph.value_info):
        yield value.name, read_declared(value.type, nameless=("",))
