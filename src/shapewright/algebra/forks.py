"""Copies of a table that share their entries, so that thousands of branches can each have one."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import MutableMapping
from typing import TypeVar

_K = TypeVar("_K")
_V = TypeVar("_V")
_MOST_COPIED = 32


def forked(table: MutableMapping[_K, _V]) -> tuple[MutableMapping[_K, _V], MutableMapping[_K, _V]]:
    """Two tables with its entries, to use in its place. What is set in one is not in the other."""
    top, *shared = table.maps if isinstance(table, ChainMap) else [table]
    if len(top) <= _MOST_COPIED:
        return table, ChainMap(dict(top), *shared) if shared else dict(top)
    # Each layer is over twice the size of the one above, so there are few.
    while shared and len(shared[0]) <= 2 * len(top):
        top = {**shared.pop(0), **top}
    return ChainMap({}, top, *shared), ChainMap({}, top, *shared)
