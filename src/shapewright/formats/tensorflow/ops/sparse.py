"""Operators on sparse tensors, each of which is three: its indices, its values and its shape."""

from __future__ import annotations

from functools import reduce

from shapewright.algebra import Size, ceil_div, product, total
from shapewright.formats.tensorflow.ops import op
from shapewright.formats.tensorflow.ops.arrays import one_axis, per_axis
from shapewright.graph.scope import choose, larger, require, same, smaller, unknown
from shapewright.graph.tensor import Shape, Tensor, is_small, vector
from shapewright.rules import generating, reshaping
from shapewright.rules.indexing import require_coordinates
from shapewright.rules.reshaping import replaced

_ENTRIES = "the data decides how many entries it has"
_WIDTH = "the data decides how long its longest row is"


def _entries(indices: Tensor, values: Tensor) -> Size:
    return same(indices.unpack(2)[0], values.unpack(1)[0], "has {} indices for {} values")


def _dense(indices: Tensor, sizes: Tensor) -> Tensor:
    """The tensor that a sparse one stands for, whose rank need not be known."""
    rank = min(indices.unpack(2)[1], *sizes.unpack(1), key=lambda size: not isinstance(size, int))
    return Tensor(None, per_axis(sizes, rank, 0) if isinstance(rank, int) else None)


def _first_size(sizes: Tensor) -> Size:
    return sizes.sizes(0)[0] if sizes.values else unknown("its dense shape depends on the data")


def _sparse(count: Size, sizes: Tensor) -> list[Tensor]:
    (rank,) = sizes.unpack(1)
    return [Tensor("int64", (count, rank)), Tensor(None, (count,)), sizes._replace(dims=(rank,))]


@op("SparseToDense")
def to_dense(indices: Tensor, sizes: Tensor, values: Tensor, default: Tensor) -> Tensor:
    shape = generating.as_shape(sizes)
    if indices.dims is not None:
        count, depth = (*indices.dims, 1, 1)[:2]
        same(depth, len(shape), "has {} coordinates for rank {}")
        if values.dims:
            same(count, values.unpack(1)[0], "has {} indices for {} values")
        require_coordinates(indices.viewed((count, len(shape))), shape, from_back=False)
    return values.reshaped(*shape)


@op("SparseReorder")
def reorder(indices: Tensor, values: Tensor, sizes: Tensor) -> list[Tensor]:
    count = _entries(indices, values)
    return [indices.reshaped(count, indices.unpack(2)[1]), values.reshaped(count)]


@op("SparseSoftmax", "SparseDenseCwiseAdd", "SparseDenseCwiseMul", "SparseDenseCwiseDiv")
def new_values(indices: Tensor, values: Tensor, *others: Tensor) -> Tensor:
    return values.reshaped(_entries(indices, values))


@op("SparseReshape")
def reshape(indices: Tensor, sizes: Tensor, target: Tensor) -> list[Tensor]:
    result = target.alike()
    if target.values is not None:
        result = vector(reshaping.reshape(_dense(indices, sizes), target.sizes(-1)).shape)
    return _sparse(indices.unpack(2)[0], result)[::2]


@op("SparseConcat")
def concat(*inputs: Tensor, N: int, concat_dim: int) -> list[Tensor]:  # noqa: N803
    indices, values, sizes = inputs[:N], inputs[N : 2 * N], inputs[2 * N :]
    count, parts = total(map(_entries, indices, values)), list(map(_dense, indices, sizes))
    if any(part.dims is None for part in parts):
        return _sparse(count, sizes[0].alike())
    axis = parts[0].axis(concat_dim)
    columns = enumerate(zip(*(part.unpack(parts[0].rank) for part in parts), strict=True))
    return _sparse(
        count, vector([total(c) if at == axis else reduce(same, c) for at, c in columns])
    )


@op("SparseSplit")
def split(
    axis: Tensor, indices: Tensor, values: Tensor, sizes: Tensor, *, num_split: int
) -> list[Tensor]:
    """The first parts are one longer, if the axis does not divide evenly."""
    entries, dense = _entries(indices, values), _dense(indices, sizes)
    shapes = [sizes.alike()] * num_split
    if dense.dims is not None and axis.is_constant:
        at = dense.axis(one_axis(axis))
        size = dense.shape[at]
        require(size >= num_split, "cuts an axis of {} into {} parts", size, num_split)
        lengths = (ceil_div(size - part, num_split) for part in range(num_split))
        shapes = [vector(replaced(dense.shape, at, length)) for length in lengths]
    parts = [_sparse(unknown(_ENTRIES, high=entries), shape) for shape in shapes]
    return [tensor for column in zip(*parts, strict=True) for tensor in column]


@op("SparseSlice")
def slice_of(
    indices: Tensor, values: Tensor, sizes: Tensor, begin: Tensor, lengths: Tensor
) -> list[Tensor]:
    count, dense = unknown(_ENTRIES, high=_entries(indices, values)), _dense(indices, sizes)
    if dense.dims is None:
        return _sparse(count, sizes.alike())
    rows = zip(dense.dims, per_axis(begin, dense.rank), per_axis(lengths, dense.rank), strict=True)
    return _sparse(count, vector([larger(smaller(n, size - start), 0) for size, start, n in rows]))


