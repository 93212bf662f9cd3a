"""Operators that rearrange elements."""

from support.tflite_cases.making import AB, ABC, I32, IMAGE, ONE, ZERO, case, whole
from support.tflite_models import floats, ints

case("RANK", AB, gives="int32")
case("RESHAPE", ABC, ints(-1, 6))
case("RESHAPE", AB, options="Reshape", new_shape=[2, -1])
case("RESHAPE", AB, options="Reshape", new_shape=[0])
case("SQUEEZE", ABC, options="Squeeze", squeeze_dims=[-2])
case("EXPAND_DIMS", AB, I32(-1))
case("TRANSPOSE", ABC, ints(2, 0, 1))
case("PACK", AB, floats("a", "c"), options="Pack", values_count=2, axis=-1)
case("UNPACK", AB, gives="float32 float32", options="Unpack", num=2, axis=1)
case("CONCATENATION", AB, floats("c", "d"), options="Concatenation", axis=-1)
case("SPLIT", I32(1), AB, gives="float32 float32", options="Split", num_splits=2)
case("SPLIT_V", AB, ints(2, -1), I32(1), gives="float32 float32", options="SplitV", num_splits=2)
case("PAD", AB, ints([0, 1], [2, 3]))
case("PADV2", AB, ints([0, 1], [2, 3]), ONE)
for mode in (0, 1):
    case("MIRROR_PAD", AB, ints([0, 1], [2, 3]), options="MirrorPad", mode=mode)
case("TILE", AB, ints(2, 3))
case("BROADCAST_TO", AB, ints(2, 3, 5))
case("REVERSE_V2", AB, ints(1))
case("REVERSE_SEQUENCE", AB, whole("c"), options="ReverseSequence", seq_dim=1)
case("SPACE_TO_BATCH_ND", IMAGE, ints(2, 3), ints([0, 1], [1, 0]))
case("BATCH_TO_SPACE_ND", floats("n", "h", 2), ints(2), ints([1, 3]))
case(
    "DEPTH_TO_SPACE", floats(1, "h", 2, "c"), options="DepthToSpace", block_size=2, sizes=(3, 4, 8)
)
case("SPACE_TO_DEPTH", IMAGE, options="SpaceToDepth", block_size=2)
case("MATRIX_SET_DIAG", floats("n", "a", "a"), floats("n", "a"))
case("DILATE", AB, ints(1, 3), ZERO)
