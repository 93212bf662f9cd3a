"""Operators that slice, pick, scatter and search."""

from __future__ import annotations

from shapewright.algebra import Size, ceil_div, equal
from shapewright.formats.tensorflow.ops import indexing as tensorflow
from shapewright.formats.tensorflow.ops import segments
from shapewright.formats.tensorflow.ops.layouts import require_shape
from shapewright.formats.tflite.ops import op
from shapewright.graph.axes import independent
from shapewright.graph.scope import UnknowableError, larger, require, same, smaller, unknown
from shapewright.graph.tensor import Pattern, Tensor, scalar
from shapewright.rules import generating, indexing
from shapewright.rules.contents import positions_on

op("TOPK_V2")(tensorflow.top_k)
op("UNIQUE")(tensorflow.unique)
op("SEGMENT_SUM")(segments.sorted_segments)
for _name, _rule in segments.UNSORTED.items():
    op(f"UNSORTED_SEGMENT_{_name.upper()}")(_rule)


@op("SLICE")
def slice_of(
    x: Tensor, begin: Tensor, lengths: Tensor, *, stored_pattern: Pattern = None
) -> Tensor:
    """If the file has no free dim in the result's shape, the kernel holds it to that shape."""
    y = tensorflow.slice_of(x, begin, lengths)
    if stored_pattern and None not in stored_pattern:
        pairs = zip(y.shape, stored_pattern, strict=False)
        for fits in (y.rank == len(stored_pattern), *(equal(a, b or 0) for a, b in pairs)):
            require(fits, "gives {}, where the file fixes {}", [*y.shape], [*stored_pattern])
    return y


@op("STRIDED_SLICE")
def strided_slice(
    x: Tensor,
    begin: Tensor,
    end: Tensor,
    strides: Tensor,
    *,
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
    offset: bool = False,
) -> Tensor:
    """A single index may leave its axis. With `offset` each end is a length, and may too."""
    masks = tensorflow.Masks(begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask)
    if offset:
        lengths, steps = end.sizes(), strides.ints()
        if any(masks[:-1]) or min(steps, default=0) < 1 or not len(lengths) == len(steps) == x.rank:
            raise UnknowableError("it has offsets beside masks or a backward step")
        counts = (larger(ceil_div(*pair), 0) for pair in zip(lengths, steps, strict=True))
        return x.reshaped(*(n for at, n in enumerate(counts) if not shrink_axis_mask >> at & 1))
    return tensorflow.strided(x, begin, end, strides, masks, checks_indices=False)


@op("GATHER")
def gather(x: Tensor, indices: Tensor, *, axis: int = 0, batch_dims: int = 0) -> Tensor:
    return tensorflow.gather(x, indices, scalar(axis), batch_dims=batch_dims)


@op("GATHER_ND")
def gather_nd(x: Tensor, indices: Tensor) -> Tensor:
    return tensorflow.gather_nd(x, indices, bad_indices_policy="")


@op("SCATTER_ND")
def scatter_nd(indices: Tensor, updates: Tensor, sizes: Tensor) -> Tensor:
    """Coordinates are held only to the whole result, so one may run over into the next row."""
    shape = generating.as_shape(sizes)
    if indices.dims and updates.dims is not None and isinstance(depth := indices.dims[-1], int):
        require_shape(updates, (*indices.dims[:-1], *shape[depth:]), "updates")
        if depth == 1 and shape:
            indexing.require_coordinates(
                indices, shape[:1], indexing.is_empty(updates.dims), from_back=False
            )
    return updates.reshaped(*shape)


@op("SPARSE_TO_DENSE")
def to_dense(indices: Tensor, sizes: Tensor, values: Tensor, default: Tensor) -> Tensor:
    from shapewright.formats.tensorflow.ops import sparse

    return sparse.to_dense(indices, sizes, values, default)


@op("DYNAMIC_UPDATE_SLICE")
def update_slice(x: Tensor, update: Tensor, starts: Tensor) -> Tensor:
    """A start is moved so that the update fits."""
    for size, part in zip(x.shape, update.unpack(x.rank), strict=True):
        require(part <= size, "writes {} elements into an axis of {}", part, size)
    same(starts.unpack(1)[0], x.rank, "has {} starts for rank {}")
    return x.alike()


@op("ONE_HOT")
def one_hot(indices: Tensor, depth: Tensor, on: Tensor, off: Tensor, *, axis: int = 0) -> Tensor:
    return tensorflow.one_hot(indices, depth, on, off, axis=axis)


@op("WHERE")
def where(x: Tensor) -> Tensor:
    require(x.dims != (), "cannot search a scalar")
    return tensorflow.where(x)


@op("EMBEDDING_LOOKUP")
def look_up_rows(ids: Tensor, table: Tensor) -> Tensor:
    return indexing.gather(table, ids.viewed(ids.unpack(1)), 0, from_back=False)


@op("EMBEDDING_LOOKUP_SPARSE")
def combine_rows(
    ids: Tensor, indices: Tensor, sizes: Tensor, weights: Tensor, table: Tensor
) -> Tensor:
    (count,) = ids.unpack(1)
    same(count, indices.unpack(2)[0], "has {} ids for {} indices")
    same(count, weights.unpack(1)[0], "has {} ids for {} weights")
    return table.reshaped(*generating.as_shape(sizes)[:-1], *table.shape[1:])


@op("HASHTABLE_LOOKUP")
def look_up_keys(wanted: Tensor, keys: Tensor, table: Tensor) -> list[Tensor]:
    """Gives the rows, and whether each was found."""
    (count,) = wanted.unpack(1)
    same(keys.unpack(1)[0], table.shape[table.axis(0)], "has {} keys for {} rows")
    independent([count])
    return [table.reshaped(count, *table.shape[1:]), Tensor("uint8", (count,))]


@op("NON_MAX_SUPPRESSION_V4", "NON_MAX_SUPPRESSION_V5")
def suppress(
    boxes: Tensor, scores: Tensor, limit: Tensor, *thresholds: Tensor, output_count: int
) -> list[Tensor]:
    """Gives indices, and perhaps scores, padded to the limit; and last how many count."""
    count, corners = boxes.unpack(2)
    same(corners, 4, "has boxes of {} numbers, and needs {}")
    same(count, scores.unpack(1)[0], "has {} boxes and {} scores")
    most: Size = generating.as_count(limit)
    kept = unknown("it counts the boxes that are kept", high=smaller(count, most))
    chosen = positions_on(larger(count, 1), (most,))
    return [chosen, *[Tensor(None, (most,))] * (output_count - 2), scalar(kept, "int32")]
