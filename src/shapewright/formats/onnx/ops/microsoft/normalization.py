"""Normalisations, with the additions and look-ups that are fused into them."""

from __future__ import annotations

from shapewright.algebra import any_of, equal
from shapewright.formats.onnx.dtypes import dtype_of
from shapewright.formats.onnx.ops import op
from shapewright.formats.onnx.ops.microsoft.common import (
    Omissible,
    contrib,
    dims_of,
    expect,
    expect_batched,
    expect_or_one,
    in_step,
    last_axis,
    needed,
)
from shapewright.formats.onnx.ops.normalization import normalize_from
from shapewright.graph.axes import along, independent
from shapewright.graph.scope import divide_exactly, require, same
from shapewright.graph.tensor import Tensor
from shapewright.rules.indexing import is_empty, require_within


@op("SimplifiedLayerNormalization")
def simplified_layer_normalization(
    x: Tensor, scale: Tensor, *, axis: int = -1, stash_type: int = 1
) -> list[Tensor]:
    statistic = normalize_from(x, axis, scale)
    return [x.retyped(scale.dtype), statistic.retyped(dtype_of(stash_type))]


@contrib("SkipLayerNormalization", "SkipSimplifiedLayerNormalization")
def skip_layer_normalization(x: Tensor, skip: Tensor, *weights: Omissible) -> list[Tensor]:
    rows, width = last_axis(x)
    require(x.rank in (2, 3), "needs an input of rank 2 or 3, not {}", x.rank)
    for weight in weights:
        expect(weight, "a weight", width)
    if skip.dims is not None:
        require(2 <= skip.rank <= x.rank, "cannot add rank {} to rank {}", skip.rank, x.rank)
        expect(skip, "a skip", *[None] * (skip.rank - 2), rows[-1], width)
        along(rows[-1], skip.shape[-2])
        if skip.rank == 3:
            along(rows[0], skip.shape[0])
        elif x.rank == 3:
            along(rows[0])
    statistic = Tensor("float32", (*rows, 1))
    return [x.alike(), statistic, statistic, x.alike()]


@contrib("EmbedLayerNormalization")
def embed_layer_normalization(
    ids: Tensor,
    segment_ids: Omissible = None,
    words: Omissible = None,
    positions: Omissible = None,
    segments: Omissible = None,
    gamma: Omissible = None,
    beta: Omissible = None,
    mask: Omissible = None,
    position_ids: Omissible = None,
) -> list[Tensor]:
    words, positions = needed(words, "word_embedding"), needed(positions, "position_embedding")
    batch, length = ids.unpack(2)
    (_, width), (rows, _) = words.unpack(2), positions.unpack(2)
    expect_batched(segment_ids, "segment ids", batch, length)
    expect_batched(mask, "a mask", batch, length)
    for table in (positions, segments):
        expect(table, "a table", None, width)
    for weight in (gamma, beta):
        expect(weight, "a weight", width)
    for indices, table in ((ids, words), (segment_ids, segments)):
        if indices is not None and table is not None:
            require_within(indices, table.unpack(2)[0], is_empty((batch, length)), from_back=False)
    if position_ids is None:
        fits = any_of(equal(batch, 0), length <= rows)
        require(fits, "has {} tokens, but only {} positions", length, rows)
    else:
        count, steps = position_ids.unpack(2)
        expect_or_one(count, batch, "position ids with a batch")
        along(batch, count)
        same(steps, length, "has {} position ids for {} tokens")
        require_within(position_ids, rows, is_empty((batch, length)), from_back=False)
    output = words.reshaped(batch, length, width)
    return [output, Tensor("int32", (batch,)), output]


@contrib("QEmbedLayerNormalization")
def quantized_embed_layer_normalization(*inputs: Omissible) -> list[Tensor]:
    ids, *others = inputs[:8] or (None,)
    output, lengths, _ = embed_layer_normalization(needed(ids, "input_ids"), *others)
    return [output.retyped("float32"), lengths]


@contrib("GroupNorm")
def group_norm(x: Tensor, gamma: Tensor, beta: Tensor, *, channels_last: int = 1) -> Tensor:
    independent(dims_of(x)[:1])
    return _normalized_image(x, gamma, beta, channels_last)


@contrib("SkipGroupNorm")
def skip_group_norm(
    x: Tensor,
    gamma: Tensor,
    beta: Tensor,
    skip: Tensor,
    bias: Omissible = None,
    *,
    channels_last: int = 1,
) -> list[Tensor]:
    in_step(1, x, skip)
    return [_normalized_image(x, gamma, beta, channels_last)] * 2


def _normalized_image(x: Tensor, gamma: Tensor, beta: Tensor, channels_last: int) -> Tensor:
    channels = x.shape[x.axis(-1 if channels_last else 1)]
    for weight in (gamma, beta):
        expect(weight, "a weight", channels)
    return x.alike()


@contrib("GatedRMSNorm")
def gated_rms_norm(x: Tensor, scale: Tensor, gate: Tensor) -> Tensor:
    rows, width = last_axis(x)
    divide_exactly(width, scale.unpack(1)[0])
    expect(gate, "a gate", *rows, width)
    in_step(len(rows), x, gate)
    return x.alike()


@contrib("BranchwiseRMSNorm")
def branchwise_rms_norm(x: Tensor, scale: Omissible = None) -> Tensor:
    independent(dims_of(x)[:-2])
    return x.alike()
