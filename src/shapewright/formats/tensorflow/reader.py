"""Turns a GraphDef, MetaGraphDef or SavedModel into the neutral graph."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from math import prod
from typing import Any, NamedTuple

from shapewright.engine.inputs import Selection
from shapewright.errors import ReadError
from shapewright.formats.protobuf.document import Document
from shapewright.formats.tensorflow import interface, plumbing
from shapewright.formats.tensorflow.attributes import read_pattern
from shapewright.formats.tensorflow.interface import PLACEHOLDERS
from shapewright.formats.tensorflow.lowering import Functions, Lowering, needed_by
from shapewright.formats.tensorflow.operations import Library, Op, node_of, port_of
from shapewright.formats.tensorflow.ops import control_flow
from shapewright.formats.tensorflow.regions import Tree
from shapewright.formats.tensorflow.validation import refusals
from shapewright.graph.nodes import Declared, Graph, Model, Node
from shapewright.graph.registry import Call
from shapewright.graph.tensor import UNKNOWN, Tensor
from shapewright.schemas import Proto

_LAST_AMBIGUOUS_PRODUCER = 21  # up to it, a placeholder's shape of [] means an unknown rank
_FORMATS = {"GraphDef": "GraphDef", "MetaGraphDef": "MetaGraph", "SavedModel": "SavedModel"}
_VARIABLES = ("Variable", "VariableV2", "VarHandleOp")


class Source(NamedTuple):
    """What an edit needs to know of the graph that was read."""

    meta: Proto  # None for a bare graph
    library: Library
    tree: Tree
    fed: dict[str, str]  # the name of each input, by its tensor
    signature: str | None = None


def read_graph(document: Document, selection: Selection) -> Source:
    if not document.kind.startswith("tensorflow."):
        raise ReadError(f"{document.name} is an ONNX model. This needs a TensorFlow graph.")
    meta = interface.choose_meta(document, selection.tags)
    library = Library(document, meta.graph_def if meta else document.message)
    return Source(meta, library, Tree(library.main()), {})


def read_model(document: Document, selection: Selection) -> Model:
    meta, library, tree, fed, _ = source = read_graph(document, selection)
    body, is_old = tree.body, library.graph.versions.producer <= _LAST_AMBIGUOUS_PRODUCER
    signature = interface.choose_signature(meta, selection)
    infos: dict[str, Proto | None] = {}
    outputs: dict[str, str] = {}
    if meta is not None and signature is not None:
        for key, name, info in interface.signature_tensors(meta.signature_def[signature].inputs):
            tensor = body.resolve(name, signature)[1]
            fed[tensor], infos[tensor] = key, info
        for key, name, _ in interface.signature_tensors(meta.signature_def[signature].outputs):
            outputs[key] = body.resolve(name, signature)[1]
    if selection.outputs:
        chosen = [n if n in outputs else interface.find_tensor(body, n) for n in selection.outputs]
        outputs = {name: outputs.get(name, name) for name in chosen}
    elif signature is None:
        outputs = {tensor: tensor for tensor in interface.guess_outputs(tree.placement.ops)}
    needed = needed_by((body[tensor.partition(":")[0]] for tensor in outputs.values()), fed)
    placeholders = [op for op in body.values() if op.kind.op in PLACEHOLDERS]
    idle = {op for op in placeholders if op not in needed and signature is None}
    unread = interface.unread(idle, body, selection.inputs)
    for op in placeholders:
        if op in needed or (op in idle and op not in unread):
            fed.setdefault(op.outputs[0], op.outputs[0])
    inputs = {key: _declared(body[node_of(t)], t, infos.get(t), is_old) for t, key in fed.items()}
    optional = (op for op in body.values() if op.kind.op == "PlaceholderWithDefault")
    defaults = {
        t: _declared(op, t, None, is_old) for op in optional if (t := op.outputs[0]) not in fed
    }
    functions = Functions(library)
    nodes = Lowering(functions, tree, needed, outputs.values(), fed).top()
    # One bad node keeps the whole graph from loading, unless the user is cutting it off.
    loaded = [op for op in body.values() if op in needed or not selection.outputs]
    nodes += refusals(library, loaded, (op for op in loaded if op in needed), functions.bodies)
    for key, tensor in outputs.items():
        if ":" not in key and key not in inputs:  # it is a tensor too, under the signature's key
            nodes.append(
                Node(key, Call("output", control_flow.passed_on, {}), [tensor], [key], None)
            )
            outputs[key] = key
    graph = Graph(
        [*inputs], [*outputs.values()], nodes, {}, (), source._replace(signature=signature)
    )
    every = {**fed, **{tensor: tensor for tensor in defaults}}
    aliases = {name: key for t, key in every.items() for name in (t, t.removesuffix(":0"))}
    ops = [op for part in (body, *functions.bodies.values()) for op in part.values() if op.proto]
    operators = Counter(op.kind.op for op in ops)
    is_saved = document.kind == "tensorflow.SavedModel" and signature is not None
    if is_saved:
        working = [*plumbing.working_nodes(graph)]
        protos = {id(node.source) for _, node in working}
        ops = [op for op in ops if id(op.proto) in protos]
        operators = Counter(n.op for own, n in working if not plumbing.is_plumbing(own, n, UNKNOWN))
    return Model(
        f"TensorFlow {_FORMATS[document.kind.partition('.')[2]]}",
        graph,
        inputs,
        defaults,
        outputs,
        _details(document, meta, library.graph, signature),
        _parameters(ops),
        dict(operators),
        aliases,
        plumbing.is_plumbing if is_saved else None,
        idle_inputs=frozenset(name for op in idle for name in (op.name, op.outputs[0])),
    )


def _declared(op: Op, tensor: str, info: Proto | None, is_old: bool) -> Declared:
    dtype = op.kind.dtypes[port_of(tensor)] if op.kind.dtypes else None
    shapes = (
        [op.proto.attr["shape"].shape]
        if "Placeholder" in op.kind.op and "shape" in op.proto.attr
        else []
    )
    if shapes and is_old and op.kind.op == "Placeholder" and not shapes[0].dim:
        shapes = []
    shapes += [info.tensor_shape] if info is not None and info.HasField("tensor_shape") else []
    shape = next((shape for shape in shapes if read_pattern(shape) is not None), None)
    if shape is None:
        return Declared(dtype, None)
    return Declared(dtype, tuple(d.size if d.size >= 0 else d.name or None for d in shape.dim))


def _details(
    document: Document, meta: Proto | None, graph: Proto, signature: str | None
) -> dict[str, Any]:
    version = meta.meta_info_def.tensorflow_version if meta else ""
    details: dict[str, Any] = {
        "graph_version": graph.versions.producer,
        "producer": f"TensorFlow {version}" if version else "",
    }
    if signature is not None:
        details |= {"signature": signature, "signatures": interface.signature_names(meta)}
    if document.kind == "tensorflow.SavedModel":
        every = [interface.tags_of(each) for each in document.message.meta_graphs]
        details |= {"tags": interface.tags_of(meta), "tag_sets": every}
    return details


def _parameters(ops: Iterable[Op]) -> int:
    """The elements of the variables, and of the constants that are not just sizes or settings."""
    count = 0
    for kind, times in Counter(op.kind for op in ops).items():
        if kind.op in _VARIABLES:
            if isinstance(shape := kind.attributes.get("shape"), tuple):
                count += times * prod(dim if isinstance(dim, int) else 0 for dim in shape)
        elif kind.op == "Const" and isinstance(value := kind.attributes.get("value"), Tensor):
            is_weight = value.values is None or "float" in (value.dtype or "")
            if value.dims and value.dtype != "string" and is_weight:
                count += times * prod(value.fixed_shape)
    return count
