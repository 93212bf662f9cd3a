"""Operators that sum up or count by segment or bin."""

from __future__ import annotations

from collections.abc import Callable

from shapewright.algebra import Condition, Size, all_of, any_of, equal
from shapewright.formats.tensorflow.ops import op
from shapewright.formats.tensorflow.ops.arrays import one_size
from shapewright.formats.tensorflow.ops.indexing import count_distinct, sizes_after
from shapewright.graph.axes import independent
from shapewright.graph.scope import choose, proves, require, same, smaller, unknown
from shapewright.graph.tensor import Shape, Tensor
from shapewright.rules import arithmetic
from shapewright.rules.contents import extremes
from shapewright.rules.indexing import is_empty, require_within
from shapewright.rules.reducing import reduce_segments


def _row(x: Tensor) -> Shape:
    require(x.rank >= 1, "needs rows, not a scalar")
    independent(x.shape[1:])
    return x.shape[1:]


def _segment_count(ids: Tensor, length: Size) -> Size:
    """One more than the last of these sorted ids."""
    if proves(length <= 0):
        return 0
    span = extremes(ids)
    if span is None or span[1] is None:
        return unknown("its last segment depends on the data", smaller(length, 1))
    return choose(length >= 1, span[1] + 1, 0)


def _require_segments(ids: Tensor, count: Size, unless: Condition) -> None:
    """No id may be past the last segment. A negative one only drops its row."""
    span = extremes(ids)
    if span is not None and span[1] is not None:
        require(any_of(unless, span[1] < count), "has an id of {} for {} segments", span[1], count)


@op("SegmentSum", "SegmentMean", "SegmentProd", "SegmentMax", "SegmentMin")
def sorted_segments(x: Tensor, ids: Tensor) -> Tensor:
    row = _row(x)
    length = same(x.shape[0], ids.unpack(1)[0], "has {} rows and {} segment ids")
    return x.reshaped(_segment_count(ids, length), *row)


def _unsorted(operation: arithmetic.Operation) -> Callable[[Tensor, Tensor, Tensor], Tensor]:
    def unsorted_segments(x: Tensor, ids: Tensor, segments: Tensor) -> Tensor:
        result = counted_segments(x, ids, segments)
        _require_segments(ids, result.shape[0], is_empty(x.shape))
        return reduce_segments(x, ids, result, operation)

    return unsorted_segments


UNSORTED = {
    "Sum": _unsorted(arithmetic.add),
    "Prod": _unsorted(arithmetic.multiply),
    "Max": _unsorted(arithmetic.greatest),
    "Min": _unsorted(arithmetic.least),
}
for _name, _rule in UNSORTED.items():
    op(f"UnsortedSegment{_name}")(_rule)


@op("SegmentSumV2", "SegmentProdV2", "SegmentMaxV2", "SegmentMinV2")
def counted_segments(x: Tensor, ids: Tensor, segments: Tensor) -> Tensor:
    row = sizes_after(x, ids)
    independent(row)
    return x.reshaped(one_size(segments), *row)


def _picked_rows(indices: Tensor, ids: Tensor) -> Size:
    return same(indices.unpack(1)[0], ids.unpack(1)[0], "has {} indices and {} segment ids")


@op("SparseSegmentSum", "SparseSegmentMean", "SparseSegmentSqrtN")
@op("SparseSegmentSumWithNumSegments", "SparseSegmentMeanWithNumSegments")
@op("SparseSegmentSqrtNWithNumSegments")
def picked_segments(
    x: Tensor, indices: Tensor, ids: Tensor, segments: Tensor | None = None
) -> Tensor:
    row, length = _row(x), _picked_rows(indices, ids)
    require_within(indices, x.shape[0], length <= 0, from_back=False)
    if segments is None:
        return x.reshaped(_segment_count(ids, length), *row)
    count = one_size(segments)
    _require_segments(ids, count, length <= 0)
    return x.reshaped(count, *row)


@op("SparseSegmentSumGrad", "SparseSegmentMeanGrad", "SparseSegmentSqrtNGrad")
def picked_gradient(gradient: Tensor, indices: Tensor, ids: Tensor, rows: Tensor) -> Tensor:
    _picked_rows(indices, ids)
    return gradient.reshaped(one_size(rows), *_row(gradient))


@op("SparseSegmentSumGradV2", "SparseSegmentMeanGradV2", "SparseSegmentSqrtNGradV2")
def picked_gradient_rows(
    gradient: Tensor, indices: Tensor, ids: Tensor, rows: Tensor
) -> list[Tensor]:
    """Only the rows that were picked, and which they are."""
    found = count_distinct(indices.viewed([_picked_rows(indices, ids)]))
    count = choose(one_size(rows) >= 1, found, 0)
    return [gradient.reshaped(count, *_row(gradient)), indices.reshaped(count)]


def _require_weights(x: Tensor, weights: Tensor) -> None:
    """There is one for each value, or none at all."""
    if x.dims is not None and weights.dims is not None:
        is_alike = x.rank == weights.rank and all_of(*map(equal, x.shape, weights.shape))
        fits = any_of(is_empty(weights.shape), is_alike)
        require(fits, "has values of shape {} and weights of {}", [*x.shape], [*weights.shape])


@op("Bincount")
def bincount(x: Tensor, bins: Tensor, weights: Tensor) -> Tensor:
    if x.dims is not None and weights.dims is not None:
        _require_weights(x.reshaped(x.size), weights.reshaped(weights.size))
    return weights.reshaped(one_size(bins))


@op("DenseBincount")
def dense_bincount(x: Tensor, bins: Tensor, weights: Tensor) -> Tensor:
    require(x.rank <= 2, "counts in a vector or a matrix, not at rank {}", x.rank)
    _require_weights(x, weights)
    return weights.reshaped(*x.shape[:-1], one_size(bins))


@op("SparseBincount")
def sparse_bincount(
    indices: Tensor, x: Tensor, sizes: Tensor, bins: Tensor, weights: Tensor
) -> Tensor:
    return weights.reshaped(*sizes.sizes(0)[:-1][:1], one_size(bins))


@op("RaggedBincount")
def ragged_bincount(splits: Tensor, x: Tensor, bins: Tensor, weights: Tensor) -> Tensor:
    (ends,) = splits.unpack(1)
    require(ends >= 1, "has no row splits")
    return weights.reshaped(ends - 1, one_size(bins))


@op("HistogramFixedWidth")
def histogram(x: Tensor, ends: Tensor, bins: Tensor) -> Tensor:
    return Tensor(None, (one_size(bins, 1),))
