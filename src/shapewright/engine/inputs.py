"""Gives each input its tensor, from the file's declarations and the user's sizes and values."""

from __future__ import annotations

import re
from collections import ChainMap
from collections.abc import Collection as Names
from collections.abc import Hashable, Iterable, Mapping, Sequence
from math import prod
from typing import NamedTuple, NoReturn, TypeAlias, TypeVar

from shapewright.algebra import Cond, Facts, Size, Symbol, substitute, symbol
from shapewright.errors import ReadError
from shapewright.graph.dtypes import FLOAT_BITS, INTEGER_RANGES
from shapewright.graph.names import identifier, matching
from shapewright.graph.nodes import Declared, Model
from shapewright.graph.records import DataSize
from shapewright.graph.tensor import MAX_CONTENTS, MAX_RANK, Element, Tensor
from shapewright.rules.floats import rounded

_T = TypeVar("_T")
Dims: TypeAlias = Sequence[int | str | None]  # a number, a name, or None for a free dim
Value: TypeAlias = Sequence[bool | int | float]

# An identifier or a few words, but not what ONNX's own inference calls a size.
_USABLE = re.compile(r"(?!unk__\d+$)([A-Za-z_]\w*|[A-Za-z_]+([ -][A-Za-z_]+){1,3})", re.ASCII)
_MAX_SIZE = (1 << 63) - 1
_LISTED = 24


class Request(NamedTuple):
    dims: Mapping[str, int] = {}
    inputs: Mapping[str, Dims] = {}  # the name "" stands for the model's only input
    values: Mapping[str, Value] = {}
    relations: Mapping[str, str] = {}  # sizes that are given as formulas of others
    ranged: Sequence[str] = ()  # sizes that the task has a range for
    data_sizes: Sequence[DataSize] = ()
    names: Mapping[Hashable, str] = {}  # to keep for the unknowns, from another inference


class Selection(NamedTuple):
    """Which part of a file is the model."""

    signature: str | None = None
    tags: Sequence[str] | None = None
    outputs: Sequence[str] | None = None


class Bound(NamedTuple):
    tensors: dict[str, Tensor]
    declared: dict[str, Declared]  # of each of them
    names: dict[str, Size]  # what each name of a free dim stands for, the file's own too
    free: list[Symbol]
    conflicts: list[str]  # given sizes that the file's declarations rule out
    limits: Sequence[Cond] = ()  # that no size which is given as a formula is negative

    def read(self, name: str, value: int | str) -> Size:
        """A number, or a formula of the free sizes."""
        if isinstance(value, int):
            return value
        return _formula(name, value, self.names, [size.name for size in self.free])


def bind(model: Model, request: Request, *, any_inputs: bool = False) -> Bound:
    """With `any_inputs`, those with a default are fed too, and each free dim is its own size."""
    shapes = {resolve_input(model, name): dims for name, dims in request.inputs.items()}
    values = {resolve_input(model, name): value for name, value in request.values.items()}
    fed = model.defaults.keys() if any_inputs else shapes.keys() | values.keys()
    declared = {**model.inputs, **{name: d for name, d in model.defaults.items() if name in fed}}
    keys = {name: port.key for name, port in model.ports.items() if port.key}
    namer = _Namer(_untied(declared, request.dims) if any_inputs else declared, keys)
    for name, value in values.items():
        shapes.setdefault(name, _shape_of_value(name, declared[name], len(value)))
    conflicts = [
        text for name, dims in shapes.items() for text in _conflicts(name, declared[name], dims)
    ]
    conflicts = [] if model.resizes_inputs else conflicts
    named = namer.name_dims(shapes)
    sizes = namer.apply(request.dims, request.relations, named)
    tensors = {}
    for name, entry in declared.items():
        dims = None if (own := named[name]) is None else tuple(sizes.get(d, d) for d in own)
        tensors[name] = Tensor(entry.dtype, dims)  # type: ignore[arg-type]
        if name in values:
            tensors[name] = _with_value(name, tensors[name], values[name])
    free = [size for name, size in sizes.items() if isinstance(size, Symbol) and size.name == name]
    formulas = (size for size in sizes.values() if not isinstance(size, int | Symbol))
    limits = [limit for size in formulas if isinstance(limit := Facts().reduce(size >= 0), Cond)]
    names = {alias: sizes.get(d, d) for alias, d in namer.aliases.items()}
    return Bound(tensors, declared, names, free, conflicts, limits)  # type: ignore[arg-type]


def _untied(declared: Mapping[str, Declared], given: Names[str]) -> dict[str, Declared]:
    """Only the first dim with a name keeps it, unless a number is given for that name."""
    seen: set[str] = set()

    def own(dim: int | str | None) -> int | str | None:
        if not isinstance(dim, str) or dim in given or identifier(dim) in given:
            return dim
        is_first = dim not in seen
        seen.add(dim)
        return dim if is_first else None

    return {n: d._replace(dims=d.dims and tuple(map(own, d.dims))) for n, d in declared.items()}


def without_patterns(model: Model, request: Request) -> Request:
    """With each input that a pattern such as `past.*` matches under its own name."""
    names = {**model.aliases, **{name: name for name in model.inputs}}
    # A pattern would feed the weights that have a default, so those count only by name.
    fed = {alias: name for alias, name in names.items() if name in model.inputs}

    def expanded(given: Mapping[str, _T]) -> dict[str, _T]:
        matched: dict[str, _T] = {}
        named: dict[str, _T] = {}
        for typed, value in given.items():
            is_name = typed in names or typed in model.defaults
            if found := [] if is_name else matching(typed, fed):
                matched |= {fed[alias]: value for alias in found}
            else:
                named[typed] = value
        own = {names.get(typed) for typed in named}
        return {name: value for name, value in matched.items() if name not in own} | named

    return request._replace(inputs=expanded(request.inputs), values=expanded(request.values))


