"""Gives each input its tensor, from the file's declarations and the user's sizes and values."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Collection as Names
from collections.abc import Hashable, Iterable, Mapping, Sequence
from math import prod
from typing import NamedTuple, TypeAlias, TypeVar

from shapewright.algebra import Cond, Facts, Size, Symbol
from shapewright.engine.size_names import Dims, SizeNamer, given_formula
from shapewright.errors import ReadError, listed, refuse_name
from shapewright.graph.dtypes import FLOAT_BITS, INTEGER_RANGES
from shapewright.graph.names import identifier, matching
from shapewright.graph.nodes import Declared, Model
from shapewright.graph.records import DataSize
from shapewright.graph.tensor import MAX_CONTENTS, MAX_RANK, Element, Tensor
from shapewright.rules.floats import rounded

_T = TypeVar("_T")
Value: TypeAlias = Sequence[bool | int | float]


class Request(NamedTuple):
    """The sizes and values that a user gives for a model."""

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
    inputs: Sequence[str] = ()  # that count as such even if nothing reads them


class Bound(NamedTuple):
    """A model's inputs under a request."""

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
        return given_formula(name, value, self.names, [size.name for size in self.free])


def bind(model: Model, request: Request, *, any_inputs: bool = False) -> Bound:
    """With `any_inputs`, those with a default are fed too, and each free dim is its own size."""
    shapes = {resolve_input(model, name): dims for name, dims in request.inputs.items()}
    values = {resolve_input(model, name): value for name, value in request.values.items()}
    fed = model.defaults.keys() if any_inputs else shapes.keys() | values.keys()
    declared = {**model.inputs, **{name: d for name, d in model.defaults.items() if name in fed}}
    keys = {name: port.key for name, port in model.ports.items() if port.key}
    namer = SizeNamer(_untied(declared, request.dims) if any_inputs else declared, keys)
    for name, value in values.items():
        shapes.setdefault(name, _shape_of_value(name, declared[name], len(value)))
    conflicts = [
        text for name, dims in shapes.items() for text in _conflicts(name, declared[name], dims)
    ]
    conflicts = [] if model.resizes_inputs else conflicts
    named = namer.name_dims(shapes)
    sizes = namer.apply(request.dims, request.relations, request.ranged, named)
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
        have = listed(with_keys(model, model.inputs))
        raise ReadError(f"Say which input is meant. The inputs are: {have}.")
    name = name if name in known else model.aliases.get(name, name)
    if name not in known:
        refuse_name("input", name, with_keys(model, model.inputs))
    return name


def with_keys(model: Model, names: Iterable[str]) -> list[str]:
    """For a message: each input or output, with the key that its signature has for it."""
    keys = {name: port.key for name, port in model.ports.items() if port.key not in (None, name)}
    return [f"{name} (key {keys[name]})" if name in keys else name for name in names]


def free_size(bound: Bound, name: str) -> Symbol:
    """By any name that a user may type for it."""
    size = bound.names.get(name)
    if not isinstance(size, Symbol):
        refuse_name("free size", name, [size.name for size in bound.free])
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
