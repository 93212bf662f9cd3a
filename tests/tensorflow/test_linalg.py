"""Einstein summation, diagonals, factors and solutions, against TensorFlow."""

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from support.onnx_models import fed, grid
from support.tf_graphs import check, graph, veiled

raw = tf.raw_ops
SIZES = grid(b=[1, 2], n=[1, 2, 4], m=[1, 2, 3])


def regular(*shape, dtype="float32"):
    """Matrices that every factorisation accepts."""
    return fed(*shape, dtype=dtype, data=lambda dims, _: np.ones(dims) + 9 * np.eye(*dims[-2:]))


MATRICES, SQUARES = regular("b", "n", "m"), regular("b", "n", "n")

OF_MATRICES = {
    "diag": lambda x: raw.Diag(diagonal=x),
    "diag_part": lambda x: raw.DiagPart(input=x[0]),
    "matrix_diag": lambda x: [raw.MatrixDiag(diagonal=x), tf.linalg.diag(x, k=-2)],
    "matrix_diag_part": lambda x: raw.MatrixDiagPart(input=x),
    "set_diag": lambda x: raw.MatrixSetDiag(input=x, diagonal=x[:, 0]),
    "band_part": lambda x: tf.linalg.band_part(x, 2, -1),
    "band_part_above": lambda x: tf.linalg.band_part(x, 0, tf.shape(x)[1]),
    "cholesky": lambda x: raw.Cholesky(input=x),
    "cholesky_gradient": lambda x: raw.CholeskyGrad(l=x, grad=x),
    "inverse": lambda x: raw.MatrixInverse(input=x),
    "square_root": lambda x: raw.MatrixSquareRoot(input=x),
    "logarithm": lambda x: raw.MatrixLogarithm(input=tf.cast(x, "complex64")),
    "determinant": lambda x: [raw.MatrixDeterminant(input=x), *tf.linalg.slogdet(x)],
    "lu": lambda x: raw.Lu(input=x),
    "eig": lambda x: [raw.Eig(input=x, Tout="complex64", compute_v=v) for v in (True, False)],
    "eigh": lambda x: [raw.SelfAdjointEigV2(input=x, compute_v=v) for v in (True, False)],
    "qr": lambda x: [raw.Qr(input=x, full_matrices=full) for full in (True, False)],
    "svd": lambda x: [raw.Svd(input=x, full_matrices=full) for full in (True, False)],
    "singular_values": lambda x: raw.Svd(input=x, compute_uv=False),
}

SOLVERS = {
    "general": (tf.linalg.solve, SQUARES),
    "triangular": (tf.linalg.triangular_solve, SQUARES),
    "banded": (lambda a, b: raw.BandedTriangularSolve(matrix=a, rhs=b), regular("b", 1, "n")),
    "least_squares": (
        lambda a, b: raw.MatrixSolveLs(matrix=a, rhs=b, l2_regularizer=1.0, fast=False),
        regular("b", "n", 3),
    ),
    "tridiagonal": (lambda a, b: raw.TridiagonalSolve(diagonals=a, rhs=b), regular("b", 3, "n")),
    "tridiagonal_product": (
        lambda a, b: raw.TridiagonalMatMul(superdiag=a, maindiag=a, subdiag=a, rhs=b),
        regular("b", 1, "n"),
    ),
}

EQUATIONS = {
    "bij,bjk->bik": [("b", "n", "m"), (2, "n", 3)],
    "...ij,...kj->...ik": [("b", 3, "m"), (4, "n", 5, "m")],
    "a...,a->...": [("n", "b", 2), ("m",)],
    "bii->ib": [("b", "n", "m")],
    "i,jk->kji": [("n",), ("m", "b")],
    "ijk->": [("b", "n", "m")],
}

BANDS = [0, 1, -2, [1], (-1, 1), (1, 2), (-3, -1), (2, 2)]


@pytest.mark.parametrize("name", OF_MATRICES)
def test_operator(name):
    check(graph(OF_MATRICES[name], MATRICES), SIZES)


@pytest.mark.parametrize("name", OF_MATRICES)
def test_operator_on_empty_matrices(name):
    check(graph(lambda x: OF_MATRICES[name](x[:, 1:, 1:]), MATRICES), SIZES)


@pytest.mark.parametrize("name", SOLVERS)
def test_solver(name):
    solver, matrix = SOLVERS[name]
    built = graph(lambda a, b: solver(a, b[..., 1:]), matrix, fed(2, "m", "k"))
    check(built, grid(b=[1, 2, 3], n=[1, 3], m=[1, 3], k=[1, 3]))


@pytest.mark.parametrize("equation", EQUATIONS)
def test_einsum(equation):
    operands = [fed(*shape) for shape in EQUATIONS[equation]]
    check(graph(lambda *xs: raw.Einsum(inputs=xs, equation=equation), *operands), SIZES)


@pytest.mark.parametrize("k", BANDS, ids=str)
def test_band_is_taken_and_put_back(k):
    def write(x):
        band = veiled(tf.linalg.diag_part(x, k=k))
        return [band, tf.linalg.set_diag(x, band, k=k), tf.linalg.diag(band, k=k)]

    check(graph(write, MATRICES), SIZES)


@pytest.mark.parametrize(("rows", "columns"), [(4, -1), (-1, 4), (4, 5), (-1, -1)])
@pytest.mark.parametrize("k", [1, (-2, -1)], ids=str)
def test_diagonals_in_a_matrix_of_a_given_size(k, rows, columns):
    def write(x):
        return tf.linalg.diag(veiled(x), k=k, num_rows=rows, num_cols=columns)

    check(graph(write, fed("n", "m")), grid(n=[1, 2], m=range(1, 6)))


def test_einsum_takes_an_empty_summed_axis_for_any_other():
    def write(x, y):
        return tf.raw_ops.Einsum(inputs=[x[:, 2:], y], equation="ij,jk->ik")

    check(graph(write, fed(2, "n"), fed(3, 2)), [{"n": n} for n in range(1, 7)])
