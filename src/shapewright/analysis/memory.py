"""The bytes of weights, and of the tensors that are alive at once in the order of the nodes."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from re import Pattern
from typing import Protocol

from shapewright.algebra import (
    Size,
    TooLargeError,
    choice,
    product,
)
from shapewright.algebra.ceilings import at_most, is_plain
from shapewright.analysis.dataflow import Dataflow
from shapewright.analysis.node_context import final
from shapewright.analysis.peaks import LiveBytes, Peaks, Spacing
from shapewright.analysis.tensors import qualified
from shapewright.analysis.verdict import taken_frames
from shapewright.analysis.work import (
    Bound,
    Counters,
    bound_of,
    over_trips,
    trip_index,
    unbounded_names,
)
from shapewright.engine.frame import Frame
from shapewright.engine.inference import Inference
from shapewright.graph.nodes import HIDDEN, Node
from shapewright.graph.records import Site
from shapewright.graph.tensor import Collection, Tensor


class Storage(Protocol):
    """What a format's operators do with memory."""

    @property
    def ALIASES(self) -> Container[str]:  # noqa: N802 - a module's constant
        """They only give a tensor another name."""

    @property
    def READERS(self) -> Container[str]:  # noqa: N802
        """What they make of a weight is still that weight."""

    def stored(self, node: Node, frame: Frame) -> Tensor | None:
        """The weights that a node holds."""


class Costs(Storage, Protocol):
    """A format's `costs` module."""

    @property
    def COUNTERS(self) -> Counters: ...  # noqa: N802 - a module's constant
    @property
    def PRODUCTS(self) -> Pattern[str]: ...  # noqa: N802


def bytes_of(x: Tensor) -> Size | None:
    """None for strings, and where the type or the rank is not known. A handle has none."""
    dims = x.dims
    if isinstance(x.held, Collection):
        known = [size for size in x.held.pattern or () if size is not None]
        is_known = x.held.length == 0 or (x.held.pattern is not None and None not in x.held.pattern)
        if x.held.blank and not is_known:  # Its tensors are counted once they are put in.
            return 0
        dims = (x.held.length, *known) if is_known else None
    elif x.dtype in ("resource", "variant"):
        return 0
    digits = re.search(r"\d+", "8" if x.dtype == "bool" else x.dtype or "")
    return None if dims is None or digits is None else (product(dims) * int(digits[0]) + 7) // 8


