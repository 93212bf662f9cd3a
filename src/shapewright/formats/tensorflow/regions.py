"""The tree of branches and loops of a TensorFlow 1 graph.

It serves inference, the rebuilt contexts and the change to If and While.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

from shapewright.formats.tensorflow.operations import Body, Op
from shapewright.formats.tensorflow.placement import (
    ARM,
    BODY,
    HEAD,
    FlowContext,
    Placement,
    forward_sources,
    is_loop_switch,
    is_switch,
    origin,
)
from shapewright.graph.node_order import CycleError, in_order


def _as_created(merges: list[Op]) -> list[Op]:
    """TensorFlow numbers the Merges of a name scope, and Grappler lists them in any order."""
    scopes: dict[str, list[Op]] = defaultdict(list)
    for merge in merges:
        scopes[merge.name.rstrip("_0123456789")].append(merge)
    return [
        op for own in scopes.values() for op in sorted(own, key=lambda m: (len(m.name), m.name))
    ]


class Branch:
    """The operations on the sides of one predicate, from its Switches to its Merges.

    A gradient reads the tensors inside the branch that it belongs to. Such a branch comes in
    several parts, which share their `whole`.
    """

    def __init__(self, ops: list[Op], whole: Hashable, tree: Tree, place: FlowContext) -> None:
        self.ops, self.whole, self.place = ops, whole, place
        self.switches = [op for op in ops if op.place is place and is_switch(op)]
        self.merges = _as_created([op for op in ops if op.place is place and not is_switch(op)])
        self.key = tree.predicate_of(ops[0], place)
        self.first_switch: Op = tree.first_switch[place, self.key]  # reads the predicate
        self.is_case = self.first_switch.kind.op == "_SwitchN"
        self.sides = [
            place.inner(ARM, self.key, port) for port in range(len(self.first_switch.outputs))
        ]
        self.arms = [tree.nest([op for op in ops if op.place.is_within(s)], s) for s in self.sides]

    @property
    def name(self) -> str:
        """The name scope that TensorFlow gave it, as far as that shows."""
        anchors = [s.sources[1] for s in self.switches if s.sources[1].name.endswith("/pred_id")]
        anchor = (anchors or self.merges or self.switches or self.ops)[0]
        return anchor.name.rpartition("/")[0] or anchor.name


class Variable(NamedTuple):
    """What a loop carries. Freezing prunes the parts that nothing reads."""

    enter: Op
    merge: Op
    next: Op
    switch: Op | None
    exit: Op | None


class Loop:
    def __init__(self, ops: list[Op], tree: Tree, place: FlowContext) -> None:
        self.ops, self.place = ops, place
        self.enters = [op for op in ops if op.place is place.outer]
        self.tests = [op for op in ops if op.place is place and op.kind.op == "LoopCond"]
        self.switches = [op for op in ops if op.place is place and is_loop_switch(op)]
        switches = {switch.sources[0]: switch for switch in reversed(self.switches)}
        variables = {}
        for op in ops:
            roles = {source.kind.role: source for source in op.sources}
            is_join = op.place is place and op.kind.role == "Merge" and len(op.sources) == 2
            if is_join and roles.keys() == {"Enter", "NextIteration"}:
                switch = switches.get(op)
                ends = roles["Enter"], op, roles["NextIteration"]
                variables[op] = Variable(*ends, switch, tree.exits.get(switch))
        merges = _as_created(sorted(variables, key=tree.position.__getitem__))
        self.variables = [variables[merge] for merge in merges]
        inside = place.inner(BODY)
        head = [op for op in ops if op.place.is_within(place) and not op.place.is_within(inside)]
        self.head = tree.nest(head, place)
        self.body = tree.nest([op for op in ops if op.place.is_within(inside)], inside)

    @property
    def name(self) -> str:
        return (self.tests[0].name.rpartition("/")[0] if self.tests else "") or self.place.key


Item: TypeAlias = Op | Branch | Loop


def regions_in(items: Sequence[Item]) -> Iterator[Branch | Loop]:
    """At every depth, the outer ones first."""
    for item in items:
        if not isinstance(item, Op):
            yield item
            for part in item.arms if isinstance(item, Branch) else (item.head, item.body):
                yield from regions_in(part)


class Tree:
    """The nested branches and loops of a body.

    `items` are the operations and regions of the top level, in an order in which they run.
    """

    def __init__(self, body: Body) -> None:
        self.body, self.placement = body, Placement(body)
        ops = self.placement.ops
        self.items: list[Item] = [*ops]
        self.first_switch: dict[tuple[FlowContext, str], Op] = {}
        self.exits: dict[Op | None, Op] = {}  # by their Switch
        if any(op.kind.role for op in ops):
            self.position = {op: at for at, op in enumerate(body.values())}
            for op in reversed(ops):
                if is_switch(op):
                    self.first_switch[op.place, origin(op, 1)[1]] = op
                elif op.kind.role == "Exit" and op in self.placement.leaving:
                    self.exits[self.placement.leaving[op]] = op
            self.items = self.nest(ops, self.placement.top)

    def predicate_of(self, op: Op, place: FlowContext) -> str:
        """The predicate of the branch directly in `place` that `op` belongs to, or ""."""
        if op.place is not place:
            inner = op.place.chain[len(place.chain)]
            return inner.key if inner.kind == ARM else ""
        if is_switch(op) and not is_loop_switch(op):
            return origin(op, 1)[1]
        return self.placement.joins.get(op, "")

    def loop_of(self, op: Op, place: FlowContext) -> FlowContext | None:
        """The outermost loop in `place` that `op` belongs to."""
        own = self.placement.place_of(op, "") if op.kind.role == "Enter" else op.place
        return next((inner for inner in own.chain[len(place.chain) :] if inner.kind == HEAD), None)

    def nest(self, ops: list[Op], place: FlowContext) -> list[Item]:
        """Groups operations, which are in order and lie within `place`, into its items."""
        if all(op.place is place and not op.kind.role for op in ops):
            return [*ops]
        units = self._units(ops, place)
        ends = {op for op in ops if op.place is place and op in self.placement.joins}
        while True:
            members: dict[Hashable, list[Op]] = defaultdict(list)
            for op in ops:
                members[units[op]].append(op)
            try:
                order = _in_order(members, units, ends)
                break
            except CycleError as error:
                self._split(error.cycle, units, ends, place)
        return [
            unit
            if isinstance(unit, Op)
            else Loop(members[unit], self, unit)
            if isinstance(unit, FlowContext)
            else Branch(members[unit], unit[0], self, place)  # type: ignore[index]
            for unit in order
        ]

    def _units(self, ops: list[Op], place: FlowContext) -> dict[Op, Hashable]:
        """For each operation: itself, its loop, or a tuple that stands for its branch."""
        keys = {op: key for op in ops if (key := self.predicate_of(op, place))}
        leaders: dict[Hashable, Hashable] = {}

        def leader(item: Hashable) -> Hashable:
            while (above := leaders.setdefault(item, item)) != item:
                leaders[item] = leaders[above]
                item = leaders[item]
            return item

        for op, key in keys.items():
            # A Switch reads from before the branch, so a Merge that feeds it is another's.
            is_start = op.place is place and is_switch(op)
            linked: list[Hashable] = [
                source
                for source in (() if is_start else op.needs)
                if keys.get(source) == key and (source.place is not place or is_switch(source))
            ]
            linked += (
                [self._predicate_copy(op)] if is_start else filter(None, [self.loop_of(op, place)])
            )
            for other in linked:
                leaders[leader(other)] = leader(op)
        return {op: (leader(op),) if op in keys else self.loop_of(op, place) or op for op in ops}

    def _predicate_copy(self, switch: Op) -> Hashable:
        """`cond` gives all its Switches one copy of the predicate, except that of the pivots."""
        if switch.inputs[0] != switch.inputs[1]:
            return switch.inputs[1]
        return f"{switch.name.rpartition('/')[0]}/pred_id:0"

    def _split(
        self,
        cycle: Sequence[Hashable],
        units: dict[Op, Hashable],
        ends: set[Op],
        place: FlowContext,
    ) -> None:
        """Cuts branches into parts, at the points where a path comes back to one."""
        atoms: dict[Op, Hashable] = {op: self.loop_of(op, place) or op for op in units}
        members: dict[Hashable, list[Op]] = defaultdict(list)
        for op, atom in atoms.items():
            members[atom].append(op)
        try:
            order = _in_order(members, atoms)
        except CycleError:
            raise self.body.refusal("has loops that wait for each other") from None
        if returns := _returns(order, members, atoms, units, ends):
            units.update({op: (*units[op], "later") for op in returns})  # type: ignore[misc]
            return
        # No path comes back, but two branches each wait for a part of the other.
        chosen = {unit for unit in cycle if isinstance(unit, tuple)}
        stages = _stages(order, members, atoms, units, chosen)
        parts = {op: (*units[op], stages[atoms[op]]) for op in units if units[op] in chosen}  # type: ignore[misc]
        if len(set(parts.values())) == len(chosen):
            raise self.body.refusal("has branches that wait for each other")
        units.update(parts)


def _in_order(
    members: dict[Hashable, list[Op]], groups: dict[Op, Hashable], ends: Collection[Op] = ()
) -> list[Hashable]:
    """A group that reads one of its own `ends` waits for itself."""

    def needs(group: Hashable) -> Iterator[Hashable]:
        sources = (source for op in members[group] for source in forward_sources(op))
        return (groups[s] for s in sources if groups.get(s, group) != group or s in ends)

    return in_order([*members], needs)


def _returns(
    order: list[Hashable],
    members: dict[Hashable, list[Op]],
    atoms: dict[Op, Hashable],
    units: dict[Op, Hashable],
    ends: Collection[Op],
) -> list[Op]:
    """The operations of any branch that wait for a path which has left that branch."""
    branches = dict.fromkeys(unit for unit in units.values() if isinstance(unit, tuple))
    numbers: dict[Hashable, int] = {unit: at for at, unit in enumerate(branches)}
    left: dict[Hashable, int] = {}  # a bit for each branch that a path to the atom has left
    returns: list[Op] = []
    for atom in order:
        bits = 0
        for op in members[atom]:
            for source in forward_sources(op):
                if atoms.get(source, atom) != atom:
                    bits = _union(bits, left[atoms[source]])
                    if source in ends or (units[source] != units[op] and units[source] in numbers):
                        bits = _union(bits, 1 << numbers[units[source]])
        left[atom] = bits
        own = (op for op in members[atom] if units[op] in numbers)
        returns += [op for op in own if bits >> numbers[units[op]] & 1]
    return returns


def _union(a: int, b: int) -> int:
    """Long sets of bits are shared where they are equal."""
    both = a | b
    return a if both == a else b if both == b else both


def _stages(
    order: list[Hashable],
    members: dict[Hashable, list[Op]],
    atoms: dict[Op, Hashable],
    units: dict[Op, Hashable],
    chosen: Collection[Hashable],
) -> dict[Hashable, int]:
    """How often the longest path to each atom has left one of the chosen branches."""
    stages: dict[Hashable, int] = {}
    for atom in order:
        stages[atom] = max(
            (
                stages[atoms[source]] + (units[source] in chosen and units[source] != units[op])
                for op in members[atom]
                for source in forward_sources(op)
                if atoms.get(source, atom) != atom
            ),
            default=0,
        )
    return stages
