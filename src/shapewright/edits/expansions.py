"""What some kinds of node come to in simpler terms, for where the node itself cannot follow."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from shapewright.algebra import Size, ceil_div, maximum
from shapewright.edits import kinds
from shapewright.edits.builder import Builder
from shapewright.edits.patch import Value


def span(window: kinds.Window, at: int) -> Size:
    """The length that a window covers along one of its axes."""
    return (window.kernel[at] - 1) * window.dilations[at] + 1


def same_amounts(size: Size, covered: Size, stride: Size) -> tuple[Size, Size]:
    """The padding with which a window that covers so much gives `size / stride`, rounded up."""
    amount = (ceil_div(size, stride) - 1) * stride + covered - size
    is_positive = isinstance(covered, int) and isinstance(stride, int) and covered >= stride
    amount = amount if is_positive else maximum(amount, 0)
    return amount // 2, amount - amount // 2


def same_padding(window: kinds.Window, sizes: Sequence[Size]) -> kinds.Padding:
    return tuple(
        same_amounts(n, span(window, at), window.strides[at]) for at, n in enumerate(sizes)
    )


def written_out(
    build: Builder,
    kind: kinds.MatMul,
    factors: Sequence[tuple[Value, int]],
    terms: Sequence[Value],
    numbers: Mapping[str, Value | float],
) -> Value:
    """A general matrix product. Each factor comes with its rank."""

    def scaled(x: Value, name: str) -> Value:
        number = numbers.get(name, 1)
        return x if number == 1 else build.apply("multiply", x, number)

    a, b = (
        build.transpose(x, (*range(rank - 2), rank - 1, rank - 2)) if is_transposed else x
        for (x, rank), is_transposed in zip(factors, kind.transposed, strict=True)
    )
    y = scaled(build.matmul(a, b), "alpha")
    return build.apply("add", y, scaled(terms[0], "beta")) if terms else y
