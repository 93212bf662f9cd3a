"""Activations, biases, normalisation, losses and what samples or decodes classes."""

from __future__ import annotations

from shapewright.algebra import Size
from shapewright.formats.tensorflow.ops import op
from shapewright.formats.tensorflow.ops.layouts import has_channels_first, require_shape, with_range
from shapewright.formats.tensorflow.ops.math import one_shape
from shapewright.graph.axes import along, independent
from shapewright.graph.dtypes import INTEGER_RANGES
from shapewright.graph.scope import require, same, unknown
from shapewright.graph.tensor import Shape, Tensor, scalar, vector
from shapewright.rules import arithmetic
from shapewright.rules.elementwise import (
    broadcast_in_parallel,
    broadcast_shapes,
    elementwise,
    pointwise,
)
from shapewright.rules.indexing import require_within
from shapewright.rules.reducing import mixed_along
from shapewright.rules.reshaping import replaced


@op("Elu", "LeakyRelu", "Relu6", "Selu", "Softplus", "Softsign")
def activation(x: Tensor) -> Tensor:
    return pointwise(x)


@op("Relu")
def relu(x: Tensor) -> Tensor:
    if x.dims is None or (x.values is None and x.span is None):
        return pointwise(x)
    zero = scalar(0 if x.dtype in INTEGER_RANGES else 0.0, x.dtype)
    return elementwise(arithmetic.greatest, x, zero)


@op("EluGrad", "LeakyReluGrad", "ReluGrad", "Relu6Grad", "SeluGrad", "SoftplusGrad", "SoftsignGrad")
def activation_gradient(gradient: Tensor, x: Tensor) -> Tensor:
    return one_shape(gradient, x)[0].alike()


@op("QuantizedRelu", "QuantizedRelu6", "QuantizedReluX", "QuantizedInstanceNorm")
@op("QuantizedBatchNormWithGlobalNormalization")
def function_of_codes(x: Tensor, *others: Tensor) -> list[Tensor]:
    return with_range(x.alike())


@op("Softmax", "LogSoftmax")
def softmax(x: Tensor) -> Tensor:
    return mixed_along(x, [-1])


def _channel_axis(x: Tensor, data_format: str) -> int:
    require(x.rank >= 2, "needs a rank of at least 2, not {}", x.rank)
    return 1 if has_channels_first(data_format) else x.rank - 1


def _per_channel(x: Tensor, axis: int, name: str, *vectors: Tensor) -> Shape:
    """The shape of `x`, for each of whose channels the vectors hold one element."""
    channels = x.shape[axis]
    for each in vectors:
        channels = same(channels, each.unpack(1)[0], "has {} channels and {} {}", name)
    return replaced(x.shape, axis, channels)


def _state_parallel_axes(x: Tensor, axis: int, *vectors: Tensor) -> None:
    """Each element is computed from itself and from its channel's entries in the vectors."""
    if x.dims is not None:
        independent(replaced(x.dims, axis))
        along(x.dims[axis], *(length for each in vectors for length in each.dims or ()))


@op("BiasAdd", "BiasAddV1")
def add_bias(x: Tensor, bias: Tensor, *, data_format: str = "NHWC") -> Tensor:
    axis = _channel_axis(x, data_format)
    _state_parallel_axes(x, axis, bias)
    return x.reshaped(*_per_channel(x, axis, "biases", bias))


@op("QuantizedBiasAdd")
def add_bias_to_codes(x: Tensor, bias: Tensor, *ranges: Tensor) -> list[Tensor]:
    return with_range(add_bias(x, bias))


@op("BiasAddGrad")
def bias_gradient(gradient: Tensor, *, data_format: str) -> Tensor:
    if gradient.dims is None:
        return gradient.reshaped(unknown("the rank of an input is not known"))
    return gradient.reshaped(gradient.shape[_channel_axis(gradient, data_format)])


@op("_FusedMatMul", "QuantizedMatMulWithBiasAndDequantize")
def multiply_and_more(
    a: Tensor, b: Tensor, *operands: Tensor, transpose_a: bool, transpose_b: bool
) -> Tensor:
    rows, left = a.unpack(2)[:: -1 if transpose_a else 1]
    right, columns = b.unpack(2)[:: -1 if transpose_b else 1]
    same(left, right, "multiplies {} columns with {} rows")
    if all(operand.dims is not None and operand.rank <= 1 for operand in operands):
        independent([rows])
    return a.reshaped(rows, columns)


@op("UniformQuantizedDot", "UniformQuantizedDotHybrid")
def multiply_uniform_codes(a: Tensor, b: Tensor, *scales: Tensor) -> Tensor:
    (rows, left), (right, columns) = a.unpack(2), b.unpack(2)
    same(left, right, "multiplies {} columns with {} rows")
    return Tensor(None, (rows, columns))


@op("UniformQuantizedAdd")
def add_uniform_codes(a: Tensor, b: Tensor, *scales: Tensor) -> Tensor:
    return a.reshaped(*broadcast_shapes(a.shape, b.shape))


