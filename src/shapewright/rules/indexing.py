"""Operators that pick elements by index."""

from __future__ import annotations

from shapewright.algebra import Expr, Size, all_of, any_of, equal
from shapewright.graph.axes import along, independent
from shapewright.graph.scope import UnknowableError, require, same
from shapewright.graph.tensor import Shape, Tensor, is_small
from shapewright.rules.contents import extremes, subset, taken
from shapewright.rules.reshaping import replaced


def require_within(indices: Tensor, size: Size, result: Shape, *, from_back: bool = True) -> None:
    """Indices that are known must lie on an axis of this size, unless the result is empty.

    With `from_back`, a negative index counts from the end.
    """
    is_empty = any_of(*(equal(dim, 0) for dim in result))
    span = extremes(indices)
    if span is None or not all(isinstance(end, int | Expr) for end in span):
        require(any_of(is_empty, size >= 1), "reads from an empty axis")
        return
    for index in dict.fromkeys(reversed(span)):
        if isinstance(index, int) or all(found.is_input for found in index.symbols):
            inside = all_of(index < size, index >= (-size if from_back else 0))
            require(any_of(is_empty, inside), "reads index {} of an axis of {}", index, size)


def gather(
    x: Tensor, indices: Tensor, axis: int, batch: int = 0, *, from_back: bool = True
) -> Tensor:
    """Puts the axes of `indices` in place of one. Both tensors share their first `batch` axes."""
    axis = x.axis(axis)
    shared = _shared_axes(x, indices, batch)
    shape = (*shared, *replaced(x.shape, axis, *indices.shape[batch:])[batch:])
    independent(shape[batch:])
    require_within(indices, x.shape[axis], shape, from_back=from_back)
    if x.values is None or not indices.is_constant or batch or not is_small(shape) or 0 in shape:
        return subset(x, shape)
    picked: list[range | list[int]] = [range(size) for size in x.fixed_shape]
    picked[axis] = [index % x.fixed_shape[axis] for index in indices.ints()]
    return Tensor(x.dtype, shape, taken(x, picked))


def gather_nd(x: Tensor, indices: Tensor, batch: int = 0) -> Tensor:
    """The last axis of `indices` holds coordinates on the axes of `x` after the shared ones."""
    depth = fixed(indices.shape[indices.axis(-1)])
    require(batch + depth <= x.rank, "has {} coordinates for rank {}", depth, x.rank - batch)
    own = (*indices.shape[batch:-1], *x.shape[batch + depth :])
    independent(own)
    return subset(x, (*_shared_axes(x, indices, batch), *own))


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
