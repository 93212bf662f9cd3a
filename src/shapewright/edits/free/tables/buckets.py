"""Distances in buckets: one for each near distance, and then ever wider ones, by the logarithm."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from shapewright.edits.functions import Array

# The distances at which the last bucket may start, the likeliest first.
_LIMITS = (128, 512, 256, 64, 32, 16, 1024, 2048, 4096, 800, 1000, 100, 200, 400, 500, 20, 40, 50)


class Buckets(NamedTuple):
    """There are twice as many buckets as exact distances."""

    exact: int
    limit: int
    rounds_up: bool

    def of(self, distances: Array) -> Array:
        exact, logs = self.exact, np.log(np.maximum(distances, 1) / self.exact)
        if self.rounds_up:
            wide = np.ceil(logs / np.log((self.limit - 1) / exact) * (exact - 1) - 1e-9)
        else:
            wide = np.floor(logs / np.log(self.limit / exact) * exact + 1e-9)
        last = exact if self.rounds_up else exact - 1
        return np.where(distances <= exact, distances, exact + np.minimum(wide, last)).astype(int)

    def is_complete(self, count: int) -> bool:
        """Whether so many distances reach the last bucket."""
        seen, last = self.of(np.array([count - 1, self.limit + 1]))
        return bool(seen == last)


def buckets_of(rows: Array) -> Iterator[Buckets]:
    """The laws by which these values, for the distances 0, 1, ..., change just where they do."""
    changes = (rows[1:] != rows[:-1]).reshape(len(rows) - 1, -1).any(1) if len(rows) > 1 else []
    numbers, distances = np.cumsum([0, *changes]), np.arange(len(rows))
    near = int(np.flatnonzero(numbers == distances)[-1])
    if near < 2 or near == len(rows) - 1:
        return
    for exact in dict.fromkeys((1 << (near.bit_length() - 1), near, near - 1)):
        for limit in _LIMITS:
            for law in (Buckets(exact, limit, False), Buckets(exact, limit, True)):
                if exact > 1 and limit > exact + 1 and (law.of(distances) == numbers).all():
                    yield law


def continued(rows: Array, law: Buckets) -> Array | None:
    """Bucket numbers up to the last bucket. None if the values are no bucket numbers."""
    if rows.dtype.kind not in "iu":
        return None
    rows = rows.astype(np.int64)
    sign = rows[2] - rows[1]
    numbers = law.of(np.arange(max(law.limit + 2, len(rows))))
    made = rows[1] + np.multiply.outer(numbers - 1, sign)
    made[0] = rows[0]
    if (
        law.rounds_up and (rows[0] > 0).all()
    ):  # they index a table that has distance 0 in its middle
        made = np.clip(made, 0, 2 * rows[0] - 1)
    is_right = (np.abs(sign) == 1).all() and (made[: len(rows)] == rows).all()
    return made if is_right else None