@op("QuantizedMatMulWithBias", "QuantizedMatMulWithBiasAndRelu")
@op("QuantizedMatMulWithBiasAndRequantize", "QuantizedMatMulWithBiasAndReluAndRequantize")
def multiply_codes(
    a: Tensor, b: Tensor, *operands: Tensor, transpose_a: bool, transpose_b: bool
) -> list[Tensor]:
    result = multiply_and_more(a, b, transpose_a=transpose_a, transpose_b=transpose_b)
    if any(limit.dims != () for limit in operands[-2:]):
        return [result, Tensor(), Tensor()]
    return with_range(result)


def _normalized(x: Tensor, data_format: str, *vectors: Tensor) -> tuple[Tensor, Tensor]:
    """The input and a vector over its channels."""
    x = x.reshaped(*x.unpack(len(data_format))) if x.dims is None else x
    require(x.rank in (4, 5), "needs an input of rank 4 or 5, not {}", x.rank)
    axis = _channel_axis(x, data_format)
    shape = _per_channel(x, axis, "parameters", *vectors)
    return x.reshaped(*shape), vectors[0].reshaped(shape[axis])


@op("FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3", "_FusedBatchNormEx")
def batch_norm(
    x: Tensor,
    scale: Tensor,
    offset: Tensor,
    mean: Tensor,
    variance: Tensor,
    *side_inputs: Tensor,
    data_format: str,
    is_training: bool,
    exponential_avg_factor: float,
    output_count: int,
) -> list[Tensor]:
    moments = () if is_training and exponential_avg_factor == 1 else (mean, variance)
    y, channels = _normalized(x, data_format, scale, offset, *moments)
    if not is_training and not side_inputs:
        _state_parallel_axes(x, _channel_axis(y, data_format), scale, offset, *moments)
    elif not side_inputs and x.dims is not None:  # each channel has its own statistics
        vectors = (own.dims[0] for own in (scale, offset, *moments) if own.dims)
        along(x.shape[_channel_axis(y, data_format)], *vectors)
    # The last is room for cuDNN, which on a CPU is one number.
    return [y, *[channels] * 4, scale.reshaped()][:output_count]


@op("FusedBatchNormGrad", "FusedBatchNormGradV2", "FusedBatchNormGradV3")
def batch_norm_gradient(
    gradient: Tensor, x: Tensor, scale: Tensor, *reserved: Tensor, data_format: str
) -> list[Tensor]:
    y, channels = _normalized(one_shape(x, gradient)[0], data_format, scale, *reserved[:2])
    return [y, channels, channels, scale.reshaped(0), scale.reshaped(0)]


@op("BatchNormWithGlobalNormalization")
def global_norm(x: Tensor, mean: Tensor, *parameters: Tensor) -> Tensor:
    y, _ = _normalized(x, "NHWC", mean, *parameters)
    _state_parallel_axes(x, y.rank - 1, mean, *parameters)
    return y


@op("BatchNormWithGlobalNormalizationGrad")
def global_norm_gradient(x: Tensor, mean: Tensor, *others: Tensor) -> list[Tensor]:
    y, channels = _normalized(x, "NHWC", mean)
    return [y, *[channels] * 4]


@op("LRN")
def local_norm(x: Tensor) -> Tensor:
    return mixed_along(x.reshaped(*x.unpack(4)), [3])


@op("LRNGrad")
def local_norm_gradient(gradient: Tensor, x: Tensor, y: Tensor) -> Tensor:
    shape = gradient.unpack(4)
    require_shape(x, shape, "input")
    require_shape(y, shape, "normalised input")
    return gradient.reshaped(*shape)


@op("L2Loss")
def l2_loss(x: Tensor) -> Tensor:
    return x.reshaped()


@op("SoftmaxCrossEntropyWithLogits")
def cross_entropy(logits: Tensor, labels: Tensor) -> list[Tensor]:
    if logits.dims is None or labels.dims is None:
        shape = logits.unranked().unpack(2)
    else:
        shape = logits.reshaped(*broadcast_shapes(logits.shape, labels.shape)).unpack(2)
        broadcast_in_parallel(logits.shape[:-1], labels.shape[:-1])
    return [logits.reshaped(shape[0]), logits.reshaped(*shape)]


def _labelled(scores: Tensor, labels: Tensor) -> tuple[Size, Size]:
    """The numbers of examples and classes."""
    (batch, classes), (count,) = scores.unpack(2), labels.unpack(1)
    along(batch, count)
    return same(batch, count, "has {} rows and {} labels"), classes


@op("SparseSoftmaxCrossEntropyWithLogits")
def sparse_cross_entropy(logits: Tensor, labels: Tensor) -> list[Tensor]:
    batch, classes = _labelled(logits, labels)
    require(classes >= 1, "has no classes")
    require_within(labels, classes, batch <= 0, from_back=False)
    return [logits.reshaped(batch), logits.reshaped(batch, classes)]


