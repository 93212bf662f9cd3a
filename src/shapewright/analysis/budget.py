"""The largest sizes that run within a budget of memory."""

from __future__ import annotations

from collections.abc import Collection, Mapping

from shapewright.algebra import Facts, Size, Symbol, evaluate, substitute, symbols_of
from shapewright.analysis.ranges import predicates_of, search_in
from shapewright.analysis.samples import Ranges, sample_within
from shapewright.engine.inference import Inference


def largest_sample(
    inference: Inference, peaks: Collection[Size], room: int, ranges: Ranges
) -> dict[str, int] | None:
    """Sizes that run, at which no peak is above `room`. None if there are none.

    Each range in turn gets its largest size, with the later ones at their least. Any other free
    size is at its typical one.
    """
    ranges, sample = dict(ranges), None
    for size, (low, high) in ranges.items():
        sample = _Range(inference, peaks, room, ranges, size).largest(low, high)
        if sample is None:
            return None
        ranges[size] = sample[size.name], sample[size.name]
    return sample


class _Range:
    """Halves a range, the upper half first. A peak may also fall, as where a branch changes."""

    def __init__(
        self, inference: Inference, peaks: Collection[Size], room: int, ranges: Ranges, size: Symbol
    ) -> None:
        self._inference, self._peaks, self._room = inference, peaks, room
        self._ranges, self._size = ranges, size
        tied = (p.sizes for p in predicates_of(inference) if size in p.sizes)
        self._tied = frozenset([size]).union(*tied)

    def largest(self, low: int, high: int) -> dict[str, int] | None:
        size = self._size
        search = search_in(self._inference, {**self._ranges, size: (low, high)})
        first = next(search.values(size), None)
        if first is None:
            return None
        others = {other: ends for other, ends in self._ranges.items() if other is not size}
        sample = sample_within(self._inference, {size: (first, first), **others})
        if sample is None or self._fits(sample):
            found = sample
        elif self._stays_above(sample, high):
            return None
        else:
            found = None
        middle = (first + high) // 2
        for start, end in ((middle + 1, high), (first + 1, middle)):
            if start <= end and (larger := self.largest(start, end)):
                return larger
        return found

    def _fits(self, sample: Mapping[str, int]) -> bool:
        return all(evaluate(peak, sample) <= self._room for peak in self._peaks)

    def _stays_above(self, sample: Mapping[str, int], high: int) -> bool:
        """Whether no size from the sample's, which does not fit, up to `high` does."""
        size = self._size
        others = {s: sample[s.name] for s in self._inference.bound.free if s not in self._tied}
        peaks = [substitute(peak, others) for peak in self._peaks]
        if not symbols_of(*peaks) <= {size}:
            return True  # With sizes that follow this one, the peak is taken to rise.
        facts = Facts().given(size >= sample[size.name], size <= high)
        return any(facts.bounds(peak)[0] > self._room for peak in peaks)
