"""What the proof that samples do not mix must know of the operators, besides their axis rules."""

from __future__ import annotations

from shapewright.analysis.independence import indices
from shapewright.analysis.independence.rules import Move, Operators

_ARRAYS = {
    "Write": Move({2: 0, 3: 0}),
    "Scatter": Move({2: -1, 3: 0}),
    "Read": Move({2: 0}),
    "Gather": Move({2: 1}),
}
_LISTS = {
    "FromTensor": Move({0: -1}, sizes=1),
    "PushBack": Move({0: 0, 1: 0}),
    "SetItem": Move({0: 0, 2: 0}),
    "GetItem": Move({0: 0}, sizes=2),
    "Stack": Move({0: 1}, sizes=1),
    "Gather": Move({0: 1}, sizes=2),
}
_REARRANGING = ("BroadcastTo", "Cast", "ExpandDims", "Reshape", "Squeeze", "Tile", "Transpose")
_FILLS = ("Fill", "RandomUniform", "RandomStandardNormal", "TruncatedNormal")

OPERATORS = Operators(
    copies={"output", "Identity", "RefIdentity", "StopGradient", "Snapshot", "EnsureShape"}
    # What is left of these once a graph has been sorted into regions, or where an input is fed.
    | {"Enter", "Exit", "NextIteration", "Switch", "RefSwitch", "_SwitchN", "Merge", "RefMerge"}
    | {"Placeholder", "PlaceholderV2"},
    bundles={"IdentityN"},
    slices={"Slice": 3, "StridedSlice": 3},
    indexing={
        "Range": indices.counted,
        "Add": indices.added,
        "AddV2": indices.added,
        "Mul": indices.scaled,
        "Pack": indices.joined,
        "ConcatV2": indices.joined,
        "Gather": lambda node: indices.gathered(node, 0),
        "GatherV2": lambda node: indices.gathered(node, node.context.input(2).uniform),
        "GatherNd": indices.gathered_by_coordinates,
        "TensorScatterUpdate": indices.scattered,
    }
    | dict.fromkeys(_REARRANGING, indices.rearranged),
    sizes={"Reshape": 1, "Slice": 2, "StridedSlice": 2}
    | dict.fromkeys(("Conv2DBackpropInput", "Conv3DBackpropInputV2"), 0)
    | {"DepthwiseConv2dNativeBackpropInput": 0},
    repeats={"BroadcastTo": 1, "Tile": 1} | dict.fromkeys(_FILLS, 0),
    blocks={"SpaceToBatch", "SpaceToBatchND", "BatchToSpace", "BatchToSpaceND"},
    joins={"Concat", "ConcatV2", "Split", "SplitV"},
    positions={"ArgMax", "ArgMin"},
    moves={f"TensorList{name}": move for name, move in _LISTS.items()}
    | {f"TensorArray{name}{v}": move for name, move in _ARRAYS.items() for v in ("", "V2", "V3")},
)
