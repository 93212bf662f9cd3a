"""What a model requires, as data from which the page comes to the verdict of `check`."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from string import Formatter
from typing import Any

from shapewright.algebra import Cond, Expr, Symbol, symbols_of
from shapewright.analysis.accepted import constraints_of, is_data
from shapewright.analysis.adjustable import Adjustable, ties
from shapewright.analysis.computed import sizes_behind
from shapewright.analysis.ranges import broadcast_match
from shapewright.analysis.samples import fed_values
from shapewright.analysis.verdict import live_remarks
from shapewright.analysis.wiring import Wiring
from shapewright.graph.records import DEPARTURE, Requirement
from shapewright.result.shapes import Shapes
from shapewright.views.report.formulas import Formulas


class Conditions:
    def __init__(self, wiring: Wiring, formulas: Formulas) -> None:
        self._wiring, self._inference, self._formulas = wiring, wiring.inference, formulas

    def data(self, start: Adjustable, shapes: Shapes) -> dict[str, Any]:
        inference = self._inference
        stated = (c.source._replace(condition=c.condition) for c in constraints_of(inference))
        return {
            "fields": [*self._fields(start)],
            "ties": [
                [
                    {"name": s.name, "formula": self._formulas.shown(f), "names": self._names(f)}
                    for s, f in tie.items()
                ]
                for tie in ties(inference)
            ],
            "conflicts": inference.bound.conflicts,
            # In the order in which they run: the first that is broken is the one that fails.
            "requirements": [*map(self.requirement, inference.scope.requirements)],
            "constraints": [
                *map(self._limit, inference.bound.limits),
                *map(self.requirement, stated),
            ],
            "doubts": [*self._doubts(shapes)],
        }

    def requirement(self, requirement: Requirement) -> dict[str, Any]:
        condition, match = requirement.condition, broadcast_match(requirement)
        vertex = self._wiring.sites.get(requirement.site)
        return {
            "formula": self._formulas.shown(condition),
            "names": self._names(condition),
            # Then the constraints, which speak of the input sizes only, do not say all of it.
            "isOnData": any(map(is_data, symbols_of(condition))),
            "node": requirement.site.name,
            "vertex": vertex and vertex.order,
            "message": [*self._message(requirement)],
            "match": self._formulas.add(match) if isinstance(match, Cond) else None,
        }

    def _limit(self, condition: Cond) -> dict[str, Any]:
        """It comes from a size that was given as a formula, and belongs to no node."""
        return {
            "formula": self._formulas.shown(condition),
            "names": self._names(condition),
            "node": "a given formula",
            "vertex": None,
            "message": ["makes a size negative"],
        }

    def _names(self, formula: object) -> list[str]:
        if not any(map(is_data, symbols_of(formula))):
            return [size.name for size in sorted(symbols_of(formula), key=lambda size: size.order)]
        found: set[Symbol] = set()
        pending = [formula]
        while new := sizes_behind(self._inference, *pending) - found:
            found |= new
            pending = [
                part for s in new for side in self._formulas.sides.get(s, ()) for part in side
            ]
        return [size.name for size in sorted(found, key=lambda size: size.order) if size.is_input]

    def _message(self, requirement: Requirement) -> Iterator[str | int]:
        """Pieces of text, and the numbers of the formulas between them."""
        position = 0
        for text, field, _, conversion in Formatter().parse(requirement.template):
            yield text
            if field is not None:
                value = requirement.values[int(field or position)]
                yield from [repr(value)] if conversion else self._pieces(value)
                position += 1

    def _pieces(self, value: object) -> Iterator[str | int]:
        if isinstance(value, Expr) or type(value) is int:
            yield self._formulas.shown(value)
        elif isinstance(value, tuple | list) and not hasattr(value, "_fields"):
            yield "["
            for at, item in enumerate(value):
                yield from (", " * bool(at), *self._pieces(item))
            yield "]"
        else:
            yield str(value)

    def _fields(self, start: Adjustable) -> Iterator[dict[str, Any]]:
        """The free sizes, and the values of inputs that a shape, a side or a condition rests on."""
        nonempty = set(self._inference.nonempty)
        for size in self._inference.bound.free:
            least = int(size in nonempty)
            given, usual = start.given.get(size.name), start.usual[size.name]
            yield {"name": size.name, "usual": str(usual), "given": _text(given), "least": least}
        values = fed_values(self._inference)
        used = self._deciding() if values else frozenset()
        for value in values:
            if value in used or value.name in start.given:
                text = _text(start.given.get(value.name))
                yield {"name": value.name, "given": text, "isValue": True, "most": value.high}

    def _deciding(self) -> frozenset[Symbol]:
        regions = (r for frame in self._inference.frame.walk() for r in frame.regions.values())
        return sizes_behind(
            self._inference,
            *(requirement.condition for requirement in self._inference.scope.requirements),
            *(formula for region in regions for formula in (*region.conditions, region.trips)),
            *{size for x in self._wiring.tensors.values() for size in x.dims or ()},
        )

    def _doubts(self, shapes: Shapes) -> Iterator[dict[str, Any]]:
        """Each with the conditions that would settle it, if there are any."""
        if not shapes.unproven:
            return
        vertices = {site.name: vertex.order for site, vertex in self._wiring.sites.items()}
        remarked = {r.site.name for r in live_remarks(self._inference) if r.kind != DEPARTURE}
        conditions: dict[str | None, list[int]] = defaultdict(list)
        for condition, site, _, _ in self._inference.scope.requirements:
            if site.name not in remarked and any(map(is_data, symbols_of(condition))):
                conditions[site.name].append(self._formulas.add(condition))
        for note in shapes.unproven:
            yield {
                "node": note.node,
                "vertex": vertices.get(note.node or ""),
                "message": note.message,
                "formulas": conditions.get(note.node),
            }


def _text(number: int | None) -> str | None:
    """JavaScript's numbers do not hold 64 bits."""
    return None if number is None else str(number)
