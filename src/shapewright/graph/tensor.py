"""What is known of a tensor."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from math import prod
from typing import Any, NamedTuple, TypeAlias

from shapewright.algebra import Cond, Expr, Size, product
from shapewright.graph.scope import UnknowableError, fail, unknown

MAX_CONTENTS = 128  # elements of a tensor that are followed one by one
MAX_RANK = 64

Shape: TypeAlias = tuple[Size, ...]
Pattern: TypeAlias = tuple[int | None, ...] | None  # a declared shape; None for what is left open
# A Size (0 or 1 for a boolean), a float, a float formula of `rules.floats`, or None if unknown.
Element: TypeAlias = Any


class Tensor(NamedTuple):
    """The abstract value of a tensor: its dtype, its shape and what is known of its elements.

    Asking for what is not known raises UnknowableError, so rules need no checks for it.

    >>> from shapewright.algebra import symbol
    >>> x = Tensor("float32", (symbol("batch"), 3, 4))
    >>> x.rank, x.size, x.pattern
    (3, 12*batch, (None, 3, 4))
    """

    dtype: str | None = None
    dims: Shape | None = None  # None if the rank is not known; rules read `shape`
    values: tuple[Element, ...] | None = None  # in row-major order; only with a fixed shape
    span: tuple[Element, Element] | None = None  # least and greatest element, both present
    held: Any = None  # Collection, Columns, Maybe, Handle, Either, or a format's own handle

    @property
    def shape(self) -> Shape:
        if self.dims is None:
            raise UnknowableError("the rank of an input is not known")
        return self.dims

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> Size:
        """The number of elements."""
        return product(self.shape)

    @property
    def fixed_shape(self) -> tuple[int, ...]:
        """The shape of a tensor that has `values`."""
        return self.shape  # type: ignore[return-value]

    @property
    def pattern(self) -> Pattern:
        """What holds of the shape in every run."""
        dims = self.dims
        return None if dims is None else tuple(n if isinstance(n, int) else None for n in dims)

    @property
    def unwrapped(self) -> Tensor:
        """The value of an optional, and any other tensor as it is."""
        return self.held.value if isinstance(self.held, Maybe) else self

    @property
    def uniform(self) -> Element:
        """The value that every element has, or None."""
        if self.values:
            return self.values[0] if len(set(self.values)) == 1 else None
        return self.span[0] if self.span and self.span[0] == self.span[1] else None

    def reshaped(self, *dims: Size) -> Tensor:
        """Another tensor of this dtype. Nothing is known of its elements."""
        return Tensor(self.dtype, dims)

    def retyped(self, dtype: str | None) -> Tensor:
        """Another tensor of this shape, whose rank need not be known."""
        return Tensor(dtype, self.dims)

    def alike(self) -> Tensor:
        """Another tensor of this dtype and shape."""
        return Tensor(self.dtype, self.dims)

    def unranked(self) -> Tensor:
        return Tensor(self.dtype)

    def viewed(self, dims: Iterable[Size]) -> Tensor:
        """The same elements, in the same order, under another shape."""
        dims = tuple(dims)
        return Tensor(self.dtype, dims, self.values if is_small(dims) else None, self.span)

    def unpack(self, rank: int) -> Shape:
        """The shape, which must have this rank. An unknown rank gives unknown dims."""
        if self.dims is None:
            return unknown_dims(rank, "the rank of an input is not known")
        if len(self.dims) != rank:
            fail("needs an input of rank {}, not {}", rank, len(self.dims))
        return self.dims

    def axis(self, axis: int, added: int = 0) -> int:
        """An axis counted from the front, among this tensor's and `added` new ones."""
        rank = self.rank + added
        if not -rank <= axis < rank:
            fail("has no axis {} at rank {}", axis, rank)
        return axis % rank

    def ints(self) -> tuple[int, ...]:
        """The elements, which must be constant: axes, a permutation, a block size."""
        if self.values is None or not all(isinstance(v, int) for v in self.values):
            raise UnknowableError("an input that sets its shape is not constant")
        return self.values

    @property
    def is_constant(self) -> bool:
        return self.values is not None and all(isinstance(v, int | float) for v in self.values)

    def elements(self) -> tuple[Element, ...]:
        """The elements, with None for those not known. Their number must be fixed and small."""
        if self.values is not None:
            return self.values
        if not is_small(self.shape):
            raise UnknowableError("the length of an input that sets its shape is not fixed")
        return (self.uniform,) * prod(self.fixed_shape)

    def sizes(self, low: int | None = None) -> Shape:
        """The elements of an integer tensor. One that is not known becomes an unknown."""
        return tuple(_as_size(element, low) for element in self.elements())

    def scalar(self, low: int | None = None) -> Size:
        """The only element of an integer or boolean tensor, of whatever rank."""
        return _as_size(self.values[0] if self.values else self.uniform, low)


