"""A second model, inferred on the inputs of a first, with its formulas in the first one's sizes."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping
from typing import NamedTuple

from shapewright.algebra import (
    Condition,
    Expr,
    Size,
    Symbol,
    equal,
    evaluate,
    substitute,
    substitute_in,
    symbol,
    symbols_of,
)
from shapewright.analysis.computed import is_computable, sizes_behind
from shapewright.analysis.given import data_sizes_in
from shapewright.engine.inference import Inference, infer_model
from shapewright.engine.inputs import Request, Value
from shapewright.engine.simplification import rewrite, simplified
from shapewright.graph.nodes import Declared, Model
from shapewright.graph.records import DataSize
from shapewright.graph.tensor import Collection, Maybe, Tensor
from shapewright.rules.floats import Real


class FixedAxis(NamedTuple):
    """An axis that the new model fixes, and that the old one leaves free or fixes otherwise."""

    name: str  # of the old input
    axis: int
    size: Size
    number: int

    @property
    def condition(self) -> Condition:
        return equal(self.size, self.number)


class Counterpart:
    """A new model, inferred in the sizes of an old one.

    `pairs` gives the new model's input for each of the old one's.
    """

    def __init__(self, old: Inference, model: Model, pairs: Mapping[str, str]) -> None:
        self.old, self.pairs = old, pairs
        self.declared = {**model.defaults, **model.inputs}  # as in the file
        self.fixed_axes: list[FixedAxis] = []
        self._names: dict[Size, str] = {size: size.name for size in old.bound.free}
        self._taken = {*self._names.values(), *old.scope.environment.origins}
        self.resized_axes: list[FixedAxis] = []  # which the runtime lets a caller change even so
        self._resizes = model.resizes_inputs
        self._terms: dict[Symbol, Size] = {}
        inputs = {new: self._as_fed(name, new) for name, new in pairs.items()}
        inputs |= {new: _unnamed(d) for new, d in model.inputs.items() if new not in inputs}
        values = {
            new: x.elements()
            for name, new in pairs.items()
            if (x := old.bound.tensors[name]).is_constant and x[:2] == inputs[new][:2]
        }
        model, request = _with_inputs(model, inputs), Request(values=values)
        self.new = infer_model(model, request)
        self._share_sizes()
        self.data_sizes = dict(self._like_data_sizes())  # by the old unknowns' names
        if self.data_sizes:
            names = self.new.scope.environment.names
            request = request._replace(data_sizes=[*self.data_sizes.values()], names=names)
            self.new = infer_model(model, request)
        if not all(old.scope.facts.proves(self.size(s) >= 1) for s in self._shared_nonempty()):
            self.new = infer_model(model, request, allow_empty=True)
        self._share_unknowns()

    def _as_fed(self, name: str, new: str) -> Declared:
        """Runtimes hold an input to the numbers in its declaration, and not to the names."""
        x, declared = self.old.bound.tensors[name], self.declared[new]
        if x.dims is None or len(x.dims if declared.dims is None else declared.dims) != x.rank:
            return _unnamed(declared)
        dims: list[int | str] = []
        for axis, size in enumerate(x.dims):
            number = declared.dims and declared.dims[axis]
            if isinstance(number, int) and isinstance(size, Expr) and self._resizes:
                self.resized_axes.append(FixedAxis(name, axis, size, number))
                number = None
            elif isinstance(number, int) and number != size:
                self.fixed_axes.append(FixedAxis(name, axis, size, number))
            dims.append(number if isinstance(number, int) else self._named(size))
        return declared._replace(dims=tuple(dims))

    def _named(self, size: Size) -> int | str:
        if isinstance(size, Expr) and size not in self._names:
            self._names[size] = self._unused(f"size_{len(self._names)}")
        return size if isinstance(size, int) else self._names[size]

    def _unused(self, name: str) -> str:
        while name in self._taken:
            name += "_"
        self._taken.add(name)
        return name

    def _share_sizes(self) -> None:
        sizes = {name: size for size, name in self._names.items()}
        self._terms.update((s, sizes[s.name]) for s in self.new.bound.free if s.name in sizes)

    def _like_data_sizes(self) -> Iterator[tuple[str, DataSize]]:
        """What is given for an old unknown holds for the new one that is surely meant.

        That arises at a node of the same name, or is the only one of its kind in both models.
        """
        if not (given := self.old.request.data_sizes):
            return
        plain = infer_model(self.old.model, self.old.request._replace(data_sizes=()))
        ours, theirs = data_sizes_in(plain).values(), data_sizes_in(self.new).values()
        for data in given:
            alike = [other for other in theirs if other.reason == data.reason]
            place = data.site.name, data.position
            found = [other for other in alike if (other.site.name, other.position) == place]
            if not found and sum(other.reason == data.reason for other in ours) == 1:
                found = alike
            size = self.old.bound.read(data.name, data.value)
            is_shared = symbols_of(size) <= {*self._terms.values()}
            if len(found) == 1 and is_shared:
                yield (
                    data.name,
                    found[0]._replace(value=size if isinstance(size, int) else str(size)),
                )

    def _shared_nonempty(self) -> list[Symbol]:
        return [size for size in self.new.nonempty if size in self._terms]

    def _share_unknowns(self) -> None:
        """Those that stand for what is fed, and those that the same float arithmetic gives."""
        for name, new in self.pairs.items():
            ours, theirs = ([*_fed_parts(x)] for x in (self.old.frame[name], self.new.frame[new]))
            for size, own in zip(ours, theirs, strict=True) if len(ours) == len(theirs) else ():
                if isinstance(own, Symbol) and isinstance(size, int | Expr):
                    self._terms[own] = size
        known = {
            _steps(key, {}): found
            for key, found in self.old.scope.environment.computed.items()
            if is_computable(self.old, found)
        }
        for key, found in self.new.scope.environment.computed.items():
            self._adopt(*sizes_behind(self.new, found))
            if is_computable(self.new, found) and (steps := _steps(key, self._terms)) in known:
                self._terms[found] = known[steps]
            self._adopt(found)

    def _adopt(self, *formulas: object) -> None:
        """Any other symbol is the new model's own, although the old one may have its like."""
        for found in sorted(symbols_of(*formulas), key=lambda found: found.order):
            if found not in self._terms:
                low, high = (end if end is None else self.size(end) for end in _ends(found))
                self._terms[found] = symbol(
                    self._unused(f"new_{found.name}"),
                    is_input=False,
                    order=len(self._taken),
                    low=low,
                    high=high,
                    compute=found.compute,
                )

    def size(self, size: Size) -> Size:
        self._adopt(size)
        return substitute(size, self._terms)

    def condition(self, condition: Condition) -> Condition:
        self._adopt(condition)
        return substitute_in(condition, self._terms)

    def output(self, key: str) -> Tensor:
        return rewrite(output_of(self.new, key), self.size, self.condition)

    def computed(self) -> dict[Symbol, frozenset[Symbol]]:
        """The old input sizes behind each size that either model gets by float arithmetic."""
        behind = {
            found: sizes_behind(self.old, found)
            for found in self.old.scope.environment.computed.values()
            if is_computable(self.old, found)
        }
        for found in self.new.scope.environment.computed.values():
            sizes = sizes_behind(self.new, found)
            is_shared = all(s.is_input and self._names.get(self.size(s)) == s.name for s in sizes)
            if found.compute and is_shared and isinstance(own := self.size(found), Symbol):
                behind[own] = symbols_of(*map(self.size, sizes))
        return behind

    def at(self, sizes: Mapping[str, int], values: Mapping[str, Value]) -> tuple[Inference, ...]:
        """Both models, inferred again with numbers. `values` are by the old inputs' names."""
        numbers = {name: evaluate(size, sizes) for size, name in self._names.items()}
        old = {
            name: self.old.bound.declared[name]._replace(
                dims=None if x.dims is None else tuple(evaluate(size, sizes) for size in x.dims)
            )
            for name, x in self.old.bound.tensors.items()
        }
        new = {
            name: d._replace(dims=d.dims and tuple(numbers.get(str(n), n) for n in d.dims))
            for name, d in self.new.model.inputs.items()
        }
        pinned = {name: x.elements() for name, x in self.old.bound.tensors.items() if x.is_constant}
        shared = {
            self.pairs[name]: value
            for name, value in {**pinned, **values}.items()
            if name in self.pairs and old[name] == new[self.pairs[name]]
        }
        given = {
            data.name: data._replace(
                value=evaluate(self.old.bound.read(data.name, data.value), sizes)
            )
            for data in self.old.request.data_sizes
        }
        like = [data._replace(value=given[name].value) for name, data in self.data_sizes.items()]
        request = Request(values={**pinned, **values}, data_sizes=[*given.values()])
        return (
            infer_model(_with_inputs(self.old.model, old), request),
            infer_model(_with_inputs(self.new.model, new), Request(values=shared, data_sizes=like)),
        )


