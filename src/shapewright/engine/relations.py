"""Sizes that the user gives as formulas of other sizes, such as `total=past+sequence`."""

from __future__ import annotations

from collections.abc import Callable

from shapewright.algebra import Size, Symbol, symbols_of
from shapewright.algebra.parsing import parse_size
from shapewright.algebra.polynomial import split_by
from shapewright.errors import ReadError


def read_formula(name: str, text: str, lookup: Callable[[str], Size]) -> Size:
    size = parse_size(text, lookup)
    if size is None:
        raise ReadError(
            f"{name} is given {text!r}, which is no whole number and no formula of other sizes, "
            "such as past + length or width//2."
        )
    return size


def solve_relation(name: str, left: Size, right: Size) -> dict[Symbol, Size]:
    """The size that `left == right` decides: the left one, unless that has a value already."""
    difference = left - right
    if difference == 0:
        return {}
    if not isinstance(difference, int):
        for size in sorted(difference.symbols, key=lambda size: (size is not left, size.order)):
            slope, rest = split_by(difference, size)
            is_linear = isinstance(slope, int) and size not in symbols_of(rest)
            if is_linear and rest % slope == 0:
                return {size: -rest // slope}
    raise ReadError(f"{name} is given as both {left} and {right}.")
