"""Normalisations, and Dropout."""

from __future__ import annotations

from shapewright.algebra import any_of, equal
from shapewright.formats.onnx.attributes import lacks_kernel
from shapewright.formats.onnx.dtypes import dtype_of
from shapewright.formats.onnx.ops import op
from shapewright.graph.axes import along, independent
from shapewright.graph.scope import current, divide_exactly, require, same
from shapewright.graph.tensor import Tensor
from shapewright.rules.elementwise import broadcast_onto, pointwise
from shapewright.rules.reducing import mixed_along

_PER_CHANNEL = "has {} channels and parameters for {}"


@op("BatchNormalization")
def batch_normalization(
    x: Tensor,
    scale: Tensor,
    bias: Tensor,
    mean: Tensor,
    variance: Tensor,
    *,
    spatial: int = 1,
    training_mode: int = 0,
    output_count: int,
) -> list[Tensor]:
    statistics = [mean.alike()] * 4
    if x.dims is None:
        return [x.alike(), *statistics]
    require(x.rank >= 1, "cannot normalise a scalar")
    features = (x.shape[1:2] if spatial else x.shape[1:]) or (1,)
    parameters = [given.unpack(len(features)) for given in (scale, bias, mean, variance)]
    for size, *lengths in zip(features, *parameters, strict=True):
        for length in lengths:
            same(size, length, _PER_CHANNEL)
        along(size, *lengths)
    if not training_mode and output_count == 1:
        independent((x.shape[0], *x.shape[1 + len(features) :]))
    return [x.alike(), *statistics]


@op("InstanceNormalization")
def instance_normalization(x: Tensor, scale: Tensor, bias: Tensor) -> Tensor:
    require(x.rank >= 3, "needs an input of rank 3 or more, not {}", x.rank)
    batch, channels = x.shape[:2]
    lengths = (*scale.unpack(1), *bias.unpack(1))
    for length in lengths:
        same(channels, length, _PER_CHANNEL)
    # onnxruntime crashes on an empty tensor that a node made, as that has no buffer.
    if (scope := current()).node.inputs[0] not in scope.environment.inputs:
        for size in x.shape[2:]:
            require(any_of(size >= 1, batch * channels <= 0), "cannot normalise a size of {}", size)
    along(batch)
    along(channels, *lengths)
    return x.alike()


@op("GroupNormalization")
def group_normalization(
    x: Tensor, scale: Tensor, bias: Tensor, *, num_groups: int, opset: int
) -> Tensor:
    channels = x.shape[x.axis(1)]
    divide_exactly(channels, num_groups)
    wanted = channels if opset >= 21 else num_groups
    for given in (scale, bias):
        if given.dims is not None:
            fits = any_of(equal(given.size, wanted), equal(given.size, 1), equal(wanted, 1))
            require(fits, "needs {} parameters, not {}", wanted, given.size)
    along(x.shape[0])
    return x.alike()


@op("LayerNormalization")
def layer_normalization(
    x: Tensor, scale: Tensor, bias: Tensor | None = None, *, axis: int = -1, stash_type: int = 1
) -> list[Tensor]:
    statistic = normalize_from(x, axis, scale, bias).retyped(dtype_of(stash_type))
    return [x.alike(), statistic, statistic]


@op("RMSNormalization")
def rms_normalization(x: Tensor, scale: Tensor, *, axis: int = -1) -> Tensor:
    normalize_from(x, axis, scale)
    return x.retyped(scale.dtype or x.dtype)


def normalize_from(x: Tensor, axis: int, *parameters: Tensor | None) -> Tensor:
    """Normalises all the axes from `axis` on. Gives a statistic, such as the mean."""
    if x.dims is None:
        return x.unranked()
    axis = x.axis(axis)
    for size in x.shape[axis:]:
        require(size >= 1, "cannot normalise over a size of {}", size)
    given = [parameter for parameter in parameters if parameter is not None]
    shapes = [parameter.dims for parameter in given if parameter.dims is not None]
    for shape in shapes:
        broadcast_onto(shape, x.shape)
    for at in range(-x.rank, axis - x.rank) if len(shapes) == len(given) else ():
        along(x.shape[at], *(shape[at] for shape in shapes if len(shape) >= -at))
    return x.reshaped(*x.shape[:axis], *(1,) * (x.rank - axis))


@op("LRN")
def local_response_normalization(x: Tensor, *, size: int) -> Tensor:
    require(size > 0, "has a size of {}", size)
    if size % 2 == 0:
        lacks_kernel("an even size")
    return mixed_along(x, [1])


@op("LpNormalization")
def lp_normalization(x: Tensor, *, axis: int = -1) -> Tensor:
    return mixed_along(x, [axis])


@op("MeanVarianceNormalization", since=9)
def mean_variance_normalization(x: Tensor, *, axes: tuple[int, ...] = (0, 2, 3)) -> Tensor:
    if x.dims is None or not axes:
        return x.alike()
    # onnxruntime's kernel ignores the default axes that a lower rank lacks.
    return mixed_along(x, [axis for axis in axes if axis < x.rank])


@op("MeanVarianceNormalization")
def experimental_mean_variance_normalization(x: Tensor) -> Tensor:
    return x.alike()


@op("Dropout")
def dropout(
    x: Tensor, ratio: Tensor | None = None, training_mode: Tensor | None = None, *, opset: int
) -> list[Tensor]:
    return [pointwise(x), x.retyped("bool" if opset >= 10 else x.dtype)]
