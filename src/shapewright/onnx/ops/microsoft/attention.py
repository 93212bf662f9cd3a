"""Attention over padded batches, with or without a cache of past keys and values."""

from __future__ import annotations

from shapewright.algebra import Size, any_of, equal
from shapewright.graph.axes import along, independent
from shapewright.graph.scope import divide_exactly, require, same
from shapewright.graph.tensor import Tensor
from shapewright.onnx.ops.microsoft.common import (
    Omissible,
    contrib,
    dims_of,
    expect,
    expect_or_one,
)
from shapewright.rules.slicing import may_be_empty


def projected_widths(weights: Tensor, widths: tuple[int, ...]) -> tuple[Size, ...]:
    """The widths of the queries, keys and values that one matrix makes."""
    _, merged = weights.unpack(2)
    if not widths:
        return (divide_exactly(merged, 3),) * 3
    require(len(widths) == 3, "has {} qkv_hidden_sizes, not 3", len(widths))
    same(merged, sum(widths), "has weights of width {} for projections that add up to {}")
    return widths


def check_scores_bias(bias: Omissible, batch: Size, heads: int, rows: Size, total: Size) -> None:
    if bias is not None:
        count, own_heads, _, _ = bias.unpack(4)
        expect(bias, "an attention bias", None, None, rows, total)
        expect_or_one(count, batch, "an attention bias's batch")
        fits = any_of(equal(own_heads, heads), equal(own_heads, 1))
        require(fits, "has an attention bias of {} heads for {}", own_heads, heads)


def _mixes_batch(mask: Omissible) -> bool:
    """A mask of rank 1 may list the ends of all samples and then their starts."""
    return mask is not None and len(dims_of(mask)) < 2


@contrib("Attention")
def attention(
    x: Tensor,
    weights: Tensor,
    bias: Omissible = None,
    mask: Omissible = None,
    past: Omissible = None,
    scores_bias: Omissible = None,
    past_length: Omissible = None,
    *,
    num_heads: int,
    qkv_hidden_sizes: tuple[int, ...] = (),
    past_present_share_buffer: int = 0,
) -> list[Tensor]:
    batch, length, width = x.unpack(3)
    expect(weights, "weights", width, None)
    expect(bias, "a bias", weights.unpack(2)[1])
    _, key_width, value_width = projected_widths(weights, qkv_hidden_sizes)
    head = divide_exactly(key_width, num_heads)
    total = held = length
    if past is not None:
        cached = past.unpack(5)[3]
        may_be_empty(cached)
        expect(past, "a past", 2, batch, num_heads, None, head)
        along(batch, past.unpack(5)[1])
        total = held = cached + length
    independent([batch])
    check_scores_bias(scores_bias, batch, num_heads, length, total)
    return [x.reshaped(batch, length, value_width), x.reshaped(2, batch, num_heads, held, head)]
