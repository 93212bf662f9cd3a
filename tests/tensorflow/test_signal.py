"""Fourier transforms and audio, against TensorFlow."""

import pytest
import tensorflow.compat.v1 as tf

from support.onnx_models import fed, grid
from support.tf_graphs import check, graph

raw = tf.raw_ops
REAL, COMPLEX = fed(2, "n", "m"), fed(2, "n", "m", dtype="complex64")
SIZES = grid(n=[1, 2, 3], m=range(1, 8))


def spectrogram(x):
    return raw.AudioSpectrogram(input=tf.transpose(x[0]), window_size=5, stride=2)


CASES = {
    "complex": (lambda x: [tf.signal.fft(x), tf.signal.ifft2d(x), tf.signal.fft3d(x)], COMPLEX),
    "real": (lambda x: raw.RFFT(input=x[..., 1:], fft_length=[4]), REAL),
    "real_whole": (lambda x: tf.signal.rfft(x[..., 1:]), REAL),
    "real_padded": (lambda x: tf.signal.rfft2d(x, [2, 5]), REAL),
    "real_3d": (lambda x: raw.RFFT3D(input=x, fft_length=[2, 2, 3]), REAL),
    "inverse": (lambda x: raw.IRFFT(input=x[..., 1:], fft_length=[7]), COMPLEX),
    "inverse_whole": (lambda x: tf.signal.irfft(tf.concat([x, x], -1)), COMPLEX),
    "inverse_2d": (lambda x: raw.IRFFT2D(input=x, fft_length=[2, 4]), COMPLEX),
    "short_time": (lambda x: tf.signal.stft(x, 4, 2), REAL),
    "spectrogram": (spectrogram, REAL),
    "cepstrum": (lambda x: raw.Mfcc(spectrogram=x, sample_rate=16000), REAL),
    "wav": (lambda x: tf.audio.decode_wav(tf.audio.encode_wav(x[0, 1:, 1:], 8000), 2, 9), REAL),
}


@pytest.mark.parametrize("name", CASES)
def test_operator(name):
    check(graph(*CASES[name]), SIZES)


def test_the_file_sets_the_length_of_audio():
    built = graph(lambda x: tf.audio.decode_wav(tf.audio.encode_wav(x[0], 8000), 1), REAL)
    check(built, SIZES, exact=False)
    assert built.shapes()[0].endswith(", 1]")


def test_transform_of_chosen_axes_keeps_the_batch():
    built = graph(lambda x: raw.RFFTND(input=x, fft_length=[4], axes=[-1]), REAL)
    assert built.shapes()[0].startswith("complex64[2, n, ")
