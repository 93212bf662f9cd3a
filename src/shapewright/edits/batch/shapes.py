"""Batching rules for the nodes that hold sizes or axes."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from math import prod

from shapewright.algebra import product
from shapewright.edits import kinds
from shapewright.edits.batch.context import BatchDims, Batching
from shapewright.edits.batch.dims import FRONT, BatchDim
from shapewright.edits.batch.parallel import gives, through
from shapewright.edits.builder import inferred
from shapewright.edits.described import Operation

_OWN_SHAPE = "takes a shape that the data of each sample decides"


def lifting(
    batching: Batching, node: Operation, kind: kinds.Kind, count: int = 1
) -> Callable[[], None] | None:
    """`kind` is the node for an axis in front of its first `count` data operands."""

    def lift() -> None:
        for at in node.data[:count]:
            batching.bring(node, at, FRONT)
        batching.rewrite(node, kind)

    return lift if batching.batched(node).keys() <= {*node.data[:count]} else None


def _shifted(axes: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(axis + 1 for axis in axes)


def _data_dim(batching: Batching, node: Operation) -> BatchDim:
    """Of a node in which only the data may differ from sample to sample."""
    batched = batching.batched(node)
    if not batched.keys() <= {*node.data}:
        batching.refuse(node, _OWN_SHAPE)
    return batched[min(batched)]


def shape_of(batching: Batching, node: Operation, kind: kinds.ShapeOf) -> BatchDims:
    """A sample's shape is the same for all of them."""
    build = batching.builder(node)
    for port, y in enumerate(node.outputs):
        if y.values is None or None in y.values:
            batching.refuse(node, f"reads the shape of {node.described(0)}, which is not known")
        sizes = build.vector(y.values) if y.dims else build.scalar(y.values[0])
        batching.replace(node, build.cast(sizes, y.dtype), port)
    return ()


def elementwise(batching: Batching, node: Operation, kind: kinds.Elementwise) -> BatchDims:
    batched = batching.batched(node)

    def lift() -> None:
        for at in batched:
            batching.feed(node, at, batching.aligned(node, at, len(batching.output_shape(node))))

    if batched.keys().isdisjoint(node.data):  # it takes only the dtype of that operand
        return ()
    if len(node.data) == 1 and kind.function:
        return [batched[node.data[0]]]
    return through(batching, node, lift if kind.broadcasts else None)


def reshape(batching: Batching, node: Operation, kind: kinds.Reshape | kinds.Regroup) -> BatchDims:
    at, source = node.data[0], _data_dim(batching, node)
    dims, target = batching.input_shape(node, at), batching.output_shape(node)
    dim = batching.layouts.after_reshape(dims, source, target)
    if isinstance(kind, kinds.Regroup) and source != FRONT:
        # Among several axes of size 1, the batch stays with its own.
        if (source.axis,) in kind.sources:
            dim = source._replace(axis=kind.sources.index((source.axis,)))
        elif all(source.axis not in group for group in kind.sources):
            is_first = batching.layouts.lead(dims, source) == 1 and 1 not in target[:1]
            dim = FRONT if is_first else dim
    source, dim = (source, dim) if dim else (FRONT, FRONT)
    batching.bring(node, at, source)
    if not gives(batching, node, {at: source}, [dim]):
        batching.rewrite(node, kinds.Reshape(inferred(batching.layouts.shape(target, dim))))
    return [dim]


def broadcast(batching: Batching, node: Operation, kind: kinds.Broadcast) -> BatchDims:
    at, source = node.data[0], _data_dim(batching, node)
    dims, target = batching.input_shape(node, at), batching.output_shape(node)
    dim = source._replace(axis=len(target) - len(dims) + source.axis)
    if source == FRONT or dims[source.axis] != target[dim.axis]:
        batching.feed(node, at, batching.aligned(node, at, len(target)))
        dim = FRONT
    elif gives(batching, node, {at: source}, [dim]):
        return [dim]
    batching.rewrite(node, kinds.Broadcast(batching.layouts.shape(target, dim)))
    return [dim]


