"""Finds the simplest formulas that give a number which is known at several sizes."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from itertools import product
from typing import NamedTuple, TypeAlias

from shapewright.algebra import Expr, Size, ceil_div, evaluate
from shapewright.edits.free.formulas import Formula, Real, inverse, is_near, value_of

Sizes: TypeAlias = Mapping[str, int]

# The costs of formulas. Two numbers bear out one free constant, and hardly two.
PLAIN, ONE_CONSTANT, ROUNDED, TWO_CONSTANTS = 0.0, 1.0, 1.5, 2.0
_FACTOR = 0.25
_USUAL = (*range(2, 17), 20, 25, 32, 50, 64, 100, 128, 256, 1000)  # divisors
_LARGEST_DIVISORS = {1: 8, 2: 10, 3: 10}  # that are likely to have given a small count
_MOST_DIVISORS = 64
_LARGEST_OFFSET = 16
_POWERS = (0.25, 0.75, 1.5, 2.0, 1 / 3, 2 / 3)


class Observation(NamedTuple):
    sizes: Sizes
    number: float


class Fit(NamedTuple):
    cost: float
    formula: Formula


def fits(formula: Formula, observed: Sequence[Observation], dtype: str | None = None) -> bool:
    try:
        found = [value_of(formula, own.sizes) for own in observed]
    except KeyError:
        return False
    is_exact = "float" not in (dtype or "")
    return all(
        a == own.number if is_exact else is_near(a, own.number, dtype)
        for a, own in zip(found, observed, strict=True)
    )


def formulas(base: Size, observed: Sequence[Observation], dtype: str | None) -> list[Fit]:
    """Those of one size that give numbers which differ. Only a float may be no whole number."""
    try:
        points = [evaluate(base, own.sizes) for own in observed]
    except KeyError:
        return []
    numbers = [own.number for own in observed]
    if min(points) < 1 or len({*points}) == 1 or not all(map(math.isfinite, numbers)):
        return []
    found = [*_whole(base, points, numbers, dtype)]
    if "float" in (dtype or "") and all(numbers):
        inverses = _whole(base, points, [1 / number for number in numbers], dtype)
        found += [Fit(cost, inverse(size)) for cost, size in inverses]
        found += _real(base, points, numbers, dtype)
    return [fit for fit in found if fits(fit.formula, observed, dtype)]


def shares(base: Size, observed: Sequence[Observation], *, is_size: bool) -> list[Formula]:
    """The formulas of one size that give one number at all these sizes, which are too close."""
    try:
        points = [evaluate(base, own.sizes) for own in observed]
    except KeyError:
        return []
    if not math.isfinite(number := observed[0].number) or min(points) < 1:
        return []
    if len({*points}) == 1:
        return [_scaled(base, number / points[0]) if number % 1 else base + int(number) - points[0]]
    if number % 1 or not number:
        return []
    count, sign = int(abs(number)), 1 if number > 0 else -1
    divisors = likely_divisors(points, count, is_size=is_size)
    return [sign * (base // divisor) for divisor in divisors]


def likely_divisors(points: Sequence[int], count: int, *, is_size: bool) -> list[int]:
    """Those by which a source may have made this count of each point.

    Every small number is some share of every size, so only a large share is likely to give one.
    """
    if count == 1 and not is_size:
        return []
    divisors = _divisors(points, [count] * len(points))
    return [d for d in _USUAL if d in divisors and d <= _LARGEST_DIVISORS.get(count, d)]


def _divisors(points: Sequence[int], counts: Sequence[int]) -> range:
    """Each d for which every point // d is its count."""
    if min(counts) < 0:
        return range(0)
    pairs = list(zip(points, counts, strict=True))
    low = max(2, *(point // (count + 1) + 1 for point, count in pairs))
    high = min((point // count for point, count in pairs if count), default=0)
    return range(low, high + 1)


def _whole(
    base: Size, points: list[int], numbers: Sequence[float], dtype: str | None
) -> Iterator[Fit]:
    counts = [round(number) for number in numbers]
    if not all(is_near(a, b, dtype) for a, b in zip(counts, numbers, strict=True)):
        return
    yield from _counting(base, points, counts)
    for cost, size in _counting(base, points, [-count for count in counts]):
        yield Fit(cost, _scaled(size, -1))


def _counting(base: Size, points: list[int], counts: list[int]) -> Iterator[Fit]:
    """Formulas that give the first count, or that may. Most of them rise with the size."""
    point, count = points[0], counts[0]
    far = max(range(len(points)), key=lambda at: abs(points[at] - point))
    slope = Fraction(counts[far] - count, points[far] - point)
    if slope.denominator == 1 and slope > 0:
        offset = count - int(slope) * point
        cost = (slope != 1) * ONE_CONSTANT + (offset != 0) * ONE_CONSTANT
        cost = min(cost, ROUNDED) if abs(offset) == 1 else cost  # as in 2*n - 1 distances
        is_far = abs(offset) > _LARGEST_OFFSET
        if slope == 1 or not is_far:
            yield Fit(cost + _FACTOR * is_far, int(slope) * base + offset)
    for less, cost in enumerate((ONE_CONSTANT, ROUNDED)):
        divisors = _divisors([n - less for n in points], [n - less for n in counts])
        is_small = max(counts) in _LARGEST_DIVISORS
        for divisor in (
            [d for d in _USUAL if d in divisors] if is_small else divisors[:_MOST_DIVISORS]
        ):
            # Some odd divisor gives nearly any two numbers, as 17 does those of n//16 - 1.
            is_likely = divisor in _USUAL or not any(n % divisor for n in points)
            price = cost if is_likely else TWO_CONSTANTS + _FACTOR
            yield Fit(price, ceil_div(base, divisor) if less else base // divisor)
    yield Fit(ONE_CONSTANT, base * base)
    yield from (Fit(TWO_CONSTANTS, base * (base + n) // d) for n in (1, -1) for d in (1, 2))
    for divisor in _USUAL:
        yield from (Fit(ROUNDED, size % divisor) for size in (base, -base))
        yield Fit(ROUNDED, ceil_div(base, divisor) * divisor)
        yield Fit(ROUNDED, base // divisor * divisor)
        if abs(offset := count - point % divisor) <= _LARGEST_OFFSET:
            yield Fit(TWO_CONSTANTS, base % divisor + offset)
        if abs(count - point // divisor) <= _LARGEST_OFFSET:
            shifts = range(count * divisor - point, (count + 1) * divisor - point)
            for shift in shifts:
                if all((n + shift) // divisor == c for n, c in zip(points, counts, strict=True)):
                    yield Fit(TWO_CONSTANTS, (base + shift) // divisor)
    for divisor in (2, 3, 4, 5, 8, 10, 20):
        yield Fit(TWO_CONSTANTS, base - base // divisor)
        for times in range(2, 3 * divisor):
            if math.gcd(times, divisor) == 1 and times * point // divisor == count:
                yield Fit(TWO_CONSTANTS, times * base // divisor)
    yield Fit(ONE_CONSTANT, Real("floor", (Real("sqrt", (base,)),)))
    # Half a step up keeps a power of two clear of rounding.
    bits = Real("floor", (logarithm(Real("add", (base, 0.5)), 2),))
    yield from (Fit(ONE_CONSTANT, bits), Fit(ONE_CONSTANT, Real("add", (bits, 1))))


def logarithm(x: Formula, base: int) -> Real:
    return Real("divide", (Real("log", (x,)), Real("log", (base,))))


def _real(
    base: Size, points: list[int], numbers: Sequence[float], dtype: str | None
) -> Iterator[Fit]:
    """A function of the size, times or plus one constant."""
    point, number = points[0], numbers[0]
    curves: list[tuple[float, Formula, float]] = [(PLAIN, base, point)]
    curves.append((ONE_CONSTANT, Real("sqrt", (base,)), math.sqrt(point)))
    curves.append((ONE_CONSTANT, Real("log", (base,)), math.log(point)))
    curves += [(ONE_CONSTANT, Real("power", (base, p)), point**p) for p in _POWERS]
    for step in (-1, 1):
        curves.append((ONE_CONSTANT, base + step, point + step))
        curves.append((ONE_CONSTANT, Real("sqrt", (base + step,)), math.sqrt(point + step)))
        curves.append((ONE_CONSTANT, Real("log", (base + step,)), math.log(point + step or 1)))
        ratio = point / (point + step) if point + step else 0
        curves.append((ONE_CONSTANT, Real("divide", (base, base + step)), ratio))
    curves += [(ONE_CONSTANT, logarithm(base, n), math.log(point, n)) for n in (2, 10)]
    for (cost, curve, value), is_inverse in product(curves, (False, True)):
        if not value:
            continue
        factor = _tidy(number * value if is_inverse else number / value, dtype)
        # A real constant that fits twice is no accident, so it adds little to a curve's cost.
        price = cost + (abs(factor) != 1) * (ONE_CONSTANT if curve is base else _FACTOR)
        yield Fit(price, Real("divide", (factor, curve)) if is_inverse else _scaled(curve, factor))
    for _, curve, value in curves[:3]:
        yield Fit(ROUNDED, Real("add", (curve, _tidy(number - value, dtype))))


def _scaled(curve: Formula, factor: float) -> Formula:
    if factor == 1:
        return curve
    if factor % 1 == 0:
        return (
            int(factor) * curve
            if isinstance(curve, Expr)
            else Real("multiply", (int(factor), curve))
        )
    if is_near(1 / factor, divisor := round(1 / factor)):
        return Real("divide", (curve, divisor))
    return Real("multiply", (factor, curve))


def _tidy(number: float, dtype: str | None) -> float:
    """The plain fraction that a rounded number stands for, if there is one."""
    if not math.isfinite(number) or not number:
        return number
    for plain in (float(round(number)), 1 / (round(1 / number) or math.inf), round(number, 2)):
        if is_near(plain, number, dtype):
            return int(plain) if plain % 1 == 0 else plain
    return number
