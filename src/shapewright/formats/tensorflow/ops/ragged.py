"""Operators on ragged tensors: flat values, and a vector of row splits for each ragged axis."""

from __future__ import annotations

from functools import reduce

from shapewright.algebra import Size, product
from shapewright.formats.tensorflow.ops import op
from shapewright.formats.tensorflow.ops.arrays import one_size, per_axis
from shapewright.formats.tensorflow.ops.sparse import counts_by_row, filled_rows
from shapewright.graph.scope import choose, proves, require, same, unknown
from shapewright.graph.tensor import Shape, Tensor, vector
from shapewright.rules import generating

_LENGTHS = "the data decides how long its rows are"


def _rows(splits: Tensor) -> Size:
    (ends,) = splits.unpack(1)
    require(ends >= 1, "has no row splits")
    return ends - 1


def _nested_splits(outer: Shape, count: int) -> list[Tensor]:
    """The splits of ragged tensors that are stacked to this shape."""
    rows = [
        product(outer[: at + 1]) if at < len(outer) else unknown(_LENGTHS) for at in range(count)
    ]
    return [Tensor(None, (size + 1,)) for size in rows]


@op("RaggedRange")
def ranges(starts: Tensor, limits: Tensor, deltas: Tensor) -> list[Tensor]:
    lengths = [x.unpack(1)[0] for x in (starts, limits, deltas) if x.rank]
    rows = reduce(same, lengths) if lengths else 1
    return [Tensor(None, (rows + 1,)), starts.reshaped(unknown(_LENGTHS))]


@op("RaggedGather")
def gather(*inputs: Tensor, output_count: int) -> list[Tensor]:
    *_, values, indices = inputs
    picked = values.reshaped(unknown(_LENGTHS), *values.shape[1:])
    return [*_nested_splits(indices.shape, output_count - 1), picked]


@op("RaggedTensorToSparse")
def to_sparse(splits: Tensor, *others: Tensor) -> list[Tensor]:
    values = others[-1]
    shape = [_rows(splits), *(unknown(_LENGTHS) for _ in others), *values.shape[1:]]
    return [Tensor("int64", (values.size, len(shape))), values.reshaped(values.size), vector(shape)]


@op("RaggedTensorToTensor")
def to_dense(
    sizes: Tensor,
    values: Tensor,
    fill: Tensor,
    first: Tensor,
    *others: Tensor,
    row_partition_types: tuple[str, ...],
) -> Tensor:
    """A size of -1, or a scalar in place of all sizes, takes what the rows need."""
    is_counted = row_partition_types[:1] == ("FIRST_DIM_SIZE",)
    rows, ragged = (first.scalar(0), len(others)) if is_counted else (_rows(first), len(others) + 1)
    rank = ragged + values.rank
    asked = per_axis(sizes, rank, -1) if sizes.rank else (-1,) * rank
    shape = [
        size if proves(size >= 0) else choose(size >= 0, size, unknown(_LENGTHS) if at else rows)
        for at, size in enumerate(asked[: ragged + 1])
    ]
    return values.reshaped(*shape, *values.shape[1:])


@op("RaggedTensorToVariant")
def encode(first: Tensor, *others: Tensor, batched_input: bool) -> Tensor:
    if not batched_input:
        return Tensor(None, ())
    return Tensor(None, (_rows(first) if others else first.shape[first.axis(0)],))


@op("RaggedTensorFromVariant")
def decode(encoded: Tensor, *, output_count: int) -> list[Tensor]:
    """Nothing says the rank of the values."""
    return [*_nested_splits(encoded.dims or (), output_count - 1), Tensor()]


@op("RaggedTensorToVariantGradient")
def encode_gradient(gradient: Tensor, splits: Tensor, sizes: Tensor) -> Tensor:
    return Tensor(None, generating.as_shape(sizes))


@op("RaggedFillEmptyRows")
def fill_empty_rows(ids: Tensor, values: Tensor, rows: Tensor, fill: Tensor) -> list[Tensor]:
    entries = same(ids.unpack(1)[0], values.unpack(1)[0], "has {} row ids for {} values")
    count, marks = filled_rows(entries, one_size(rows))
    return [ids.reshaped(count), values.reshaped(count), *marks]


@op("RaggedCross")
def cross(*inputs: Tensor, input_order: str) -> list[Tensor]:
    """The inputs come by kind: ragged values, their splits, three sparse parts, dense."""
    ragged, sparse = input_order.count("R"), input_order.count("S")
    if ragged:
        rows = _rows(inputs[ragged])
    else:
        rows = (
            inputs[-1].unpack(2)[0] if "D" in input_order else per_axis(inputs[2 * sparse], 2, 0)[0]
        )
    return [Tensor(None, (unknown(_LENGTHS),)), Tensor(None, (rows + 1,))]


@op("RaggedCountSparseOutput")
def count_values(splits: Tensor, values: Tensor, weights: Tensor) -> list[Tensor]:
    rows = _rows(splits)
    require(rows >= 1, "has no rows")
    return counts_by_row((rows,))
