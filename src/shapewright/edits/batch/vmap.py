"""The batch pass: a vmap that adds no axis where it can help it.

A node takes the batch on an axis that it treats index by index or, failing that, on a new one in
front. Where the batch sits in between changes only the cost, so nothing is searched for.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from shapewright.algebra import Symbol
from shapewright.analysis.node_context import final
from shapewright.edits.batch import flow, indexing, products, shapes
from shapewright.edits.batch.context import BatchDims, Batching
from shapewright.edits.batch.dims import FRONT, BatchDim, Layouts
from shapewright.edits.batch.parallel import through
from shapewright.edits.described import DescribedModel, Operation
from shapewright.edits.patch import Patch
from shapewright.graph.tensor import Shape

_RULES: dict[type, Callable[[Batching, Operation, Any], BatchDims]] = {
    **shapes.RULES,
    **indexing.RULES,
    **products.RULES,
    **flow.RULES,
}


def add_batch(
    model: DescribedModel, batch: Symbol, axes: Mapping[str, int]
) -> tuple[Patch, dict[str, BatchDim]]:
    """`axes` are those of the inputs that get the batch. Also gives where the outputs have it."""
    inference, later = model.inference, set[str]()
    inputs = {name: BatchDim(axes[name]) if name in axes else None for name in inference.inputs}
    while True:
        count, batching = len(later), Batching(model, batch, _take_through, later)
        batching.walk(inference.frame, inputs)
        if len(later) == count:
            return batching.patch, _deliver_outputs(batching)


def _take_through(batching: Batching, node: Operation) -> BatchDims:
    rule = _RULES.get(type(node.kind))
    return rule(batching, node, node.kind) if rule else through(batching, node)


def _deliver_outputs(batching: Batching) -> dict[str, BatchDim]:
    inference, found = batching.model.inference, {}
    frame = inference.frame
    for key, name in inference.outputs.items():
        source, dims = batching.found.get(name), final(inference, frame, name).dims
        if source and dims is None:  # a list, whose items have it in front
            found[key] = source
        # A shared output with room for the batch, such as a length, is given to each sample.
        elif dims is not None and (source or (dims[:1] == (1,) and name not in inference.inputs)):
            found[key] = _usual(batching.layouts, dims, source) if source else BatchDim(0)
            batching.deliver(frame, frame.graph.outputs.index(name), found[key])
    return found


def _usual(layouts: Layouts, dims: Shape, dim: BatchDim) -> BatchDim:
    """Where a caller looks for the batch."""
    if dim != FRONT and dims[dim.axis] == 1:
        return dim
    if 1 in dims and (free := layouts.after_reshape(dims, dim, dims)) and free != FRONT:
        dim = free
    if dims[:1] == (1,) and (dim == FRONT or dims[dim.axis] != 1):
        return BatchDim(0)
    return dim if dim.axis <= 0 or dims[dim.axis] == 1 else FRONT
