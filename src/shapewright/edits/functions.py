"""The functions of single elements that edits know by name, in NumPy."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = "np.ndarray[Any, Any]"


def _divide(a: Array, b: Array) -> Any:
    return a / b if np.asarray(a).dtype.kind == "f" else np.trunc(a / b).astype(a.dtype)


def _dequantize(x: Array, scale: Array, zero: Any = 0) -> Any:
    return (x.astype(np.float64) - zero) * scale


# Those that a format must be able to build. Integers are divided only where neither is negative.
BUILT: dict[str, Callable[..., Any]] = {
    **{name: getattr(np, name) for name in ("add", "subtract", "multiply", "minimum", "maximum")},
    **{name: getattr(np, name) for name in ("less", "equal", "where", "absolute", "floor")},
    **{name: getattr(np, name) for name in ("sin", "cos", "exp", "log", "sqrt", "power")},
    "divide": _divide,
}
FUNCTIONS: dict[str, Callable[..., Any]] = {
    **BUILT,
    **{name: getattr(np, name) for name in ("less_equal", "greater", "greater_equal", "not_equal")},
    **{name: getattr(np, name) for name in ("negative", "square", "reciprocal", "tanh", "mod")},
    **{name: getattr(np, name) for name in ("logical_and", "logical_or", "logical_not")},
    "floor_divide": np.floor_divide,
    "cast": np.asarray,
    "clip": np.clip,  # described so only with both limits
    "dequantize": _dequantize,
    "erf": np.vectorize(math.erf, otypes=[float]),
    "erfc": np.vectorize(math.erfc, otypes=[float]),
    "relu": lambda x: np.maximum(x, 0),
    "relu6": lambda x: np.clip(x, 0, 6),
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "softplus": lambda x: np.logaddexp(x, 0),
    "squared_difference": lambda a, b: (a - b) ** 2,
}
COMPARISONS = ("less", "less_equal", "greater", "greater_equal", "equal", "not_equal")
FLOAT_BYTES = {"float16": 2, "bfloat16": 2, "float32": 4, "float64": 8}


def floats_in(raw: bytes | None, dtype: str, count: int) -> Array | None:
    """Little-endian floats, if `raw` has so many. bfloat16 comes as float32."""
    if raw is None or len(raw) != count * FLOAT_BYTES[dtype]:
        return None
    if dtype == "bfloat16":
        return np.asarray(np.frombuffer(raw, "<u2").astype("uint32") << 16).view("float32")
    return np.frombuffer(raw, f"<f{FLOAT_BYTES[dtype]}")
