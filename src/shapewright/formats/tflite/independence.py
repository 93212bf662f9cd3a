"""What the proof that samples do not mix must know of the operators, besides their axis rules."""

from __future__ import annotations

from shapewright.analysis.independence import indices
from shapewright.analysis.independence.rules import Operators

_REARRANGING = ("BROADCAST_TO", "CAST", "EXPAND_DIMS", "RESHAPE", "SQUEEZE", "TILE", "TRANSPOSE")
_FILLS = ("FILL", "RANDOM_UNIFORM", "RANDOM_STANDARD_NORMAL")

OPERATORS = Operators(
    slices={"SLICE": 3, "STRIDED_SLICE": 3},
    indexing={
        "RANGE": indices.counted,
        "ADD": indices.added,
        "MUL": indices.scaled,
        "PACK": indices.joined,
        "CONCATENATION": indices.joined,
        "GATHER": lambda node: indices.gathered(node, node.context.attribute("axis", 0)),
        "GATHER_ND": indices.gathered_by_coordinates,
    }
    | dict.fromkeys(_REARRANGING, indices.rearranged),
    sizes={"RESHAPE": 1, "SLICE": 2, "STRIDED_SLICE": 2}
    | dict.fromkeys(("TRANSPOSE_CONV", "CONV_3D_TRANSPOSE"), 0),
    repeats={"BROADCAST_TO": 1, "TILE": 1} | dict.fromkeys(_FILLS, 0),
    blocks={"SPACE_TO_BATCH_ND", "BATCH_TO_SPACE_ND"},
)
