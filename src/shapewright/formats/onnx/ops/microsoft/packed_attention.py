"""Attention over the tokens of a batch laid end to end, without their padding."""

from __future__ import annotations

from shapewright.formats.onnx.ops.microsoft.attention import projected_widths
from shapewright.formats.onnx.ops.microsoft.common import Omissible, contrib, expect
from shapewright.graph.scope import unknown
from shapewright.graph.tensor import Tensor


@contrib("RemovePadding")
def remove_padding(x: Tensor, counts: Tensor) -> list[Tensor]:
    batch, length, width = x.unpack(3)
    tokens = unknown("it counts the tokens that are not padding", high=batch * length)
    indices = [Tensor("int32", shape) for shape in ((batch, length), (batch + 1,), (1,))]
    return [x.reshaped(tokens, width), *indices]


@contrib("RestorePadding")
def restore_padding(x: Tensor, offsets: Tensor) -> Tensor:
    return x.reshaped(*offsets.unpack(2), x.unpack(2)[1])


@contrib("PackedAttention")
def packed_attention(
    x: Tensor, weights: Tensor, *_others: Omissible, qkv_hidden_sizes: tuple[int, ...] = ()
) -> Tensor:
    tokens, width = x.unpack(2)
    expect(weights, "weights", width, None)
    return x.reshaped(tokens, projected_widths(weights, qkv_hidden_sizes)[2])


@contrib("PackedMultiHeadAttention")
def packed_multi_head_attention(
    query: Tensor, key: Omissible = None, value: Omissible = None, *_others: Omissible
) -> Tensor:
    if value is not None:
        return query.reshaped(query.unpack(2)[0], value.unpack(2)[1])
    tokens, heads, _, head = query.unpack(4)
    return query.reshaped(tokens, heads * head)
