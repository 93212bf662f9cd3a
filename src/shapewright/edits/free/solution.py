"""Solves the equations, as far as they and the answers so far decide the variables."""

from __future__ import annotations

from collections import defaultdict, deque
from itertools import islice

from shapewright.algebra import (
    Cond,
    Expr,
    Size,
    Symbol,
    equal,
    evaluate,
    substitute,
    symbols_of,
)
from shapewright.algebra.allowed import Allowed
from shapewright.algebra.factoring import exact_quotient
from shapewright.algebra.polynomial import split_by
from shapewright.edits.free.factors import Axis, Factor, new_of
from shapewright.edits.free.questions import Reading
from shapewright.edits.free.system import Definition, Equation, Parameter, Sighting, System

_FEW_SIZES = 4096  # a size with no more values than this has not been freed


class Solution:
    def __init__(self, system: System) -> None:
        self.system, plan = system, system.plan
        self.facts = system.model.inference.assumed.given(*(size >= 1 for size in plan.traced))
        self.conflicts: list[Equation] = []  # those that hold a freed size in place
        self._solved: dict[Symbol, Size] = {}
        self._verdicts: dict[tuple[Size, Size], bool] = {}
        self._waiting: dict[Symbol, list[Equation | Definition | Parameter]] = defaultdict(list)
        self._pending = deque[Equation | Definition]([*system.equations, *system.definitions])
        self._idle = deque(p for p in system.parameters if p.along is not None and not p.is_loose)
        for item in (*self._pending, *self._idle):
            for variable in self.open(*_sizes_of(item)):
                self._waiting[variable].append(item)
        self._propagate()

    def value(self, size: Size) -> Size:
        return substitute(size, self._solved)

    def open(self, *sizes: Size) -> list[Symbol]:
        """The variables in these sizes that are not yet decided."""
        found = (s for s in symbols_of(*sizes) if s in self.system.traced and s not in self._solved)
        return sorted(found, key=lambda variable: variable.order)

    def changes(self, size: Size) -> bool:
        return not self.system.freed.isdisjoint(symbols_of(self.value(size)))

    def traced(self, size: Size) -> Size:
        """What a formula of the freed sizes came to in the file."""
        return substitute(self.value(size), self.system.plan.traced)

    def simplified(self, reading: Reading) -> Reading:
        """A formula as a user would write it, without bounds that always hold."""
        if reading.name or not isinstance(reading.value, Expr):
            return reading
        return reading._replace(value=self.facts.simplify(reading.value))

    def sightings(self, old: Size) -> list[Sighting]:
        """The axes that were `old` long and that change, the earliest first."""
        found = self.system.sightings.get(old, ())
        return [s for s in found if self.changes(new := new_of(s.axis)) and not self.open(new)]

    def areas(self, old: Size) -> list[Axis]:
        """The pairs of neighbouring axes that had `old` cells, and that both change."""
        found = (self.layout(own.axis) for own in self.system.areas.get(old, ()))
        solved = (axis for axis in found if not self.open(new_of(axis)))
        return [axis for axis in solved if sum(self.changes(size.new) for size in axis) > 1]

    def layout(self, axis: Axis) -> Axis:
        """The solved axis. One that is a mere variable gets the factors of what it meets."""
        seen: set[Size] = set()
        while len(axis) == 1 and not axis[0].parts and axis[0].new not in seen:
            seen.add(axis[0].new)
            axis = self.system.partners.get(axis[0].new, axis)
        if len(axis) > 1:
            return tuple(factor for own in axis for factor in self.layout((own,)))
        return tuple(Factor(x.old, self.value(x.new), (*map(self.layout, x.parts),)) for x in axis)

    def attempt(self, variable: Symbol, size: Size) -> bool:
        """Decides a variable and all that follows, unless that breaks an equation."""
        solved, conflicts = len(self._solved), len(self.conflicts)
        self.assign(variable, size)
        if len(self.conflicts) == conflicts:
            return True
        self._undo(solved, conflicts)
        return False

    def requirements(self, variable: Symbol, size: Size) -> set[Size]:
        """The formulas of the freed sizes that would have to be 0 if a variable were decided so."""
        solved, conflicts = len(self._solved), len(self.conflicts)
        self.assign(variable, size)
        touched = (
            item for own in islice(self._solved, solved, None) for item in self._waiting[own]
        )
        found = {
            self.value(e.left) - self.value(e.right) for e in touched if isinstance(e, Equation)
        }
        self._undo(solved, conflicts)
        freed = self.system.plan.traced.keys()
        return {zero for zero in found if not isinstance(zero, int) and symbols_of(zero) <= freed}

    def _undo(self, solved: int, conflicts: int) -> None:
        while len(self._solved) > solved:
            self._solved.popitem()
        del self.conflicts[conflicts:]

    def assign(self, variable: Symbol, size: Size) -> None:
        self._decide(variable, size)
        self._propagate()

    def _decide(self, variable: Symbol, size: Size) -> None:
        self._solved[variable] = size
        for item in self._waiting[variable]:
            if isinstance(item, Parameter):
                self._idle.append(item)
            else:
                self._pending.append(item)

    def _propagate(self) -> None:
        while self._pending or self._idle:
            item = self._pending.popleft() if self._pending else self._idle.popleft()
            if isinstance(item, Equation):
                self._apply(item)
            elif self.open(*_sizes_of(item)):
                continue
            elif isinstance(item, Definition):
                size = item.compute(*map(self.value, item.sizes))
                self._apply(Equation(size, item.variable, item.node))
            elif item.variable not in self._solved and not self.changes(*_sizes_of(item)):
                self._decide(item.variable, item.traced)

    def _apply(self, equation: Equation) -> None:
        left, right = self.value(equation.left), self.value(equation.right)
        difference, traced = left - right, self.system.traced
        variables = self.open(difference)
        if isinstance(difference, int) or not variables:
            if not self.open(left, right) and not self._leaves_free(left, right):
                self.conflicts.append(equation)
            return
        # Sizes that make up a fixed total stay. In a difference they may grow together.
        terms = {monomial: n for monomial, n in difference.terms.items() if monomial}
        is_plain = all(isinstance(atom, Symbol) for monomial in terms for atom in monomial)
        if is_plain and len({n > 0 for n in terms.values()}) == 1 and not self.changes(difference):
            for variable in variables:
                self._decide(variable, traced[variable])
            return
        slope, rest = split_by(difference, variable := variables[0])
        if variables[1:] or slope == 0 or self.open(slope, rest):
            return
        size = exact_quotient(-rest, slope)
        if size is None:  # the sizes must divide, which becomes a condition of the new model
            staying = [substitute(side, {variable: traced[variable]}) for side in (left, right)]
            is_staying = not isinstance(slope, int) and not self.open(*staying)
            size = (
                traced[variable] if is_staying and self._leaves_free(*staying) else -rest // slope
            )
        self._decide(variable, size)

    def _leaves_free(self, left: Size, right: Size) -> bool:
        """An equation may narrow the sizes that run, but must leave them free."""
        if (left, right) not in self._verdicts:
            self._verdicts[left, right] = self._judge(left, right)
        return self._verdicts[left, right]

    def _judge(self, left: Size, right: Size) -> bool:
        condition, plan = self.facts.reduce(equal(left, right)), self.system.plan
        if not isinstance(condition, Cond):
            return condition
        if condition.symbols <= plan.numbers.keys():
            return bool(evaluate(condition, {size.name: n for size, n in plan.numbers.items()}))
        if not (self.changes(left) and self.changes(right)):
            return not (self.changes(left) or self.changes(right)) or _holds_widely(condition)
        inputs = (symbols_of(*(dims or ())) for dims in plan.sample.values())
        if symbols_of(left) != symbols_of(right) and any(
            condition.symbols <= own for own in inputs
        ):
            return False
        return bool(condition.symbols - {next(iter(condition.symbols))}) or _holds_widely(
            condition, True
        )


def _holds_widely(condition: Cond, if_unsolved: bool = False) -> bool:
    size, *others = condition.symbols
    allowed = Allowed(size, 1)
    if others or not size.is_input or allowed.narrow(condition) is None:
        return if_unsolved
    return allowed.end is None or next(islice(allowed.upward(), _FEW_SIZES, None), None) is not None


def _sizes_of(item: Equation | Definition | Parameter) -> tuple[Size, ...]:
    if isinstance(item, Parameter):
        return () if item.along is None else (item.along,)
    return (item.left, item.right) if isinstance(item, Equation) else item.sizes
