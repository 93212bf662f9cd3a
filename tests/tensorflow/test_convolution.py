"""Convolutions and their gradients, against TensorFlow."""

import pytest
import tensorflow.compat.v1 as tf

from support.onnx_models import fed, grid
from support.tf_graphs import check, graph

raw = tf.raw_ops
IMAGE, VOLUME = fed("n", "h", 7, "c"), fed("n", "h", 5, 4, "c")
PADS = [0, 0, 1, 2, 0, 1, 0, 0]
SIZES = grid(n=[2], h=range(1, 9), c=[2]) + grid(n=[1], h=[8], c=[1, 3])


def window(padding, stride=2, rank=4):
    explicit = {"explicit_paddings": PADS} if padding == "EXPLICIT" else {}
    return {"strides": [1, *[stride] * (rank - 2), 1], "padding": padding, **explicit}


def check_with_gradients(convolve, x, *kernel):
    """The gradients are run on whole windows only: TensorFlow can crash on an empty one."""

    def write(x):
        w = tf.ones(kernel)
        y = convolve(input=x, filter=w)
        return [y, *tf.gradients(y, [x, w])]

    check(graph(lambda x: convolve(input=x, filter=tf.ones(kernel)), x), SIZES)
    check(graph(write, x), grid(n=[2], h=[6, 7, 8], c=[2]))


@pytest.mark.parametrize("padding", ["VALID", "SAME", "EXPLICIT"])
@pytest.mark.parametrize("operator", ["Conv2D", "DepthwiseConv2dNative"])
def test_convolution_with_gradients(operator, padding):
    def convolve(**inputs):
        return getattr(raw, operator)(**inputs, **window(padding))

    check_with_gradients(convolve, IMAGE, 6, 3, 2, 4)


@pytest.mark.parametrize("padding", ["VALID", "SAME"])
def test_three_dimensions(padding):
    def convolve(**inputs):
        return raw.Conv3D(**inputs, **window(padding, rank=5))

    check_with_gradients(convolve, VOLUME, 5, 3, 1, 2, 4)


@pytest.mark.parametrize("padding", ["VALID", "SAME"])
def test_morphology(padding):
    def dilate(**inputs):
        return raw.Dilation2D(**inputs, rates=[1, 2, 1, 1], **window(padding))

    check_with_gradients(dilate, IMAGE, 3, 2, 2)


def _kernel():
    return tf.ones([3, 3, 2, 4])


def _codes(x):
    return tf.quantize(x, 0.0, 1.0, tf.quint8).output


DILATED = {**window("VALID", 1), "dilations": [1, 2, 2, 1]}
MIRRORED = {"paddings": [[0, 0], [2, 1], [1, 1], [0, 0]], "mode": "REFLECT", **window("VALID")}
CASES = {
    "dilated": lambda x: raw.Conv2D(input=x, filter=_kernel(), **DILATED),
    "empty_input": lambda x: tf.nn.conv2d(x[:, 2:], _kernel(), 2, "SAME"),
    "any_rank": lambda x: raw.Conv(input=x, filter=_kernel(), **window("VALID")),
    "padded": lambda x: raw.FusedPadConv2D(input=x, filter=_kernel(), **MIRRORED),
    "resized": lambda x: raw.FusedResizeAndPadConv2D(
        input=x, size=tf.shape(x)[1:3] * 2, filter=_kernel(), **MIRRORED
    ),
    "transposed": lambda x: tf.nn.conv2d_transpose(
        x, tf.ones([3, 3, 4, 2]), [tf.shape(x)[0], 9, 14, 4], 2
    ),
    "transposed_to_height_and_width": lambda x: raw.Conv2DBackpropInput(
        input_sizes=tf.shape(x)[1:3] * 2,
        filter=tf.ones([3, 3, 4, 2]),
        out_backprop=x,
        **window("SAME"),
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_operator(name):
    check(graph(CASES[name], IMAGE), SIZES)


@pytest.mark.parametrize("padding", ["VALID", "SAME"])
def test_two_batch_axes(padding):
    def write(x):
        return raw.Conv(input=tf.stack([x, x]), filter=_kernel(), batch_dims=2, **window(padding))

    check(graph(write, IMAGE), SIZES, exact=padding == "SAME")


def test_groups():
    built = graph(lambda x: tf.nn.conv2d(x, _kernel(), 1, "SAME"), IMAGE)
    check(built, grid(n=[1], h=[3], c=range(1, 10)))


def test_quantised():
    def write(x):
        limits = {"min_input": 0.0, "max_input": 1.0, "min_filter": 0.0, "max_filter": 1.0}
        y, *ends = raw.QuantizedConv2D(
            input=_codes(x), filter=_codes(_kernel()), **limits, **window("VALID")
        )
        return [tf.bitcast(y, tf.int32), *ends]

    check(graph(write, IMAGE), grid(n=[1, 2], h=[3, 6], c=[2]))


def test_dilated_depthwise_follows_its_definition():
    built = graph(lambda x: raw.DepthwiseConv2dNative(input=x, filter=_kernel(), **DILATED), IMAGE)
    assert built.shapes() == ["float32[n, h - 4, 3, 8]"]


def test_channels_first():
    built = graph(
        lambda x: tf.nn.conv2d(x, _kernel(), [1, 1, 2, 1], [[0, 0], [0, 0], [1, 1], [2, 0]],
                               data_format="NCHW"),
        fed("n", 2, "h", "w"),
    )  # fmt: skip
    assert built.shapes() == ["float32[n, 4, (h + 1)//2, w]"]


def test_fused_with_a_bias():
    built = graph(lambda x: tf.nn.conv2d(x, _kernel(), 2, "VALID"), fed("n", "h", 7, 2))
    with built.graph.as_default():
        x = built.graph.get_tensor_by_name("x0:0")
        attributes = {
            "T": tf.AttrValue(type=1),
            "TArgs": tf.AttrValue(list={"type": [1]}),
            "num_host_args": tf.AttrValue(i=0),
            "num_args": tf.AttrValue(i=1),
            "strides": tf.AttrValue(list={"i": [1, 2, 2, 1]}),
            "padding": tf.AttrValue(s=b"VALID"),
            "fused_ops": tf.AttrValue(list={"s": [b"BiasAdd"]}),
        }
        fused = built.graph.create_op(
            "_FusedConv2D", [x, _kernel(), tf.ones(4)], name="fused", attrs=attributes
        )
    built.outputs = [fused.outputs[0].name]
    check(built, grid(n=[2], h=[3, 6]))