@op("InTopK", "InTopKV2")
def in_top_k(scores: Tensor, labels: Tensor, k: Tensor) -> Tensor:
    return Tensor("bool", _labelled(scores, labels)[:1])


@op("NthElement")
def nth_element(x: Tensor, n: Tensor) -> Tensor:
    length, index = x.shape[x.axis(-1)], n.scalar(0)
    for fits in (index >= 0, index < length):
        require(fits, "takes element {} of {}", index, length)
    independent(x.shape[:-1])
    return x.reshaped(*x.shape[:-1])


@op("ApproxTopK")
def approximate_top_k(
    x: Tensor, *, k: int, reduction_dimension: int, aggregate_to_topk: bool
) -> list[Tensor]:
    axis = x.axis(reduction_dimension)
    count = k if aggregate_to_topk else unknown("the device picks how many candidates it keeps")
    independent(replaced(x.shape, axis))
    return [x.reshaped(*replaced(x.shape, axis, count))] * 2


@op("TopKUnique", "TopKWithUnique")
def top_k_of_rows(x: Tensor, *, k: int) -> list[Tensor]:
    return [x.reshaped(x.unpack(2)[0], k)] * 2


@op("IsotonicRegression")
def isotonic_regression(x: Tensor) -> list[Tensor]:
    return [mixed_along(x, [-1])] * 2


def _sequences(logits: Tensor, lengths: Tensor) -> Shape:
    """The numbers of steps, sequences and classes."""
    steps, batch, classes = logits.unpack(3)
    require(steps >= 1, "is given no steps")
    return steps, same(batch, lengths.unpack(1)[0], "has a batch of {} and {} lengths"), classes


@op("CTCLoss", "CTCLossV2")
def ctc_loss(logits: Tensor, indices: Tensor, labels: Tensor, lengths: Tensor) -> list[Tensor]:
    shape = _sequences(logits, lengths)
    same(indices.unpack(2)[0], labels.unpack(1)[0], "has {} indices for {} labels")
    return [logits.reshaped(shape[1]), logits.reshaped(*shape)]


@op("CTCGreedyDecoder", "CTCBeamSearchDecoder")
def ctc_decode(logits: Tensor, lengths: Tensor, *, output_count: int) -> list[Tensor]:
    """Each path is a sparse matrix: all their indices come first, then values, then shapes."""
    steps, batch, _ = _sequences(logits, lengths)
    paths = range(output_count // 3)
    counts = [unknown("it counts the labels that it decodes", 0, steps * batch) for _ in paths]
    return [
        *(Tensor("int64", (count, 2)) for count in counts),
        *(Tensor("int64", (count,)) for count in counts),
        *(vector([batch, unknown("the data sets the longest decoding", 0, steps)]) for _ in paths),
        logits.reshaped(batch, len(paths)),
    ]


@op("AllCandidateSampler", "FixedUnigramCandidateSampler", "LearnedUnigramCandidateSampler")
@op("LogUniformCandidateSampler", "ThreadUnsafeUnigramCandidateSampler", "UniformCandidateSampler")
def sample_candidates(classes: Tensor, *, num_true: int, num_sampled: int) -> list[Tensor]:
    batch, count = classes.unpack(2)
    same(count, num_true, "is given {} true classes where it needs {}")
    return [Tensor(None, shape) for shape in ((num_sampled,), (batch, num_true), (num_sampled,))]


@op("ComputeAccidentalHits")
def accidental_hits(classes: Tensor, sampled: Tensor, *, num_true: int) -> list[Tensor]:
    batch, count = classes.unpack(2)
    same(count, num_true, "is given {} true classes where it needs {}")
    hits = unknown("it counts the true classes that were sampled", 0, batch * num_true)
    return [Tensor(None, (hits,))] * 3


def _require_same_axes(source: str, target: str) -> None:
    require(sorted(source) == sorted(target), "cannot turn {} into {}", source, target)


@op("DataFormatDimMap")
def map_axes(axes: Tensor, *, src_format: str, dst_format: str) -> Tensor:
    _require_same_axes(src_format, dst_format)
    if not axes.is_constant or not src_format:
        return pointwise(axes)
    names = [src_format[axis % len(src_format)] for axis in axes.ints()]
    return Tensor(axes.dtype, axes.dims, tuple(map(dst_format.index, names)))


@op("DataFormatVecPermute")
def permute_entries(x: Tensor, *, src_format: str, dst_format: str) -> Tensor:
    """There is an entry, or a pair of them, for every axis or for the spatial ones alone."""
    _require_same_axes(src_format, dst_format)
    if not x.values or not x.dims:
        return x.alike()
    names = [name for name in src_format if x.dims[0] == len(src_format) or name not in "NC"]
    same(x.dims[0], len(names), "is given {} entries for {} axes")
    width = len(x.values) // len(names)
    starts = [names.index(name) * width for name in dst_format if name in names]
    return x._replace(values=tuple(v for at in starts for v in x.values[at : at + width]))
