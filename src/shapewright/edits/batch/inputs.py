"""Finds the batch among the dims of the inputs."""

from __future__ import annotations

from collections.abc import Collection

from shapewright.algebra import symbols_of
from shapewright.edits.described import DescribedModel
from shapewright.edits.repair import held_sizes
from shapewright.engine.inference import Inference
from shapewright.errors import ModelError


def find_batch(model: DescribedModel, pinned: Collection[str]) -> dict[str, int]:
    """The axis of each input that has the first input's batch."""
    base = model.inference
    used = {
        name: axis
        for node in model.operations
        for at, axis in node.description.batch_axes.items()
        if node.has(at)
        and (name := model.source(node.frame, node.node.inputs[at])[1]) in base.inputs
    }
    # A batch that is partly free is held to the number that the other inputs still have.
    leading = (x.dims[used.get(name, 0)] for name, x in base.bound.tensors.items() if x.dims)
    held = held_sizes(base, leading)
    shapes = {
        name: tuple(held.get(size, size) for size in x.dims)
        for name, x in base.bound.tensors.items()
        if x.dims and name not in pinned and not _steers(base, name)
    }
    if not shapes:
        raise ModelError("No input has an axis that could be a batch.")
    first = max(shapes, key=lambda name: (len(shapes[name]) > 1, name not in used))
    size = shapes[first][used.get(first, 0)]
    if isinstance(size, int) and size > 1 and first not in used and shapes[first][1:-1] == (1,):
        raise ModelError(
            f"{first} {list(shapes[first])} may have its batch on axis 0 or 1. Say which, "
            "with --input and the name batch."
        )
    axes = {}
    for name, dims in shapes.items():
        # A recurrent state has its layers first.
        choices = [used[name]] if name in used else [0, 1] if len(dims) == 3 else [0]
        if found := [axis for axis in choices if dims[axis] == size]:
            axes[name] = found[0]
    return axes


def _steers(inference: Inference, name: str) -> bool:
    """Whether the values of a small input decide a shape or a branch, for all samples at once."""
    values = symbols_of(*(inference.frame[name].values or ()))
    return bool(values) and any(
        values & symbols_of(*(size for x in frame.values() for size in x.dims or ()))
        or values & symbols_of(*(c for region in frame.regions.values() for c in region.conditions))
        for frame in inference.frame.walk()
    )
