"""The sums of bytes that are alive at once, of which the largest is the peak."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from functools import cache
from itertools import chain, islice, takewhile
from typing import TypeAlias

from shapewright.algebra import (
    Facts,
    Size,
    Symbol,
    TooLargeError,
    equal,
    product,
    substitute,
    symbol,
)
from shapewright.algebra.polynomial import Monomial, from_terms, terms_of, within_budget
from shapewright.engine.inference import Inference
from shapewright.graph.records import Site

Peaks: TypeAlias = dict[Size, Site | None]  # each sum, and where it is reached
_Terms: TypeAlias = Mapping[Monomial, int]
_Sum: TypeAlias = frozenset[tuple[Monomial, int]]

_MOST_RIVALS = 64
_STRIDES = (2, 4, 8, 16, 32, 64)
_OPAQUE, _OPPOSITE = symbol("#opaque", low=None), symbol("#opposite")  # they mark terms


class Spacing:
    """Rewrites a sum so that one with at least as much in every term is at least as large."""

    def __init__(self, inference: Inference) -> None:
        self._spaced = {size: _spaced(size, inference) for size in inference.bound.free}
        self._facts, self._of = Facts(), cache(self._terms)

    def _terms(self, monomial: Monomial) -> _Terms:
        try:
            terms = terms_of(substitute(product(monomial), self._spaced))
        except TooLargeError:
            terms = {(_OPAQUE, *monomial): 1}
        # More of what may be negative is not larger, so its opposite must not be less either.
        signed = (part for part in terms if any(self._facts.bounds(a)[0] < 0 for a in part))
        return {**terms, **{(_OPPOSITE, *part): -terms[part] for part in signed}}

    def __call__(self, terms: _Sum) -> _Terms:
        found: dict[Monomial, int] = {}
        for monomial, factor in terms:
            for part, times in self._of(monomial).items():
                found[part] = found.get(part, 0) + factor * times
        return found


def _spaced(size: Symbol, inference: Inference) -> Size:
    """The sizes that run, as `size` goes through 0, 1, 2 and so on; perhaps also others."""
    facts = inference.scope.facts
    stride = max(takewhile(lambda n: facts.proves(equal(size % n, 0)), _STRIDES), default=1)
    return stride * (size + int(facts.bounds(size)[0]) // stride)


class LiveBytes:
    """A running sum. It changes in place: a formula for each step would take quadratic memory."""

    def __init__(self) -> None:
        self._terms: Counter[Monomial] = Counter()
        self._weight = 0
        self._sums: dict[_Sum, Site | None] = {}
        self._has_risen = True
        self._site: Site | None = None

    def allocate(self, size: Size, site: Site | None) -> None:
        """Raises TooLargeError, and changes nothing, if no formula could hold the sum."""
        within_budget(
            self._weight + sum(_weight(m) for m in terms_of(size) if m not in self._terms)
        )
        self._change(size, 1)
        if size != 0:
            self._has_risen, self._site = True, site

    def free(self, size: Size) -> None:
        if size != 0:
            self._note()
            self._change(size, -1)

    def peaks(self, spacing: Spacing) -> Peaks:
        """Without the sums that another has at least as much of in every term."""
        self._note()
        terms = {own: spacing(own) for own in self._sums}

        def covers(a: _Terms, b: _Terms) -> bool:
            return all(a.get(m, 0) >= n for m, n in b.items()) and all(
                n >= 0 or m in b for m, n in a.items()
            )

        kept: list[_Sum] = []
        uses = Counter(chain.from_iterable(own.items() for own in terms.values()))
        for own in sorted(terms, key=lambda own: -sum(terms[own].values())):
            # The sums have most terms in common, so the rarest rule out a rival soonest.
            ordered = dict(sorted(terms[own].items(), key=uses.__getitem__))
            if not any(covers(terms[rival], ordered) for rival in islice(kept, _MOST_RIVALS)):
                kept.append(own)
        terms.clear()
        return {from_terms(dict(own)): self._sums[own] for own in kept}

    def _note(self) -> None:
        """A sum can be the peak only just before it falls."""
        if self._has_risen:
            self._sums.setdefault(frozenset(self._terms.items()), self._site)
            self._has_risen = False

    def _change(self, size: Size, sign: int) -> None:
        terms = self._terms
        for monomial, factor in terms_of(size).items():
            self._weight += _weight(monomial) * (monomial not in terms)
            terms[monomial] += sign * factor
            if not terms[monomial]:
                self._weight -= _weight(monomial)
                del terms[monomial]


def _weight(monomial: Monomial) -> int:
    return 1 + sum(atom.weight for atom in monomial)
