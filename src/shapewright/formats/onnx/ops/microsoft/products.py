"""Matrix products with a transposition, an activation or a dequantisation fused in."""

from __future__ import annotations

from shapewright.algebra import Size
from shapewright.formats.onnx.dtypes import dtype_of
from shapewright.formats.onnx.ops.math import gemm
from shapewright.formats.onnx.ops.microsoft.common import (
    Omissible,
    contrib,
    dims_of,
    last_axis,
    unmapped,
)
from shapewright.graph.axes import along, independent
from shapewright.graph.scope import require, same
from shapewright.graph.tensor import Tensor
from shapewright.rules.products import matmul

# The attributes keep the names that they have in a file.
# ruff: noqa: N803

contrib("FusedGemm")(gemm)


@contrib("FusedMatMul", "TransposeMatMul", "FusedMatMulActivation")
def fused_matmul(
    a: Tensor,
    b: Tensor,
    *,
    transA: int = 0,
    transB: int = 0,
    transBatchA: int = 0,
    transBatchB: int = 0,
    activation: str = "",
) -> Tensor:
    if transBatchA or transBatchB:
        fits = a.rank == b.rank >= 3
        require(fits, "needs equal ranks of 3 or more, not {} and {}", a.rank, b.rank)
    a, b = (_batch_first(x) if moved else x for x, moved in ((a, transBatchA), (b, transBatchB)))
    if activation.endswith(("Softmax", "Hardmax")):  # these mix the axes of the product
        return unmapped(matmul, a, b, bool(transA), bool(transB))
    return matmul(a, b, bool(transA), bool(transB))


def _batch_first(x: Tensor) -> Tensor:
    rows, *batch, columns = x.shape
    return x.reshaped(*batch, rows, columns)


@contrib("GemmFastGelu")
def gemm_fast_gelu(x: Tensor, weights: Tensor, bias: Omissible = None) -> Tensor:
    return matmul(x, weights)


@contrib("GemmFloat8")
def gemm_float8(
    a: Tensor, b: Tensor, *_others: Omissible, transA: int = 0, transB: int = 0, dtype: int = 1
) -> Tensor:
    return unmapped(gemm, a, b, transA=transA, transB=transB).retyped(dtype_of(dtype))


@contrib("QGemm")
def quantized_gemm(
    a: Tensor,
    a_scale: Tensor,
    a_zero_point: Tensor,
    b: Tensor,
    b_scale: Tensor,
    b_zero_point: Tensor,
    c: Omissible = None,
    y_scale: Omissible = None,
    y_zero_point: Omissible = None,
    *,
    transA: int = 0,
    transB: int = 0,
) -> Tensor:
    result = gemm(a, b, c, transA=transA, transB=transB)
    _along_columns(result, b_scale, b_zero_point)
    return result.retyped("float32" if y_zero_point is None else y_zero_point.dtype)


def _along_columns(result: Tensor, *parameters: Omissible) -> None:
    along(*result.shape[-1:], *(size for x in parameters for size in dims_of(x)[-1:]))


@contrib("MatMulIntegerToFloat")
def matmul_integer_to_float(
    a: Tensor, b: Tensor, a_scale: Tensor, b_scale: Tensor, *others: Omissible
) -> Tensor:
    if all(len(dims_of(x)) < 2 for x in (a_scale, b_scale, *others)):
        result = matmul(a, b)
        _along_columns(result, a_scale, b_scale, *others)
    else:  # scales for each row or each matrix
        result = unmapped(matmul, a, b)
    return result.retyped(a_scale.dtype)


@contrib("DynamicQuantizeMatMul")
def dynamic_quantize_matmul(a: Tensor, b: Tensor, *_others: Omissible) -> Tensor:
    # The scale of `a` depends on all its elements, so no row is computed alone.
    return unmapped(matmul, a, b).retyped(a.dtype)


@contrib("MatMulInteger16")
def matmul_integer16(a: Tensor, b: Tensor) -> Tensor:
    return matmul(a, b).retyped("uint32" if a.dtype == b.dtype == "uint16" else "int32")


@contrib("SparseToDenseMatMul")
def sparse_matmul(a: Tensor, b: Tensor, *, transA: int = 0, transB: int = 0) -> Tensor:
    return gemm(a, b, transA=transA, transB=transB).retyped(b.dtype)


def _projected(a: Tensor, depth: Size, width: Size) -> Tensor:
    """The product with a packed matrix of `depth` rows and `width` columns."""
    rows, columns = last_axis(a)
    same(columns, depth, "multiplies {} columns with {} rows")
    return a.reshaped(*rows, width)


@contrib("MatMulNBits", "MatMulNBitsQLoRA", "MatMulPacked")
def matmul_packed(a: Tensor, *_weights: Omissible, K: int, N: int) -> Tensor:
    independent(a.shape[:-1])
    return _projected(a, K, N)


@contrib("MatMulBnb4")
def matmul_bnb4(a: Tensor, *_weights: Omissible, K: int, N: int, transB: int = 1) -> Tensor:
    return matmul_packed(a, K=K if transB else N, N=N if transB else K)


@contrib("MatMulFpQ4")
def matmul_fp_q4(a: Tensor, b: Tensor, b_shape: Tensor) -> Tensor:
    return matmul(a, a.reshaped(*b_shape.sizes(0)))


@contrib("MatMulBlockQuantizedFp4Weight", "MatMulBlockQuantizedFp8Weight")
def matmul_block_quantized(a: Tensor, b: Tensor, *_others: Omissible) -> Tensor:
    rows, _ = last_axis(a)
    independent(rows)
    return a.reshaped(*rows, b.unpack(2)[0])


@contrib("MatMulNBitsMlp")
def gated_projection(
    a: Tensor, skip: Omissible = None, *_weights: Omissible, K: int, N: int
) -> list[Tensor]:
    return [_projected(a, K, N), a.alike()]


@contrib("MatMulNBitsQkv")
def attention_projections(
    a: Tensor, skip: Omissible = None, *_weights: Omissible, K: int, Nq: int, Nkv: int
) -> list[Tensor]:
    return [*(_projected(a, K, width) for width in (Nq, Nkv, Nkv)), a.alike()]
