"""Brings a tensor up to date with the facts, and keeps it within the limits."""

from __future__ import annotations

from collections.abc import Callable

from shapewright.algebra import Condition, Expr, Facts, Size
from shapewright.graph.records import SKIPPED
from shapewright.graph.scope import Scope, UnknowableError
from shapewright.graph.tensor import (
    MAX_RANK,
    Collection,
    Columns,
    Either,
    Element,
    Maybe,
    Tally,
    Tensor,
    is_small,
)

MAX_FORMULA = 160  # the weight past which a formula becomes an unknown
_MAX_NAMED = 8  # elements of a vector that get a name each
NAMED_BOUNDS = {"int64": (None, None), "int32": (None, None), "bool": (0, 1)}


def rewrite(
    tensor: Tensor, size: Callable[[Size], Size], condition: Callable[[Condition], Condition]
) -> Tensor:
    """The tensor with every size and condition in it changed."""

    def element(value: Element) -> Element:
        return size(value) if isinstance(value, Expr) else value

    dtype, dims, values, span, held = tensor
    if isinstance(held, Either):
        left = condition(held.condition)
        then, otherwise = (rewrite(case, size, condition) for case in held[1:])
        if isinstance(left, bool):
            return then if left else otherwise
        held = Either(left, then, otherwise)
    elif isinstance(held, Columns):
        held = Columns(tuple(s and (element(s[0]), element(s[1])) for s in held.spans))
    elif isinstance(held, Maybe):
        held = Maybe(size(held.present), rewrite(held.value, size, condition))
    elif isinstance(held, Collection):
        held = held._replace(
            length=size(held.length),
            pattern=held.pattern and tuple(map(element, held.pattern)),
            declared=held.declared and tuple(map(element, held.declared)),
            items=held.items and tuple(rewrite(item, size, condition) for item in held.items),
        )
        if held.tally:
            count, sums, chunk, misfits = held.tally
            misfits = tuple((axis, size(a), size(b)) for axis, a, b in misfits)
            tally = Tally(size(count), sums and tuple(map(element, sums)), element(chunk), misfits)
            held = held._replace(tally=tally)
    return Tensor(
        dtype,
        dims and tuple(map(size, dims)),
        values and tuple(map(element, values)),
        span and (element(span[0]), element(span[1])),
        held,
    )


def simplified(tensor: Tensor, facts: Facts) -> Tensor:
    return rewrite(tensor, facts.simplify, facts.reduce)


def settle(tensor: Tensor, scope: Scope) -> Tensor:
    found: Tensor | None = scope.settled.get(tensor)
    if found is None:
        found = scope.settled[tensor] = simplified(tensor, scope.facts)
    return found


def finish(tensor: Tensor, scope: Scope) -> Tensor:
    """A rule's output as it is stored."""
    tensor = settle(tensor, scope)
    dtype, dims, values, span, held = tensor
    if dims is None:
        return tensor
    if len(dims) > MAX_RANK:
        raise UnknowableError(f"a rank is above {MAX_RANK}")
    for dim in dims:
        if isinstance(dim, int) and not 0 <= dim < 1 << 63:
            raise UnknowableError(
                f"a size comes out as {dim}" if -(1 << 63) < dim < 0 else "a size overflows 64 bits"
            )
    if any(map(_is_heavy, dims)):
        dims = tuple(scope.unknown("its formula is too long") if _is_heavy(d) else d for d in dims)
    if span and any(end is None or _is_heavy(end) for end in span):
        if None not in span:
            scope.remark(SKIPPED, "the bounds of its elements are too long to check as indices")
        span = None
    if values and any(map(_is_heavy, values)):
        values = tuple(None if _is_heavy(value) else value for value in values)
    tensor = Tensor(dtype, dims, values, span, held)
    if (values is None or None in values) and has_named_elements(tensor):
        # Every reader of a small integer tensor must see the same unknowns in it.
        bounds = NAMED_BOUNDS[dtype or ""]
        named = [
            scope.unknown("its value depends on the data", *bounds) if value is None else value
            for value in tensor.elements()
        ]
        return tensor._replace(values=tuple(named))
    return tensor


def has_named_elements(tensor: Tensor) -> bool:
    """Whether it is the kind of tensor that holds sizes or flags."""
    dims = tensor.dims
    if tensor.dtype not in NAMED_BOUNDS or dims is None or tensor.held is not None:
        return False
    return len(dims) < 2 and is_small(dims) and sum(tensor.fixed_shape) <= _MAX_NAMED


def _is_heavy(element: Element) -> bool:
    return isinstance(element, Expr) and element.weight > MAX_FORMULA
