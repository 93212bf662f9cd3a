"""What is known to hold in one region of a model, and the simplifications that follow."""

from __future__ import annotations

from collections.abc import MutableMapping
from math import gcd, inf, lcm

from shapewright.algebra.bounds import Bounds, Range
from shapewright.algebra.conditions import (
    Compare,
    Cond,
    Condition,
    Junction,
    compare,
    equal,
    junction,
    negate,
    parts_of,
)
from shapewright.algebra.division import Floor
from shapewright.algebra.evaluation import map_atoms, symbols_of
from shapewright.algebra.factoring import exact_quotient
from shapewright.algebra.forks import forked
from shapewright.algebra.periodic import SizeSet, eventual_form, sizes_between, solve
from shapewright.algebra.piecewise import Choice, Extreme, choice, extreme
from shapewright.algebra.polynomial import (
    Atom,
    Expr,
    Size,
    Symbol,
    atoms_of,
    latest,
    product,
    split_affine,
    split_by,
    total,
)

_MOST_COMPARED = 8  # options of a min or max, each of which is held against all others
_SOLVE_LIMIT = 1100  # sizes to try for one question; more would show in the start-up time
_PLAIN_WEIGHT = 5  # that of (n + 1)//2
_RECENT = 6  # related facts to try for one question


class Facts:
    """A growing set of conditions that hold. Every answer is valid wherever they do.

    >>> from shapewright.algebra import symbol
    >>> n = symbol("n")
    >>> even = Facts().given(equal(n % 2, 0), n >= 1)
    >>> even.simplify(2 * ((n + 1) // 2)), even.proves(n >= 2), even.proves(n >= 3)
    (n, True, False)
    """

    __slots__ = ("_allowed", "_bounds", "_memo", "_related", "_residues", "_rewrites", "_truths")

    def __init__(self, parent: Facts | None = None) -> None:
        self._bounds: Bounds = Bounds({})
        self._rewrites: MutableMapping[Atom, Size] = {}
        self._residues: MutableMapping[Expr, tuple[int, int]] = {}
        self._allowed: MutableMapping[Symbol, SizeSet] = {}
        self._related: MutableMapping[Symbol, tuple[Cond, ...]] = {}
        self._truths: MutableMapping[Cond, None] = {}
        if parent:
            parent._bounds.known, self._bounds.known = forked(parent._bounds.known)
            parent._rewrites, self._rewrites = forked(parent._rewrites)
            parent._residues, self._residues = forked(parent._residues)
            parent._allowed, self._allowed = forked(parent._allowed)
            parent._related, self._related = forked(parent._related)
            parent._truths, self._truths = forked(parent._truths)
        self._memo: dict[Expr | Cond, Size | Condition] = {}

    def given(self, *conditions: Condition) -> Facts:
        """A copy in which these hold too."""
        child = Facts(self)
        for condition in conditions:
            child.assume(condition)
        return child

    def with_value(self, found: Symbol, value: int) -> Facts:
        """As `given`, for a symbol that these facts ignore."""
        child = Facts(self)
        child._rewrites[found] = value
        child._bounds.narrow(found, value, value)
        return child

    def ignores(self, found: Symbol) -> bool:
        """Whether nothing here narrows the symbol, or ties it to another."""
        return not (
            found in self._related or found in self._rewrites or found in self._bounds.known
        )

    def bounds(self, size: Size) -> Range:
        return self._bounds.of(self.simplify(size))

    def quotient(self, dividend: Size, divisor: Size) -> Size | None:
        """None unless the division is proven to leave no remainder."""
        found = exact_quotient(dividend, divisor)
        if found is not None or divisor == 0:
            return found
        found = self.simplify(dividend // divisor)
        return found if self.proves(equal(found * divisor, dividend)) else None

    def proves(self, condition: Condition) -> bool:
        return self.reduce(condition) is True

    def simplify(self, size: Size) -> Size:
        if isinstance(size, int):
            return size
        found = self._memo.get(size)
        if found is None:
            self._memo[size] = size  # ends a cycle of rewrites
            found = (
                self._simplify_atom(size) if isinstance(size, Atom) else self._simplify_sum(size)
            )
            low, high = self._bounds.of(found)
            found = self._memo[size] = int(low) if low == high else self._refit(found)
        return found  # type: ignore[return-value]

    def reduce(self, condition: Condition) -> Condition:
        """True, False, or what is left to be decided of the condition."""
        if isinstance(condition, bool):
            return condition
        found = self._memo.get(condition)
        if found is None:
            self._memo[condition] = condition
            found = self._memo[condition] = self._reduce(condition)
        return found  # type: ignore[return-value]

    def assume(self, condition: Condition) -> None:
        """Learn a condition. One that is false teaches nothing: the caller has to notice."""
        condition = self.reduce(condition)
        if isinstance(condition, bool):
            return
        if isinstance(condition, Junction) and condition.word == "and":
            for part in condition.parts:
                self.assume(part)
            return
        self._truths[condition] = None
        self._learn_allowed(condition)
        follow = self._learn_comparison(condition) if isinstance(condition, Compare) else ()
        if isinstance(condition, Junction) or len(condition.symbols) > 1:
            for found in condition.symbols:
                self._related[found] = (*self._related.get(found, ())[1 - _RECENT :], condition)
        self._memo = {}
        for consequence in follow:
            self.assume(consequence)

    def _refit(self, size: Size) -> Size:
        """Turns `n - n//2` into `(n + 1)//2`, and drops cases that only excluded sizes need."""
        if isinstance(size, int) or len(size.symbols) > 1 or size.weight <= _PLAIN_WEIGHT:
            return size
        plain = eventual_form(size, _SOLVE_LIMIT)
        if plain is None or _weight(plain) >= size.weight:
            return size
        same = compare("==", size - plain)
        return plain if same is True or (isinstance(same, Cond) and self._by_trial(same)) else size

    def _simplify_atom(self, atom: Atom) -> Size:
        if atom in self._rewrites:
            return self.simplify(self._rewrites[atom])
        result: Size = atom
        if isinstance(atom, Floor):
            dividend, divisor = self.simplify(atom.dividend), self.simplify(atom.divisor)
            if isinstance(divisor, int) and divisor > 0:
                modulus, remainder = self._residue(dividend)
                result = (dividend - remainder % gcd(modulus, divisor)) // divisor
            elif divisor != 0:
                result = dividend // divisor
        elif isinstance(atom, Extreme):
            options = [self.simplify(option) for option in atom.options]
            compared = options if len(options) <= _MOST_COMPARED else []
            for option in sorted(compared, key=_weight, reverse=True):
                options.remove(option)
                if not any(self.proves((other - option) * atom.sign >= 0) for other in options):
                    options.append(option)
            result = extreme(atom.sign, tuple(options))
        elif isinstance(atom, Choice):
            result = choice(self.reduce(atom.condition), *map(self.simplify, atom.options))
        return result if result is atom else self.simplify(result)

    def _simplify_sum(self, size: Expr) -> Size:
        result = map_atoms(size, self.simplify)
        if isinstance(result, int) or not self._residues:
            return result
        return total(self._absorb(monomial, factor) for monomial, factor in result.terms.items())

    def _absorb(self, monomial: tuple[Atom, ...], factor: int) -> Size:
        """Turns `4*(n//8)` into `n//2` where 8 is known to divide `n`."""
        atoms: list[Size] = list(monomial)
        for at, atom in enumerate(monomial):
            if isinstance(atom, Floor) and isinstance(divisor := atom.divisor, int):
                modulus, remainder = self._residue(atom.dividend)
                common = gcd(factor, divisor)
                # In a product of several, only a whole divisor belongs to one atom for sure.
                fits = common == divisor or len(monomial) == 1
                if fits and modulus % divisor == 0 == remainder % divisor:
                    factor //= common
                    atoms[at] = atom.dividend // (divisor // common)
        return factor * product(atoms)

    def _residue(self, size: Size) -> tuple[int, int]:
        """A modulus, and the remainder that `size` is known to leave."""
        if isinstance(size, int):
            return 1, 0
        scale, core, offset = split_affine(size)
        modulus, remainder = self._residues.get(core, (1, 0))
        return abs(scale) * modulus, scale * remainder + offset

    def _reduce(self, condition: Cond) -> Condition:
        if condition in self._truths:
            return True
        if isinstance(condition, Junction):
            result = junction(condition.word, map(self.reduce, condition.parts))
        else:
            assert isinstance(condition, Compare)
            result = compare(condition.relation, self.simplify(condition.size))
        if result is not condition:
            return self.reduce(result)
        if negate(condition) in self._truths:
            return False
        decided = self._compare(condition) if isinstance(condition, Compare) else None
        if decided is None:
            decided = self._by_trial(condition)
        if decided is None and isinstance(condition, Junction) and condition.word == "or":
            parts = set(condition.parts)
            if any(parts.issuperset(parts_of(fact, "or")) for fact in self._related_to(condition)):
                return True
        return condition if decided is None else decided

    def _related_to(self, condition: Cond) -> list[Cond]:
        found = {fact for s in condition.symbols for fact in self._related.get(s, ())}
        return sorted(found, key=lambda fact: (fact.weight, fact.key))[: 2 * _RECENT]

    def _compare(self, condition: Compare) -> bool | None:
        size = condition.size
        low, high = self._bounds.of(size)
        if low < 0 <= high or (condition.relation != ">=" and low <= 0 <= high):
            for fact in self._related_to(condition):
                if isinstance(fact, Compare) and fact.relation == ">=":
                    low = max(low, self._bounds.of(size - fact.size)[0])
                    high = min(high, self._bounds.of(size + fact.size)[1])
        if condition.relation == ">=":
            return True if low >= 0 else False if high < 0 else None
        modulus, remainder = self._residue(size)
        if low > 0 or high < 0 or remainder % modulus:
            return condition.relation == "!="
        return condition.relation == "==" if low == high else None

    def _by_trial(self, condition: Cond) -> bool | None:
        """Decides a condition on one size by the exact sets of sizes."""
        found, *others = condition.symbols
        if others or (found not in self._allowed and _is_plain(condition)):
            return None
        allowed, satisfying = self._allowed_sizes(found), solve(condition, _SOLVE_LIMIT)
        if allowed is None or satisfying is None:
            return None
        if not allowed.intersect(satisfying).bits:
            return False
        return None if allowed.intersect(satisfying.complement()).bits else True

    def _allowed_sizes(self, found: Symbol) -> SizeSet | None:
        low, high = self._bounds.of(found)
        if not 0 <= low <= min(high, 1 << 16):
            return None
        allowed = sizes_between(int(low), int(high) if high <= 1 << 16 else None)
        return allowed.intersect(self._allowed[found]) if found in self._allowed else allowed

    def _learn_allowed(self, condition: Cond) -> None:
        found, *others = condition.symbols
        if others or (found not in self._allowed and _is_plain(condition)):
            return
        allowed, satisfying = self._allowed_sizes(found), solve(condition, _SOLVE_LIMIT)
        if allowed is None or satisfying is None:
            return
        allowed = allowed.intersect(satisfying).simplest()
        members = list(allowed.members_below(allowed.start + 2 * allowed.period))
        if not members or allowed.period > _SOLVE_LIMIT * 4:
            return
        self._allowed[found] = allowed
        self._bounds.narrow(found, members[0], members[-1] if allowed.is_finite else inf)
        self._learn_residue(found, gcd(*(size - members[0] for size in members)), members[0])

    def _learn_residue(self, core: Expr, modulus: int, remainder: int) -> None:
        old_modulus, old_remainder = self._residues.get(core, (1, 0))
        if modulus > 1 and old_modulus % modulus:
            if remainder % modulus == 0 == old_remainder:
                modulus = lcm(modulus, old_modulus)
            self._residues[core] = modulus, remainder % modulus

    def _learn_comparison(self, condition: Compare) -> list[Condition]:
        """Records it, and gives what follows."""
        size = condition.size
        if condition.relation == ">=":
            self._bounds.narrow(size, 0, inf)
            atoms = next(iter(size.terms))
            if size.terms == {atoms: 1, (): -1} and len(atoms) > 1:  # a product is not 0
                return [compare("!=", atom) for atom in atoms]
            return []
        if condition.relation == "!=":
            low, high = self._bounds.of(size)
            return [size >= 1] if low == 0 else [size <= -1] if high == 0 else []
        follow = self._learn_equation(size)
        self._bounds.narrow(size, 0, 0)
        return follow

    def _learn_equation(self, size: Expr) -> list[Condition]:
        solved: list[tuple[Atom, Size]] = []
        for atom in atoms_of(size):
            slope, rest = split_by(size, atom)
            if isinstance(atom, Floor) and isinstance(atom.divisor, int) and rest != 0:
                sign = 1 if slope == -atom.divisor else -1
                remainder = atom.dividend - sign * rest
                if slope == -sign * atom.divisor and isinstance(remainder, int):
                    assert isinstance(atom.dividend, Expr)
                    scale, core, offset = split_affine(atom.dividend)
                    if scale == 1:
                        self._learn_residue(core, atom.divisor, remainder - offset)
                    return []
            if slope in (1, -1) and atom not in self._rewrites and _may_replace(atom, rest):
                solved.append((atom, -slope * rest))
        if not solved:
            return []
        atom, value = max(solved, key=lambda pair: _preference(*pair))
        low, high = self._bounds.of(atom)
        self._rewrites[atom] = value
        if isinstance(value, Expr):
            self._bounds.narrow(value, low, high)
        return list(self._related.get(atom, ())) if isinstance(atom, Symbol) else []


def _weight(size: Size) -> int:
    return 0 if isinstance(size, int) else size.weight


def _is_plain(condition: Cond) -> bool:
    """Whether it compares a symbol with a number, so that bounds say all there is to say."""
    return isinstance(condition, Compare) and isinstance(split_affine(condition.size)[1], Symbol)


def _may_replace(atom: Atom, value: Size) -> bool:
    """A formula must not come to depend on itself, nor on a later unknown."""
    symbols = symbols_of(value)
    if isinstance(atom, Symbol) and atom in symbols:
        return False
    if isinstance(atom, Floor) and _weight(value) > atom.weight + _PLAIN_WEIGHT - 2:
        return False
    return all(found.is_input or found.order <= latest(atom) for found in symbols)


def _preference(atom: Atom, value: Size) -> tuple[bool, bool, bool, int, int]:
    """Unknowns go first, then what equals a plain sum, as `total` in `total == past + new`."""
    unknown = not all(found.is_input for found in atom.symbols)
    is_sum = isinstance(value, int) or all(f > 0 for m, f in value.terms.items() if m)
    return unknown, is_sum, isinstance(atom, Symbol), atom.weight, latest(atom)
