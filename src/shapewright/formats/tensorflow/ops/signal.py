"""Fourier transforms and audio."""

from __future__ import annotations

from shapewright.algebra import Size, any_of, equal
from shapewright.formats.tensorflow.ops import op
from shapewright.formats.tensorflow.ops.layouts import listed_shape
from shapewright.graph.axes import independent
from shapewright.graph.scope import choose, larger, require, unknown
from shapewright.graph.tensor import Tensor, unknown_dims
from shapewright.rules.reducing import mixed_along
from shapewright.rules.windows import Window


def _bins(length: Size) -> Size:
    """The frequencies of a real signal, without their mirror images."""
    return choose(equal(length, 0), 0, length // 2 + 1)


def _complex(rank: int, *names: str) -> None:
    @op(*names, *(f"Batch{name}" for name in names))
    def transform(x: Tensor) -> Tensor:
        return mixed_along(x, range(-rank, 0))


def _real(rank: int, name: str, *, is_inverse: bool) -> None:
    @op(name)
    def transform(x: Tensor, fft_length: Tensor) -> Tensor:
        first, lengths = x.axis(-rank), listed_shape(fft_length, rank)
        *outer, last = lengths
        read = (*outer, last // 2 + 1) if is_inverse else lengths
        for size, least in zip(x.shape[first:], read, strict=True):
            fits = any_of(size >= least, equal(size, 0))
            require(fits, "reads {} elements of an axis of {}", least, size)
        independent(x.shape[:first])
        return Tensor(None, (*x.shape[:first], *outer, last if is_inverse else _bins(last)))


for _rank, _ending in ((1, ""), (2, "2D"), (3, "3D")):
    _complex(_rank, f"FFT{_ending}", f"IFFT{_ending}")
    _real(_rank, f"RFFT{_ending}", is_inverse=False)
    _real(_rank, f"IRFFT{_ending}", is_inverse=True)


@op("FFTND", "IFFTND", "RFFTND", "IRFFTND")
def transform_axes(x: Tensor, fft_length: Tensor, axes: Tensor) -> Tensor:
    """Only GPUs and compilers run these, so what a transformed axis becomes is left open."""
    reason = "the device sets the length of its transform"
    if not axes.is_constant or not axes.values:
        return Tensor(None, unknown_dims(x.rank, reason))
    named = {x.axis(axis) for axis in axes.ints()}
    changed = named | set(range(x.rank - len(named), x.rank))
    return Tensor(
        None, tuple(unknown(reason) if at in changed else n for at, n in enumerate(x.shape))
    )


@op("AudioSpectrogram")
def spectrogram(audio: Tensor, *, window_size: int, stride: int) -> Tensor:
    require(
        window_size >= 2 and stride >= 1,
        "has a window of {} and a stride of {}",
        window_size,
        stride,
    )
    samples, channels = audio.unpack(2)
    frames = larger(Window(window_size, stride).positions(samples), 0)
    length = 1 << (window_size - 1).bit_length()
    independent([channels])
    return audio.reshaped(channels, frames, _bins(length))


@op("Mfcc")
def cepstrum(spectra: Tensor, sample_rate: Tensor, *, dct_coefficient_count: int) -> Tensor:
    channels, frames, bins = spectra.unpack(3)
    require(bins >= 2, "needs at least 2 frequencies, not {}", bins)
    independent([channels, frames])
    return spectra.reshaped(channels, frames, dct_coefficient_count)


@op("DecodeWav")
def decode_wav(file: Tensor, *, desired_samples: int, desired_channels: int) -> list[Tensor]:
    file.unpack(0)
    wanted = desired_samples, desired_channels
    shape = tuple(unknown("the audio file sets it") if size == -1 else size for size in wanted)
    return [Tensor("float32", shape), Tensor("int32", ())]


@op("EncodeWav")
def encode_wav(audio: Tensor, sample_rate: Tensor) -> Tensor:
    require(audio.unpack(2)[1] >= 1, "is given no channels")
    return Tensor("string", ())
