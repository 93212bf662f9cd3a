"""Bounds on the values of inputs that index a table, such as token ids and positions.

A bound holds for a whole input, so an input is followed only while each of its elements is sure to
be there: not past a slice that drops some, or a mask. No operator is named here. Each node on the
way is run again on made-up elements, and its rule shows what it does with them.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from itertools import product
from typing import NamedTuple, TypeAlias

from shapewright.algebra import (
    Expr,
    Size,
    Symbol,
    all_of,
    any_of,
    maximum,
    minimum,
    substitute,
    symbol,
)
from shapewright.analysis.value_ranges import ANY, ValueRange, hull, intersection, range_of
from shapewright.engine.frame import Frame, Region
from shapewright.engine.inference import Inference
from shapewright.graph.dtypes import FLOAT_BITS, INTEGER_RANGES
from shapewright.graph.nodes import Node
from shapewright.graph.records import Lookup
from shapewright.graph.scope import Scope, Within
from shapewright.graph.tensor import Element, Tensor, scalar, vector
from shapewright.rules import floats

_MOST_FORMS = 128
_MOST_WEIGHT = 40
_VALUE, _OTHER, _THIRD, _FOURTH = (
    symbol(f"#{at}", is_input=False, order=1 << 30, low=None) for at in range(4)
)


class _Image(NamedTuple):
    """What a tensor holds of an input: for each of its elements, one of `forms` at that value."""

    forms: tuple[Size, ...]  # in `_VALUE`; for floats, which are only moved, it is the whole part
    layout: object  # two images with the same one hold each element at the same place


_Images: TypeAlias = dict[str, dict[str, _Image]]  # by tensor, then by input
_Ranges: TypeAlias = dict[str, list[ValueRange]]  # by input; all of them hold


def value_bounds(inference: Inference) -> dict[str, ValueRange]:
    """For each input that has any. A float's are those of its whole part."""
    facts, frame = inference.scope.facts, inference.frame
    fed = {name: frame[name] for name, x in inference.bound.tensors.items() if x.values is None}
    images = {
        name: {name: _Image((_VALUE,), name)}
        for name, x in fed.items()
        if x.dims is not None and (x.dtype in INTEGER_RANGES or x.dtype in FLOAT_BITS)
        if x.dtype != "bool"
    }
    names = list(images)
    ranges: _Ranges = defaultdict(list)
    if inference.scope.environment.has_lookups:
        _Follower(frame, images, ranges).follow()
    for name in names:
        ranges[name] += _of_named_elements(fed[name], inference.scope)
    found = {name: intersection(ranges[name], facts) for name in names if ranges[name]}
    return {name: bounds for name, bounds in found.items() if bounds != ANY}


def _of_named_elements(x: Tensor, scope: Scope) -> list[ValueRange]:
    """A short vector's elements are in the conditions, as the first position of a step is."""
    if not x.values or not all(isinstance(value, Symbol) for value in x.values):
        return []
    facts = scope.facts
    each = [
        intersection((range_of(value, r.condition, facts) for r in scope.requirements), facts)
        for value in x.values
    ]
    whole = hull(each, facts)
    return [] if whole.high is None else [whole]


