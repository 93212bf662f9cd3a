"""Ranges, random numbers, Fourier transforms and text features."""

from __future__ import annotations

from shapewright.algebra import equal
from shapewright.formats.tensorflow.ops import random
from shapewright.formats.tensorflow.ops.layouts import listed_shape
from shapewright.formats.tensorflow.ops.math import counted
from shapewright.formats.tflite.ops import op
from shapewright.graph.axes import independent
from shapewright.graph.scope import require, unknown
from shapewright.graph.tensor import Tensor

_SPARSE = 1  # among the kinds of projection

op("RANGE")(counted)
op("RANDOM_UNIFORM", "RANDOM_STANDARD_NORMAL")(random.draw)
op("MULTINOMIAL")(random.multinomial)


@op("RFFT2D")
def transform(x: Tensor, fft_length: Tensor) -> Tensor:
    """It pads or crops the input to the lengths."""
    outer, lengths = x.shape[: x.axis(-2)], listed_shape(fft_length, 2)
    for length in lengths:
        is_power = not isinstance(length, int) or equal(length.bit_count(), 1)
        require(is_power, "needs a length that is a power of 2, not {}", length)
    independent(outer)
    return Tensor(None, (*outer, lengths[0], lengths[1] // 2 + 1))


@op("LSH_PROJECTION")
def project(seeds: Tensor, x: Tensor, weights: Tensor | None = None, *, type: int = 0) -> Tensor:
    functions, bits = seeds.unpack(2)
    return Tensor(None, (functions if type == _SPARSE else functions * bits,))


@op("SKIP_GRAM")
def skip_grams(text: Tensor) -> Tensor:
    return Tensor(None, (unknown("it counts the n-grams of a text"),))
