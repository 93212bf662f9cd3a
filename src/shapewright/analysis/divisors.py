"""The conditions that keep a divisor from being 0.

A formula means nothing where it divides by 0, so it cannot stand in for such a condition, although
a proof by its bounds may say so.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from shapewright.algebra import Condition, Expr, Facts, Size, symbols_of, unequal
from shapewright.algebra.conditions import Compare, Junction
from shapewright.algebra.division import Floor
from shapewright.algebra.piecewise import Choice, Extreme
from shapewright.algebra.polynomial import atoms_of
from shapewright.graph.records import Requirement


def missing_guards(
    stated: Sequence[Condition], requirements: Sequence[Requirement], facts: Facts
) -> list[Requirement]:
    """The requirements that rule out a divisor of 0, where the stated conditions do not."""
    divisors = {divisor for r in requirements for divisor in _divisors(r.condition)}
    if not divisors or False in stated:
        return []
    known = facts.given(*(condition for condition in stated if not _divides(condition)))
    missing = []
    for requirement in requirements:
        own = requirement.condition
        if _divides(own) or not all(found.is_input for found in symbols_of(own)):
            continue
        alone = facts.given(own)
        guarded = (d for d in divisors if symbols_of(own) <= d.symbols)
        if not known.proves(own) and any(
            alone.proves(unequal(factor, 0)) and not known.proves(unequal(factor, 0))
            for divisor in guarded
            for factor in (divisor, *atoms_of(divisor))
        ):
            missing.append(requirement)
    return missing


def _divides(condition: Condition) -> bool:
    return next(_divisors(condition), None) is not None


def _divisors(formula: Size | Condition) -> Iterator[Expr]:
    """Those that are no plain numbers."""
    parts: Sequence[Size | Condition] = ()
    if isinstance(formula, Junction):
        parts = formula.parts
    elif isinstance(formula, Compare):
        parts = (formula.size,)
    elif isinstance(formula, Floor):
        parts = (formula.dividend, formula.divisor)
        if isinstance(formula.divisor, Expr):
            yield formula.divisor
    elif isinstance(formula, Choice):
        parts = (formula.condition, *formula.options)
    elif isinstance(formula, Extreme):
        parts = formula.options
    elif isinstance(formula, Expr):
        parts = [atom for atom in atoms_of(formula) if atom is not formula]
    for part in parts:
        yield from _divisors(part)
