"""Identifiers for sizes, which must read back as Python, fresh names, and short forms of names."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable
from fnmatch import fnmatchcase
from functools import lru_cache
from keyword import iskeyword

_MAX_LENGTH = 48
_MORE = ";..."


@lru_cache(1024)
def identifier(text: str) -> str:
    """An ASCII identifier that resembles `text`; "" if nothing of it is left."""
    name = text if text.isascii() and text.isidentifier() else re.sub(r"[^A-Za-z0-9]+", "_", text)
    name = name if name == text else name.strip("_")[-_MAX_LENGTH:]
    if name[:1].isdigit():
        return "n" + name
    return name + "_" if iskeyword(name) or name in ("min", "max") else name


def matching(pattern: str, names: Collection[str]) -> list[str]:
    """The name itself or, if there is none, those that fit it with `*` for any text."""
    if pattern in names or "*" not in pattern:
        return [pattern] * (pattern in names)
    glob = re.sub(r"[\[?]", r"[\g<0>]", pattern)
    return [name for name in names if fnmatchcase(name, glob)]


def first_name(name: str) -> str:
    """A converter names a tensor after all the nodes that it fused: `a;b;c`."""
    return name.partition(";")[0] or name


def short_name(name: str) -> str:
    """For the screen. `full_name` takes it back."""
    first = first_name(name)
    return first + _MORE if len(name) > max(_MAX_LENGTH, len(first + _MORE)) else name


def full_name(name: str, known: Collection[str]) -> str:
    """The only fused name that starts with this one, or else the name as it is."""
    start = name.removesuffix(_MORE) + ";"
    found = [] if name in known else [other for other in known if other.startswith(start)]
    return found[0] if len(found) == 1 else name


class Names:
    """Hands out names that are not taken."""

    def __init__(self, taken: Iterable[str]) -> None:
        self._taken, self._counts = set(taken), dict[str, int]()

    def fresh(self, stem: str) -> str:
        name = stem
        while name in self._taken:
            self._counts[stem] = self._counts.get(stem, 0) + 1
            name = f"{stem}_{self._counts[stem]}"
        self._taken.add(name)
        return name
