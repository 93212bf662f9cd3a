"""The cost of each block of a model."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from shapewright.algebra import evaluate
from shapewright.analysis.block_groups import Block, Item, vertices_in
from shapewright.analysis.shares import Shares
from shapewright.analysis.wiring import Vertex
from shapewright.analysis.work import bound_of
from shapewright.result.cost import Amounts, BlockCost


def block_costs(
    tree: Block, shares: Shares, sample: Mapping[str, int], depth: int
) -> tuple[BlockCost, ...]:
    return tuple(_Counter(shares, sample).parts([tree], depth))


class _Counter:
    def __init__(self, shares: Shares, sample: Mapping[str, int]) -> None:
        self._shares, self._amounts = shares, Amounts(shares.wiring.inference, sample)
        peak = shares.peaks[max(shares.peaks, key=lambda size: evaluate(size, sample))]
        self._at_peak: Counter[Vertex] = Counter()
        for name, (first, last) in shares.lives.items():
            if first <= peak <= last:
                size = evaluate(shares.memory.tensors[name], sample)
                self._at_peak[shares.wiring.makers[name]] += size

    def parts(
        self, twins: Sequence[Item], depth: int, in_side: bool = False
    ) -> Iterator[BlockCost]:
        """`twins` are the same block in each layer of a stack, and are summed."""
        blocks = [twin for twin in twins if isinstance(twin, Block)]
        mains = ([child for child in block.children if child.is_main] for block in blocks)
        for own in zip(*mains, strict=True) if depth else ():
            cost = self._cost(own, depth, in_side or own[0].kind == "side")
            if cost.nodes > 1 or cost.macs.formula != 0 or cost.weight_bytes or cost.peak_bytes:
                yield cost

    def _cost(self, twins: Sequence[Item], depth: int, in_side: bool) -> BlockCost:
        first, vertices = twins[0], [vertex for twin in twins for vertex in vertices_in(twin)]
        kind = first.kind
        if kind == "stack":
            twins = [layer for twin in twins if isinstance(twin, Block) for layer in twin.children]
        known = self._shares.own_work if in_side else self._shares.work
        work = [known[vertex] for vertex in vertices if vertex in known]
        counts = Counter(each.macs for each in work if each.macs is not None)
        bound = bound_of(
            is_worst_case=any(each.macs is not None and not each.is_exact for each in work),
            is_partial=any(each.macs is None for each in work),
        )
        nodes = sum(vertex.is_main and vertex.kind == "node" for vertex in vertices)
        return BlockCost(
            name=first.name if isinstance(first, Block) or not first.node else first.label,
            kind=kind,
            count=len(twins),
            nodes=nodes,
            macs=self._amounts.combined(sum, [n * size for size, n in counts.items()], bound),
            weight_bytes=sum(self._shares.weights.get(vertex, 0) for vertex in vertices),
            peak_bytes=sum(self._at_peak[vertex] for vertex in vertices),
            blocks=tuple(self.parts(twins, depth - 1, in_side)) if nodes > len(twins) else (),
        )
