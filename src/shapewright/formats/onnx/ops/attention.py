"""Attention, and the other building blocks of transformers."""

from __future__ import annotations

from shapewright.algebra import Size, equal
from shapewright.formats.onnx.attributes import lacks_kernel
from shapewright.formats.onnx.ops import op
from shapewright.graph.axes import along, independent
from shapewright.graph.scope import divide_exactly, fail, require, same
from shapewright.graph.tensor import Shape, Tensor
from shapewright.rules.elementwise import broadcast_onto
from shapewright.rules.indexing import require_within
from shapewright.rules.slicing import may_be_empty


def _by_heads(x: Tensor, rank: int, heads: int | None) -> Shape:
    """Batch, heads, length and head size. At rank 3 the heads are packed in the last axis."""
    if rank == 4:
        return x.unpack(4)
    batch, length, hidden = x.unpack(3)
    if heads is None:
        fail("needs the number of heads for an input of rank 3")
    return batch, heads, length, divide_exactly(hidden, heads)


def _past(state: Tensor, *wanted: Size | None) -> Shape:
    """The shape of a cache or a state, which must have the wanted sizes."""
    shape = state.unpack(len(wanted))
    for axis, (size, needed) in enumerate(zip(shape, wanted, strict=True)):
        if needed is not None:
            same(size, needed, "has a past of {0} on axis {2}, and needs {1}", axis)
    return shape


@op("Attention")
def attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None = None,
    past_key: Tensor | None = None,
    past_value: Tensor | None = None,
    unpadded_lengths: Tensor | None = None,
    *,
    q_num_heads: int | None = None,
    kv_num_heads: int | None = None,
    opset: int,
) -> list[Tensor]:
    rank = next((x for x in (query, key) if x.dims is not None), value).rank
    batch, heads, length, head_size = _by_heads(query, rank, q_num_heads)
    key_batch, kv_heads, total, key_size = _by_heads(key, rank, kv_num_heads)
    value_batch, value_heads, value_length, value_size = _by_heads(value, rank, kv_num_heads)
    divide_exactly(heads, kv_heads)
    same(batch, key_batch, "has queries for a batch of {} and keys for {}")
    same(batch, value_batch, "has queries for a batch of {} and values for {}")
    same(head_size, key_size, "has query heads of size {} and key heads of size {}")
    same(kv_heads, value_heads, "has {} key heads and {} value heads")
    total = same(total, value_length, "has {} keys and {} values")
    batches = [batch, key_batch, value_batch]
    if past_key is not None and past_value is not None:
        keys = _past(past_key, batch, kv_heads, None, head_size)
        values = _past(past_value, batch, kv_heads, None, value_size)
        may_be_empty(keys[2])
        may_be_empty(values[2])
        total += same(keys[2], values[2], "has {} past keys and {} past values")
        batches += [keys[0], values[0]]
    elif past_key is not None or past_value is not None:
        fail("needs both past keys and past values, or neither")
    if unpadded_lengths is not None:
        batches += unpadded_lengths.unpack(1)
        same(batch, batches[-1], "has a batch of {} and {} lengths")
    if mask is None or mask.dims is not None:
        along(*batches, *(mask.shape[-4:-3] if mask else ()))
    if mask is not None and mask.dims:
        broadcast_onto(mask.shape[:-1], (batch, heads, length))
        masked = mask.shape[-1]
        fits = masked <= total if opset >= 24 else equal(masked, total)
        require(fits, "has a mask for {} keys, of {}", masked, total)
    shape = (heads, length, value_size) if rank == 4 else (length, heads * value_size)
    return [
        query.reshaped(batch, *shape),
        query.reshaped(batch, kv_heads, total, head_size),
        value.reshaped(batch, kv_heads, total, value_size),
        query.reshaped(batch, heads, length, total),
    ]


