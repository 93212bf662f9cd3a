"""The custom operators that LiteRT and MediaPipe register."""

from __future__ import annotations

from shapewright.algebra import Size, equal
from shapewright.formats.tensorflow.ops import signal
from shapewright.formats.tensorflow.ops.layouts import image_of
from shapewright.formats.tflite.ops import CUSTOM_DOMAIN, op, windows
from shapewright.graph.axes import along, independent, is_mapping
from shapewright.graph.scope import larger, proves, require, same, smaller, unknown
from shapewright.graph.tensor import Tensor
from shapewright.rules.reducing import mixed_along
from shapewright.rules.windows import Window, transposed

op("AudioSpectrogram", domain=CUSTOM_DOMAIN)(signal.spectrogram)
op("Mfcc", domain=CUSTOM_DOMAIN)(signal.cepstrum)


@op("TFLite_Detection_PostProcess", domain=CUSTOM_DOMAIN)
def detect(
    boxes: Tensor,
    scores: Tensor,
    anchors: Tensor,
    *,
    max_detections: int = 0,
    max_classes_per_detection: int = 0,
    num_classes: int = 0,
) -> list[Tensor]:
    """Gives the boxes, classes and scores of one image, padded, and how many count."""
    (batch, count, numbers), (images, rows, classes) = boxes.unpack(3), scores.unpack(3)
    for size in (batch, images):
        same(size, 1, "is given a batch of {}, and takes only {}")
    same(count, rows, "has {} boxes and scores for {}")
    require(numbers >= 4, "has boxes of {} numbers, and needs 4", numbers)
    for fits in (classes >= num_classes, classes <= num_classes + 1):
        require(fits, "has {} scores for {} classes", classes, num_classes)
    most = max_detections * max_classes_per_detection
    return [Tensor(None, dims) for dims in ((1, most, 4), (1, most), (1, most), (1,))]


@op("MaxPoolingWithArgmax2D", domain=CUSTOM_DOMAIN)
def pool_with_indices(
    x: Tensor, *, padding: int, stride_h: int, stride_w: int, filter_height: int, filter_width: int
) -> list[Tensor]:
    """An index counts within its window."""
    kernel = {"filter_height": filter_height, "filter_width": filter_width}
    return [windows.pool(x, padding=padding, stride_h=stride_h, stride_w=stride_w, **kernel)] * 2


@op("MaxUnpooling2D", domain=CUSTOM_DOMAIN)
def unpool(x: Tensor, indices: Tensor, *, filter_height: int, filter_width: int) -> Tensor:
    (batch, height, width, channels), others = x.unpack(4), indices.unpack(4)
    along(batch, others[0])
    along(channels, others[3])
    return x.reshaped(batch, height * filter_height, width * filter_width, channels)


def _grown(size: Size, window: Window, padding: int) -> Size:
    """With SAME padding, MediaPipe's kernel and XNNPACK's agree only at some sizes."""
    whole = transposed(size, window)
    if padding != windows.SAME:
        return whole
    own, usual = (
        whole - larger(window.kernel - (size - 1) % window.stride - 1, 0),
        size * window.stride,
    )
    if is_mapping() or proves(equal(own, usual)):
        return usual
    return unknown("its kernels differ in this size", smaller(own, usual), larger(own, usual))


@op("Convolution2DTransposeBias", domain=CUSTOM_DOMAIN)
def convolve_back(
    x: Tensor, w: Tensor, bias: Tensor, *, padding: int, stride_h: int, stride_w: int
) -> Tensor:
    image, (filters, *kernel, depth) = image_of(x.unpack(4)), w.unpack(4)
    require(min(stride_h, stride_w) >= 1, "has a stride below 1")
    same(image.channels, depth, "is given {} channels where its filter takes {}")
    windows.require_bias(bias, filters)
    rows = zip(image.space, map(Window, kernel, (stride_h, stride_w)), strict=True)
    independent([image.batch])
    return x.reshaped(image.batch, *(_grown(*row, padding) for row in rows), filters)


@op("aeq.hadamard_rotation", domain=CUSTOM_DOMAIN)
def rotate(x: Tensor) -> Tensor:
    return mixed_along(x, [-1])


@op("NumericVerify", domain=CUSTOM_DOMAIN)
def compare(x: Tensor, reference: Tensor) -> Tensor:
    return x.alike()
