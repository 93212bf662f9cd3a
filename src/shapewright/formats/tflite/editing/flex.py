"""Gives a Flex operator the parameters of a kind, by rewriting the TensorFlow node in it."""

from __future__ import annotations

from shapewright.edits.patch import Patch, Rewrite
from shapewright.formats.tensorflow.editing.rewrites import Rewriter, Target
from shapewright.formats.tflite.calls import FLEX
from shapewright.formats.tflite.editing.descriptions import flex_twin
from shapewright.formats.tflite.editing.values import ValueWriter
from shapewright.formats.tflite.flex import node_in
from shapewright.formats.tflite.flexbuffers import read_flexbuffer, string_vector


def rewrite_flex(change: Rewrite, patch: Patch, values: ValueWriter) -> None:
    """While it is rewritten, the node has the tensors' numbers as its inputs."""
    frame, at = change.node.frame, change.node.node.source
    graph = values.graph(frame)
    old = graph.operators[at]
    proto = node_in(read_flexbuffer(values.file.content(old.outside() or old.custom_options)))
    assert proto is not None  # or it would have no rule, and so no kind
    proto.input[:] = map(str, old.inputs)
    target = Target(
        proto,
        lambda value: str(values.index(value, frame)),
        lambda value: str(values.pairs(value, frame)),
    )
    Rewriter(flex_twin(change.node), target, patch.builder(frame)).write(change.kind)
    inputs = tuple(map(int, proto.input))
    proto.input[:] = [""] * len(inputs)
    graph.operators[at] = old.replace(
        opcode_index=graph.model.custom_code(FLEX + proto.op),
        inputs=inputs,
        custom_options=string_vector(
            proto.op.encode(), proto.SerializeToString(deterministic=True)
        ),
        large_custom_options_offset=None,
        large_custom_options_size=None,
    )
