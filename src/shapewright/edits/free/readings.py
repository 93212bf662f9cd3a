"""The formulas that fit a traced size. Those that a convention would take are marked with it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from math import gcd
from typing import TYPE_CHECKING

from shapewright.algebra import Size, symbols_of
from shapewright.edits.free.candidates import likely_divisors
from shapewright.edits.free.factors import Axis, new_of, old_of
from shapewright.edits.free.questions import Reading, formula, stays

if TYPE_CHECKING:
    from shapewright.edits.free.solution import Solution

_MOST_UPSCALED = 16
_FARTHEST_OFFSET = 16  # from a size, of a number that acts on values
_FEW_LAST = 4  # elements at the end of an axis, which are hardly a share of it
_FEW_CELLS = 16  # so small a number is as likely to be no area


def earlier_sizes(
    solution: Solution, old: Size, like: Size = 1, place: tuple[int, int] | None = None
) -> list[Size]:
    """What the sizes that were `old` have become, with only the earliest for each free size.

    In a square export height and width look alike. They are told apart by the free sizes in
    `like` or, failing that, by the `place` at which tensors have them: a rank and an axis.
    """
    found, wanted = solution.sightings(old), symbols_of(solution.value(like))
    if wanted & solution.system.freed:
        found = [s for s in found if symbols_of(solution.value(new_of(s.axis))) == wanted]
    elif place and (there := [s for s in found if (s.rank, s.at) == place]):
        found = there
    sizes = [solution.value(new_of(sighting.axis)) for sighting in found]
    opaque = solution.system.freed - solution.system.plan.traced.keys()  # no patch can compute them
    sizes = [size for size in sizes if opaque.isdisjoint(symbols_of(size))]
    return [*{symbols_of(size): size for size in reversed(sizes)}.values()][::-1]


def following(sizes: list[Size], convention: str = "earlier-size") -> Iterator[Reading]:
    """No convention picks among several, nor keeps the number if it may be one of them."""
    yield from (formula(size, convention * (len(sizes) == 1)) for size in sizes)
    yield stays("stays" * (len(sizes) < 2))


def shares(traced: Size, old: Size, new: Size, *, is_size: bool = True) -> Iterator[Size]:
    """The plainest formula that makes `traced` of a size, if a likely one does."""
    if not (isinstance(old, int) and isinstance(traced, int) and abs(traced) > 1 and old):
        return
    sign, count = (1, traced) if traced > 0 else (-1, -traced)
    if count % old == 0:
        yield sign * (count // old) * new
    elif count > old or old // (old // count) != count:
        if is_size or abs(count - old) <= _FARTHEST_OFFSET:
            yield sign * (new + count - old)
    elif divisors := likely_divisors([old], count, is_size=is_size):
        yield sign * (new // divisors[-1])


def share_readings(traced: Size, old: Size, new: Size) -> Iterator[Reading]:
    return map(formula, shares(traced, old, new))


def shares_of_inputs(solution: Solution, traced: Size) -> Iterator[Reading]:
    plan = solution.system.plan
    for size in plan.within_sample:
        yield from share_readings(traced, plan.traced[size], size)


def extent(traced: Size, rank: int, axis: int, solution: Solution) -> Iterable[Reading]:
    sizes = earlier_sizes(solution, traced, place=(rank, axis))
    if not sizes and isinstance(traced, int) and traced > _FEW_CELLS:
        areas = (new_of(area) for area in solution.areas(traced))
        sizes = [size for size in areas if symbols_of(size) <= solution.system.plan.traced.keys()][
            :1
        ]
    yield from following(sizes)
    yield from shares_of_inputs(solution, traced)


def target(
    traced: Size, place: tuple[int, int], source: Axis, stride: int, solution: Solution
) -> Iterable[Reading]:
    """The size to which an axis is resized. `stride` is 0 for an interpolation."""
    old, new = old_of(source), solution.value(new_of(source))
    if traced == old and solution.changes(new):
        yield formula(new, "earlier-size")
    *earlier, staying = following(earlier_sizes(solution, traced, new, place))
    yield from earlier
    if solution.changes(new) and (stride or traced % old == 0):
        yield formula((stride or traced // old) * (new - old) + traced, "scale")
    yield staying
    yield from share_readings(traced, old, new) if solution.changes(new) else ()


def position(traced: Size, axis: Axis, is_end: bool, solution: Solution) -> Iterable[Reading]:
    """An index, or a bound of a slice, on an axis."""
    old, new = old_of(axis), solution.value(new_of(axis))
    if not solution.changes(new):  # it picks from a constant
        yield from following(earlier_sizes(solution, traced))
        yield from shares_of_inputs(solution, traced)
        return
    if isinstance(old, int) and isinstance(traced, int) and 0 < traced <= old:
        if traced == old:
            yield formula(new, "to-the-end")
        if is_end or 2 * traced >= old:
            yield from [*following(earlier_sizes(solution, traced, new))][:-1]
        if is_end:
            yield from _enlarged(traced, old, new, solution)
        if 2 * traced == old:
            yield formula(new // 2, "halves")
        if 2 * traced > old:
            yield formula(new - (old - traced), "from-the-end")
    yield stays()
    yield from share_readings(traced, old, new)
    if isinstance(old, int) and isinstance(traced, int) and _FEW_LAST < old - traced < traced:
        for parts in (n for n in (3, 4) if (n - 1) * old == n * traced):
            yield from map(formula, ((parts - 1) * new // parts, new - new // parts))


def _enlarged(traced: int, old: int, new: Size, solution: Solution) -> Iterator[Reading]:
    """A crop that takes off a pad, after the padded axis has been made some times as long."""
    common = gcd(traced, old) if traced < old < 2 * traced else 1
    for factor in (n for n in range(2, min(common, _MOST_UPSCALED) + 1) if common % n == 0):
        padded = (solution.value(new_of(own.axis)) for own in solution.sightings(old // factor))
        if any(factor * size == new for size in padded):
            for size in earlier_sizes(solution, traced // factor, new):
                yield formula(factor * size, "earlier-size")


def count(traced: Size, axis: Axis, solution: Solution) -> Iterable[Reading]:
    """A number of elements of an axis, such as a step or the k of a top-k."""
    new = solution.value(new_of(axis))
    yield from [formula(new, "to-the-end")] if traced == old_of(axis) else []
    yield stays()
    yield from share_readings(traced, old_of(axis), new)
