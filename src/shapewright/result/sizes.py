"""Sizes and conditions, as users handle them."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

from shapewright import algebra
from shapewright.algebra import Facts
from shapewright.errors import ReadError
from shapewright.graph.scope import is_in_rule


class _Formula:
    __slots__ = ("_facts", "_formula")

    def __init__(self, formula: Any, facts: Facts | None = None) -> None:
        self._formula, self._facts = formula, facts

    def __str__(self) -> str:
        return str(self._formula)

    __repr__ = __str__

    def __hash__(self) -> int:
        return hash(str(self))

    @property
    def names(self) -> frozenset[str]:
        """The input sizes and unknowns that it depends on."""
        return frozenset(found.name for found in algebra.symbols_of(self._formula))

    def _evaluate(self, sizes: Mapping[str, int]) -> int:
        try:
            return algebra.evaluate(self._formula, sizes)
        except KeyError as error:
            raise ReadError(f"{self} needs a value for {error.args[0]}.") from None

    def _same(self, other: object) -> bool:
        if isinstance(other, _Formula):
            return str(self) == str(other) and scopes_of(self) == scopes_of(other)
        if isinstance(other, str):
            return str(self) == other
        return isinstance(other, int) and self._formula == other


class Condition(_Formula):
    """A statement about sizes. `&`, `|` and `~` combine them; `bool()` raises if it is open."""

    __slots__ = ()

    def evaluate(self, sizes: Mapping[str, int] | None = None, /, **named: int) -> bool:
        """Whether it holds at these sizes."""
        return bool(self._evaluate({**(sizes or {}), **named}))

    def __bool__(self) -> bool:
        decided = (self._facts or Facts()).reduce(self._formula)
        if isinstance(decided, bool):
            return decided
        raise TypeError(f"Whether {self} depends on the sizes. Use its evaluate().")

    def __eq__(self, other: object) -> bool:
        return self._same(other)

    __hash__ = _Formula.__hash__

    def __and__(self, other: Condition | bool) -> Condition:
        return Condition(algebra.all_of(self._formula, unwrap(other)), self._facts)

    def __or__(self, other: Condition | bool) -> Condition:
        return Condition(algebra.any_of(self._formula, unwrap(other)), self._facts)

    __rand__, __ror__ = __and__, __or__

    def __invert__(self) -> Condition:
        return Condition(algebra.negate(self._formula), self._facts)


def _arithmetic(
    operation: Callable[[Any, Any], Any], *, reflected: bool = False
) -> Callable[[Size, Dim], Dim]:
    def method(self: Size, other: Dim) -> Dim:
        if not isinstance(other, int | Size):
            return NotImplemented
        operands = self._formula, unwrap(other)
        return wrap(operation(*operands[:: -1 if reflected else 1]), self._facts)

    return method


def _comparison(test: Callable[[Any, Any], Any]) -> Callable[[Size, Dim], Condition]:
    def method(self: Size, other: Dim) -> Condition:
        if not isinstance(other, int | Size):
            return NotImplemented
        return Condition(test(self._formula, unwrap(other)), self._facts)

    return method


class Size(_Formula):
    """A size that is a formula; one that is a number is a plain `int`.

    `<`, `<=`, `>` and `>=` give a Condition. `==` says whether two are the same formula, and also
    takes a formula's text. Only inside a custom rule does `==` give a Condition too, for `require`.
    An input size is known by its name, but an unknown belongs to its model.
    """

    __slots__ = ()

    def evaluate(self, sizes: Mapping[str, int] | None = None, /, **named: int) -> int:
        """The number that it is at these sizes: `size.evaluate(height=224)`."""
        return self._evaluate({**(sizes or {}), **named})

    __add__ = __radd__ = _arithmetic(operator.add)
    __mul__ = __rmul__ = _arithmetic(operator.mul)
    __sub__ = _arithmetic(operator.sub)
    __rsub__ = _arithmetic(operator.sub, reflected=True)
    __floordiv__ = _arithmetic(operator.floordiv)
    __rfloordiv__ = _arithmetic(operator.floordiv, reflected=True)
    __mod__ = _arithmetic(operator.mod)
    __rmod__ = _arithmetic(operator.mod, reflected=True)
    __lt__, __le__ = _comparison(operator.lt), _comparison(operator.le)
    __gt__, __ge__ = _comparison(operator.gt), _comparison(operator.ge)

    def __neg__(self) -> Dim:
        return 0 - self

    def __bool__(self) -> bool:
        return bool(Condition(algebra.unequal(self._formula, 0), self._facts))

    def __eq__(self, other: object) -> Any:
        if is_in_rule() and isinstance(other, int | Size):
            return Condition(algebra.equal(self._formula, unwrap(other)), self._facts)
        return self._same(other)

    def __ne__(self, other: object) -> Any:
        same = self == other
        return ~same if isinstance(same, Condition) else not same

    __hash__ = _Formula.__hash__


Dim: TypeAlias = int | Size


def wrap(size: algebra.Size, facts: Facts | None = None) -> Dim:
    return size if isinstance(size, int) else Size(size, facts)


def scopes_of(*sizes: object) -> set[int]:
    """Stands for the models whose unknowns are in these sizes."""
    symbols = algebra.symbols_of(*map(unwrap, sizes))
    return {found.scope for found in symbols if found.scope is not None}


def unwrap(value: object) -> Any:
    return value._formula if isinstance(value, _Formula) else value