class Tally(NamedTuple):
    """The first `count` tensors of a collection, which are all that have been put in."""

    count: Size = 0  # type: ignore[assignment]
    sums: tuple[Size | None, ...] | None = None  # of their sizes on each axis; None before any
    chunk: Size | None = None  # where they differ in size, that of all but the last, shorter one
    misfits: tuple[tuple[int, Size, Size], ...] = ()  # an axis, and two sizes on it that differ


class Collection(NamedTuple):
    """The tensors in a sequence or a list."""

    length: Size
    pattern: tuple[Size | None, ...] | None = None  # None where they may differ, or are not known
    items: tuple[Tensor, ...] | None = None  # each of them, if they are few
    blank: bool = False  # nothing has been put in, so the pattern says nothing yet
    declared: tuple[Size | None, ...] | None = None  # what the runtime holds each of them to
    tally: Tally | None = None


class Columns(NamedTuple):
    """The span at each index of the last axis, for a tensor of coordinates."""

    spans: tuple[tuple[Element, Element] | None, ...]


class Maybe(NamedTuple):
    """An optional value."""

    present: Size  # 0 or 1
    value: Tensor


class Handle(NamedTuple):
    """Refers to something that outlives a run, such as a variable, a queue or a table."""

    names: frozenset[str]  # it is one of these
    declared: tuple[tuple[int | None, ...] | None, ...]  # the shape of each tensor of an entry


class Either(NamedTuple):
    """Two tensors that no one shape describes, such as two ranks, and what picks the first."""

    condition: Cond
    then: Tensor
    otherwise: Tensor


UNKNOWN = Tensor()


def is_small(dims: Shape) -> bool:
    """Whether a tensor of this shape has its elements followed."""
    count = 1
    for dim in dims:
        if not isinstance(dim, int) or not 0 <= dim <= MAX_CONTENTS:
            return False
        count *= dim or 1
    return count <= MAX_CONTENTS


def _as_size(element: Element, low: int | None) -> Size:
    if isinstance(element, int | Expr):
        return element
    return unknown("an input that sets its shape holds data", low=low)


def unknown_dims(rank: int, reason: str) -> Shape:
    if rank > MAX_RANK:
        raise UnknowableError(f"a rank is above {MAX_RANK}")
    return tuple(unknown(reason) for _ in range(rank))


def scalar(value: Element, dtype: str | None = "int64") -> Tensor:
    return Tensor(dtype, (), None if value is None else (value,))


def vector(values: Sequence[Element], dtype: str | None = "int64") -> Tensor:
    return Tensor(dtype, (len(values),), tuple(values) if len(values) <= MAX_CONTENTS else None)


def filled(dtype: str | None, dims: Shape, value: Element) -> Tensor:
    """A tensor whose every element is `value`."""
    if value is None:
        return Tensor(dtype, dims)
    if is_small(dims):
        return Tensor(dtype, dims, (value,) * prod(Tensor(dtype, dims).fixed_shape))
    return Tensor(dtype, dims, None, (value, value))


def tensor_text(dtype: str | None, dims: Iterable[object] | None) -> str:
    """Such as `float32[batch, ?]`."""
    listed = "..." if dims is None else ", ".join("?" if d is None else str(d) for d in dims)
    return f"{dtype or '?'}[{listed}]"
