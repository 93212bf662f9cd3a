"""Einstein summation, diagonals, and the factors and solutions of batches of matrices."""

from __future__ import annotations

from shapewright.algebra import Size, all_of, any_of, equal
from shapewright.formats.tensorflow.ops import op
from shapewright.formats.tensorflow.ops.math import one_shape
from shapewright.graph.axes import independent
from shapewright.graph.scope import (
    UnknowableError,
    choose,
    larger,
    proves,
    require,
    same,
    smaller,
)
from shapewright.graph.tensor import Shape, Tensor
from shapewright.rules.einsum import einsum
from shapewright.rules.elementwise import broadcast_in_parallel

_UNUSED = Tensor(None, ())  # an output that an attribute turns off
_OTHER_ROWS = "has {} equations and {} rows on their right side"


@op("Einsum")
def summed_products(first: Tensor, *others: Tensor, equation: str) -> Tensor:
    return einsum(equation, [first, *others], stretches=False)


def _matrices(x: Tensor) -> tuple[Shape, Size, Size]:
    """The batch, the rows and the columns."""
    require(x.rank >= 2, "needs matrices, not rank {}", x.rank)
    return x.shape[:-2], x.shape[-2], x.shape[-1]


def _squares(x: Tensor) -> tuple[Shape, Size]:
    batch, rows, columns = _matrices(x)
    return batch, same(rows, columns, "needs square matrices, not {} by {}")


def _one_batch(*batches: Shape) -> Shape:
    """For the kernels that do not broadcast."""
    return one_shape(*(Tensor(None, batch) for batch in batches))[0].shape


@op("Diag")
def diag(x: Tensor) -> Tensor:
    require(x.rank >= 1, "cannot make a diagonal of a scalar")
    return x.reshaped(*x.shape, *x.shape)


@op("DiagPart")
def diag_part(x: Tensor) -> Tensor:
    half, odd = divmod(x.rank, 2)
    require(not odd, "needs an even rank, not {}", x.rank)
    pairs = zip(x.shape[:half], x.shape[half:], strict=True)
    return x.reshaped(*(same(*pair, "takes the diagonal of {} by {}") for pair in pairs))


def _band(k: Tensor | None) -> tuple[Size, Size]:
    """The lowest and the highest diagonal."""
    ends = (0,) if k is None else k.sizes()
    require(len(ends) in (1, 2), "needs one or two diagonals, not {}", len(ends))
    require(ends[0] <= ends[-1], "has a band from diagonal {} down to {}", ends[0], ends[-1])
    return ends[0], ends[-1]


def _band_axis(low: Size, high: Size) -> Shape:
    """The axis that counts the diagonals. A single diagonal has none."""
    if proves(equal(low, high)):
        return ()
    if proves(low < high):
        return (high - low + 1,)
    raise UnknowableError("its rank depends on how many diagonals it is given")


def _packed(rows: Size, columns: Size, k: Tensor | None) -> Shape:
    """The shape that holds a band of one matrix."""
    low, high = _band(k)
    for end in (low, high):
        inside = any_of(equal(end, 0), all_of(-rows < end, end < columns))
        require(inside, "has no diagonal {} in a matrix of {} by {}", end, rows, columns)
    return *_band_axis(low, high), smaller(rows + smaller(high, 0), columns - larger(low, 0))


@op("MatrixDiagPart", "MatrixDiagPartV2", "MatrixDiagPartV3", "BatchMatrixDiagPart")
def matrix_diag_part(x: Tensor, k: Tensor | None = None, fill: Tensor | None = None) -> Tensor:
    batch, rows, columns = _matrices(x)
    independent(batch)
    return x.reshaped(*batch, *_packed(rows, columns, k))


@op("MatrixSetDiag", "MatrixSetDiagV2", "MatrixSetDiagV3", "BatchMatrixSetDiag")
def matrix_set_diag(x: Tensor, diagonals: Tensor, k: Tensor | None = None) -> Tensor:
    if x.dims is None or diagonals.dims is None or (k is not None and not k.is_constant):
        return x.alike()
    batch, rows, columns = _matrices(x)
    band = _packed(rows, columns, k)
    given = diagonals.unpack(len(batch) + len(band))
    for pair in zip(given[len(batch) :], band, strict=True):
        same(*pair, "is given diagonals of size {} where it needs {}")
    return x.reshaped(*_one_batch(batch, given[: len(batch)]), rows, columns)


@op("MatrixDiag", "MatrixDiagV2", "MatrixDiagV3", "BatchMatrixDiag")
def matrix_diag(
    x: Tensor,
    k: Tensor | None = None,
    height: Tensor | None = None,
    width: Tensor | None = None,
    fill: Tensor | None = None,
) -> Tensor:
    """A height or width of -1 is the least that will do; with both, the matrix is square."""
    low, high = _band(k)
    counted = _band_axis(low, high)
    first = x.axis(-1 - len(counted))
    for pair in zip(x.shape[first:], counted, strict=False):
        same(*pair, "is given {} diagonals for a band of {}")
    least = x.shape[-1] - smaller(high, 0), x.shape[-1] + larger(low, 0)
    asked = [-1 if size is None else size.scalar(-1) for size in (height, width)]
    is_square = all_of(*(equal(size, -1) for size in asked))
    sizes = [
        choose(equal(size, -1), choose(is_square, larger(*least), own), size)
        for size, own in zip(asked, least, strict=True)
    ]
    template = "cannot fit diagonals of length {} to a matrix of {} by {}"
    for size, own in zip(sizes, least, strict=True):
        require(size >= own, template, x.shape[-1], *sizes)
    require(any_of(*map(equal, sizes, least)), template, x.shape[-1], *sizes)
    independent(x.shape[:first])
    return x.reshaped(*x.shape[:first], *sizes)


