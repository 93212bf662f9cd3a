"""Lets a watcher see how far a long pass over the nodes has come, at no cost for each node."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator
from contextvars import ContextVar
from operator import length_hint
from typing import NamedTuple, TypeVar

_T = TypeVar("_T")


class Stage(NamedTuple):
    label: str
    total: int
    pending: Iterator[object]

    @property
    def done(self) -> int:
        return self.total - length_hint(self.pending)


WATCHER: ContextVar[Callable[[Stage], None] | None] = ContextVar("watcher", default=None)


def staged(label: str, items: Collection[_T]) -> Iterator[_T]:
    pending = iter(items)
    if watcher := WATCHER.get():
        watcher(Stage(label, len(items), pending))
    return pending
