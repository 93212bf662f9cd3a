"""Layers that carry a state of fixed size from call to call: linear attention and its helpers."""

from __future__ import annotations

from shapewright.formats.onnx.ops.microsoft.common import (
    Omissible,
    contrib,
    dims_of,
    expect,
    expect_batched,
    in_step,
    last_axis,
    needed,
    positive,
)
from shapewright.graph.axes import along
from shapewright.graph.scope import divide_exactly, require, same
from shapewright.graph.tensor import Shape, Tensor
from shapewright.rules.reshaping import replaced


def _carried(past: Omissible, shape: Shape, window: int) -> Shape:
    """The shape of a state. With a window, it is kept for each of the last few tokens."""
    whole = (window, *shape) if window else shape
    expect(past, "a past state", *whole)
    along(shape[0], *dims_of(past)[bool(window) :][:1])
    return whole


@contrib("LinearAttention")
def linear_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    past: Omissible = None,
    decay: Omissible = None,
    beta: Omissible = None,
    *,
    q_num_heads: int,
    kv_num_heads: int,
    state_window: int = 0,
) -> list[Tensor]:
    batch, length, width = query.unpack(3)
    for x in (key, value, decay, beta):
        expect_batched(x, "an input", batch, length, None)
    key_head = divide_exactly(width, q_num_heads)
    value_head = divide_exactly(value.unpack(3)[2], kv_num_heads)
    state = _carried(past, (batch, kv_num_heads, key_head, value_head), state_window)
    output = query.reshaped(batch, length, max(q_num_heads, kv_num_heads) * value_head)
    return [output, (past or query).reshaped(*state)]


@contrib("LinearAttentionGate")
def linear_attention_gate(
    a: Tensor, bias: Tensor, decay_scale: Tensor, b: Omissible = None
) -> list[Tensor]:
    rows, _ = last_axis(a)
    in_step(len(rows), a, b)
    return [a.alike()] * 2


@contrib("GatedDeltaNet")
def gated_delta_net(
    query: Tensor,
    key: Omissible = None,
    value: Omissible = None,
    offsets: Omissible = None,
    decay: Omissible = None,
    beta: Omissible = None,
    past: Omissible = None,
    *_gates: Omissible,
    state_update_capacity: int = 0,
) -> list[Tensor]:
    if value is None:
        tokens, width = last_axis(query)
        _, heads, value_head, key_head = needed(past, "initial_state").unpack(4)
        key_width = (width - heads * value_head) // 2
    else:
        require(query.rank in (3, 4), "needs queries of rank 3 or 4, not {}", query.rank)
        tokens, key_head = query.shape[:-2], query.shape[-1]
        heads, value_head = value.unpack(query.rank)[-2:]
        key_width = query.shape[-2] * key_head
    if offsets is not None:
        batch = offsets.unpack(1)[0] - 1
    else:
        batch = tokens[0] if len(tokens) == 2 else needed(past, "initial_state").unpack(4)[0]
    decays = heads * key_head if decay and decay.rank == len(tokens) + 2 else heads
    updates = state_update_capacity * (decays + key_width + heads * value_head)
    return [
        query.reshaped(*tokens, heads, value_head),
        Tensor("float32", (batch, heads, value_head, key_head)),
        Tensor("float32", (batch, updates)),
    ]


@contrib("CausalConvWithState")
def causal_conv_with_state(
    x: Tensor,
    weights: Tensor,
    bias: Omissible = None,
    past: Omissible = None,
    *,
    dilation: int = 1,
    channels_last: int = 0,
    state_window: int = 0,
    state_length: int = 0,
    state_channels_last: int = -1,
    input_channels: int = 0,
    state_update_capacity: int = 0,
) -> list[Tensor]:
    require(x.rank >= 3, "needs an input of rank 3 or more, not {}", x.rank)
    require(weights.rank >= 1, "has a scalar for its kernels")
    history = state_length or (last_axis(weights)[1] - 1) * dilation
    shape = replaced(x.shape, x.rank - 1, input_channels) if input_channels else x.shape
    state = replaced(shape, 1 if channels_last else x.rank - 1, history)
    if state_channels_last not in (-1, channels_last):
        state = (state[0], state[2], state[1])
    if not channels_last:
        same(shape[1], weights.shape[0], "has {} channels and kernels for {}")
    expect(bias, "a bias", weights.shape[0])
    return [
        x.reshaped(*shape),
        x.reshaped(*_carried(past, state, state_window)),
        x.reshaped(shape[0], state_update_capacity, weights.shape[0]),
    ]


@contrib("VarlenCausalConvWithState")
def packed_causal_conv_with_state(
    x: Tensor,
    weights: Tensor,
    offsets: Tensor,
    bias: Omissible = None,
    past: Omissible = None,
    *_others: Omissible,
    state_update_capacity: int = 0,
) -> list[Tensor]:
    batch, channels, history = needed(past, "initial_state").unpack(3)
    return [
        x.alike(),
        x.reshaped(batch, channels, history),
        x.reshaped(batch, state_update_capacity, channels),
    ]


@contrib("NGramHashMapping")
def ngram_hash_mapping(
    ids: Tensor, *_others: Omissible, max_ngram_size: int, n_head_per_ngram: int
) -> list[Tensor]:
    batch, length = ids.unpack(2)
    history = max_ngram_size - 1
    return [ids.reshaped(batch, length, history * n_head_per_ngram), ids.reshaped(batch, history)]


@contrib("VarlenNGramHashMapping")
def packed_ngram_hash_mapping(
    ids: Tensor,
    multipliers: Tensor,
    vocabularies: Tensor,
    offsets: Tensor,
    past: Omissible = None,
    head_offsets: Omissible = None,
    end_token: Omissible = None,
    segments: Omissible = None,
    past_segments: Omissible = None,
    captures: Omissible = None,
    *,
    max_ngram_size: int,
    n_head_per_ngram: int,
    state_update_capacity: int = 0,
) -> list[Tensor]:
    require(max_ngram_size >= 2, "has a max_ngram_size of {}, below 2", max_ngram_size)
    require(0 <= state_update_capacity <= 8, "has a state_update_capacity outside 0 to 8")
    positive(n_head_per_ngram=n_head_per_ngram)
    (tokens,), (bounds,), (shifts,) = ids.unpack(1), offsets.unpack(1), multipliers.unpack(1)
    batch, history = bounds - 1, max_ngram_size - 1
    require(batch >= 1, "has {} offsets, too few for one sequence", bounds)
    require(tokens >= batch, "has {} tokens for {} sequences", tokens, batch)
    require(shifts >= max_ngram_size, "has {} multipliers for {} shifts", shifts, max_ngram_size)
    for x in (vocabularies, head_offsets):
        expect(x, "a list of heads", history * n_head_per_ngram)
    for x in (past, past_segments):
        expect(x, "a history", batch, history)
    expect(segments, "segments", tokens)
    expect(captures, "capture counts", batch)
    return [
        ids.reshaped(tokens, history * n_head_per_ngram),
        ids.reshaped(batch, history),
        Tensor("int32", (batch, history)),
        ids.reshaped(batch, state_update_capacity, history),
    ]
