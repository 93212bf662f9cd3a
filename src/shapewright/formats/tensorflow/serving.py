"""A GraphDef or a SavedModel as Triton's TensorFlow backend sees it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from shapewright.analysis.serving import Port, Served
from shapewright.engine.inference import Inference
from shapewright.errors import ModelError
from shapewright.formats.protobuf.document import Document
from shapewright.formats.tensorflow.attributes import read_pattern
from shapewright.formats.tensorflow.interface import signature_tensors, tags_of
from shapewright.formats.tensorflow.operations import node_of, port_of
from shapewright.formats.tensorflow.reader import Source
from shapewright.graph.nodes import Node
from shapewright.schemas import Proto

_DEFAULTS = {"TF_GRAPH_TAG": "serve", "TF_SIGNATURE_DEF": "serving_default"}
_SHAPE_OPERANDS = {
    **dict.fromkeys(("Reshape", "BroadcastTo", "Tile", "TopKV2", "SplitV", "OneHot"), (1,)),
    **dict.fromkeys(("Pad", "PadV2", "MirrorPad"), (1,)),
    **dict.fromkeys(("ResizeBilinear", "ResizeBicubic", "ResizeNearestNeighbor"), (1,)),
    "Fill": (0,),
    "Range": (0, 1, 2),
    "Slice": (1, 2),
    "StridedSlice": (1, 2, 3),
}


def shape_operands(node: Node) -> Iterable[int]:
    return _SHAPE_OPERANDS.get(node.op, ())


def outputs_of_file(inference: Inference) -> Iterable[str]:
    """A graph without a signature names none, so any tensor may be fetched."""
    source: Source = inference.model.graph.source
    if source.signature is None:
        return inference.outputs
    infos = source.meta.signature_def[source.signature].outputs
    return [key for key, _, _ in signature_tensors(infos)]


def served(document: Document, inference: Inference) -> Served:
    source: Source = inference.model.graph.source
    if document.kind == "tensorflow.GraphDef":
        inputs = {name: _node(source, name, is_input=True) for name in inference.inputs}
        outputs = {name: _node(source, name, is_input=False) for name in inference.outputs}
        return Served("tensorflow_graphdef", inputs, outputs, feeds_scalars=False)
    if document.kind != "tensorflow.SavedModel":
        raise ModelError("Triton does not serve a TensorFlow MetaGraph.")
    if source.signature is None:
        raise ModelError("Triton serves a SavedModel through a signature, and this one has none.")
    if len(source.meta.meta_info_def.tags) != 1:
        tags = tags_of(source.meta) or "none"
        raise ModelError(f"Triton loads only a graph with just one tag, and this one has {tags}.")
    signature = source.meta.signature_def[source.signature]
    chosen = dict(zip(_DEFAULTS, (tags_of(source.meta), source.signature), strict=True))
    for key, info in (*signature.inputs.items(), *signature.outputs.items()):
        if not info.name:
            raise ModelError(f"Triton takes only dense tensors, and {key} is sparse or ragged.")
    return Served(
        "tensorflow_savedmodel",
        {name: _entry(signature.inputs, name) for name in inference.inputs},
        {name: _entry(signature.outputs, name) for name in inference.outputs},
        {key: value for key, value in chosen.items() if value != _DEFAULTS[key]},
        feeds_scalars=False,
    )


def _node(source: Source, tensor: str, *, is_input: bool) -> Port:
    """The backend lists nodes, not tensors: placeholders as inputs, and all others as outputs."""
    name = node_of(tensor)
    op = source.tree.body[name].kind.op
    if port_of(tensor):
        raise ModelError(
            f"Triton fetches only the first output of a node, so not {tensor}. "
            "Name the others with --outputs."
        )
    if is_input != (op == "Placeholder"):
        verb = "feed" if is_input else "fetch"
        raise ModelError(f"Triton cannot {verb} {name}, which is a {op}.")
    return Port(name, None)


def _entry(infos: Mapping[str, Proto], key: str) -> Port:
    if key not in infos:
        raise ModelError(f"Triton feeds only the inputs of the signature, and {key} is not one.")
    return Port(key, read_pattern(infos[key].tensor_shape) or None)
