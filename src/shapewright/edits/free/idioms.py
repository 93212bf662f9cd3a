"""Numbers that are settled by what they are a part of, so that they need no flag."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from functools import cached_property

from shapewright.algebra import Size
from shapewright.edits import kinds
from shapewright.edits.described import DescribedModel, Operation
from shapewright.edits.expansions import span
from shapewright.edits.free.activations import activation_nodes
from shapewright.edits.free.factors import new_of
from shapewright.edits.free.formulas import is_near
from shapewright.edits.free.numbers import is_sampler, magnitude_of
from shapewright.edits.free.sides import PAIRS, SMALL, coordinate_of, sides_of
from shapewright.edits.free.solution import Solution
from shapewright.edits.free.system import Number
from shapewright.edits.functions import COMPARISONS

IDIOMS = {
    "filter": "A learned filter's stride, dilation and even padding, and the pad that serves it",
    "pool": "A pool of 2 or 3 with stride 2 beside a convolution, and a pool with even padding",
    "upsampling": "A resize by a factor that is doubled before a convolution, or that meets a skip",
    "ends": "The first and the last element of an axis, and the seam of parts that were joined",
    "interleaving": "Slices with one step that between them take every element",
    "skew": "The pad and the two reshapes that shift relative positions into place",
    "activation": "The numbers of GELU, hard swish, ReLU6 and their kin, however they are spelled",
    "normalisation": "A square that is summed, a root of a sum, and the epsilon beside it",
    "attention": "`1/sqrt(d)` beside a product over a fixed `d`, and `sqrt(d)` on an embedding",
    "bias": "A bias or a scale for each channel of a layer, and the learned values of a constant",
    "masking": "Infinity, the lowest float, or a power of ten from -10,000 down",
    "logic": "0 and 1 as a fill, a limit or a flag; `1 - x`, `1/x`, `-1*x`; a loop counter's step",
    "pixels": "255 and 127.5 on the model's own input",
    "sampling": "The 2 and the 1 of `2*x - 1`, which maps coordinates to a grid sampler's range",
    "positions": "Indices that count from 0 along the axes that change",
}
_LAYOUT = (kinds.Reshape, kinds.Regroup, kinds.Transpose)
_ROOTS = ("sqrt", "rsqrt", "power", "log", "reciprocal", "divide")
_LIMITS = ("minimum", "maximum", "clip", "where")


def _is_layout(node: Operation) -> bool:
    return isinstance(node.kind, _LAYOUT) or node.function in ("cast", "dequantize")


def _is_pointwise(node: Operation) -> bool:
    is_norm = isinstance(node.kind, kinds.Along) and node.kind.function == "normalization"
    others = kinds.Elementwise | kinds.Concat | kinds.Pad | kinds.Opaque
    return is_norm or _is_layout(node) or isinstance(node.kind, others)


def _is_convolution(node: Operation) -> bool:
    return isinstance(node.kind, kinds.Window) and node.kind.function == "convolution"


def is_interleaved(model: DescribedModel, node: Operation, at: int) -> bool:
    def bounds(other: Operation) -> kinds.Bounds | None:
        is_alike = isinstance(other.kind, kinds.Slice) and len(other.kind.bounds) > at
        is_alike = is_alike and other.input(other.data[0]).shape[at] == size
        return other.kind.bounds[at] if is_alike else None  # type: ignore[attr-defined]

    size, own = node.input(node.data[0]).shape[at], node.kind.bounds[at]  # type: ignore[attr-defined]
    if not isinstance(own.step, int) or own.step < 2 or own.end is not None:
        return False
    peers = filter(None, map(bounds, model.operations))
    starts = {
        0 if b.start is None else b.start for b in peers if (b.step, b.end) == (own.step, None)
    }
    return starts == {*range(own.step)}


def is_rolled(model: DescribedModel, node: Operation, at: int) -> bool:
    """Whether the head that a slice takes of an axis is put behind the rest of it."""
    for join, operand in model.after(node, _never):
        if isinstance(join.kind, kinds.Concat) and join.data[1:] == (operand,):
            for rest in model.before(join, join.data[0], _never):
                if isinstance(rest.kind, kinds.Slice) and isinstance(node.kind, kinds.Slice):
                    is_same = rest.key(rest.data[0]) == node.key(node.data[0])
                    return is_same and rest.kind.bounds[at].start == node.kind.bounds[at].end
    return False


def skewed_axis(model: DescribedModel, node: Operation) -> int | None:
    """Of a reshape in a relative shift: the first of the two axes that swap their lengths.

    The shift reshapes [a, b] to [b, a], drops the first row, and reshapes that to [a, b - 1].
    """
    if not isinstance(node.kind, kinds.Reshape) or node.input(node.data[0]).dims is None:
        return None
    old, new = node.input(node.data[0]).shape, node.outputs[0].dims or ()
    moved = [at for at, pair in enumerate(zip(old, new, strict=False)) if pair[0] != pair[1]]
    if len(old) != len(new) or len(moved) != 2 or moved[1] != moved[0] + 1:
        return None
    at = moved[0]
    nearby = (*model.before(node, node.data[0], _never), *(n for n, _ in model.after(node, _never)))
    is_shift = any(_drops_first_row(other, at) for other in nearby)
    return at if is_shift and (old[at], old[at + 1]) == (new[at + 1], new[at]) else None


def _never(node: Operation) -> bool:
    return False


def _drops_first_row(node: Operation, at: int) -> bool:
    if not isinstance(node.kind, kinds.Slice) or len(node.kind.bounds) <= at:
        return False
    start, end, step = node.kind.bounds[at]
    return (start, step) == (1, 1) and end in (None, node.input(node.data[0]).shape[at])


def is_before_skew(model: DescribedModel, node: Operation) -> bool:
    return any(skewed_axis(model, other) is not None for other, _ in model.after(node, _never))


def padded_window(
    model: DescribedModel, node: Operation, at: int
) -> tuple[tuple[Size, Size] | None, bool]:
    """The span and stride of the window that reads a padded axis, and whether it owns the pad."""
    assert isinstance(node.kind, kinds.Pad)
    before, after = node.kind.padding[at]
    while readers := model.readers.get(node.output_key(0)):
        node, operand = readers[0]
        kind = node.kind
        if isinstance(kind, kinds.Window) and operand == node.data[0] and at in kind.axes:
            size, stride = span(kind, n := kind.axes.index(at)), kind.strides[n]
            return (size, stride), (before == after or stride == 1) and before + after == size - 1
        if isinstance(kind, kinds.Transpose):
            at = kind.order.index(at)
        elif isinstance(kind, kinds.Regroup) and (at,) in kind.sources:
            at = kind.sources.index((at,))
        elif not isinstance(kind, kinds.Elementwise | kinds.Identity):
            break
    return None, False


def is_filter_padding(before: Size, after: Size, size: Size, stride: Size) -> bool:
    """Whether a window accounts for its padding. An optimiser may have folded a pad into it."""
    if before != after:
        spare = size - 1 - before - after
        return stride == 1 and isinstance(spare, int) and spare >= 0
    return not (isinstance(before, int) and isinstance(size, int) and before > size)


def is_box_filter(model: DescribedModel, node: Operation) -> bool:
    """A filter that was not learned may have been made for the size."""
    x = node.input(node.data[1])
    if x.dims is None or x.rank < 3 or not isinstance(x.size, int) or x.size > 4096:
        return False
    array = model.array(node, node.data[1])
    return array is not None and bool(array.flat[0]) and bool((array == array.flat[0]).all())


def is_fixed_pool(
    model: DescribedModel, node: Operation, kind: kinds.Window, n: int, old: int
) -> bool:
    """An adaptive pool is traced as one without padding whose windows divide the axis."""
    size, stride = kind.kernel[n], kind.strides[n]
    if size == 1:
        return stride != 1 or any(other != 1 for other in kind.kernel)
    if kind.padding is None or kind.padding[n] != (0, 0):
        return size != old
    neighbours = (
        *model.before(node, node.data[0], _is_pointwise),
        *(reader for reader, _ in model.after(node, _is_pointwise)),
    )
    others = (reader for reader, _ in model.readers[node.key(node.data[0])] if reader is not node)
    is_pyramid = any(isinstance(r.kind, kinds.Window) and not _is_convolution(r) for r in others)
    is_halving = size in (2, 3) and stride == 2 and size != old and not is_pyramid
    return is_halving and any(map(_is_convolution, neighbours))


def is_beside_global_pool(model: DescribedModel, node: Operation, at: int) -> bool:
    """As in a pyramid of pools, each of which gives a fixed number of cells."""
    return any(
        isinstance(other.kind, kinds.Window | kinds.Reduce | kinds.Opaque)
        and not _is_convolution(other)
        and (other.outputs[0].dims or ())[at : at + 1] == (1,)
        for other, _ in model.readers[node.key(node.data[0])]
    )


def is_per_channel(model: DescribedModel, node: Operation, at: int) -> bool:
    """Whether a constant holds one number for each channel of the layer before it."""
    x, others = node.input(at), [n for n in node.data if n != at]
    if node.function not in ("add", "subtract", "multiply", "divide") or not x.dims:
        return False
    if sum(size != 1 for size in x.dims) > 1 or node.outputs[0].dims != node.input(others[0]).dims:
        return False

    def is_scaling(maker: Operation) -> bool:
        has_constant = any(maker.key(n) in model.constants for n in maker.data)
        return _is_layout(maker) or (bool(maker.function) and has_constant)

    layers = [
        layer for layer in model.before(node, others[0], is_scaling) if model.has_weights(layer)
    ]
    # A single number is a bias only of a layer that has a single output.
    return any(x.size != 1 or _has_one_output(layer) for layer in layers) and (
        x.size != 1 or node.function == "add"
    )


def _has_one_output(layer: Operation) -> bool:
    axis = layer.kind.channels if isinstance(layer.kind, kinds.Window) else -1
    return (layer.outputs[0].dims or (0,))[axis] == 1


class NumberIdioms:
    def __init__(self, solution: Solution) -> None:
        self._solution, self._model = solution, solution.system.model

    @cached_property
    def _activations(self) -> set[Operation]:
        return activation_nodes(self._model)

    def of(self, number: Number) -> str:
        """The name of the idiom that settles a number, or ""."""
        node, at, value = number.node, number.operand, number.traced
        if value is None:
            return ""
        is_coordinate = value > SMALL and coordinate_of(self._model, node) is not None
        if is_coordinate and sides_of(self._solution, magnitude_of(number, value)):
            return ""  # as where x is clipped to 6, the last of 7 columns
        tests: dict[str, Callable[[], bool]] = {
            "upsampling": lambda: at == "factors" and self._is_upsampling(number),
            "masking": lambda: _is_masking(value),
            "logic": lambda: _is_logic(node, at, value),
            "activation": lambda: node in self._activations or (at, value) == ("max", 6),
            "normalisation": lambda: self._is_normalising(node, at, value),
            "attention": lambda: value > 0 and self._is_root_of_width(node, at, value),
            "bias": lambda: self._is_bias(number, value),
            "sampling": lambda: self._is_sampling_range(node, at, value),
            "pixels": lambda: self._is_pixel_range(node, value),
        }
        return next((name for name, holds in tests.items() if holds()), "")

    def _is_bias(self, number: Number, value: float) -> bool:
        """The channels of a flow or a box may as well be scaled by the width and the height."""
        node, at = number.node, number.operand
        if not (isinstance(at, int) and is_per_channel(self._model, node, at)):
            return False
        is_short = node.input(at).size in range(2, max(PAIRS) + 1)
        return not (value and is_short and sides_of(self._solution, magnitude_of(number, value)))

    def _is_upsampling(self, number: Number) -> bool:
        """Where the result must be as long as another tensor, no other factor would run."""
        node, system = number.node, self._solution.system
        size = new_of(system.values[node.output_key(0)].shape[number.address.element])
        readers = (reader for reader, _ in self._model.after(node, _is_pointwise))
        is_tied = any(
            size in (each.left, each.right)
            for each in system.equations
            if not system.traced.keys() & {each.left, each.right}
        )
        return is_tied or (number.traced == 2 and any(map(_is_convolution, readers)))

    def _is_normalising(self, node: Operation, at: int | str, value: float) -> bool:
        def is_sum(other: Operation) -> bool:
            return isinstance(other.kind, kinds.Reduce) and other.kind.function in ("sum", "mean")

        readers = [reader for reader, _ in self._model.after(node, _is_layout)]
        if node.function == "power" and at == node.data[1]:
            makers = self._model.before(
                node, node.data[0], lambda n: n.function in ("add", "maximum", "cast")
            )
            if value == 2:
                return bool(readers) and all(map(is_sum, readers))
            return abs(value) == 0.5 and any(map(is_sum, makers))
        is_guard = node.function in ("add", "maximum", "clip") or at == "min"
        is_tiny = 0 < value <= 1.001e-3 and is_near(
            10 ** round(math.log10(value)), value, "float16"
        )
        passing = self._model.after(
            node, lambda n: _is_layout(n) or isinstance(n.kind, kinds.Broadcast)
        )
        return is_guard and is_tiny and any(reader.function in _ROOTS for reader, _ in passing)

    def _is_root_of_width(self, node: Operation, at: int | str, value: float) -> bool:
        if node.function not in ("multiply", "divide") and at not in ("alpha", "scale"):
            return False
        dtype, factor = node.outputs[0].dtype, 1 / value if node.function == "divide" else value
        result = self._solution.system.values.get(node.output_key(0))
        summed = result.summed if result else ()
        counts = (n.old for n in summed if self._solution.changes(n.new))
        if any(isinstance(n, int) and is_near(factor * n, 1, dtype) for n in counts):
            return False  # it may as well make a mean of a sum
        return any(
            is_near(factor, width**power, dtype) and not self._solution.sightings(width)
            for width, powers in self._widths(node, at)
            if isinstance(width, int) and width > 1
            for power in powers
        )

    def _widths(self, node: Operation, at: int | str) -> Iterator[tuple[Size, tuple[float, ...]]]:
        """The sizes that the products beside a node sum over, and an embedding's width."""

        def passes(other: Operation) -> bool:
            return _is_layout(other) or isinstance(other.kind, kinds.Broadcast | kinds.Slice)

        model = self._model
        makers = [m for n in node.data if n != at for m in model.before(node, n, passes)]
        # What makes a constant is no neighbour otherwise, but both factors may be learned.
        makers += [model.makers[key] for key in map(node.key, node.data) if key in model.makers]
        for other in (node, *makers, *(reader for reader, _ in model.after(node, passes))):
            dims = other.input(other.data[0]).dims if other.data else None
            if not dims:
                continue
            # Learned queries or keys are a constant too, but one that has heads.
            is_layer = model.has_weights(other) and any(
                len(other.input(n).dims or ()) < 3 for n in other.data
            )
            if isinstance(other.kind, kinds.MatMul) and not is_layer:
                yield dims[-2 if other.kind.transposed[0] else -1], (-0.5, -0.25)
            elif isinstance(other.kind, kinds.Einsum) or (other is node and at == "scale"):
                yield from ((size, (-0.5, -0.25)) for size in dims[-1:])
            elif (
                isinstance(other.kind, kinds.Gather) and other.key(other.data[0]) in model.constants
            ):
                yield dims[-1], (0.5,)

    def _is_sampling_range(self, node: Operation, at: int | str, value: float) -> bool:
        model = self._model

        def has(other: Operation, function: str, number: int) -> bool:
            operands = other.data[function == "subtract" :] if other.function == function else ()
            return any(
                other.input(n).size == 1 and _only(model, other, n) == number for n in operands
            )

        def is_sampled(shift: Operation) -> bool:
            passing = (*_LAYOUT, kinds.Concat, kinds.Slice, kinds.Split, kinds.Gather)
            readers = [*model.after(shift, lambda other: isinstance(other.kind, passing))]
            return bool(readers) and all(is_sampler(*pair) for pair in readers)

        def divides(other: Operation) -> bool:
            return other.function == "divide"

        if value == 1 and has(node, "subtract", 1) and at == node.data[1]:
            maker = model.makers.get(node.key(node.data[0]))
            maker = (
                model.makers.get(maker.key(maker.data[0])) if maker and divides(maker) else maker
            )
            return maker is not None and has(maker, "multiply", 2) and is_sampled(node)
        if value != 2 or node.function != "multiply" or self._solution.sightings(2):
            return False
        shifts = [reader for reader, _ in model.after(node, divides)]
        return bool(shifts) and all(has(own, "subtract", 1) and is_sampled(own) for own in shifts)

    def _is_pixel_range(self, node: Operation, value: float) -> bool:
        is_range = any(is_near(value, n) for top in (255, 127.5) for n in (top, 1 / top))
        return is_range and not any(
            any(self._model.before(node, at, _is_layout)) for at in node.data
        )


def _only(model: DescribedModel, node: Operation, at: int) -> object:
    array = model.array(node, at)
    return None if array is None else array.item()


def _is_masking(value: float) -> bool:
    size = abs(value)
    is_round = 1e4 <= size < math.inf and is_near(size, 10 ** round(math.log10(size)), "bfloat16")
    return math.isnan(value) or size > 1e30 or size == 65504 or (value < 0 and is_round)


def _is_logic(node: Operation, at: int | str, value: float) -> bool:
    function, is_first = node.function, bool(node.data) and at == node.data[0]
    is_integer = "int" in (node.outputs[0].dtype or "")
    if function in ("add", "subtract") and is_integer and node.frame.outer is not None:
        return value == 1 and node.outputs[0].dims == ()
    if function in ("subtract", "divide") and is_first:
        return value == 1 or (value, function) == (0, "subtract")
    if function == "multiply":
        return value == -1
    if function in COMPARISONS:
        return value == 0 or (value == 1 and "equal" in function.split("_")[-1:])
    is_arithmetic = isinstance(node.kind, kinds.Elementwise) and function not in _LIMITS
    return value in (0, 1) and (not is_arithmetic or function == "cast" or isinstance(at, str))
