"""The tensors of one run through a graph, and the regions nested in it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from shapewright.algebra import Condition, Size
from shapewright.graph.nodes import Graph, Node
from shapewright.graph.scope import Scope
from shapewright.graph.tensor import Tensor


class Frame(dict[str, Tensor]):
    """The tensors of one run through a graph.

    Tensors by name. A name that is not here is looked up in the graph around.
    """

    __slots__ = ("depth", "graph", "is_dead", "label", "outer", "regions", "scope")

    def __init__(self, graph: Graph, scope: Scope, outer: Frame | None, label: str = "") -> None:
        super().__init__(graph.constants)
        self.graph, self.scope, self.outer, self.label = graph, scope, outer, label
        self.regions: dict[Node, Region] = {}
        self.depth: int = 0 if outer is None else outer.depth + 1
        self.is_dead: bool = outer is not None and outer.is_dead  # it never runs
        if scope.environment.graph is None:
            scope.environment.graph = graph

    def __missing__(self, name: str) -> Tensor | None:
        return self.outer[name] if name and self.outer is not None else None

    @property
    def results(self) -> list[Tensor]:
        return [self[name] or Tensor() for name in self.graph.outputs]

    def walk(self) -> Iterator[Frame]:
        """This frame and all those in it."""
        yield self
        for region in self.regions.values():
            for frame in region.frames:
                yield from frame.walk()

    def scopes(self) -> Iterable[Scope]:
        """Those with records of their own: a function writes in its caller's."""
        return {id(frame.scope.remarks): frame.scope for frame in self.walk()}.values()


class Region(NamedTuple):
    """What a node that holds graphs did with them."""

    kind: str  # "branch", "loop" or "call"
    frames: Sequence[Frame]
    conditions: Sequence[Condition] = ()  # for each arm to be taken, or for a loop to go on
    trips: Size | None = None
    carried: Sequence[str] = ()  # the inputs of a loop's first frame that pass from trip to trip
