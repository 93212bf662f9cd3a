"""What a TFLite file claims of its tensors."""

from __future__ import annotations

from collections.abc import Iterator

from shapewright.engine.frame import Frame
from shapewright.formats.tflite.tensors import pattern_of
from shapewright.graph.nodes import HIDDEN, Declared

OPAQUE = ("resource", "variant", None)


def declarations(frame: Frame) -> Iterator[tuple[str, Declared]]:
    for node in frame.graph.nodes:
        for name in filter(None, () if node.call.is_idle else node.outputs):
            if name[0] != HIDDEN and frame[name].dtype not in OPAQUE and frame[name].held is None:
                yield name, Declared(None, pattern_of(frame.graph.source.tensor(name)))
