"""A model as a drawing has it: one flat list of vertices, each with the part that it plays."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, TypeAlias

from shapewright.algebra import symbols_of
from shapewright.analysis.memory import Storage
from shapewright.analysis.tensors import qualified
from shapewright.engine.frame import Frame, Region
from shapewright.engine.inference import Inference
from shapewright.engine.simplification import has_named_elements
from shapewright.graph.dtypes import INTEGER_RANGES
from shapewright.graph.nodes import Node, reads_of, shown
from shapewright.graph.records import Site
from shapewright.graph.tensor import UNKNOWN, Tensor

# A port is where a tensor enters a nested graph, or leaves a function.
Kind: TypeAlias = Literal["input", "output", "constant", "port", "node"]
Role: TypeAlias = Literal["data", "weight", "size", "idle"]


class Vertex:
    """One box of a drawing, with the tensors that it reads and makes."""

    __slots__ = (
        *("kind", "name", "frame", "node", "reads", "makes"),
        *("order", "role", "is_alias", "varies", "stored", "user"),
    )

    def __init__(
        self, kind: Kind, name: str, frame: Frame, reads: Sequence[str], makes: Sequence[str]
    ) -> None:
        self.kind, self.name, self.frame = kind, name, frame
        self.reads, self.makes = reads, makes  # qualified names, and names in its own frame
        self.node: Node | None = None
        self.order = 0  # in which they run; a node comes after the graphs that it holds
        self.role: Role = "data"
        self.is_alias = False  # it only hands a tensor on
        self.varies = True  # with the sizes or the data
        self.stored: Tensor | None = None  # the constant that it holds
        self.user = self  # the first main vertex that needs it, if it is not one itself

    @property
    def is_main(self) -> bool:
        """Whether it works on the data, and so is drawn unasked."""
        return self.role == "data" and not self.is_alias

    @property
    def op(self) -> str:
        return self.node.op if self.node else self.kind

    @property
    def label(self) -> str:
        """Its name without the scopes."""
        return shown(self.name).rstrip("/").rpartition("/")[2]

    @property
    def tensors(self) -> list[Tensor]:
        return [self.frame[name] or UNKNOWN for name in self.makes]


class Wiring:
    """The vertices of a model and of all its nested graphs, in order."""

    def __init__(self, inference: Inference, storage: Storage) -> None:
        self.inference, self._storage = inference, storage
        self.vertices: list[Vertex] = []
        self.makers: dict[str, Vertex] = {}  # of each tensor
        self.sites: dict[Site, Vertex] = {}
        self.holders: dict[int, Vertex] = {}  # by the id of a nested frame
        self.tensors: dict[str, Tensor] = {}
        root = inference.frame
        keys = {name: port.key for name, port in inference.model.ports.items() if port.key}
        for name in inference.inputs:
            self._add(Vertex("input", keys.get(name, name), root, (), [name]))
        self._enter(root, is_idle=False)
        for key, name in inference.outputs.items():
            self._add(Vertex("output", keys.get(key, key), root, [name], ()))
            if (maker := self.source(name)) is not None:
                maker.role = "data"
        self._find_users()

    def source(self, name: str) -> Vertex | None:
        """What makes a tensor, under whichever name."""
        maker = self.makers.get(name)
        while maker is not None and maker.is_alias and maker.reads:
            earlier = self.makers.get(maker.reads[0])
            maker = earlier if earlier and earlier.order < maker.order else None
        return maker

    def seen_from(self, frame: Frame, vertex: Vertex) -> Vertex:
        """The vertex itself, or the node of this frame that holds it at whatever depth."""
        while vertex.frame is not frame and id(vertex.frame) in self.holders:
            vertex = self.holders[id(vertex.frame)]
        return vertex

    def _add(self, vertex: Vertex) -> Vertex:
        vertex.order = len(self.vertices)
        self.vertices.append(vertex)
        for name, tensor in zip(vertex.makes, vertex.tensors, strict=True):
            full = vertex.frame.scope.prefix + name
            self.makers[full], self.tensors[full] = vertex, tensor
        return vertex

    def _makers_of(self, names: Iterable[str]) -> Iterator[Vertex]:
        return filter(None, map(self.makers.get, names))

    def _enter(self, frame: Frame, *, is_idle: bool) -> None:
        for name, tensor in frame.graph.constants.items():
            if frame.outer is not None or name not in self.inference.bound.tensors:
                _hold(self._add(Vertex("constant", name, frame, (), [name])), tensor)
        for node in frame.graph.nodes:
            first, region = len(self.vertices), frame.regions.get(node)
            if region is None or not region.frames:
                vertex = self._plain(frame, node)
            else:
                vertex = self._holder(frame, node, region, is_idle=is_idle or node.call.is_idle)
                self.holders.update((id(inner), vertex) for inner in region.frames)
            vertex.node = node
            self.sites[Site(frame.scope.prefix, node)] = vertex
            for own in self.vertices[first:] if is_idle or node.call.is_idle else ():
                own.role = "idle"

    def _plain(self, frame: Frame, node: Node) -> Vertex:
        reads = [qualified(frame, name) for name in reads_of(node) if name]
        vertex = Vertex("node", node.name, frame, reads, [*filter(None, node.outputs)])
        if (stored := self._storage.stored(node, frame) if vertex.makes else None) is not None:
            _hold(vertex, stored)
        elif len(reads) == 1 and self._hands_on(node):
            self._alias(vertex)
        else:
            self._derive_role(vertex, Site(frame.scope.prefix, node))
        return self._add(vertex)

    def _hands_on(self, node: Node) -> bool:
        return node.op in self._storage.ALIASES or node.op in self._storage.READERS

    def _alias(self, vertex: Vertex) -> Vertex:
        vertex.is_alias = True
        for maker in self._makers_of(vertex.reads):
            vertex.role, vertex.varies = maker.role, maker.varies
        return vertex

    def _derive_role(self, vertex: Vertex, site: Site) -> None:
        makers = [*self._makers_of(vertex.reads)]
        roles = {maker.role for maker in makers}
        if not makers and not vertex.makes:
            vertex.role = "idle"
        elif not makers or "data" in roles:
            vertex.role = "size" if makers and self._only_measures(vertex, site) else "data"
        elif not any(maker.varies for maker in makers):
            vertex.role, vertex.varies = "weight" if "weight" in roles else "size", False
        else:  # a table that is read at positions gives data, and a mask of sizes does not
            tables = (n for n in vertex.reads if n in self.makers and not self.makers[n].varies)
            is_read = any(self.makers[n].role == "weight" and self._is_table(n) for n in tables)
            vertex.role = "data" if is_read else "size"

    def _is_table(self, name: str) -> bool:
        tensor = self.tensors[name]
        return bool(tensor.dims) and tensor.uniform is None

    def _only_measures(self, vertex: Vertex, site: Site) -> bool:
        """Whether its outputs are known without the elements of the data that it reads."""
        outputs = vertex.tensors
        if not outputs or any(y.values is None or None in y.values for y in outputs):
            return False
        found = symbols_of(*(value for y in outputs for value in y.values or ()))
        data = (n for n in vertex.reads if n in self.makers and self.makers[n].role == "data")
        given = symbols_of(*(value for n in data for value in self.tensors[n].values or ()))
        origins = self.inference.scope.environment.origins
        return not found & given and all(s.is_input or origins[s.name].site != site for s in found)

    def _holder(self, frame: Frame, node: Node, region: Region, *, is_idle: bool) -> Vertex:
        """It stands where the results of its graphs come together."""
        first, makes = len(self.vertices), [*filter(None, node.outputs)]
        for inner in region.frames:
            self._add_ports(frame, node, region, inner)
            self._enter(inner, is_idle=is_idle)
        if region.kind == "call":
            (body,) = region.frames
            for result, name in zip(body.graph.outputs, node.outputs, strict=False):
                if name:
                    port = Vertex("port", node.name, frame, [qualified(body, result)], [name])
                    port.node = node
                    self._add(self._alias(port))
            return self._add(self._alias(Vertex("node", node.name, frame, (), ())))
        own = node.inputs[: max(len(node.inputs) - len(region.frames[0].graph.inputs), 0)]
        reads = [qualified(frame, name) for name in own if name]
        reads += (qualified(f, name) for f in region.frames for name in f.graph.outputs if name)
        vertex = Vertex("node", node.name, frame, reads, makes)
        inside = (*self.vertices[first:], *self._makers_of(reads))
        vertex.role = "data" if any(other.role == "data" for other in inside) else "size"
        return self._add(vertex)

    def _add_ports(self, frame: Frame, node: Node, region: Region, inner: Frame) -> None:
        names = inner.graph.inputs
        given = [*node.inputs, *[""] * len(names)][: len(names)]
        if region.kind != "call":
            given = [*[""] * len(names), *node.inputs][len(node.inputs) :]
        kept = self._kept(region.frames[-1]) if region.kind == "loop" else range(len(names))
        for at, (name, outer) in enumerate(zip(names, given, strict=True)):
            port = Vertex("port", name, inner, [qualified(frame, outer)] if outer else (), [name])
            if at in kept and (outer or region.kind == "call"):
                self._alias(port)
            elif has_named_elements(inner[name] or UNKNOWN):
                is_data = any(maker.role == "data" for maker in self._makers_of(port.reads))
                port.role = "data" if is_data else "size"
            self._add(port)

    def _kept(self, body: Frame) -> set[int]:
        """The inputs that a loop's body gives back as it got them."""
        results = set(body.graph.outputs)
        for node in reversed(body.graph.nodes):
            if self._hands_on(node) and not results.isdisjoint(node.outputs):
                results.update(node.inputs[:1])
        is_passed = len(body.graph.inputs) == len(body.graph.outputs)
        return {at for at, name in enumerate(body.graph.inputs) if is_passed and name in results}

    def _find_users(self) -> None:
        for vertex in reversed(self.vertices):
            user = vertex.user
            for maker in self._makers_of(vertex.reads) if user.is_main else ():
                if not maker.is_main and (maker.user is maker or user.order < maker.user.order):
                    maker.user = user


def _hold(vertex: Vertex, tensor: Tensor) -> None:
    is_setting = tensor.values is not None and tensor.dtype in INTEGER_RANGES
    vertex.role, vertex.varies, vertex.stored = "size" if is_setting else "weight", False, tensor