@op("SparseSliceGrad")
def slice_gradient(gradient: Tensor, indices: Tensor, *others: Tensor) -> Tensor:
    return gradient.reshaped(indices.unpack(2)[0])


def _merged(inputs: tuple[Tensor, ...], *, drops: bool) -> list[Tensor]:
    """The entries of two sparse tensors of one shape. With `drops`, some may cancel out."""
    a, a_values, a_sizes, b, b_values, b_sizes = inputs
    if a_sizes.values is not None and b_sizes.values is not None:
        pairs = zip(a_sizes.sizes(0), per_axis(b_sizes, len(a_sizes.values), 0), strict=True)
        a_sizes = vector([same(*pair) for pair in pairs])
    counts = _entries(a, a_values), _entries(b, b_values)
    return _sparse(unknown(_ENTRIES, 0 if drops else larger(*counts), total(counts)), a_sizes)


@op("SparseAdd")
def add(*inputs: Tensor) -> list[Tensor]:
    return _merged(inputs[:6], drops=True)


@op("SparseSparseMaximum", "SparseSparseMinimum")
def extreme(*inputs: Tensor) -> list[Tensor]:
    return _merged(inputs, drops=False)[:2]


@op("SparseAddGrad")
def add_gradient(gradient: Tensor, a: Tensor, b: Tensor, summed: Tensor) -> list[Tensor]:
    return [gradient.reshaped(indices.unpack(2)[0]) for indices in (a, b)]


@op("SparseTensorDenseAdd")
def add_dense(indices: Tensor, values: Tensor, sizes: Tensor, x: Tensor) -> Tensor:
    _entries(indices, values)
    shape = _dense(indices, sizes).dims
    return x.alike() if shape is None else x.reshaped(*map(same, x.unpack(len(shape)), shape))


@op("SparseTensorDenseMatMul")
def times_dense(
    indices: Tensor, values: Tensor, sizes: Tensor, x: Tensor, *, adjoint_a: bool, adjoint_b: bool
) -> Tensor:
    _entries(indices, values)
    rows, left = per_axis(sizes, 2, 0)[:: -1 if adjoint_a else 1]
    right, columns = x.unpack(2)[:: -1 if adjoint_b else 1]
    same(left, right, "multiplies {} columns with {} rows")
    return x.reshaped(rows, columns)


@op("SparseReduceSum", "SparseReduceMax")
def reduce_to_dense(
    indices: Tensor, values: Tensor, sizes: Tensor, axes: Tensor, *, keep_dims: bool
) -> Tensor:
    dense = _dense(indices, sizes)
    gone = {dense.axis(axis) for axis in axes.ints()}
    kept = [(axis, size) for axis, size in enumerate(dense.shape) if keep_dims or axis not in gone]
    return values.reshaped(*(1 if axis in gone else size for axis, size in kept))


@op("SparseReduceSumSparse", "SparseReduceMaxSparse")
def reduce_to_sparse(
    indices: Tensor, values: Tensor, sizes: Tensor, axes: Tensor, *, keep_dims: bool
) -> list[Tensor]:
    count = unknown(_ENTRIES, high=_entries(indices, values))
    if not axes.is_constant or not is_small(sizes.unpack(1)):
        return _sparse(count, sizes.alike() if keep_dims else Tensor("int64"))
    dense = reduce_to_dense(indices, values, sizes, axes, keep_dims=keep_dims)
    return _sparse(count, vector(dense.shape))


def filled_rows(entries: Size, rows: Size) -> tuple[Size, list[Tensor]]:
    """The entries once each empty row has one; which rows those were, and where each entry went."""
    count = unknown("the data decides which rows are empty", larger(entries, rows), entries + rows)
    return count, [Tensor("bool", (rows,)), Tensor("int64", (entries,))]


@op("SparseFillEmptyRows")
def fill_empty_rows(indices: Tensor, values: Tensor, sizes: Tensor, fill: Tensor) -> list[Tensor]:
    count, marks = filled_rows(_entries(indices, values), _first_size(sizes))
    return [indices.reshaped(count, indices.unpack(2)[1]), values.reshaped(count), *marks]


@op("SparseFillEmptyRowsGrad", "RaggedFillEmptyRowsGrad")
def fill_gradient(places: Tensor, gradient: Tensor) -> list[Tensor]:
    return [gradient.reshaped(*places.unpack(1)), gradient.reshaped()]


@op("SparseCross", "SparseCrossV2", "SparseCrossHashed")
def cross(*inputs: Tensor, N: int, dense_types: tuple[str, ...]) -> list[Tensor]:  # noqa: N803
    dense = [x.unpack(2) for x in inputs[3 * N :][: len(dense_types)]]
    batches = [*map(_first_size, inputs[2 * N : 3 * N]), *(rows for rows, _ in dense)]
    batch = reduce(lambda a, b: same(a, b, "has batches of {} and {}"), batches) if batches else 0
    if N:
        return _sparse(unknown(_ENTRIES), vector([batch, unknown(_WIDTH)]))
    width = product(columns for _, columns in dense)
    return _sparse(batch * width, vector([batch, choose(batch >= 1, width, 0)]))


