"""Traces a dim back to the inputs, through the nodes that changed it."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from typing import NamedTuple

from shapewright.algebra import Expr, Size, symbols_of, total
from shapewright.analysis.axis_rules import AXIS, ELEMENT, AxisRule, general_rule
from shapewright.analysis.dataflow import Dataflow
from shapewright.analysis.tensors import qualified
from shapewright.engine.inference import Inference
from shapewright.graph.node_order import in_order
from shapewright.graph.nodes import Node
from shapewright.graph.records import Site
from shapewright.graph.tensor import Collection, Element, Tensor
from shapewright.rules.floats import Real


class Slot(NamedTuple):
    """An axis of a tensor, or one of its elements."""

    tensor: str
    kind: str
    at: int


class Origins:
    """Traces dims back through the nodes that made them."""

    def __init__(self, inference: Inference) -> None:
        self.flow = Dataflow(inference)
        self._inference, self._facts = inference, inference.scope.facts
        self._maps: dict[Hashable, AxisRule | None] = {}
        self._ports: dict[Node, dict[str, int]] = {}
        self._sources: dict[Slot, list[Slot]] = {}
        self._changed: dict[Slot, Slot] = {}

    def size(self, slot: Slot) -> Size | None:
        sizes = _sizes(self.flow[slot.tensor].tensor, slot.kind)
        size = sizes[slot.at] if slot.at < len(sizes) else None
        return self._facts.simplify(size) if isinstance(size, int | Expr) else None

    def last_change(self, slot: Slot) -> Slot:
        """Where the slot's size was last made or changed, and not just handed on."""
        passed: dict[Slot, None] = {}
        while slot not in self._changed and slot not in passed:
            passed[slot] = None
            size = self.size(slot)
            slot = next((s for s in self.sources(slot) if self.size(s) == size), slot)
        slot = self._changed.get(slot, slot)
        self._changed.update(dict.fromkeys(passed, slot))
        return slot

    def made_from(self, change: Slot) -> list[Slot]:
        """The earlier changes that this one depends on."""
        found = dict.fromkeys(map(self.last_change, self.sources(change)))
        return [slot for slot in found if slot != change]

    def history(self, slot: Slot) -> list[Slot]:
        """Every change that led to the slot's size, the earliest first."""
        reached: set[Slot] = set()

        def earlier(change: Slot) -> Iterator[Slot]:
            reached.add(change)
            # In a loop a size may depend on itself.
            return (source for source in self.made_from(change) if source not in reached)

        return in_order([self.last_change(slot)], earlier)

    def ends_here(self, slot: Slot) -> str | None:
        """Why knowledge ends at the node that makes the slot, if it does."""
        site, origins = self.flow[slot.tensor].site, self._inference.scope.environment.origins
        arisen = (origins[s.name] for s in symbols_of(self.size(slot)) if not s.is_input)
        return min(
            (origin.reason for origin in arisen if site and origin.site == site), default=None
        )

    def sources(self, slot: Slot) -> list[Slot]:
        """The slots that this one comes from, one node back."""
        if slot not in self._sources:
            self._sources[slot] = self._find(slot)
        return self._sources[slot]

    def _find(self, slot: Slot) -> list[Slot]:
        made, size = self.flow[slot.tensor], self.size(slot)
        passed = [
            slot._replace(tensor=t) for t in self.flow.passed_from(slot.tensor) if t in self.flow
        ]
        candidates = self._mapped(slot, made.site) if made.site else None
        if candidates is None:
            names = (name for name in self.flow.sources(slot.tensor) if name in self.flow)
            every = (other for name in names for other in self._slots(name))
            candidates = [*passed, *every]
            # With no map, equal numbers may be chance.
            candidates = (
                candidates
                if isinstance(size, Expr)
                else passed or self._in_place(slot, every=candidates)
            )
        if isinstance(size, int):
            return [source for source in candidates if isinstance(self.size(source), int)]
        wanted = symbols_of(size)
        wanted |= symbols_of(*(end for found in wanted for end in (found.low, found.high)))
        return [source for source in candidates if symbols_of(self.size(source)) & wanted]

    def _in_place(self, slot: Slot, every: list[Slot]) -> list[Slot]:
        return [
            other
            for other in every
            if other[1:] == slot[1:] and self.size(other) == self.size(slot)
        ]

    def _slots(self, name: str) -> Iterator[Slot]:
        x = self.flow[name].tensor
        for kind in (AXIS, ELEMENT):
            yield from (Slot(name, kind, at) for at in range(len(_sizes(x, kind))))

    def _mapped(self, slot: Slot, site: Site) -> list[Slot] | None:
        frame, name, _ = self.flow[slot.tensor]
        node = site.node
        arguments = [frame[read] for read in node.inputs]
        key = (node.call, *arguments)
        if key not in self._maps:
            self._maps[key] = general_rule(node, arguments, frame.scope.facts)
        if node not in self._ports:
            self._ports[node] = {output: at for at, output in enumerate(node.outputs)}
        mapped, port = self._maps[key], self._ports[node][name]
        if mapped is None or port >= len(mapped.outputs):
            return None
        sizes = _sizes(mapped.outputs[port], slot.kind)
        if slot.at >= len(sizes) or any(x and x.held for x in arguments):
            return None
        found = set(symbols_of(sizes[slot.at]))
        if not found <= mapped.positions.keys():
            return None
        for group in mapped.broadcast:
            found |= symbols_of(*group) if found & symbols_of(*group) else set()
        positions = sorted(mapped.positions[s] for s in found if s in mapped.positions)
        slots = [Slot(qualified(frame, node.inputs[at]), kind, n) for at, kind, n in positions]
        if slots or not isinstance(self.size(slot), int):
            return slots or None
        # It comes from a constant, or from the few dims of a tensor whose elements are known.
        small = (
            qualified(frame, read)
            for read, x in zip(node.inputs, arguments, strict=True)
            if x and x.values
        )
        same = [s for read in small for s in self._slots(read) if self.size(s) == self.size(slot)]
        return same if len(same) == 1 else []


def _sizes(x: Tensor, kind: str) -> tuple[object, ...]:
    """A sequence's length counts as its first axis."""
    if kind == ELEMENT:
        return tuple(map(_whole, x.values or ()))
    if isinstance(x.held, Collection) and not x.dims:
        return (x.held.length, *(x.held.pattern or ()))
    return x.dims or ()


def _whole(element: Element) -> Element:
    """Float arithmetic counts as handing its sizes on, so that the rounding shows as the change."""
    if isinstance(element, Real):
        return total(size for size in map(_whole, element.operands) if isinstance(size, Expr))
    return element
