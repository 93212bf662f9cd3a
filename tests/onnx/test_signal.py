"""Fourier transforms and their windows, against onnxruntime."""

import numpy as np
import pytest

from support.onnx_models import check, fed, grid, ints, parse, single


@pytest.mark.parametrize("inverse", [0, 1])
@pytest.mark.parametrize("onesided", [0, 1])
@pytest.mark.parametrize("length", [None, np.int64(4), np.int64(7)])
@pytest.mark.parametrize(("opset", "axis"), [(17, None), (17, 2), (20, None), (20, 0), (20, -3)])
def test_dft(inverse, onesided, length, opset, axis):
    inputs, attributes = [fed("a", "b", "c", "parts"), length], {}
    if axis is not None and opset < 20:
        attributes["axis"] = axis
    elif axis is not None:
        inputs.append(np.int64(axis))
    built = single("DFT", *inputs, opset=opset, inverse=inverse, onesided=onesided, **attributes)
    shapes = [(1, 1, 1), (2, 3, 4), (5, 6, 3)]
    check(built, [s for a, b, c in shapes for s in grid(a=[a], b=[b], c=[c], parts=[1, 2, 3])])


def test_dft_with_no_axis_in_its_axis_input_cannot_run():
    (needed,) = single("DFT", fed(2, 4, 1), None, ints()).infer().requires
    assert needed.reason == "is given 0 axes, and needs 1"


def test_dft_at_rank_2():
    check(single("DFT", fed("a", "b")), grid(a=[1, 3], b=[1, 2, 5]))


@pytest.mark.parametrize("onesided", [0, 1])
@pytest.mark.parametrize("step", [1, 3])
@pytest.mark.parametrize(
    ("window", "length"), [(fed("w"), None), (None, np.int64(4)), (fed("w"), np.int64(4))]
)
def test_stft(onesided, step, window, length):
    built = single("STFT", fed(2, "t", "parts"), np.int64(step), window, length, onesided=onesided)
    widths = {"w": [4, 5]} if window else {}
    check(built, grid(t=range(1, 12), parts=[1, 2, 3], **widths))


def test_stft_of_the_whole_signal():
    built = single("STFT", fed(2, "t", 1), np.int64(2))  # valid, though onnxruntime refuses it
    assert built.shapes() == ["float32[2, 1, t//2 + 1, 2]"]


def test_stft_without_the_last_axis():
    check(single("STFT", fed(2, "t"), np.int64(2), None, np.int64(4)), grid(t=range(1, 9)))


@pytest.mark.parametrize("op", ["BlackmanWindow", "HammingWindow", "HannWindow"])
def test_window(op):
    built = parse(f"g (float[n] x) => (y) {{ size = Size(x) y = {op}<output_datatype=11>(size) }}")
    check(built, grid(n=[1, 2, 9]))


@pytest.mark.parametrize("length", [15, 16])
def test_mel_weight_matrix(length):
    inputs = np.int64(8), np.int64(length), np.int64(8192), np.float32(0), np.float32(3000)
    check(single("MelWeightMatrix", *inputs))
