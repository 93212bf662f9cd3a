"""Finds the output dtypes of a node whose rule could not be applied.

A dtype never depends on a rank or a value. So the rule is tried on made-up ranks and values, out of
the way, and only the dtypes are kept. That spares every rule a second statement of its dtypes.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice, product

from shapewright.algebra import Facts
from shapewright.graph.dtypes import FLOAT_BITS
from shapewright.graph.records import ShapeEnvironment
from shapewright.graph.scope import Scope, Within
from shapewright.graph.tensor import Tensor, filled, is_small

_RANKS = (2, 1, 4, 3, 0, 5)
_MAX_TRIES = 80


def dtypes_only(scope: Scope, arguments: Sequence[Tensor | None]) -> list[Tensor]:
    if scope.node.call.graphs or scope.node.call.dtypes is not None:
        return []
    for trial in islice(_trials(arguments), _MAX_TRIES):
        aside = Scope(ShapeEnvironment(set(scope.environment.origins)), Facts())
        aside.node, aside.learns = scope.node, False
        with Within(aside), suppress(Exception):  # most made-up inputs do not fit
            outputs = scope.node.call.run([_stand_in(aside, *made) for made in trial])
            return [output.unranked() for output in outputs]
    return []


def _trials(arguments: Sequence[Tensor | None]) -> Iterator[list[tuple[Tensor | None, int, int]]]:
    """For each input, itself, a rank and a value. Equal ranks come first, as they fit most."""
    unranked = [at for at, x in enumerate(arguments) if x and x.dims is None]
    alike = [(rank,) * len(unranked) for rank in _RANKS[: None if unranked else 1]]
    for ranks in (*alike, *islice(product(_RANKS, repeat=len(unranked)), 1, _MAX_TRIES)):
        chosen = dict(zip(unranked, ranks, strict=True))
        for value in (1, 0):
            yield [(x, chosen.get(at, 0), value) for at, x in enumerate(arguments)]


def _stand_in(scope: Scope, x: Tensor | None, rank: int, value: int) -> Tensor | None:
    if x is None or x.is_constant:
        return x
    if x.dims is not None and is_small(x.dims):
        return filled(x.dtype, x.dims, float(value) if x.dtype in FLOAT_BITS else value)
    rank = rank if x.dims is None else len(x.dims)
    if rank < 2 and x.dtype in ("int32", "int64"):
        return filled(x.dtype, (1,) * rank, value)
    return x._replace(dims=tuple(scope.unknown("", stem="stand_in") for _ in range(rank)))
