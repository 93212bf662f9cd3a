"""Which inputs decide an unknown, and through which nodes."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from functools import cached_property

from shapewright.algebra import Expr, symbols_of
from shapewright.analysis.dataflow import Dataflow
from shapewright.analysis.tensors import qualified
from shapewright.engine.inference import Inference
from shapewright.graph.records import Site


class _Contents(Dataflow):
    """Follows what tensors hold. The shape of a tensor owes nothing to its elements."""

    def sources(self, name: str) -> Iterator[str]:
        made, origins = self[name], self.inference.scope.environment.origins
        values = made.tensor.values
        if (
            made.node is None
            or values is None
            or not all(isinstance(v, int | Expr) for v in values)
        ):
            return super().sources(name)
        unknowns = sorted(s.name for s in symbols_of(*values) if not s.is_input)
        if any(origins[unknown].site == made.site for unknown in unknowns):
            return super().sources(name)
        return (start for unknown in unknowns for start in self.starts(unknown))

    def starts(self, unknown: str) -> list[str]:
        """The outputs of the node at which it arose, or the input of which it is a value."""
        environment = self.inference.scope.environment
        if (site := environment.origins[unknown].site) is None:
            return [environment.fed[unknown]]
        outputs = site.node.outputs if site in self.frames else ()
        return [site.prefix + name for name in outputs if name]

    def behind(self, site: Site) -> list[str]:
        """What a node reads, and for one that holds graphs, what those give."""
        if site not in self.frames:
            return []
        region = self.frames[site].regions.get(site.node)
        inner = (f for f in (region.frames if region else ()) if not f.is_dead)
        results = (qualified(f, name) for f in inner for name in f.graph.outputs if name)
        return [*self.reads(site), *results]


class Deciders:
    """Finds the inputs that decide an unknown, and the nodes on the way."""

    def __init__(self, inference: Inference) -> None:
        self._inference = inference

    @cached_property
    def _contents(self) -> _Contents:
        return _Contents(self._inference)

    @cached_property
    def _everything(self) -> Dataflow:
        return Dataflow(self._inference)

    def inputs(self, unknown: str) -> list[str]:
        """Those whose values may decide it or, if there are none, whose sizes may."""
        return self._traced(unknown)[1]

    def paths(self, unknown: str) -> dict[str, list[Site]]:
        """From each of these inputs, the fewest nodes that lead to the unknown."""
        site = self._inference.scope.environment.origins[unknown].site
        flow, inputs = self._traced(unknown)
        if site is None:
            return {name: [] for name in inputs}
        readers: dict[str, str | None] = dict.fromkeys(self._contents.behind(site))
        pending = deque(readers)
        while pending:
            name = pending.popleft()
            for source in flow.sources(name) if name in flow else ():
                if source not in readers:
                    readers[source] = name
                    pending.append(source)

        def nodes_after(name: str) -> Iterator[Site]:
            while (reader := readers[name]) is not None:
                made, name = flow[reader], reader
                if made.site and made.site.node.source is not None and made.site != site:
                    yield made.site

        return {name: [*nodes_after(name), site] for name in inputs}

    def _traced(self, unknown: str) -> tuple[Dataflow, list[str]]:
        site, flow = self._inference.scope.environment.origins[unknown].site, self._contents
        if site is None:
            return flow, flow.starts(unknown)
        reads = flow.behind(site)
        if found := flow.inputs_behind(reads):
            return flow, found
        return self._everything, self._everything.inputs_behind(reads)
