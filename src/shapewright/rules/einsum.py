"""Einstein summation."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import reduce

from shapewright.algebra import Size, any_of, equal
from shapewright.graph.axes import along, is_mapping
from shapewright.graph.scope import fail, proves, require, same
from shapewright.graph.tensor import Shape, Tensor
from shapewright.rules.elementwise import broadcast_in_parallel, broadcast_size

_DOTS = "..."
_TERM = re.compile(r"[a-zA-Z]*(\.\.\.)?[a-zA-Z]*")


def einsum(equation: str, operands: Sequence[Tensor], *, stretches: bool) -> Tensor:
    """With `stretches`, a label of size 1 broadcasts, as the axes under "..." always do."""
    terms, output = parse_equation(equation)
    require(len(terms) == len(operands), "has {} terms for {} inputs", len(terms), len(operands))
    labelled: dict[str, list[Size]] = {}
    batches, diagonals = [], set()
    for term, operand in zip(terms, operands, strict=True):
        batch, sizes = _split(term, operand)
        batches.append(batch)
        for label, own in sizes.items():
            labelled.setdefault(label, []).append(reduce(_same_on_diagonal, own))
            if len(own) > 1:
                diagonals.add(label)
    join = broadcast_size if stretches else same
    summed = join if stretches or is_mapping() else _same_unless_first_is_empty
    joined = {
        label: reduce(join if label in output else summed, sizes)
        for label, sizes in labelled.items()
    }
    for label in output.replace(_DOTS, ""):
        require(label in joined, "has the label {} in its output only", label)
        require(output.count(label) == 1, "has the label {} twice in its output", label)
        if label not in diagonals:
            along(*labelled[label])
    head, dots, tail = output.partition(_DOTS)
    require(bool(dots) or not any(batches), "has axes under ... that its output leaves out")
    shape = (*map(joined.__getitem__, head), *broadcast_in_parallel(*batches))
    dtype = next((operand.dtype for operand in operands if operand.dtype), None)
    return Tensor(dtype, (*shape, *map(joined.__getitem__, tail)))


def parse_equation(equation: str) -> tuple[list[str], str]:
    """The inputs' terms and the output's."""
    left, arrow, output = equation.replace(" ", "").partition("->")
    terms = left.split(",")
    if not all(_TERM.fullmatch(term) for term in (*terms, output)):
        fail("has the malformed equation {!r}", equation)
    if not arrow:
        output = _DOTS + "".join(sorted(c for c in left if c.isalpha() and left.count(c) == 1))
    return terms, output


def _split(term: str, operand: Tensor) -> tuple[Shape, dict[str, list[Size]]]:
    """An operand's sizes under "...", and those under each label."""
    head, dots, tail = term.partition(_DOTS)
    shape = operand.shape if dots else operand.unpack(len(head))
    end = len(shape) - len(tail)
    require(len(head) <= end, "has the term {} for an input of rank {}", term, len(shape))
    sizes: dict[str, list[Size]] = {}
    for label, size in zip(head + tail, (*shape[: len(head)], *shape[end:]), strict=True):
        sizes.setdefault(label, []).append(size)
    return shape[len(head) : end], sizes


def _same_unless_first_is_empty(a: Size, b: Size) -> Size:
    """TensorFlow takes a 0 for a label that it has not yet seen."""
    if proves(a >= 1):
        return same(a, b)
    require(any_of(equal(a, 0), equal(a, b)), "needs {} and {} to be equal", a, b)
    return b


def _same_on_diagonal(a: Size, b: Size) -> Size:
    return same(a, b, "takes the diagonal of {} by {}")