def _combined_sets(a: Tensor, b: Tensor) -> list[Tensor]:
    """The last axis holds each set."""
    groups = [x.dims[:-1] for x in (a, b) if x.dims is not None]
    if not groups:
        return _sparse(unknown(_ENTRIES), Tensor("int64"))
    require(len(groups[0]) == len(groups[-1]) > 0, "needs sets of one rank, 2 or more")
    return _sparse(unknown(_ENTRIES), vector([*map(same, groups[0], groups[-1]), unknown(_WIDTH)]))


@op("DenseToDenseSetOperation")
def dense_sets(a: Tensor, b: Tensor) -> list[Tensor]:
    return _combined_sets(a, b)


@op("DenseToSparseSetOperation")
def mixed_sets(a: Tensor, indices: Tensor, values: Tensor, sizes: Tensor) -> list[Tensor]:
    return _combined_sets(a, _dense(indices, sizes))


@op("SparseToSparseSetOperation")
def sparse_sets(*inputs: Tensor) -> list[Tensor]:
    a, _, a_sizes, b, _, b_sizes = inputs
    return _combined_sets(_dense(a, a_sizes), _dense(b, b_sizes))


@op("SetSize")
def set_size(indices: Tensor, values: Tensor, sizes: Tensor) -> Tensor:
    return Tensor("int32", _dense(indices, sizes).shape[:-1])


@op("EditDistance")
def edit_distance(*inputs: Tensor) -> Tensor:
    """The last axis holds each sequence."""
    a, _, a_sizes, b, _, b_sizes = inputs
    first = _dense(a, a_sizes).shape
    return Tensor("float32", tuple(map(larger, first[:-1], _dense(b, b_sizes).unpack(len(first)))))


def counts_by_row(rows: Shape) -> list[Tensor]:
    """How often each value occurs, as a sparse tensor."""
    return _sparse(unknown(_ENTRIES), vector([*rows, unknown(_WIDTH)]))


@op("DenseCountSparseOutput")
def count_dense(x: Tensor, weights: Tensor) -> list[Tensor]:
    return counts_by_row(x.shape[:-1])


@op("SparseCountSparseOutput")
def count_sparse(indices: Tensor, values: Tensor, sizes: Tensor, weights: Tensor) -> list[Tensor]:
    return counts_by_row(_dense(indices, sizes).shape[:-1][:1])


@op("SerializeSparse")
def serialize(indices: Tensor, values: Tensor, sizes: Tensor) -> Tensor:
    return Tensor(None, (3,))


@op("SerializeManySparse")
def serialize_rows(indices: Tensor, values: Tensor, sizes: Tensor) -> Tensor:
    return Tensor(None, (_first_size(sizes), 3))


@op("AddManySparseToTensorsMap")
def store_rows(indices: Tensor, values: Tensor, sizes: Tensor) -> Tensor:
    return Tensor("int64", (_first_size(sizes),))


@op("DeserializeSparse", "DeserializeManySparse", "TakeManySparseFromTensorsMap")
@op("CSRSparseMatrixToSparseTensor")
def restore(stored: Tensor) -> list[Tensor]:
    return _sparse(unknown(_ENTRIES), Tensor("int64", (unknown("its rank depends on the data"),)))


@op("AddSparseToTensorsMap", "DenseToCSRSparseMatrix", "SparseTensorToCSRSparseMatrix")
@op("SparseMatrixAdd", "SparseMatrixMul", "SparseMatrixSoftmax", "SparseMatrixSoftmaxGrad")
@op("SparseMatrixSparseCholesky", "SparseMatrixSparseMatMul", "SparseMatrixTranspose")
@op("SparseMatrixZeros")
def handle(*inputs: Tensor) -> Tensor:
    """A compressed matrix is one opaque value, whose dense shape is not followed."""
    return Tensor(None, ())


@op("CSRSparseMatrixToDense", "SparseMatrixNNZ", "SparseMatrixOrderingAMD")
def of_compressed(matrix: Tensor) -> Tensor:
    return Tensor()


@op("CSRSparseMatrixComponents")
def components(matrix: Tensor, index: Tensor) -> list[Tensor]:
    ends, count = unknown("the rows of a compressed matrix are not known", 1), unknown(_ENTRIES)
    return [Tensor(None, (size,)) for size in (ends, count, count)]


@op("SparseMatrixMatMul")
def compressed_times_dense(
    matrix: Tensor, x: Tensor, *, transpose_b: bool, adjoint_b: bool, transpose_output: bool
) -> Tensor:
    rows = unknown("the rows of a compressed matrix are not known")
    columns = x.shape[x.axis(-2 if transpose_b or adjoint_b else -1)]
    batch = [choose(size >= 2, size, unknown("its batch may broadcast")) for size in x.shape[:-2]]
    return x.reshaped(*batch, *(rows, columns)[:: -1 if transpose_output else 1])
