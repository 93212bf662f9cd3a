"""Writes inferred shapes wherever a TensorFlow file declares one."""

from __future__ import annotations

from collections.abc import Iterable

from shapewright.algebra import symbols_of
from shapewright.engine.frame import Frame
from shapewright.formats.tensorflow.attributes import read_pattern
from shapewright.formats.tensorflow.dtypes import CODES
from shapewright.formats.tensorflow.editing.functions import held_nodes, nodes_of
from shapewright.formats.tensorflow.editing.nodes import write_shape
from shapewright.formats.tensorflow.interface import signature_tensors
from shapewright.formats.tensorflow.reader import Source
from shapewright.formats.tensorflow.validation import BODIES
from shapewright.graph.tensor import Handle, Tensor
from shapewright.schemas import Proto

_OPAQUE = ("resource", "variant")


class DeclarationWriter:
    """Writes inferred shapes over the declared ones.

    Once a size has been freed, `is_stale` says that no old number can be trusted.
    """

    def __init__(self, *, is_stale: bool) -> None:
        self._is_stale, self.count = is_stale, 0

    def declare_signatures(self, source: Source, frame: Frame) -> None:
        for signature in source.meta.signature_def.values() if source.meta else ():
            for key, text, info in signature_tensors(signature.outputs):
                op = source.tree.body.get(text.partition(":")[0])
                if info is not None and op is not None and op.outputs:
                    x = frame[source.tree.body.resolve(text, key)[1]]
                    info.dtype = info.dtype or CODES.get(x.dtype or "", 0)
                    if not info.HasField("tensor_shape"):
                        write_shape(info.tensor_shape, None)
                    self.write(info.tensor_shape, x)

    def declare(self, frame: Frame, holder: Proto) -> None:
        regions = {node.name: own.regions.get(node) for own, node in held_nodes(frame)}
        for node in nodes_of(holder):
            if node.op == "PlaceholderWithDefault" and frame.outer is not None and self._is_stale:
                loosen_default(node, frame.get(f"{node.name}:0"))
            region = regions.get(node.name) if node.op in BODIES else None
            for name in ("_output_shapes", "output_shapes" if region else ""):
                shapes = node.attr[name].list.shape if name in node.attr else ()
                own, names = frame, [f"{node.name}:{port}" for port in range(len(shapes))]
                if region and node.op.endswith("While"):  # they must hold on every trip
                    own, names = region.frames[0], [*region.frames[0].graph.inputs]
                self._write_all(shapes, map(own.get, names))
        if frame.outer is not None:
            self._forget_items(holder)
            arguments = [frame.get(name) for name in frame.graph.inputs]
            if "_input_shapes" in holder.attr:
                self._write_all(holder.attr["_input_shapes"].list.shape, arguments)
            for at, attributes in holder.arg_attr.items():
                if "_output_shapes" in attributes.attr:
                    self._write_all(attributes.attr["_output_shapes"].list.shape, arguments[at:])

    def _forget_items(self, function: Proto) -> None:
        """An argument or a result that is a list may declare the shape of its items."""
        ends = (*function.signature.input_arg, *function.signature.output_arg)
        for end in ends if self._is_stale else ():
            for item in end.handle_data if end.type == CODES["variant"] else ():
                write_shape(item.shape, None)

    def _write_all(self, shapes: Iterable[Proto], tensors: Iterable[Tensor | None]) -> None:
        for shape, x in zip(shapes, tensors, strict=False):
            self.write(shape, x)

    def write(self, shape: Proto, x: Tensor | None) -> None:
        """Where the data decides a size, the file may know more."""
        if x is not None and (x.dtype in _OPAQUE or isinstance(x.held, Handle)):
            return
        old = None if self._is_stale else read_pattern(shape)
        if x is None or x.dims is None:
            new = old
        else:
            before = old if old is not None and len(old) == x.rank else (None,) * x.rank
            new = tuple(
                size if isinstance(size, int) else None if _is_free(size) else known
                for size, known in zip(x.dims, before, strict=True)
            )
        if new != read_pattern(shape):
            write_shape(shape, new)
            self.count += 1


def loosen_default(node: Proto, x: Tensor | None) -> None:
    """A PlaceholderWithDefault keeps only the sizes that its default, `x`, still has."""
    old, new = read_pattern(node.attr["shape"].shape), x and x.pattern
    if old is not None and new is not None:
        pairs = zip(old, new, strict=False)
        kept = [a if a == b else None for a, b in pairs] if len(old) == len(new) else new
        write_shape(node.attr["shape"].shape, kept)


def _is_free(size: object) -> bool:
    return all(found.is_input for found in symbols_of(size))
