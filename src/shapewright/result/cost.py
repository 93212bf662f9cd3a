"""The result of `cost`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from math import prod

from shapewright import algebra
from shapewright.algebra import TooLargeError, evaluate, maximum, symbols_of, total
from shapewright.algebra.polynomial import terms_of, within_budget
from shapewright.analysis.caches import Grown, bytes_per_token, longest_context
from shapewright.analysis.memory import Memory
from shapewright.analysis.work import Bound, Tally
from shapewright.engine.inference import Inference
from shapewright.graph.nodes import HIDDEN
from shapewright.result.notebook import table
from shapewright.result.records import Record
from shapewright.result.sizes import Dim, Size, wrap

_LISTED = 20
_MOST_FACTORED = 200  # the weight of a formula


class Amount(Record):
    """A count as a formula of the free sizes, and as a number at the sample sizes."""

    formula: Dim
    at_sample: int
    is_exact: bool
    bound: Bound  # "at most" for a worst case, "at least" if it leaves something out, or "roughly"


class Share(Record):
    """What one node or tensor adds."""

    name: str
    op: str | None
    amount: Amount


class BlockCost(Record):
    """What a block adds, or a single node or input. In a stack, all the layers are summed."""

    name: str
    kind: str  # such as "scope", "stack", "loop", "node" or "input"
    count: int  # of the layers that are summed
    nodes: int  # that work on the data: no weights, and no size arithmetic
    macs: Amount
    weight_bytes: int  # a weight counts for the first node that reads it
    peak_bytes: int  # of the tensors that it makes, those alive at the peak at the sample sizes
    blocks: tuple[BlockCost, ...]


class Cache(Record):
    """The outputs that are inputs grown along an axis, as a decoder's keys and values are."""

    tensors: dict[str, str]  # the output of each such input
    bytes_per_token: Amount | None  # in all of them, for the whole batch; None for strings
    longest_context: int | None  # None if the conditions on the sizes set no limit
    value_limits: dict[str, int]  # the greatest value of each bounded input, such as position ids
    peak_bytes: Amount  # if each output is written into its input's buffer
    fits: bool | None  # as in Cost, with such shared buffers
    largest: dict[str, int | None]


class Cost(Record):
    """What it takes to run a model once."""

    sample: dict[str, int]  # a number for each free size; empty if there is none
    weight_bytes: int
    weight_bound: Bound
    macs: Amount  # multiply-accumulates
    peak_bytes: Amount  # of the tensors that are alive at once, in the file's order of nodes
    peak_node: str | None  # where that is, at the sample sizes
    nodes: tuple[Share, ...]  # each that multiplies, the costliest first
    tensors: tuple[Share, ...]  # the largest ones, in bytes
    blocks: tuple[BlockCost, ...]  # down to the depth that was asked for
    uncounted: dict[str, int]  # the operators that add no multiply-accumulates, with their nodes
    unbounded: tuple[str, ...]  # nodes and tensors that are left out, for want of a formula
    unknowns: tuple[str, ...]  # sizes that the data decides, a number for which would count more
    cache: Cache | None
    memory: int | None  # the budget, in bytes
    fits: bool | None  # the weights and the peak at the sample sizes, in that budget
    largest: dict[str, int | None]  # that runs and fits, in each range; None if none does

    def _repr_html_(self) -> str:
        amounts = {"Multiply-accumulates": self.macs, "Peak activation bytes": self.peak_bytes}
        rows = [
            (label, qualified(f"{n.at_sample:,}", n.bound), str(n.formula))
            for label, n in amounts.items()
        ]
        weights = qualified(f"{self.weight_bytes:,}", self.weight_bound)
        sizes = ", ".join(f"{name}={number}" for name, number in self.sample.items())
        return table(("", sizes, ""), [("Weight bytes", weights, ""), *rows])


def qualified(number: str, bound: Bound) -> str:
    return number if bound == "exact" else f"{bound} {number}"


class _Long(Size):
    """A sum or a maximum with more terms than one formula may have. It prints and evaluates."""

    __slots__ = ("_combine", "_parts")

    def __init__(
        self, combine: Callable[[Iterable[int]], int], parts: Sequence[algebra.Size]
    ) -> None:
        super().__init__(None)
        self._combine, self._parts = combine, parts

    def __str__(self) -> str:
        texts = [f"({_terms_text(part)})" for part in self._parts]
        return " + ".join(texts) if self._combine is sum else f"max({', '.join(texts)})"

    __repr__ = __str__

    @property
    def names(self) -> frozenset[str]:
        return frozenset(found.name for found in symbols_of(*self._parts))

    def _evaluate(self, sizes: Mapping[str, int]) -> int:
        return self._combine(Size(part).evaluate(sizes) for part in self._parts)


