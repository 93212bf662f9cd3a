"""What an ONNX file claims of its tensors, and which false claims onnxruntime ignores."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

from shapewright.engine.frame import Frame
from shapewright.engine.inference import Inference
from shapewright.formats.onnx.tensors import read_declared
from shapewright.graph.dtypes import INTEGER_RANGES
from shapewright.graph.nodes import Declared, reads_of
from shapewright.graph.tensor import Tensor


def declarations(frame: Frame) -> Iterator[tuple[str, Declared]]:
    """With the names `None` and `?`, which the runtime takes as names like any other."""
    graph = frame.graph.source
    is_function = not hasattr(graph, "initializer")
    inputs = graph.input if frame.outer is None else ()
    for value in () if is_function else (*inputs, *graph.output, *graph.value_info):
        yield value.name, read_declared(value.type, nameless=("",))


class Loader:
    """onnxruntime infers shapes at load, and drops a declaration that contradicts them.

    It believes any other: it folds Shape from it, and plans which tensors share a buffer.
    """

    def __init__(self, inference: Inference) -> None:
        self._frame = inference.frame

    def ignores(self, frame: Frame, name: str, claim: Declared) -> bool:
        x = frame[name] or Tensor()
        if x.dims is None or claim.dims is None or claim.dtype not in (None, x.dtype):
            return False
        if not _is_contradicted(claim, x) and all(
            dim == size
            for dim, size in zip(claim.dims, x.dims, strict=True)
            if isinstance(dim, int)
        ):
            return True  # only a formula is false, which is a name to the runtime
        if frame is not self._frame:
            return False
        if name not in self._read or (name in self._derived and _is_contradicted(claim, x)):
            return True
        # A mask or a length with an axis of 1 too many fills the same buffer.
        sizes = [[str(n) for n in dims if n != 1] for dims in (claim.dims, x.dims)]
        return x.dtype in INTEGER_RANGES and sizes[0] == sizes[1] and name not in self._measured

    @cached_property
    def _read(self) -> set[str]:
        return {name for node in self._frame.graph.nodes for name in reads_of(node)}

    @cached_property
    def _measured(self) -> set[str]:
        """The tensors behind a Shape, or behind a graph that may hold one."""
        found: set[str] = set()
        for node in reversed(self._frame.graph.nodes):
            if node.op == "Shape" or node.call.graphs or not found.isdisjoint(node.outputs):
                found.update(reads_of(node))
        return found

    @cached_property
    def _derived(self) -> set[str]:
        """The tensors whose shapes the loader is sure to find without a declaration's help."""
        frame = self._frame
        constant = {*frame.graph.constants}
        constant.update(n.outputs[0] for n in frame.graph.nodes if n.op == "Constant")
        false = {
            name
            for name, claim in declarations(frame)
            if (x := frame[name]) and name not in constant and _is_contradicted(claim, x)
        }
        found = {"", *frame.graph.inputs, *constant}
        for node in frame.graph.nodes:
            if "." in node.op or node.call.graphs or not found.issuperset(node.inputs):
                continue
            # It follows no computed sizes, and nothing past a declaration that it has dropped.
            steers = any(_has_values(frame[n]) for n in node.inputs if n not in constant)
            is_arithmetic = node.op in ("Gather", "Cast", "Concat", "Add", "Sub", "Mul", "Div")
            if (is_arithmetic or not steers) and false.isdisjoint(node.inputs):
                found.update(node.outputs)
        return found


def _has_values(x: Tensor | None) -> bool:
    return x is not None and x.values is not None


def _is_contradicted(claim: Declared, x: Tensor) -> bool:
    """By a rank or by a number, which takes no knowledge of the input sizes."""
    if claim.dims is None or x.dims is None:
        return False
    pairs = zip(claim.dims, x.dims, strict=False)
    differs = any(a != b for a, b in pairs if isinstance(a, int) and isinstance(b, int))
    return differs or len(claim.dims) != len(x.dims)
