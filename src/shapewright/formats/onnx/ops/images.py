"""Operators that resize, sample or search images."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial, reduce

from shapewright.algebra import Expr, Size, all_of, any_of, equal
from shapewright.formats.onnx.ops import op
from shapewright.formats.onnx.ops.window_attributes import sizes_of
from shapewright.graph.axes import along, independent
from shapewright.graph.records import DEPARTURE
from shapewright.graph.scope import (
    choose,
    current,
    departs,
    larger,
    proves,
    require,
    same,
    smaller,
    unknown,
)
from shapewright.graph.tensor import Element, Shape, Tensor, unknown_dims, vector
from shapewright.rules import floats
from shapewright.rules.indexing import fixed
from shapewright.rules.reshaping import distinct_axes

_PICKS = {"not_larger": "min", "not_smaller": "max"}
_CHANNELS = {"RGB": 3, "BGR": 3, "Grayscale": 1}
_NO_LIMIT = 2**31 - 1  # leaving out so large a limit keeps a bound true, and short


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
    mode: str = "nearest",
) -> Tensor:
    given = [t for t in (scales, sizes) if t is not None and 0 not in (t.dims or ())]
    require(bool(given), "has neither scales nor sizes")
    if len(given) == 2:
        given = [t for t in given if t.dims is not None and isinstance(t.size, int)]
        require(len(given) < 2, "has both scales and sizes")
    if not given:
        return x.reshaped(*unknown_dims(x.rank, "either its scales or its sizes may be empty"))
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
    elif keep_aspect_ratio_policy != "stretch" and min(axes, default=0) < 0:
        new = _sized_from_front(old, entries.sizes(0), axes, keep_aspect_ratio_policy)
    else:
        new = _sized(old, entries.sizes(0), keep_aspect_ratio_policy)
    resized = dict(zip(chosen, new, strict=True))
    shape = [resized.get(axis, size) for axis, size in enumerate(x.shape)]
    if target is sizes and mode != "nearest":
        _require_only_spatial(x.shape, shape)
    if coordinate_transformation_mode != "tf_crop_and_resize":
        independent(size for size, after in zip(x.shape, shape, strict=True) if size == after)
    return x.reshaped(*shape)


def _require_only_spatial(old: Shape, new: Sequence[Size]) -> None:
    """onnxruntime interpolates neither a batch nor channels, which come last or second."""
    if len(old) in (4, 5):
        same(old[0], new[0], "cannot interpolate a batch of {} to {}")
        are_last = equal(old[3], new[3]) if len(old) == 4 else False
        template = "cannot interpolate {} channels to {}"
        require(any_of(equal(old[1], new[1]), are_last), template, old[1], new[1])


def _scaled(size: Size, scale: Element) -> Size:
    if isinstance(scale, int | float):
        require(scale > 0, "has a scale of {}", scale)
        if scale == 1 and isinstance(size, Expr):
            return size
    elif scale is not None and (sign := floats.difference(scale, 0.0)) is not None:
        require(sign >= 1, "has a scale of {}", scale)
    found = floats.scaled(size, scale)
    if found is None:
        return unknown("its scales depend on the data")
    if isinstance(size, int) and isinstance(scale, float):
        return departs(found, int(size * scale), "scaling in float32")
    return found


def _sized(old: Sequence[Size], wanted: Shape, policy: str) -> Shape:
    if policy == "stretch":
        for size, new in zip(old, wanted, strict=True):
            is_possible = any_of(all_of(size >= 1, new >= 1), all_of(size <= 0, new <= 0))
            require(is_possible, "cannot resize {} to {}", size, new)
        return wanted
    require(policy in _PICKS, "has an unknown keep_aspect_ratio_policy {!r}", policy)
    pairs = list(zip(old, wanted, strict=True))
    for size, new in pairs:
        is_positive = new >= 1 if policy == "not_larger" else True
        is_possible = any_of(all_of(size >= 1, is_positive), all_of(size <= 0, equal(new, 0)))
        require(is_possible, "cannot resize {} to {}", size, new)
    if policy == "not_smaller":  # the largest scale counts, and only it must be above 0
        grows = any_of(*(any_of(size <= 0, new >= 1) for size, new in pairs))
        require(grows, "cannot resize {} to {}", *pairs[-1])
    if len(old) < 2:
        return wanted
    # An empty axis counts as a scale of 1.
    ratios = (_float32("/", choose(size >= 1, new, 1), larger(size, 1)) for size, new in pairs)
    scale = reduce(partial(_float32, _PICKS[policy]), ratios)
    return tuple(_nearest(_float32("*", size, scale)) for size in old)


def _sized_from_front(
    old: Sequence[Size], wanted: Shape, axes: Sequence[int], policy: str
) -> Shape:
    """Where it keeps the aspect ratio, onnxruntime passes over an axis counted from the back."""
    current().remark(DEPARTURE, "a negative axis keeps its size; the specification resizes it")
    front = [at for at, axis in enumerate(axes) if axis >= 0]
    if not front:
        return tuple(old)
    sized = _sized([old[at] for at in front], tuple(wanted[at] for at in front), policy)
    resized = dict(zip(front, sized, strict=True))
    return tuple(resized.get(at, size) for at, size in enumerate(old))


def _float32(operation: str, *operands: Element) -> Element:
    reals: list[Element] = [None if x is None else floats.cast(x, 32) for x in operands]
    return None if None in reals else floats.calculate(operation, 32, *reals)


def _nearest(value: Element) -> Size:
    """Halves round up."""
    wide = None if value is None else floats.cast(value, 64)
    raised = None if wide is None else floats.calculate("+", 64, wide, 0.5)
    found = None if raised is None else floats.to_integer(raised, "floor")
    return unknown("it keeps the aspect ratio") if found is None else found


@op("Resize")
@op("Upsample", since=7)
def upsample(x: Tensor, scales: Tensor) -> Tensor:
    return resize(x, None, scales)


@op("Upsample")
def upsample_image(x: Tensor, *, height_scale: float, width_scale: float) -> Tensor:
    return resize(x, None, vector((1.0, 1.0, height_scale, width_scale), "float32"))


@op("AffineGrid")
def affine_grid(theta: Tensor, size: Tensor) -> Tensor:
    count, rows, columns = theta.unpack(3)
    rank = rows + 2 if isinstance(rows, int) else fixed(size.size)
    require(rank in (4, 5), "makes a grid for rank 4 or 5, not {}", rank)
    batch, _, *sizes = sizes_of(size, rank)
    same(count, batch, "has {} matrices for a batch of {}")
    same(rows, rank - 2, "has a matrix of {} rows, and needs {}")
    same(columns, rank - 1, "has a matrix of {} columns, and needs {}")
    for length in sizes:
        require(length >= 1, "is given a size of {}", length)
    independent([count])
    return theta.reshaped(batch, *sizes, rank - 2)


@op("GridSample")
def grid_sample(x: Tensor, grid: Tensor) -> Tensor:
    rank = grid.rank if x.dims is None else x.rank
    require(rank >= 3, "needs an input of rank 3 or more, not {}", rank)
    batch, channels, *image = x.unpack(rank)
    grids, *sizes, coordinates = grid.unpack(rank)
    same(coordinates, rank - 2, "has {} coordinates for {} axes")
    is_empty = any_of(*(size <= 0 for size in (batch, channels, *sizes)))
    for size in image:
        require(any_of(size >= 1, is_empty), "cannot sample a size of {}", size)
    along(batch, grids)
    independent([channels, *sizes])
    return x.reshaped(same(batch, grids, "has {} images and {} grids"), channels, *sizes)


@op("RoiAlign")
def roi_align(
    x: Tensor, rois: Tensor, batch_indices: Tensor, *, output_height: int = 1, output_width: int = 1
) -> Tensor:
    channels = x.unpack(4)[1]
    (regions, corners), (indices,) = rois.unpack(2), batch_indices.unpack(1)
    same(corners, 4, "has regions of {} numbers, and needs {}")
    along(regions, indices)
    independent([channels])
    count = same(regions, indices, "has {} regions and {} batch indices")
    return x.reshaped(count, channels, output_height, output_width)


@op("MaxRoiPool")
def max_roi_pool(x: Tensor, rois: Tensor, *, pooled_shape: tuple[int, ...]) -> Tensor:
    channels = x.unpack(4)[1]
    regions, numbers = rois.unpack(2)
    same(numbers, 5, "has regions of {} numbers, and needs {}")
    same(len(pooled_shape), 2, "has {} pooled sizes, and needs {}")
    independent([regions, channels])
    return x.reshaped(regions, channels, *pooled_shape)


@op("NonMaxSuppression")
def non_max_suppression(
    boxes: Tensor,
    scores: Tensor,
    most_per_class: Tensor | None = None,
    iou_threshold: Tensor | None = None,
    score_threshold: Tensor | None = None,
) -> Tensor:
    (batch, count, corners), (scored_batch, classes, scored) = boxes.unpack(3), scores.unpack(3)
    batch = same(batch, scored_batch, "has boxes for {} images and scores for {}")
    count = same(count, scored, "has {} boxes and {} scores")
    same(corners, 4, "has boxes of {} numbers, and needs {}")
    limit = 0 if most_per_class is None else most_per_class.uniform
    if isinstance(limit, int | Expr) and not proves(limit >= _NO_LIMIT):
        count = smaller(count, larger(limit, 0))
    kept = unknown("it counts the boxes that are kept", high=batch * classes * count)
    return Tensor("int64", (kept, 3))


@op("ImageDecoder")
def image_decoder(encoded: Tensor, *, pixel_format: str = "RGB") -> Tensor:
    require(pixel_format in _CHANNELS, "has an unknown pixel_format {!r}", pixel_format)
    return Tensor("uint8", (*unknown_dims(2, "it decodes an image"), _CHANNELS[pixel_format]))
