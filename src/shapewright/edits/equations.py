"""Solves for the numbers that a static export holds in place of sizes."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from shapewright.algebra import Size, Symbol, substitute, symbol, symbols_of
from shapewright.algebra.factoring import exact_quotient
from shapewright.algebra.polynomial import split_by
from shapewright.analysis.steps import Step
from shapewright.edits.factors import Axis, new_of, old_of


class Doubt(NamedTuple):
    """Something that the file does not show, and the convention that would settle it."""

    problem: str
    convention: str


class Guess(NamedTuple):
    size: Size
    doubt: Doubt | None = None


class Equation(NamedTuple):
    left: Size
    right: Size
    step: Step


class Equations:
    """A variable is decided by what consumes it. If nothing does, its own guess holds."""

    def __init__(self, freed: Iterable[Symbol], batch: Symbol | None) -> None:
        self.freed, self.batch = set(freed), batch
        self.equations: list[Equation] = []
        self.doubts: dict[Doubt, None] = {}
        self._old: dict[Symbol, int] = {}
        self._guesses: dict[Symbol, Callable[[], Guess]] = {}
        self._solved: dict[Symbol, Size] = {}
        self._uses: dict[Symbol, list[Equation]] = defaultdict(list)
        self._formulas: dict[Size, dict[Size, None]] = defaultdict(dict)
        self._shapes: set[frozenset[Symbol]] = set()  # the symbols of each tensor
        self._pending: deque[Equation] = deque()

    def variable(self, old: int, guess: Callable[[], Guess]) -> Symbol:
        found = symbol(f"variable{len(self._old)}", is_input=False, low=1)
        self._old[found], self._guesses[found] = old, guess
        return found

    def opaque(self) -> Symbol:
        """A size that changes in a way that no formula follows."""
        found = symbol(f"computed_{len(self.freed)}", is_input=False, low=1)
        self.freed.add(found)
        return found

    def equate(self, left: Size, right: Size, step: Step) -> None:
        if left != right:
            self.equations.append(equation := Equation(left, right, step))
            for found in self._open(left, right):
                self._uses[found].append(equation)

    def note(self, axes: Sequence[Axis]) -> None:
        """Some tensor has these axes."""
        self._shapes.add(symbols_of(*map(new_of, axes)))
        for axis in axes:
            for part in (axis, *((factor,) for factor in axis)):
                if old_of(part) != new_of(part):
                    self._formulas[old_of(part)][new_of(part)] = None

    def doubt(self, doubt: Doubt | None) -> None:
        if doubt:
            self.doubts[doubt] = None

    def value(self, size: Size) -> Size:
        return substitute(size, self._solved)

    def changes(self, size: Size) -> bool:
        return not self.freed.isdisjoint(symbols_of(self.value(size)))

    def changing(self, old: Size) -> list[Size]:
        """What the sizes that were `old` and that change have become, the earliest first."""
        values = dict.fromkeys(map(self.value, self._formulas.get(old, ())))
        return [size for size in values if self.changes(size) and not self._open(size)]

    def solve(self) -> None:
        self._pending += self.equations
        self._propagate(is_proven=True)
        for variable in self._guesses:
            if variable not in self._solved:
                size, doubt = self._guess(variable)
                self._assign(variable, size, doubt)
                self._propagate(is_proven=doubt is not None)

    def _guess(self, variable: Symbol) -> Guess:
        """Where samples stand alone, no tensor has the batch twice."""
        guess = self._guesses[variable]()
        if self.batch in symbols_of(guess.size) and any(
            {variable, self.batch} <= symbols_of(*map(self.value, shape)) for shape in self._shapes
        ):
            return Guess(self._old[variable])
        return guess

    def _open(self, *sizes: Size) -> list[Symbol]:
        found = (s for s in symbols_of(*sizes) if s in self._old and s not in self._solved)
        return sorted(found, key=lambda variable: variable.name)

    def _assign(self, variable: Symbol, size: Size, doubt: Doubt | None = None) -> None:
        self._solved[variable] = size
        self._pending += self._uses[variable]
        self.doubt(doubt)

    def _propagate(self, *, is_proven: bool) -> None:
        while self._pending:
            left, right, step = self._pending.popleft()
            left, right = self.value(left), self.value(right)
            sides = sorted((left, right), key=lambda side: bool(self._open(side)))
            is_held = not self._open(sides[0]) and not self.changes(sides[0])
            for variable, size in self._decided(left, right):
                old, found = self._old[variable], Guess(size)
                if is_held and size != old:
                    # A crop or a pad could hide any constant that was made for the old size.
                    doubt = Doubt(
                        f"{step} needs a size of {sides[0]}, which may be fixed or the traced one",
                        f"what reaches {step} is cut or padded to {sides[0]}",
                    )
                    found = Guess(size, doubt) if self._guess(variable).doubt else Guess(old)
                elif not is_proven and size == old and (own := self._guess(variable)).doubt:
                    found = own  # a harmless guess must not settle, unseen, one that is in doubt
                self._assign(variable, *found)

    def _decided(self, left: Size, right: Size) -> list[tuple[Symbol, Size]]:
        difference = left - right
        variables = self._open(difference)
        if not variables or isinstance(difference, int):
            return []
        # Sizes that make up a fixed total stay. In a difference they may grow together.
        is_total = len({n > 0 for monomial, n in difference.terms.items() if monomial}) == 1
        is_one_sided = not (self._open(left) and self._open(right))
        if is_total and is_one_sided and not self.changes(difference):
            return [(variable, self._old[variable]) for variable in variables]
        slope, rest = split_by(difference, variables[0])
        if variables[1:] or slope == 0 or self._open(slope, rest):
            return []
        size = exact_quotient(-rest, slope)
        if size is None:  # the sizes must divide, which becomes a condition of the new model
            size = -rest // slope if isinstance(slope, int) else self._old[variables[0]]
        return [(variables[0], size)]
