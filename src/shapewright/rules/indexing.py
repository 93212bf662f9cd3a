"""Operators that pick elements by index."""

from __future__ import annotations

from shapewright.algebra import Condition, Expr, Size, any_of, equal, product
from shapewright.graph.axes import along, independent
from shapewright.graph.records import Lookup
from shapewright.graph.scope import (
    UnknowableError,
    choose,
    current,
    is_computable,
    larger,
    proves,
    require,
    same,
)
from shapewright.graph.tensor import Columns, Element, Shape, Tensor, is_small, scalar, vector
from shapewright.rules.contents import extremes, subset, taken
from shapewright.rules.reshaping import replaced

_MAX_CASES = 8


def require_within(
    indices: Tensor, size: Size, unless: Condition, *, from_back: bool = True
) -> None:
    """The indices must lie on an axis of this size, `unless` the runtime does not look at them.

    With `from_back`, a negative index counts from the end.
    """
    span, first = extremes(indices), -size if from_back else 0
    environment = current().environment
    environment.has_lookups |= span is None or not all(map(is_computable, span))
    if environment.lookups is not None:
        environment.lookups.append(Lookup(span, first, size, unless))
    if span is None or not all(isinstance(end, int | Expr) for end in span):
        require(any_of(unless, size >= 1), "reads from an empty axis")
        return
    for index in dict.fromkeys(reversed(span)):
        # Most indices count from the front, which takes no work to show.
        for inside in (index < size, proves(index >= 0) or index >= first):
            if not proves(inside):
                require(any_of(unless, inside), "reads index {} of an axis of {}", index, size)


def is_empty(shape: Shape) -> Condition:
    return any_of(*(equal(size, 0) for size in shape))


def require_coordinates(
    indices: Tensor, sizes: Shape, unless: Condition = False, *, from_back: bool = True
) -> None:
    """The last axis of `indices` holds one coordinate for each of these sizes."""
    excused = any_of(unless, is_empty(indices.shape))
    has_columns = isinstance(indices.held, Columns) and all(
        span and all(isinstance(end, int | Expr) for end in span) for span in indices.held.spans
    )
    # Whichever column holds an end of the span, its axis is no longer than the longest.
    if len(sizes) > 1 and indices.span and not has_columns:
        require_within(indices, larger(*sizes), excused, from_back=from_back)
    for at, size in enumerate(sizes):
        column = indices if len(sizes) == 1 else Tensor(indices.dtype)
        if indices.values:
            column = vector(indices.values[at :: len(sizes)])
        elif isinstance(indices.held, Columns):
            column = Tensor(span=indices.held.spans[at])
        require_within(column, size, excused, from_back=from_back)


def gather(
    x: Tensor, indices: Tensor, axis: int, batch: int = 0, *, from_back: bool = True
) -> Tensor:
    """Puts the axes of `indices` in place of one. Both tensors share their first `batch` axes."""
    axis = x.axis(axis)
    shared = _shared_axes(x, indices, batch)
    shape = (*shared, *replaced(x.shape, axis, *indices.shape[batch:])[batch:])
    independent(shape[batch:])
    # onnxruntime, which counts from the back, checks the indices even for an empty result.
    unless = is_empty(indices.shape if from_back else shape)
    require_within(indices, x.shape[axis], unless, from_back=from_back)
    if shape == () and x.values and isinstance(index := indices.uniform, Expr):
        return scalar(picked(x.values, index), x.dtype)
    if x.values is None or not indices.is_constant or batch or not is_small(shape) or 0 in shape:
        return subset(x, shape)
    chosen: list[range | list[int]] = [range(size) for size in x.fixed_shape]
    chosen[axis] = [index % x.fixed_shape[axis] for index in indices.ints()]
    return Tensor(x.dtype, shape, taken(x, chosen))


def picked(values: tuple[Element, ...], index: Size) -> Size | None:
    """The element at an index that is a formula, for a short table of sizes."""
    if len(values) > _MAX_CASES or not all(isinstance(value, int | Expr) for value in values):
        return None
    result: Size = values[-1]
    for at in reversed(range(len(values) - 1)):
        result = choose(
            any_of(equal(index, at), equal(index, at - len(values))), values[at], result
        )
    return result


def gather_nd(x: Tensor, indices: Tensor, batch: int = 0, *, from_back: bool = True) -> Tensor:
    """The last axis of `indices` holds coordinates on the axes of `x` after the shared ones."""
    depth = fixed(indices.shape[indices.axis(-1)])
    require(batch + depth <= x.rank, "has {} coordinates for rank {}", depth, x.rank - batch)
    own = (*indices.shape[batch:-1], *x.shape[batch + depth :])
    independent(own)
    unless = is_empty(x.shape[batch + depth :])  # with nothing to copy, no index is looked at
    require_coordinates(indices, x.shape[batch : batch + depth], unless, from_back=from_back)
    for pair in zip(x.shape[:batch], indices.shape, strict=False):
        along(*pair)
    # onnxruntime deals the coordinates out evenly, whatever the sizes of the shared axes.
    count, batches = product(indices.shape[:-1]), product(x.shape[:batch])
    if proves(batches >= 1):
        require(equal(count % batches, 0), "has {} coordinates for a batch of {}", count, batches)
    return subset(x, (*indices.shape[:batch], *own))


def _shared_axes(x: Tensor, indices: Tensor, count: int) -> Shape:
    require(count <= min(x.rank, indices.rank), "has fewer axes than its {} shared ones", count)
    pairs = list(zip(x.shape[:count], indices.shape, strict=False))
    for pair in pairs:
        along(*pair)
    return tuple(same(*pair, "has batches of {} and {}") for pair in pairs)


def fixed(size: Size) -> int:
    """A size that sets a rank or a number of outputs, and so must be a number."""
    if not isinstance(size, int):
        raise UnknowableError("a size that sets its rank is not fixed")
    return size
