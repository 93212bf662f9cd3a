"""Attention over the tokens that an indexer selects, and those indexers."""

from __future__ import annotations

from shapewright.algebra import Size
from shapewright.formats.onnx.ops.microsoft.common import (
    Omissible,
    contrib,
    expect,
    needed,
    positive,
)
from shapewright.graph.scope import choose, divide_exactly, fail, require, simplify, unknown
from shapewright.graph.tensor import Shape, Tensor


def _capacity(policy: str, ratio: int, budget: int, top: int) -> int:
    """The entries that a query may select: whole blocks and the open one, or compressed keys."""
    positive(compress_ratio=ratio)
    if policy == "csa":
        positive(index_topk=top)
        return top
    if policy != "qsa":
        fail("has the policy_mode {!r}, not 'qsa' or 'csa'", policy)
    positive(token_budget=budget)
    divide_exactly(budget, ratio)
    return budget + ratio - 1


def _indices(*dims: Size) -> Tensor:
    return Tensor("int32", dims)


def _input(inputs: tuple[Omissible, ...], at: int) -> Omissible:
    return inputs[at] if at < len(inputs) else None


@contrib("SparseAttentionIndexer")
def indexer(
    *inputs: Omissible,
    policy_mode: str,
    compress_ratio: int,
    token_budget: int = 0,
    index_topk: int = 0,
) -> list[Tensor]:
    capacity = _capacity(policy_mode, compress_ratio, token_budget, index_topk)
    query, past = needed(_input(inputs, 0), "query"), needed(_input(inputs, 7), "past_key")
    (batch, length, _), (_, cached, head) = query.unpack(3), past.unpack(3)
    expect(past, "past keys", batch, None, None)
    added, buffers = length, []
    if policy_mode == "csa":
        buffer = needed(_input(inputs, 13), "past_proj_buffer")
        expect(buffer, "a buffer", 2, batch, None, 2 * head)
        held = buffer.unpack(4)[2]
        require(held < 2 * compress_ratio, "has a buffer of {}, two windows or more", held)
        # The buffer holds the last whole window, once there is one, and then the open one.
        pending = held % compress_ratio + length
        added = simplify(pending // compress_ratio)
        kept = choose(added >= 1, compress_ratio + pending % compress_ratio, held + length)
        buffers = [query.reshaped(2, batch, kept, 2 * head)]
    is_preallocated = _input(inputs, 12) is not None
    present = query.reshaped(batch, cached if is_preallocated else cached + added, head)
    return [_indices(batch, length, capacity), present, *buffers]


@contrib("PackedSparseAttentionIndexer")
def packed_indexer(
    *inputs: Omissible,
    policy_mode: str,
    compress_ratio: int,
    state_capacity: int,
    token_budget: int = 0,
    index_topk: int = 0,
    state_update_capacity: int = 0,
    max_output_entries: int = 0,
) -> list[Tensor]:
    capacity = _capacity(policy_mode, compress_ratio, token_budget, index_topk)
    positive(state_capacity=state_capacity)
    require(min(state_update_capacity, max_output_entries) >= 0, "has a negative capacity")
    query, keys = needed(_input(inputs, 0), "query"), needed(_input(inputs, 12), "past_key_state")
    buffer = needed(_input(inputs, 13), "past_kv_buffer")
    (tokens, _), (batch, _, head) = query.unpack(2), keys.unpack(3)
    expect(keys, "a key state", batch, state_capacity, head)
    pending = batch, 2 * compress_ratio - 1, head * (2 if policy_mode == "csa" else 1)
    expect(buffer, "a buffer", *pending)
    expect(_input(inputs, 14), "a gate buffer", *pending)
    expect(needed(_input(inputs, 15), "past_state_lengths"), "state lengths", batch, 2)
    if _input(inputs, 18) is not None:
        tokens = unknown("it has a row for each token, or in reuse for each request")
        capacity = max_output_entries
    return [
        _indices(tokens, capacity),
        _indices(tokens),
        keys.reshaped(batch, state_capacity, head),
        *[query.reshaped(*pending)] * 2,
        _indices(batch, 2),
        query.reshaped(batch, state_update_capacity, head),
        _indices(tokens),
        _indices(batch),
    ]


@contrib("PackedSparseAttentionIndexerMerge")
def merge_selections(
    base: Tensor, counts: Tensor, rows: Tensor, *_added: Omissible, max_output_entries: int
) -> list[Tensor]:
    positive(max_output_entries=max_output_entries)
    expect(counts, "counts", base.unpack(2)[0])
    (queries,) = rows.unpack(1)
    return [_indices(queries, max_output_entries), _indices(queries), _indices(queries)]


@contrib("DynamicSparseAttention")
def dynamic_sparse_attention(
    *inputs: Omissible, num_heads: int, kv_num_heads: int, output_bf16: int = 0
) -> list[Tensor]:
    positive(num_heads=num_heads, kv_num_heads=kv_num_heads)
    query, key, past = needed(_input(inputs, 0), "query"), _input(inputs, 1), _input(inputs, 3)
    batch, length, width = query.unpack(3)
    head = divide_exactly(width, num_heads + (0 if key else 2 * kv_num_heads))
    for x in (key, _input(inputs, 2)):
        expect(x, "keys and values", batch, length, kv_num_heads * head)
    cache: Shape
    if past is None:
        total = needed(_input(inputs, 10), "total_sequence_length").scalar(0)
        require(total >= 0, "is given a total length of {}", total)
        cache = batch, kv_num_heads, total, head
    else:  # the cache is written in place
        cache = batch, kv_num_heads, past.unpack(4)[2], head
        for x in (past, _input(inputs, 4)):
            expect(x, "a cache", *cache)
    output = Tensor("bfloat16" if output_bf16 else query.dtype, (batch, length, num_heads * head))
    return [output, *[(past or query).reshaped(*cache)] * 2, _indices(1)]
