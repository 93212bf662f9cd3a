"""Walks over a formula: to list its parts, or to put numbers or formulas in place of symbols."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from math import prod

from shapewright.algebra.conditions import Compare, Cond, Condition, Junction, compare, junction
from shapewright.algebra.division import Floor
from shapewright.algebra.piecewise import Choice, Extreme, choice, extreme
from shapewright.algebra.polynomial import Atom, Expr, Size, Symbol, atoms_of, product, total

RELATIONS: dict[str, Callable[[int], bool]] = {
    ">=": (0).__le__,
    "==": (0).__eq__,
    "!=": (0).__ne__,
}


def symbols_of(*formulas: object) -> frozenset[Symbol]:
    """The symbols in any of these sizes and conditions."""
    return frozenset().union(*(f.symbols for f in formulas if isinstance(f, Expr | Cond)))


def subformulas(*formulas: Size | Condition) -> Iterator[Expr | Cond]:
    """These sizes and conditions and all those in them, without the numbers."""
    pending = [*formulas]
    while pending:
        if isinstance(formula := pending.pop(), int):
            continue
        yield formula
        if isinstance(formula, Junction):
            pending += formula.parts
        elif isinstance(formula, Compare):
            pending.append(formula.size)
        elif isinstance(formula, Floor):
            pending += formula.dividend, formula.divisor
        elif isinstance(formula, Extreme):
            pending += formula.options
        elif isinstance(formula, Choice):
            pending += formula.condition, *formula.options
        elif isinstance(formula, Expr) and not isinstance(formula, Atom):
            pending += atoms_of(formula)


def has_choice(formula: Size | Condition) -> bool:
    return any(isinstance(part, Choice) for part in subformulas(formula))


def has_division(formula: Size | Condition) -> bool:
    return any(isinstance(part, Floor) for part in subformulas(formula))


def has_or(formula: Size | Condition) -> bool:
    return any(isinstance(part, Junction) and part.word == "or" for part in subformulas(formula))


def evaluate(formula: Size | Condition, sizes: Mapping[str, int]) -> int:
    """The value at these sizes. A missing one raises KeyError with its name."""
    if isinstance(formula, int):
        return formula
    if isinstance(formula, Symbol):
        if formula.compute and formula.name not in sizes:
            return formula.compute(sizes)
        return sizes[formula.name]
    if isinstance(formula, Floor):
        divisor = evaluate(formula.divisor, sizes)
        return divisor and evaluate(formula.dividend, sizes) // divisor  # as in `substitute`
    if isinstance(formula, Extreme):
        return (max if formula.sign > 0 else min)(evaluate(o, sizes) for o in formula.options)
    if isinstance(formula, Choice):
        return evaluate(formula.options[not evaluate(formula.condition, sizes)], sizes)
    if isinstance(formula, Expr):
        return sum(
            factor * prod(evaluate(atom, sizes) for atom in monomial)
            for monomial, factor in formula.terms.items()
        )
    if isinstance(formula, Compare):
        return RELATIONS[formula.relation](evaluate(formula.size, sizes))
    assert isinstance(formula, Junction)
    return (all if formula.word == "and" else any)(evaluate(p, sizes) for p in formula.parts)


def map_atoms(size: Expr, replace: Callable[[Atom], Size]) -> Size:
    """The polynomial with each of its own atoms replaced."""
    new = {atom: replace(atom) for monomial in size.terms for atom in monomial}
    if all(old is replacement for old, replacement in new.items()):
        return size
    return total(factor * product(map(new.__getitem__, m)) for m, factor in size.terms.items())


def substitute(size: Size, values: Mapping[Symbol, Size]) -> Size:
    if isinstance(size, int) or values.keys().isdisjoint(size.symbols):
        return size
    if isinstance(size, Symbol):
        return values[size]
    if isinstance(size, Floor):
        divisor = substitute(size.divisor, values)
        # A division by 0 never runs, so any value will do.
        return 0 if divisor == 0 else substitute(size.dividend, values) // divisor
    if isinstance(size, Extreme):
        return extreme(size.sign, tuple(substitute(option, values) for option in size.options))
    if isinstance(size, Choice):
        then, otherwise = (substitute(option, values) for option in size.options)
        return choice(substitute_in(size.condition, values), then, otherwise)
    return map_atoms(size, lambda atom: substitute(atom, values))


def substitute_in(condition: Condition, values: Mapping[Symbol, Size]) -> Condition:
    if isinstance(condition, Compare):
        return compare(condition.relation, substitute(condition.size, values))
    if isinstance(condition, Junction):
        return junction(condition.word, (substitute_in(part, values) for part in condition.parts))
    return condition


def weaken(condition: Condition, hidden: Callable[[Symbol], bool]) -> Condition:
    """A consequence of `condition` that holds whatever the hidden symbols are."""
    if isinstance(condition, bool) or not any(map(hidden, condition.symbols)):
        return condition
    if isinstance(condition, Junction):
        return junction(condition.word, (weaken(part, hidden) for part in condition.parts))
    assert isinstance(condition, Compare)
    if condition.relation == "!=":
        return True
    sides = (condition.size,) if condition.relation == ">=" else (condition.size, -condition.size)
    return junction("and", (_at_most_favourable(side, hidden) for side in sides))


def _at_most_favourable(size: Size, hidden: Callable[[Symbol], bool]) -> Condition:
    """`size >= 0` with each hidden symbol at the bound that makes `size` largest."""
    for _ in range(8):  # a bound may hold hidden symbols in its turn
        if isinstance(size, int) or not any(map(hidden, size.symbols)):
            return size >= 0
        parts: list[Size] = []
        for monomial, factor in size.terms.items():
            if not any(map(hidden, symbols_of(*monomial))):
                parts.append(factor * product(monomial))
            elif len(monomial) == 1 and isinstance(atom := monomial[0], Symbol):
                bound = atom.high if factor > 0 else atom.low
                if bound is None:
                    return True
                parts.append(factor * bound)
            else:
                return True
        size = total(parts)
    return True
