"""Gives each sample of a batch its own state, in a streaming model with resource variables.

A variable starts with the state of one sample, and keeps whatever shape is assigned to it. So each
read is broadcast to the batch: the first run copies the start, and later ones find a whole batch.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from shapewright.analysis.node_context import NodeContext
from shapewright.edits.patch import Change, Feed, Patch
from shapewright.engine.inference import Inference
from shapewright.errors import ModelError
from shapewright.formats.tflite.editing.builders import NEW
from shapewright.formats.tflite.editing.values import ValueWriter
from shapewright.formats.tflite.operators import called_by, options_of
from shapewright.formats.tflite.schema import Table, table
from shapewright.graph.axes import along
from shapewright.graph.nodes import Graph, Model, Node
from shapewright.graph.registry import Call
from shapewright.graph.tensor import Handle, Shape, Tensor

_READ, _ASSIGN = "READ_VARIABLE", "ASSIGN_VARIABLE"
_NO_ATTRIBUTES = bytes([0, 0, 1, 0, 0, 0x24, 1])  # an empty map of FlexBuffers


def _read(handle: Tensor, x: Tensor, *, axis: int, stored_shape: tuple[int, ...]) -> Tensor:
    along(x.shape[axis])
    return Tensor(None, (x.shape[axis], *stored_shape[1:]))


def _assign(handle: Tensor, value: Tensor) -> list[Tensor]:
    along(value.shape[0])
    return []


def _names(handle: Tensor | None) -> frozenset[str]:
    return handle.held.names if handle and isinstance(handle.held, Handle) else frozenset()


def _named_elsewhere(file: Table, entry: int) -> set[str]:
    """The variables of other subgraphs than the model's own and its initialisers."""
    operators = (op for subgraph in file.subgraphs for op in subgraph.operators)
    own = {n for op in operators if "init_subgraph_index" in options_of(op) for n in called_by(op)}
    others = (sub for at, sub in enumerate(file.subgraphs) if at not in {entry, *own})
    return {options_of(op).get("shared_name", "") for sub in others for op in sub.operators}


def _streams(file: Table, inference: Inference) -> Iterator[tuple[str, list[Node]]]:
    """The variables that a run reads and assigns in one shape, with an axis of 1 first."""
    frame, users = inference.frame, defaultdict(list)
    for node in frame.graph.nodes:
        for name in (name for x in node.inputs for name in _names(frame[x])):
            users[name].append(node)
    shared = _named_elsewhere(file, frame.graph.source.number)
    for name, nodes in users.items():
        if {node.op for node in nodes} == {_READ, _ASSIGN} and name.rpartition("/")[
            2
        ] not in shared:
            shapes = {frame[(*node.inputs, *node.outputs)[-1]].dims for node in nodes}
            if name not in shared and len(shapes) == 1 and (shapes.pop() or ())[:1] == (1,):
                yield name, nodes


def with_streams(file: Table, inference: Inference, batched: str) -> tuple[Model, set[str]]:
    """The model as the batch pass is to see it, where each read follows an input's batch.

    Also gives the variables that this holds for.
    """
    model, dims = inference.model, inference.frame[batched].dims or ()
    streams = dict(_streams(file, inference)) if 1 in dims else {}
    changed = {node for nodes in streams.values() for node in nodes}

    def per_sample(node: Node) -> Node:
        if node.op == _ASSIGN:
            return Node(node.name, Call(_ASSIGN, _assign, {}), node.inputs, (), node.source)
        call = Call(_READ, _read, {**node.call.attributes, "axis": dims.index(1)}, node.call.dtypes)
        return Node(node.name, call, [node.inputs[0], batched], node.outputs, node.source)

    old = model.graph
    nodes = [per_sample(node) if node in changed else node for node in old.nodes]
    graph = Graph(old.inputs, old.outputs, nodes, old.constants, (), old.source)
    return model._replace(graph=graph), {*streams}


def broadcast_reads(patch: Patch, inference: Inference, values: ValueWriter) -> list[Change]:
    """Gives the changes that are left to apply."""
    frame = inference.frame
    reads = [node for node in frame.graph.nodes if node.call.rule is _read]
    feeds = [c for c in patch.changes if isinstance(c, Feed) and c.node.node.call.rule is _read]
    for node in reads:
        build, graph = patch.builder(frame), values.graph(frame)
        x = next((c.value for c in feeds if c.node.node is node), build.tensor(node.inputs[1]))
        count = build.gather(build.shape(x), build.indices([node.call.attributes["axis"]]))
        rest = frame[node.outputs[0]].shape[1:]
        target = values.index(build.concat([count, *[build.vector(rest)] * bool(rest)], 0), frame)
        y = graph.operators[node.source].outputs[0]
        # With no stored shape, the kernel gives the variable's.
        graph.add("BROADCAST_TO", [graph.detach(node.source, 0), target], y)
    return [change for change in patch.changes if all(change is not feed for feed in feeds)]


def keep_from_delegates(inference: Inference, values: ValueWriter) -> None:
    """XNNPACK would assign into room for one sample. It takes only what has a VAR_HANDLE beside it.

    So each assignment moves into a composite, whose handle is an input.
    """
    graph = values.graph(inference.frame)
    for node in (node for node in inference.frame.graph.nodes if node.call.rule is _assign):
        operands = graph.operators[node.source].inputs
        number, inner = values.model.new_subgraph()
        inputs = [inner.add_input(graph.tensors[index]) for index in operands]
        inner.operators.append(inner.operator(_ASSIGN, inputs, ()))
        options = table(
            "StableHLOCompositeOptions",
            name=NEW + "assign",
            decomposition_subgraph_index=number,
            composite_attributes=_NO_ATTRIBUTES,
        )
        graph.operators[node.source] = graph.operator("STABLEHLO_COMPOSITE", operands, (), options)


def assigned_shapes(inference: Inference) -> dict[str, set[Shape | None]]:
    shapes = defaultdict(set)
    for frame in (frame for frame in inference.frame.walk() if not frame.is_dead):
        for node in (node for node in frame.graph.nodes if node.op == _ASSIGN):
            context = NodeContext(inference, frame, node)
            for name in _names(context.input(0)) or [""]:
                shapes[name].add(context.input(1).dims)
    return shapes


def require_same_state(before: Inference, after: Inference, streams: set[str]) -> None:
    """A read keeps its stored shape, and would give a part of a larger value without a word."""
    old, new = assigned_shapes(before), assigned_shapes(after)
    for name in old.keys() - streams:
        is_fixed = all(isinstance(size, int) for dims in old[name] for size in dims or ())
        if is_fixed and (others := new.get(name, set()) - old[name]):
            raise ModelError(
                f"The variable {name} would be assigned the shape {[*(others.pop() or ())]}, "
                "but is read at its old one. Nothing was written."
            )
