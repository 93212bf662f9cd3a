"""If."""

from __future__ import annotations

from collections.abc import Sequence

from shapewright.algebra import negate
from shapewright.engine.regions import branch
from shapewright.formats.onnx.ops import op
from shapewright.graph.nodes import Graph
from shapewright.graph.tensor import Tensor
from shapewright.rules.arithmetic import truth


@op("If")
def if_else(condition: Tensor, *, then_branch: Graph, else_branch: Graph) -> Sequence[Tensor]:
    holds = truth(condition.scalar())
    return branch([("then", holds, then_branch), ("else", negate(holds), else_branch)])