class _Follower:
    """Follows the inputs through one frame."""

    def __init__(self, frame: Frame, images: _Images, ranges: _Ranges) -> None:
        self.frame, self.images, self.ranges = frame, images, ranges
        self.facts = frame.scope.facts

    def follow(self) -> None:
        images, regions = self.images, self.frame.regions
        for node in self.frame.graph.nodes:
            if node.call.is_idle:
                continue
            if node in regions:
                self._enter(node, regions[node])
            elif not images.keys().isdisjoint(node.inputs) and not node.call.graphs:
                sources = (source for name in node.inputs for source in images.get(name, ()))
                for source in dict.fromkeys(sources):
                    self._step(node, source)

    def _enter(self, node: Node, region: Region) -> None:
        """A loop may not run. Of branches one runs, so a value must suit one at least."""
        arms = [frame for frame in region.frames if not frame.is_dead and region.kind != "loop"]
        found: list[_Ranges] = []
        for frame in arms:
            graph = frame.graph
            pairs = zip(reversed(graph.inputs), reversed(node.inputs), strict=False)
            names = {**{name: name for name in graph.captures}, **dict(pairs)}
            images = {own: self.images[name] for own, name in names.items() if name in self.images}
            found.append(defaultdict(list))
            if images:
                _Follower(frame, images, found[-1]).follow()
            results = zip(reversed(node.outputs), reversed(graph.outputs), strict=False)
            if len(arms) == 1:
                self.images.update((name, images[own]) for name, own in results if own in images)
        for source in found[0] if found else ():
            each = [intersection(ranges[source], self.facts) for ranges in found]
            self.ranges[source].append(hull(each, self.facts))

    def _step(self, node: Node, source: str) -> None:
        given = [self.frame[name] for name in node.inputs]
        images = [self.images.get(name, {}).get(source) for name in node.inputs]
        for at, image in enumerate(images):
            if image is None:
                continue
            outputs, lookups = self._run(node, _spanning(given, at))
            self.ranges[source] += (
                self._allowed(lookup, image)
                for lookup in lookups
                if lookup.span == (_VALUE, _OTHER)
            )
            if self._keeps_all(node, given, at, outputs):
                self._hold(node, source, _Image(image.forms, object()))
                return
        if mapped := self._elementwise(node, given, images):
            self._hold(node, source, mapped)

    def _hold(self, node: Node, source: str, image: _Image) -> None:
        self.images.setdefault(node.outputs[0], {})[source] = image

    def _allowed(self, lookup: Lookup, image: _Image) -> ValueRange:
        """The values at which the index lies in the table."""
        conditions = (
            any_of(self.facts.reduce(lookup.unless), all_of(f >= lookup.first, f < lookup.size))
            for f in image.forms
        )
        return hull((range_of(_VALUE, c, self.facts) for c in conditions), self.facts)

    def _keeps_all(
        self, node: Node, given: Sequence[Tensor | None], at: int, outputs: Sequence[Tensor]
    ) -> bool:
        """Whether the output has every element of one input, as after a reshape or a join."""
        x = given[at]
        if x is None or not outputs or not node.outputs[0]:
            return False
        if outputs[0].span == (_VALUE, _OTHER):
            return True
        if len(given) < 2 or x.dtype not in INTEGER_RANGES or outputs[0].dtype != x.dtype:
            return False
        # Beside parts of which nothing is known, a join has no span. A scalar is no part.
        others = [
            Tensor(y.dtype, y.dims, None, (_THIRD, _FOURTH)) if y and y.dims else y for y in given
        ]
        joined, _ = self._run(node, _spanning(others, at))
        ends = _VALUE, _OTHER, _THIRD, _FOURTH
        return bool(joined) and joined[0].span == (minimum(*ends), maximum(*ends))

    def _elementwise(
        self, node: Node, given: Sequence[Tensor | None], images: Sequence[_Image | None]
    ) -> _Image | None:
        """The result of a function of each element and of known numbers."""
        result = self.frame[node.outputs[0]] if len(node.outputs) == 1 else None
        if result is None or result.dtype not in INTEGER_RANGES:
            return None
        followed = [(x, image) for x, image in zip(given, images, strict=True) if x and image]
        layout = followed[0][1].layout
        for x, image in followed:
            is_cast = len(given) == 1 and result.dtype != "bool"
            if (
                x.dims != result.dims
                or image.layout != layout
                or (x.dtype in FLOAT_BITS and not is_cast)
            ):
                return None
        options = [
            image.forms if image else _known_elements(x)
            for x, image in zip(given, images, strict=True)
        ]
        if sum(len(own) > 1 for own in options) > 1 or max(map(len, options)) > _MOST_FORMS:
            return None
        forms = []
        for elements in product(*options):
            operands = map(_operand, given, images, elements)
            outputs, _ = self._run(node, list(operands))
            values = outputs[0].values if outputs and outputs[0].dims == (2,) else None
            if not values or not isinstance(form := values[0], Expr) or form.weight > _MOST_WEIGHT:
                return None
            if _OTHER in form.symbols or not self._is_same(_at_other(form), values[1]):
                return None
            forms.append(form)
        return _Image(tuple(dict.fromkeys(forms)), layout) if forms else None

    def _is_same(self, form: Size, element: Element) -> bool:
        return isinstance(element, Expr) and self.facts.simplify(form) == self.facts.simplify(
            element
        )

    def _run(
        self, node: Node, arguments: Sequence[Tensor | None]
    ) -> tuple[Sequence[Tensor], list[Lookup]]:
        """Runs a rule and leaves no trace of it."""
        own = self.frame.scope
        environment = own.environment.scratch()
        lookups = environment.lookups = []
        scope = Scope(environment, self.facts, own.prefix, own.path)
        scope.node, scope.frame, scope.learns = node, self.frame, False
        with Within(scope):
            try:
                return node.call.run(arguments) if node.call.rule else (), lookups
            except Exception:  # noqa: BLE001 - a rule need not take made-up operands
                return (), lookups


def _spanning(given: Sequence[Tensor | None], at: int) -> list[Tensor | None]:
    """With two symbols for the least and greatest element of one tensor."""
    return [
        Tensor(x.dtype, x.dims, None, (_VALUE, _OTHER)) if x and own == at else x
        for own, x in enumerate(given)
    ]


def _known_elements(x: Tensor | None) -> Sequence[Element]:
    """All that it may hold; none if that is not known."""
    if x is None:
        return [None]
    elements = list(dict.fromkeys(x.values or [x.uniform]))
    return [] if None in elements else elements


def _operand(x: Tensor | None, image: _Image | None, element: Element) -> Tensor | None:
    """Two elements for what is followed, so that a rule that mixes them shows it."""
    if x is None or image is None:
        return x and scalar(element, x.dtype)
    pair = [element, _at_other(element)]
    if x.dtype in FLOAT_BITS:
        pair = [floats.cast(form, FLOAT_BITS[x.dtype]) for form in pair]
    return vector(pair, x.dtype)


def _at_other(form: Size) -> Size:
    return substitute(form, {_VALUE: _OTHER})
