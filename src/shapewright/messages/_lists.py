"""A long list of messages as it was parsed, so that changing one does not cost a pass over all."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from google.protobuf.message import DecodeError

from shapewright.schemas import Proto

SHORTEST = 32


class ParsedList:
    """One field of a parsed message without unknown fields, and the elements set since.

    Any other change turns it into a plain list, which a builder asks for with `list()`.
    """

    __slots__ = ("_changes", "_holder", "_items", "_name", "_wrap", "_wrapped")

    def __init__(self, holder: Proto, name: str, wrap: Callable[[Proto], Any]) -> None:
        self._holder, self._name, self._wrap = holder, name, wrap
        self._items = getattr(holder, name)
        self._wrapped: dict[int, Any] = {}  # shared by its copies
        self._changes: dict[int, Any] = {}

    def snapshot(self) -> ParsedList:
        """A copy in which each live builder has become a message."""
        other = ParsedList(self._holder, self._name, self._wrap)
        other._wrapped = self._wrapped
        other._changes = {at: item._snapshot() for at, item in self._changes.items()}
        return other

    def __len__(self) -> int:
        return len(self._items)

    def __getitem__(self, at: int) -> Any:
        if at in self._changes:
            return self._changes[at]
        if at not in self._wrapped:
            self._wrapped.setdefault(at, self._wrap(self._items[at]))
        return self._wrapped[at]

    def __setitem__(self, at: int, item: Any) -> None:
        self._changes[at] = item

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, range(len(self)))

    def __reduce__(self) -> tuple[type[tuple[Any, ...]], tuple[Iterable[Any]]]:
        return tuple, (list(self),)

    def encoded(self) -> bytes | None:
        """The whole field with its tags, or None if protobuf would alter a new element."""
        alone = type(self._holder)()
        alone.CopyFrom(self._holder)
        for field, _ in alone.ListFields():
            if field.name != self._name:
                alone.ClearField(field.name)
        items = getattr(alone, self._name)
        for at, item in self._changes.items():
            data = item.to_byte_array()
            try:
                items[at].ParseFromString(data)
            except DecodeError:
                return None
            if items[at].SerializeToString() != data:
                return None
        return bytes(alone.SerializeToString())
