"""Writes a tensor's `shape_signature`, with -1 for a free dim, and a `shape` at sizes that run."""

from __future__ import annotations

from collections.abc import Sequence

from shapewright.algebra import Size, Symbol
from shapewright.analysis.node_context import final
from shapewright.analysis.samples import accepted_samples
from shapewright.analysis.verdict import failure_of
from shapewright.engine.inference import Inference, infer_model
from shapewright.engine.inputs import Request
from shapewright.errors import ModelError
from shapewright.formats.tflite.declarations import OPAQUE
from shapewright.formats.tflite.schema import Table
from shapewright.formats.tflite.tensors import pattern_of

_MOST_SIZE = 2**31 - 1


def with_dims(
    tensor: Table, dims: Sequence[Size], sample: Sequence[Size | None] | None = None
) -> Table:
    """A free dim gets its number from `sample`, or else keeps the one that it has."""
    old = tensor.shape if len(tensor.shape) == len(dims) else (1,) * len(dims)
    sample = sample if sample is not None and len(sample) == len(dims) else old
    rows = zip(dims, sample, old, strict=True)
    shape = tuple(next(n for n in (*row, 1) if isinstance(n, int) and n >= 0) for row in rows)
    if max(shape, default=0) > _MOST_SIZE:
        raise ModelError(
            f"{tensor.name} would be {[*shape]}, and TFLite's sizes have only 32 bits."
        )
    marks = tuple(size if isinstance(size, int) else -1 for size in dims)
    if (shape, tuple(None if n < 0 else n for n in marks)) == (tensor.shape, pattern_of(tensor)):
        return tensor
    return tensor.replace(
        shape=shape, shape_signature=marks if -1 in marks else None, has_rank=True
    )


def _at_sample(general: Inference) -> Inference:
    """At the inputs' stored sizes, if they run."""
    source, stored = general.model.graph.source, dict[str, int]()
    for name, x in general.bound.tensors.items():
        for size, number in zip(x.dims or (), source.tensor(name).shape, strict=False):
            if isinstance(size, Symbol):
                stored.setdefault(size.name, max(number, 1))
    found = infer_model(general.model, Request(stored)) if stored else general
    if failure_of(found) and (sample := next(iter(accepted_samples(general)), None)):
        return infer_model(general.model, Request({name: sample[name] for name in stored}))
    return found


def declared(model: Table, named: Inference, unconditional: Inference) -> tuple[Table, int]:
    """Also gives the number of tensors that changed. A rank that is not known stays as stored."""
    example = _at_sample(named)
    examples = {frame.graph.source.number: frame for frame in example.frame.walk()}
    subgraphs, count = [*model.subgraphs], 0
    for frame in unconditional.frame.walk():
        source, graph = frame.graph.source, frame.graph
        tensors, own = [*subgraphs[source.number].tensors], examples.get(source.number)
        for name in filter(
            None, (*graph.inputs, *(y for node in graph.nodes for y in node.outputs))
        ):
            is_input = frame.outer is None and name in graph.inputs
            x = frame[name] if is_input else final(unconditional, frame, name)
            if x.dims is not None and x.dtype not in OPAQUE:
                old, sample = tensors[source.indices[name]], own[name].dims if own else None
                tensors[source.indices[name]] = new = with_dims(old, x.dims, sample)
                count += new is not old and pattern_of(old) is not None
        subgraphs[source.number] = subgraphs[source.number].replace(tensors=tuple(tensors))
    return model.replace(subgraphs=tuple(subgraphs)), count
