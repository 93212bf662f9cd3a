"""Sizes that follow one formula or another: minimum, maximum and choice."""

from __future__ import annotations

from functools import lru_cache

from shapewright.algebra import conditions
from shapewright.algebra.polynomial import MEMO_SIZE, Atom, Size, intern, split_affine, terms_of


class Extreme(Atom):
    """The largest (`sign` 1) or smallest (`sign` -1) of `options`."""

    __slots__ = ("options", "sign")

    def __init__(self, sign: int, options: tuple[Size, ...]) -> None:
        self.sign, self.options = sign, options
        self._describe("max" if sign > 0 else "min", *options)


class Choice(Atom):
    """`options[0] if condition else options[1]`."""

    __slots__ = ("condition", "options")

    def __init__(self, condition: conditions.Cond, then: Size, otherwise: Size) -> None:
        self.condition, self.options = condition, (then, otherwise)
        self._describe("if", condition, then, otherwise)


def minimum(*sizes: Size) -> Size:
    return extreme(-1, sizes)


def maximum(*sizes: Size) -> Size:
    return extreme(1, sizes)


@lru_cache(MEMO_SIZE)
def extreme(sign: int, sizes: tuple[Size, ...]) -> Size:
    offsets: dict[Size, int] = {}  # of options that differ by a number, one wins
    for size in sizes:
        for option in _options(sign, size):
            offset = terms_of(option).get((), 0)
            core = option - offset
            offsets[core] = sign * max(sign * offset, sign * offsets.get(core, offset))
    options = [core + offset for core, offset in offsets.items()]
    if len(options) == 1:
        return options[0]
    if len({option.condition for option in options if isinstance(option, Choice)}) == 1:
        then, otherwise = (
            extreme(sign, tuple(o.options[side] if isinstance(o, Choice) else o for o in options))
            for side in (0, 1)
        )
        if then == otherwise:  # as where a loop broadcasts its state on the first trip
            return then
    if 0 not in options and all(n < 0 for option in options for n in terms_of(option).values()):
        return -extreme(-sign, tuple(-option for option in options))
    options.sort(key=lambda option: "\x7f" if isinstance(option, int) else option.key)
    return intern(Extreme, sign, tuple(options))


def _options(sign: int, size: Size) -> list[Size]:
    """What `size` is the extreme of: `max(a, b) + 1` of `a + 1` and `b + 1`."""
    if not isinstance(size, int):
        scale, core, offset = split_affine(size)
        if isinstance(core, Extreme) and core.sign * scale * sign > 0:
            return [scale * option + offset for option in core.options]
    return [size]


@lru_cache(MEMO_SIZE)
def choice(condition: conditions.Condition, then: Size, otherwise: Size) -> Size:
    if isinstance(condition, bool):
        return then if condition else otherwise
    opposite = conditions.negate(condition)
    then = _under(condition, opposite, then)
    otherwise = _under(opposite, condition, otherwise)
    if then == otherwise:
        return then
    if isinstance(condition, conditions.Compare):
        difference = then - otherwise
        if condition.relation == ">=":
            if difference in (condition.size, condition.size + 1):
                return maximum(then, otherwise)
            if -difference in (condition.size, condition.size + 1):
                return minimum(then, otherwise)
        elif condition.size in (difference, -difference):
            return otherwise if condition.relation == "==" else then
        elif condition.relation == "!=":
            return choice(opposite, otherwise, then)
    return intern(Choice, condition, then, otherwise)


def _under(true: conditions.Condition, false: conditions.Condition, size: Size) -> Size:
    if isinstance(size, Choice) and size.condition in (true, false):
        return size.options[size.condition is false]
    return size
