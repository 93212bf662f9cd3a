"""ONNX's Reshape, in whose target a 0 stands for the input's size on that axis."""

from __future__ import annotations

from collections.abc import Sequence

from shapewright.algebra import Size, equal, negate, unequal
from shapewright.graph.axes import is_mapping
from shapewright.graph.scope import (
    FailsError,
    Within,
    choose,
    current,
    is_computable,
    proves,
    require,
    simplify,
    unknown,
)
from shapewright.graph.tensor import Tensor
from shapewright.rules.reshaping import reshape

_MOST_SPLITS = 3  # each doubles the number of cases


def reshape_copying_zeros(x: Tensor, entries: Sequence[Size]) -> Tensor:
    """An entry that is 0 only at some sizes, as `n//4` is, makes two cases.

    Mostly one of them cannot run, or both give the same, and the formulas stay plain.
    """
    for entry in entries[len(x.dims) :] if x.dims is not None else ():
        require(unequal(entry, 0), "has a 0 in its target past the input's rank")
    target = [_copied(x, axis, entry) for axis, entry in enumerate(entries)]
    doubtful = [entry for entry, size in zip(entries, target, strict=True) if size is None]
    can_split = x.dims is not None and not is_mapping() and all(map(is_computable, doubtful))
    if can_split and 0 < len(set(doubtful)) <= _MOST_SPLITS:
        return _by_cases(x, entries, doubtful[0])
    return reshape(
        x,
        [
            choose(equal(entry, 0), _old_size(x, axis), entry) if size is None else size
            for axis, (entry, size) in enumerate(zip(entries, target, strict=True))
        ],
    )


def _old_size(x: Tensor, axis: int) -> Size:
    return unknown("the rank of its input is not known") if x.dims is None else x.dims[axis]


def _copied(x: Tensor, axis: int, entry: Size) -> Size | None:
    """What the entry stands for; None if that depends on whether it is 0."""
    if proves(unequal(entry, 0)) or (x.dims is not None and axis >= x.rank):
        return entry
    if proves(equal(entry, 0)):
        return _old_size(x, axis)
    if x.dims is None:
        return None
    is_same = entry == x.dims[axis]
    is_same = is_same or current().facts.given(equal(entry, 0)).proves(equal(x.dims[axis], 0))
    return entry if is_same else None


def _by_cases(x: Tensor, entries: Sequence[Size], doubtful: Size) -> Tensor:
    from shapewright.engine.joins import join_cases

    scope = current()
    is_zero = scope.facts.reduce(doubtful <= 0 if proves(doubtful >= 0) else equal(doubtful, 0))
    cases = []
    for label, condition in (("zero", is_zero), ("other", negate(is_zero))):
        inner = scope.child(label, condition)
        # A 0 is written out, and the rest is proven not to be 0, so each step leaves fewer cases.
        own = [0 if label == "zero" and entry == doubtful else entry for entry in entries]
        inner.learn(label == "zero" or unequal(doubtful, 0))
        with Within(inner):
            try:
                outputs = [reshape_copying_zeros(x.viewed(map(simplify, x.shape)), own)]
            except FailsError:
                outputs, inner.failed = [], True
        cases.append((condition, inner, outputs))
    return join_cases(scope, cases)[0]
