"""Applies a patch to a TFLite model."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from shapewright.edits.patch import Change, Deliver, Feed, Patch, Replace, Rewrite
from shapewright.engine.frame import Frame
from shapewright.errors import ModelError
from shapewright.formats.tflite.calls import FLEX
from shapewright.formats.tflite.editing.builders import NEW
from shapewright.formats.tflite.editing.cells import stand_in
from shapewright.formats.tflite.editing.rewrites import Rewriter
from shapewright.formats.tflite.editing.values import ValueWriter
from shapewright.formats.tflite.operators import options_of, with_options

_ACTIVATIONS = {1: "RELU", 2: "RELU_N1_TO_1", 3: "RELU6", 4: "TANH"}


def apply_changes(changes: list[Change], patch: Patch, values: ValueWriter) -> None:
    for change in changes:
        if isinstance(change, Replace):
            node, graph = change.node.node, values.graph(change.node.frame)
            values.raw[node, change.port] = graph.detach(node.source, change.port)
    for change in changes:
        match change:
            case Feed():
                _feed(change, values)
            case Rewrite() if change.node.op.startswith(FLEX):
                from shapewright.formats.tflite.editing.flex import rewrite_flex

                rewrite_flex(change, patch, values)
            case Rewrite():
                Rewriter(values, patch, change).write(change.kind)
            case Replace():
                _replace(change, values)
            case Deliver():
                _deliver(change, values)


def _feed(change: Feed, values: ValueWriter) -> None:
    node, frame = change.node.node, change.node.frame
    graph, old = values.graph(frame), frame.graph.source.indices[node.inputs[change.operand]]
    new = values.standing_for(change.value, frame, old)
    if graph.tensors[old].is_variable:
        new = stand_in(graph, change.node, change.operand, new)
    graph.feed(node.source, change.operand, new)


def _replace(change: Replace, values: ValueWriter) -> None:
    """A value that is built from primitives lacks the node's fused activation."""
    frame = change.node.frame
    graph, old = (
        values.graph(frame),
        frame.graph.source.indices[change.node.node.outputs[change.port]],
    )
    new = values.standing_for(change.value, frame, old)
    activation = change.node.attribute("fused_activation_function")
    if activation and change.value.primitive != "constant":
        if activation not in _ACTIVATIONS:
            raise ModelError(f"{change.node} has an activation that no operator computes")
        new = graph.moved(_ACTIVATIONS[activation], new)
    graph.substitute(old, new)


def _deliver(change: Deliver, values: ValueWriter) -> None:
    graph = values.graph(change.frame)
    old = graph.outputs[change.result]
    new = graph.outputs[change.result] = graph.own(
        values.standing_for(change.value, change.frame, old)
    )
    if change.frame.outer is None:
        graph.outputs = [new if index == old else index for index in graph.outputs]
        graph.delivered[old] = new
        if (held := graph.resolved(old)) not in graph.inputs:
            name = graph.tensors[held].name
            graph.tensors[held] = graph.tensors[held].replace(name=graph.fresh(f"{name}/unmoved"))
            graph.tensors[new] = graph.tensors[new].replace(name=name)


def rename_composites(changes: Iterable[Change], values: ValueWriter) -> Iterator[str]:
    """A delegate runs a composite by its name, and would pass over a changed decomposition.

    Gives the names that have gone.
    """
    frames = (c.frame if isinstance(c, Deliver) else c.node.frame for c in changes)
    for frame in {id(frame): frame for frame in frames}.values():
        for outer, at in _holders(frame):
            graph = values.graph(outer)
            options = options_of(graph.operators[at])
            if "decomposition_subgraph_index" in options and not options["name"].startswith(NEW):
                graph.operators[at] = with_options(graph.operators[at], name=NEW + options["name"])
                yield options["name"]


def _holders(frame: Frame) -> Iterator[tuple[Frame, int]]:
    while (outer := frame.outer) is not None:
        for node, region in outer.regions.items():
            if any(inner is frame for inner in region.frames):
                yield outer, node.source
        frame = outer
