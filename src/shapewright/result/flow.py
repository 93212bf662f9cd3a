"""The result of `flow`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

from shapewright import algebra
from shapewright.analysis.dataflow import Dataflow
from shapewright.analysis.tensors import qualified
from shapewright.engine import frame as internal
from shapewright.engine.frame import Frame
from shapewright.engine.inference import Inference
from shapewright.engine.loops import COUNTS_TRIPS
from shapewright.engine.simplification import simplified
from shapewright.graph.nodes import Node, shown
from shapewright.result.records import Record, Unknown, as_json
from shapewright.result.shapes import unknowns_in
from shapewright.result.sizes import Condition, Dim, unwrap, wrap
from shapewright.result.tensors import Tensor, public_tensor


class Part(Record):
    """One side of a branch, or a loop's test or body."""

    label: str
    condition: Condition | None  # under which a side is taken
    nodes: int
    is_dead: bool  # it never runs
    regions: tuple[Region, ...]


class Region(Record):
    """A branch or a loop."""

    kind: str  # "branch" or "loop"
    node: str
    op: str
    predicate: str | None  # the tensor that picks the side, or says whether to go on
    condition: Condition  # under which the first side is taken, or the loop goes on
    inputs: tuple[str, ...]  # the model's inputs whose sizes or values decide that
    trips: Dim | None
    carried: dict[str, Tensor]  # as each trip of a loop gets them
    nodes: int  # in it, at every depth
    parts: tuple[Part, ...]


class Flow:
    """The tree of a model's branches and loops. Function calls are looked through."""

    def __init__(self, inference: Inference) -> None:
        self._inference = inference
        self._facts = inference.scope.facts

    @cached_property
    def regions(self) -> tuple[Region, ...]:
        """The outermost ones, in the order of the nodes."""
        return tuple(self._regions(self._inference.frame))

    @cached_property
    def unknowns(self) -> dict[str, Unknown]:
        """Each name in a formula that is no input size."""
        return unknowns_in(self._inference, map(unwrap, _formulas(self.regions)))

    def to_dict(self) -> dict[str, Any]:
        """The result as plain data, as `shapewright flow --json` prints it."""
        return {"regions": as_json(self.regions), "unknowns": as_json(self.unknowns)}

    def __repr__(self) -> str:
        return f"<Flow {', '.join(region.node for region in self.regions) or 'without regions'}>"

    @cached_property
    def _dataflow(self) -> Dataflow:
        return Dataflow(self._inference)

    def _regions(self, frame: Frame) -> Iterator[Region]:
        for node, region in frame.regions.items():
            if region.kind == "call":
                yield from self._regions(region.frames[0])
            elif region.frames:
                yield self._region(frame, node, region)

    def _region(self, frame: Frame, node: Node, region: internal.Region) -> Region:
        is_loop, first = region.kind == "loop", region.frames[0]
        conditions = [Condition(self._facts.reduce(c), self._facts) for c in region.conditions]
        parts = tuple(
            Part(
                label=inner.label,
                condition=None if is_loop else conditions[at],
                nodes=len(_node_names(inner)),
                is_dead=inner.is_dead,
                regions=tuple(self._regions(inner)),
            )
            for at, inner in enumerate(region.frames)
        )
        owner, picks = (first, first.graph.outputs) if is_loop else (frame, node.inputs)
        has_predicate = picks and (not is_loop or len(parts) > 1)
        carried = {
            first.scope.prefix + shown(name): simplified(first[name], self._facts)
            for name in region.carried
        }
        return Region(
            kind=region.kind,
            node=frame.scope.prefix + node.name,
            op=node.op,
            predicate=qualified(owner, picks[0]) if has_predicate else None,
            condition=conditions[0],
            inputs=self._inputs_deciding(region.conditions),
            trips=None
            if region.trips is None
            else wrap(self._facts.simplify(region.trips), self._facts),
            carried={name: public_tensor(x, self._facts) for name, x in carried.items()},
            nodes=len(set().union(*map(_node_names, region.frames))),
            parts=parts,
        )

    def _inputs_deciding(self, conditions: Sequence[algebra.Condition]) -> tuple[str, ...]:
        symbols, frame = algebra.symbols_of(*conditions), self._inference.frame
        names = [
            name
            for name in self._inference.inputs
            if symbols & algebra.symbols_of(*(frame[name].dims or ()), *(frame[name].values or ()))
        ]
        origins = self._inference.scope.environment.origins
        for found in symbols:
            _, site, reason = (None, None, "") if found.is_input else origins[found.name]
            if site is not None and site in self._dataflow.frames and reason != COUNTS_TRIPS:
                names += [qualified(self._dataflow.frames[site], y) for y in site.node.outputs]
        return tuple(self._dataflow.inputs_behind(names))


def _node_names(frame: Frame) -> set[str]:
    """A node that only stands for a TensorFlow 1 region is none of the file's."""
    return {
        inner.scope.prefix + node.name
        for inner in frame.walk()
        for node in inner.graph.nodes
        if not any(graph.keeps_names for graph in node.call.graphs)
    }


def _formulas(regions: Sequence[Region]) -> Iterator[object]:
    for region in regions:
        yield from (region.condition, region.trips)
        for tensor in region.carried.values():
            yield from (tensor.length, *((tensor.element or tensor).shape or ()))
        for part in region.parts:
            yield part.condition
            yield from _formulas(part.regions)
