"""Tells what part a constant plays: a weight, a few plain numbers, or a table."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod

import numpy as np

from shapewright.analysis.tensors import qualified
from shapewright.edits import kinds
from shapewright.edits.described import DescribedModel, Operation
from shapewright.edits.functions import Array

_FEW = 8  # integers in a list of sizes or coordinates; a longer one is a table
_LARGE = 1 << 16  # elements, from which a constant is sampled before it is read
_LARGEST_FACTOR = 1 << 22  # elements of a matrix that may be a table
_RUN = 256  # elements in a sample
_FEWEST_ROWS, _MOST_ROWS = 6, 24  # that show whether values are smooth


def weight_makers(model: DescribedModel) -> set[Operation]:
    """The nodes that only prepare weights or parameters."""
    frames = model.inference.frame.walk()
    results = {qualified(frame, name) for frame in frames for name in frame.graph.outputs}
    found: set[Operation] = set()
    for node in reversed(model.operations):
        keys = [node.output_key(port) for port, name in enumerate(node.node.outputs) if name]
        readers = (reader for key in keys for reader in model.readers.get(key, ()))
        is_inner = model.constants.issuperset(keys) and results.isdisjoint(keys)
        is_inner = is_inner and not _projects_table(model, node)
        if is_inner and all(own in found or _is_weight(model, own, at) for own, at in readers):
            found.add(node)
    return found


def _projects_table(model: DescribedModel, node: Operation) -> bool:
    if not isinstance(node.kind, kinds.MatMul | kinds.Einsum) or not node.data:
        return False
    axes = range(len(node.input(node.data[0]).dims or ()) - 1)
    return any(is_regular(model, node, node.data[0], axis) for axis in axes)


def _is_weight(model: DescribedModel, node: Operation, at: int) -> bool:
    """Where a layer is applied to a constant, that constant may be a table of positions."""
    is_applied = isinstance(node.kind, kinds.MatMul | kinds.Einsum)
    is_applied = is_applied and node.output_key(0) in model.constants
    return at in node.description.weights and not (is_applied and at == node.data[0])


def is_folded(model: DescribedModel, node: Operation) -> bool:
    """Of a node that reads only constants: whether its result counts as a constant too."""
    if node.outputs and node.output_key(0) in model.results:
        return False  # what reads it is outside the graph, and sees no constant
    if isinstance(node.kind, kinds.Constant | kinds.Identity | kinds.Reshape | kinds.Regroup):
        return True
    if isinstance(node.kind, kinds.Elementwise):
        is_variable = node.output_key(0) in model.variables
        is_scalar = node.outputs[0].dims is not None and node.outputs[0].size == 1
        if is_variable or is_scalar or node.function in ("cast", "dequantize"):
            return True
    return bool(node.outputs) and all(y.is_constant for y in node.outputs)


def is_lookup(node: Operation, at: int) -> bool:
    """Whether the node reads rows of this constant, which may be as large as a vocabulary."""
    is_gather = isinstance(node.kind, kinds.Gather) and not node.kind.scatters
    return (is_gather or isinstance(node.kind, kinds.Slice)) and at == node.data[0]


def is_indices(node: Operation, at: int) -> bool:
    """Whether a constant holds several indices, which are judged together as a table."""
    return isinstance(node.kind, kinds.Gather) and at == node.data[1] and node.input(at).size != 1


def fixed_axes(node: Operation, at: int) -> Sequence[int]:
    """A list of integers may steer an operator that has no kind, and so keeps its length."""
    x = node.input(at)
    is_list = x.dtype in ("int32", "int64") and x.dims is not None and x.rank == 1
    return [0] if is_list and isinstance(node.kind, kinds.Opaque | kinds.Sized) else []


def numbers_in(model: DescribedModel, node: Operation, at: int) -> list[float | None]:
    """The elements that may each have been computed from a size. None for one that is not known.

    Learned values are many and all different, so a constant that has only two is not learned.
    """
    x = node.input(at)
    if x.dtype in ("bool", "string", "resource", "variant") or (
        node.key(at) not in model.constants and not x.is_constant
    ):
        return []
    sample = _sample(model, node, at, 0)
    if sample is not None and len(_two_levels(sample)) > 2:
        return []
    array = model.array(node, at)
    if array is None:
        return [None] if x.size == 1 else []
    if array.size == 1:
        return [array.item()]
    levels = np.unique(array if array.size <= _FEW else _two_levels(array))
    levels = levels[(levels != 0) & (levels != 1)]
    is_plain = array.size <= _FEW and (2 * levels == np.round(2 * levels)).all()
    return levels.tolist() if len(levels) <= 2 or is_plain else []


def _sample(model: DescribedModel, node: Operation, at: int, start: int) -> Array | None:
    """A few elements of a large constant, which most often show that it need not be read."""
    x = node.input(at)
    if x.dims is None or not isinstance(x.size, int) or x.size < max(_LARGE, start + _RUN):
        return None
    frame, name = model.source(node.frame, node.node.inputs[at])
    maker = model.makers.get(frame.scope.prefix + name)
    if maker and maker.function == "cast":
        return _sample(model, maker, maker.data[0], start)
    return model.editor.sample(frame, name, range(start, start + _RUN))


def _two_levels(array: Array) -> Array:
    """Up to three of the values that are neither 0 nor 1, without sorting a large array."""
    rest, found = array[(array != 0) & (array != 1)], list[float]()
    while rest.size and len(found) < 3:
        found.append(rest[0])
        rest = rest[rest != rest[0]]
    return np.array(found, array.dtype)


def is_learned(model: DescribedModel, node: Operation, at: int, axis: int) -> bool:
    """Whether a constant neither repeats nor counts along this axis."""
    dims = [size for size in node.input(at).shape if isinstance(size, int)]
    if is_lookup(node, at) or len(dims) < node.input(at).rank:
        return True
    stride, count = prod(dims[axis + 1 :]), min(dims[axis], 3)
    runs = [_sample(model, node, at, n * stride) for n in range(count)]
    rows = [run[:stride] for run in runs if run is not None]
    if len(rows) == count and _is_uneven(np.stack(rows), 0):
        return True
    array = model.array(node, at)
    return array is None or _is_uneven(array, axis)


def _is_uneven(array: Array, axis: int) -> bool:
    with np.errstate(all="ignore"):
        steps = np.diff(array.astype(np.float64), axis=axis)
        is_even = np.allclose(steps, steps.take([0], axis), rtol=1e-3, atol=0, equal_nan=True)
    return not is_even or (steps.shape[axis] == 1 and array.dtype.kind == "f" and bool(steps.all()))


def looks_computed(model: DescribedModel, node: Operation, at: int, axis: int) -> bool:
    """Whether a good share of its channels are smooth or stepped along this axis.

    Learned values jump about, whereas positions, cell grids and slow sinusoids do not.
    """
    dims = [size for size in node.input(at).shape if isinstance(size, int)]
    if is_lookup(node, at) or len(dims) < node.input(at).rank or dims[axis] < _FEWEST_ROWS:
        return False
    stride, count = prod(dims[axis + 1 :]), min(dims[axis], _MOST_ROWS)
    runs = [_sample(model, node, at, n * stride) for n in range(count)]
    rows = [run[:stride] for run in runs if run is not None]
    if len(rows) < count:
        array = model.array(node, at, computes=True)
        if array is None or array.dtype.kind not in "biuf":
            return False
        rows = [*np.moveaxis(array, axis, 0)[:count].reshape(count, -1)[:, :_RUN]]
    with np.errstate(all="ignore"):
        rises = np.diff(np.stack(rows).astype(np.float64), axis=0)
        rise, bend = (np.median(np.abs(own), 0) for own in (rises, np.diff(rises, axis=0)))
        return bool((rises.any(0) & (3 * bend <= rise)).mean() >= 1 / 4)


def is_regular(model: DescribedModel, node: Operation, at: int, axis: int) -> bool:
    """Whether a factor of a product is too orderly along an axis to be weights."""
    x = node.input(at)
    if x.shape[axis] == 1 or not isinstance(x.size, int) or x.size > _LARGEST_FACTOR:
        return False
    if x.size > _FEW:
        return looks_computed(model, node, at, axis)
    array = model.array(node, at)
    return array is not None and array.size > 2 and bool((array % 1 == 0).all())
