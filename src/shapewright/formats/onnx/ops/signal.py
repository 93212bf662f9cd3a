"""Fourier transforms, and the windows and filter banks that go with them."""

from __future__ import annotations

from shapewright.algebra import Size, any_of, equal
from shapewright.formats.onnx.dtypes import dtype_of
from shapewright.formats.onnx.ops import op
from shapewright.graph.axes import independent
from shapewright.graph.scope import require, same
from shapewright.graph.tensor import Tensor, unknown_dims
from shapewright.rules import windows
from shapewright.rules.reshaping import replaced


@op("DFT")
def dft(
    x: Tensor,
    dft_length: Tensor | None = None,
    axis: Tensor | None = None,
    *,
    inverse: int = 0,
    onesided: int = 0,
    opset: int,
) -> Tensor:
    require(x.rank >= 2, "needs an input of rank 2 or more, not {}", x.rank)
    *sizes, parts = x.shape
    _require_real_or_complex(parts)
    to_real = bool(inverse and onesided)
    if to_real:
        same(parts, 2, "has a last axis of {}, and needs {} for a one-sided inverse")
    new_parts = 1 if to_real else 2
    if axis is not None and axis.dims is not None:
        same(axis.size, 1, "is given {} axes, and needs {}")
    if axis is not None and not axis.is_constant:
        if onesided or dft_length is not None:
            return x.reshaped(*unknown_dims(len(sizes), "the data picks its axis"), new_parts)
        return x.reshaped(*sizes, new_parts)
    at = x.axis(axis.ints()[0] if axis is not None else -2 if opset >= 20 else 1)
    require(at < len(sizes), "cannot transform the last axis, which holds the complex parts")
    length = 2 * (sizes[at] - 1) if to_real else sizes[at]
    if dft_length is not None:
        length = dft_length.scalar(1)
        require(length >= 1, "has a length of {}", length)
    independent(size for other, size in enumerate(sizes) if other != at)
    bins = length // 2 + 1 if onesided and not inverse else length
    return x.reshaped(*replaced(tuple(sizes), at, bins), new_parts)


def _require_real_or_complex(parts: Size) -> None:
    is_number = any_of(equal(parts, 1), equal(parts, 2))
    require(is_number, "has a last axis of {}, and needs 1 (real) or 2 (complex)", parts)


@op("STFT")
def stft(
    signal: Tensor,
    frame_step: Tensor,
    window: Tensor | None = None,
    frame_length: Tensor | None = None,
    *,
    onesided: int = 1,
) -> Tensor:
    # onnxruntime also takes a real signal without its last axis.
    batch, samples, parts = (*signal.shape, 1) if len(signal.dims or ()) == 2 else signal.unpack(3)
    _require_real_or_complex(parts)
    length = samples if frame_length is None else frame_length.scalar(1)
    if window is not None:
        width = (window.dims or window.unpack(1))[0]
        template = "has a window of {} for frames of {}"
        length = width if frame_length is None else same(width, length, template)
    step = frame_step.scalar(1)
    require(step >= 1, "has a step of {}", step)
    require(length >= 1, "has frames of length {}", length)
    frames = windows.fitting(samples, windows.Window(length, step))
    independent([batch])
    return signal.reshaped(batch, frames, length // 2 + 1 if onesided else length, 2)


@op("BlackmanWindow", "HammingWindow", "HannWindow")
def cosine_window(size: Tensor, *, output_datatype: int = 1) -> Tensor:
    length = size.scalar(0)
    require(length >= 0, "is given a size of {}", length)
    return Tensor(dtype_of(output_datatype), (length,))


@op("MelWeightMatrix")
def mel_weight_matrix(
    num_mel_bins: Tensor,
    dft_length: Tensor,
    sample_rate: Tensor,
    lower_edge_hertz: Tensor,
    upper_edge_hertz: Tensor,
    *,
    output_datatype: int = 1,
) -> Tensor:
    bins, length = num_mel_bins.scalar(0), dft_length.scalar(0)
    require(bins >= 0, "is given a size of {}", bins)
    require(length >= 0, "has a length of {}", length)
    return Tensor(dtype_of(output_datatype), (length // 2 + 1, bins))