def output_of(inference: Inference, key: str) -> Tensor:
    tensor = inference.frame[inference.outputs[key]] or Tensor()
    return simplified(tensor, inference.scope.facts)


def _ends(found: Symbol) -> tuple[Size | None, Size | None]:
    return found.low, found.high


def _with_inputs(model: Model, inputs: dict[str, Declared]) -> Model:
    defaults = {name: d for name, d in model.defaults.items() if name not in inputs}
    return model._replace(inputs=inputs, defaults=defaults)


def _unnamed(declared: Declared) -> Declared:
    """Its names may mean other sizes in the old model."""
    dims = declared.dims and tuple(d if isinstance(d, int) else None for d in declared.dims)
    return declared._replace(dims=dims)


def _fed_parts(x: Tensor) -> Iterator[object]:
    """What a caller decides of an input, besides its shape."""
    yield from x.values or ()
    if isinstance(x.held, Collection):
        yield x.held.length
    elif isinstance(x.held, Maybe):
        yield x.held.present
        yield from _fed_parts(x.held.value)


def _steps(value: object, terms: Mapping[Symbol, Size]) -> Hashable:
    """Float arithmetic in a form that is equal only where each step is."""
    if isinstance(value, Real):
        return value.operation, value.bits, _steps(value.operands, terms)
    if isinstance(value, tuple):
        return tuple(_steps(part, terms) for part in value)
    return substitute(value, terms) if isinstance(value, Expr) else value
