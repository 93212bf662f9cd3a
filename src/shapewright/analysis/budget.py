"""The largest sizes that run within a budget of memory."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from itertools import takewhile

from shapewright.algebra import Facts, Size, Symbol, equal, evaluate, substitute, symbols_of
from shapewright.algebra.prover import Prover
from shapewright.analysis.accepted import allowed_values
from shapewright.analysis.ranges import predicates_of
from shapewright.analysis.samples import Ranges, sample_within
from shapewright.engine.inference import Inference
from shapewright.errors import ModelError, listed

_MOST_MISSES = 32  # sizes for which no others are found, and no proof that there are none


def largest_sample(
    inference: Inference, peaks: Collection[Size], room: int, ranges: Ranges
) -> dict[str, int] | None:
    """Sizes that run, at which no peak is above `room`. None if there are none.

    Each range in turn gets its largest size, with the later ones at their least. Any other free
    size is at its typical one.
    """
    ranges, sample = dict(ranges), None
    stated = (p.condition for p in predicates_of(inference) if len(ranges) > 1)
    known = inference.assumed.given(*stated)
    for size, (low, high) in ranges.items():
        # The earlier ones may leave it no choice, as the batch does that of each cache.
        if sample is None or known.simplify(size) != sample[size.name]:
            sample = _Range(inference, peaks, room, ranges, size).largest(low, high)
        if sample is None:
            return None
        ranges[size] = sample[size.name], sample[size.name]
        known.assume(equal(size, sample[size.name]))
    return sample


class _Range:
    """Halves a range, the upper half first. A peak may also fall, as where a branch changes."""

    def __init__(
        self, inference: Inference, peaks: Collection[Size], room: int, ranges: Ranges, size: Symbol
    ) -> None:
        self._inference, self._peaks, self._room = inference, peaks, room
        self._ranges, self._size = ranges, size
        fixed = {other: low for other, (low, high) in ranges.items() if low == high}
        fixed.pop(size, None)
        every = predicates_of(inference)
        self._own = [p for p in every if size in p.sizes and p.sizes <= {size, *fixed}]
        self._fixed = {other.name: number for other, number in fixed.items()}
        self._allowed = allowed_values(size, (p.condition for p in every), fixed, 0)
        self._tied = frozenset([size]).union(*(p.sizes for p in every if size in p.sizes))
        self._tied -= fixed.keys()
        ends = (end for s, (low, high) in ranges.items() for end in (s >= low, s <= high))
        typical = (other >= 1 for other in inference.bound.free if other not in ranges)
        self._prover = Prover(inference.assumed.given(*ends, *typical))
        self._conditions = [p.condition for p in every if not p.is_computed]
        self._misses = 0

    def largest(self, low: int, high: int) -> dict[str, int] | None:
        size = self._size
        if (first := self._first(low, high)) is None:
            return None
        others = {other: ends for other, ends in self._ranges.items() if other is not size}
        sample = sample_within(self._inference, {size: (first, first), **others})
        self._misses += sample is None
        if self._misses > _MOST_MISSES:
            free = [s.name for s in self._inference.bound.free if s in self._tied - {size}]
            raise ModelError(
                f"Cannot tell which sizes of {size} run, as that depends on others. "
                f"Give a number or a formula for {listed(free) or 'them'}."
            )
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

    def _first(self, low: int, high: int) -> int | None:
        """No smaller size of the range runs."""
        size = self._size
        within = [*self._conditions, size >= low, size <= high]
        if len(self._tied) > 1 and self._prover.refutes(within):
            return None
        numbers = takewhile(lambda n: n <= high, self._allowed.upward(low))
        samples = ({**self._fixed, size.name: n} for n in numbers)
        return next((s[size.name] for s in samples if all(p.allows(s) for p in self._own)), None)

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
