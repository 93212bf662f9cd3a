"""Finds the conditions that bear on a size, without a look at all the others."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Iterable, Sequence

from shapewright.algebra.conditions import Cond, Condition
from shapewright.algebra.evaluation import symbols_of
from shapewright.algebra.polynomial import Symbol

_MOST_NEAR = 24
_MOST_OF_ONE = 6  # so that a size which all of them share, such as the batch, leaves room


class Ties:
    """Conditions, by their symbols.

    >>> from shapewright.algebra import equal, symbol
    >>> a, b, c = map(symbol, "abc")
    >>> ties = Ties([equal(a, 2 * b), c <= 7, b <= 5])
    >>> ties.of(a), ties.near(a)
    ([a == 2*b], [a == 2*b, b <= 5])
    """

    def __init__(self, conditions: Iterable[Condition]) -> None:
        self._places = {c: at for at, c in enumerate(dict.fromkeys(conditions))}
        self._of: dict[Symbol, list[Cond]] = defaultdict(list)
        for condition in (c for c in self._places if isinstance(c, Cond)):
            for size in condition.symbols:
                self._of[size].append(condition)
        self._telling: dict[Symbol, list[Cond]] = {}

    def of(self, size: Symbol) -> Sequence[Cond]:
        """All that have it, in their order."""
        return self._of.get(size, ())

    def near(self, *formulas: object) -> list[Cond]:
        """Those that are tied to the formulas, in their order. Of very many, the nearest."""
        pending = deque(self._rarest_first(seen := {*symbols_of(*formulas)}))
        found: set[Cond] = set()
        while pending and len(found) < _MOST_NEAR:
            for condition in self._most_telling(pending.popleft()):
                found.add(condition)
                pending += self._rarest_first(condition.symbols - seen)
                seen |= condition.symbols
        return sorted(found, key=self._places.__getitem__)

    def _rarest_first(self, sizes: Iterable[Symbol]) -> list[Symbol]:
        return sorted(sizes, key=lambda size: (len(self.of(size)), size.key))

    def _most_telling(self, size: Symbol) -> Sequence[Cond]:
        """A condition on a size that no other one has says little about this one."""

        def looseness(condition: Cond) -> tuple[bool, int]:
            return any(len(self.of(s)) == 1 for s in condition.symbols), len(condition.symbols)

        if len(self._places) <= _MOST_NEAR:
            return self.of(size)
        if size not in self._telling:
            self._telling[size] = sorted(self.of(size), key=looseness)[:_MOST_OF_ONE]
        return self._telling[size]
