"""The least sizes that run, from given ones on."""

from __future__ import annotations

from collections.abc import Mapping

from shapewright.algebra import Symbol
from shapewright.algebra.search import Ends, Search
from shapewright.algebra.ties import Ties
from shapewright.analysis.accepted import allowed_values
from shapewright.analysis.ranges import predicates_of
from shapewright.engine.inference import Inference

_REACH = 20_000  # sizes to try, where float arithmetic decides which run


class Rounder:
    def __init__(self, inference: Inference) -> None:
        self._predicates = predicates_of(inference)
        ties = Ties(predicate.condition for predicate in self._predicates)
        self._allowed = {
            size: allowed_values(size, ties.of(size), {}, int(size in inference.nonempty))
            for size in inference.bound.free
        }

    def round_up(self, given: Mapping[Symbol, int]) -> dict[Symbol, int] | None:
        """Of sizes that depend on each other, an earlier one stays as small as it can."""
        least = {}
        for size, number in given.items():
            if (first := next(self._allowed[size].upward(number), None)) is None:
                return None
            least[size] = first
        sample = {size.name: number for size, number in least.items()}
        related = [p for p in self._predicates if not p.sizes.isdisjoint(given)]
        if all(p.sizes <= least.keys() and p.allows(sample) for p in related):
            return least
        computed = frozenset[Symbol]().union(*(p.sizes for p in related if p.is_computed))
        ends: dict[Symbol, Ends] = {size: (own.low, None) for size, own in self._allowed.items()}
        ends |= {size: (n, n + _REACH if size in computed else None) for size, n in least.items()}
        for size in least:
            search = Search(self._predicates, ends)
            if (found := next(search.values(size), None)) is None or not search.is_exact:
                return None
            least[size], ends[size] = found, (found, found)
        return least
