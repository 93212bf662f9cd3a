"""Rewrites conditions on several sizes as few and short ones that say the same."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import permutations, product
from math import prod
from typing import TypeAlias

from shapewright.algebra.allowed import Allowed
from shapewright.algebra.conditions import (
    Compare,
    Cond,
    Condition,
    Junction,
    all_of,
    any_of,
    implies,
    junction,
    negate,
    parts_of,
)
from shapewright.algebra.evaluation import subformulas, symbols_of
from shapewright.algebra.facts import Facts
from shapewright.algebra.piecewise import Choice
from shapewright.algebra.polynomial import Symbol, TooLargeError, split_affine
from shapewright.algebra.prover import Prover, multiplied_out, piecewise_atoms, tied_to

_MOST_CLAUSES = 16  # from one condition
_MOST_CHOICES = 4  # within each other
_BUDGET = 600  # cases, for one set of conditions

Clause: TypeAlias = tuple[int, Condition]  # with the index of the condition that it comes from


def shortest(conditions: Sequence[Condition], facts: Facts) -> list[Clause]:
    """Conditions that hold just where all of these do, of which none implies another."""
    whole = [(at, readable(condition, facts)) for at, condition in enumerate(conditions)]
    split = [(at, c) for at, condition in whole for c in _clauses(condition, facts)]
    forms = [whole] if split == whole else [split, whole]
    return min((_pruned(form, facts) for form in forms), key=_length)


def _length(clauses: Sequence[Clause]) -> int:
    """In print. A choice inside a comparison reads worse than its length says."""
    conditions = [condition for _, condition in clauses]
    choices = sum(isinstance(part, Choice) for part in subformulas(*conditions))
    return sum(len(str(condition)) for condition in conditions) + 20 * choices


def readable(condition: Condition, facts: Facts) -> Condition:
    """With comparisons solved for their size: `n//16 == 0` becomes `n <= 15`."""
    if isinstance(condition, Junction):
        return junction(condition.word, (readable(part, facts) for part in condition.parts))
    condition = multiplied_out(condition, facts)
    if not isinstance(condition, Compare) or isinstance(split_affine(condition.size)[1], Symbol):
        return condition
    size, *others = condition.symbols
    if others or not size.is_input:
        return condition
    allowed = Allowed(size, int(facts.bounds(size)[0]))
    solved = None if allowed.narrow(condition) is None else allowed.described()
    plain = condition if solved is None else all_of(*solved.values())
    return min(plain, condition, key=lambda form: _length([(0, form)]))


def _clauses(condition: Condition, facts: Facts) -> list[Condition]:
    """Its conjunctive normal form, without choices; or itself, if that is too long."""
    try:
        return _distributed(readable(_without_choices(condition, facts, _MOST_CHOICES), facts))
    except TooLargeError:
        return [condition]


def _without_choices(condition: Condition, facts: Facts, depth: int) -> Condition:
    if isinstance(condition, Junction):
        parts = (_without_choices(part, facts, depth) for part in condition.parts)
        return junction(condition.word, parts)
    atoms = piecewise_atoms(condition.size) if isinstance(condition, Compare) and depth else ()
    test = next((atom.condition for atom in atoms if isinstance(atom, Choice)), None)
    if test is None:
        return condition
    sides = []
    for case in (test, negate(test)):
        known = facts.given(case)
        sides.append(implies(case, _without_choices(known.reduce(condition), known, depth - 1)))
    return all_of(*sides)


def _distributed(condition: Condition) -> list[Condition]:
    if not isinstance(condition, Junction):
        return [condition]
    parts = [_distributed(part) for part in condition.parts]
    if (sum if condition.word == "and" else prod)(map(len, parts)) > _MOST_CLAUSES:
        raise TooLargeError
    if condition.word == "and":
        return [clause for part in parts for clause in part]
    return [any_of(*picked) for picked in product(*parts)]


def _pruned(clauses: Sequence[Clause], facts: Facts) -> list[Clause]:
    """Without the clauses that the others imply, and the alternatives that never decide."""
    prover, kept = Prover(facts, _BUDGET), [clause for _, clause in clauses]

    def neighbours(at: int) -> list[Condition]:
        return tied_to(kept[at], [*kept[:at], *kept[at + 1 :]])

    def drop_implied() -> None:
        for at in sorted(range(len(kept)), key=lambda at: (-len(str(kept[at])), -at)):
            if kept[at] is not True and prover.implies(neighbours(at), kept[at]):
                kept[at] = True

    # One that implies two others stays, although those two may imply it too.
    for at, other in permutations(range(len(kept)), 2):
        is_rival = isinstance(kept[other], Junction) and symbols_of(kept[at]) == symbols_of(
            kept[other]
        )
        if (
            is_rival
            and prover.implies([kept[other]], kept[at])
            and not prover.implies([kept[at]], kept[other])
        ):
            kept[at] = True
    drop_implied()
    before = [*kept]
    for at, clause in enumerate(before):
        parts = [*parts_of(clause, "or")] if isinstance(clause, Cond) else []
        for part in parts[::-1] if parts[1:] else ():
            rest = any_of(*(other for other in parts if other is not part))
            if prover.implies([*neighbours(at), part], rest):
                parts.remove(part)
                kept[at] = rest
    if kept != before:
        drop_implied()
    return [(at, c) for (at, _), c in zip(clauses, kept, strict=True) if c is not True]
