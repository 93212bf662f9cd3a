"""Resizing, sampling and searching images, against onnxruntime."""

import numpy as np
import pytest

from support.onnx_models import check, fed, grid, ints, parse, single


def floats(*values):
    return np.array(values, np.float32)


@pytest.mark.parametrize("scale", [0.25, 1 / 3, 0.5, 0.6, 0.7, 1, 1.3, 1.5, 2, 2.1, 3, 2**0.5])
def test_resize_by_scales(scale):
    built = single("Resize", fed("n", 1, "h", 2), None, floats(1, 1, scale, 2))
    sizes = grid(n=[2], h=[*range(1, 13), 30, 90, 170])
    check(built, sizes, exact=scale not in (1.3, 2.1, 2**0.5, 0.6))


@pytest.mark.parametrize(("size", "scale", "new"), [(10, 0.7, 7), (30, 2.1, 62), (90, 1.3, 116)])
def test_resize_multiplies_in_float32(size, scale, new):
    built = single("Resize", fed("h"), None, floats(scale))
    assert built.shapes(dims={"h": size}) == [f"float32[{new}]"]


@pytest.mark.parametrize(
    ("op", "opset", "inputs", "attributes"),
    [
        ("Upsample", 7, [], {"scales": [1.0, 1.0, 2.0, 1.5]}),
        ("Upsample", 9, [floats(1, 1, 2, 1.5)], {}),
        ("Resize", 10, [floats(1, 1, 2, 0.5)], {}),
        ("Resize", 11, [floats(), floats(1, 1, 2, 0.5)], {}),
        ("Resize", 11, [floats(), floats(), ints(1, 2, 5, 6)], {}),
        ("Resize", 13, [None, None, ints(1, 2, 5, 6)], {}),
        ("Resize", 13, [None, None, ints(1, 2, 5, 6)], {"mode": "linear"}),
        ("Resize", 18, [None, floats(3, 0.5)], {"axes": [3, 2]}),
        ("Resize", 19, [None, None, ints(7)], {"axes": [-1]}),
        (
            "Resize",
            19,
            [floats(0, 0, 0.2, 0.2, 1, 1, 0.6, 0.8), floats(1, 1, 2, 2)],
            {"coordinate_transformation_mode": "tf_crop_and_resize"},
        ),
    ],
)
def test_resize_versions(op, opset, inputs, attributes):
    built = single(op, fed(1, 2, "h", "w"), *inputs, opset=opset, **attributes)
    check(built, grid(h=[1, 2, 5], w=[1, 4, 7]))


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
def test_resize_batch_and_channels(mode):
    built = single("Resize", fed("n", "c", "h", 4), None, None, ints(1, 2, 5, 6), mode=mode)
    check(built, grid(n=[1, 2], c=[1, 2, 3], h=[3, 5]))


def test_first_upsample():
    built = single("Upsample", fed(1, 2, "h", "w"), opset=1, height_scale=2.0, width_scale=3.0)
    assert built.shapes() == ["float32[1, 2, 2*h, 3*w]"]


@pytest.mark.parametrize("policy", ["not_larger", "not_smaller"])
@pytest.mark.parametrize("axes", [[0, 1], [1]])
def test_resize_keeps_aspect_ratio(policy, axes):
    target = ints(7, 5)[: len(axes)]
    built = single(
        "Resize", fed("h", "w"), None, None, target, axes=axes, keep_aspect_ratio_policy=policy
    )
    check(built, grid(h=range(1, 15), w=[1, 2, 6, 10, 14]))


def test_resize_to_another_tensors_size():
    built = parse("""g (float[n, 2, 3, 3] x, float[n, 2, h, w] like) => (y) {
        size = Shape(like)
        y = Resize(x, , , size)
    }""")
    assert built.shapes() == ["float32[n, 2, h, w]"]


def test_resize_by_data_keeps_the_other_axes():
    built = single("Resize", fed("n", 2, "h"), None, fed(1), axes=[2])
    batch, channels, height = built.infer().outputs["y0"].shape
    assert (str(batch), channels) == ("n", 2)
    assert str(height) in built.infer().unknowns


def test_resize_with_scales_that_must_be_empty():
    built = single("Resize", fed("h", "w"), None, fed("k"), ints(4, 5))
    assert built.shapes() == ["float32[4, 5]"]


@pytest.mark.parametrize("size", [ints(2, 3, 4, 5), ints(2, 3, 4, 5, 6)])
def test_affine_grid(size):
    built = single("AffineGrid", fed("n", len(size) - 2, len(size) - 1), size)
    check(built, grid(n=[1, 2, 3]))


@pytest.mark.parametrize("rest", [(3,), (3, 2)])
def test_grid_sample(rest):
    built = single("GridSample", fed("n", 2, 4, *rest), fed("m", "h", *rest, "k"))
    check(built, grid(n=[1, 2], m=[1, 2], h=[1, 5], k=[2, 3]))


def test_roi_align():
    inputs = fed(1, "c", 4, 4), fed("r", "k"), fed("i", dtype="int64")
    built = single("RoiAlign", *inputs, output_height=2, output_width=3)
    check(built, grid(c=[1, 3], r=[1, 2], k=[4, 5], i=[1, 2]))


def test_max_roi_pool():
    built = single("MaxRoiPool", fed(1, "c", 4, 4), fed("r", "k"), pooled_shape=[2, 3])
    check(built, grid(c=[1, 3], r=[1, 2], k=[4, 5]))


def test_non_max_suppression():
    inputs = fed("n", "b", 4), fed("m", 3, "s"), ints(2)
    built = single("NonMaxSuppression", *inputs)
    check(built, grid(n=[1, 2], m=[1, 2], b=[1, 3], s=[1, 3]), exact=False)
    (kept,) = built.infer(dims={"n": 2, "m": 2, "b": 5, "s": 5}).unknowns.values()
    assert (kept.min, kept.max) == (0, 12)


def test_non_max_suppression_keeps_nothing_by_default():
    check(single("NonMaxSuppression", fed(1, "b", 4), fed(1, 3, "b")), grid(b=[1, 3]))


@pytest.mark.parametrize(("pixel_format", "channels"), [("BGR", 3), ("Grayscale", 1)])
def test_image_decoder(pixel_format, channels):
    built = single("ImageDecoder", fed("n", dtype="uint8"), pixel_format=pixel_format)
    image = built.infer().outputs["y0"]
    assert (image.dtype, len(image.shape), image.shape[2]) == ("uint8", 3, channels)
