"""Operators that generate a whole text, and their helpers."""

from __future__ import annotations

from shapewright.formats.onnx.ops.microsoft.common import Omissible, contrib, needed
from shapewright.graph.scope import unknown
from shapewright.graph.tensor import Tensor, unknown_dims


@contrib("BeamSearch", "WhisperBeamSearch")
def beam_search(
    prompts: Tensor,
    max_length: Tensor,
    min_length: Omissible = None,
    beams: Omissible = None,
    returned: Omissible = None,
    *_others: Omissible,
) -> list[Tensor]:
    batch, count = (
        prompts.shape[prompts.axis(0)],
        needed(returned, "num_return_sequences").scalar(0),
    )
    steps, vocabulary = unknown_dims(2, "its decoder sets the steps and the vocabulary")
    return [
        Tensor("int32", (batch, count, max_length.scalar(0))),
        Tensor(None, (batch, count)),
        Tensor(None, (steps, batch, needed(beams, "num_beams").scalar(0), vocabulary)),
    ]


@contrib("GreedySearch", "Sampling")
def greedy_search(prompts: Tensor, max_length: Tensor, *_others: Omissible) -> Tensor:
    return Tensor("int32", (prompts.unpack(2)[0], max_length.scalar(0)))


@contrib("NGramRepeatBlock")
def ngram_repeat_block(ids: Tensor, scores: Tensor) -> Tensor:
    return scores.alike()


@contrib("BifurcationDetector")
def bifurcation_detector(
    source: Tensor, tokens: Tensor, match: Tensor, predicted: Omissible = None
) -> list[Tensor]:
    if predicted is None:
        return [tokens.alike(), match.alike()]
    return [tokens.reshaped(unknown("it keeps the tokens that agree")), match.alike()]


@contrib("DynamicTimeWarping")
def dynamic_time_warping(costs: Tensor) -> Tensor:
    rows, columns = costs.shape[costs.axis(-2) :]
    return Tensor("int32", (2, unknown("the costs set its path", high=rows + columns)))
