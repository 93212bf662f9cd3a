"""Makes a TensorFlow graph start or end at other tensors."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from shapewright.engine.frame import Frame
from shapewright.errors import ModelError
from shapewright.formats.tensorflow.dtypes import CODES
from shapewright.formats.tensorflow.editing import metas
from shapewright.formats.tensorflow.editing.nodes import become, keep_only, write_shape
from shapewright.formats.tensorflow.lowering import needed_by
from shapewright.formats.tensorflow.operations import node_of, port_of
from shapewright.formats.tensorflow.reader import Source
from shapewright.graph.names import Names
from shapewright.schemas import Proto


def require_top_level(source: Source, tensors: Iterable[str]) -> None:
    placement = source.tree.placement
    for tensor in tensors:
        if placement.place_of(source.tree.body[node_of(tensor)], tensor) is not placement.top:
            raise ModelError(f"{tensor} lies inside a branch or a loop, so no model ends there.")


def keep_needed(source: Source, tensors: Iterable[str]) -> int:
    """Drops the nodes that these tensors do not need, and gives their number."""
    body = source.library.main()
    names = [*map(node_of, tensors), *metas.machinery(source.meta)]
    needed: set[str] = set()
    while new := {name for name in names if name in body} - needed:
        needed |= {op.name for op in needed_by(body[name] for name in new)}
        names = metas.queue_fillers(source.meta, needed)
    return keep_only(source.library.graph.node, needed)


def end_signature(signature: Proto, keys: Iterable[str], ends: Sequence[str]) -> None:
    """Leaves it only the outputs with these keys, which get these tensors."""
    outputs = signature.outputs
    infos = {key: type(outputs[key])() for key in keys}
    for (key, info), tensor in zip(infos.items(), ends, strict=True):
        info.CopyFrom(outputs[key])
        info.name = tensor
    outputs.clear()
    for key, info in infos.items():
        outputs[key.removesuffix(":0")].CopyFrom(info)


def start_at(
    source: Source, frame: Frame, tensors: Sequence[str], signature: Proto | None
) -> list[str]:
    """Puts a placeholder in the place of each tensor, and gives their names."""
    body, graph = source.tree.body, source.library.graph
    used = {tensor for op in body.values() for tensor in op.inputs}
    fresh, starts = Names(body).fresh, []
    for tensor in tensors:
        op, x = body[node_of(tensor)], frame[tensor]
        if x.dtype not in CODES or x.held is not None:
            raise ModelError(f"{tensor} is no plain tensor of a known type, so it cannot be fed.")
        node = op.proto
        if port_of(tensor) or not used.isdisjoint(op.outputs[1:]):
            node = graph.node.add(name=fresh(tensor.replace(":", "_")))
            for reader in body.values():
                for at in (at for at, read in enumerate(reader.inputs) if read == tensor):
                    reader.proto.input[at] = node.name
        become(node, "Placeholder", (), ())
        node.attr["dtype"].type = CODES[x.dtype]
        dims = [n if isinstance(n, int) else str(n) for n in x.dims or ()]
        write_shape(node.attr["shape"].shape, None if x.dims is None else dims)
        starts.append(f"{node.name}:0")
        if signature is not None:
            info = signature.inputs[node.name]
            info.name, info.dtype = starts[-1], CODES[x.dtype]
            info.tensor_shape.CopyFrom(node.attr["shape"].shape)
    return starts
