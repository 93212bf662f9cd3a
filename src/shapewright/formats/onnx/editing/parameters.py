"""Reads what was an attribute in early opsets, and is an operand in later ones.

Each function raises UnknowableError if the parameter is not known.
"""

from __future__ import annotations

from shapewright.algebra import Expr, Size
from shapewright.analysis.node_context import NodeContext
from shapewright.graph.scope import UnknowableError


def every(node: NodeContext) -> tuple[int, ...]:
    return tuple(range(len(node.inputs)))


def sizes_of(node: NodeContext, at: int, name: str = "") -> tuple[Size, ...]:
    """Empty if it is left out."""
    if (value := node.attribute(name)) is not None:
        return value if isinstance(value, tuple) else (value,)
    elements = node.input(at).elements() if node.has(at) else ()
    if not all(isinstance(element, int | Expr) for element in elements):
        raise UnknowableError
    return elements


def ints_of(node: NodeContext, at: int, name: str = "") -> tuple[int, ...]:
    sizes = sizes_of(node, at, name)
    numbers = tuple(size for size in sizes if isinstance(size, int))
    if len(numbers) < len(sizes):
        raise UnknowableError
    return numbers


def axes_of(node: NodeContext, at: int, rank: int) -> tuple[int, ...]:
    return tuple(axis % max(rank, 1) for axis in ints_of(node, at, "axes"))


def axis_of(node: NodeContext, default: int, rank: int | None = None) -> int:
    axis: int = node.attribute("axis", default)
    return axis % max(node.input(0).rank if rank is None else rank, 1)
