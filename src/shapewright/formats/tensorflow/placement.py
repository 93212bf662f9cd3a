"""Finds the region of each operation, from TensorFlow 1's Switch, Merge, Enter and Exit."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from functools import reduce

from shapewright.formats.tensorflow.operations import Body, Op, port_of
from shapewright.graph.node_order import CycleError, in_order
from shapewright.graph.nodes import MAX_NESTING

ARM, HEAD, BODY = "arm", "head", "body"


class FlowContext:
    """The top level, one side of a predicate, the part of a loop before its test, or its body."""

    __slots__ = ("_inner", "chain", "key", "kind", "port")

    def __init__(
        self, outer: FlowContext | None = None, kind: str = "", key: str = "", port: int = 0
    ) -> None:
        self.kind, self.port = kind, port
        self.key = key  # the predicate, or the name of the frame
        self.chain: tuple[FlowContext, ...] = (*outer.chain, self) if outer else (self,)
        self._inner: dict[tuple[str, str, int], FlowContext] = {}

    @property
    def outer(self) -> FlowContext:
        return self.chain[max(len(self.chain) - 2, 0)]

    def inner(self, kind: str, key: str = "", port: int = 0) -> FlowContext:
        if (kind, key, port) not in self._inner:
            self._inner[kind, key, port] = FlowContext(self, kind, key, port)
        return self._inner[kind, key, port]

    def is_within(self, other: FlowContext) -> bool:
        return len(self.chain) >= len(other.chain) and self.chain[len(other.chain) - 1] is other

    def loop(self) -> FlowContext | None:
        """The head of the innermost loop around it."""
        return next((place for place in reversed(self.chain) if place.kind == HEAD), None)


def _common(a: FlowContext, b: FlowContext) -> FlowContext:
    return next(place for place in reversed(a.chain) if b.is_within(place))


def origin(op: Op, at: int) -> tuple[Op, str]:
    """An input's maker and name, looking through copies."""
    return op.sources[at].original or (op.sources[at], op.inputs[at])


def is_switch(op: Op) -> bool:
    return op.kind.role == "Switch" and len(op.inputs) == 2


def is_loop_switch(op: Op) -> bool:
    return is_switch(op) and op.place.kind == HEAD and origin(op, 1)[0].kind.op == "LoopCond"


def forward_sources(op: Op) -> list[Op]:
    """What it waits for, without the edges that close a loop."""
    if op.kind.role == "Merge":
        return [source for source in op.needs if source.kind.role != "NextIteration"]
    return op.needs


class Placement:
    """The branch or loop in which each operation of a body lies."""

    def __init__(self, body: Body) -> None:
        self.top = FlowContext()
        self.tangled: set[Op] = set()  # they depend on regions that do not nest
        self.leaving: dict[
            Op, Op
        ] = {}  # they lie between a loop's Switch, given here, and its Exit
        self.joins: dict[Op, str] = {}  # each Merge that ends a branch, with the predicate
        self._body = body
        self._enters: dict[str, list[Op]] = defaultdict(list)
        for op in body.values():
            if op.kind.role == "Enter":
                self._enters[frame_of(op)].append(op)
        self._heads: dict[str, FlowContext] = {}
        self._output_places: dict[
            Op, list[FlowContext]
        ] = {}  # where they differ from the operation's
        self.ops = self._sorted()
        for op in self.ops:
            self._place(op)

    def _sorted(self) -> list[Op]:
        def needs(item: Op | str) -> Iterable[Op | str]:
            if isinstance(item, str):  # a frame is entered once all its inputs are there
                return (source for enter in self._enters[item] for source in enter.needs)
            return (frame_of(item),) if item.kind.role == "Enter" else forward_sources(item)

        try:
            items: list[Op | str] = [*self._body.values()]
            return [item for item in in_order(items, needs) if isinstance(item, Op)]
        except CycleError as error:
            name = next(item.name for item in error.cycle if isinstance(item, Op))
            raise self._body.refusal(f"has a cycle through the node {name!r}") from None

    def place_of(self, source: Op, tensor: str) -> FlowContext:
        places = self._output_places.get(source)
        return source.place if places is None else places[port_of(tensor) if len(places) > 1 else 0]

    def _input_places(self, op: Op) -> list[FlowContext]:
        pairs = zip(op.sources, op.inputs, strict=True)
        places = [
            self.place_of(*pair)
            for pair in pairs
            if op.kind.role != "Merge" or pair[0].kind.role != "NextIteration"
        ]
        # Waiting for an Enter or an Exit crosses the frame; waiting for a Switch picks no side.
        return places + [
            self.place_of(source, "") if source.kind.role in ("Enter", "Exit") else source.place
            for source in op.controls
        ]

    def _deepest(self, op: Op, places: list[FlowContext]) -> FlowContext:
        deepest = max(places, key=lambda place: len(place.chain), default=self.top)
        if deepest is not self.top and not all(map(deepest.is_within, places)):
            self.tangled.add(op)
        return deepest

    def _place(self, op: Op) -> None:
        role = op.kind.role
        if op.kind.op == "Identity" and op.sources:
            op.original = origin(op, 0)
        if role == "Enter":
            self._enter(op)
        elif role == "Merge":
            self._merge(op)
        elif switch := self._left_by(op):
            self.leaving[op], op.place = switch, switch.place.outer
        elif op.kind.op == "ControlTrigger":  # it runs even if what it waits for is dead
            place = self._deepest(op, self._input_places(op))
            op.place = next(p for p in reversed(place.chain) if p.kind != ARM)
        else:
            op.place = self._deepest(op, self._input_places(op))
        if self.tangled and not self.tangled.isdisjoint(op.needs) and op.place.kind == ARM:
            self.tangled.add(op)
        if is_loop_switch(op):
            self._output_places[op] = [op.place.outer, op.place.inner(BODY)]
        elif is_switch(op):
            key = origin(op, 1)[1]
            self._output_places[op] = [
                op.place.inner(ARM, key, at) for at in range(len(op.outputs))
            ]
        elif role == "Exit" and op not in self.leaving:
            self._output_places[op] = [(op.place.loop() or op.place).outer]
        if len(op.place.chain) > 2 * MAX_NESTING:
            raise self._body.refusal(f"nests branches and loops more than {MAX_NESTING} deep")

    def _left_by(self, op: Op) -> Op | None:
        if op.kind.op not in ("Identity", "Exit", "RefExit") or not op.sources:
            return None
        source = op.sources[0]
        if is_loop_switch(source):
            return source if op.inputs[0] == source.outputs[0] else None
        return None if source.kind.role else self.leaving.get(source)

    def _enter(self, op: Op) -> None:
        frame = frame_of(op)
        if frame not in self._heads:
            places = [place for enter in self._enters[frame] for place in self._input_places(enter)]
            self._heads[frame] = self._deepest(op, places).inner(HEAD, frame)
        op.place = self._heads[frame].outer
        self._output_places[op] = [self._heads[frame]]

    def _merge(self, op: Op) -> None:
        places = self._input_places(op)
        data = places[: len(places) - len(op.controls)]
        op.place = reduce(_common, data) if data else self.top
        sides = {(place.kind, place.key, place.outer) for place in data}
        if len(set(data)) == len(op.inputs) > 1 and sides == {(ARM, data[0].key, op.place)}:
            self.joins[op] = data[0].key


def frame_of(enter: Op) -> str:
    return str(enter.kind.attributes.get("frame_name", ""))
