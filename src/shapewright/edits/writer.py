"""Adds nodes to a graph, such as those that compute a formula when the model runs."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from functools import partial, reduce
from itertools import groupby
from typing import Literal, TypeAlias

from shapewright.algebra import Cond, Expr, Facts, Size, maximum, minimum, product
from shapewright.algebra.conditions import Compare, Junction
from shapewright.algebra.division import Floor
from shapewright.algebra.factoring import factorize
from shapewright.algebra.piecewise import Choice, Extreme
from shapewright.algebra.polynomial import Atom
from shapewright.errors import ModelError
from shapewright.graph.nodes import Node

Arithmetic: TypeAlias = Literal["+", "*", "//", "min", "max"]


class Writer(ABC):
    """Tensors go by their names. A size is a vector of one integer."""

    def __init__(self, facts: Facts, outer: Writer | None = None) -> None:
        self.facts, self.outer = facts, outer
        self._axes: dict[Size, tuple[str, int]] = {}
        self._sizes: dict[Size, str] = {}

    @abstractmethod
    def numbers(self, values: Sequence[int]) -> str: ...
    @abstractmethod
    def measure(self, x: str, axis: int) -> str: ...
    @abstractmethod
    def calculate(self, operation: Arithmetic, a: str, b: str) -> str:
        """`//` is asked only of a dividend that is not negative."""

    @abstractmethod
    def joined(self, vectors: Sequence[str]) -> str: ...
    @abstractmethod
    def reshape(self, x: str, dims: Sequence[Size]) -> str: ...
    @abstractmethod
    def transpose(self, x: str, order: Sequence[int]) -> str: ...
    @abstractmethod
    def tile(self, x: str, repeats: Sequence[Size]) -> str: ...
    @abstractmethod
    def feed(self, node: Node, at: int, name: str) -> None:
        """Gives a node another input."""

    def offer(self, x: str, dims: Iterable[Size | None] | None) -> None:
        """From here on, these sizes may be read off this tensor."""
        for axis, size in enumerate(dims or ()):
            if isinstance(size, Expr) and self._holder(size) is None:
                self._axes[size] = x, axis

    def _holder(self, size: Size) -> tuple[str, int] | None:
        return self._axes.get(size) or (self.outer._holder(size) if self.outer else None)

    def vector(self, sizes: Sequence[Size]) -> str:
        parts: list[str] = []
        for _, group in groupby(sizes, lambda size: isinstance(size, int)):
            own = list(group)
            numbers = [size for size in own if isinstance(size, int)]
            parts += [self.numbers(numbers)] if numbers else map(self.size, own)
        if not parts:
            return self.numbers([])
        return self.joined(parts) if len(parts) > 1 else parts[0]

    def target(self, dims: Sequence[Size]) -> str:
        """The target of a reshape whose dims hold all the elements, whatever the sizes."""
        free = [size for size in dims if not isinstance(size, int)]
        is_plain = len(free) == 1 and 0 not in dims
        return self.vector([-1 if is_plain and size == free[0] else size for size in dims])

    def size(self, size: Size) -> str:
        if isinstance(size, int):
            return self.numbers([size])
        if size not in self._sizes:
            holder = self._holder(size)
            self._sizes[size] = self.measure(*holder) if holder else self._computed(size)
        return self._sizes[size]

    def _computed(self, size: Expr) -> str:
        if isinstance(size, Floor):
            return self._quotient(size.dividend, size.divisor)
        if isinstance(size, Extreme):
            return self._combined("max" if size.sign > 0 else "min", size.options)
        if isinstance(size, Choice):
            then, otherwise = size.options
            change = self._combined("*", [_flag(size.condition), then - otherwise])
            return self.calculate("+", self.size(otherwise), change)
        if isinstance(size, Atom):
            raise ModelError(f"The edit needs the size {size}, which no earlier tensor has.")
        number, factors = factorize(size)
        if number != 1 or factors[1:]:
            return self._combined("*", [*factors] if number == 1 else [*factors, number])
        offset = size.terms.get((), 0)
        terms = [factor * product(monomial) for monomial, factor in size.terms.items()]
        return self._combined("+", [size - offset, offset] if offset else terms)

    def _combined(self, operation: Arithmetic, sizes: Sequence[Size]) -> str:
        return reduce(partial(self.calculate, operation), map(self.size, sizes))

    def _quotient(self, dividend: Size, divisor: Size) -> str:
        """Runtimes round towards 0, so a dividend that may be negative is raised first."""
        if self.facts.proves(dividend >= 0):
            return self._combined("//", [dividend, divisor])
        lift = maximum(-dividend, 0)
        raised = self.calculate("+", self.size(dividend), self._combined("*", [lift, divisor]))
        return self.calculate(
            "+", self.calculate("//", raised, self.size(divisor)), self.size(-lift)
        )


def _flag(condition: Cond) -> Size:
    """1 where the condition holds and otherwise 0, without a choice."""
    if isinstance(condition, Junction):
        return (minimum if condition.word == "and" else maximum)(*map(_flag, condition.parts))
    assert isinstance(condition, Compare)
    if condition.relation == ">=":
        return minimum(maximum(condition.size + 1, 0), 1)
    differs = minimum(maximum(condition.size, -condition.size), 1)
    return differs if condition.relation == "!=" else 1 - differs
