"""Solves a model so that it gives each of the other exports at that export's sizes."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import TypeAlias

from shapewright.edits.described import DescribedModel
from shapewright.edits.free.formulas import is_near
from shapewright.edits.free.like.differences import Check, other_weights
from shapewright.edits.free.like.export import Export, Matched
from shapewright.edits.free.like.matching import DifferenceError
from shapewright.edits.free.like.witness import Witness
from shapewright.edits.free.questions import Address
from shapewright.edits.free.resolution import Resolution, Resolver, resolve
from shapewright.edits.free.system import System
from shapewright.edits.plan import Plan
from shapewright.errors import ExplainedError

# Gives a model's system, in which no idiom has settled these addresses.
Propagate: TypeAlias = Callable[[DescribedModel, Plan, Collection[Address]], System]
_MOST_ROUNDS = 8  # in each of which a number that seemed settled becomes a question


class UnusableExportError(ExplainedError):
    def __init__(self, name: str, difference: str, step: str) -> None:
        super().__init__([f"Cannot use {name}: {difference}.", step])


@contextmanager
def using(name: str) -> Iterator[None]:
    try:
        yield
    except DifferenceError as error:
        step = (
            "--like takes an export of the same source, by the same exporter, that differs only "
            "in the sizes to be freed."
        )
        raise UnusableExportError(name, str(error), error.step or step) from None


def _alone(export: Export, plan: Plan, propagate: Propagate) -> Resolution:
    own = plan._replace(traced={size: export.sizes[size.name] for size in plan.traced})
    return resolve(propagate(export.model, own, ()), {})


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
