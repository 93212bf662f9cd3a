"""Counts multiply-accumulates, through branches and loops."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from re import Pattern
from typing import Literal, NamedTuple, TypeAlias

from shapewright.algebra import (
    Size,
    Symbol,
    TooLargeError,
    choice,
    product,
    substitute,
    symbol,
    symbols_of,
    total,
)
from shapewright.algebra.ceilings import at_most, is_plain
from shapewright.algebra.polynomial import split_by
from shapewright.analysis.node_context import NodeContext
from shapewright.analysis.verdict import taken_frames
from shapewright.engine.frame import Frame
from shapewright.engine.inference import Inference
from shapewright.engine.loops import COUNTS_TRIPS
from shapewright.graph.records import Site
from shapewright.graph.scope import UnknowableError
from shapewright.rules.einsum import parse_equation

Counters: TypeAlias = Mapping[str, Callable[[NodeContext], Size]]
Bound: TypeAlias = Literal["exact", "at most", "at least", "roughly"]


def bound_of(*, is_worst_case: bool, is_partial: bool) -> Bound:
    """A worst case that also leaves something out bounds nothing."""
    if is_partial:
        return "roughly" if is_worst_case else "at least"
    return "at most" if is_worst_case else "exact"


class Work(NamedTuple):
    site: Site
    macs: Size | None  # over a whole run; None if nothing bounds them, or they cannot be counted
    is_exact: bool


class Tally:
    """Where the data decides a size, a side or a number of trips, it takes the worst case."""

    def __init__(self, inference: Inference, counters: Counters, products: Pattern[str]) -> None:
        """`products` matches the operators that multiply matrices, with a counter or without."""
        self._inference, self._counters, self._products = inference, counters, products
        self._has_rivals, self._takes_every_side = False, False
        self.uncounted: Counter[str] = Counter()
        self.wanted: dict[str, None] = {}  # the unknowns that nothing bounds
        self.work = [self._bounded(work) for work in self._work_in(inference.frame)]
        self.shares = self.work  # each node's own worst case, even on the cheaper side of a branch
        if self._has_rivals:
            self._takes_every_side = True
            self.shares = [self._bounded(work) for work in self._work_in(inference.frame)]

    @property
    def bound(self) -> Bound:
        return bound_of(
            is_worst_case=any(w.macs is not None and not w.is_exact for w in self.work),
            is_partial=any(w.macs is None for w in self.work),
        )

    def _bounded(self, work: Work) -> Work:
        macs = None if work.macs is None else self._inference.scope.facts.simplify(work.macs)
        if macs is None or is_plain(macs):
            return work._replace(macs=macs)
        self.wanted |= unbounded_names(macs)
        return Work(work.site, at_most(macs), False)

    def _work_in(self, frame: Frame) -> Iterator[Work]:
        for node in frame.graph.nodes:
            if node.call.is_idle:
                continue
            if node in frame.regions or node.op in self._counters:
                site = Site(frame.scope.prefix, node)
                try:
                    yield from [*self._work_of(frame, site)]
                except (UnknowableError, TooLargeError, ValueError, IndexError):
                    yield Work(site, None, False)  # it is malformed, or too little is known
            elif node.source is not None:
                self.uncounted[node.op] += not self._takes_every_side
                if node.call.rule is None or self._products.search(node.op):
                    yield Work(Site(frame.scope.prefix, node), None, False)

    def _work_of(self, frame: Frame, site: Site) -> Iterator[Work]:
        region = frame.regions.get(site.node)
        if region is None:
            context = NodeContext(self._inference, frame, site.node)
            if all(y.dims is None for y in context.outputs):  # its rule failed, or knew too little
                raise UnknowableError
            yield Work(site, self._counters[context.op](context), True)
        elif region.kind == "branch":
            yield from self._branch(frame, site)
        else:
            for inner in (inner for inner in region.frames if not inner.is_dead):
                for work in self._work_in(inner):
                    yield work if region.trips is None else self._repeated(work, site, region.trips)

    def _branch(self, frame: Frame, site: Site) -> Iterator[Work]:
        region = frame.regions[site.node]
        taken = taken_frames(self._inference, frame, region)
        sides = [
            (True if len(taken) == 1 else condition, [*self._work_in(inner)])
            for inner, condition in zip(region.frames, region.conditions, strict=True)
            if any(inner is other for other in taken)
        ]
        if all(is_plain(condition) for condition, _ in sides):
            for condition, side in sides:
                yield from (
                    w if w.macs is None else w._replace(macs=choice(condition, w.macs, 0))
                    for w in side
                )
            return
        self._has_rivals = True
        if self._takes_every_side:
            yield from (work._replace(is_exact=False) for _, side in sides for work in side)
            return
        sums = [
            total(n for w in side if (n := self._bounded(w).macs) is not None) for _, side in sides
        ]
        for at, (_, side) in enumerate(sides):
            # The side that costs most counts, or the first of those that tie.
            is_most = [
                sums[at] > n if other < at else sums[at] >= n for other, n in enumerate(sums)
            ]
            for work in side:
                macs = work.macs
                for condition in is_most:
                    macs = None if macs is None else choice(condition, macs, 0)
                yield Work(work.site, macs, False)

    def _repeated(self, work: Work, loop: Site, trips: Size) -> Work:
        """A cost that grows by a step on each trip is summed exactly."""
        if work.macs is None:
            return work
        index = trip_index(self._inference, loop, work.macs)
        if index is None or isinstance(work.macs, int):
            return work._replace(macs=work.macs * trips)
        slope, rest = split_by(work.macs, index)
        if index not in symbols_of(slope, rest):
            return work._replace(macs=rest * trips + slope * (trips * (trips - 1) // 2))
        most = over_trips(work.macs, index, trips)
        self.wanted |= unbounded_names(trips)
        return Work(work.site, None if most is None else most * trips, False)


def unbounded_names(size: Size | None) -> dict[str, None]:
    unknowns = sorted(symbols_of(size), key=lambda found: found.order)
    return {found.name: None for found in unknowns if at_most(found) is None}


def trip_index(inference: Inference, loop: Site, size: Size) -> Symbol | None:
    origins = inference.scope.environment.origins
    unknowns = (found for found in symbols_of(size) if not found.is_input)
    return next((s for s in unknowns if origins[s.name][1:] == (loop, COUNTS_TRIPS)), None)


def over_trips(size: Size, index: Symbol, trips: Size) -> Size | None:
    """The most that a size comes to on any trip."""
    bounded = symbol(index.name, is_input=False, order=index.order, high=trips - 1)
    return at_most(substitute(size, {index: bounded}))


def contraction(node: NodeContext) -> Size:
    """An Einstein sum as one loop nest: each point takes a product of all operands."""
    terms, output = parse_equation(node.attribute("equation"))
    shapes = [node.input(at).shape for at in range(len(node.inputs))]
    summed: dict[str, Size] = {}
    for term, shape in zip(terms, shapes, strict=True):
        head, _, tail = term.partition("...")
        sizes = zip(
            head + tail, (*shape[: len(head)], *shape[len(shape) - len(tail) :]), strict=True
        )
        summed.update({label: n for label, n in sizes if label not in output and n != 1})
    return product(node.outputs[0].shape) * product(summed.values()) * (len(terms) - 1)
