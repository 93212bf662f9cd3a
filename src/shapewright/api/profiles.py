"""The least, usual and greatest sizes of an export."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from shapewright.algebra import Symbol
from shapewright.algebra.allowed import Allowed
from shapewright.algebra.ties import Ties
from shapewright.analysis.accepted import allowed_values, constraints_of
from shapewright.api.refusals import require_runs
from shapewright.engine.inference import Inference, infer_model
from shapewright.engine.inputs import free_size
from shapewright.errors import ReadError

_TRIES = 64  # multiples of each power of two


def by_size(general: Inference, ranges: Mapping[str, list[int]]) -> dict[Symbol, list[int]]:
    """A size may have several names, but only one range."""
    names: dict[Symbol, str] = {}
    for name, given in ranges.items():
        first = names.setdefault(free_size(general.bound, name), name)
        if ranges[first] != given:
            raise ReadError(f"{first} and {name} are the same size, but are given two ranges.")
    return {size: ranges[name] for size, name in names.items()}


def three_ends(general: Inference, ranges: Mapping[Symbol, list[int]]) -> dict[str, list[int]]:
    """Each range with a usual size, which is chosen to run beside those of the others."""
    ties = Ties(constraint.condition for constraint in constraints_of(general))
    usual = {size: given[1] for size, given in ranges.items() if len(given) == 3}
    for size, given in ranges.items():
        if size not in usual:
            usual[size] = usual_size(allowed_values(size, ties.of(size), usual, 0), *given)
    return {size.name: [own[0], usual[size], own[-1]] for size, own in ranges.items()}


def usual_size(allowed: Allowed, low: int, high: int) -> int:
    """The roundest size that runs in the middle half of the range: 512 for 256..1024."""
    middle = (low + high + 1) // 2
    runs = (size for size in _round_sizes(low, high) if next(allowed.upward(size), None) == size)
    return next(runs, min(next(allowed.upward(middle), high), high))


def _round_sizes(low: int, high: int) -> Iterator[int]:
    """Multiples of ever smaller powers of two, with those nearest to the middle first."""
    middle, margin = (low + high + 1) // 2, (high - low) // 4
    for power in reversed(range(high.bit_length())):
        nearest = middle >> power
        sizes = (count << power for count in range(nearest - _TRIES, nearest + _TRIES))
        inside = (size for size in sizes if max(low + margin, 1) <= size <= high - margin)
        yield from sorted(inside, key=lambda size: abs(size - middle))


def profile(
    general: Inference, sizes: Mapping[str, int], values: Mapping[str, Sequence[int]]
) -> Inference:
    """At these sizes, and at those that the model leaves no choice in."""
    request = general.request._replace(values={**general.request.values, **values})
    dims = {**request.dims, **sizes}
    while True:
        found = require_runs(infer_model(general.model, request._replace(dims=dims)))
        simple = {size.name: found.scope.facts.simplify(size) for size in found.bound.free}
        if not (decided := {name: n for name, n in simple.items() if isinstance(n, int)}):
            return found
        dims |= decided
