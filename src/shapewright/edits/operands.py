"""Builds the operands that hold a node's new sizes, for formats that keep sizes in operands."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from shapewright.algebra import Expr, Size, symbols_of
from shapewright.analysis.node_context import NodeContext
from shapewright.edits.builder import Builder
from shapewright.edits.patch import Value


class SizeOperands:
    """Builds one node's operands from formulas.

    `data` are the node's operands that hold no parameters.
    """

    def __init__(self, build: Builder, node: NodeContext, data: Collection[int]) -> None:
        self._build, self._node, self._data = build, node, data

    def _vector(self, sizes: Sequence[Size]) -> Value:
        """A size that no shape has, as the index of a trip, is read off the old operand."""
        node, build, parts = self._node, self._build, dict[Size, Value]()
        for at, x in enumerate(node.inputs):
            for index, size in enumerate(x.values or () if x and at not in self._data else ()):
                if isinstance(size, Expr) and not all(s.is_input for s in symbols_of(size)):
                    flat = build.reshape(build.operand(node, at), [-1])
                    own = build.gather(flat, build.indices([index]))
                    parts[size] = build.cast(own, build.index_type)
        if parts.keys().isdisjoint(sizes):
            return build.vector(sizes)
        return build.concat([parts.get(size) or build.size(size) for size in sizes], 0)

    def typed(self, sizes: Sequence[Size], dtype: str | None, *, is_scalar: bool = False) -> Value:
        build, numbers = self._build, [size for size in sizes if isinstance(size, int)]
        if len(numbers) == len(sizes):
            return build.constant(numbers[0] if is_scalar else numbers, dtype)
        vector = self._vector(sizes)
        return build.cast(build.reshape(vector, ()) if is_scalar else vector, dtype)

    def like(self, at: int, sizes: Sequence[Size]) -> Value:
        """In the dtype of the old operand, and a scalar if that is one."""
        x = self._node.input(at)
        return self.typed(sizes, x.dtype, is_scalar=x.dims == () and len(sizes) == 1)
