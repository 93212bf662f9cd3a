"""The operators of k-means."""

from __future__ import annotations

from shapewright.formats.tensorflow.ops import op
from shapewright.formats.tensorflow.ops.handles import scalars
from shapewright.graph.axes import independent
from shapewright.graph.scope import require, same, smaller
from shapewright.graph.tensor import Tensor


@op("NearestNeighbors")
def nearest_centres(points: Tensor, centres: Tensor, k: Tensor) -> list[Tensor]:
    (rows, width), (count, depth) = points.unpack(2), centres.unpack(2)
    same(width, depth, "has points of {} and centres of {}")
    independent([rows])
    return [Tensor(None, (rows, smaller(k.scalar(0), count)))] * 2


@op("KmeansPlusPlusInitialization")
def first_centres(points: Tensor, wanted: Tensor, *settings: Tensor) -> Tensor:
    (rows, width), count = points.unpack(2), wanted.scalar(1)
    for fits in (count >= 1, count <= rows):
        require(fits, "picks {} of {} points", count, rows)
    return Tensor(None, (count, width))


op("KMC2ChainInitialization")(scalars)
