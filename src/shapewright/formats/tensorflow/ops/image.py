"""Resizing, cropping, colours, patches, image files and boxes."""

from __future__ import annotations

from shapewright.algebra import Cond, Size, all_of, any_of, equal, product
from shapewright.formats.tensorflow.ops import op
from shapewright.formats.tensorflow.ops.arrays import per_axis
from shapewright.formats.tensorflow.ops.layouts import (
    Image,
    Ints,
    Sliding,
    image_of,
    listed_shape,
    require_shape,
    with_range,
)
from shapewright.graph.axes import along, independent
from shapewright.graph.scope import larger, require, same, smaller, unknown
from shapewright.graph.tensor import Either, Shape, Tensor, scalar, vector
from shapewright.rules.contents import positions_on
from shapewright.rules.indexing import is_empty

_IN_FILE = "the image file sets it"


def _target(size: Tensor) -> Shape:
    space = per_axis(size, 2, 1)
    for length in space:
        require(length >= 1, "is asked for a size of {}", length)
    return space


def _require_pixels(sizes: Shape) -> None:
    for size in sizes:
        require(size >= 1, "is given an image with a size of {}", size)


@op("ResizeArea", "ResizeBicubic", "ResizeBilinear", "ResizeNearestNeighbor", "ScaleAndTranslate")
def resize(x: Tensor, size: Tensor, *placement: Tensor) -> Tensor:
    image = image_of(x.unpack(4))
    _require_pixels((*image.space, image.channels))
    independent([image.batch, image.channels])
    return x.reshaped(image.batch, *_target(size), image.channels)


@op("QuantizedResizeBilinear")
def resize_codes(x: Tensor, size: Tensor, low: Tensor, high: Tensor) -> list[Tensor]:
    return with_range(resize(x, size))


@op("ResizeBicubicGrad", "ResizeBilinearGrad", "ScaleAndTranslateGrad")
def resize_gradient(gradient: Tensor, x: Tensor, *placement: Tensor) -> Tensor:
    batch, _, _, channels = gradient.unpack(4)
    return x.reshaped(batch, *x.unpack(4)[1:3], channels)


@op("ResizeNearestNeighborGrad")
def nearest_gradient(gradient: Tensor, size: Tensor) -> Tensor:
    batch, _, _, channels = gradient.unpack(4)
    return gradient.reshaped(batch, *_target(size), channels)


@op("ImageProjectiveTransform", "ImageProjectiveTransformV2", "ImageProjectiveTransformV3")
def project(x: Tensor, transforms: Tensor, size: Tensor | None = None, *fill: Tensor) -> Tensor:
    image, (count, width) = image_of(x.unpack(4)), transforms.unpack(2)
    fits = any_of(equal(count, image.batch), equal(count, 1))
    require(fits, "has {} transforms for {} images", count, image.batch)
    same(width, 8, "has transforms of {} numbers, and needs {}")
    independent([image.channels])
    space = image.space if size is None else _target(size)
    return x.reshaped(image.batch, *space, image.channels)


def _count_boxes(boxes: Tensor, owners: Tensor) -> Size:
    """Two tensors without elements pass for no boxes, whatever their shapes."""
    if boxes.dims is not None and owners.dims is not None and boxes.size == owners.size == 0:
        return 0
    (count, corners), (length,) = boxes.unpack(2), owners.unpack(1)
    fits = all_of(equal(corners, 4), equal(count, length))
    excused = all_of(is_empty((count, corners)), equal(length, 0))
    require(
        any_of(fits, excused), "has {} boxes of {} numbers for {} indices", count, corners, length
    )
    return count if owners.dims is None else length


@op("CropAndResize")
def crop_and_resize(x: Tensor, boxes: Tensor, owners: Tensor, size: Tensor) -> Tensor:
    image = image_of(x.unpack(4))
    _require_pixels(image.space)
    independent([image.channels])
    along(*(boxes.dims or ())[:1], *(owners.dims or ()))
    return x.reshaped(_count_boxes(boxes, owners), *_target(size), image.channels)


@op("CropAndResizeGradImage")
def crop_image_gradient(gradient: Tensor, boxes: Tensor, owners: Tensor, sizes: Tensor) -> Tensor:
    return gradient.reshaped(*listed_shape(sizes, 4))


@op("CropAndResizeGradBoxes")
def crop_boxes_gradient(gradient: Tensor, x: Tensor, boxes: Tensor, owners: Tensor) -> Tensor:
    return boxes.reshaped(_count_boxes(boxes, owners), 4)


