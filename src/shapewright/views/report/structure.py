"""The vertices, the tree of blocks and the nested graphs, as data."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from shapewright.algebra import Facts
from shapewright.analysis.block_groups import Block, Item
from shapewright.analysis.blocks import Path, block_tree
from shapewright.analysis.shares import Shares
from shapewright.analysis.wiring import Vertex
from shapewright.analysis.work import Work
from shapewright.engine.frame import Frame
from shapewright.graph.nodes import Graph, Node, shown
from shapewright.graph.registry import Call
from shapewright.graph.tensor import Tensor
from shapewright.result.flow import Flow, Region
from shapewright.result.tensors import public_tensor
from shapewright.views.report.conditions import Conditions
from shapewright.views.report.formulas import Formulas

_FILLED_IN = ("opset", "output_count")  # by the readers; they are none of the file's attributes
_MOST_ITEMS = 16
_LONGEST_TEXT = 200


class Structure:
    def __init__(
        self, shares: Shares, tensors: Mapping[str, int], formulas: Formulas, conditions: Conditions
    ) -> None:
        self._shares, self._wiring, self._tensors = shares, shares.wiring, tensors
        self._formulas, self._conditions = formulas, conditions
        self._frames = [*shares.wiring.inference.frame.walk()]
        self._frame_numbers = {id(frame): at for at, frame in enumerate(self._frames)}
        self._calls: dict[Call, int] = {}

    def data(self, scope_of: Callable[[Node], Path]) -> dict[str, Any]:
        vertices = [*map(self._vertex, self._wiring.vertices)]
        deciders = dict(_deciders(Flow(self._wiring.inference).regions))
        return {
            "vertices": vertices,
            "calls": [[call.op, _attributes(call)] for call in self._calls],
            "tree": self._item(block_tree(self._wiring, scope_of)),
            "frames": [self._frame(frame, deciders) for frame in self._frames],
        }

    def _vertex(self, vertex: Vertex) -> list[Any]:
        prefix, node = vertex.frame.scope.prefix, vertex.node
        work, own = self._shares.work.get(vertex), self._shares.own_work.get(vertex)
        return [
            vertex.kind,
            shown(vertex.name),
            node and self._calls.setdefault(node.call, len(self._calls)),
            vertex.role,
            int(vertex.is_alias),
            self._frame_numbers[id(vertex.frame)],
            [self._tensors[name] for name in vertex.reads if name in self._tensors],
            [self._tensors[prefix + name] for name in vertex.makes],
            self._shares.weights.get(vertex, 0),
            work and own and [self._macs(work), self._macs(own), work.is_exact],
        ]

    def _macs(self, work: Work) -> int | None:
        return None if work.macs is None else self._formulas.add(work.macs)

    def _item(self, item: Item) -> int | list[Any]:
        if not isinstance(item, Block):
            return item.order
        holder = item.holder and item.holder.order
        frame = None if item.frame is None else self._frame_numbers[id(item.frame)]
        return [item.kind, item.name, holder, frame, [*map(self._item, item.children)]]

    def _frame(self, frame: Frame, deciders: Mapping[str, Sequence[str]]) -> dict[str, Any]:
        holder = self._wiring.holders.get(id(frame))
        if holder is None or holder.node is None:
            return {"prefix": "", "kind": "model", "requirements": []}
        region, prefix = holder.frame.regions[holder.node], frame.scope.prefix
        at = next(at for at, other in enumerate(region.frames) if other is frame)
        guard = region.conditions[at] if region.kind == "branch" else True
        if region.trips is not None and at == len(region.frames) - 1:
            guard = region.trips >= 1
        own = () if region.kind == "call" else frame.scope.requirements
        return {
            "prefix": prefix,
            "kind": region.kind,
            "label": frame.label,
            "outer": self._frame_numbers[id(holder.frame)],
            "holder": holder.order,
            "isDead": frame.is_dead,
            "guard": self._formulas.shown(guard),
            "trips": None if region.trips is None else self._formulas.shown(region.trips),
            "carried": [self._tensors[prefix + name] for name in region.carried if not at],
            "inputs": deciders.get(holder.frame.scope.prefix + holder.name, ()),
            "requirements": [*map(self._conditions.requirement, own)],
        }


def _deciders(regions: Sequence[Region]) -> Iterator[tuple[str, Sequence[str]]]:
    for region in regions:
        yield region.node, region.inputs
        for part in region.parts:
            yield from _deciders(part.regions)


def _attributes(call: Call) -> list[tuple[str, str]]:
    own = ((name, value) for name, value in call.attributes.items() if name not in _FILLED_IN)
    texts = ((str(name), _text(value)) for name, value in own if not str(name).startswith("_"))
    return [(name, text) for name, text in texts if text is not None]


def _text(value: object) -> str | None:
    """None for a graph, which is drawn. A long list is not written out: it may hold weights."""
    if isinstance(value, Graph):
        return None
    if isinstance(value, Tensor):
        is_setting = value.values is not None and len(value.values) == 1
        return _text(value.elements()[0]) if is_setting else str(public_tensor(value, Facts()))
    if type(value) in (tuple, list):
        assert isinstance(value, Sequence)
        items = [*map(_text, value[: _MOST_ITEMS + 1])]
        if None in items:
            return None
        is_long = len(items) > _MOST_ITEMS
        return f"{len(value):,} items" if is_long else f"[{', '.join(map(str, items))}]"
    text = f"{value:.7g}" if isinstance(value, float) else "?" if value is None else str(value)
    return text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}…"
