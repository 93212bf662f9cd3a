"""Tells how two results of a run differ."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np


def form_of(value: Any) -> str:
    """All of a result but its elements: `float32[3, 4]`, or such forms in a list or a map."""
    if isinstance(value, list):
        return f"[{', '.join(map(form_of, value))}]"
    if isinstance(value, dict):
        return str({key: form_of(value[key]) for key in sorted(value)})
    array = np.asarray(value)
    return f"{'string' if array.dtype.kind in 'OSU' else array.dtype}{list(array.shape)}"


def difference(found: Any, wanted: Any) -> tuple[float, float]:
    """The largest difference, and the largest magnitude that it may be measured against."""
    if form_of(found) != form_of(wanted):
        return np.inf, 0
    parts = [_difference(a, b) for a, b in zip(_arrays(found), _arrays(wanted), strict=True)]
    largest, scale = np.max([(0, 0), *parts], axis=0)
    return float(largest), float(scale)


def _arrays(value: Any) -> Iterator[Any]:
    if isinstance(value, list | dict):
        for item in value if isinstance(value, list) else map(value.get, sorted(value)):
            yield from _arrays(item)
    else:
        yield np.asarray(value)


def _difference(a: Any, b: Any) -> tuple[float, float]:
    if a.dtype.kind not in "fciub":
        return 0 if np.array_equal(a, b) else np.inf, 0
    differs = (a != b) & ~(np.isnan(a) & np.isnan(b))
    largest = np.abs(a[differs].astype(complex) - b[differs]).max(initial=0)
    scale = np.abs(b[np.isfinite(b)]).max(initial=0) if b.dtype.kind in "fc" else 0
    return float(np.nan_to_num(largest, nan=np.inf, posinf=np.inf)), float(scale)
