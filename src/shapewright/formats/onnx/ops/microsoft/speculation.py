"""Speculative decoding: verifying drafted tokens, and rolling a state to the accepted ones."""

from __future__ import annotations

from shapewright.algebra import equal
from shapewright.formats.onnx.ops.microsoft.common import contrib, expect, positive
from shapewright.graph.scope import divide_exactly, require
from shapewright.graph.tensor import Tensor

_TAPS = 4  # of Mamba's convolution


def _replayed(
    source: Tensor, captured: Tensor, target: Tensor, metadata: Tensor, words: int
) -> Tensor:
    for x in (source, captured, target):
        expect(x, "a backing tensor", None)
    expect(metadata, "metadata", words)
    return target.reshaped(*target.unpack(1))


@contrib("ConvStateReplay")
def replay_convolution(
    source: Tensor, captured: Tensor, target: Tensor, metadata: Tensor
) -> Tensor:
    return _replayed(source, captured, target, metadata, words=8)


@contrib("GatedDeltaNetStateReplay")
def replay_recurrence(source: Tensor, captured: Tensor, target: Tensor, metadata: Tensor) -> Tensor:
    return _replayed(source, captured, target, metadata, words=11)


@contrib("SpeculativePrefixCommit")
def commit_prefix(
    predicted: Tensor,
    drafted: Tensor,
    status: Tensor,
    control: Tensor,
    context: Tensor,
    prefixes: Tensor,
    ring: Tensor,
) -> list[Tensor]:
    require(predicted.rank in (1, 2), "needs predictions of rank 1 or 2, not {}", predicted.rank)
    batch = predicted.shape[0] if predicted.rank == 2 else 1
    return [Tensor("int32", (batch,)), control.alike(), context.alike()]


@contrib("Mamba2Verify")
def mamba_verify(
    projection: Tensor,
    conv_state: Tensor,
    ssm_state: Tensor,
    *_weights: Tensor | None,
    heads: int,
    n_groups: int,
    head_dim: int = 64,
    d_state: int = 128,
) -> list[Tensor]:
    positive(heads=heads, n_groups=n_groups, head_dim=head_dim, d_state=d_state)
    divide_exactly(heads, n_groups)
    inner = heads * head_dim
    channels = inner + 2 * n_groups * d_state
    (rows, width), slots = projection.unpack(2), conv_state.unpack(3)[0]
    wanted = inner + channels + heads
    require(equal(width, wanted), "has a projection of width {}, where it needs {}", width, wanted)
    history, state = (slots, channels, _TAPS - 1), (slots, heads, d_state, head_dim)
    expect(conv_state, "a convolution state", *history)
    expect(ssm_state, "a recurrent state", *state)
    return [
        projection.reshaped(rows, inner),
        projection.reshaped(*history),
        Tensor("float32", state),
        projection.reshaped(rows, channels),
        Tensor("float32", (rows, inner)),
    ]
