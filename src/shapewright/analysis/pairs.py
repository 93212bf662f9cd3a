"""Finds the inputs or outputs of one model that stand for those of another."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import NamedTuple

from shapewright.graph.nodes import Declared, Model
from shapewright.graph.tensor import Tensor

_Form = Tensor | Declared


class Pairing(NamedTuple):
    pairs: dict[str, str]  # the new name of each old one
    guessed: list[str]  # old names that were paired by their shapes
    old_only: list[str]
    new_only: list[str]


def pair_up(
    old: Mapping[str, _Form],
    new: Mapping[str, _Form],
    renames: Mapping[str, str],
    models: tuple[Model, Model],
) -> Pairing:
    """By name. A converter makes names of its own, so there one shape alike on each side counts."""
    before, after = models
    pairs = {a: b for a, b in renames.items() if a in old and b in new}

    def match(key: Callable[[Model, str, _Form], Hashable]) -> list[str]:
        taken = {*pairs.values()}
        left = _unique((key(before, n, x), n) for n, x in old.items() if n not in pairs)
        right = _unique((key(after, n, x), n) for n, x in new.items() if n not in taken)
        found = {name: right[value] for value, name in left.items() if value in right}
        pairs.update(found)
        return [*found]

    match(lambda model, name, _: _key(model, name) or name)
    if not (any(_key(before, name) for name in old) and any(_key(after, name) for name in new)):
        match(lambda _, name, __: name)
    guessed = []
    if before.format != after.format:
        match(lambda model, name, _: (_key(model, name) or name).removesuffix(":0"))
        guessed += match(lambda _, __, x: (x.dtype, x.dims))
        guessed += match(lambda _, __, x: (x.dtype, _fixed_dims(x)))
        guessed += match(lambda *_: None)
    taken = {*pairs.values()}
    return Pairing(
        {name: pairs[name] for name in old if name in pairs},
        guessed,
        [name for name in old if name not in pairs],
        [name for name in new if name not in taken],
    )


def _key(model: Model, name: str) -> str | None:
    """The name in the signature, by which callers know a tensor that has another."""
    port = model.ports.get(name)
    return port.key if port else None


def _fixed_dims(x: _Form) -> tuple[int | None, ...] | None:
    return None if x.dims is None else tuple(n if isinstance(n, int) else None for n in x.dims)


def _unique(keyed: Iterable[tuple[Hashable, str]]) -> dict[Hashable, str]:
    names = defaultdict(list)
    for key, name in keyed:
        names[key].append(name)
    return {key: own[0] for key, own in names.items() if len(own) == 1}
