"""Puts nodes in an order in which they can run."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, TypeVar

_T = TypeVar("_T", bound=Hashable)


class CycleError(Exception):
    def __init__(self, cycle: Sequence[Any]) -> None:
        self.cycle = cycle  # items, each of which needs the next


def in_order(items: Sequence[_T], needs: Callable[[_T], Iterable[_T]]) -> list[_T]:
    """The items, each after those that it needs, and otherwise as they were."""
    ordered: list[_T] = []
    is_placed: dict[_T, bool] = {}
    for root in items:
        if root in is_placed:
            continue
        is_placed[root] = False
        stack = [(root, iter(needs(root)))]
        while stack:
            item, pending = stack[-1]
            for needed in pending:
                if needed not in is_placed:
                    is_placed[needed] = False
                    stack.append((needed, iter(needs(needed))))
                    break
                if not is_placed[needed]:
                    path = [waiting for waiting, _ in stack]
                    raise CycleError(path[path.index(needed) :])
            else:
                stack.pop()
                is_placed[item] = True
                ordered.append(item)
    return ordered
