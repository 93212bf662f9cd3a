"""`cost`."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import TYPE_CHECKING, NamedTuple

from shapewright.algebra import evaluate
from shapewright.analysis.caches import Grown, grown_inputs
from shapewright.analysis.memory import Memory
from shapewright.analysis.samples import sample_within, typical_sample
from shapewright.analysis.verdict import generalised
from shapewright.analysis.work import Tally
from shapewright.api.profiles import by_size
from shapewright.api.refusals import require_runs
from shapewright.api.sources import Opened, OtherOptions, Ranges, Source, named_ranges, split_ranges
from shapewright.engine.inference import Inference
from shapewright.errors import ModelError, ReadError, listed
from shapewright.result.cost import BlockCost, Cost, cache_of, cost_of

if TYPE_CHECKING:
    from typing_extensions import Unpack

_BYTES = re.compile(r"(?ai)\s*([0-9]{1,30}(?:\.[0-9]{1,30})?)\s*(?:([kmgt])(i?)b?|b)?\s*")


def cost(
    model: Source,
    *,
    dims: Ranges | None = None,
    memory: int | str | None = None,
    depth: int = 0,
    **options: Unpack[OtherOptions],
) -> Cost:
    """Gives the weight bytes, multiply-accumulates and peak activation memory, as formulas.

    Args:
        model: As for `infer`, whose other keywords it takes too.
        dims: As for `infer`. With `memory`, also the ends of a range: `{"batch": (1, 256)}`.
        memory: A budget for the weights and the peak, in bytes or as `"8GB"` or `"512MiB"`. The
            result says whether the model `fits`, and the `largest` size of each range that does.
        depth: How many levels of `blocks` to give: scopes, functions, loops and repeated layers.

    Raises:
        ReadError: The model cannot be read, or has no such size or input.
        ModelError: It does not run at the given sizes, or nothing bounds what `memory` must hold.
    """
    numbers, ranges = split_ranges(dims, most=2)
    if ranges and memory is None:
        raise ReadError(f"A range for {listed(ranges)} needs a budget, as in --memory 8GB.")
    if not isinstance(depth, int) or depth < 0:
        raise ReadError(f"The depth must be a whole number from 0 on, not {depth!r}.")
    limit = None if memory is None else _bytes(memory)
    opened = Opened(model, dims=numbers, **options)
    inference = require_runs(opened.infer())
    tally, separate = measure(opened, inference)
    budget = None if limit is None else _Budget(inference, limit, named_ranges(inference, ranges))
    fit = budget.fit(separate) if budget else None
    sample = fit.sample if fit else typical_sample(inference)
    result = cost_of(inference, tally, separate, sample)
    if depth:
        result.blocks = _blocks(opened, inference, tally, separate, sample, depth)
    if fit:
        result.memory, result.fits, result.largest = limit, fit.fits, fit.largest
    general, grown = _cache(opened, inference)
    if grown:
        buffers = {g.input: inference.outputs[g.output] for g in grown}
        shared = Memory(inference, opened.format.costs(), buffers)
        result.cache = cache_of(inference, general, grown, shared, sample)
        if budget:
            _, result.cache.fits, result.cache.largest = budget.fit(shared)
    return result


def measure(opened: Opened, inference: Inference) -> tuple[Tally, Memory]:
    costs = opened.format.costs()
    return Tally(inference, costs.COUNTERS, costs.PRODUCTS), Memory(inference, costs)


def _blocks(
    opened: Opened,
    inference: Inference,
    tally: Tally,
    memory: Memory,
    sample: Mapping[str, int],
    depth: int,
) -> tuple[BlockCost, ...]:
    from shapewright.analysis.blocks import block_tree
    from shapewright.analysis.shares import Shares
    from shapewright.analysis.wiring import Wiring
    from shapewright.result.blocks import block_costs

    wiring = Wiring(inference, opened.format.costs())
    tree = block_tree(wiring, opened.format.scope_of)
    return block_costs(tree, Shares(wiring, tally, memory), sample, depth)


def _cache(opened: Opened, inference: Inference) -> tuple[Inference, list[Grown]]:
    """Growth shows only in formulas, so it is looked for with the given numbers taken out."""
    request = inference.request
    general = generalised(inference).inference if request.dims or request.inputs else inference
    return general, grown_inputs(general, opened.format.costs().COUNTERS)


def _bytes(memory: object) -> int:
    match = None if isinstance(memory, bool) else _BYTES.fullmatch(str(memory))
    if match is None:
        raise ReadError(f"Cannot read the memory {memory!r}. Give bytes, or as in 8GB or 512MiB.")
    number, prefix, is_binary = match.groups()
    power = "kmgt".index(prefix.lower()) + 1 if prefix else 0
    return int(Decimal(number) * (1024 if is_binary else 1000) ** power)


class _Fit(NamedTuple):
    sample: dict[str, int]  # the largest sizes that fit or, if none do, the least that run
    fits: bool
    largest: dict[str, int | None]


class _Budget:
    def __init__(self, inference: Inference, limit: int, ranges: Mapping[str, list[int]]) -> None:
        self._inference, self._limit = inference, limit
        self._names = {name: str(inference.bound.names.get(name)) for name in ranges}
        self._ranges = {
            size: (max(low, size in inference.nonempty), high)
            for size, (low, high) in by_size(inference, ranges).items()
        }
        least = sample_within(inference, self._ranges) if ranges else typical_sample(inference)
        if least is None:
            asked = (f"{name}={low}..{high}" for name, (low, high) in ranges.items())
            raise ModelError(
                f"No size runs at {listed(asked)}. `shapewright check` lists those that do."
            )
        self._least = least

    def fit(self, memory: Memory) -> _Fit:
        from shapewright.analysis.budget import largest_sample

        room, least = self._limit - memory.weight_bytes, self._least
        if self._ranges:
            found = largest_sample(self._inference, memory.peaks, room, self._ranges)
        else:
            found = least if all(evaluate(peak, least) <= room for peak in memory.peaks) else None
        if found is not None and memory.unknown:
            raise ModelError(_unbounded(memory.unknown, [*memory.wanted]))
        largest = {name: found[own] if found else None for name, own in self._names.items()}
        return _Fit(least if found is None else found, found is not None, largest)


def _unbounded(tensors: Sequence[str], unknowns: Sequence[str]) -> str:
    text = f"Cannot tell what fits: nothing bounds the bytes of {listed(tensors, 1)}."
    if not unknowns:
        return text
    return f"{text} The data decides {listed(unknowns, 4)}: give it, as in --dim {unknowns[0]}=200."
