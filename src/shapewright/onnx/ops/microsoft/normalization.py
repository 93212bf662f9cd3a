"""Normalisations, with the additions and look-ups that are fused into them."""

from __future__ import annotations

from shapewright.algebra import any_of, equal
from shapewright.graph.axes import along, independent
from shapewright.graph.scope import require, same
from shapewright.graph.tensor import Tensor
from shapewright.onnx.dtypes import dtype_of
from shapewright.onnx.ops import op
from shapewright.onnx.ops.microsoft.common import (
    Omissible,
    contrib,
    expect,
    expect_batched,
    expect_or_one,
    last_axis,
    needed,
)


@op("SimplifiedLayerNormalization")
def simplified_layer_normalization(
    x: Tensor, scale: Tensor, *, axis: int = -1, stash_type: int = 1
) -> list[Tensor]:
    if x.dims is None:
        return [Tensor(scale.dtype), Tensor(dtype_of(stash_type))]
    kept = x.shape[: x.axis(axis)]
    independent(kept)
    statistic = Tensor(dtype_of(stash_type), (*kept, *[1] * (x.rank - len(kept))))
    return [x.retyped(scale.dtype), statistic]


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
            expect_or_one(skip.shape[0], rows[0], "a skip's batch")
        independent(rows)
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
    independent([batch])
    expect_batched(segment_ids, "segment ids", batch, length)
    expect_batched(mask, "a mask", batch, length)
    for table in (positions, segments):
        expect(table, "a table", None, width)
    for weight in (gamma, beta):
        expect(weight, "a weight", width)
    if position_ids is None:
        fits = any_of(equal(batch, 0), length <= rows)
        require(fits, "has {} tokens, but only {} positions", length, rows)
    else:
        count, steps = position_ids.unpack(2)
        expect_or_one(count, batch, "a batch of position ids")
        same(steps, length, "has {} position ids for {} tokens")
    output = words.reshaped(batch, length, width)
    return [output, Tensor("int32", (batch,)), output]