class Memory:
    """Counts the bytes of a model's weights and of its live tensors."""

    def __init__(
        self, inference: Inference, storage: Storage, buffers: Mapping[str, str] = {}
    ) -> None:
        """`buffers` gives for an input the output that is written into the same buffer."""
        self._inference, self._storage = inference, storage
        self._spacing = Spacing(inference)
        self._buffers, self._in_place = buffers, self._other_names(buffers.values())
        self.tensors: dict[str, Size] = {}  # the bytes of each that is no weight
        self.unknown: list[str] = []  # those left out: unbounded, or too many for one formula
        self.wanted: dict[str, None] = {}  # the unknowns for which those need a number
        self.at_most: set[str] = set()  # the tensors whose bytes are a worst case
        self._is_worst_case = False
        self._weights: dict[tuple[int, str], Tensor] = {}  # once, however often a function runs
        self._weight_names: set[str] = set()
        self._sizes: dict[Tensor, tuple[Size | None, bool]] = {}  # and whether that is exact
        self.peaks = self._peaks(inference.frame, inference.inputs)

    @property
    def weight_bytes(self) -> int:
        return sum(size for x in self._weights.values() if isinstance(size := bytes_of(x), int))

    @property
    def weight_bound(self) -> Bound:
        """Strings are left out, and variables of no fixed shape."""
        is_partial = not all(isinstance(bytes_of(x), int) for x in self._weights.values())
        return bound_of(is_worst_case=False, is_partial=is_partial)

    @property
    def bound(self) -> Bound:
        is_worst_case = self._is_worst_case or bool(self.at_most)
        return bound_of(is_worst_case=is_worst_case, is_partial=bool(self.unknown))

    def _peaks(self, frame: Frame, given: Iterable[str]) -> Peaks:
        graph, prefix = frame.graph, frame.scope.prefix
        for name, x in graph.constants.items():
            self._add_weight(frame, name, x)
        nodes = [node for node in graph.nodes if not node.call.is_idle]
        last = self._last_reads(frame, nodes)
        alive = LiveBytes()
        freed: dict[int, list[Size]] = defaultdict(list)

        def allocate(names: Iterable[str], at: int, site: Site | None) -> None:
            for name in filter(None, names):
                with self._leaving_out(prefix + name):
                    size = self._bytes(frame, name)
                    if prefix + name in self._buffers:
                        size = self._bytes(frame, self._buffers[name])
                    elif prefix + name in self._in_place:
                        size = 0
                    alive.allocate(size, site)
                    freed[last.get(name, at)].append(size)

        allocate(given, 0, None)
        for at, node in enumerate(nodes):
            site, source = Site(prefix, node), qualified(frame, next(iter(node.inputs), ""))
            if node in frame.regions:
                with self._leaving_out(site.name):
                    for inner, where in self._inside(frame, site):
                        alive.allocate(inner, where or site)
                        alive.free(inner)
            is_alias = node.op in self._storage.ALIASES
            if (weight := self._storage.stored(node, frame)) is not None:
                self._add_weight(frame, node.outputs[0], weight)
            elif source in self._weight_names and (is_alias or node.op in self._storage.READERS):
                self._weight_names.update(prefix + name for name in node.outputs)
            elif not is_alias:
                allocate(node.outputs, at, site)
            elif HIDDEN in source and source in self.tensors:
                self.tensors[prefix + node.outputs[0]] = self.tensors.pop(source)
                self.at_most.update([prefix + node.outputs[0]] * (source in self.at_most))
            for size in freed.pop(at, ()):
                alive.free(size)
        return alive.peaks(self._spacing)

    def _other_names(self, outputs: Iterable[str]) -> set[str]:
        """The outputs, and the tensors that only become them."""
        found: set[str] = set()
        pending = [*outputs]
        flow = Dataflow(self._inference) if pending else None
        while pending and flow is not None:
            if (
                (name := pending.pop()) in found
                or name not in flow
                or not (made := flow[name]).site
            ):
                continue
            found.add(name)
            op = made.site.node.op
            is_copy = op in self._storage.ALIASES or op in self._storage.READERS
            pending += flow.reads(made.site)[:1] if is_copy else flow.passed_from(name)
        return found

    @contextmanager
    def _leaving_out(self, name: str) -> Iterator[None]:
        try:
            yield
        except TooLargeError:
            self.unknown.append(name)

    def _last_reads(self, frame: Frame, nodes: Sequence[Node]) -> dict[str, int]:
        """A tensor lives as long as any of its other names is read.

        The caller holds the model's inputs, so they live to the end, as its outputs do.
        """
        last = {name: at for at, node in enumerate(nodes) for name in _reads(node)}
        held = [*self._inference.inputs, *self._inference.outputs.values()]
        ends = held if frame.outer is None else frame.graph.outputs
        last.update(dict.fromkeys(ends, len(nodes)))
        for node in reversed(nodes):
            for name in node.inputs[:1] if node.op in self._storage.ALIASES else ():
                last[name] = max(last.get(other, 0) for other in (name, *node.outputs))
        return last

    def _inside(self, frame: Frame, site: Site) -> Iterator[tuple[Size, Site | None]]:
        region = frame.regions[site.node]
        taken = taken_frames(self._inference, frame, region)
        for at, inner in enumerate(region.frames):
            if not any(inner is other for other in taken):
                continue
            pairs = zip(reversed(site.node.inputs), reversed(inner.graph.inputs), strict=False)
            weights = (b for a, b in pairs if qualified(frame, a) in self._weight_names)
            self._weight_names.update(inner.scope.prefix + name for name in weights)
            # After the first trip, a loop's state is no longer the tensors that it was given.
            given = [name for name in inner.graph.inputs if region.kind == "loop"]
            for size, where in self._peaks(inner, given).items():
                condition = region.conditions[at] if region.kind == "branch" and taken[1:] else True
                self._is_worst_case |= not is_plain(condition)
                yield choice(condition, size, 0) if is_plain(condition) else size, where

    def _add_weight(self, frame: Frame, name: str, x: Tensor) -> None:
        self._weights[id(frame.graph), name] = x
        self._weight_names.add(frame.scope.prefix + name)

    def _bytes(self, frame: Frame, name: str) -> Size:
        full = frame.scope.prefix + name
        if full in self._weight_names:
            return 0
        x = final(self._inference, frame, name)
        if x not in self._sizes:
            own = bytes_of(x)
            self._sizes[x] = self._bounded(own, frame), is_plain(own)
        size, is_exact = self._sizes[x]
        if size is None:
            self.unknown += [full] * (HIDDEN not in name)
            self.wanted |= self._unknowns_to_give(bytes_of(x), frame)
            return 0
        self.tensors[full] = size
        if not is_exact:
            self.at_most.add(full)
        return size

    def _unknowns_to_give(self, size: Size | None, frame: Frame) -> dict[str, None]:
        """A loop's own unknowns take no number, but the count of its trips does."""
        environment, names = self._inference.scope.environment, unbounded_names(size)
        while frame.outer is not None:
            region = frame.outer.regions.get(frame.scope.node)
            names, frame = names | unbounded_names(region and region.trips), frame.outer
        return {name: None for name in names if not environment.origins[name].is_in_loop}

    def _bounded(self, size: Size | None, frame: Frame) -> Size | None:
        """Inside loops, as on the trip on which it is largest."""
        if size is None or is_plain(size):
            return size
        while frame.outer is not None and size is not None:
            site = Site(frame.outer.scope.prefix, frame.scope.node)
            trips = (
                frame.outer.regions[site.node].trips if site.node in frame.outer.regions else None
            )
            if trips is not None and (index := trip_index(self._inference, site, size)) is not None:
                size = over_trips(size, index, trips)
            frame = frame.outer
        return None if size is None else at_most(size)


def _reads(node: Node) -> Iterator[str]:
    yield from node.inputs
    for graph in node.call.graphs:
        yield from graph.captures
        if graph.keeps_names:
            yield from (name for inner in graph.nodes for name in _reads(inner))
