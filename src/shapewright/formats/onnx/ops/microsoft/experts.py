"""Mixtures of experts, and the gates that mix parallel residual streams."""

from __future__ import annotations

from shapewright.algebra import product
from shapewright.formats.onnx.ops.microsoft.common import (
    Omissible,
    contrib,
    expect,
    in_step,
    last_axis,
)
from shapewright.graph.scope import divide_exactly, require, same
from shapewright.graph.tensor import Tensor


@contrib("MoE", "QMoE", "MoEPacked")
def mixture_of_experts(x: Tensor, routes: Tensor, *_experts: Omissible) -> Tensor:
    if x.dims is not None:
        expect(routes, "router scores", product(x.shape[:-1]), None)
    return x.alike()


@contrib("MoEGroupRouter")
def group_router(logits: Tensor, bias: Tensor, projection: Omissible = None) -> list[Tensor]:
    scores = logits.reshaped(product(logits.shape[:-1]), bias.unpack(1)[0])
    return [scores, scores.retyped("float32"), scores.retyped("float32")]


@contrib("RouterGateUpProj")
def router_gate_up_projection(x: Tensor, weights: Tensor, *, router_size: int) -> list[Tensor]:
    (rows, width), (depth, merged) = last_axis(x), weights.unpack(2)
    same(width, depth, "multiplies {} columns with {} rows")
    inner = divide_exactly(merged - router_size, 2)
    return [x.reshaped(*rows, router_size), x.reshaped(*rows, inner)]


@contrib("HyperConnectionPreMix")
def merge_streams(streams: Tensor, gates: Tensor, *, num_branches: int = 0) -> Tensor:
    rows, width = last_axis(streams)
    if num_branches:
        return streams.reshaped(*rows, divide_exactly(width, num_branches))
    return streams.reshaped(*rows[:-1], width)


@contrib("HyperConnectionPostMix")
def feed_streams(streams: Tensor, *_others: Omissible) -> Tensor:
    return streams.alike()


@contrib("EngramGate")
def engram_gate(key: Tensor, *_others: Omissible) -> list[Tensor]:
    return [key.reshaped(*key.unpack(4))] * 2


@contrib("HyperConnectionLowRankMix")
def low_rank_mix(
    streams: Tensor,
    scale: Tensor,
    down: Tensor,
    up: Tensor,
    inject: Tensor,
    block: Omissible = None,
    gate: Omissible = None,
    *,
    num_branches: int,
) -> list[Tensor]:
    rows, width = last_axis(streams)
    hidden = divide_exactly(width, num_branches)
    expect(scale, "a scale", width)
    expect(down, "a down projection", width, None)
    expect(up, "an up projection", down.unpack(2)[1], width)
    expect(inject, "a gate projection", width, num_branches)
    require((block is None) == (gate is None), "has only one of the last block's output and gate")
    expect(block, "the last block's output", *rows, hidden)
    expect(gate, "the last block's gate", *rows, num_branches)
    in_step(len(rows), streams, block, gate)
    return [streams.reshaped(*rows, hidden), streams.reshaped(*rows, num_branches), streams.alike()]
