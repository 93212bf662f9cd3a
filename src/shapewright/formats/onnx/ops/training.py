"""Losses, optimisers and gradients."""

from __future__ import annotations

from collections.abc import Sequence

from shapewright.formats.onnx.attributes import lacks_kernel
from shapewright.formats.onnx.ops import op
from shapewright.graph.axes import along
from shapewright.graph.scope import require
from shapewright.graph.tensor import Tensor
from shapewright.rules.elementwise import broadcast_shapes

_TRAINING = "ai.onnx.preview.training"


@op("NegativeLogLikelihoodLoss")
def negative_log_likelihood_loss(
    scores: Tensor, labels: Tensor, weights: Tensor | None = None, *, reduction: str = "mean"
) -> Tensor:
    # onnxruntime gathers the scores, so there may be fewer labels than scores on any axis.
    if scores.dims is not None and labels.dims is not None:
        batch, _, *rest = scores.unpack(max(labels.rank, 1) + 1)
        for size, count in zip((batch, *rest), labels.unpack(1 + len(rest)), strict=True):
            require(count <= size, "has {} labels for {} scores", count, size)
            if reduction == "none":
                along(size, count)
    return labels.retyped(scores.dtype) if reduction == "none" else scores.reshaped()


@op("SoftmaxCrossEntropyLoss")
def softmax_cross_entropy_loss(
    scores: Tensor, labels: Tensor, weights: Tensor | None = None, *, reduction: str = "mean"
) -> list[Tensor]:
    return [negative_log_likelihood_loss(scores, labels, reduction=reduction), scores.alike()]


@op("Adagrad", "Momentum", domain=_TRAINING)
def optimizer_with_one_state(rate: Tensor, step: Tensor, *tensors: Tensor) -> list[Tensor]:
    return _updated(tensors, states=1)


@op("Adam", domain=_TRAINING)
def adam(rate: Tensor, step: Tensor, *tensors: Tensor) -> list[Tensor]:
    return _updated(tensors, states=2)


def _updated(tensors: Sequence[Tensor], states: int) -> list[Tensor]:
    """From all weights, all gradients and then each kind of state: the new weights and states."""
    lacks_kernel("it")
    kinds = 2 + states
    count, left = divmod(len(tensors), kinds)
    require(count > 0 and not left, "needs {} inputs for each weight", kinds)
    require(None not in tensors, "lacks one of its inputs")
    results = []
    for kind in (0, *range(2, kinds)):
        for group in (tensors[at::count] for at in range(count)):
            # A state depends on the weight, its gradient and itself; the weight on all of them.
            sources = (*group[:2], group[kind]) if kind else group
            results.append(group[kind].reshaped(*broadcast_shapes(*(x.shape for x in sources))))
    return results


@op("Gradient", domain=_TRAINING)
def gradient(*inputs: Tensor | None, xs: tuple[str, ...]) -> list[Tensor]:
    return [x.alike() if x else Tensor() for x in inputs[: len(xs)]]
