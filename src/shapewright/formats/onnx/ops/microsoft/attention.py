"""Attention over padded batches, with or without a cache of past keys and values."""

from __future__ import annotations

from shapewright.algebra import Size, all_of, any_of, equal
from shapewright.formats.onnx.ops.microsoft.common import (
    Omissible,
    contrib,
    dims_of,
    expect,
    expect_or_one,
    needed,
    share,
    unmapped,
)
from shapewright.graph.axes import along, independent
from shapewright.graph.scope import choose, require, same, unknown
from shapewright.graph.tensor import Shape, Tensor
from shapewright.rules.slicing import may_be_empty


def projected_widths(weights: Tensor, widths: tuple[int, ...]) -> Shape:
    """The widths of the queries, keys and values that one matrix makes."""
    _, merged = weights.unpack(2)
    widths_or_thirds = widths or (merged // 3,) * 3
    require(len(widths_or_thirds) == 3, "has {} qkv_hidden_sizes, not 3", len(widths))
    template = "has weights of width {} for projections that add up to {}"
    same(merged, sum(widths_or_thirds), template)
    return widths_or_thirds


def check_scores_bias(bias: Omissible, scores: Shape) -> None:
    """`scores` is the batch, the heads, the queries and the keys."""
    if bias is not None:
        count, heads, _, _ = bias.unpack(4)
        expect(bias, "an attention bias", None, None, *scores[2:])
        expect_or_one(count, scores[0], "an attention bias with a batch")
        expect_or_one(heads, scores[1], "an attention bias with a head count")


def _check_mask(mask: Omissible, scores: Shape, *, is_lenient: bool) -> None:
    """Attention is lenient: it also takes starts after the ends, and ignores a single column."""
    batch, _, length, total = scores
    match dims_of(mask):
        case (count,):
            counts = (batch, 3 * batch + 2, *[2 * batch] * is_lenient)
            fits = any_of(*(equal(count, allowed) for allowed in counts))
            require(fits, "has {} mask indices for a batch of {}", count, batch)
        case (count, columns) if is_lenient:
            whole = all_of(equal(count, batch), equal(columns, total))
            ignored = all_of(any_of(equal(count, batch), equal(count, 1)), equal(columns, 1))
            template = "has a mask of {} by {} for a batch of {} with {} keys"
            require(any_of(whole, ignored), template, count, columns, batch, total)
        case (_, _):
            expect(mask, "a mask", batch, total)
        case (_, _, _):
            expect(mask, "a mask", batch, length, total)


def _state_batch(batch: Size, mask: Omissible, *others: Size) -> None:
    if mask is None:
        along(batch, *others)
    elif mask.dims:
        along(batch, mask.shape[0], *others)


@contrib("Attention", "DecoderMaskedSelfAttention")
def attention(
    x: Tensor,
    weights: Tensor,
    bias: Omissible = None,
    mask: Omissible = None,
    past: Omissible = None,
    scores_bias: Omissible = None,
    past_length: Omissible = None,
    *beams: Omissible,
    num_heads: int,
    qkv_hidden_sizes: tuple[int, ...] = (),
    past_present_share_buffer: int = 0,
) -> list[Tensor]:
    batch, length, width = x.unpack(3)
    expect(weights, "weights", width, None)
    expect(bias, "a bias", weights.unpack(2)[1])
    _, key_width, value_width = projected_widths(weights, qkv_hidden_sizes)
    head = share(key_width, num_heads)
    held = length
    if past is not None:
        cached = past.unpack(5)[3]
        may_be_empty(cached)
        expect(past, "a past", 2, batch, num_heads, None, head)
        held = cached if past_present_share_buffer else cached + length
    if not past_present_share_buffer:
        _check_mask(mask, (batch, num_heads, length, held), is_lenient=True)
        check_scores_bias(scores_bias, (batch, num_heads, length, held))
    if not any(beams):
        _state_batch(batch, mask, *dims_of(past)[1:2], *dims_of(scores_bias)[:1])
    return [x.reshaped(batch, length, value_width), x.reshaped(2, batch, num_heads, held, head)]


@contrib("QAttention")
def quantized_attention(
    x: Tensor,
    weights: Tensor,
    bias: Tensor,
    input_scale: Tensor,
    weight_scale: Tensor,
    mask: Omissible = None,
    input_zero_point: Omissible = None,
    weight_zero_point: Omissible = None,
    past: Omissible = None,
    *,
    num_heads: int,
) -> list[Tensor]:
    return attention(x.retyped(bias.dtype), weights, bias, mask, past, num_heads=num_heads)


def _heads(query: Tensor, key: Omissible, value: Omissible, heads: int) -> Shape:
    """The number of new keys, and the sizes of a head of keys and of values, in any packing."""
    if key is None:
        if query.dims is not None and query.rank == 3:
            head = share(query.shape[2], 3 * heads)
        else:
            head = query.shape[query.axis(4)]
        return query.shape[1], head, head
    batch, _, width = query.unpack(3)
    head = share(width, heads)
    if value is None:
        expect(key, "packed keys and values", batch, None, heads, 2, head)
        return key.unpack(5)[1], head, head
    if key.rank == 4:
        expect(key, "keys", batch, heads, None, head)
        expect(value, "values", *key.shape)
        return key.shape[2], head, head
    expect(key, "keys", batch, None, width)
    expect(value, "values", batch, key.shape[1], None)
    return key.shape[1], head, share(value.unpack(3)[2], heads)


@contrib("MultiHeadAttention")
def multi_head_attention(
    query: Tensor,
    key: Omissible = None,
    value: Omissible = None,
    bias: Omissible = None,
    mask: Omissible = None,
    scores_bias: Omissible = None,
    past_key: Omissible = None,
    past_value: Omissible = None,
    past_length: Omissible = None,
    beam_sources: Omissible = None,
    *,
    num_heads: int,
) -> list[Tensor]:
    new, key_head, value_head = _heads(query, key, value, num_heads)
    batch, length = query.unpack(3)[:2] if key else query.shape[:2]
    width = dims_of(value)[2] if len(dims_of(value)) == 3 else num_heads * value_head
    total = held = new
    if past_key is not None:
        cached = past_key.unpack(4)[2]
        may_be_empty(cached)
        for past in (past_key, needed(past_value, "past_value")):
            expect(past, "a past", batch, num_heads, cached, key_head)
        # With a length of its own, the past is a buffer that the present overwrites.
        total = new + (cached if past_length is None else past_length.scalar(0))
        held = total if past_length is None else cached
    scores = batch, num_heads, length, total
    if past_length is None:
        _check_mask(mask, scores, is_lenient=False)
        check_scores_bias(scores_bias, scores)
    if beam_sources is None:
        batched = (key, value, scores_bias, past_key, past_value)
        _state_batch(batch, mask, *(size for x in batched for size in dims_of(x)[:1]))
    return [
        query.reshaped(batch, length, width),
        query.reshaped(batch, num_heads, held, key_head),
        query.reshaped(batch, num_heads, held, value_head),
        Tensor(None, scores),  # the file picks this dtype
    ]


@contrib("DecoderMaskedMultiHeadAttention")
def decoder_masked_multi_head_attention(
    query: Tensor,
    key: Omissible = None,
    value: Omissible = None,
    mask: Omissible = None,
    scores_bias: Omissible = None,
    past_key: Omissible = None,
    past_value: Omissible = None,
    past_length: Omissible = None,
    *_beams_and_bias: Omissible,
    num_heads: int,
) -> list[Tensor]:
    same(query.unpack(3)[1], 1, "takes one token at a time, not {}")
    inputs = query, key, value, None, None, None, past_key, past_value, past_length
    # A beam reads the caches of others, so the batch is mixed.
    return unmapped(multi_head_attention, *inputs, num_heads=num_heads)


@contrib("DecoderAttention")
def decoder_attention(
    query: Tensor,
    key: Tensor,
    query_weights: Tensor,
    key_value_weights: Tensor,
    bias: Tensor,
    mask: Omissible = None,
    past_key: Omissible = None,
    past_value: Omissible = None,
    is_cross: Omissible = None,
    uses_past: Omissible = None,
    has_state: Omissible = None,
    has_mask: Omissible = None,
    *,
    num_heads: int,
) -> list[Tensor]:
    length, batch, width = query.unpack(3)
    crosses = equal(needed(is_cross, "static_kv").scalar(), 1)
    flags = needed(uses_past, "use_past"), needed(has_state, "has_layer_state")
    resumes = all_of(*(equal(flag.scalar(), 1) for flag in flags))
    cached = unknown("it is given no cache") if past_key is None else past_key.unpack(4)[2]
    may_be_empty(cached)
    resumed = choose(crosses, cached, cached + length)
    held = choose(resumes, resumed, choose(crosses, key.unpack(3)[0], length))
    cache = query.reshaped(batch, num_heads, held, share(width, num_heads))
    return [query.reshaped(length, batch, width), cache, cache]


@contrib("LongformerAttention")
def longformer_attention(
    x: Tensor, weights: Tensor, bias: Tensor, mask: Tensor, *_global: Omissible, window: int
) -> Tensor:
    batch, length, width = x.unpack(3)
    require(window >= 1, "has a window of {}", window)
    require(equal(length % (2 * window), 0), "needs a multiple of {1}, not {0}", length, 2 * window)
    expect(mask, "a mask", batch, length)
    return x.reshaped(batch, length, width)


@contrib("RelativePositionBias")
def relative_position_bias(table: Tensor, queries: Tensor, keys: Tensor) -> Tensor:
    return table.reshaped(1, table.unpack(2)[1], queries.scalar(0), keys.scalar(0))


@contrib("GatedRelativePositionBias")
def gated_relative_position_bias(
    query: Tensor,
    query_bias: Tensor,
    relative: Tensor,
    weight: Tensor,
    bias: Tensor,
    eco_a: Tensor,
    token_offset: Omissible = None,
    *,
    num_heads: int,
) -> Tensor:
    batch, length = query.unpack(3)[:2] if token_offset is None else token_offset.unpack(2)
    if token_offset is None:
        independent([batch])
    return query.reshaped(batch, num_heads, length, length)
