"""Joins the outcomes of two cases, of which one or the other runs."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import zip_longest

from shapewright.algebra import (
    Cond,
    Condition,
    Expr,
    Facts,
    Size,
    Symbol,
    TooLargeError,
    all_of,
    any_of,
    choice,
    equal,
    implies,
    maximum,
    minimum,
)
from shapewright.algebra.evaluation import weaken
from shapewright.graph.records import SKIPPED, Requirement
from shapewright.graph.scope import FailsError, Scope, is_computable
from shapewright.graph.tensor import UNKNOWN, Collection, Either, Element, Handle, Maybe, Tensor
from shapewright.rules.collections import common_pattern

_MAX_EITHER_DEPTH = 3


class Joiner:
    """Joins what holds under `condition` with what holds otherwise."""

    def __init__(self, scope: Scope, condition: Cond, then: Facts, otherwise: Facts) -> None:
        self.scope, self.condition, self.then, self.otherwise = scope, condition, then, otherwise
        self._unknowns: dict[tuple[Size, Size], Size] = {}

    def tensors(self, then: Sequence[Tensor], otherwise: Sequence[Tensor]) -> list[Tensor]:
        return [self.tensor(a, b) for a, b in zip_longest(then, otherwise, fillvalue=UNKNOWN)]

    def tensor(self, a: Tensor, b: Tensor) -> Tensor:
        if a == b:
            return a
        dtype = a.dtype if a.dtype == b.dtype else None
        if isinstance(a.held, Collection) and isinstance(b.held, Collection):
            return Tensor(dtype, a.dims, held=self._collection(a.held, b.held))
        if isinstance(a.held, Maybe) or isinstance(b.held, Maybe):
            return Tensor(dtype, held=self._maybe(a, b))
        known = all(case.dims is not None or isinstance(case.held, Either) for case in (a, b))
        fits = known and max(_depth(a), _depth(b)) < _MAX_EITHER_DEPTH
        either = Either(self.condition, a, b) if fits else None
        if a.dims is None or b.dims is None or len(a.dims) != len(b.dims):
            return Tensor(dtype, held=either)
        dims = tuple(map(self.size, a.dims, b.dims))
        if a.values is not None and b.values is not None:
            if a.dims != b.dims:
                return Tensor(dtype, dims, held=either)
            return Tensor(dtype, dims, tuple(map(self._element, a.values, b.values)))
        span = a.span if a.span == b.span else None
        return Tensor(dtype, dims, None, span, _common_held(a.held, b.held))

    def size(self, a: Size, b: Size) -> Size:
        if (agreed := self._agreed(a, b)) is not None:
            return agreed
        if is_computable(self.condition):
            return choice(self.condition, a, b)
        if (a, b) not in self._unknowns:
            low, high = (self.scope.facts.simplify(pick(a, b)) for pick in (minimum, maximum))
            self._unknowns[a, b] = self.scope.unknown(
                f"it is {a} or {b}, as the data decides", low, high
            )
        return self._unknowns[a, b]

    def _agreed(self, a: Size, b: Size) -> Size | None:
        """A formula that is right in both cases."""
        if self.otherwise.proves(equal(a, b)):
            return a
        return b if self.then.proves(equal(a, b)) else None

    def _element(self, a: Element, b: Element) -> Element:
        if isinstance(a, int | Expr) and isinstance(b, int | Expr):
            return choice(self.condition, a, b) if {a, b} == {0, 1} else self.size(a, b)
        return a if a == b else None

    def _collection(self, a: Collection, b: Collection) -> Collection:
        items = None
        if a.items is not None and b.items is not None and len(a.items) == len(b.items):
            items = tuple(self.tensors(a.items, b.items))
        pattern = common_pattern(a, b)
        declared = a.declared if a.declared == b.declared else None
        length, tally = self.size(a.length, b.length), a.tally if a.tally == b.tally else None
        return Collection(length, pattern, items, a.blank and b.blank, declared, tally)

    def _maybe(self, *cases: Tensor) -> Maybe:
        a, b = (case.held if isinstance(case.held, Maybe) else Maybe(1, case) for case in cases)
        present = [case.value for case in (a, b) if case.present != 0] or [a.value]
        return Maybe(self._element(a.present, b.present), self.tensor(present[0], present[-1]))


def _common_held(a: object, b: object) -> object:
    if isinstance(a, Handle) and isinstance(b, Handle) and a.declared == b.declared:
        return Handle(a.names | b.names, a.declared)
    return a if a == b else None


def _depth(tensor: Tensor) -> int:
    return 1 + max(map(_depth, tensor.held[1:])) if isinstance(tensor.held, Either) else 0


def join_cases(
    scope: Scope, cases: Sequence[tuple[Condition, Scope, Sequence[Tensor]]]
) -> Sequence[Tensor]:
    """The outputs of whichever case runs. The conditions exclude each other, and one holds."""
    for condition, inner, _ in cases:
        scope.remarks += inner.remarks
        if inner.requirements:
            lift_requirements(scope, inner, condition, lambda own: (own.condition,))
    if all(inner.requirements for _, inner, _ in cases):
        _require_one_side(scope, cases)
    live = [case for case in cases if not case[1].failed]
    if not live:
        raise FailsError("no branch can run")
    _, last, outputs = live.pop()
    for condition, inner, results in reversed(live):
        if isinstance(condition, Cond) and results != outputs:
            outputs = Joiner(scope, condition, inner.facts, last.facts).tensors(results, outputs)
        last = scope
    return outputs


def lift_requirements(
    scope: Scope,
    inner: Scope,
    guard: Condition,
    instances: Callable[[Requirement], Sequence[Condition]],
) -> None:
    """Records in `scope` what an inner scope requires, for the case that it runs."""
    for requirement in inner.requirements:
        try:
            for condition in instances(requirement):
                if not scope.record(requirement._replace(condition=implies(guard, condition))):
                    return
        except TooLargeError:
            scope.remark(SKIPPED, "a condition is too long")


def _require_one_side(
    scope: Scope, cases: Sequence[tuple[Condition, Scope, Sequence[Tensor]]]
) -> None:
    """Where the data picks the case, the sizes must suit at least one."""

    def is_data(found: Symbol) -> bool:
        return not found.is_input

    on_data = any(isinstance(c, Cond) and any(map(is_data, c.symbols)) for c, _, _ in cases)
    if on_data:
        try:
            sides = [
                all_of(
                    *(weaken(requirement.condition, is_data) for requirement in inner.requirements)
                )
                for _, inner, _ in cases
            ]
            scope.record(cases[0][1].requirements[0]._replace(condition=any_of(*sides)))
        except TooLargeError:
            scope.remark(SKIPPED, "a condition is too long")
