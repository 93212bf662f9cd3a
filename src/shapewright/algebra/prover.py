"""Proofs by cases, for the questions that `Facts` alone leaves open."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations

from shapewright.algebra.conditions import (
    Compare,
    Cond,
    Condition,
    Junction,
    all_of,
    negate,
    parts_of,
)
from shapewright.algebra.division import Floor
from shapewright.algebra.evaluation import subformulas, symbols_of
from shapewright.algebra.facts import Facts
from shapewright.algebra.piecewise import Choice, Extreme
from shapewright.algebra.polynomial import Expr, Size, TooLargeError, atoms_of, split_by

_CASES = 40  # for one question
_MOST_COMBINED = 6
_FEW_JUNCTIONS = 4


class Prover:
    """Proves or refutes conditions by splitting them into cases.

    It answers False where it finds no proof, and to all once it has looked at `budget` cases.
    """

    def __init__(self, facts: Facts, budget: float = float("inf")) -> None:
        self.facts, self._budget, self._cases = facts, budget, 0

    def implies(self, premises: Iterable[Condition], conclusion: Condition) -> bool:
        return self.refutes([*premises, negate(conclusion)])

    def refutes(self, conditions: Iterable[Condition]) -> bool:
        """Whether they cannot all hold.

        >>> from shapewright.algebra import any_of, equal, symbol
        >>> a, b = symbol("a"), symbol("b")
        >>> Prover(Facts()).refutes([any_of(equal(a, 1), equal(a, 5)), equal(a * b, 12), b <= 2])
        True
        """
        self._cases = _CASES
        try:
            return self._refutes(self._without_loose([*conditions]))
        except TooLargeError:
            return False

    def _without_loose(self, conditions: list[Condition]) -> list[Condition]:
        """Alternatives that a size of their own can meet decide next to nothing, and a decoder has
        some for each cache. To go through their cases would use up the budget.
        """
        if sum(isinstance(condition, Junction) for condition in conditions) <= _FEW_JUNCTIONS:
            return conditions
        uses = Counter(size for condition in conditions for size in symbols_of(condition))

        def is_loose(condition: Condition) -> bool:
            if not isinstance(condition, Junction) or condition.word != "or":
                return False
            own = (p for p in condition.parts if any(uses[size] == 1 for size in p.symbols))
            return any(self.facts.reduce(part) is not False for part in own)

        kept = [condition for condition in conditions if not is_loose(condition)]
        return kept if len(kept) == len(conditions) else self._without_loose(kept)

    def _refutes(self, conditions: Iterable[Condition]) -> bool:
        conditions = [*conditions]
        if False in conditions:
            return True
        self._cases, self._budget = self._cases - 1, self._budget - 1
        if min(self._cases, self._budget) < 0:
            return False
        parts = {p for c in conditions if isinstance(c, Cond) for p in parts_of(c, "and")}
        facts, undecided = Facts(self.facts), []
        nonnegative: list[Expr] = []
        settled: dict[Cond, Cond] = {}  # alternatives of which just one is left
        # Facts hold a condition only against earlier ones, so the most telling go first.
        for part in sorted(parts, key=_simplest_first):
            left = facts.reduce(part)
            for form in dict.fromkeys((left, multiplied_out(left, facts))):
                if facts.reduce(form) is False:
                    return True
                facts.assume(form)
                if isinstance(form, Compare) and form.relation == ">=" and len(form.symbols) > 1:
                    nonnegative.append(form.size)
            if isinstance(part, Junction) and isinstance(left, Compare):
                settled[part] = left
            elif isinstance(left, Cond) and (cases := _cases(left)):
                undecided.append((part, cases))
        if any(facts.reduce(size >= 0) is False for size in _combined(nonnegative)):
            return True
        if settled:
            return self._refutes(settled.get(part, part) for part in parts)
        if not undecided:
            return False
        part, cases = min(undecided, key=lambda pair: len(pair[1]))
        return all(self._refutes([*(parts - {part}), *case]) for case in cases)


def tied_to(condition: Condition, others: Sequence[Condition]) -> list[Condition]:
    """Those that share a symbol with it, or with one that does."""
    near = symbols_of(condition)
    near |= symbols_of(*(other for other in others if near & symbols_of(other)))
    return [other for other in others if near & symbols_of(other)]


def _combined(nonnegative: Sequence[Expr]) -> Iterator[Size]:
    """Sums of two of them in which a term cancels, as in Fourier-Motzkin elimination."""
    for a, b in combinations(nonnegative[:_MOST_COMBINED], 2):
        for monomial, factor in a.terms.items():
            if monomial and factor * (other := b.terms.get(monomial, 0)) < 0:
                yield abs(other) * a + abs(factor) * b


def _simplest_first(condition: Cond) -> tuple[bool, bool, bool, int, int, str]:
    relation = condition.relation if isinstance(condition, Compare) else "!="
    return (
        isinstance(condition, Junction),
        any(isinstance(part, Choice | Extreme) for part in subformulas(condition)),
        len(condition.symbols) > 1,
        ("==", ">=", "!=").index(relation),
        condition.weight,
        condition.key,
    )


def _cases(condition: Cond) -> list[tuple[Condition, ...]]:
    """Plainer conditions, of which one group holds wherever this one does."""
    if isinstance(condition, Junction):
        return [(p,) for p in condition.parts] if condition.word == "or" else [condition.parts]
    assert isinstance(condition, Compare)
    for atom in piecewise_atoms(condition.size):
        test = atom.condition if isinstance(atom, Choice) else atom.options[0] >= atom.options[1]
        return [(condition, test), (condition, negate(test))]
    return []


def piecewise_atoms(size: Size) -> Iterator[Choice | Extreme]:
    """Those in the formula, inside divisions too. The outermost come first."""
    for atom in atoms_of(size) if isinstance(size, Expr) else ():
        if isinstance(atom, Floor):
            yield from piecewise_atoms(atom.dividend)
            yield from piecewise_atoms(atom.divisor)
        elif isinstance(atom, Choice | Extreme):
            yield atom
            for option in atom.options:
                yield from piecewise_atoms(option)


def multiplied_out(condition: Condition, facts: Facts) -> Condition:
    """Turns `a//b >= c` into `a >= b*c`, where the formula `b` is positive."""
    if not isinstance(condition, Compare):
        return condition
    for atom in atoms_of(condition.size):
        if isinstance(atom, Floor) and isinstance(atom.divisor, Expr):
            slope, rest = split_by(condition.size, atom)
            if slope in (1, -1) and facts.proves(atom.divisor >= 1):
                least = -slope * rest * atom.divisor  # dividend that makes both sides equal
                bounds = atom.dividend >= least, atom.dividend < least + atom.divisor
                if condition.relation == ">=":
                    return bounds[slope == -1]
                return all_of(*bounds) if condition.relation == "==" else negate(all_of(*bounds))
    return condition
