"""Finds sizes that meet several conditions at once."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from math import inf
from typing import NamedTuple, TypeAlias

from shapewright.algebra.allowed import Allowed
from shapewright.algebra.conditions import Cond, Condition, parts_of
from shapewright.algebra.evaluation import evaluate, substitute_in
from shapewright.algebra.facts import Facts
from shapewright.algebra.polynomial import Symbol
from shapewright.algebra.prover import Prover

Sample: TypeAlias = dict[str, int]
Ends: TypeAlias = tuple[int, int | None]

# Work is counted in evaluations of a condition.
_BUDGET, _SUBSTITUTION, _PROOF = 300_000, 5, 25
_MOST_OF_LAST, _MOST_OF_OTHER = 2000, 40  # values to try for a size that has no upper end
_NEIGHBOURS = 12
_MOST_IN_ORDER, _LARGE_GROUP = 6, 24  # sizes
_FARTHEST = 1 << 40


class Predicate(NamedTuple):
    """A condition and the sizes that decide it, which its computed symbols may hide."""

    condition: Cond
    sizes: frozenset[Symbol]

    @property
    def is_computed(self) -> bool:
        return not self.condition.symbols <= self.sizes

    def allows(self, sample: Mapping[str, int]) -> bool:
        """False only if it is known to fail."""
        try:
            return bool(evaluate(self.condition, sample))
        except (KeyError, ArithmeticError, ValueError):
            return True


def predicates(conditions: Iterable[Cond]) -> list[Predicate]:
    return [Predicate(part, part.symbols) for c in conditions for part in parts_of(c, "and")]


class _UndecidedError(Exception):
    """No sizes were found, and no proof that there are none."""


class Search:
    """The values of each size that some choice of the others, within their ends, goes with.

    >>> from shapewright.algebra import equal, symbol
    >>> a, b = symbol("a"), symbol("b")
    >>> [*Search(predicates([equal(a * b, 12)]), {a: (1, 9), b: (3, None)}).values(a)]
    [1, 2, 3, 4]
    """

    def __init__(self, given: Sequence[Predicate], ends: Mapping[Symbol, Ends]) -> None:
        self._ends, self._groups = ends, tied_groups(given, ends)
        self._group_of = {size: group for group in self._groups for size in group[0]}
        self._aims: Mapping[str, int] = {}
        self._budget = _BUDGET + _SUBSTITUTION * len(given)
        self._facts = Facts().given(
            *(size >= low for size, (low, _) in ends.items()),
            *(size <= high for size, (_, high) in ends.items() if high is not None),
        )
        self.is_exact = True  # until a value is given for want of a proof against it

    def is_possible(self) -> bool:
        return self.sample({}) is not None or not self.is_exact

    def sample(self, aims: Mapping[str, int]) -> Sample | None:
        """A value for each size: near its aim if that will do, and otherwise the least.

        None is a proof that there is none only while `is_exact`.
        """
        self._aims, sample = aims, {}
        try:
            for group in self._groups:
                if (found := self._solve(*group, {})) is None:
                    return None
                sample.update(found)
        except (_UndecidedError, RecursionError):  # each size in a chain of conditions is a level
            self.is_exact = False
            return None
        return sample

    def values(self, size: Symbol) -> Iterator[int]:
        """In order. Sizes that no condition ties to this one are left to `is_possible`."""
        sizes, group = self._group_of[size]
        found: list[Sample] = []
        is_computed = any(constraint.is_computed for constraint in group)

        def attempt(number: int) -> Sample | None:
            # What went with the last value, or a step further, mostly goes with this one.
            for guess in _guesses(found, size.name, number, _NEIGHBOURS if is_computed else 0):
                if self._is_within(guess, sizes) and all(c.allows(guess) for c in group):
                    found[:] = *found[-1:], guess
                    return guess
            try:
                sample = self._with(size, number, sizes, group, {})
            except _UndecidedError:
                self.is_exact = False
                return {}
            found[:] = found if sample is None else (*found[-1:], sample)
            return sample

        allowed, is_solved = self._allowed(size, group)
        if is_solved:
            return allowed.upward()
        if is_computed and not sizes[1:]:
            return (n for n in allowed.upward() if all(c.allows({size.name: n}) for c in group))
        return (number for number, _ in self._scan(allowed, group, attempt, inf))

    def _is_within(self, sample: Sample, sizes: Iterable[Symbol]) -> bool:
        ends = ((sample[size.name], *self._ends[size]) for size in sizes)
        return all(low <= n and (high is None or n <= high) for n, low, high in ends)

    def _allowed(self, size: Symbol, group: Sequence[Predicate]) -> tuple[Allowed, bool]:
        """What its own conditions leave to a size, and whether they are all that there is."""
        low, high = self._ends[size]
        allowed = Allowed(size, low)
        allowed.high = high
        solved = [
            c.condition.symbols == {size} and allowed.narrow(c.condition) is not None for c in group
        ]
        return allowed, all(solved)

    def _solve(
        self, sizes: Sequence[Symbol], group: Sequence[Predicate], sample: Sample, depth: int = 0
    ) -> Sample | None:
        """Extends the sample by these sizes, the one with the fewest values first."""
        own: dict[frozenset[Symbol], list[Predicate]] = defaultdict(list)
        for constraint in group:
            own[constraint.condition.symbols].append(constraint)
        ranked = sizes
        if depth >= _MOST_IN_ORDER and len(sizes) > _LARGE_GROUP:
            # The group falls apart once the sizes that most conditions share have a value.
            uses = Counter(size for predicate in group for size in predicate.sizes)
            ranked = sorted(sizes, key=lambda size: -uses[size])
        options = (self._allowed(size, own[size.symbols])[0] for size in ranked)
        allowed = min(options, key=lambda a: inf if a.end is None else a.end - a.low)
        most = inf if allowed.end is not None else _MOST_OF_OTHER if sizes[1:] else _MOST_OF_LAST
        is_undecided = False

        def attempt(number: int) -> Sample | None:
            nonlocal is_undecided
            self._budget -= len(group) * (_SUBSTITUTION if sizes[1:] else 1)
            if self._budget < 0:
                raise _UndecidedError
            try:
                return self._with(allowed.size, number, sizes, group, sample, depth)
            except _UndecidedError:
                is_undecided = True
                return None

        if (aim := self._aims.get(allowed.size.name)) is not None:
            for number in (*islice(allowed.upward(aim), 1), *islice(allowed.downward(aim - 1), 1)):
                if (near := attempt(number)) is not None:
                    return near
        for _, found in self._scan(allowed, group, attempt, most):
            return found
        if is_undecided:
            raise _UndecidedError
        return None

    def _with(
        self,
        size: Symbol,
        number: int,
        sizes: Sequence[Symbol],
        group: Sequence[Predicate],
        sample: Sample,
        depth: int = 0,
    ) -> Sample | None:
        sample, left = {**sample, size.name: number}, []
        for constraint in group:
            unset = frozenset(s for s in constraint.sizes if s.name not in sample)
            if not unset:
                if not constraint.allows(sample):
                    return None
            elif constraint.is_computed:
                left.append(constraint._replace(sizes=unset))
            elif (condition := substitute_in(constraint.condition, {size: number})) is False:
                return None
            elif condition is not True:
                left += predicates([condition])
        for part in tied_groups(left, [other for other in sizes if other is not size]):
            is_computed = any(constraint.is_computed for constraint in part[1])
            if (found := self._solve(*part, sample if is_computed else {}, depth + 1)) is None:
                return None
            sample.update(found)
        return sample

    def _scan(
        self,
        allowed: Allowed,
        group: Sequence[Predicate],
        attempt: Callable[[int], Sample | None],
        most: float,
    ) -> Iterator[tuple[int, Sample]]:
        """The values at which the attempt succeeds. After misses it skips what a proof can."""
        formulas = [c.condition for c in group if not c.is_computed]
        numbers, misses = allowed.upward(), 0
        while (number := next(numbers, None)) is not None:
            if (sample := attempt(number)) is not None:
                misses = 0
                yield number, sample
                continue
            misses, most = misses + 1, most - 1
            if formulas and misses >= 4 and misses.bit_count() == 1:
                if (start := self._skip(allowed.size, number + 1, formulas)) is None:
                    return
                numbers, misses = allowed.upward(start), misses if start == number + 1 else 0
            if most < 0:
                raise _UndecidedError

    def _skip(self, size: Symbol, start: int, formulas: Sequence[Condition]) -> int | None:
        """A number below which no value from `start` on will do. None if none at all will."""

        def is_excluded(*bounds: Condition) -> bool:
            self._budget -= _PROOF
            return self._budget > 0 and Prover(self._facts).refutes([*formulas, *bounds])

        if is_excluded(size >= start):
            return None
        step = 4
        while step < _FARTHEST and is_excluded(size >= start, size < start + step):
            start, step = start + step, 2 * step
        return start


def _guesses(found: Sequence[Sample], name: str, number: int, reach: int) -> Iterator[Sample]:
    if found:
        first, last = found[0], found[-1]
        yield {**last, name: number}
        if distance := last[name] - first[name]:
            ahead = number - last[name]
            yield {key: n + (n - first[key]) * ahead // distance for key, n in last.items()}
        for step in range(1, reach + 1):
            yield from (
                {**last, name: number, key: last[key] + step} for key in last if key != name
            )


def tied_groups(
    given: Sequence[Predicate], sizes: Iterable[Symbol]
) -> list[tuple[list[Symbol], list[Predicate]]]:
    """The sizes that conditions tie together, each group with its conditions."""
    tied = {size: [size] for size in sizes}
    for constraint in given:
        largest = max((tied[size] for size in constraint.sizes), key=len, default=[])
        for size in constraint.sizes:
            if (other := tied[size]) is not largest:
                largest += other
                tied.update(dict.fromkeys(other, largest))
    groups: dict[Symbol, tuple[list[Symbol], list[Predicate]]] = defaultdict(lambda: ([], []))
    for size, members in tied.items():
        groups[members[0]][0].append(size)
    for constraint in given:
        for size in islice(constraint.sizes, 1):
            groups[tied[size][0]][1].append(constraint)
    return [*groups.values()]
