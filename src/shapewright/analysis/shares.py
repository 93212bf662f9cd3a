"""What each vertex adds to a model's work, weights and memory."""

from __future__ import annotations

from collections import defaultdict

from shapewright.algebra import Size
from shapewright.analysis.memory import Memory, bytes_of
from shapewright.analysis.verdict import live_frames
from shapewright.analysis.wiring import Vertex, Wiring
from shapewright.analysis.work import Tally, Work


class Shares:
    """The work, weights and memory that are due to each vertex."""

    def __init__(self, wiring: Wiring, tally: Tally, memory: Memory) -> None:
        self.wiring, self.tally, self.memory = wiring, tally, memory
        # Of a branch on data only the costlier side counts. Within a side, each node does.
        self.work: dict[Vertex, Work] = {wiring.sites[work.site]: work for work in tally.work}
        self.own_work = {wiring.sites[work.site]: work for work in tally.shares}
        self.weights = self._weights()
        # The first and the last vertex, by their order, during which each tensor takes memory.
        self.lives = self._lives()
        start = max(len(wiring.inference.inputs) - 1, 0)
        # Sums of which the largest is the peak, each with the order of the vertex that reaches it.
        self.peaks: dict[Size, int] = {
            size: start if site is None else wiring.sites[site].order
            for size, site in memory.peaks.items()
        }

    def _weights(self) -> dict[Vertex, int]:
        """A weight counts once, for the first node that works with it."""
        live = set(map(id, live_frames(self.wiring.inference)))
        found: dict[Vertex, int] = defaultdict(int)
        seen: set[tuple[int, str]] = set()
        for vertex in self.wiring.vertices:
            if vertex.stored is None or vertex.role == "idle" or id(vertex.frame) not in live:
                continue
            key, size = (id(vertex.frame.graph), vertex.makes[0]), bytes_of(vertex.stored)
            if key not in seen and isinstance(size, int):
                seen.add(key)
                found[vertex.user] += size
        return found

    def _lives(self) -> dict[str, tuple[int, int]]:
        wiring, counted = self.wiring, self.memory.tensors
        last = dict.fromkeys(wiring.inference.inputs, len(wiring.vertices))
        for vertex in reversed(wiring.vertices):
            made = [vertex.frame.scope.prefix + name for name in vertex.makes]
            is_renaming = vertex.is_alias and not any(name in counted for name in made)
            later = [last.get(name, 0) for name in made if is_renaming]
            for name in vertex.reads if vertex.role != "idle" else ():
                if (maker := wiring.makers.get(name)) is not None:
                    reader = wiring.seen_from(maker.frame, vertex)
                    # What a nested graph gives is no longer its own, once its node has it.
                    own = reader.order if reader.frame is maker.frame else vertex.order - 1
                    last[name] = max(last.get(name, 0), own, *later)
        makers = ((name, wiring.makers[name].order) for name in counted if name in wiring.makers)
        return {name: (first, max(first, last.get(name, 0))) for name, first in makers}
