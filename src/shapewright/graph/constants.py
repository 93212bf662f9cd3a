"""Which constants are read, and what is kept of them."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod

from shapewright.graph.tensor import MAX_CONTENTS, Tensor

STRUCT_CODES = {
    "float32": "f",
    "float64": "d",
    "bool": "?",
    "int64": "q",
    "int32": "i",
    "int16": "h",
    "int8": "b",
    "uint64": "Q",
    "uint32": "I",
    "uint16": "H",
    "uint8": "B",
}

_MAX_FLOATS = 16  # scales and limits are short; more would only read biases
_MAX_SPANNED = 4096  # indices whose least and greatest are looked for


def is_worth_reading(dtype: str, count: int) -> bool:
    if dtype in ("int32", "int64"):
        return count <= _MAX_SPANNED
    return count <= (_MAX_FLOATS if dtype.startswith("float") else MAX_CONTENTS)


def constant(dtype: str, dims: tuple[int, ...], elements: Sequence[float]) -> Tensor:
    """Elements that do not fill the shape are not used."""
    if len(elements) != prod(dims):
        return Tensor(dtype, dims)
    if len(elements) > MAX_CONTENTS:
        return Tensor(dtype, dims, None, (min(elements), max(elements)))
    return Tensor(
        dtype, dims, tuple([int(v != 0) for v in elements] if dtype == "bool" else elements)
    )
