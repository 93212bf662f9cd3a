"""The bytes of weights, and of the tensors that are alive at once in the order of the nodes."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import TypeAlias

from shapewright.algebra import Size, choice, product, total
from shapewright.algebra.ceilings import at_most, is_plain
from shapewright.algebra.polynomial import terms_of
from shapewright.analysis.steps import final
from shapewright.analysis.tensors import qualified
from shapewright.analysis.verdict import taken_frames
from shapewright.analysis.work import over_trips, trip_index
from shapewright.engine.frame import Frame
from shapewright.engine.inference import Inference
from shapewright.graph.nodes import HIDDEN, Node
from shapewright.graph.records import Site
from shapewright.graph.tensor import Collection, Tensor

# The weights that a node holds, if it is one that holds any.
Stored: TypeAlias = Callable[[Node, Frame], Tensor | None]
Peaks: TypeAlias = dict[Size, Site | None]  # sums of which the largest is the peak, and where

_PASSING = ("Identity", "ReadVariableOp", "Enter", "Switch")  # what they pass on stays a weight
_MOST_RIVALS = 64


def bytes_of(x: Tensor) -> Size | None:
    """None for strings, and where the type or the rank is not known. A handle has none."""
    dims = x.dims
    if isinstance(x.held, Collection):
        pattern = x.held.pattern
        dims = None if pattern is None or None in pattern else (x.held.length, *pattern)  # type: ignore[assignment]
        dims = (0,) if x.held.length == 0 else dims
    elif x.dtype in ("resource", "variant"):
        return 0
    digits = re.search(r"\d+", "8" if x.dtype == "bool" else x.dtype or "")
    return None if dims is None or digits is None else (product(dims) * int(digits[0]) + 7) // 8


class Memory:
    def __init__(self, inference: Inference, stored: Stored) -> None:
        self._inference, self._stored = inference, stored
        self.tensors: dict[str, Size] = {}  # the bytes of each that is no weight
        self.unknown: list[str] = []  # those that nothing bounds, which are left out
        self.is_exact = True
        self._weights: dict[tuple[int, str], Tensor] = {}  # once, however often a function runs
        self._weight_names: set[str] = set()
        self._sizes: dict[Tensor, Size | None] = {}
        self.peaks = self._peaks(inference.frame, inference.inputs)

    @property
    def weight_bytes(self) -> int:
        return sum(size for x in self._weights.values() if isinstance(size := bytes_of(x), int))

    def _peaks(self, frame: Frame, given: Iterable[str]) -> Peaks:
        graph, prefix = frame.graph, frame.scope.prefix
        for name, x in graph.constants.items():
            self._add_weight(frame, name, x)
        nodes = [node for node in graph.nodes if not node.call.is_idle]
        last = {name: at for at, node in enumerate(nodes) for name in _reads(node)}
        ends = self._inference.outputs.values() if frame.outer is None else graph.outputs
        last.update(dict.fromkeys(ends, len(nodes)))
        freed: dict[int, Size] = defaultdict(int)

        def made(names: Iterable[str], at: int) -> Size:
            sizes = [(name, self._bytes(frame, name)) for name in names if name]
            for name, size in sizes:
                freed[last.get(name, at)] += size
            return total(size for _, size in sizes)

        alive = made(given, 0)
        peaks: Peaks = {alive: None}
        for at, node in enumerate(nodes):
            site = Site(prefix, node)
            for inner, where in self._inside(frame, site):
                peaks.setdefault(alive + inner, where or site)
            if (weight := self._stored(node, frame)) is not None:
                self._add_weight(frame, node.outputs[0], weight)
            elif node.op in _PASSING and qualified(frame, node.inputs[0]) in self._weight_names:
                self._weight_names.update(prefix + name for name in node.outputs)
            elif node.source is not None and not node.op.startswith("Placeholder"):
                alive += made(node.outputs, at)
                peaks.setdefault(alive, site)
            else:  # it only gives a tensor another name, as a signature does
                end = max(last.get(name, at) for name in node.outputs or [""])
                size = self.tensors.get(qualified(frame, node.inputs[0]), 0) if node.inputs else 0
                if node.inputs and end > last[node.inputs[0]]:
                    freed[last[node.inputs[0]]] -= size
                    freed[end] += size
            alive -= freed.pop(at, 0)
        return _undominated(peaks)

    def _inside(self, frame: Frame, site: Site) -> Iterator[tuple[Size, Site | None]]:
        region = frame.regions.get(site.node)
        taken = taken_frames(self._inference, frame, region) if region else []
        for at, inner in enumerate(region.frames if region else ()):
            if region is None or not any(inner is other for other in taken):
                continue
            pairs = zip(reversed(site.node.inputs), reversed(inner.graph.inputs), strict=False)
            weights = (b for a, b in pairs if qualified(frame, a) in self._weight_names)
            self._weight_names.update(inner.scope.prefix + name for name in weights)
            # After the first trip, a loop's state is no longer the tensors that it was given.
            given = [name for name in inner.graph.inputs if region.kind == "loop"]
            for size, where in self._peaks(inner, given).items():
                condition = region.conditions[at] if region.kind == "branch" and taken[1:] else True
                self.is_exact &= is_plain(condition)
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
            self._sizes[x] = self._bounded(bytes_of(x), frame)
        if (size := self._sizes[x]) is None:
            self.unknown += [full] * (HIDDEN not in name)
            return 0
        self.tensors[full] = size
        return size

    def _bounded(self, size: Size | None, frame: Frame) -> Size | None:
        """Inside loops, as on the trip on which it is largest."""
        if size is None or is_plain(size):
            return size
        self.is_exact = False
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


def _undominated(peaks: Peaks) -> Peaks:
    """Without the sums that another has at least as much of in every term."""

    def covers(a: Size, b: Size) -> bool:
        first, second = terms_of(a), terms_of(b)
        return all(first.get(m, 0) >= second.get(m, 0) for m in first.keys() | second.keys())

    kept: Peaks = {}
    for size in sorted(peaks, key=lambda size: -sum(terms_of(size).values())):
        if not any(
            covers(rival, size) for rival, _ in zip(kept, range(_MOST_RIVALS), strict=False)
        ):
            kept[size] = peaks[size]
    return kept
