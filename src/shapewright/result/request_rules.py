"""What a model requires of a request, in a form that takes no algebra to apply."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from math import inf, nextafter, prod
from typing import Any, NamedTuple

from shapewright.algebra import Cond, Size, Symbol, evaluate, symbols_of
from shapewright.algebra.evaluation import weaken
from shapewright.algebra.search import Predicate
from shapewright.analysis.accepted import constraints_of
from shapewright.analysis.computed import is_computable, sizes_behind
from shapewright.analysis.input_values import value_bounds
from shapewright.analysis.samples import fed_values
from shapewright.analysis.verdict import failure_of
from shapewright.engine.inference import Inference
from shapewright.graph.dtypes import INTEGER_RANGES
from shapewright.graph.records import Requirement

_FEW = 48  # elements, up to which a list is searched faster than an array
_NUMPY_TYPES = {*INTEGER_RANGES, "float16", "float32", "float64", "complex64", "complex128"}


class RefusedError(Exception):
    """Its text is the verdict's reason."""


class Feed(NamedTuple):
    key: str  # in the caller's mapping
    shape: tuple[int, ...]
    dtype: str | None
    has_elements: bool


class _Check(NamedTuple):
    predicate: Predicate
    text: str


class Plan(NamedTuple):
    """What is left to do for requests of some shapes and dtypes, which the model accepts."""

    sizes: dict[str, int]
    bounds: Sequence[tuple[str, bool, float, float]]  # a key, whether it is small, and open ends
    values: Sequence[tuple[str, Sequence[Any]]]  # a key, and the symbol or number of each element
    checks: Sequence[_Check]  # on those symbols


class Rules:
    """Those of one inference. `empty` are the sizes that it took to be 0."""

    def __init__(self, inference: Inference, empty: Sequence[str]) -> None:
        if conflicts := inference.bound.conflicts:
            raise RefusedError(f"The given sizes contradict the file: {conflicts[0]}.")
        if failed := failure_of(inference):
            zeros = ", ".join(f"{name}=0" for name in empty) or "The model"
            raise RefusedError(f"{zeros} does not run: {failed.site.name} {failed.text}.")
        declared = inference.bound.declared
        self.tensors = {n: inference.frame[n] for n in declared if declared[n].kind == "tensor"}
        self.bounds = value_bounds(inference)
        stated = [(c.condition, c.source) for c in constraints_of(inference)]
        values = set(fed_values(inference))

        def is_hidden(found: Symbol) -> bool:
            return found not in values and not is_computable(inference, found)

        stated += (
            (weaken(requirement.condition, is_hidden), requirement)
            for requirement in inference.scope.requirements
            if any(s.compute or s in values for s in symbols_of(requirement.condition))
        )
        checks = [_check(inference, c, source) for c, source in stated if isinstance(c, Cond)]
        self.on_values = [c for c in checks if c.predicate.sizes & values]
        self.on_sizes = [c for c in checks if not c.predicate.sizes & values]


