"""Finds what repeats in a sequence, and where a sequence is best cut."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from heapq import heapify, heappop, heappush
from typing import NamedTuple

_LONGEST_PERIOD = 1500
_FEWEST_COVERED = 6


class Repeat(NamedTuple):
    start: int
    period: int
    times: int

    @property
    def end(self) -> int:
        return self.start + self.period * self.times


def repeats_in(items: Sequence[int], crossings: Sequence[int]) -> list[Repeat]:
    """Stretches that hold one pattern several times in a row. Where they overlap, the longer wins.

    `crossings` has the number of edges that pass before each item. Where a pattern could start at
    several places, it starts where the fewest do.

    >>> repeats_in([9, 1, 2, 3, 1, 2, 3, 1, 8], [0, 2, 1, 2, 2, 1, 2, 2, 1])
    [Repeat(start=2, period=3, times=2)]
    """
    pending = [(-_covered(*run), *run) for run in _runs(items) if run[0] > 1]
    heapify(pending)
    taken, found = bytearray(len(items)), []
    while pending:
        covered, period, start, end = heappop(pending)
        if taken.find(1, start, end) >= 0:
            for free in _free_stretches(taken, start, end):
                heappush(pending, (-_covered(period, *free), period, *free))
        elif -covered >= max(2 * period, _FEWEST_COVERED):
            first = min(range(start, end + covered + 1), key=crossings.__getitem__)
            found.append(Repeat(first, period, -covered // period))
            taken[first : first - covered] = b"\1" * -covered
    return sorted(found)


def _covered(period: int, start: int, end: int) -> int:
    return (end - start) // period * period


def _runs(items: Sequence[int]) -> Iterator[tuple[int, int, int]]:
    """Each as its period, start and end. A run of period p holds a multiple of p and its twin."""
    count = len(items)
    reach = [0] * count  # the furthest end of a run that holds each item
    for period in range(1, min(count // 2, _LONGEST_PERIOD) + 1):
        for at in range(0, count - period, period):
            if items[at] != items[at + period] or reach[at] >= min(at + 2 * period, count):
                continue
            start, end = at, at + period
            while start and items[start - 1] == items[start - 1 + period]:
                start -= 1
            while end < count and items[end] == items[end - period]:
                end += 1
            if end - start >= 2 * period:
                reach[start:end] = [max(old, end) for old in reach[start:end]]
                yield period, start, end


def _free_stretches(taken: bytearray, start: int, end: int) -> Iterator[tuple[int, int]]:
    while (start := taken.find(0, start, end)) >= 0:
        stop = taken.find(1, start, end)
        yield start, (start := end if stop < 0 else stop)


def cuts(crossings: Sequence[int], shortest: int, longest: int) -> list[int]:
    """The starts of pieces of these lengths, each at the first place that the fewest edges pass."""
    count, starts = len(crossings), [0]
    longest = min(longest, count // 2)
    while places := range(starts[-1] + shortest, min(starts[-1] + longest, count - shortest) + 1):
        best = min(places, key=crossings.__getitem__)
        if starts[1:] and count - starts[-1] <= longest and crossings[best] > crossings[starts[-1]]:
            break  # the rest is better left whole
        starts.append(best)
    return starts