@op("MatrixBandPart", "BatchMatrixBandPart")
def band_part(x: Tensor, below: Tensor, above: Tensor) -> Tensor:
    if x.dims is not None:
        batch, *sizes = _matrices(x)
        independent(batch)
        for count, size in zip((below.uniform, above.uniform), sizes, strict=True):
            if count is not None:
                require(count <= size, "keeps {} diagonals on a side of {}", count, size)
    return x.alike()


@op("Cholesky", "MatrixInverse", "MatrixExponential", "MatrixLogarithm", "MatrixSquareRoot")
@op("BatchCholesky", "BatchMatrixInverse")
def function_of_squares(x: Tensor) -> Tensor:
    batch, size = _squares(x)
    independent(batch)
    return x.reshaped(*batch, size, size)


@op("CholeskyGrad", "BatchCholeskyGrad")
def cholesky_gradient(factor: Tensor, gradient: Tensor) -> Tensor:
    (batch, size), (other, count) = _squares(factor), _squares(gradient)
    size = same(size, count)
    return factor.reshaped(*_one_batch(batch, other), size, size)


@op("MatrixDeterminant", "LogMatrixDeterminant", "BatchMatrixDeterminant")
def determinant(x: Tensor, *, output_count: int) -> list[Tensor]:
    return [x.reshaped(*function_of_squares(x).shape[:-2])] * output_count


@op("Lu")
def lu(x: Tensor) -> list[Tensor]:
    factors = function_of_squares(x)
    return [factors, Tensor(None, factors.shape[:-1])]


@op("Eig", "SelfAdjointEigV2", "BatchSelfAdjointEigV2")
def eigenvalues(x: Tensor, *, compute_v: bool) -> list[Tensor]:
    vectors = function_of_squares(x)
    return [x.reshaped(*vectors.shape[:-1]), vectors if compute_v else _UNUSED]


@op("SelfAdjointEig", "BatchSelfAdjointEig")
def eigenvalues_above_vectors(x: Tensor) -> Tensor:
    *batch, size, _ = function_of_squares(x).shape
    return x.reshaped(*batch, size + 1, size)


@op("Qr")
def qr(x: Tensor, *, full_matrices: bool) -> list[Tensor]:
    batch, rows, columns = _matrices(x)
    independent(batch)
    inner = rows if full_matrices else smaller(rows, columns)
    return [x.reshaped(*batch, rows, inner), x.reshaped(*batch, inner, columns)]


@op("Svd", "BatchSvd")
def svd(x: Tensor, *, compute_uv: bool, full_matrices: bool) -> list[Tensor]:
    batch, *sizes = _matrices(x)
    independent(batch)
    count = smaller(*sizes)
    bases = [x.reshaped(*batch, size, size if full_matrices else count) for size in sizes]
    return [x.reshaped(*batch, count), *(bases if compute_uv else [_UNUSED] * 2)]


def _right_side(x: Tensor, equations: Size) -> tuple[Shape, Size, Size]:
    batch, rows, count = _matrices(x)
    independent([count])
    return batch, same(equations, rows, _OTHER_ROWS), count


@op("MatrixSolve", "BatchMatrixSolve")
def solve(matrix: Tensor, right: Tensor) -> Tensor:
    batch, size = _squares(matrix)
    other, *sizes = _right_side(right, size)
    return right.reshaped(*_one_batch(batch, other), *sizes)


@op("MatrixSolveLs", "BatchMatrixSolveLs")
def least_squares(matrix: Tensor, right: Tensor, regularizer: Tensor) -> Tensor:
    batch, rows, columns = _matrices(matrix)
    other, _, count = _right_side(right, rows)
    return right.reshaped(*_one_batch(batch, other), columns, count)


@op("MatrixTriangularSolve", "BatchMatrixTriangularSolve")
def triangular_solve(matrix: Tensor, right: Tensor) -> Tensor:
    batch, size = _squares(matrix)
    other, *sizes = _right_side(right, size)
    return right.reshaped(*broadcast_in_parallel(batch, other), *sizes)


@op("BandedTriangularSolve")
def banded_solve(bands: Tensor, right: Tensor) -> Tensor:
    batch, _, size = _matrices(bands)
    other, *sizes = _right_side(right, size)
    for own in (*bands.shape, *right.shape):
        require(own >= 1, "cannot solve an empty system")
    return right.reshaped(*broadcast_in_parallel(batch, other), *sizes)


@op("TridiagonalSolve")
def tridiagonal_solve(diagonals: Tensor, right: Tensor) -> Tensor:
    batch, count, size = _matrices(diagonals)
    same(count, 3, "needs {1} diagonals, not {0}")
    other, *sizes = _right_side(right, size)
    return right.reshaped(*_one_batch(batch, other), *sizes)


@op("TridiagonalMatMul")
def tridiagonal_product(upper: Tensor, main: Tensor, lower: Tensor, right: Tensor) -> Tensor:
    batches, counts, lengths = zip(*map(_matrices, (upper, main, lower)), strict=True)
    batch, rows, columns = _matrices(right)
    for count, length in zip(counts, lengths, strict=True):
        same(count, 1, "needs each diagonal in {1} row, not {0}")
        rows = same(length, rows, "multiplies {} columns with {} rows")
    independent([columns])
    return right.reshaped(*_one_batch(*batches, batch), rows, columns)
