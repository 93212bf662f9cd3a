"""Conditions on sizes, in a normal form: comparisons with 0, joined by `and` and `or`."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import lru_cache
from itertools import permutations
from typing import TypeAlias

from shapewright.algebra.division import Floor
from shapewright.algebra.factoring import factorize
from shapewright.algebra.polynomial import (
    MEMO_SIZE,
    Expr,
    Size,
    Symbol,
    atoms_of,
    by_key,
    intern,
    split_affine,
    split_by,
    within_budget,
)


class Cond:
    """A condition that is not plainly true or false.

    >>> from shapewright.algebra import symbol
    >>> n = symbol("n")
    >>> all_of(n >= 3, n // 2 >= 4), n + 1 > n
    (n >= 8, True)
    """

    __slots__ = ("__weakref__", "key", "symbols", "weight")

    symbols: frozenset[Symbol]
    weight: int
    key: str

    def __bool__(self) -> bool:
        raise TypeError(f"cannot tell whether {self}")

    def __repr__(self) -> str:
        return printing.condition_text(self)


class Compare(Cond):
    """`size >= 0`, `size == 0` or `size != 0`."""

    __slots__ = ("relation", "size")

    def __init__(self, relation: str, size: Expr) -> None:
        self.relation, self.size = relation, size
        self.symbols, self.weight, self.key = size.symbols, size.weight, size.key + relation


class Junction(Cond):
    """`parts` joined by `word`, which is "and" or "or"."""

    __slots__ = ("parts", "word")

    def __init__(self, word: str, parts: tuple[Cond, ...]) -> None:
        self.word, self.parts = word, parts
        self.weight = within_budget(sum(part.weight + 1 for part in parts))
        self.symbols = frozenset().union(*(part.symbols for part in parts))
        self.key = f"~{word}({','.join(map(by_key, parts))})"


Condition: TypeAlias = bool | Cond


def equal(a: Size, b: Size) -> Condition:
    return a == b or zero(a if b == 0 else a - b)


def unequal(a: Size, b: Size) -> Condition:
    return negate(equal(a, b))


def implies(premise: Condition, conclusion: Condition) -> Condition:
    return any_of(negate(premise), conclusion)


def all_of(*conditions: Condition) -> Condition:
    return junction("and", conditions)


def any_of(*conditions: Condition) -> Condition:
    return junction("or", conditions)


def compare(relation: str, size: Size) -> Condition:
    if relation == ">=":
        return nonnegative(size)
    return zero(size) if relation == "==" else negate(zero(size))


def parts_of(condition: Cond, word: str) -> tuple[Cond, ...]:
    """The conditions that `word` joins into this one."""
    joined = isinstance(condition, Junction) and condition.word == word
    return condition.parts if joined else (condition,)  # type: ignore[attr-defined]


@lru_cache(MEMO_SIZE)
def negate(condition: Condition) -> Condition:
    if isinstance(condition, Compare):
        if condition.relation == ">=":
            return nonnegative(-1 - condition.size)
        return intern(Compare, "!=" if condition.relation == "==" else "==", condition.size)
    if isinstance(condition, Junction):
        return junction(_other(condition.word), map(negate, condition.parts))
    return not condition


def _other(word: str) -> str:
    return "or" if word == "and" else "and"


def junction(word: str, conditions: Iterable[Condition]) -> Condition:
    decisive = word == "or"
    parts: set[Cond] = set()
    for condition in conditions:
        if isinstance(condition, Cond):
            parts.update(parts_of(condition, word))
        elif condition == decisive:
            return decisive
    if len(parts) < 2:
        return parts.pop() if parts else not decisive
    return _join(word, frozenset(parts))


@lru_cache(MEMO_SIZE)
def _join(word: str, parts: frozenset[Cond]) -> Condition:
    opposites = {negate(part) for part in parts if isinstance(part, Compare)}
    if not opposites.isdisjoint(parts):
        return word == "or"
    if (needless := _subsumed(word, parts)) is not None:
        return junction(word, parts - {needless})
    inner = _other(word)
    groups = {part: set(parts_of(part, inner)) for part in parts}
    if common := set.intersection(*groups.values()):
        rest = junction(word, (junction(inner, group - common) for group in groups.values()))
        return junction(inner, (*common, rest))
    for part, group in groups.items():
        if len(group) > 1 and not group.isdisjoint(parts):  # a or (a and b)
            return junction(word, parts - {part})
        if len(group) > 1 and not group.isdisjoint(opposites):  # a or (not a and b)
            shorter = junction(inner, (p for p in group if p not in opposites))
            return junction(word, (*(parts - {part}), shorter))
    return intern(Junction, word, tuple(sorted(parts, key=lambda part: (part.weight, part.key))))


def _subsumed(word: str, parts: frozenset[Cond]) -> Cond | None:
    """A comparison that another one of the same formula makes needless: `n >= 3 and n >= 5`."""
    by_core: dict[Expr, list[Compare]] = {}
    for part in parts:
        if isinstance(part, Compare):
            by_core.setdefault(split_affine(part.size)[1], []).append(part)
    for group in by_core.values():
        for strong, weak in permutations(sorted(group, key=by_key), 2):
            if _entails(strong, weak):
                return weak if word == "and" else strong
    return None


def _entails(strong: Compare, weak: Compare) -> bool:
    """For two comparisons of the same formula with numbers."""
    (sign, _, offset), (weak_sign, _, weak_offset) = map(split_affine, (strong.size, weak.size))
    at_edge = weak_offset - weak_sign * sign * offset  # `weak.size`, where `strong.size` is 0
    if strong.relation == "==":
        return weak.relation != "==" and (at_edge >= 0 if weak.relation == ">=" else at_edge != 0)
    if strong.relation == "!=" or weak.relation == "==":
        return False
    if weak.relation == "!=":
        return at_edge * sign * weak_sign > 0
    return sign == weak_sign and at_edge >= 0


@lru_cache(MEMO_SIZE)
def nonnegative(size: Size) -> Condition:
    if isinstance(size, int):
        return size >= 0
    scale, core, offset = split_affine(size)
    offset //= abs(scale)
    if isinstance(core, Floor) and isinstance(core.divisor, int):
        if scale > 0:
            return nonnegative(core.dividend + offset * core.divisor)
        return nonnegative((offset + 1) * core.divisor - 1 - core.dividend)
    size = (core if scale > 0 else -core) + offset
    assert isinstance(size, Expr)
    if found := _only_piecewise(size):
        atom, slope, cases = found
        if isinstance(atom, piecewise.Extreme):
            return junction("or" if slope * atom.sign > 0 else "and", map(nonnegative, cases))
        if (lifted := _lift(atom, cases, nonnegative)) is not None:
            return lifted
    return intern(Compare, ">=", size)


@lru_cache(MEMO_SIZE)
def zero(size: Size) -> Condition:
    if isinstance(size, int):
        return size == 0
    if isinstance(size, Symbol):
        return intern(Compare, "==", size)
    factors = factorize(size)[1]
    if len(factors) > 1:
        return junction("or", map(zero, factors))
    size = factors[0]
    if split_affine(size)[0] != 1:
        return False  # what varies is a multiple of something that the constant is not
    if found := _only_piecewise(size):
        atom, slope, cases = found
        if isinstance(atom, piecewise.Extreme):
            if any(isinstance(case, int) for case in cases):
                none_beyond = (nonnegative(-slope * atom.sign * case) for case in cases)
                return all_of(junction("or", map(zero, cases)), *none_beyond)
        elif (lifted := _lift(atom, cases, zero)) is not None:
            return lifted
    return intern(Compare, "==", size)


def _only_piecewise(
    size: Expr,
) -> tuple[piecewise.Extreme | piecewise.Choice, int, list[Size]] | None:
    """The one piecewise atom of `size`, its factor, and what `size` is under each option."""
    atoms = [a for a in atoms_of(size) if isinstance(a, piecewise.Extreme | piecewise.Choice)]
    if len(atoms) != 1:
        return None
    slope, rest = split_by(size, atoms[0])
    if not isinstance(slope, int):
        return None
    return atoms[0], slope, [slope * option + rest for option in atoms[0].options]


def _lift(
    atom: piecewise.Choice, cases: list[Size], test: Callable[[Size], Condition]
) -> Condition | None:
    """The test on a choice as a condition without it, where one option settles the test."""
    then, otherwise = map(test, cases)
    if isinstance(then, Cond) and isinstance(otherwise, Cond):
        return None
    return any_of(all_of(atom.condition, then), all_of(negate(atom.condition), otherwise))


# Choices hold conditions and conditions look into choices.
from shapewright.algebra import piecewise, printing  # noqa: E402
