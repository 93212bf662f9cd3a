"""Finds the nodes of a TensorFlow model's inputs, and turns them into constants."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from shapewright.errors import ModelError
from shapewright.formats.tensorflow.editing.nodes import write_constant
from shapewright.formats.tensorflow.interface import signature_tensors
from shapewright.formats.tensorflow.operations import node_of
from shapewright.formats.tensorflow.reader import Source
from shapewright.graph.tensor import Tensor
from shapewright.schemas import Proto


def input_nodes(source: Source, names: Iterable[str]) -> Iterator[tuple[str, Proto, list[Proto]]]:
    """For each input: its node, and what the signatures say of it."""
    tensors = {key: tensor for tensor, key in source.fed.items()}
    signatures = source.meta.signature_def.values() if source.meta else ()
    infos = [
        (source.tree.body.resolve(text, key)[1], info)
        for s in signatures
        for key, text, info in signature_tensors(s.inputs)
    ]
    for name in names:
        tensor = tensors.get(name, name)
        own = [info for other, info in infos if other == tensor and info is not None]
        yield name, source.tree.body[node_of(tensor)].proto, own


def pin_input(
    source: Source, name: str, node: Proto, infos: Sequence[Proto], x: Tensor
) -> list[str]:
    """Gives the constants that may go if nothing reads them: this one, and its old default."""
    op = source.tree.body[node.name]
    if len(op.outputs) > 1:
        raise ModelError(f"{name} is one of several outputs of its node, and cannot be pinned.")
    defaults = [default.name for default in op.sources]
    controls = [f"^{control.name}" for control in op.controls]
    write_constant(node, np.array(x.values, x.dtype).reshape(x.fixed_shape), controls)
    for signature in source.meta.signature_def.values() if infos else ():
        for key in [key for key, info in signature.inputs.items() if info in infos]:
            del signature.inputs[key]
    return [node.name, *defaults]
