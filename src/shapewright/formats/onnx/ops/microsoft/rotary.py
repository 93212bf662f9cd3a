"""Rotary position embeddings."""

from __future__ import annotations

from shapewright.algebra import Size, any_of
from shapewright.formats.onnx.ops.microsoft.common import contrib, dims_of, expect, in_step
from shapewright.graph.axes import along
from shapewright.graph.scope import require
from shapewright.graph.tensor import Tensor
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


@contrib("RMSNormRotary")
def normalize_and_rotate(
    x: Tensor,
    scale: Tensor,
    position_ids: Tensor,
    cos: Tensor,
    sin: Tensor,
    prefill: Tensor | None = None,
    *,
    rotary_embedding_dim: int,
    input_start: int = 0,
    input_width: int = 0,
    flatten_batch: int = 0,
    output_fp16: int = 0,
) -> list[Tensor]:
    batch, length, heads, stride = x.unpack(4)
    require(min(input_start, input_width) >= 0, "has a negative input_start or input_width")
    width = input_width or stride
    require(input_start + width <= stride, "reads {} from {} of {}", width, input_start, stride)
    require(rotary_embedding_dim <= width, "rotates {} of {} channels", rotary_embedding_dim, width)
    expect(scale, "a scale", width)
    expect(sin, "sines", *cos.unpack(2))
    rows = (1, batch * length) if flatten_batch else (batch, length)
    return [
        Tensor("float16" if output_fp16 else "bfloat16", (*rows, heads * width)),
        Tensor("float32", (batch, length, heads, width)),
    ]
