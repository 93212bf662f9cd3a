"""The stacks through which a loop hands its tensors to its gradient."""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

from shapewright.algebra import Size, Symbol, substitute, symbols_of
from shapewright.engine.simplification import rewrite
from shapewright.engine.unrolled_loops import is_unrolling
from shapewright.formats.tensorflow.ops import op
from shapewright.formats.tensorflow.ops.control_flow import merge
from shapewright.graph.records import LOOP, ScopePath, Site, depth_in
from shapewright.graph.scope import current
from shapewright.graph.tensor import UNKNOWN, Either, Tensor


class Stack(NamedTuple):
    """A push and its pop sit in different loops, so what is pushed is kept in the environment."""

    name: str


class _Pushed(dict[object, dict[Site, tuple[ScopePath, Tensor]]]):
    """For each stack: the nodes that push, each with its scope's path and its tensor."""


@op("Stack", "StackV2")
def stack(*limit: Tensor) -> Tensor:
    scope = current()
    scope.is_pure = False
    return Tensor(None, (2,), held=Stack(scope.site.name))


@op("StackPush", "StackPushV2")
def push(handle: Tensor, item: Tensor) -> Tensor:
    scope = current()
    scope.is_pure = False
    if isinstance(handle.held, Stack) and not is_unrolling(scope):
        scope.environment.state.of(_Pushed).setdefault(handle.held, {})[scope.site] = (
            scope.path,
            item,
        )
    return item


@op("StackPop", "StackPopV2")
def pop(handle: Tensor) -> Tensor:
    scope = current()
    scope.is_pure = False
    pushed = scope.environment.state.of(_Pushed).get(handle.held, {})
    # A push in the pop's own loop may come after it, and so not have been seen yet.
    if (
        not pushed
        or is_unrolling(scope)
        or (depth_in(scope.path, LOOP) and any(path == scope.path for path, _ in pushed.values()))
    ):
        return UNKNOWN

    @cache
    def renamed(found: Symbol) -> Size:
        """An unknown of the pushing loop is that of some other trip."""
        if found.is_input or not scope.environment.origins[found.name].is_in_loop:
            return found
        low = found.low if isinstance(found.low, int) else None
        return scope.unknown("it differs between the trips that pushed it", low)

    def of_some_trip(size: Size) -> Size:
        return substitute(size, {found: renamed(found) for found in symbols_of(size)})

    items = [
        item if not isinstance(item.held, Either) else item.unranked()
        for _, item in pushed.values()
    ]
    return merge(*(rewrite(item, of_some_trip, lambda condition: condition) for item in items))[0]
