"""Which node makes each tensor, and from what, across branches, loops and functions."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cached_property, reduce
from operator import or_
from typing import NamedTuple

from shapewright.analysis.tensors import qualified
from shapewright.engine.frame import Frame
from shapewright.engine.inference import Inference
from shapewright.graph.node_order import in_order
from shapewright.graph.nodes import Node
from shapewright.graph.records import Site
from shapewright.graph.tensor import UNKNOWN, Tensor


class Made(NamedTuple):
    """A tensor in its frame. An input or a constant has no node."""

    frame: Frame
    name: str
    node: Node | None

    @property
    def tensor(self) -> Tensor:
        return self.frame[self.name] or UNKNOWN

    @property
    def site(self) -> Site | None:
        return Site(self.frame.scope.prefix, self.node) if self.node else None


class Dataflow(dict[str, Made]):
    """Every tensor, by its qualified name."""

    def __init__(self, inference: Inference) -> None:
        self.inference = inference
        self.holders: dict[int, tuple[Frame, Node]] = {}  # by the id of a nested frame
        self.frames: dict[Site, Frame] = {}  # in which each node ran
        self._behind: dict[str, int] = {}  # a bit for each input that a tensor is computed from
        for frame in inference.frame.walk():
            prefix, graph = frame.scope.prefix, frame.graph
            for name in (*graph.inputs, *graph.constants):
                self[prefix + name] = Made(frame, name, None)
            for node in graph.nodes:
                self.frames[Site(prefix, node)] = frame
                self.update((prefix + n, Made(frame, n, node)) for n in node.outputs if n)
            for node, region in frame.regions.items():
                self.holders.update((id(inner), (frame, node)) for inner in region.frames)
        self.update((name, Made(inference.frame, name, None)) for name in inference.inputs)

    def reads(self, site: Site) -> list[str]:
        frame = self.frames[site]
        return [qualified(frame, name) for name in site.node.inputs if name]

    def passed_from(self, name: str) -> list[str]:
        """The tensors that become this one on the way into a nested graph, or out of one."""
        frame, own, node = self[name]
        if node is None:
            if id(frame) not in self.holders or own not in frame.graph.inputs:
                return []
            outer, holder = self.holders[id(frame)]
            at = frame.graph.inputs.index(own) - len(frame.graph.inputs)
            given = holder.inputs[at] if -at <= len(holder.inputs) else ""
            return [qualified(outer, given)] if given else []
        if (region := frame.regions.get(node)) is None:
            return []
        at = node.outputs.index(own) - len(node.outputs)
        frames = region.frames[-1 if region.kind == "loop" else 0 :]
        results = ((f, f.graph.outputs[at]) for f in frames if -at <= len(f.graph.outputs))
        return [qualified(f, result) for f, result in results if result and not f.is_dead]

    def sources(self, name: str) -> Iterator[str]:
        """All that a tensor is computed from, one step back."""
        frame, _, node = made = self[name]
        yield from self.passed_from(name)
        if made.site is not None:
            region = frame.regions.get(made.site.node)
            yield from () if region and region.kind == "call" else self.reads(made.site)
        elif node is None and id(frame) in self.holders:
            outer, holder = self.holders[id(frame)]
            region = outer.regions[holder]
            if region.kind == "loop":  # any result of a trip may feed the next one
                last = region.frames[-1]
                yield from (qualified(last, result) for result in last.graph.outputs if result)

    def inputs_behind(self, names: Iterable[str]) -> list[str]:
        """The model's inputs that these tensors are computed from."""
        asked, behind = [name for name in names if name in self], self._behind
        self._trace([name for name in asked if name not in behind])
        found = reduce(or_, (behind[name] for name in asked), 0)
        return [name for name, bit in self._input_bits.items() if found & bit]

    @cached_property
    def _input_bits(self) -> dict[str, int]:
        return {name: 1 << at for at, name in enumerate(self.inference.inputs)}

    def _trace(self, roots: list[str]) -> None:
        """Finds what is behind them. No tensor is visited for two questions."""
        behind, sources = self._behind, {}

        def untraced(name: str) -> Iterator[str]:
            behind[name] = self._input_bits.get(name, 0)
            sources[name] = [source for source in self.sources(name) if source in self]
            return (source for source in sources[name] if source not in behind)

        order, changed = in_order(roots, untraced), True
        while changed:  # what a loop carries takes another pass
            changed = False
            for name in order:
                found = reduce(or_, (behind[source] for source in sources[name]), behind[name])
                changed |= found != behind[name]
                behind[name] = found
