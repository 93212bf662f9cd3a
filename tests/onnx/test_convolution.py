"""Convolutions and pools, against onnxruntime."""

import random

import numpy as np
import pytest
from onnx import helper

from support.onnx_models import build, check, fed, grid, ints, single

SEEDS = range(40)
PADDINGS = ["NOTSET", "NOTSET", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"]


def zeros(*shape, dtype="float32"):
    return np.zeros(shape, dtype)


def window(rng, *, paddings=PADDINGS, dilated_same=False, pool=False):
    """Attributes whose first spatial axis is random, and the fixed sizes of the other axes."""
    rest = rng.choice([0, 1, 1, 2])
    kernel, auto_pad = rng.randint(1, 5), rng.choice(paddings)
    dilation = rng.choice([1, 1, 2, 3]) if dilated_same or "SAME" not in auto_pad else 1
    attributes = {
        "kernel_shape": [kernel] + [2] * rest,
        "strides": [rng.randint(1, 4)] + [1] * rest,
        "dilations": [dilation] + [1] * rest,
    }
    if auto_pad == "NOTSET":
        before, after = (rng.randrange(kernel if pool else 4) for _ in range(2))
        attributes["pads"] = [before, *[0] * rest, after, *[1] * rest]
    else:
        attributes["auto_pad"] = auto_pad
    return attributes, (3,) * rest


def chain(*layers):
    """The last shape of a stack of (operator, attributes) over an image."""
    nodes = [
        helper.make_node(op, [f"t{at}", "w"][: 1 + ("Conv" in op)], [f"t{at + 1}"], **attributes)
        for at, (op, attributes) in enumerate(layers)
    ]
    inputs = {"t0": fed(1, 1, "height"), "w": zeros(1, 1, 3)}
    return build(nodes, inputs, [f"t{len(layers)}"])


@pytest.mark.parametrize("seed", SEEDS)
def test_conv(seed):
    rng = random.Random(seed)
    attributes, rest = window(rng)
    group = rng.choice([1, 2])
    weights = zeros(4, 2 // group, *attributes["kernel_shape"])
    built = single("Conv", fed("n", "c", "h", *rest), weights, zeros(4), group=group, **attributes)
    check(built, grid(n=[2], c=[2], h=range(1, 16)) + grid(n=[1], c=[1, 4], h=[15]))


@pytest.mark.parametrize("seed", SEEDS[:10])
def test_quantized_convs(seed):
    attributes, rest = window(random.Random(seed))
    x = fed(1, "c", "h", *rest, dtype="uint8")
    weights = zeros(4, 2, *attributes["kernel_shape"], dtype="uint8")
    scale = np.float32(1), np.uint8(0)
    sizes = grid(c=[2, 3], h=range(1, 15))
    check(single("ConvInteger", x, weights, **attributes), sizes)
    check(single("QLinearConv", x, *scale, weights, *scale, *scale, **attributes), sizes)


def test_conv_with_computed_weights():
    built = single("Conv", fed(1, 2, "h"), fed("m", 1, "k"), fed("b"), group=2, strides=[2])
    check(built, grid(h=[1, 2, 5], m=[2, 3, 4], k=[1, 2, 3], b=[2, 4]))


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("stated", [False, True])
def test_conv_transpose(seed, stated):
    rng = random.Random(seed)
    attributes, rest = window(rng, dilated_same=True)
    extra = rng.randrange(attributes["strides"][0])
    attributes["output_padding"] = [extra] + [0] * len(rest)
    if stated:
        attributes["output_shape"] = [rng.randint(14, 20), *rest]
    group = rng.choice([1, 2])
    weights = zeros(2, 3, *attributes["kernel_shape"])
    built = single("ConvTranspose", fed(2, "c", "h", *rest), weights, group=group, **attributes)
    check(built, grid(c=[2], h=range(1, 24 if stated else 10)) + grid(c=[4], h=[9]))


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("op", ["MaxPool", "AveragePool", "LpPool"])
def test_pool(op, seed):
    rng = random.Random(f"{op}{seed}")
    attributes, rest = window(rng, dilated_same=True, pool=True)
    outputs = rng.choice([1, 2]) if op == "MaxPool" else 1
    x = fed("n", 2, "h", *rest)
    built = single(op, x, outputs=outputs, ceil_mode=rng.randint(0, 1), **attributes)
    check(built, grid(n=[2], h=range(1, 19)))


@pytest.mark.parametrize("op", ["GlobalAveragePool", "GlobalMaxPool", "GlobalLpPool"])
def test_global_pool(op):
    check(single(op, fed("n", 3, "h", 2)), grid(n=[1, 2], h=[1, 4]))


@pytest.mark.parametrize("seed", SEEDS[:12])
def test_deform_conv(seed):
    rng = random.Random(seed)
    attributes = {
        "strides": [rng.randint(1, 3), 1],
        "dilations": [rng.randint(1, 2), 1],
        "pads": [rng.randint(0, 1), 0, rng.randint(0, 1), 0],
    }
    inputs = fed(1, 2, "h", 3), zeros(4, 2, 3, 2), fed(1, 24, "o", 2), None, fed(1, 12, "o", 2)
    built = single("DeformConv", *inputs, offset_group=2, opset=22, **attributes)
    check(built, grid(h=range(1, 8), o=[1, 2, 3]))


def test_causal_conv():
    inputs = fed("n", 4, "t"), zeros(4, 1, 3), None, fed("n", 4, "held")
    built = single("CausalConvWithState", *inputs, outputs=2, opset=29, dilation=2)
    assert built.shapes() == ["float32[n, 4, t]", "float32[n, 4, 4]"]
    assert [str(r.condition) for r in built.infer().requires] == ["held == 4"]


@pytest.mark.parametrize("pads", [[0, 0, 0, 0], [1, 0, 2, 1]])
@pytest.mark.parametrize("target", [[], [ints(1, 2, 8, 6)]])
def test_max_unpool(pads, target):
    inputs = fed(1, 2, "h", 3), fed(1, 2, "i", 3, dtype="int64"), *target
    built = single("MaxUnpool", *inputs, kernel_shape=[3, 2], strides=[2, 2], pads=pads)
    check(built, grid(h=range(1, 8), i=range(1, 8)))


@pytest.mark.parametrize("seed", SEEDS[:10])
def test_columns_to_image(seed):
    attributes, rest = window(random.Random(seed), paddings=["NOTSET"])
    block = attributes.pop("kernel_shape")
    built = single("Col2Im", fed(2, "r", "l"), ints(14, *rest), ints(*block), **attributes)
    check(built, grid(r=[2 * int(np.prod(block))], l=range(1, 20 * 3 ** len(rest))))


@pytest.mark.parametrize(
    ("op", "attributes"),
    [
        ("Conv", {"pads": [2, 2]}),
        ("Conv", {"auto_pad": "SAME_UPPER"}),
        ("ConvTranspose", {}),
        ("ConvTranspose", {"strides": [3]}),
        ("MaxPool", {"kernel_shape": [3], "pads": [1, 1]}),
        ("GlobalMaxPool", {}),
    ],
)
def test_empty_inner_tensors(op, attributes):
    nodes = [
        helper.make_node("Slice", ["x", "starts", "ends", "axes"], ["rest"]),
        helper.make_node(op, ["rest", "w"][: 1 + ("Conv" in op)], ["y"], **attributes),
    ]
    cut = {"starts": ints(1, 1), "ends": ints(99, 99), "axes": ints(0, 2)}
    built = build(nodes, {"x": fed("n", 1, "h"), "w": zeros(1, 1, 3), **cut}, ["y"])
    check(built, grid(n=[1, 2], h=[1, 2, 5]))


@pytest.mark.parametrize(
    ("layers", "formula"),
    [
        ([("Conv", {"strides": [2], "pads": [1, 1]})] * 5, "(height + 31)//32"),
        ([("Conv", {"strides": [2], "auto_pad": "SAME_UPPER"})] * 5, "(height + 31)//32"),
        ([("MaxPool", {"kernel_shape": [2], "strides": [2]})] * 4, "max(height//16, 1)"),
        (
            [("MaxPool", {"kernel_shape": [2], "strides": [2], "ceil_mode": 1})] * 3,
            "(height + 7)//8",
        ),
        (
            [("MaxPool", {"kernel_shape": [3], "strides": [2]})] * 3,
            "max((height - 7)//8, 1) if height >= 11 else 0",
        ),
        ([("ConvTranspose", {"strides": [2], "pads": [1, 0]})] * 3, "8*height"),
    ],
)
def test_formulas_read_well(layers, formula):
    built = chain(*layers)
    assert built.shapes() == [f"float32[1, 1, {formula}]"]
    check(built, grid(height=range(1, 40)))


@pytest.mark.parametrize(
    "attributes",
    [
        {"strides": [0]},
        {"strides": [1, 1]},
        {"pads": [1]},
        {"group": 0},
        {"kernel_shape": [4]},
        {"auto_pad": "FULL"},
    ],
)
@pytest.mark.parametrize("op", ["Conv", "ConvTranspose"])
def test_malformed_node_cannot_run(op, attributes):
    result = single(op, fed(1, 2, "h"), zeros(2, 2, 3), **attributes).infer()
    assert not all(r.condition.evaluate({"h": 9}) for r in result.requires)
