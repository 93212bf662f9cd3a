"""Batching rules for gathers and scatters."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from shapewright.edits import kinds
from shapewright.edits.batch.context import BatchDims, Batching
from shapewright.edits.batch.dims import FRONT, BatchDim
from shapewright.edits.batch.parallel import through
from shapewright.edits.batch.shapes import lifting
from shapewright.edits.described import Operation


def gather(batching: Batching, node: Operation, kind: kinds.Gather) -> BatchDims:
    table, indices = node.data[:2]
    if kind.batch_dims or kind.form == "elements":
        lifted = replace(
            kind, axis=kind.axis + 1, batch_dims=kind.batch_dims + bool(kind.batch_dims)
        )
        return through(batching, node, lifting(batching, node, lifted, len(node.data)))
    if kind.form == "coordinates":
        if not (kind.scatters or batching.dim(node, table)) and node.input(indices).rank > 1:
            return through(batching, node)
        return _by_coordinates(batching, node)
    if batching.dim(node, table) and batching.dim(node, indices):
        return _with_offsets(batching, node, kind.axis)
    if batching.dim(node, indices) == FRONT and kind.axis == 0:
        return [FRONT]
    return through(batching, node, lifting(batching, node, replace(kind, axis=kind.axis + 1)))


def _by_coordinates(batching: Batching, node: Operation) -> BatchDims:
    """The number of the sample becomes the first coordinate."""
    build, at = batching.builder(node), node.data[1]
    dims, own = batching.input_shape(node, at), batching.moved(node, at, FRONT)
    for other in (node.data[0], *node.data[2:]):
        batching.bring(node, other, FRONT)
    rows = build.tile(build.range(batching.batch, len(dims)), (1, *dims[:-1], 1))
    batching.feed(node, at, build.concat([build.cast(rows, own.dtype), own], len(dims)))
    return [FRONT]


def _with_offsets(batching: Batching, node: Operation, axis: int) -> BatchDims:
    """Where both operands differ from sample to sample, indices get the offsets of their rows."""
    build, layouts = batching.builder(node), batching.layouts
    dims, index_dims = (batching.input_shape(node, at) for at in node.data)
    table = batching.moved(node, node.data[0], BatchDim(axis))
    own = build.cast(batching.moved(node, node.data[1], FRONT), build.index_type)
    is_back = build.cast(build.apply("less", own, 0), build.index_type)
    rows = build.apply("add", build.range(batching.batch, len(index_dims)), is_back)
    own = build.apply("add", own, build.apply("multiply", rows, build.size(dims[axis])))
    target = batching.output_shape(node)
    # With a scalar index the samples come out on an axis in place of the gathered one.
    dim = BatchDim(axis) if index_dims else BatchDim(axis - 1, target[axis - 1]) if axis else FRONT
    batching.replace(
        node, build.reshape(build.gather(table, own, axis), layouts.shape(target, dim))
    )
    return [dim]


RULES: dict[type, Callable[..., BatchDims]] = {kinds.Gather: gather}
