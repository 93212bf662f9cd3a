"""onnxruntime's versions of standard operators, and its other plain operators on tensors."""

from __future__ import annotations

from shapewright.formats.onnx.ops.generators import count_up
from shapewright.formats.onnx.ops.images import grid_sample
from shapewright.formats.onnx.ops.indexing import gather_nd
from shapewright.formats.onnx.ops.microsoft.common import Omissible, contrib, last_axis, unmapped
from shapewright.formats.onnx.ops.recurrent import lstm
from shapewright.formats.onnx.ops.shapes import pad, trilu, unsqueeze
from shapewright.formats.onnx.ops.window_attributes import sizes_of
from shapewright.graph.axes import independent
from shapewright.graph.scope import UnknowableError, require, same, smaller, unknown
from shapewright.graph.tensor import Tensor, scalar
from shapewright.rules import indexing
from shapewright.rules.elementwise import elementwise, pointwise
from shapewright.rules.reducing import mixed_along
from shapewright.rules.reshaping import replaced

contrib("ExpandDims")(unsqueeze)
contrib("GatherND")(gather_nd)
contrib("GridSample")(grid_sample)
contrib("Pad")(pad)
contrib("Trilu")(trilu)


@contrib("Range")
def count_by_one(start: Tensor, limit: Tensor, delta: Omissible = None) -> Tensor:
    one = 1.0 if (start.dtype or "").startswith("float") else 1
    return count_up(start, limit, delta or scalar(one, start.dtype))


@contrib("Unique")
def unique(x: Tensor) -> list[Tensor]:
    (length,) = x.unpack(1)
    count = unknown("it counts the distinct elements", smaller(length, 1), length)
    return [x.reshaped(count), Tensor("int64", (length,)), Tensor("int64", (count,))]


@contrib("TorchEmbedding")
def embedding(table: Tensor, indices: Tensor, *_training: Omissible) -> Tensor:
    return indexing.gather(table, indices, 0)


@contrib("Inverse")
def inverse(x: Tensor) -> Tensor:
    return mixed_along(x, (-2, -1))


@contrib("CDist")
def distances(a: Tensor, b: Tensor) -> Tensor:
    (rows, width), (columns, depth) = a.unpack(2), b.unpack(2)
    same(width, depth, "compares points of {} and of {} coordinates")
    independent([rows, columns])
    return a.reshaped(rows, columns)


@contrib("CropAndResize")
def crop_and_resize(x: Tensor, boxes: Tensor, batch_indices: Tensor, crop: Tensor) -> Tensor:
    return x.reshaped(boxes.unpack(2)[0], x.unpack(4)[1], *sizes_of(crop, 2))


@contrib("UnfoldTensor")
def unfold(x: Tensor, *, size: int, dim: int = -1, step: int = 1) -> Tensor:
    axis = x.axis(dim)
    require(min(size, step) >= 1, "has a size or a step below 1")
    require(size <= x.shape[axis], "cuts windows of {} from an axis of {}", size, x.shape[axis])
    independent(replaced(x.shape, axis))
    return x.reshaped(*replaced(x.shape, axis, (x.shape[axis] - size) // step + 1), size)


@contrib("MurmurHash3")
def murmur_hash(x: Tensor, *, positive: int = 1) -> Tensor:
    return pointwise(x, "uint32" if positive else "int32")


@contrib("IsAllFinite")
def is_all_finite(*_inputs: Omissible) -> Tensor:
    return Tensor("bool", ())


@contrib("ComplexMul", "ComplexMulConj")
def complex_product(a: Tensor, b: Tensor) -> Tensor:
    return unmapped(elementwise, None, a, b)


@contrib("Rfft")
def real_fourier_transform(x: Tensor) -> Tensor:
    rows, length = last_axis(x)
    return x.reshaped(*rows, length // 2 + 1, 2)


@contrib("Irfft")
def inverse_real_fourier_transform(x: Tensor) -> Tensor:
    return x.reshaped(*x.shape[:-2], 2 * (x.shape[x.axis(-2)] - 1))


@contrib("Tokenizer")
def tokenizer(x: Tensor) -> Tensor:
    require(x.rank in (1, 2), "needs an input of rank 1 or 2, not {}", x.rank)
    if 0 in x.shape:
        raise UnknowableError("an empty input gives a result of another rank")
    return x.reshaped(*x.shape, unknown("it counts the tokens of a string"))


@contrib("WordConvEmbedding")
def word_conv_embedding(words: Tensor, filters: Tensor, *_others: Omissible) -> Tensor:
    return filters.reshaped(words.unpack(2)[0], filters.unpack(4)[0])


@contrib("DynamicQuantizeLSTM")
def dynamic_quantize_lstm(
    x: Tensor,
    w: Tensor,
    r: Tensor,
    *others: Omissible,
    direction: str = "forward",
    hidden_size: int | None = None,
) -> tuple[Tensor, Tensor, Tensor]:
    # The weights are stored transposed. One scale serves the whole batch, which mixes it.
    w, r = (x.reshaped(a, c, b) for a, b, c in (w.unpack(3), r.unpack(3)))
    return unmapped(lstm, x, w, r, *others[:5], direction=direction, hidden_size=hidden_size)


@contrib("AttnLSTM")
def attention_lstm(
    x: Tensor, w: Tensor, r: Tensor, *_others: Omissible
) -> tuple[Tensor, Tensor, Tensor]:
    (length, batch, _), (directions, _, hidden) = x.unpack(3), r.unpack(3)
    state = x.reshaped(directions, batch, hidden)
    return x.reshaped(length, *state.shape), state, state
