"""The normal form of a size: an `int`, or an interned polynomial over atoms.

Equal normal forms are the same object, so `==` and hashing are by identity. Normal forms rest
on no facts: not even on a symbol's own bounds.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from math import gcd
from operator import attrgetter
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar
from weakref import WeakValueDictionary

if TYPE_CHECKING:
    from shapewright.algebra.conditions import Cond, Condition

MEMO_SIZE = 1 << 15
MAX_WEIGHT = 2000
MAX_COEFFICIENT = 1 << 256
_FEW = 4

_T = TypeVar("_T")
_interned: WeakValueDictionary[Any, Any] = WeakValueDictionary()
by_key = attrgetter("key")


class TooLargeError(Exception):
    """A formula outgrew the budget that keeps time and memory bounded."""


def intern(kind: Callable[..., _T], *parts: Any) -> _T:
    """The one object of this kind with these parts."""
    found: _T | None = _interned.get((kind, parts))
    if found is None:
        found = _interned.setdefault((kind, parts), kind(*parts))
    return found


class Expr:
    """A size that is not a plain number.

    >>> n = symbol("n")
    >>> ((n + 1) // 2 + 1) // 2
    (n + 3)//4
    >>> (n + 1) * 2 is 2 * n + 2
    True
    """

    __slots__ = ("__weakref__", "key", "symbols", "terms", "weight")

    terms: dict[Monomial, int]  # in a fixed order, the leading term first and the constant last
    symbols: frozenset[Symbol]
    weight: int  # about the number of names and numbers in print
    key: str  # orders formulas the same way in every process

    def __init__(self, terms: frozenset[tuple[Monomial, int]]) -> None:
        atoms = [atom for monomial, _ in terms for atom in monomial]
        self.weight = within_budget(len(terms) + sum(atom.weight for atom in atoms))
        if any(abs(factor) > MAX_COEFFICIENT for _, factor in terms):
            raise TooLargeError
        self.terms = dict(sorted(terms, key=_term_order))
        self.symbols = frozenset().union(*(atom.symbols for atom in atoms))
        self.key = "+".join(
            "*".join([*map(by_key, monomial), str(factor)])
            for monomial, factor in self.terms.items()
        )

    def __add__(self, other: Size) -> Size:
        return _add(self, other, 1)

    __radd__ = __add__

    def __sub__(self, other: Size) -> Size:
        return _add(self, other, -1)

    def __rsub__(self, other: Size) -> Size:
        return _add(other, self, -1)

    def __neg__(self) -> Size:
        return _add(0, self, -1)

    def __mul__(self, other: Size) -> Size:
        return _multiply(self, other)

    __rmul__ = __mul__

    def __floordiv__(self, other: Size) -> Size:
        return division.floor_div(self, other)

    def __rfloordiv__(self, other: Size) -> Size:
        return division.floor_div(other, self)

    def __mod__(self, other: Size) -> Size:
        return self - other * (self // other)

    def __rmod__(self, other: Size) -> Size:
        return other - self * (other // self)

    def __ge__(self, other: Size) -> Condition:
        return conditions.nonnegative(self - other)

    def __gt__(self, other: Size) -> Condition:
        return conditions.nonnegative(self - other - 1)

    def __le__(self, other: Size) -> Condition:
        return conditions.nonnegative(other - self)

    def __lt__(self, other: Size) -> Condition:
        return conditions.nonnegative(other - self - 1)

    def __bool__(self) -> bool:
        raise TypeError(f"cannot tell whether {self} is 0")

    def __repr__(self) -> str:
        return printing.size_text(self)


class Atom(Expr):
    """A factor that polynomial arithmetic cannot take apart."""

    __slots__ = ()

    def _describe(self, kind: str, *parts: Size | Cond) -> None:
        formulas = [part for part in parts if not isinstance(part, int)]
        self.weight = within_budget(len(parts) + sum(part.weight for part in formulas))
        self.terms = {(self,): 1}
        self.symbols = frozenset().union(*(part.symbols for part in formulas))
        inner = ",".join(str(part) if isinstance(part, int) else part.key for part in parts)
        self.key = f"~{kind}({inner})"


class Symbol(Atom):
    """A named integer: a free size of an input, or something that only a run can tell."""

    __slots__ = ("compute", "high", "is_input", "low", "name", "order", "scope")

    def __init__(
        self,
        name: str,
        is_input: bool,
        order: int,
        low: Size | None,
        high: Size | None,
        compute: Callable[[Mapping[str, int]], int] | None,
        scope: int | None,
    ) -> None:
        self.name, self.is_input, self.order, self.scope = name, is_input, order, scope
        self.low, self.high, self.compute = low, high, compute
        self.terms = {(self,): 1}
        self.symbols = frozenset([self])
        self.weight = 1
        self.key = name + " "  # the space sorts a name before those that extend it


Size: TypeAlias = int | Expr
Monomial: TypeAlias = tuple[Atom, ...]


def symbol(
    name: str,
    *,
    is_input: bool = True,
    order: int = 0,
    low: Size | None = 0,
    high: Size | None = None,
    compute: Callable[[Mapping[str, int]], int] | None = None,
    scope: int | None = None,
) -> Symbol:
    """A symbol. Of two that are found equal, the one of lower `order` stays in formulas.

    `compute` gives the value from the input sizes, for a size that has no integer formula.
    Symbols of two scopes differ whatever their names, as two models' unknowns do.
    """
    return intern(Symbol, name, is_input, order, low, high, compute, scope)


def within_budget(weight: int) -> int:
    if weight > MAX_WEIGHT:
        raise TooLargeError
    return weight


def _term_order(term: tuple[Monomial, int]) -> tuple[int, list[str]]:
    return -len(term[0]), [atom.key for atom in term[0]]


def terms_of(size: Size) -> Mapping[Monomial, int]:
    if isinstance(size, int):
        return {(): size} if size else {}
    return size.terms


def from_terms(terms: Mapping[Monomial, int]) -> Size:
    kept = [term for term in terms.items() if term[1]]
    if len(kept) > 1:
        return intern(Expr, frozenset(kept))
    if not kept:
        return 0
    monomial, factor = kept[0]
    if not monomial:
        return int(factor)
    return monomial[0] if factor == 1 == len(monomial) else intern(Expr, frozenset(kept))


@lru_cache(MEMO_SIZE, typed=True)
def _add(a: Size, b: Size, sign: int) -> Size:
    _check_operands(a, b)
    terms = dict(terms_of(a))
    for monomial, factor in terms_of(b).items():
        terms[monomial] = terms.get(monomial, 0) + sign * factor
    return from_terms(terms)


@lru_cache(MEMO_SIZE, typed=True)
def _multiply(a: Expr, b: Size) -> Size:
    _check_operands(a, b)
    within_budget(len(a.terms) * len(terms_of(b)))
    terms: dict[Monomial, int] = {}
    for right, right_factor in terms_of(b).items():
        for left, left_factor in a.terms.items():
            monomial = tuple(sorted(left + right, key=by_key)) if right else left
            terms[monomial] = terms.get(monomial, 0) + left_factor * right_factor
    return from_terms(terms)


def _check_operands(*operands: object) -> None:
    for operand in operands:
        if not isinstance(operand, int | Expr):
            raise TypeError(f"a size does not combine with {type(operand).__name__}")


def product(sizes: Iterable[Size]) -> Size:
    result: Size = 1
    for size in sizes:
        result = result * size
    return result


def total(sizes: Iterable[Size]) -> Size:
    parts = list(sizes)
    if len(parts) <= _FEW:
        return sum(parts)
    _check_operands(*parts)
    terms: dict[Monomial, int] = {}  # a formula for each partial sum would take quadratic time
    for part in parts:
        for monomial, factor in terms_of(part).items():
            terms[monomial] = terms.get(monomial, 0) + factor
    return from_terms(terms)


@lru_cache(MEMO_SIZE)
def split_affine(size: Expr) -> tuple[int, Expr, int]:
    """`(scale, core, offset)`, where the core has no constant or common factor and leads with +."""
    varying = {monomial: factor for monomial, factor in size.terms.items() if monomial}
    scale = gcd(*varying.values())
    if next(iter(varying.values())) < 0:
        scale = -scale
    core = from_terms({monomial: factor // scale for monomial, factor in varying.items()})
    assert isinstance(core, Expr)
    return scale, core, size.terms.get((), 0)


@lru_cache(MEMO_SIZE)
def atoms_of(size: Expr) -> tuple[Atom, ...]:
    """The polynomial's own atoms, the heaviest first; among symbols, the latest first."""
    atoms = dict.fromkeys(atom for monomial in size.terms for atom in monomial)
    return tuple(sorted(atoms, key=lambda atom: (-atom.weight, -latest(atom))))


def latest(size: Size) -> int:
    return -1 if isinstance(size, int) else max(found.order for found in size.symbols)


@lru_cache(MEMO_SIZE)
def split_by(size: Expr, atom: Atom) -> tuple[Size, Size]:
    """`(slope, rest)` with `size == slope*atom + rest`. Squares leave the atom in the slope."""
    slope, rest = {}, {}
    for monomial, factor in size.terms.items():
        if atom in monomial:
            at = monomial.index(atom)
            slope[monomial[:at] + monomial[at + 1 :]] = factor
        else:
            rest[monomial] = factor
    return from_terms(slope), from_terms(rest)


# Expr's operators need these modules, and they need Expr.
from shapewright.algebra import conditions, division, printing  # noqa: E402
