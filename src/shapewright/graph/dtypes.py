"""Element types, by NumPy's names."""

from __future__ import annotations

INTEGER_RANGES = {
    **{f"int{bits}": (-(1 << bits - 1), (1 << bits - 1) - 1) for bits in (8, 16, 32, 64)},
    **{f"uint{bits}": (0, (1 << bits) - 1) for bits in (8, 16, 32, 64)},
    "bool": (0, 1),
}
FLOAT_BITS = {"float32": 32, "float64": 64}  # the floats whose arithmetic is followed
