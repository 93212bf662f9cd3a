"""Image operators, against TensorFlow."""

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from support.onnx_models import fed, grid
from support.tf_graphs import check, graph

raw = tf.raw_ops
IMAGE = fed("n", "h", 3, "c")
SIZES = grid(n=[1, 2], h=[1, 2, 5], c=[1, 2, 3, 5])
BOX = [0.0, 0.0, 1.0, 1.0]
GIF = bytes.fromhex("47494638396101000100800000000000ffffff2c00000000010001000002024401003b")


def with_gradient(x, y):
    return [y, *tf.gradients(y, x)]


def less_one(x):
    return tf.shape(x)[1:3] - 1


def resized(operator):
    return lambda x: with_gradient(x, operator(images=x, size=less_one(x) * 2))


def cropped(x):
    boxes = tf.tile([BOX], [tf.shape(x)[3] - 1, 1])
    y = tf.image.crop_and_resize(x, boxes, tf.zeros(tf.shape(x)[:1] - 1, tf.int32), less_one(x))
    return [y, *tf.gradients(y, [x, boxes])]


def projected(x):
    return raw.ImageProjectiveTransformV3(
        images=x,
        transforms=tf.ones([tf.shape(x)[3], 8]),
        output_shape=less_one(x),
        fill_value=0.0,
        interpolation="NEAREST",
    )


def as_bytes(x):
    return tf.cast(x, tf.uint8)


CASES = {
    "bilinear": resized(raw.ResizeBilinear),
    "bicubic": resized(raw.ResizeBicubic),
    "nearest": resized(raw.ResizeNearestNeighbor),
    "area": lambda x: raw.ResizeArea(images=x[1:, 1:, :, 1:], size=[2, 4]),
    "nearest_of_empty": lambda x: raw.ResizeNearestNeighbor(images=x[1:, 1:, :, 1:], size=[2, 4]),
    "lanczos": lambda x: with_gradient(
        x, raw.ScaleAndTranslate(images=x, size=less_one(x), scale=[1.0, 1], translation=[0.0, 0])
    ),
    "lanczos_of_empty": lambda x: raw.ScaleAndTranslate(
        images=x[1:, 1:, :, 1:], size=[2, 2], scale=[1.0, 1], translation=[0.0, 0]
    ),
    "crop": cropped,
    "project": projected,
    "glimpse": lambda x: tf.image.extract_glimpse(x, less_one(x), tf.zeros([2, 2])),
    "patches": lambda x: tf.image.extract_patches(x, [1, 3, 2, 1], [1] * 4, [1, 2, 1, 1], "VALID"),
    "volumes": lambda x: tf.extract_volume_patches(
        x[None], [1, 2, 2, 1, 1], [1, 1, 2, 2, 1], "SAME"
    ),
    "contrast": lambda x: raw.AdjustContrastv2(images=x, contrast_factor=2.0),
    "hue": lambda x: raw.AdjustHue(images=x, delta=0.1),
    "saturation": lambda x: raw.AdjustSaturation(images=x, scale=0.1),
    "hsv": lambda x: tf.image.hsv_to_rgb(tf.image.rgb_to_hsv(x)),
    "draw": lambda x: tf.image.draw_bounding_boxes(x, [[BOX], [BOX]]),
    "jpeg": lambda x: tf.image.encode_jpeg(as_bytes(x[0, 1:])),
    "jpeg_quality": lambda x: raw.EncodeJpegVariableQuality(images=as_bytes(x[0]), quality=50),
    "png": lambda x: tf.image.encode_png(as_bytes(x[1:, 1:])),
    "jpeg_part": lambda x: raw.DecodeAndCropJpeg(
        contents=tf.image.encode_jpeg(as_bytes(x[0])), crop_window=[0, 1, 1, 2], channels=3
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_operator(name):
    check(graph(CASES[name], IMAGE), SIZES)


DECODERS = {
    "png": (lambda png, jpeg: tf.image.decode_png(png, 4), "4]"),
    "jpeg": (lambda png, jpeg: tf.image.decode_jpeg(jpeg, 1), "1]"),
    "any_channels": (lambda png, jpeg: tf.image.decode_png(png), "]"),
    "gif": (lambda png, jpeg: [tf.image.decode_gif(f) for f in (GIF, png, jpeg)], "3]"),
    "gif_as_png": (lambda png, jpeg: tf.image.decode_png(GIF, 3), "3]"),
    "still": (lambda png, jpeg: tf.image.decode_image(GIF, 3, expand_animations=False), "3]"),
    "animated": (lambda png, jpeg: [tf.image.decode_image(f, 3) for f in (GIF, png)], ""),
    "png_as_webp": (lambda png, jpeg: raw.DecodeWebP(contents=png, channels=3), ""),
    "shape": (lambda png, jpeg: tf.image.extract_jpeg_shape(jpeg), "[3]"),
}


@pytest.mark.parametrize("name", DECODERS)
def test_decoder(name):
    decode, ending = DECODERS[name]
    built = graph(
        lambda x: decode(tf.image.encode_png(x), tf.image.encode_jpeg(x)),
        fed("h", 3, "c", dtype="uint8"),
    )
    check(built, grid(h=[1, 2], c=[1, 3]), exact=False)
    assert all(text.endswith(ending) for text in built.shapes())


def test_a_sampled_box_fits_its_image():
    def write(x):
        begin, size, box = tf.image.sample_distorted_bounding_box(tf.shape(x), [[BOX]], seed=1)
        return [tf.slice(x, begin, size), box]

    built = graph(write, fed("h", 9, 3))
    check(built, grid(h=[1, 4, 20]), exact=False)
    assert built.shapes()[0].endswith(", 3]")


def _random(shape, _):
    return np.random.default_rng(0).random(shape)


BOXES, SCORES = fed("n", "k", data=_random), fed("m", data=_random)
BOX_SIZES = grid(n=[1, 5], m=[1, 5], k=[3, 4])
LIMITS = {"iou_threshold": 0.5, "score_threshold": 0.1}


@pytest.mark.parametrize("pads", [False, True])
def test_suppression(pads):
    def write(boxes, scores):
        given = {"boxes": boxes, "scores": scores, "max_output_size": tf.size(scores) - 2, **LIMITS}
        return [
            raw.NonMaxSuppressionV4(**given, pad_to_max_output_size=pads),
            raw.NonMaxSuppressionV5(**given, soft_nms_sigma=0.0, pad_to_max_output_size=pads),
        ]

    check(graph(write, BOXES, SCORES), BOX_SIZES, exact=pads)


@pytest.mark.parametrize(
    "suppress",
    [
        tf.image.non_max_suppression,
        tf.image.non_max_suppression_overlaps,
        lambda b, s, n: raw.NonMaxSuppression(boxes=b, scores=s, max_output_size=n),
        lambda b, s, n: raw.NonMaxSuppressionV2(
            boxes=b, scores=s, max_output_size=n, iou_threshold=0.5
        ),
    ],
)
def test_suppression_to_indices(suppress):
    built = graph(lambda boxes, scores: suppress(boxes, scores, tf.size(scores) - 2), BOXES, SCORES)
    check(built, grid(n=[1, 4], m=[1, 4], k=[1, 4]), exact=False)


@pytest.mark.parametrize("pads", [False, True])
def test_suppression_by_class(pads):
    built = graph(
        lambda b, s: tf.image.combined_non_max_suppression(b, s, 2, 5, pad_per_class=pads),
        fed("n", 3, "q", 4),
        fed(2, "m", "c"),
    )
    check(built, grid(n=[1, 2], m=[2, 3], q=[1, 2], c=[1, 2, 3]))
