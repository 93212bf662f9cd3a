"""Solves a model so that it gives each of the other exports at that export's sizes."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import TypeAlias

from shapewright.edits import kinds
from shapewright.edits.described import DescribedModel
from shapewright.edits.free.formulas import is_near
from shapewright.edits.free.like.differences import Check, other_weights
from shapewright.edits.free.like.export import Export, Matched
from shapewright.edits.free.like.matching import DifferenceError
from shapewright.edits.free.like.witness import Witness
from shapewright.edits.free.messages import UnusableExportError
from shapewright.edits.free.questions import SIDES, Address
from shapewright.edits.free.resolution import Resolution, Resolver, resolve
from shapewright.edits.free.system import System
from shapewright.edits.plan import Plan

# Gives a model's system, in which no idiom has settled these addresses.
Propagate: TypeAlias = Callable[[DescribedModel, Plan, Collection[Address]], System]
_MOST_ROUNDS = 8  # in each of which a number that seemed settled becomes a question


@contextmanager
def using(name: str) -> Iterator[None]:
    try:
        yield
    except DifferenceError as error:
        raise UnusableExportError(name, str(error), is_fuller=error.is_optional) from None


def _alone(export: Export, plan: Plan, propagate: Propagate) -> Resolution:
    own = plan._replace(traced={size: export.sizes[size.name] for size in plan.traced})
    return resolve(propagate(export.model, own, ()), {})


def _strided_pads(model: DescribedModel) -> set[Address]:
    return {
        Address(node.name, side, at)
        for node in model.operations
        if isinstance(node.kind, kinds.Window) and node.kind.padding
        for at, stride in zip(node.kind.axes, node.kind.strides, strict=True)
        if stride != 1
        for side in SIDES
    }


class LikeSolver:
    def __init__(
        self,
        model: DescribedModel,
        plan: Plan,
        exports: Sequence[Export],
        propagate: Propagate,
    ) -> None:
        self._others, self._propagate = list[Matched](), partial(propagate, model, plan)
        for export in exports:
            with using(export.name):
                alone = partial(_alone, export, plan, propagate)
                self._others.append(other := Matched(model, export, alone))
                if difference := next(other_weights(other), None):
                    raise DifferenceError(difference)
        self._loose = {address for other in self._others for address in other.changed()}
        if self._loose & (pads := _strided_pads(model)):
            self._loose |= pads  # the same rule may have come to 0 in both files
        self._system = self._propagated()

    def _propagated(self) -> System:
        system = self._propagate(self._loose)
        for number in system.numbers:
            found = [other.number(number) for other in self._others]
            if None in found and isinstance(number.operand, int):  # as [n, n] becomes [w, h]
                self._loose.add(number.address._replace(element=-1))
            if any(n is not None and not is_near(n, number.traced or 0) for n in found):
                self._loose.add(number.address)
        # A number that differs does not stay just because its axis does.
        system.parameters = [
            own._replace(is_loose=own.address in self._loose) for own in system.parameters
        ]
        return system

    def __call__(self, resolvers: Mapping[str, Resolver]) -> Resolution:
        """What does not hold in another export is the resolution's `obstacle`."""
        for _ in range(_MOST_ROUNDS):
            witness = Witness(self._system, self._others)
            resolution = resolve(self._system, resolvers, self._loose, witness)
            if resolution.open or resolution.obstacle:
                break
            found = [(o, own) for o in self._others for own in Check(resolution, o).differences()]
            if not found:
                break
            other, first = found[0]
            resolution = resolution._replace(obstacle=first.text, export=other.name)
            if first.address is None or first.address in self._loose:
                break
            self._loose |= {own.address for _, own in found if own.address}
            self._system = self._propagated()
        return resolution
