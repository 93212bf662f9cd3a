"""Rounds a server's sizes up to those that a model accepts."""

from __future__ import annotations

import operator
from collections.abc import Mapping
from functools import lru_cache

from shapewright.algebra import Symbol
from shapewright.algebra.evaluation import has_or
from shapewright.analysis.accepted import constraints_of
from shapewright.analysis.rounder import Rounder
from shapewright.analysis.verdict import failure_of
from shapewright.engine.inference import Inference
from shapewright.engine.inputs import free_size
from shapewright.errors import ModelError, ReadError, listed
from shapewright.result.requests import ALGEBRA_LOCK

_MOST_REMEMBERED = 4096


class Padder:
    """Threads share it."""

    def __init__(self, inference: Inference) -> None:
        self._inference = inference
        with ALGEBRA_LOCK:
            if failed := failure_of(inference):
                raise ModelError(f"No sizes run: {failed.site.name} {failed.text}.")
            self._rounder = Rounder(inference)
        self._remembered = lru_cache(_MOST_REMEMBERED, typed=True)(self._round_up)

    def round_up(self, sizes: Mapping[str, int]) -> dict[str, int]:
        try:
            given = [(name, operator.index(number)) for name, number in sizes.items()]
        except TypeError:
            raise ReadError(f"Sizes are whole numbers, not {sizes}.") from None
        return dict(self._remembered(*given))

    def _round_up(self, *given: tuple[str, int]) -> dict[str, int]:
        bound = self._inference.bound
        fixed = {name: n for name, _ in given if isinstance(n := bound.names.get(name), int)}
        free = {name: free_size(bound, name) for name, _ in given if name not in fixed}
        least: dict[Symbol, int] = {}
        for name, number in given:
            if name in free:
                least[free[name]] = max(number, least.get(free[name], 0))
            elif number > fixed[name]:
                raise ModelError(f"{name} cannot be {number}: it is fixed at {fixed[name]}.")
        with ALGEBRA_LOCK:
            if (found := self._rounder.round_up(least)) is None:
                asked = listed(f"{name}={number}" for name, number in given)
                needs = " and ".join(
                    f"({c})" if has_or(c) else str(c)
                    for c, _, _ in constraints_of(self._inference)
                    if not isinstance(c, bool) and c.symbols & least.keys()
                )
                advice = f" The model needs {needs}." if needs else ""
                raise ModelError(f"No sizes from {asked} on are found to run.{advice}")
        return {name: found[free[name]] if name in free else fixed[name] for name, _ in given}
