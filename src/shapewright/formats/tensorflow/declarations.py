"""What a TensorFlow file claims of its tensors."""

from __future__ import annotations

from collections.abc import Iterator

from shapewright.engine.frame import Frame
from shapewright.formats.tensorflow.attributes import read_pattern
from shapewright.formats.tensorflow.interface import signature_tensors
from shapewright.formats.tensorflow.operations import port_of
from shapewright.formats.tensorflow.reader import Source
from shapewright.graph.nodes import Declared

_OPAQUE = ("resource", "variant", None)


def declarations(frame: Frame) -> Iterator[tuple[str, Declared]]:
    source = frame.graph.source
    if isinstance(source, Source) and source.signature is not None:
        outputs = source.meta.signature_def[source.signature].outputs
        for key, _, info in signature_tensors(outputs):
            if info is not None and info.HasField("tensor_shape"):
                yield key, Declared(None, read_pattern(info.tensor_shape))
    for node in frame.graph.nodes:
        attributes = getattr(node.source, "attr", {})
        shapes = attributes["_output_shapes"].list.shape if "_output_shapes" in attributes else ()
        for name in node.outputs if shapes and not node.call.is_idle else ():
            is_plain = name and frame[name].dtype not in _OPAQUE and frame[name].held is None
            if is_plain and port_of(name) < len(shapes):
                yield name, Declared(None, read_pattern(shapes[port_of(name)]))


def is_ignored(frame: Frame, name: str, _claim: Declared) -> bool:
    """A signature only describes its outputs, but the importer believes `_output_shapes`."""
    source = frame.graph.source
    if not isinstance(source, Source) or source.signature is None:
        return False
    return ":" not in name and name not in frame.graph.inputs
