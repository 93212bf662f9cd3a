"""Batching rules for matrix products, convolutions and pools."""

from __future__ import annotations

from collections.abc import Callable
from string import ascii_letters

from shapewright.algebra import product
from shapewright.edits import kinds
from shapewright.edits.batch.context import BatchDims, Batching
from shapewright.edits.batch.dims import FRONT, BatchDim
from shapewright.edits.batch.parallel import through
from shapewright.edits.described import Operation
from shapewright.edits.expansions import same_padding, written_out
from shapewright.edits.patch import Value
from shapewright.graph.tensor import Shape
from shapewright.rules.einsum import parse_equation


def matmul(batching: Batching, node: Operation, kind: kinds.MatMul) -> BatchDims:
    def lift() -> None:
        build, target = batching.builder(node), batching.output_shape(node)
        shapes = [batching.input_shape(node, at) for at in node.data[:2]]
        rank, factors = max(*map(len, shapes), 2), []
        for side, (at, dims) in enumerate(zip(node.data, shapes, strict=False)):
            front = [batching.batch] if batching.dim(node, at) else []
            x = batching.aligned(node, at, rank)
            if len(dims) == 1:
                matrix = (*dims, 1) if side else (1, *dims)
                x = build.reshape(x, (*front, *[1] * (rank - 2) * len(front), *matrix))
            factors.append((x, rank + 1 if front else max(len(dims), 2)))
        term = [batching.aligned(node, at, len(target)) for at in node.data[2:]]
        y = written_out(build, kind, factors, term, node.description.numbers)
        is_vector = min(map(len, shapes)) == 1
        batching.replace(node, build.reshape(y, (batching.batch, *target)) if is_vector else y)

    return through(batching, node, lift if kind.is_plain else None)


def einsum(batching: Batching, node: Operation, kind: kinds.Einsum) -> BatchDims:
    def lift() -> None:
        batched, (terms, output) = batching.batched(node), parse_equation(kind.equation)
        label = next(letter for letter in ascii_letters if letter not in kind.equation)
        if not any("..." in term for term in terms):
            output = output.replace("...", "")
        terms = [label * (at in batched) + term for at, term in zip(node.data, terms, strict=True)]
        for at in batched:
            batching.bring(node, at, FRONT)
        batching.rewrite(node, kinds.Einsum(f"{','.join(terms)}->{label}{output}"))

    return through(batching, node, lift)


def window(batching: Batching, node: Operation, kind: kinds.Window) -> BatchDims:
    if kind.has_indices:
        # They count through the whole input, and must start anew with each sample.
        build, at = batching.builder(node), node.data[0]
        whole = build.output(node, 1)
        count = build.cast(build.size(product(batching.input_shape(node, at))), whole.dtype)
        before = build.apply("multiply", build.apply("divide", whole, count), count)
        batching.bring(node, at, BatchDim(0))
        batching.replace(node, build.apply("subtract", whole, before), 1)
        return [BatchDim(0), BatchDim(0)]
    if kind.filter_axes and batching.batched(node).keys() - {node.data[0]}:
        batching.replace(node, _product_with_patches(batching, node, kind, kind.filter_axes))
        return [FRONT]
    return through(batching, node)


def _product_with_patches(
    batching: Batching, node: Operation, kind: kinds.Window, filter_axes: tuple[int, ...]
) -> Value:
    """A convolution with a filter for each sample."""
    build, batch, rank = batching.builder(node), batching.batch, len(kind.axes)
    image_axes = (0, kind.channels, *kind.axes)

    def ordered(at: int, axes: tuple[int, ...]) -> tuple[Value, Shape]:
        x, dims = batching.moved(node, at, FRONT), batching.input_shape(node, at)
        return build.transpose(x, (0, *(n + 1 for n in axes))), tuple(dims[n] for n in axes)

    x, (count, channels, *sizes) = ordered(node.data[0], image_axes)
    weights, (filters, depth, *kernel) = ordered(node.data[1], filter_axes)
    cells = [batching.output_shape(node)[axis] for axis in kind.axes]
    x = build.pad(x, [(0, 0)] * 3 + [*(kind.padding or same_padding(kind, sizes))])
    for at in reversed(range(rank)):
        taps = build.apply("multiply", build.range(kernel[at], 1), kind.dilations[at])
        starts = build.apply("multiply", build.range(cells[at]), build.size(kind.strides[at]))
        x = build.gather(x, build.apply("add", taps, starts), 3 + at)
    x = build.transpose(x, (0, 1, 2, *range(3, 3 + 2 * rank, 2), *range(4, 4 + 2 * rank, 2)))
    groups, terms = channels // depth, depth * product(kernel)
    patches = build.reshape(x, (batch, count, groups, terms, product(cells)))
    weights = build.reshape(weights, (batch, 1, groups, filters // groups, terms))
    y = build.reshape(build.matmul(weights, patches), (batch, count, filters, *cells))
    for at in node.data[2:]:
        bias = build.reshape(batching.moved(node, at, FRONT), (batch, 1, filters, *[1] * rank))
        y = build.apply("add", y, bias)
    return build.transpose(y, (0, *(image_axes.index(axis) + 1 for axis in range(rank + 2))))


RULES: dict[type, Callable[..., BatchDims]] = {
    kinds.MatMul: matmul,
    kinds.Einsum: einsum,
    kinds.Window: window,
}
