"""Optimisers, gradient accumulators, checkpoints and summaries."""

from __future__ import annotations

from shapewright.formats.tensorflow.ops import op
from shapewright.formats.tensorflow.ops.handles import (
    handle_to,
    held_by,
    require_fit,
    scalars,
    some_tensor,
)
from shapewright.formats.tensorflow.ops.variables import lasting_shape, updated
from shapewright.graph.registry import Rule
from shapewright.graph.scope import require, same, unknown
from shapewright.graph.tensor import UNKNOWN, Pattern, Tensor

_DENSE = ("Apply", "ResourceApply")
_ALL = (*_DENSE, "SparseApply", "ResourceSparseApply")

# Which input is the gradient, and the forms that exist. A sparse one's indices come next.
_OPTIMISERS = {
    "GradientDescent": (2, _DENSE),
    "ProximalGradientDescent": (4, _ALL),
    "Momentum": (3, _ALL),
    "KerasMomentum": (3, ("ResourceApply", "ResourceSparseApply")),
    "Adadelta": (6, _ALL),
    "Adagrad": (3, _ALL),
    "AdagradV2": (4, _ALL),
    "AdagradDA": (3, _ALL),
    "ProximalAdagrad": (5, _ALL),
    "Ftrl": (3, _ALL),
    "FtrlV2": (3, _ALL),
    "Adam": (9, _DENSE),
    "AdamWithAmsgrad": (10, ("ResourceApply",)),
    "AdaMax": (8, _DENSE),
    "RMSProp": (7, _ALL),
    "CenteredRMSProp": (8, _ALL),
    "AddSign": (6, _DENSE),
    "PowerSign": (6, _DENSE),
}


def _optimiser(at: int, is_sparse: bool) -> Rule:
    def step(*inputs: Tensor) -> Tensor:
        require(len(inputs) > at + is_sparse, "has only {} inputs", len(inputs))
        variable, gradient = inputs[0], inputs[at]
        pattern = lasting_shape(variable)
        if not is_sparse:
            require_fit(gradient, pattern)
        elif gradient.dims and (indices := inputs[at + 1]).dims:
            same(indices.dims[0], gradient.dims[0], "has {} indices for {} rows of gradient")
            # The kernels compare the axes that the variable has, and not the ranks.
            for size, wanted in zip(gradient.dims[1:], (pattern or ())[1:], strict=False):
                if wanted is not None:
                    same(size, wanted, "has a gradient of {} for a variable of {}")
        return updated(variable)

    return step


for _name, (_at, _forms) in _OPTIMISERS.items():
    for _form in _forms:
        op(_form + _name)(_optimiser(_at, "Sparse" in _form))


@op("ConditionalAccumulator", "SparseConditionalAccumulator", "ResourceConditionalAccumulator")
def accumulator(*, shape: Pattern = None) -> Tensor:
    return handle_to(shape)


@op("AccumulatorTakeGradient", "ResourceAccumulatorTakeGradient")
def take_gradient(handle: Tensor, count: Tensor) -> Tensor:
    return some_tensor(next(iter(held_by(handle).declared), None), "the accumulator leaves it open")


@op("SparseAccumulatorTakeGradient")
def take_sparse_gradient(handle: Tensor, count: Tensor) -> list[Tensor]:
    """Its declared shape may have fewer axes than what is put in."""
    rows, rank = unknown("it counts the rows with a gradient"), unknown("the gradients set it")
    return [Tensor(None, (rows,)), UNKNOWN, Tensor(None, (rank,))]


@op("Restore", "RestoreSlice", "RestoreV2")
def restore(*inputs: Tensor, output_count: int) -> list[Tensor]:
    """Only the checkpoint has the shapes."""
    return [UNKNOWN] * output_count


@op("GenerateVocabRemapping")
def remap_vocabulary(new_file: Tensor, old_file: Tensor, *, num_new_vocab: int) -> list[Tensor]:
    return [Tensor(None, (num_new_vocab,)), Tensor(None, ())]


@op("LoadAndRemapMatrix")
def load_matrix(*inputs: Tensor, num_rows: int, num_cols: int) -> Tensor:
    return Tensor(None, (num_rows, num_cols))


op("AccumulatorNumAccumulated", "ResourceAccumulatorNumAccumulated")(scalars)
op("ShardedFilename", "ShardedFilespec", "SummaryWriter", "Timestamp")(scalars)
op("ScalarSummary", "HistogramSummary", "ImageSummary", "AudioSummary", "AudioSummaryV2")(scalars)
op("TensorSummary", "TensorSummaryV2", "MergeSummary")(scalars)
