"""The least and greatest value of a formula.

Adding up the ranges of the terms forgets that `n` and `n//2` move together. So the atoms are also
eliminated one at a time, the heaviest first, which lets their parts cancel.
"""

from __future__ import annotations

from collections.abc import Iterable, MutableMapping
from math import inf
from typing import TypeAlias

from shapewright.algebra.division import Floor
from shapewright.algebra.factoring import exact_quotient
from shapewright.algebra.piecewise import Choice, Extreme
from shapewright.algebra.polynomial import (
    Atom,
    Expr,
    Size,
    Symbol,
    atoms_of,
    split_affine,
    split_by,
)

Range: TypeAlias = tuple[float, float]  # each end is an int, or infinite
ANYTHING: Range = (-inf, inf)

_STEPS = 48  # eliminations for one question; they branch, so they need a limit
_MAX_DEPTH = 40  # of symbols whose bounds are symbols with bounds


class Bounds:
    """Bounds of formulas, given ranges that are known for some of them."""

    __slots__ = ("_depth", "_memo", "_steps", "known")

    def __init__(self, known: MutableMapping[Expr, Range]) -> None:
        self.known = known  # by the core of `split_affine`
        self._memo: dict[Expr, Range] = {}
        self._steps = self._depth = 0

    def narrow(self, size: Expr, low: float, high: float) -> None:
        scale, core, offset = split_affine(size)
        ends = (low - offset, high - offset) if scale > 0 else (offset - high, offset - low)
        self.known[core] = _meet(self.known.get(core, ANYTHING), _shrink(ends, abs(scale)))
        self._memo = {}

    def of(self, size: Size) -> Range:
        self._steps, self._depth = _STEPS, 0
        return self._of(size)

    def _of(self, size: Size) -> Range:
        if isinstance(size, int):
            return size, size
        scale, core, offset = split_affine(size)
        found = self._memo.get(core)
        if found is None:
            found = self.known.get(core, ANYTHING)
            if self._depth < _MAX_DEPTH:
                self._depth += 1
                derived = self._of_atom(core) if isinstance(core, Atom) else self._of_sum(core)
                self._depth -= 1
                found = self._memo[core] = _meet(found, derived)
        low, high = found if scale > 0 else found[::-1]
        return scale * low + offset, scale * high + offset

    def _of_atom(self, atom: Atom) -> Range:
        if isinstance(atom, Symbol):
            return (
                -inf if atom.low is None else self._of(atom.low)[0],
                inf if atom.high is None else self._of(atom.high)[1],
            )
        if isinstance(atom, Floor):
            return _floor_range(self._of(atom.dividend), self._of(atom.divisor))
        assert isinstance(atom, Extreme | Choice)
        lows, highs = zip(*map(self._of, atom.options), strict=True)
        if isinstance(atom, Choice):
            return min(lows), max(highs)
        pick = max if atom.sign > 0 else min
        return pick(lows), pick(highs)

    def _of_sum(self, size: Expr) -> Range:
        low: float = 0
        high: float = 0
        for monomial, factor in size.terms.items():
            term: Range = (factor, factor)
            for atom in monomial:
                term = _times(term, self._of(atom))
            low, high = low + term[0], high + term[1]
        if len(size.terms) > 1 and low < high:
            # An unknown's own bound may cancel what its neighbours would only round.
            for atom in filter(_has_formula_bound, atoms_of(size)[1:]):
                if self._steps > 0 and (found := self._without(size, atom)):
                    low, high = _meet((low, high), found)
                    break
            for atom in atoms_of(size):
                if self._steps > 0 and (found := self._without(size, atom)):
                    return _meet((low, high), found)
        return low, high

    def _without(self, size: Expr, atom: Atom) -> Range | None:
        """Bounds from taking one atom out of the polynomial; None if that cannot help."""
        slope, rest = split_by(size, atom)
        if isinstance(atom, Symbol):
            return self._without_symbol(atom, slope, rest)
        self._steps -= 1
        if isinstance(atom, Floor):
            return self._without_floor(atom, slope, rest)
        assert isinstance(atom, Extreme | Choice)
        cases = [self._of(slope * option + rest) for option in atom.options]
        low, high = _hull(cases)
        if isinstance(atom, Extreme):
            least, most = self._of(slope * atom.sign)
            if least >= 0:
                low = max(case[0] for case in cases)
            elif most <= 0:
                high = min(case[1] for case in cases)
        return low, high

    def _without_floor(self, atom: Floor, slope: Size, rest: Size) -> Range | None:
        """Uses `divisor*atom == dividend - remainder`, at the least and greatest remainder."""
        scale = 1
        if isinstance(atom.divisor, int):
            scale = atom.divisor
        else:
            times = exact_quotient(slope, atom.divisor)
            if times is None or self._of(atom.divisor)[0] < 0:
                return None
            slope = times
        exact = slope * atom.dividend + scale * rest
        return _shrink(_hull(map(self._of, (exact, exact - slope * (atom.divisor - 1)))), scale)

    def _without_symbol(self, atom: Symbol, slope: Size, rest: Size) -> Range | None:
        if not any(isinstance(part, Expr) for part in (slope, atom.low, atom.high)):
            return None
        least, most = self._of(slope)
        if least < 0 < most:
            return None
        self._steps -= 1
        result = ANYTHING
        for is_upper, bounds in enumerate(zip(self._of(atom), (atom.low, atom.high), strict=True)):
            for bound in bounds:
                if isinstance(bound, int | Expr):
                    low, high = self._of(slope * bound + rest)
                    result = _meet(result, (-inf, high) if is_upper == (least >= 0) else (low, inf))
        return result


def _has_formula_bound(atom: Atom) -> bool:
    return isinstance(atom, Symbol) and (isinstance(atom.low, Expr) or isinstance(atom.high, Expr))


def _meet(a: Range, b: Range) -> Range:
    return max(a[0], b[0]), min(a[1], b[1])


def _hull(ranges: Iterable[Range]) -> Range:
    lows, highs = zip(*ranges, strict=True)
    return min(lows), max(highs)


def _times(a: Range, b: Range) -> Range:
    corners = [x * y if x and y else 0 for x in a for y in b]
    return min(corners), max(corners)


def _floor(value: float, divisor: float) -> float:
    if isinstance(value, float):
        return value
    return -(value < 0) if isinstance(divisor, float) else value // divisor


def _shrink(ends: Range, scale: int) -> Range:
    """The integers whose multiples by `scale` lie between the ends."""
    return -_floor(-ends[0], scale), _floor(ends[1], scale)


def _floor_range(dividend: Range, divisor: Range) -> Range:
    if divisor[0] < 0 or divisor[1] < 1:
        return ANYTHING
    corners = [_floor(x, y) for x in dividend for y in (max(divisor[0], 1), divisor[1])]
    return min(corners), max(corners)
