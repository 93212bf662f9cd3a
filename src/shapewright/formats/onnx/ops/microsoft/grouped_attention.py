"""Attention in which several heads of queries share one of keys and values."""

from __future__ import annotations

from shapewright.algebra import Size, all_of, any_of, equal
from shapewright.formats.onnx.ops.microsoft.common import (
    Omissible,
    contrib,
    dims_of,
    expect,
    expect_batched,
    expect_or_one,
    needed,
    share,
)
from shapewright.graph.axes import along
from shapewright.graph.scope import larger, require, same
from shapewright.graph.tensor import Tensor
from shapewright.rules.indexing import is_empty, require_within
from shapewright.rules.slicing import may_be_empty


def head_size(width: Size, key: Omissible, heads: int, shared_heads: int) -> Size:
    """Without keys of their own, the queries have keys and values packed behind them."""
    return share(width, heads + 2 * shared_heads if key is None else heads)


@contrib("GroupQueryAttention")
def group_query_attention(
    query: Tensor,
    key: Omissible = None,
    value: Omissible = None,
    past_key: Omissible = None,
    past_value: Omissible = None,
    last_indices: Omissible = None,
    total_length: Omissible = None,
    cos: Omissible = None,
    sin: Omissible = None,
    position_ids: Omissible = None,
    scores_bias: Omissible = None,
    *others: Omissible,
    num_heads: int,
    kv_num_heads: int,
    do_rotary: int = 0,
    sliding_window_cache: int = 0,
) -> list[Tensor]:
    batch, length, width = query.unpack(3)
    head = head_size(width, key, num_heads, kv_num_heads)
    total = needed(total_length, "total_sequence_length").scalar(0)
    query_lengths = others[5] if len(others) > 5 else None
    if key is not None:
        expect_batched(key, "keys", batch, None, kv_num_heads * head)
        expect_batched(needed(value, "value"), "values", *key.unpack(3))
    if query_lengths is None:
        is_one_step = any_of(length <= 1, equal(length, total), equal(batch, 1))
        template = "takes {} tokens after a past only with a batch of 1, not {}"
        require(is_one_step, template, length, batch)
    for table in (cos, sin):
        for rows in dims_of(table)[:1]:
            require(total <= rows, "has {} tokens, but rotations for only {}", total, rows)
    if do_rotary and position_ids is not None and position_ids.dims == (batch, length):
        # For a prompt, onnxruntime reads only the first of them.
        unread = any_of(equal(length, total), is_empty(query.shape))
        require_within(position_ids, needed(cos, "cos").unpack(2)[0], unread, from_back=False)
    if scores_bias is not None:
        count, heads, _, _ = scores_bias.unpack(4)
        expect_or_one(count, batch, "an attention bias with a batch")
        expect_or_one(heads, num_heads, "an attention bias with a head count")
    batched = (last_indices, position_ids, scores_bias, query_lengths)
    along(batch, *(size for x in batched for size in dims_of(x)[:1]))
    cache = query.reshaped(batch, kv_num_heads, total, head)
    if past_key is not None:
        _, _, cached, stored = past_key.unpack(4)
        may_be_empty(cached)
        for past in (past_key, needed(past_value, "past_value")):
            expect_batched(past, "a past", batch, kv_num_heads, cached, stored)
        if past_key.dtype == query.dtype:  # a quantised cache may pack two numbers in a byte
            stored = same(stored, head, "has a past with heads of size {}, where it needs {}")
        # A static cache is longer than the tokens so far, and keeps its length.
        held = cached if sliding_window_cache else larger(cached, total)
        cache = past_key.reshaped(batch, kv_num_heads, held, stored)
    if query_lengths is None and not sliding_window_cache:
        cached = 0 if past_key is None else past_key.unpack(4)[2]
        new = length if key is None else key.unpack(3)[1]
        fits = any_of(equal(total, cached + new), all_of(new <= total, total <= cached))
        require(fits, "has a total length of {}, for a past of {} and {} more", total, cached, new)
    output = query.reshaped(batch, length, num_heads * head)
    return [output, cache, cache, query.reshaped(batch, num_heads, length, total)]


@contrib("SparseAttention")
def sparse_attention(
    query: Tensor,
    key: Omissible = None,
    value: Omissible = None,
    past_key: Omissible = None,
    past_value: Omissible = None,
    *_layout: Omissible,
    num_heads: int,
    kv_num_heads: int,
) -> list[Tensor]:
    batch, length, width = query.unpack(3)
    head = head_size(width, key, num_heads, kv_num_heads)
    for new in (key, value):
        expect(new, "keys or values", batch, length, kv_num_heads * head)
    cache = query.reshaped(batch, kv_num_heads, needed(past_key, "past_key").unpack(4)[2], head)
    for past in (past_key, past_value):
        expect(past, "a past", *cache.shape)
    return [query.reshaped(batch, length, num_heads * head), cache, cache]


@contrib("PagedAttention", "SparsePagedAttention")
def paged_attention(
    query: Tensor,
    key: Omissible = None,
    value: Omissible = None,
    key_cache: Omissible = None,
    value_cache: Omissible = None,
    *_tables: Omissible,
    num_heads: int,
    kv_num_heads: int,
    v_head_size: int = 0,
) -> list[Tensor]:
    tokens, width = query.unpack(2)
    head = v_head_size or head_size(width, key, num_heads, kv_num_heads)
    key_cache = needed(key_cache, "key_cache")
    output = query.reshaped(tokens, num_heads * head)
    return [output, key_cache.alike(), (value_cache or key_cache).alike()]
