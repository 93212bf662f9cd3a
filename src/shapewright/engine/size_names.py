"""Names the free dims of the inputs, and puts the user's numbers and formulas in their place."""

from __future__ import annotations

import re
from collections.abc import Collection as Names
from collections.abc import Iterable, Mapping, Sequence
from typing import TypeAlias, TypeVar

from shapewright.algebra import Size, substitute, symbol
from shapewright.errors import ReadError, refuse_name
from shapewright.graph.names import identifier, matching
from shapewright.graph.nodes import Declared

_T = TypeVar("_T")
Dims: TypeAlias = Sequence[int | str | None]  # a number, a name, or None for a free dim

# An identifier or a few words, but not what ONNX's own inference calls a size.
_USABLE = re.compile(r"(?!unk__\d+$)([A-Za-z_]\w*|[A-Za-z_]+([ -][A-Za-z_]+){1,3})", re.ASCII)
_MAX_SIZE = (1 << 63) - 1


def positional_name(tensor: str, axis: int) -> str:
    """For a free dim that has no name of its own."""
    return f"{identifier(tensor.removesuffix(':0')) or 'input'}_{axis}"


class SizeNamer:
    """Gives every free dim an identifier."""

    def __init__(self, declared: Mapping[str, Declared], keys: Mapping[str, str]) -> None:
        self._keys = keys  # the shorter names that a signature has for inputs
        self.aliases: dict[str, int | str] = {}  # every name that a user may type
        texts = {d for entry in declared.values() for d in entry.dims or () if isinstance(d, str)}
        self._taken = {text for text in texts if identifier(text) == text}
        self._own: dict[str, tuple[int | str, ...] | None] = {
            name: None
            if entry.dims is None
            else tuple(self._name(name, *dim) for dim in enumerate(entry.dims))
            for name, entry in declared.items()
        }

    def _name(self, tensor: str, axis: int, dim: int | str | None) -> int | str:
        if isinstance(dim, int):
            return dim
        positional = positional_name(self._keys.get(tensor, tensor), axis)
        if dim is not None and dim in self.aliases and dim not in self._taken:
            name = self.aliases[dim]
        elif dim is None or not _USABLE.fullmatch(dim):
            self._taken.discard(dim or "")
            name = self._unused(positional)
        else:
            name = dim if identifier(dim) == dim else self._unused(identifier(dim))
        self.aliases.update({str(name): name, dim or str(name): name})
        if positional not in self._taken:
            self.aliases.setdefault(positional, name)
        return name

    def _unused(self, name: str) -> str:
        while name in self._taken:
            name += "_"
        self._taken.add(name)
        return name

    def name_dims(self, given: Mapping[str, Dims]) -> dict[str, tuple[int | str, ...] | None]:
        """Each input's dims. What is given for a named dim holds for the other inputs with it."""
        changed: dict[int | str, int | str] = {}
        shapes = dict(self._own)
        for tensor, dims in given.items():
            old = self._own[tensor]
            old = old if old is not None and len(old) == len(dims) else (0,) * len(dims)
            new = [
                self._given(tensor, axis, *pair)
                for axis, pair in enumerate(zip(dims, old, strict=True))
            ]
            shapes[tensor] = tuple(new)
            for before, after in zip(old, new, strict=True):
                if isinstance(before, str) and after != before:
                    changed.setdefault(before, after)
        for tensor, own in shapes.items():
            if own is not None:
                typed = given.get(tensor, (None,) * len(own))
                pairs = zip(own, typed, strict=True)
                shapes[tensor] = tuple(changed.get(d, d) if t is None else d for d, t in pairs)
        used = {dim for own in shapes.values() for dim in own or ()}
        self.aliases = {a: d if d in used else changed.get(d, d) for a, d in self.aliases.items()}
        return shapes

    def _given(self, tensor: str, axis: int, dim: int | str | None, old: int | str) -> int | str:
        if dim is None:
            return old if isinstance(old, str) else self._name(tensor, axis, None)
        if isinstance(dim, int):
            return _checked(f"Axis {axis} of {tensor}", dim)
        if dim not in self.aliases and identifier(dim) != dim:
            raise ReadError(f"{dim!r} cannot name a size. Try {identifier(dim) or 'batch'!r}.")
        self._taken.add(dim)
        return self.aliases.setdefault(dim, dim)

    def apply(
        self,
        numbers: Mapping[str, int],
        relations: Mapping[str, str],
        ranged: Iterable[str],
        shapes: Mapping[str, tuple[int | str, ...] | None],
    ) -> dict[int | str, Size]:
        free = dict.fromkeys(d for own in shapes.values() for d in own or () if isinstance(d, str))
        sizes: dict[int | str, Size] = {
            name: symbol(name, order=at) for at, name in enumerate(free)
        }
        given: dict[str, int | str] = self._expanded({**relations, **numbers}, free, ranged)
        for typed, number in given.items():
            if isinstance(number, str):
                continue
            name = self.aliases[typed]
            before = sizes.get(name, name)
            if isinstance(before, int) and before != number:
                raise ReadError(f"{typed} is given as both {before} and {number}.")
            if isinstance(name, str):
                sizes[name] = _checked(typed, number)
        # A size may have both a number and a formula, which then decides another size.
        both = {typed: text for typed, text in relations.items() if typed in self.aliases}
        for typed, text in (given | both).items():
            if isinstance(text, str):
                sizes = self._related(typed, text, sizes)
        return sizes

    def _expanded(
        self, given: Mapping[str, _T], free: Names[str], ranged: Iterable[str]
    ) -> dict[str, _T]:
        """A name counts for more than a pattern, and a later pattern for more than an earlier."""
        matched: dict[str, _T] = {}
        for typed, value in given.items():
            if not (found := matching(typed, self.aliases)):
                refuse_name("free size", typed, free)
            if typed not in self.aliases:
                matched |= {n: value for n in map(self.aliases.get, found) if isinstance(n, str)}
        named = {typed: value for typed, value in given.items() if typed in self.aliases}
        own = {self.aliases.get(typed) for typed in (*named, *ranged)}
        return {name: value for name, value in matched.items() if name not in own} | named

    def _related(
        self, typed: str, text: str, sizes: Mapping[int | str, Size]
    ) -> dict[int | str, Size]:
        from shapewright.engine.relations import solve_relation

        names = {
            a: d if isinstance(d, int) else sizes[d]
            for a, d in self.aliases.items()
            if isinstance(d, int) or d in sizes
        }
        right = given_formula(typed, text, names, [*map(str, sizes)])
        solution = solve_relation(typed, names[typed], right)
        new = {name: substitute(size, solution) for name, size in sizes.items()}
        return {n: _checked(str(n), s) if isinstance(s, int) else s for n, s in new.items()}


def given_formula(name: str, text: str, names: Mapping[str, Size], free: Names[str]) -> Size:
    from shapewright.engine.relations import read_formula

    def lookup(other: str) -> Size:
        return names[other] if other in names else refuse_name("free size", other, free)

    return read_formula(name, text, lookup)


def _checked(what: str, size: int) -> int:
    if not 0 <= size <= _MAX_SIZE:
        raise ReadError(f"{what} cannot be {size}: a size is 0 or more, and below 2**63.")
    return size
