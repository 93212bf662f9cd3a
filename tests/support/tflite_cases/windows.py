"""Convolutions, pools and resizes."""

from support.tflite_cases.making import IMAGE, case
from support.tflite_models import floats, ints, weights

PLANE, VOLUME = {"stride_h": 2, "stride_w": 3}, {"stride_d": 1, "stride_h": 2, "stride_w": 3}
NEAR = (1, 2, 3, 4, 5, 6, 8)
for padding in (0, 1):
    moves = {"padding": padding, "sizes": NEAR, **PLANE}
    GAPS = {"dilation_w_factor": 2, **moves}
    case("CONV_2D", IMAGE, weights(4, 3, 3, 2), weights(4), options="Conv2D", **GAPS)
    case(
        "DEPTHWISE_CONV_2D",
        IMAGE,
        weights(1, 3, 3, 4),
        weights(4),
        options="DepthwiseConv2D",
        **GAPS,
    )
    for op in ("AVERAGE_POOL_2D", "MAX_POOL_2D", "L2_POOL_2D"):
        case(op, IMAGE, options="Pool2D", filter_height=3, filter_width=5, **moves)
    CUBE = {"options": "Conv3D", "padding": padding, "sizes": NEAR, **VOLUME}
    case("CONV_3D", floats(1, "d", "h", "w", 2), weights(2, 3, 3, 2, 4), **CUBE)
    case(
        "CONV_3D_TRANSPOSE",
        *(ints(1, 3, 5, 6, 2), weights(2, 3, 3, 2, 4), floats(1, "d", "h", 2, 4)),
        **CUBE,
    )
    case(
        "TRANSPOSE_CONV",
        *(ints(2, 6, 9, 4), weights(4, 3, 3, 2), floats("n", "h", 3, "c")),
        options="TransposeConv",
        padding=padding,
        **PLANE,
    )
case("MAX_POOL_2D", IMAGE, options="Pool2D", padding=1, filter_height=4, filter_width=9, **PLANE)
case("CONV_2D", IMAGE, weights(4, 5, 1, 2), weights(4), options="Conv2D", padding=1, **PLANE)
CHANNELS = floats(1, 3, 3, "c")
case("CONV_2D", CHANNELS, weights(4, 1, 1, 2), weights(4), options="Conv2D", sizes=NEAR, **PLANE)
case(
    "DEPTHWISE_CONV_2D",
    CHANNELS,
    weights(1, 1, 1, 6),
    weights(6),
    options="DepthwiseConv2D",
    **PLANE,
)
case("RESIZE_BILINEAR", IMAGE, ints(4, 7), options="ResizeBilinear")
case("RESIZE_NEAREST_NEIGHBOR", IMAGE, ints(4, 7), options="ResizeNearestNeighbor")
