"""Rotary position embeddings."""

from __future__ import annotations

from shapewright.algebra import Size, any_of
from shapewright.graph.axes import along
from shapewright.graph.scope import require
from shapewright.graph.tensor import Tensor
from shapewright.onnx.ops.microsoft.common import contrib, dims_of, expect, in_step
from shapewright.rules.indexing import is_empty, require_within


def _tokens(x: Tensor) -> tuple[Size, Size]:
    """The batch and the length, with the heads on an axis of their own or not."""
    require(x.rank in (3, 4), "needs an input of rank 3 or 4, not {}", x.rank)
    return x.shape[0], x.shape[-2]


@contrib("RotaryEmbedding")
def rotary_embedding(
    x: Tensor, position_ids: Tensor, cos: Tensor, sin: Tensor, *, is_packed_batching: int = 0
) -> Tensor:
    batch, length = _tokens(x)
    rows, _ = cos.unpack(2)
    expect(sin, "sines", *cos.unpack(2))
    if not is_packed_batching:
        require(length <= rows, "has {} tokens, but rotations for only {}", length, rows)
    if len(dims_of(position_ids)) == 2:
        expect(position_ids, "position ids", batch, length)
        require_within(position_ids, rows, is_empty(x.shape), from_back=False)
        along(batch, position_ids.shape[0])
        along(length, position_ids.shape[1])
    elif position_ids.dims is not None:  # the position of the first token
        expect(position_ids, "position ids", *[1] * min(position_ids.rank, 1))
        if position_ids.values is not None and not is_packed_batching:
            first = position_ids.scalar()
            require(any_of(is_empty(x.shape), first >= 0), "starts at position {}", first)
            last = first + length
            require(last <= rows, "reaches position {}, but has rotations for {}", last, rows)
        along(batch)
    return x.alike()


@contrib("MRotaryEmbedding")
def multimodal_rotary_embedding(
    x: Tensor, position_ids: Tensor, cos: Tensor, sin: Tensor
) -> Tensor:
    batch, length = _tokens(x)
    expect(position_ids, "position ids", 3, batch, length)
    expect(sin, "sines", *cos.unpack(2))
    require_within(position_ids, cos.unpack(2)[0], is_empty(x.shape), from_back=False)
    along(batch, position_ids.unpack(3)[1])
    return x.alike()


@contrib("GemmaRotaryEmbedding")
def gemma_rotary_embedding(
    angles: Tensor, query: Tensor, turned_query: Tensor, key: Tensor, turned_key: Tensor
) -> list[Tensor]:
    in_step(1, angles, query, turned_query, key, turned_key)
    return [query.alike()] * 2
