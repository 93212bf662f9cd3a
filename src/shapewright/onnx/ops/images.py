"""Operators that resize, sample or search images."""

from __future__ import annotations

from collections.abc import Sequence

from shapewright.algebra import Size, equal
from shapewright.graph.axes import independent
from shapewright.graph.scope import UnknowableError, require, unknown
from shapewright.graph.tensor import Element, Shape, Tensor, unknown_dims, vector
from shapewright.onnx.ops import op
from shapewright.rules import floats
from shapewright.rules.indexing import fixed
from shapewright.rules.reshaping import distinct_axes


@op("Resize", since=11)
def resize(
    x: Tensor,
    roi: Tensor | None = None,
    scales: Tensor | None = None,
    sizes: Tensor | None = None,
    *,
    axes: tuple[int, ...] = (),
    coordinate_transformation_mode: str = "half_pixel",
    keep_aspect_ratio_policy: str = "stretch",
) -> Tensor:
    given = [t for t in (scales, sizes) if t is not None and 0 not in (t.dims or ())]
    require(bool(given), "has neither scales nor sizes")
    if len(given) == 2:
        require(not all(t.values for t in given), "has both scales and sizes")
        raise UnknowableError("either its scales or its sizes must be empty")
    (target,) = given
    if x.dims is None and not axes:
        x = x.reshaped(*x.unpack(fixed(target.size)))
    chosen = distinct_axes(x, axes) if axes else range(x.rank)
    if target.dims is not None:
        count = len(chosen)
        require(equal(target.size, count), "has {} scales or sizes for {} axes", target.size, count)
    entries = target if target.values else target._replace(dims=(len(chosen),))
    old = [x.shape[axis] for axis in chosen]
    if target is scales:
        new = tuple(map(_scaled, old, entries.elements()))
    else:
        new = _sized(old, entries.sizes(0), keep_aspect_ratio_policy)
    resized = dict(zip(chosen, new, strict=True))
    shape = [resized.get(axis, size) for axis, size in enumerate(x.shape)]
    if coordinate_transformation_mode != "tf_crop_and_resize":
        independent(size for size, after in zip(x.shape, shape, strict=True) if size == after)
    return x.reshaped(*shape)


def _scaled(size: Size, scale: Element) -> Size:
    if isinstance(scale, int | float):
        require(scale > 0, "has a scale of {}", scale)
        if scale == 1:
            return size
    found = floats.scaled(size, scale)
    return unknown("its scales rest on the data") if found is None else found


def _sized(old: Sequence[Size], wanted: Shape, policy: str) -> Shape:
    if policy == "stretch" or len(old) == 1:
        return wanted
    return unknown_dims(len(old), "it keeps the aspect ratio")


@op("Resize")
@op("Upsample", since=7)
def upsample(x: Tensor, scales: Tensor) -> Tensor:
    return resize(x, None, scales)


@op("Upsample")
def upsample_image(x: Tensor, *, height_scale: float, width_scale: float) -> Tensor:
    return resize(x, None, vector((1.0, 1.0, height_scale, width_scale), "float32"))