def slice_(batching: Batching, node: Operation, kind: kinds.Slice) -> BatchDims:
    at = node.data[0]
    dim, dims = batching.dim(node, at), batching.input_shape(node, at)
    if dim and dim != FRONT and dim.axis not in kind.dropped and len(batching.batched(node)) == 1:
        kept = [axis for axis in range(len(dims)) if axis not in kind.dropped]
        target = batching.output_shape(node)
        axis = [n for n in range(len(target)) if n not in kind.added][kept.index(dim.axis)]
        if target[axis] == dims[dim.axis] and kind.bounds[dim.axis].step == 1:
            # Its bounds may name the old size of an axis of which it takes all.
            after = dim._replace(axis=axis)
            if not gives(batching, node, {at: dim}, [after]):
                bounds = [kinds.Bounds() if n == dim.axis else b for n, b in enumerate(kind.bounds)]
                batching.rewrite(node, replace(kind, bounds=tuple(bounds)))
            return [after]
    bounds = [kinds.Bounds(), *kind.bounds]
    lifted = kinds.Slice(tuple(bounds), _shifted(kind.dropped), _shifted(kind.added))
    return through(batching, node, lifting(batching, node, lifted))


def lifted_by_axes(batching: Batching, node: Operation, kind: kinds.Kind) -> BatchDims:
    count = 1
    match kind:
        case kinds.Reduce(axes=axes) | kinds.Along(axes=axes):
            kind = replace(kind, axes=_shifted(axes))
        case kinds.Split(axis=axis):
            kind = replace(kind, axis=axis + 1)
        case kinds.Concat(axis=axis):
            kind, count = replace(kind, axis=axis + 1), len(node.data)
        case kinds.Transpose(order):
            kind = kinds.Transpose((0, *_shifted(order)))
        case kinds.Pad(padding):
            kind = kinds.Pad(((0, 0), *padding))
        case kinds.Tile(repeats):
            kind = kinds.Tile((1, *repeats))
    return through(batching, node, lifting(batching, node, kind, count))


def resize(batching: Batching, node: Operation, kind: kinds.Resize) -> BatchDims:
    count = batching.output_shape(node)[0]
    operands = node.data[: 1 + kind.has_indices]
    is_plain = batching.batched(node).keys() <= {*operands}
    if not is_plain or count != batching.input_shape(node, operands[0])[0]:
        return through(batching, node)
    batching.bring(node, operands[0], BatchDim(0))
    if kind.has_indices:
        build, dims = batching.builder(node), batching.input_shape(node, operands[1])
        own = batching.moved(node, operands[1], FRONT)
        step = build.size(product(batching.output_shape(node)))
        offsets = build.apply("multiply", build.range(batching.batch, len(dims)), step)
        whole = build.apply("add", own, build.cast(offsets, own.dtype))
        shape = batching.layouts.shape(dims, BatchDim(0))
        batching.feed(node, operands[1], build.reshape(whole, shape))
    if kind.sizes[0] is not None:
        batching.rewrite(node, replace(kind, sizes=(count * batching.batch, *kind.sizes[1:])))
    return [BatchDim(0)]


def sized(batching: Batching, node: Operation, kind: kinds.Sized) -> BatchDims:
    if not kind.leads:
        return through(batching, node)
    _data_dim(batching, node)
    for at in node.data:
        batching.bring(node, at, BatchDim(0))
    batching.rewrite(node, replace(kind, sizes=(kind.sizes[0] * batching.batch, *kind.sizes[1:])))
    return [BatchDim(0)]


def space_to_batch(batching: Batching, node: Operation, kind: kinds.SpaceToBatch) -> BatchDims:
    """The blocks become the outer factor of axis 0."""
    _data_dim(batching, node)
    whole, in_blocks = BatchDim(0), BatchDim(0, prod(kind.blocks))
    batching.bring(node, node.data[0], in_blocks if kind.is_inverse else whole)
    return [whole if kind.is_inverse else in_blocks]


RULES: dict[type, Callable[..., BatchDims]] = {
    kinds.ShapeOf: shape_of,
    kinds.Elementwise: elementwise,
    kinds.Reshape: reshape,
    kinds.Regroup: reshape,
    kinds.Broadcast: broadcast,
    kinds.Slice: slice_,
    kinds.Resize: resize,
    kinds.Sized: sized,
    kinds.SpaceToBatch: space_to_batch,
    **dict.fromkeys((kinds.Reduce, kinds.Along, kinds.Split, kinds.Concat), lifted_by_axes),
    **dict.fromkeys((kinds.Transpose, kinds.Pad, kinds.Tile), lifted_by_axes),
}