def resolve_input(model: Model, name: str) -> str:
    known = ChainMap(model.inputs, model.defaults)
    if not name and len(model.inputs) == 1:
        return next(iter(model.inputs))
    if not name:
        raise ReadError(f"Say which input is meant. The inputs are: {listed(model.inputs)}.")
    name = name if name in known else model.aliases.get(name, name)
    if name not in known:
        _refuse("input", name, model.inputs)
    return name


def free_size(bound: Bound, name: str) -> Symbol:
    """By any name that a user may type for it."""
    size = bound.names.get(name)
    if not isinstance(size, Symbol):
        _refuse("free size", name, [size.name for size in bound.free])
    return size


def listed(names: Iterable[str], most: int = _LISTED) -> str:
    names = list(names)
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def no_such(kind: str, name: str, known: Iterable[str]) -> ReadError:
    """For a name among too many to list."""
    from difflib import get_close_matches

    names = sorted(known)
    close = [other for other in names if name.removesuffix("...") in other][
        :3
    ] or get_close_matches(name, names[:20_000])
    hint = f"Did you mean {listed(close)}?" if close else "`shapewright shapes` lists them."
    return ReadError(f"The model has no {kind} named {name!r}. {hint}")


def _refuse(kind: str, name: str, known: Names[str]) -> NoReturn:
    have = f"The {kind}s are: {listed(known)}." if known else f"It has no {kind}s."
    raise ReadError(f"The model has no {kind} named {name!r}. {have}")


def positional_name(tensor: str, axis: int) -> str:
    """For a free dim that has no name of its own."""
    return f"{identifier(tensor.removesuffix(':0')) or 'input'}_{axis}"


class _Namer:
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
        shapes: Mapping[str, tuple[int | str, ...] | None],
    ) -> dict[int | str, Size]:
        free = dict.fromkeys(d for own in shapes.values() for d in own or () if isinstance(d, str))
        sizes: dict[int | str, Size] = {
            name: symbol(name, order=at) for at, name in enumerate(free)
        }
        given: dict[str, int | str] = self._expanded({**relations, **numbers}, free)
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

    def _expanded(self, given: Mapping[str, _T], free: Names[str]) -> dict[str, _T]:
        """A name counts for more than a pattern, and a later pattern for more than an earlier."""
        matched: dict[str, _T] = {}
        for typed, value in given.items():
            if not (found := matching(typed, self.aliases)):
                _refuse("free size", typed, free)
            if typed not in self.aliases:
                matched |= {n: value for n in map(self.aliases.get, found) if isinstance(n, str)}
        named = {typed: value for typed, value in given.items() if typed in self.aliases}
        own = {self.aliases[typed] for typed in named}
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
        right = _formula(typed, text, names, [*map(str, sizes)])
        solution = solve_relation(typed, names[typed], right)
        new = {name: substitute(size, solution) for name, size in sizes.items()}
        return {n: _checked(str(n), s) if isinstance(s, int) else s for n, s in new.items()}


def _formula(name: str, text: str, names: Mapping[str, Size], free: Names[str]) -> Size:
    from shapewright.engine.relations import read_formula

    def lookup(other: str) -> Size:
        return names[other] if other in names else _refuse("free size", other, free)

    return read_formula(name, text, lookup)


def _checked(what: str, size: int) -> int:
    if not 0 <= size <= _MAX_SIZE:
        raise ReadError(f"{what} cannot be {size}: a size is 0 or more, and below 2**63.")
    return size


def _conflicts(name: str, declared: Declared, dims: Dims) -> Iterable[str]:
    if len(dims) > MAX_RANK:
        raise ReadError(f"{name} is given a rank above {MAX_RANK}.")
    if declared.dims is not None and len(declared.dims) != len(dims):
        yield f"{name} is declared with rank {len(declared.dims)}, not {len(dims)}"
        return
    for axis, (old, new) in enumerate(zip(declared.dims or (), dims, strict=False)):
        if isinstance(old, int) and isinstance(new, int) and old != new:
            yield f"axis {axis} of {name} is fixed at {old}, not {new}"


def _shape_of_value(name: str, declared: Declared, count: int) -> Dims:
    dims = declared.dims
    if dims is None:
        return () if count == 1 else (count,)
    fixed = prod(dim for dim in dims if isinstance(dim, int))
    free = sum(not isinstance(dim, int) for dim in dims)
    if not fixed or count % fixed or (free != 1 and count != fixed):
        raise ReadError(f"{name} has the shape {list(dims)}, which {count} values do not fill.")
    return [dim if isinstance(dim, int) else count // fixed for dim in dims]


def _with_value(name: str, tensor: Tensor, value: Value) -> Tensor:
    if tensor.size != len(value):
        raise ReadError(
            f"{name} has the shape {list(tensor.shape)}, which {len(value)} values do not fill."
        )
    if len(value) > MAX_CONTENTS:
        raise ReadError(f"{name} is given more than {MAX_CONTENTS} values.")
    return tensor._replace(values=tuple(_element(name, tensor.dtype, item) for item in value))


def _element(name: str, dtype: str | None, value: float) -> Element:
    if dtype in INTEGER_RANGES:
        low, high = INTEGER_RANGES[dtype]
        if low <= value <= high and value == int(value):
            return int(value)
    elif dtype in FLOAT_BITS:
        return rounded(value, FLOAT_BITS[dtype])
    elif dtype and "float" in dtype:
        return None
    raise ReadError(f"{name} holds {dtype}, so it cannot be {value}.")
