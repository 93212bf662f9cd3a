"""Proves a claim for all the sizes that meet some conditions, or finds sizes that break it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from shapewright.algebra import Cond, Condition, Facts, Symbol, TooLargeError, negate, symbols_of
from shapewright.algebra.evaluation import weaken
from shapewright.algebra.prover import Prover
from shapewright.algebra.search import Ends, Predicate, Sample, Search, predicates, tied_groups

_MOST_PREMISES = 12  # for one proof
_MOST_FRUITLESS = 8  # searches, each of which may take a second


class Witnesses:
    """The sizes that meet some conditions.

    `ends` holds the symbols that a caller chooses, and `computed` those that float arithmetic
    derives from them. Of any other symbol, only `facts` and its bounds are known.

    >>> from shapewright.algebra import equal, symbol
    >>> n = symbol("n")
    >>> even = Witnesses(Facts(), [equal(n % 4, 0)], {n: (1, None)}, {})
    >>> even.against(equal(n % 2, 0), {"n": 8}), even.against(equal(n % 8, 0), {"n": 8})
    (True, {'n': 12})
    """

    def __init__(
        self,
        facts: Facts,
        conditions: Iterable[Condition],
        ends: Mapping[Symbol, Ends],
        computed: Mapping[Symbol, frozenset[Symbol]],
    ) -> None:
        self._ends, self._computed = ends, computed
        self._known = dict.fromkeys(conditions)
        self._assumed, self.facts = facts, facts.given(*self._known)
        self._related: dict[Symbol, list[Condition]] = defaultdict(list)
        for condition in self._known:
            for found in symbols_of(condition):
                self._related[found].append(condition)
        visible = [weaken(condition, self._is_hidden) for condition in self._known]
        self._predicates = [part for c in visible for part in self._as_predicates(c)]
        self._is_empty = False in visible
        groups = tied_groups(self._predicates, ends)
        self._groups = {size: group for group in groups for size in group[0]}
        self._fruitless = 0

    def near(self, aims: Mapping[str, int]) -> Sample | None:
        """Sizes that meet the conditions, if any are found."""
        found = None if self._is_empty else Search(self._predicates, self._ends).sample(aims)
        return None if found is None else {size.name: found[size.name] for size in self._ends}

    def against(self, claim: Condition, usual: Sample | None) -> Sample | bool:
        """True if the claim is proven, and False if it is not decided. Otherwise sizes that break
        it whatever the data are: the `usual` ones, which meet the conditions, with a few changed.
        """
        try:
            if claim in self._known or self._proves(claim):
                return True
            return usual is not None and self._search(claim, usual)
        except TooLargeError:
            return False

    def _proves(self, claim: Condition) -> bool:
        if not isinstance(claim, Cond) or self.facts.proves(claim):
            return claim is not False
        # A size that many conditions share, such as the batch, says least about this claim.
        sizes = sorted(claim.symbols, key=lambda size: (len(self._related[size]), size.key))
        near = [c for size in sizes for c in self._related[size][:_MOST_PREMISES]]
        return Prover(self._assumed).implies(near[:_MOST_PREMISES], claim)

    def _search(self, claim: Condition, usual: Sample) -> Sample | bool:
        sure = weaken(claim, self._is_hidden)  # where this fails, no data makes the claim true
        if not isinstance(sure, Cond):
            return not sure and usual
        if self._fruitless >= _MOST_FRUITLESS:
            return False
        broken = self._as_predicates(negate(sure))
        own = sorted({size for part in broken for size in part.sizes}, key=lambda s: s.order)
        groups = {id(group): group for group in map(self._groups.__getitem__, own)}.values()
        ends = {size: self._ends[size] for size in (*own, *(s for g in groups for s in g[0]))}
        search = Search([*broken, *(part for group in groups for part in group[1])], ends)
        if (found := search.sample(usual)) is not None:
            return _breaks(sure, sample := usual | found) and sample
        self._fruitless += not search.is_exact
        # A search tries no negative number, which the value of an input may be.
        return search.is_exact and sure is claim and all(size.low == 0 for size in ends)

    def _is_hidden(self, found: Symbol) -> bool:
        return found not in self._ends and found not in self._computed

    def _as_predicates(self, condition: Condition) -> Sequence[Predicate]:
        return [
            part._replace(sizes=frozenset().union(*(self._behind(s) for s in part.sizes)))
            for part in predicates([condition] if isinstance(condition, Cond) else [])
        ]

    def _behind(self, found: Symbol) -> frozenset[Symbol]:
        return self._computed.get(found, found.symbols)


def _breaks(claim: Cond, sample: Sample) -> bool:
    return not Predicate(claim, claim.symbols).allows(sample)
