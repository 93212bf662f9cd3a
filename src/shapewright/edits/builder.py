"""Builds the values of a patch from a dozen primitives, and computes formulas at run time."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import partial, reduce
from itertools import groupby
from typing import Any, NoReturn

import numpy as np

from shapewright.algebra import Cond, Expr, Facts, Size, Symbol, maximum, minimum, product
from shapewright.algebra.conditions import Compare, Junction
from shapewright.algebra.division import Floor
from shapewright.algebra.factoring import factorize
from shapewright.algebra.piecewise import Choice, Extreme
from shapewright.algebra.polynomial import Atom, split_affine
from shapewright.analysis.node_context import NodeContext
from shapewright.analysis.tensors import owner
from shapewright.edits.functions import COMPARISONS, Array
from shapewright.edits.patch import Patch, Primitive, Value
from shapewright.engine.frame import Frame
from shapewright.errors import ModelError
from shapewright.graph.tensor import Element


class Builder:
    """Makes values in one frame. It changes nothing: a value counts once a change holds it.

    >>> from shapewright.edits.evaluation import computed
    >>> build = Builder(Patch("int64"), None, Facts(), None)
    >>> build.indices([2, 3]) is build.indices([2, 3])
    True
    >>> computed(build.shape(build.indices([[1, 2, 3]]))).tolist()
    [1, 3]
    """

    def __init__(self, patch: Patch, frame: Frame, facts: Facts, outer: Builder | None) -> None:
        self.patch, self.frame, self.facts, self.outer = patch, frame, facts, outer
        self.index_type = patch.index_type
        self._holders: dict[Size, tuple[Value, int]] = {}
        self._unknowns: dict[Size, Value] = {}
        self._sizes: dict[Size, Value] = {}
        patch.builders[id(frame)] = self

    def _make(
        self, primitive: Primitive, inputs: Iterable[Value], dtype: str | None, **settings: Any
    ) -> Value:
        inputs = tuple(inputs)
        parts = ((v.shape, v.tobytes()) if k == "array" else v for k, v in settings.items())
        key = (id(self.frame), primitive, inputs, dtype, *parts)
        if key not in self.patch.values:
            self.patch.values[key] = Value(self.frame, primitive, inputs, dtype, settings)
        return self.patch.values[key]

    def tensor(self, name: str) -> Value:
        home = self.patch.builders.get(id(owner(self.frame, name)), self)
        x = self.frame[name]
        return home._make("tensor", (), x and x.dtype, name=name)

    def operand(self, node: NodeContext, at: int) -> Value:
        return self.tensor(node.node.inputs[at])

    def output(self, node: NodeContext, port: int = 0) -> Value:
        return self._make("output", (), node.outputs[port].dtype, node=node, port=port)

    def constant(self, elements: Array | Sequence[float] | float, dtype: str | None) -> Value:
        if not hasattr(np, dtype or ""):  # such as bfloat16
            return self.cast(self.constant(elements, "float32"), dtype)
        return self._make("constant", (), dtype, array=np.asarray(elements).astype(dtype))

    def indices(self, elements: Array | Sequence[int] | int) -> Value:
        return self.constant(elements, self.index_type)

    def shape(self, x: Value) -> Value:
        return self._make("shape", [x], self.index_type)

    def cast(self, x: Value, dtype: str | None) -> Value:
        return x if dtype in (None, x.dtype) else self._make("cast", [x], dtype)

    def reshape(self, x: Value, dims: Sequence[Size], *, is_exact: bool = True) -> Value:
        """`is_exact` says that `dims` hold all the elements, whatever the sizes."""
        entries = inferred(dims) if is_exact else dims
        target = self.vector([-1 if size is None else size for size in entries])
        return self._make("reshape", [x, target], x.dtype)

    def transpose(self, x: Value, order: Iterable[int]) -> Value:
        order = tuple(order)
        is_same = order == tuple(range(len(order)))
        return x if is_same else self._make("transpose", [x], x.dtype, order=order)

    def concat(self, parts: Sequence[Value], axis: int) -> Value:
        return self._make("concat", parts, parts[0].dtype, axis=axis) if parts[1:] else parts[0]

    def gather(self, x: Value, indices: Value, axis: int = 0) -> Value:
        return self._make("gather", [x, indices], x.dtype, axis=axis)

    def range(self, size: Size, trailing: int = 0) -> Value:
        """0, 1, ... below `size`, with `trailing` more axes of size 1."""
        if isinstance(size, int):
            return self.indices(np.arange(size).reshape(-1, *[1] * trailing))
        counts = self._make("range", [self.scalar(size)], self.index_type)
        return self.reshape(counts, (size, *[1] * trailing)) if trailing else counts

    def tile(self, x: Value, repeats: Sequence[Size]) -> Value:
        is_same = all(count == 1 for count in repeats)
        return x if is_same else self._make("tile", [x, self.vector(repeats)], x.dtype)

    def pad(self, x: Value, padding: Iterable[tuple[Size, Size]]) -> Value:
        amounts = [amount for pair in padding for amount in pair]
        is_same = all(amount == 0 for amount in amounts)
        return x if is_same else self._make("pad", [x, self.vector(amounts)], x.dtype)

    def reduce(self, function: str, x: Value, axes: Iterable[int]) -> Value:
        return self._make("reduce", [x], x.dtype, function=function, axes=tuple(axes))

    def matmul(self, a: Value, b: Value) -> Value:
        return self._make("matmul", [a, b], a.dtype)

    def apply(self, function: str, *operands: Value | Array | float) -> Value:
        """A function of `BUILT`. Plain numbers take the dtype of the values beside them."""
        typed = operands[1:] if function == "where" else operands
        dtype = next(x.dtype for x in typed if isinstance(x, Value))
        inputs = [x if isinstance(x, Value) else self.constant(x, dtype) for x in operands]
        dtype = "bool" if function in COMPARISONS else dtype
        return self._make("elementwise", inputs, dtype, function=function)

    def offer(self, x: Value, dims: Iterable[Size | None] | None, *, is_input: bool) -> None:
        """Sizes are read off a graph's inputs or, if the data decides them, where they arise."""
        for axis, size in enumerate(dims or ()):
            arises = isinstance(size, Symbol) and self._holder(size) is None
            if isinstance(size, Expr) and (is_input or arises):
                self._holders.setdefault(size, (x, axis))
            if is_input:
                self._solve(size, partial(self._dim, x, axis))

    def offer_element(self, x: Value, element: Element) -> None:
        """An unknown is also read off the one element of an input, as a trip's off a counter."""
        self._solve(element, lambda: self.cast(self.reshape(x, [1]), self.index_type))

    def _solve(self, size: Element, read: Callable[[], Value]) -> None:
        """Notes how to get at the unknown in a size that grows evenly with it."""
        if isinstance(size, Expr):
            step, unknown, start = split_affine(size)
            if isinstance(unknown, Symbol) and not unknown.is_input:
                value = self.apply("subtract", read(), start) if start else read()
                value = self.apply("divide", value, step) if step != 1 else value
                self._unknowns.setdefault(unknown, value)

    def _unknown(self, size: Size) -> Value | None:
        return self._unknowns.get(size) or (self.outer._unknown(size) if self.outer else None)

    def _dim(self, x: Value, axis: int) -> Value:
        return self.gather(self.shape(x), self.indices([axis]))

    def _holder(self, size: Size) -> Builder | None:
        return self if size in self._holders else self.outer and self.outer._holder(size)

    def vector(self, sizes: Sequence[Size]) -> Value:
        parts: list[Value] = []
        for _, group in groupby(sizes, lambda size: isinstance(size, int)):
            own = list(group)
            numbers = [size for size in own if isinstance(size, int)]
            parts += [self.indices(numbers)] if numbers else map(self.size, own)
        return self.concat(parts, 0) if parts else self.indices([])

    def scalar(self, size: Size, dtype: str | None = None) -> Value:
        if isinstance(size, int):
            return self.constant(size, dtype or self.index_type)
        return self.cast(self.reshape(self.size(size), ()), dtype)

    def size(self, size: Size) -> Value:
        """As a vector of one element."""
        if isinstance(size, int):
            return self.indices([size])
        if size not in self._sizes:
            if home := self._holder(size):
                self._sizes[size] = home._dim(*home._holders[size])
            else:
                self._sizes[size] = self._computed(size)
        return self._sizes[size]

    def _computed(self, size: Expr) -> Value:
        if isinstance(size, Floor):
            return self._quotient(size.dividend, size.divisor)
        if isinstance(size, Extreme):
            return self._combined("maximum" if size.sign > 0 else "minimum", size.options)
        if isinstance(size, Choice):
            then, otherwise = size.options
            change = self._combined("multiply", [_flag(size.condition), then - otherwise])
            return self.apply("add", self.size(otherwise), change)
        if isinstance(size, Atom):
            return self._unknown(size) or self._refuse(size)
        number, factors = factorize(size)
        if number != 1 or factors[1:]:
            return self._combined("multiply", [*factors] if number == 1 else [*factors, number])
        offset = size.terms.get((), 0)
        terms = [factor * product(monomial) for monomial, factor in size.terms.items()]
        return self._combined("add", [size - offset, offset] if offset else terms)

    def _refuse(self, size: Size) -> NoReturn:
        origin = self.frame.scope.environment.origins.get(str(size))
        where = f" of {origin.site.name}" if origin and origin.site else ""
        raise ModelError(f"the edit needs the size {size}{where}, which no earlier tensor has")

    def _combined(self, function: str, sizes: Sequence[Size]) -> Value:
        return reduce(partial(self.apply, function), map(self.size, sizes))

    def _quotient(self, dividend: Size, divisor: Size) -> Value:
        """Runtimes round towards 0, so a dividend that may be negative is raised first."""
        if self.facts.proves(dividend >= 0):
            return self._combined("divide", [dividend, divisor])
        lift = maximum(-dividend, 0)
        raised = self.apply("add", self.size(dividend), self._combined("multiply", [lift, divisor]))
        quotient = self.apply("divide", raised, self.size(divisor))
        return self.apply("subtract", quotient, self.size(lift))


def inferred(dims: Sequence[Size]) -> tuple[Size | None, ...]:
    """The target of a reshape to these dims. A single free one need not be computed."""
    free = [size for size in dims if not isinstance(size, int)]
    is_plain = len(free) == 1 and 0 not in dims and -1 not in dims
    return tuple(None if size == -1 or (is_plain and size == free[0]) else size for size in dims)


def _flag(condition: Cond) -> Size:
    """1 where the condition holds and otherwise 0, without a choice."""
    if isinstance(condition, Junction):
        return (minimum if condition.word == "and" else maximum)(*map(_flag, condition.parts))
    assert isinstance(condition, Compare)
    if condition.relation == ">=":
        return minimum(maximum(condition.size + 1, 0), 1)
    differs = minimum(maximum(condition.size, -condition.size), 1)
    return differs if condition.relation == "!=" else 1 - differs
