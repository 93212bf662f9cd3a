"""Proves that each sample of a batch gives what it gives alone, or finds the node in the way.

The claim covers the batches whose samples each run alone. Most operators are judged by their axis
rules. A format lists in `Operators` those that take sizes or indices as an input, or hold lists.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from shapewright.algebra import Symbol, symbols_of
from shapewright.analysis.independence.indices import Indexing, is_nonnegative
from shapewright.analysis.independence.rules import BatchRules, Move, Operators
from shapewright.analysis.independence.states import (
    EMPTY,
    SHARED,
    BatchDim,
    Indices,
    Mixed,
    State,
    common,
)
from shapewright.analysis.node_context import NodeContext, contexts_in, final
from shapewright.analysis.tensors import owner
from shapewright.engine.frame import Frame, Region
from shapewright.engine.inference import Inference
from shapewright.engine.loops import COUNTS_TRIPS
from shapewright.graph.records import MAX_NESTED_NODES, Site
from shapewright.graph.tensor import Collection, Handle, Tensor


class Mixing(NamedTuple):
    site: Site
    reason: str  # follows the node's name

    def __str__(self) -> str:
        return f"{self.site.name} ({self.site.node.op}) {self.reason}"


class Independence(NamedTuple):
    mixing: Mixing | None  # the first node that may mix samples on the way to an output
    outputs: dict[str, BatchDim]  # those that hold the batch, by their keys


def first_mixing(inference: Inference, batch: Symbol, operators: Operators) -> Mixing | None:
    """None if the samples along this free input size are proven not to mix."""
    return independence(inference, batch, operators).mixing


def independence(inference: Inference, batch: Symbol, operators: Operators) -> Independence:
    facts = inference.scope.facts
    size = facts.simplify(batch)
    if not isinstance(size, Symbol) or facts.proves(size >= 2) or facts.proves(size <= 1):
        needs = inference.scope.requirements
        site = next(r.site for r in needs if symbols_of(r.condition) & {batch, *symbols_of(size)})
        return Independence(Mixing(site, f"does not take every {batch}"), {})
    return _Prover(inference, size, operators).run()


class _Prover(BatchRules):
    def __init__(self, inference: Inference, batch: Symbol, operators: Operators) -> None:
        super().__init__(inference, batch, operators)
        self.inference = inference
        self.states: dict[tuple[int, str], State] = {}  # by the frame's id; absent if shared
        self.stored: list[Mixed] = []  # what went into a variable, a queue or a table
        self.visited = 0

    def run(self) -> Independence:
        frame = self.inference.frame
        for name in self.inference.inputs:
            x = final(self.inference, frame, name)
            axes = [a for a, n in enumerate(x.dims or ()) if self.batch in symbols_of(n)]
            if len(axes) == 1 and x.shape[axes[0]] == self.batch:
                self.store(frame, name, x, BatchDim(axes[0]))
            elif not axes:
                self.store(frame, name, x, SHARED)
            elif reader := next(iter(self._readers(name)), None):
                return Independence(
                    Mixing(reader, f"reads {name}, which has no one batch axis"), {}
                )
        self.walk(frame)
        states = {key: self.state(frame, name) for key, name in self.inference.outputs.items()}
        ends = [s.origin if isinstance(s, Indices) else s for s in states.values()]
        mixed = [state for state in (*ends, *self.stored) if isinstance(state, Mixed)]
        if first := min(mixed, key=lambda state: state.order, default=None):
            reason = "may mix the samples" if first.holds_data else "depends on the batch size"
            return Independence(Mixing(first.site, reason), {})
        return Independence(None, {k: s for k, s in states.items() if isinstance(s, BatchDim)})

    def _readers(self, name: str) -> Iterable[Site]:
        for node in self.inference.frame.graph.nodes:
            if name in node.inputs or any(name in graph.captures for graph in node.call.graphs):
                yield Site("", node)

    def state(self, frame: Frame, name: str) -> State:
        return self.states.get((id(owner(frame, name)), name), SHARED)

    def store(self, frame: Frame, name: str, x: Tensor, state: State) -> None:
        self.states[id(frame), name] = state
        if not isinstance(state, Mixed):
            axis = _axis(state)
            sizes = [size for at, size in enumerate(x.dims or ()) if at != axis]
            known = (*sizes, *((x.values or ()) if state is SHARED else ()))
            self.steady.update(s for s in known if isinstance(s, Symbol) and s != self.batch)

    def walk(self, frame: Frame) -> None:
        for context in contexts_in(self.inference, frame):
            if context.node.call.is_idle:
                continue
            self.visited += 1
            if is_nonnegative(self, context):
                self.nonnegative.add(context.output_key(0))
            inputs = [self.state(frame, name) for name in context.node.inputs]
            fault = self.fault(context, inputs, bool(context.node.call.graphs))
            found = self.proven(context, inputs, fault)
            has_handle = any(x and isinstance(x.held, Handle) for x in context.inputs)
            if has_handle and not context.region and not found and set(inputs) != {SHARED}:
                self.stored.append(fault)
            for port, (name, y) in enumerate(
                zip(context.node.outputs, context.outputs, strict=True)
            ):
                state = found.get(port, fault)
                if isinstance(state, Mixed):
                    state = self.by_value(y, state)
                else:
                    self.steady.update(self.arising(context, y, state))
                if isinstance(y.held, Collection) and y.held.blank:
                    state = EMPTY if self.is_steady(y.held.length) or state is SHARED else state
                if name:
                    self.store(frame, name, y, state)

    def proven(
        self, context: NodeContext, inputs: Sequence[State], fault: Mixed
    ) -> Mapping[int, State]:
        if context.region:
            return self.region(context, context.region, inputs)
        if context.op in self.operators.moves and set(inputs) != {SHARED}:
            return self.moved(context, self.operators.moves[context.op], inputs)
        if found := self.node(context, inputs):
            return found
        rule = self.operators.indexing.get(context.op)
        state = rule and rule(Indexing(self, context, inputs, fault))
        return {0: state} if state else {}

    def arising(self, context: NodeContext, y: Tensor, state: State) -> Iterable[Symbol]:
        """The unknowns that a proven node makes, off the batch axis."""
        axis = _axis(state)
        origins = self.inference.scope.environment.origins
        for found in symbols_of(*(n for at, n in enumerate(y.dims or ()) if at != axis)):
            site = None if found.is_input else origins[found.name].site
            if site and site.node is context.node and not context.region:
                yield found

    def fault(
        self, context: NodeContext, inputs: Iterable[State] = (), has_data: bool = True
    ) -> Mixed:
        """The state of an unproven output: an earlier node's fault, or else this one's."""
        states = list(inputs)
        mixed = [state for state in states if isinstance(state, Mixed)]
        if earlier := [state for state in mixed if state.holds_data]:
            return min(earlier, key=lambda state: state.order)
        has_data |= any(isinstance(state, BatchDim) for state in states)
        return Mixed(Site(context.frame.scope.prefix, context.node), self.visited, has_data)

    def moved(self, context: NodeContext, move: Move, inputs: Sequence[State]) -> dict[int, State]:
        others = (s for at, s in enumerate(inputs) if at not in move.sources and at != move.sizes)
        if any(state is not SHARED for state in others) or max(move.sources) >= len(inputs):
            return {}
        fault = self.fault(context, inputs)
        parts = [_shifted(inputs[at], 0, added) or fault for at, added in move.sources.items()]
        found = _joined(parts, fault)
        return {} if found is EMPTY else {0: found}

    def region(
        self, context: NodeContext, region: Region, inputs: Sequence[State]
    ) -> Mapping[int, State]:
        if region.kind == "loop":
            return self.loop(context, region, inputs)
        arms = zip(region.frames, region.conditions or [True], strict=True)
        known = context.frame.scope.facts
        frames = [frame for frame, c in arms if self.facts.reduce(known.reduce(c)) is not False]
        count = len(inputs) - len(region.frames[0].graph.inputs)
        if any(state is not SHARED for state in inputs[:count]):  # they pick the branch
            return {}
        results = [self.enter(frame, inputs[count:]) for frame in frames]
        fault = self.fault(context)
        return dict(enumerate(_joined(arms, fault) for arms in zip(*results, strict=False)))

    def enter(self, frame: Frame, arguments: Sequence[State]) -> list[State]:
        for name, state in zip(frame.graph.inputs, arguments, strict=False):
            self.store(frame, name, final(self.inference, frame, name), state)
        self.walk(frame)
        if frame.graph.keeps_names and frame.outer is not None:
            self.states.update({(id(frame.outer), name): self.state(frame, name) for name in frame})
        return [self.state(frame, name) for name in frame.graph.outputs]

    def loop(
        self, context: NodeContext, region: Region, inputs: Sequence[State]
    ) -> dict[int, State]:
        """By induction over the trips, of which every run must make the same number."""
        names = region.frames[0].graph.inputs
        scan = self.operators.scans.get(context.op)
        read, stacked = scan(context) if scan else ((), ())
        fault = self.fault(context)
        given = [*[SHARED] * (len(names) - len(inputs)), *inputs]
        for at, axis in enumerate(read, len(given) - len(read)):
            given[at] = _shifted(given[at], axis, -1) or fault
        carried = [at - len(names) for at, name in enumerate(names) if name in region.carried]
        free = {at % len(given) for at in (*carried, *range(-len(read), 0))}
        if any(state is not SHARED for at, state in enumerate(given) if at not in free):
            return {}
        origins = self.inference.scope.environment.origins
        counters = {n for n, o in origins.items() if o.reason == COUNTS_TRIPS and o.site}
        steady = self.steady | {
            found
            for frame in region.frames
            for x in frame.values()
            for found in symbols_of(*(x.values or ()), *(x.dims or ()), *region.conditions)
            if found.name in counters and origins[found.name].site == fault.site
        }
        while True:
            if self.visited > MAX_NESTED_NODES:  # each level of loops multiplies the attempts
                return {}
            self.steady = set(steady)  # what the last attempt learned depends on its guesses
            results = [self.enter(f, given[len(given) - len(names) :]) for f in region.frames][-1]
            joined = [
                _joined([given[at], new], fault) for at, new in zip(carried, results, strict=False)
            ]
            if joined == [given[at] for at in carried]:
                break
            for at, state in zip(carried, joined, strict=True):
                given[at] = state
        if not symbols_of(*region.conditions) <= self.steady:
            self.steady = steady
            return dict.fromkeys(range(len(context.outputs)), fault)
        yields = zip(results[len(carried) :], stacked, strict=False)
        found = [*joined, *(_shifted(state, axis, 1) or fault for state, axis in yields)]
        return dict(enumerate(found[len(results) - len(context.outputs) :]))


def _axis(state: State) -> int | None:
    dim = state.dim if isinstance(state, Indices) else state
    return dim.axis if isinstance(dim, BatchDim) else None


def _shifted(state: State, axis: int, added: int) -> State | None:
    """After an axis is added at `axis`, or taken away. None if that is the batch's own."""
    if isinstance(state, Indices):
        return None
    if not isinstance(state, BatchDim) or state.axis < axis:
        return state
    return None if added < 0 and state.axis == axis else state._replace(axis=state.axis + added)


def _joined(states: Iterable[State], fault: Mixed) -> State:
    """The state of a tensor that is any one of these."""
    kinds = [state for state in dict.fromkeys(states) if state is not EMPTY]
    if mixed := [state for state in kinds if isinstance(state, Mixed) and state.holds_data]:
        return min(mixed, key=lambda state: state.order)
    if len(kinds) < 2:
        return kinds[0] if kinds else EMPTY
    dims = [state for state in kinds if isinstance(state, BatchDim)]
    return (common(dims) if len(dims) == len(kinds) else None) or fault
