"""Reads the operands that hold sizes and axes. Each raises UnknowableError if one is not known."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeAlias

from shapewright.algebra import Expr, Size
from shapewright.analysis.node_context import NodeContext
from shapewright.edits.kinds import Description, Padding
from shapewright.graph.scope import UnknowableError

Describer: TypeAlias = Callable[[NodeContext], Description]


def every(node: NodeContext) -> tuple[int, ...]:
    return tuple(range(len(node.inputs)))


def sizes_of(node: NodeContext, at: int) -> tuple[Size, ...]:
    elements = node.input(at).elements()
    if not all(isinstance(element, int | Expr) for element in elements):
        raise UnknowableError
    return elements


def axes_of(node: NodeContext, at: int, rank: int) -> tuple[int, ...]:
    return tuple(axis % max(rank, 1) for axis in node.input(at).ints())


def padding_of(node: NodeContext, at: int) -> Padding:
    amounts = sizes_of(node, at)
    return tuple(zip(amounts[::2], amounts[1::2], strict=True))
