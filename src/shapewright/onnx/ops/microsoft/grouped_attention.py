"""Attention in which several heads of queries share one of keys and values."""

from __future__ import annotations

from shapewright.algebra import Size
from shapewright.graph.scope import divide_exactly, larger
from shapewright.graph.tensor import Tensor
from shapewright.onnx.ops.microsoft.common import Omissible, contrib, expect_batched, needed
from shapewright.rules.slicing import may_be_empty


def head_size(width: Size, key: Omissible, heads: int, shared_heads: int) -> Size:
    """Without keys of their own, the queries have keys and values packed behind them."""
    return divide_exactly(width, heads + 2 * shared_heads if key is None else heads)


@contrib("GroupQueryAttention")
def group_query_attention(
    query: Tensor,
    key: Omissible = None,
    value: Omissible = None,
    past_key: Omissible = None,
    past_value: Omissible = None,
    lengths: Omissible = None,
    total_length: Omissible = None,
    *_rest: Omissible,
    num_heads: int,
    kv_num_heads: int,
) -> list[Tensor]:
    batch, length, width = query.unpack(3)
    head = head_size(width, key, num_heads, kv_num_heads)
    total = needed(total_length, "total_sequence_length").scalar(0)
    for new in (key, value):
        expect_batched(new, "keys or values", batch, None, kv_num_heads * head)
    cache = query.reshaped(batch, kv_num_heads, total, head)
    if past_key is not None:
        _, _, cached, stored = past_key.unpack(4)
        may_be_empty(cached)
        for past in (past_key, past_value):
            expect_batched(past, "a past", batch, kv_num_heads, cached, stored)
        cache = past_key.reshaped(batch, kv_num_heads, larger(cached, total), stored)
    output = query.reshaped(batch, length, num_heads * head)
    return [output, cache, cache, query.reshaped(batch, num_heads, length, total)]