@op("FlexAttention", domain="ai.onnx.preview")
def flex_attention(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    lacks_kernel("it")
    # Its modifiers keep the shape of the scores but may mix any axis, so there is no axis rule.
    batch, heads, length, head_size = query.unpack(4)
    _, kv_heads, key_length, key_size = key.unpack(4)
    *_, value_length, value_size = value.unpack(4)
    divide_exactly(heads, kv_heads)
    same(head_size, key_size, "has query heads of size {} and key heads of size {}")
    same(key_length, value_length, "has {} keys and {} values")
    return query.reshaped(batch, heads, length, value_size)


@op("LinearAttention")
def linear_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    past_state: Tensor | None = None,
    decay: Tensor | None = None,
    beta: Tensor | None = None,
    *,
    q_num_heads: int,
    kv_num_heads: int,
    v_num_heads: int = 0,
) -> list[Tensor]:
    state_heads = v_num_heads or kv_num_heads
    batch, _, length, key_size = _by_heads(query, 3, q_num_heads)
    value_batch, _, _, value_size = _by_heads(value, 3, state_heads)
    same(length, key.unpack(3)[1], "has {} queries and {} keys")
    state, matrices = past_state or query, (state_heads, key_size, value_size)
    past = _past(past_state, batch, *matrices) if past_state else ()
    along(batch, value_batch, *past[:1], *(x.unpack(3)[0] for x in (key, decay, beta) if x))
    return [
        query.reshaped(batch, length, (v_num_heads or q_num_heads) * value_size),
        state.reshaped(batch, *matrices),
        state.reshaped(batch, length, *matrices),
    ]


@op("RotaryEmbedding")
def rotary_embedding(
    x: Tensor,
    cos_cache: Tensor,
    sin_cache: Tensor,
    position_ids: Tensor | None = None,
    *,
    num_heads: int | None = None,
    rotary_embedding_dim: int = 0,
) -> Tensor:
    batch, _, length, head_size = _by_heads(x, x.rank, num_heads)
    rotated = rotary_embedding_dim or head_size
    require(rotated <= head_size, "rotates {} elements of a head of {}", rotated, head_size)
    caches = [cache.unpack(2 if position_ids else 3) for cache in (cos_cache, sin_cache)]
    for cache in caches:
        same(rotated // 2, cache[-1], "needs {} angles for each position, not {}")
    placed = [position_ids.unpack(2)] if position_ids else caches
    for axis, size in enumerate((batch, length)):
        for shape in placed:
            same(size, shape[axis], "needs {0} positions on axis {2}, not {1}", axis)
        along(size, *(shape[axis] for shape in placed))
    if x.rank == 4:
        along(x.shape[1])
    if position_ids is not None:
        rows = same(caches[0][0], caches[1][0], "has cosines for {} positions and sines for {}")
        require(length <= rows, "has {} positions and a cache of {}", length, rows)
        require_within(position_ids, rows, equal(position_ids.size, 0), from_back=False)
    return x.alike()


@op("GeGLU", "SwiGLU")
def gated_activation(gate: Tensor, linear: Tensor) -> Tensor:
    if gate.dims is None and linear.dims is None:
        return gate.alike()
    rank = (linear if gate.dims is None else gate).rank
    pairs = list(zip(gate.unpack(rank), linear.unpack(rank), strict=True))
    for pair in pairs:
        along(*pair)
    return gate.reshaped(*(same(*pair, "has a gate of {} for {} values") for pair in pairs))


@op("GroupedMatMul")
def grouped_mat_mul(
    x: Tensor,
    weights: Tensor,
    groups: Tensor,
    bias: Tensor | None = None,
    *,
    transB: int = 0,
) -> Tensor:
    rows, inner = x.unpack(2)
    weight_rows, columns = weights.unpack(3)[1:][:: -1 if transB else 1]
    tokens, selections = groups.unpack(2)
    same(inner, weight_rows, "multiplies {} columns with {} rows")
    along(rows, tokens)
    independent([selections])
    return x.reshaped(same(rows, tokens, "has {} rows and groups for {}"), selections, columns)
