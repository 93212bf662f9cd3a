"""The StableHLO operators that LiteRT has kernels for, and its own windowed reduction."""

from __future__ import annotations

from shapewright.algebra import Size, all_of
from shapewright.formats.tensorflow.ops.layouts import Ints
from shapewright.formats.tensorflow.ops.math import function_of_pairs
from shapewright.formats.tflite.ops import op
from shapewright.graph.axes import independent
from shapewright.graph.scope import choose, larger, require
from shapewright.graph.tensor import Shape, Tensor
from shapewright.rules.windows import Window

PAIRWISE = tuple(f"STABLEHLO_{name}" for name in ("ADD", "AND", "MAXIMUM", "MINIMUM", "MULTIPLY"))

op(*PAIRWISE)(function_of_pairs)


def _entries(given: Ints, count: int, default: int) -> Ints:
    require(len(given) in (0, count), "has an option of {} entries, not {}", len(given), count)
    return given or (default,) * count


def _spread(size: Size, gap: int) -> Size:
    return (size - 1) * gap + 1


@op("STABLEHLO_PAD")
def pad(
    x: Tensor,
    fill: Tensor,
    *,
    edge_padding_low: Ints = (),
    edge_padding_high: Ints = (),
    interior_padding: Ints = (),
) -> Tensor:
    lists = (
        _entries(own, x.rank, 0) for own in (edge_padding_low, edge_padding_high, interior_padding)
    )
    rows = list(zip(x.shape, *lists, strict=True))
    independent(size for size, *amounts in rows if not any(amounts))
    sizes = [_spread(size, gap + 1) + low + high for size, low, high, gap in rows]
    is_full = all_of(*(size >= 1 for size in sizes))  # an empty result has no size but 0
    return x.reshaped(*(choose(is_full, size, 0) for size in sizes))


def _reduced(shape: Shape, *settings: Ints) -> Shape:
    """The settings are the sizes, strides and dilations of the window."""
    windows = [
        Window(*row) for row in zip(*(_entries(s, len(shape), 1) for s in settings), strict=True)
    ]
    require(
        all(n >= 1 for own in settings for n in own), "has a window, stride or dilation below 1"
    )
    pairs = list(zip(shape, windows, strict=True))
    independent(size for size, window in pairs if window[:2] == (1, 1))
    return tuple(larger(window.positions(size), 0) for size, window in pairs)


@op("REDUCE_WINDOW")
def reduce_window(
    x: Tensor, start: Tensor, kernel: Tensor, strides: Tensor, gaps: Tensor
) -> Tensor:
    return x.reshaped(*_reduced(x.shape, kernel.ints(), strides.ints(), gaps.ints()))


@op("STABLEHLO_REDUCE_WINDOW")
def reduce_padded_window(
    x: Tensor,
    start: Tensor,
    *,
    window_dimensions: Ints = (),
    window_strides: Ints = (),
    base_dilations: Ints = (),
    window_dilations: Ints = (),
    padding: Ints = (),
) -> Tensor:
    pads, gaps = _entries(padding, 2 * x.rank, 0), _entries(base_dilations, x.rank, 1)
    rows = zip(x.shape, gaps, pads[::2], pads[1::2], strict=True)
    padded = tuple(_spread(size, gap) + low + high for size, gap, low, high in rows)
    for size in padded:
        require(size >= 1, "pads an axis to {}", size)
    return x.reshaped(*_reduced(padded, window_dimensions, window_strides, window_dilations))


@op("STABLEHLO_GATHER")
def gather(
    x: Tensor,
    indices: Tensor,
    *,
    offset_dims: Ints = (),
    collapsed_slice_dims: Ints = (),
    index_vector_dim: int = 0,
    slice_sizes: Ints = (),
) -> Tensor:
    batch = [size for axis, size in enumerate(indices.shape) if axis != index_vector_dim]
    sizes = [size for axis, size in enumerate(slice_sizes) if axis not in collapsed_slice_dims]
    axes = range(len(batch) + len(sizes))
    fits = len(sizes) == len(offset_dims) == len({*offset_dims} & {*axes})
    require(fits, "has the offset axes {} for slices of {}", [*offset_dims], sizes)
    independent(batch)
    return x.reshaped(*(sizes.pop(0) if axis in offset_dims else batch.pop(0) for axis in axes))


@op("STABLEHLO_SCATTER", "STABLEHLO_SHIFT_LEFT")
def overwritten(x: Tensor, *others: Tensor) -> Tensor:
    return x.alike()


@op("STABLEHLO_RNG_BIT_GENERATOR")
def random_bits(state: Tensor, *, stored_shape: Ints = ()) -> list[Tensor]:
    return [state.alike(), Tensor(None, stored_shape)]
