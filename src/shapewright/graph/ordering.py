"""Puts nodes in an order in which they can run."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TypeVar

_T = TypeVar("_T", bound=Hashable)


class CycleError(Exception):
    """Its argument is an item that rests on itself."""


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
                    raise CycleError(needed)
            else:
                stack.pop()
                is_placed[item] = True
                ordered.append(item)
    return ordered