class Layout:
    """The rules for feeds of some names, dtypes and ranks, whose dims are laid end to end."""

    def __init__(self, rules: Rules, feeds: Mapping[str, Feed]) -> None:
        self._rules = rules
        self._axes: list[tuple[str, int, Size | None]] = []
        self._bounded: list[tuple[str, slice, str | None, Size | None, Size | None]] = []
        self._values: list[tuple[str, Sequence[Any]]] = []
        for name, feed in feeds.items():
            self._add(name, feed)
        self._first: dict[str, int] = {}  # the place of each free size
        self._copies: list[tuple[int, int]] = []
        self._numbers: list[tuple[int, int]] = []
        self._formulas: list[tuple[int, Size]] = []
        for at, (_, _, size) in enumerate(self._axes):
            if isinstance(size, Symbol):
                self._copies.append((at, self._first.setdefault(size.name, at)))
            elif isinstance(size, int):
                self._numbers.append((at, size))
            elif size is not None:
                self._formulas.append((at, size))

    def _add(self, name: str, feed: Feed) -> None:
        (key, shape, dtype, has_elements), rules = feed, self._rules
        if (x := rules.tensors.get(name)) is None:
            self._axes += [(key, 0, None)] * len(shape)
            return
        if dtype and dtype != x.dtype and (x.dtype in _NUMPY_TYPES or x.dtype == "string"):
            raise RefusedError(f"{key} holds {dtype}, but the model takes {x.dtype}.")
        if len(shape) != x.rank:
            raise RefusedError(f"{key} has rank {len(shape)}, but the model takes {x.rank}.")
        own = slice(len(self._axes), len(self._axes) + x.rank)
        self._axes += ((key, axis, size) for axis, size in enumerate(x.shape))
        if has_elements and 0 not in shape:
            if x.values and (rules.on_values or not isinstance(x.values[0], Symbol)):
                self._values.append((key, x.values))
            if name in rules.bounds:
                self._bounded.append((key, own, x.dtype, *rules.bounds[name]))

    def plan(self, shapes: Iterable[Sequence[int]]) -> Plan | str:
        """What is left to check of the elements, or the reason why these shapes fail."""
        dims = [*chain.from_iterable(shapes)]
        for at, first in self._copies:
            if dims[at] != dims[first]:
                (key, _, size), other = self._axes[at], self._axes[first][0]
                return f"{size} is {dims[first]} in {other}, but {dims[at]} in {key}."
        sizes = {name: dims[at] for name, at in self._first.items()}
        computed = [(at, _number(size, sizes)) for at, size in self._formulas]
        for at, wanted in chain(self._numbers, computed):
            if dims[at] != wanted and wanted is not None:
                key, axis, size = self._axes[at]
                text = str(wanted) if isinstance(size, int) else f"{size} = {wanted}"
                return f"Axis {axis} of {key} is {dims[at]}, but must be {text}."
        if reason := _broken(self._rules.on_sizes, sizes):
            return reason
        bounds = [
            (
                key,
                prod(dims[own]) <= _FEW,
                *_open_ends(_number(low, sizes), _number(high, sizes), dtype),
            )
            for key, own, dtype, low, high in self._bounded
        ]
        return Plan(sizes, bounds, self._values, self._rules.on_values)


def _check(inference: Inference, condition: Cond, source: Requirement) -> _Check:
    text = f"{source.site.name} needs {condition}"
    return _Check(Predicate(condition, sizes_behind(inference, condition)), text)


def _broken(checks: Sequence[_Check], sizes: Mapping[str, int]) -> str | None:
    for predicate, text in checks:
        if not predicate.allows(sizes):
            names = sorted(predicate.sizes, key=lambda size: size.order)
            given = [f"{size.name}={sizes[size.name]}" for size in names if size.name in sizes]
            return f"{', '.join(given)} {'do' if given[1:] else 'does'} not run: {text}."
    return None


def _number(size: Size | None, sizes: Mapping[str, int]) -> int | None:
    try:
        return None if size is None else evaluate(size, sizes)
    except KeyError:
        return None


def _open_ends(low: int | None, high: int | None, dtype: str | None) -> tuple[float, float]:
    """The nearest values that fail. A float counts by its whole part, which is nearer to 0."""
    below = -inf if low is None else low - 1
    above = inf if high is None else high + 1
    if dtype in INTEGER_RANGES:
        return below, above
    return (
        nextafter(low, -inf) if low is not None and low > 0 else below,
        nextafter(high, inf) if high is not None and high < 0 else above,
    )


def fault_in_elements(plan: Plan, feeds: Mapping[str, Any]) -> str | None:
    for key, is_small, below, above in plan.bounds:
        x = feeds[key]
        if is_small or not hasattr(x, "min"):
            elements = _elements(x)
            least, most = min(elements), max(elements)
        else:
            least, most = x.min().item(), x.max().item()
        if least <= below:
            return (
                f"{key} holds {least}, but its values start at {round(below) + (below % 1 == 0)}."
            )
        if most >= above:
            return f"{key} holds {most}, but its values end at {round(above) - (above % 1 == 0)}."
    if not plan.values:
        return None
    sizes = dict(plan.sizes)
    for key, wanted in plan.values:
        for element, value in zip(wanted, _elements(feeds[key]), strict=True):
            if isinstance(element, Symbol):
                sizes[element.name] = int(value)
            elif isinstance(element, int) and element != value:
                return f"{key} holds {value}, but these shapes were inferred for {element}."
    return _broken(plan.checks, sizes)


def _elements(x: Any) -> list[Any]:
    if not hasattr(x, "ravel"):
        return [x]
    elements: list[Any] = x.ravel().tolist()
    return elements
