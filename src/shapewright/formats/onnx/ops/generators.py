"""Operators that make a tensor out of attributes and sizes."""

from __future__ import annotations

from shapewright.formats.onnx.dtypes import dtype_of
from shapewright.formats.onnx.ops import op
from shapewright.graph.scope import fail
from shapewright.graph.tensor import Tensor, filled, scalar, vector
from shapewright.rules.elementwise import pointwise
from shapewright.rules.generating import as_shape, counted_range

_FLOAT, _INT32 = 1, 6


@op("Constant")
def constant(
    *,
    value: Tensor | None = None,
    sparse_value: Tensor | None = None,
    value_int: int | None = None,
    value_ints: tuple[int, ...] | None = None,
    value_float: float | None = None,
    value_floats: tuple[float, ...] | None = None,
    value_string: str | None = None,
    value_strings: tuple[str, ...] | None = None,
) -> Tensor:
    if tensor := value or sparse_value:
        return tensor
    for dtype, one, many in (
        ("int64", value_int, value_ints),
        ("float32", value_float, value_floats),
    ):
        if one is not None:
            return scalar(one, dtype)
        if many is not None:
            return vector(many, dtype)
    if value_string is None and value_strings is None:
        fail("has no value")
    return Tensor("string", () if value_strings is None else (len(value_strings),))


@op("ConstantOfShape")
def constant_of_shape(shape: Tensor, *, value: Tensor | None = None) -> Tensor:
    value = value or scalar(0.0, "float32")
    return filled(value.dtype, as_shape(shape), value.uniform)


@op("Range")
def count_up(start: Tensor, limit: Tensor, delta: Tensor) -> Tensor:
    return counted_range((start, limit, delta), bits=64)


@op("EyeLike")
def eye_like(x: Tensor, *, dtype: int | None = None) -> Tensor:
    return Tensor(dtype_of(dtype) if dtype else x.dtype, x.unpack(2))


@op("RandomNormal", "RandomUniform")
def random(*, shape: tuple[int, ...], dtype: int = _FLOAT) -> Tensor:
    return Tensor(dtype_of(dtype), shape)


@op("Bernoulli", "RandomNormalLike", "RandomUniformLike")
def random_like(x: Tensor, *, dtype: int | None = None) -> Tensor:
    return pointwise(x, dtype_of(dtype) if dtype else x.dtype)


@op("Multinomial")
def multinomial(x: Tensor, *, dtype: int = _INT32, sample_size: int = 1) -> Tensor:
    return Tensor(dtype_of(dtype), (x.unpack(2)[0], sample_size))
