"""Holds every index in a model to the list that it points into, so that no later code need."""

from __future__ import annotations

from collections.abc import Iterable, Sized

from shapewright.errors import ReadError
from shapewright.files.refusals import NO_GRAPH
from shapewright.formats.tflite.decoding import damaged
from shapewright.formats.tflite.operators import subgraphs_of
from shapewright.formats.tflite.schema import Table
from shapewright.formats.tflite.tensors import scale_tensors
from shapewright.graph.tensor import MAX_RANK

_VERSION = 3


def check_indices(model: Table) -> None:
    if not model.subgraphs:
        raise ReadError(NO_GRAPH)
    if model.version != _VERSION:
        raise damaged(f"its schema's version is {model.version}, not {_VERSION}")
    buffers = model.buffers or [None]
    _within([entry.buffer for entry in model.metadata], buffers, "its metadata", "buffer")
    _within(model.metadata_buffer, buffers, "its metadata", "buffer")
    for at, subgraph in enumerate(model.subgraphs):
        _check_subgraph(model, subgraph, f"subgraph {at}")
    for signature in model.signature_defs:
        who = f"the signature {signature.signature_key!r}"
        _within([signature.subgraph_index], model.subgraphs, who, "subgraph")
        ends = [entry.tensor_index for entry in (*signature.inputs, *signature.outputs)]
        _within(ends, model.subgraphs[signature.subgraph_index].tensors, who, "tensor")


def _check_subgraph(model: Table, subgraph: Table, where: str) -> None:
    tensors = subgraph.tensors
    _within((*subgraph.inputs, *subgraph.outputs), tensors, where, "tensor")
    for at, tensor in enumerate(tensors):
        who = f"tensor {at} of {where}"
        _within([tensor.buffer], model.buffers or [None], who, "buffer")
        _within(scale_tensors(tensor).values(), tensors, who, "tensor")
        if max(len(tensor.shape), len(tensor.shape_signature)) > MAX_RANK:
            raise damaged(f"{who} has a rank above {MAX_RANK}")
    for at, operator in enumerate(subgraph.operators):
        who = f"node {at} of {where}"
        _within([operator.opcode_index], model.operator_codes, who, "operator code")
        used = (*operator.inputs, *operator.outputs, *operator.intermediates)
        _within([index for index in used if index != -1], tensors, who, "tensor")
        for indices in subgraphs_of(operator).values():
            _within(indices, model.subgraphs, who, "subgraph")


def _within(indices: Iterable[int], items: Sized, who: str, what: str) -> None:
    for index in indices:
        if not 0 <= index < len(items):
            raise damaged(f"{who} names {what} {index}, of {len(items)}")