@op("ExtractGlimpse", "ExtractGlimpseV2")
def glimpse(x: Tensor, size: Tensor, offsets: Tensor) -> Tensor:
    image = image_of(x.unpack(4))
    require_shape(offsets, (image.batch, 2), "offsets")
    return x.reshaped(image.batch, *listed_shape(size, 2), image.channels)


@op("RandomCrop")
def random_crop(x: Tensor, size: Tensor) -> Tensor:
    return x.reshaped(*listed_shape(size, 2), x.unpack(3)[2])


def _patches(x: Tensor, rank: int, ksizes: Ints, sliding: Sliding) -> Tensor:
    require(len(ksizes) == rank, "has {} patch sizes for rank {}", len(ksizes), rank)
    image, patch = image_of(x.unpack(rank)), ksizes[1:-1]
    independent([image.batch])
    result = Image(image.batch, sliding.over(image.space, patch), image.channels * product(patch))
    return x.reshaped(*result.laid_out())


@op("ExtractImagePatches")
def image_patches(x: Tensor, *, ksizes: Ints, strides: Ints, rates: Ints, padding: str) -> Tensor:
    return _patches(x, 4, ksizes, Sliding(strides, padding, dilations=rates))


@op("ExtractVolumePatches")
def volume_patches(x: Tensor, *, ksizes: Ints, strides: Ints, padding: str) -> Tensor:
    return _patches(x, 5, ksizes, Sliding(strides, padding))


def _require_images(x: Tensor) -> None:
    require(x.rank >= 3, "needs a rank of at least 3, not {}", x.rank)


@op("AdjustContrast", "AdjustContrastv2")
def adjust_contrast(x: Tensor, *amounts: Tensor) -> Tensor:
    _require_images(x)
    independent([*x.shape[:-3], x.shape[-1]])
    return x.alike()


@op("HSVToRGB", "RGBToHSV")
def convert_colours(x: Tensor) -> Tensor:
    same(x.shape[x.axis(-1)], 3, "is given {} channels where it needs {}")
    independent(x.shape[:-1])
    return x.reshaped(*x.shape[:-1], 3)


@op("AdjustHue", "AdjustSaturation")
def adjust_colours(x: Tensor, amount: Tensor) -> Tensor:
    _require_images(x)
    return convert_colours(x)


def _decoded(channels: int) -> Shape:
    return unknown(_IN_FILE, 1), unknown(_IN_FILE, 1), channels or unknown(_IN_FILE, 1, 4)


@op("DecodeBmp", "DecodeJpeg", "DecodeJxl", "DecodePng")
def decode_picture(file: Tensor, *, channels: int) -> Tensor:
    file.unpack(0)
    return Tensor(None, _decoded(channels))


@op("DecodeGif")
def decode_frames(file: Tensor) -> Tensor:
    file.unpack(0)
    return Tensor(None, (unknown(_IN_FILE, 1), *_decoded(3)))


@op("DecodeImage", "DecodeWebP")
def decode_any(
    file: Tensor, *, channels: int, dtype: str, expand_animations: bool = True
) -> Tensor:
    """Both take any kind of file, and its kind sets the rank."""
    still = decode_picture(file, channels=channels).retyped(dtype)
    if not expand_animations:
        return still
    is_animated = unknown("the image file may hold frames", 0, 1) >= 1
    assert isinstance(is_animated, Cond)
    frames = still.reshaped(unknown(_IN_FILE, 1), *still.shape)
    return Tensor(dtype, held=Either(is_animated, frames, still))


@op("DecodeAndCropJpeg")
def decode_part(file: Tensor, window: Tensor, *, channels: int) -> Tensor:
    file.unpack(0)
    return Tensor(None, (*per_axis(window, 4, 0)[2:], channels or unknown(_IN_FILE, 1, 4)))


@op("ExtractJpegShape")
def jpeg_shape(file: Tensor, *, output_type: str) -> Tensor:
    return vector(decode_picture(file, channels=0).shape, output_type)


@op("EncodeJpeg", "EncodeJpegVariableQuality")
def encode_jpeg(x: Tensor, *quality: Tensor) -> Tensor:
    height, width, channels = x.unpack(3)
    _require_pixels((height, width))
    require(any_of(equal(channels, 1), equal(channels, 3)), "cannot encode {} channels", channels)
    return Tensor("string", ())


