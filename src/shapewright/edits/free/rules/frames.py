"""A gather that cuts a signal into frames, as `tf.signal.frame` and `unfold` are exported."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from shapewright.algebra import product
from shapewright.edits import kinds
from shapewright.edits.described import DescribedModel, Operation
from shapewright.edits.free.factors import Axis, new_of, old_of
from shapewright.edits.free.questions import Reading, formula, stays, unique
from shapewright.edits.free.system import Readings, System

if TYPE_CHECKING:
    from shapewright.edits.free.solution import Solution

FRAMES = "frames"


def offer_frames(system: System, node: Operation, at: int, axis: Axis) -> None:
    """If the indices are all the windows that fit on the axis, their count may follow it."""
    length = old_of(axis)
    indices = system.model.array(node, at) if node.input(at).rank == 2 else None
    if indices is None or min(indices.shape) < 2 or not isinstance(length, int):
        return
    (count, width), hop = indices.shape, int(indices[1, 0])
    is_even = np.array_equal(indices, hop * np.arange(count)[:, None] + np.arange(width))
    if not (is_even and hop > 0 and count == (length - width) // hop + 1):
        return

    # The taps of a filter at every position are the same indices, with the axes swapped.
    if hop == 1 and count < width and width in system.sightings:
        return

    def counts(solution: Solution) -> Iterator[Reading]:
        if solution.changes(new := solution.value(new_of(axis))):
            yield formula((new - width) // hop + 1, FRAMES)

    firsts: list[Readings] = [counts, lambda _: [stays()]]
    for place, old in enumerate(system.parameters):
        if old.node is node and old.address.parameter == f"axis of operand {at}":
            options = partial(_both, firsts[old.address.element], old.readings)
            system.parameters[place] = old._replace(readings=options)


def _both(first: Readings, second: Readings, solution: Solution) -> tuple[Reading, ...]:
    return unique([*first(solution), *second(solution)])


def blocks_before(model: DescribedModel, node: Operation) -> tuple[Operation, int] | None:
    """A reshape that only cuts the framed axis into blocks for this gather, and that axis.

    No frame reaches into a last block that is not whole, so the signal may be cropped there.
    """
    key, axis = node.key(node.data[0]), getattr(node.kind, "axis", 0)
    maker = model.makers.get(key)
    if maker is None or not isinstance(maker.kind, kinds.Reshape) or model.readers[key][1:]:
        return None
    dims = maker.outputs[0].shape
    whole = (*dims[:axis], product(dims[axis : axis + 2]), *dims[axis + 2 :])
    is_private = key not in {*model.results, *model.inference.outputs.values()}
    return (
        (maker, axis) if is_private and dims[axis + 1 :] and maker.input(0).dims == whole else None
    )
