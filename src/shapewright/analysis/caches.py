"""Outputs that are inputs grown along an axis, as a decoder's keys and values are."""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Container, Iterator, Sequence
from typing import NamedTuple

from shapewright.algebra import Size, total
from shapewright.algebra.ceilings import is_plain
from shapewright.algebra.prover import Prover
from shapewright.algebra.ties import Ties
from shapewright.analysis.accepted import constraints_of
from shapewright.analysis.dataflow import Dataflow
from shapewright.analysis.memory import bytes_of
from shapewright.analysis.node_context import final
from shapewright.engine.inference import Inference
from shapewright.graph.tensor import Tensor

_NO_LIMIT = 1 << 30


class Grown(NamedTuple):
    input: str
    output: str  # as users know it
    axis: int

    def tensors(self, inference: Inference) -> tuple[Tensor, Tensor]:
        frame, output = inference.frame, inference.outputs[self.output]
        return final(inference, frame, self.input), final(inference, frame, output)


def grown_inputs(general: Inference, products: Container[str]) -> list[Grown]:
    """The axis must be free in `general`. `products` are the operators that compute new values."""
    facts = general.scope.facts
    joined = set(map(facts.simplify, general.scope.environment.joined))
    fed = {name: final(general, general.frame, name) for name in general.inputs}
    left = {name: x for name, x in fed.items() if not joined.isdisjoint(x.dims or ())}
    found: list[Grown] = []
    flow = Dataflow(general) if left else None
    kinds = Counter((x.dtype, x.rank) for x in left.values())
    for output, tensor in general.outputs.items():
        y = final(general, general.frame, tensor)
        if flow is None or y.dims is None or not kinds[y.dtype, y.rank]:
            continue
        for name in (name for name in _carried_into(flow, tensor, products) if name in left):
            x = left[name]
            if x.dtype != y.dtype or x.rank != y.rank:
                continue
            axes = [axis for axis in range(x.rank) if x.shape[axis] != y.shape[axis]]
            if len(axes) != 1 or (old := x.shape[axes[0]]) not in joined:
                continue
            if facts.proves(y.shape[axes[0]] >= old):
                found.append(Grown(name, output, axes[0]))
                del left[name]
                kinds[x.dtype, x.rank] -= 1
                break
    return found


def _carried_into(flow: Dataflow, output: str, products: Container[str]) -> Iterator[str]:
    """The tensors whose elements may be in the output, the nearest first."""
    seen, pending = {output}, deque([output] * (output in flow))
    while pending:
        yield (name := pending.popleft())
        _, own, node = made = flow[name]
        # Attention gives the cache beside its product, and a shape holds no elements.
        is_product = node and node.op in products and node.outputs[0] == own
        for source in () if is_product or made.tensor.values else flow.sources(name):
            if source in flow and source not in seen:
                seen.add(source)
                pending.append(source)


def bytes_per_token(inference: Inference, cache: Sequence[Grown]) -> Size | None:
    """What one more place on the growing axis takes, in all of the cache's tensors."""
    sizes = []
    for grown in cache:
        x = grown.tensors(inference)[0]
        size = bytes_of(x.reshaped(*(n for axis, n in enumerate(x.shape) if axis != grown.axis)))
        if size is None or not is_plain(size):
            return None
        sizes.append(size)
    return total(sizes)


def longest_context(general: Inference, cache: Sequence[Grown]) -> int | None:
    """The size past which the conditions let the cache grow no further; None if there is none."""
    ties = Ties(constraint.condition for constraint in constraints_of(general))
    pairs = ((grown.tensors(general), grown.axis) for grown in cache)
    sizes = dict.fromkeys((x.shape[axis], y.shape[axis]) for (x, y), axis in pairs)
    prover, limit = Prover(general.assumed), _NO_LIMIT
    for old, new in sizes:
        low, conditions = 0, ties.near(old, new)
        if conditions and prover.refutes([*conditions, new > old, new >= limit]):
            while limit - low > 1:
                middle = (low + limit) // 2
                if prover.refutes([*conditions, new > old, new >= middle]):
                    limit = middle
                else:
                    low = middle
    return limit - 1 if limit < _NO_LIMIT else None