@op("EncodePng")
def encode_png(x: Tensor) -> Tensor:
    _require_images(x)
    _require_pixels(x.shape[-3:])
    require(x.shape[-1] <= 4, "cannot encode {} channels", x.shape[-1])
    return Tensor("string", x.shape[:-3])


@op("DrawBoundingBoxes", "DrawBoundingBoxesV2")
def draw_boxes(x: Tensor, boxes: Tensor, *colours: Tensor) -> Tensor:
    shape = x.unpack(4)
    is_drawable = any_of(*(equal(shape[3], depth) for depth in (1, 3, 4)))
    require(is_drawable, "cannot draw on {} channels", shape[3])
    same(shape[0], boxes.unpack(3)[0], "has {} images, and boxes for {}")
    return x.reshaped(*shape)


@op("SampleDistortedBoundingBox", "SampleDistortedBoundingBoxV2")
@op("StatelessSampleDistortedBoundingBox")
def sample_box(sizes: Tensor, *limits: Tensor) -> list[Tensor]:
    space = per_axis(sizes, 3, 0)[:2]
    _require_pixels(space)
    reason = "it picks a box at random"
    begin = vector([*(unknown(reason, 0, size - 1) for size in space), 0], sizes.dtype)
    lengths = [unknown(reason, 1, size) for size in space]
    is_signed = sizes.dtype != "uint8"
    size = vector([*lengths, -1], sizes.dtype) if is_signed else sizes.reshaped(3)
    return [begin, size, Tensor("float32", (1, 1, 4))]


def _kept(count: Size, scores: Tensor, limit: Tensor) -> tuple[Size, Size]:
    """How many boxes are kept, and how many may be."""
    count = same(count, scores.unpack(1)[0], "has {} boxes and {} scores")
    most = limit.scalar(0)
    require(most >= 0, "may keep {} boxes", most)
    return unknown("it counts the boxes that it keeps", 0, smaller(count, most)), most


@op("NonMaxSuppression", "NonMaxSuppressionV2", "NonMaxSuppressionV3")
@op("NonMaxSuppressionV4", "NonMaxSuppressionV5")
def suppress(
    boxes: Tensor,
    scores: Tensor,
    limit: Tensor,
    *thresholds: Tensor,
    output_count: int,
    pad_to_max_output_size: bool = False,
) -> list[Tensor]:
    """Gives indices; later versions add their scores, and last the number that are not padding."""
    count, corners = boxes.unpack(2)
    same(corners, 4, "has boxes of {} numbers, and needs {}")
    kept, most = _kept(count, scores, limit)
    shape = (most if pad_to_max_output_size else kept,)
    chosen, ratings = positions_on(larger(count, 1), shape), Tensor(None, shape)
    return [chosen, *[ratings] * (output_count - 2), scalar(kept, "int32")][:output_count]


@op("NonMaxSuppressionWithOverlaps")
def suppress_overlaps(overlaps: Tensor, scores: Tensor, limit: Tensor, *others: Tensor) -> Tensor:
    rows, columns = overlaps.unpack(2)
    count = same(rows, columns, "needs a square of overlaps, not {} by {}")
    return Tensor("int32", _kept(count, scores, limit)[:1])


@op("CombinedNonMaxSuppression")
def suppress_by_class(
    boxes: Tensor,
    scores: Tensor,
    class_limit: Tensor,
    limit: Tensor,
    *thresholds: Tensor,
    pad_per_class: bool,
) -> list[Tensor]:
    (images, count, kinds, corners), (rows, scored, classes) = boxes.unpack(4), scores.unpack(3)
    along(images, rows)
    batch = same(images, rows, "has boxes for {} images and scores for {}")
    same(count, scored, "has {} boxes and {} scores")
    same(corners, 4, "has boxes of {} numbers, and needs {}")
    fits = any_of(equal(kinds, 1), equal(kinds, classes))
    require(fits, "has boxes for {} classes and scores for {}", kinds, classes)
    each, most = class_limit.scalar(1), limit.scalar(1)
    for bound in (each, most):
        require(bound >= 1, "may keep {} boxes", bound)
    kept = smaller(most, each * classes) if pad_per_class else most
    shapes = (batch, kept, 4), (batch, kept), (batch, kept), (batch,)
    return [Tensor(None, shape) for shape in shapes]


@op("GenerateBoundingBoxProposals")
def propose_boxes(scores: Tensor, *others: Tensor, post_nms_topn: int) -> list[Tensor]:
    batch = scores.unpack(4)[0]
    return [scores.reshaped(batch, post_nms_topn, 4), scores.reshaped(batch, post_nms_topn)]