def _terms_text(size: algebra.Size) -> str:
    """Term by term: to factor hundreds of long sums would take minutes, and help no reader."""
    if isinstance(size, int) or size.weight <= _MOST_FACTORED:
        return str(size)
    return " + ".join(
        "*".join([str(factor), *(f"({a})" if a.weight > 1 else str(a) for a in monomial)])
        for monomial, factor in size.terms.items()
    )


def _amount(formula: Dim, at_sample: int, bound: Bound) -> Amount:
    return Amount(formula=formula, at_sample=at_sample, is_exact=bound == "exact", bound=bound)


class Amounts:
    """Gives formulas their numbers at the sample sizes."""

    def __init__(self, inference: Inference, sample: Mapping[str, int]) -> None:
        self._facts = inference.scope.facts
        self._at_sample = cache(lambda atoms: prod(evaluate(atom, sample) for atom in atoms))

    def of(self, size: algebra.Size, bound: Bound) -> Amount:
        return _amount(wrap(size, self._facts), self.number(size), bound)

    def number(self, size: algebra.Size) -> int:
        """Term by term, since the sums of a peak have most of theirs in common."""
        return sum(factor * self._at_sample(atoms) for atoms, factor in terms_of(size).items())

    def combined(
        self, combine: Callable[..., int], parts: Sequence[algebra.Size], bound: Bound
    ) -> Amount:
        try:
            if combine is max and parts[1:]:  # before any work goes into it
                within_budget(sum(part.weight for part in parts if not isinstance(part, int)))
            return self.of(total(parts) if combine is sum else maximum(*parts), bound)
        except TooLargeError:
            return _amount(_Long(combine, parts), combine(map(self.number, parts)), bound)


def cache_of(
    inference: Inference,
    general: Inference,
    grown: Sequence[Grown],
    shared: Memory,
    sample: Mapping[str, int],
) -> Cache:
    """`general` is the model without the given numbers."""
    from shapewright.analysis.input_values import value_bounds

    amounts, per_token = Amounts(inference, sample), bytes_per_token(inference, grown)
    bounds = value_bounds(general).items()
    return Cache(
        tensors={each.input: each.output for each in grown},
        bytes_per_token=None if per_token is None else amounts.of(per_token, "exact"),
        longest_context=longest_context(general, grown),
        value_limits={name: high for name, (_, high) in bounds if isinstance(high, int)},
        peak_bytes=amounts.combined(max, [*shared.peaks], shared.bound),
        fits=None,
        largest={},
    )


def cost_of(inference: Inference, tally: Tally, memory: Memory, sample: Mapping[str, int]) -> Cost:
    amounts = Amounts(inference, sample)

    def share(name: str, op: str | None, size: algebra.Size, is_exact: bool) -> Share:
        return Share(name=name, op=op, amount=amounts.of(size, "exact" if is_exact else "at most"))

    nodes = [
        share(w.site.name, w.site.node.op, w.macs, w.is_exact)
        for w in tally.shares
        if w.macs is not None
    ]
    counts = Counter(w.macs for w in tally.work if w.macs is not None)
    sums = [count * size for size, count in counts.items()]
    at_sample = {size: evaluate(size, sample) for size in {*memory.tensors.values()}}
    shown = (item for item in memory.tensors.items() if HIDDEN not in item[0])
    largest = sorted(shown, key=lambda item: -at_sample[item[1]])[:_LISTED]
    site = memory.peaks[max(memory.peaks, key=amounts.number)]
    return Cost(
        sample={**sample, **{size.name: number for size, number, _ in inference.filled}},
        weight_bytes=memory.weight_bytes,
        weight_bound=memory.weight_bound,
        macs=amounts.combined(sum, sums, tally.bound),
        peak_bytes=amounts.combined(max, [*memory.peaks], memory.bound),
        peak_node=site and site.name,
        nodes=tuple(sorted(nodes, key=lambda share: -share.amount.at_sample)),
        tensors=tuple(share(n, None, size, n not in memory.at_most) for n, size in largest),
        blocks=(),
        uncounted=dict(tally.uncounted.most_common()),
        unbounded=(*(w.site.name for w in tally.work if w.macs is None), *memory.unknown),
        unknowns=tuple(tally.wanted | memory.wanted),
        cache=None,
        memory=None,
        fits=None,
        largest={},
    )
